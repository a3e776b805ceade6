"""Arrays of any shape and type as one float32 matrix, with no second copy of it on the way."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import some
from evalstore.etl.vectors.npy import OnDisk
from evalstore.schema import limits, memory

Matrix = NDArray[np.float32]

# Toolkits score 5 or 10 crops of an utterance. More rows than this are a network's frames.
MOST_CROPS = 32
_BLOCK_BYTES = 1 << 24
# The least that a vector's id and labels take until it is stored.
_ROW_BYTES = 800


class Rows:
    """A matrix that grows in place, for files that do not state their length."""

    def __init__(self, where: str) -> None:
        self._where, self._data, self.count = where, bytearray(), 0

    def add(self, block: Matrix) -> None:
        self._data += block.tobytes()
        self.count += len(block)
        check_size(self._where, len(self._data))

    def matrix(self) -> Matrix:
        if not self._data:
            raise EvalstoreError(f"{self._where} holds no vectors. Check the file.")
        return np.frombuffer(self._data, np.float32).reshape(self.count, -1)


@dataclass(frozen=True)
class Streamed:
    """A matrix that stays in its file. Indexing it reads those rows."""

    array: OnDisk
    crops: int
    shape: tuple[int, int]
    file_rows: NDArray[np.intp] | None = None  # Those that it has, if not all.

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | NDArray[Any]) -> Matrix:
        if np.asarray(rows).dtype == bool:
            rows = np.flatnonzero(rows)
        places = np.atleast_1d(rows if self.file_rows is None else self.file_rows[rows])
        block = _pooled(self.array.read(places), self.crops, self.shape[1])
        return block.reshape(*np.shape(rows), self.shape[1])

    def only(self, keep: NDArray[np.bool_]) -> "Streamed":
        """Those rows, still unread."""
        rows = np.flatnonzero(keep) if self.file_rows is None else self.file_rows[keep]
        return Streamed(self.array, self.crops, (len(rows), self.shape[1]), rows)


def check_room(where: str, rows: int, dim: int) -> None:
    """For that many vectors with their ids, before they are read."""
    memory.require(where, rows * (_ROW_BYTES + 4 * dim))


def check_size(where: str, size: int, most: int | None = None) -> None:
    """For the bytes that a header claims, before they are read."""
    if size > (most := min(limits.VECTOR_BYTES, most or size)):
        raise EvalstoreError(
            f"{where} claims {size / 1e9:,.1f} GB of arrays, more than the limit of {most / 1e9:g} "
            "GB for it. Check that it is whole and the right one, or split it."
        )


def numbers_shape(values: Any) -> tuple[int, ...]:
    """The shape of an array of numbers, and none for anything else. One in a file stays unread."""
    try:
        array = _as_array(values)
    except (ValueError, TypeError, RuntimeError):
        return ()
    return tuple(array.shape or ()) if array.dtype.kind in "fiu" else ()


def to_matrix(values: Any, where: str) -> tuple[Matrix | Streamed, int]:
    """A row for each utterance, and how many crops each is the mean of."""
    try:
        array = _as_array(values)
    except (TypeError, RuntimeError) as error:
        raise EvalstoreError(f"{where} is no array ({error}). Give a NumPy array.") from error
    except ValueError as error:
        raise EvalstoreError(f"{where}: the vectors differ in length. Give one model's.") from error
    shape = numbers_shape(array)
    if len(shape) < 2 or not all(shape):
        raise EvalstoreError(
            f"{where} is {array.dtype} of shape {array.shape}. Give numbers, a row per utterance."
        )
    crops, dim = _crops(shape[1:], where)
    is_ready = isinstance(array, np.ndarray) and crops == 1
    check_room(where, shape[0], 0 if is_ready or isinstance(array, OnDisk) else dim)
    if isinstance(array, OnDisk):
        return Streamed(array, crops, (shape[0], dim)), crops
    if is_ready:
        return floats(array).reshape(-1, dim), 1
    matrix, step = np.empty((shape[0], dim), np.float32), _BLOCK_BYTES // (4 * crops * dim) + 1
    for at in range(0, len(matrix), step):
        matrix[at : at + step] = _pooled(array[at : at + step], crops, dim)
    return matrix, crops


def stack(entries: Iterable[tuple[str, Any]], where: str) -> tuple[list[str], Matrix, int]:
    """The ids and the matrix of entries that each have their own array, and their crops."""
    ids, sizes, rows = [], [], Rows(where)
    for key, values in entries:
        if not (shape := numbers_shape(values)) or not all(shape):
            raise EvalstoreError(f"{where}: {key} is no vector of numbers. Take it out.")
        ids.append(key)
        sizes.append(size := _crops(shape, f"{where}: {key}"))
        rows.add(_pooled(values, *size))
    for axis, noun, remedy in (
        (1, "numbers", "Import each model's vectors apart."),
        (0, "rows", "Give each the same number of crops, or pool the frames first."),
    ):
        for usual, _ in Counter(size[axis] for size in sizes).most_common(1):
            if odd := [key for key, size in zip(ids, sizes, strict=True) if size[axis] != usual]:
                raise EvalstoreError(
                    f"{where}: most vectors have {usual} {noun}, but not those of "
                    f"{some(odd, 'id')}. {remedy}"
                )
    return ids, rows.matrix(), sizes[0][0]


def _as_array(values: Any) -> Any:
    return values if isinstance(getattr(values, "dtype", None), np.dtype) else np.asarray(values)


def _crops(shape: tuple[int, ...], where: str) -> tuple[int, int]:
    """The crops and the numbers in each, for one utterance. Axes of length 1 say nothing."""
    *outer, dim = [length for length in shape if length > 1] or [1]
    if len(outer) > 1 or (crops := max(outer, default=1)) > MOST_CROPS:
        raise EvalstoreError(
            f"{where} has a matrix of shape {shape} for an utterance, not one vector or up to "
            f"{MOST_CROPS} crops. Pool the frames first."
        )
    limits.check_dimensions(where, dim)
    return crops, dim


def floats(values: Any) -> Matrix:
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(np.float32, copy=False)


def _pooled(values: Any, crops: int, dim: int) -> Matrix:
    """Crops count alike, whatever their lengths. A zero one makes the vector a failure."""
    block = floats(values).reshape(-1, crops, dim)
    if crops == 1:
        return block[:, 0]
    wide = block.astype(np.float64)
    with np.errstate(invalid="ignore"):
        return floats((wide / np.linalg.norm(wide, axis=2, keepdims=True)).mean(axis=1))
