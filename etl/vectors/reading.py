"""Vectors with their ids and labels, from a file or from Python. Nothing is ever unpickled."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError
from evalstore.etl import keys
from evalstore.etl.faults import some
from evalstore.etl.labels import Labels
from evalstore.etl.tables.columns import SEGMENT_HEADERS, Columns, column_name
from evalstore.etl.tables.grids import cell_text
from evalstore.etl.tables.reading import LABEL_BYTES, PARQUET
from evalstore.etl.text import plain_suffix, read_lines
from evalstore.etl.vectors import kaldi
from evalstore.schema import limits

_HEADERS = {
    "id": f"{SEGMENT_HEADERS['id']} ids keys utts segment utterance name names "
    f"{SEGMENT_HEADERS['path']} paths indexlevel0",
    "speaker": f"{SEGMENT_HEADERS['speaker']} speakers speakerids spkids spks label labels",
    "session": f"{SEGMENT_HEADERS['session']} sessions",
    "language": f"{SEGMENT_HEADERS['language']} languages",
    "vector": "",
}


@dataclass
class Imported:
    """A row of ``matrix`` for each id."""

    ids: list[str]
    labels: list[Labels]
    matrix: NDArray[np.float32]


def read_vectors(
    source: Any,
    where: str,
    *,
    ids: Path | Sequence[object] | None = None,
    column: Mapping[str, str] | None = None,
    encoding: str | None = None,
) -> Imported:
    """From a path, an array, an Arrow table, or a mapping of columns or of id to vector."""
    if isinstance(source, Path):
        source = _load(source, encoding)
    if hasattr(source, "__arrow_c_stream__"):
        source = _from_arrow(source, where)
    elif isinstance(source, Mapping):
        if all(map(_is_one_vector, source.values())):
            source = _Entries(zip(texts(list(source)), source.values(), strict=True))
    elif not isinstance(source, _Entries):
        source = {"vector": _matrix(source, where)}
    if isinstance(source, _Entries):
        source = source.as_columns(where)
    found = _from_columns(source, where, Columns(_HEADERS, column))
    if ids is not None:
        given = texts(
            [line for _, line in read_lines(ids, encoding)] if isinstance(ids, Path) else ids
        )
        if len(given) != len(found.matrix):
            raise EvalstoreError(
                f"{where} has {len(found.matrix):,} vectors, and --ids has {len(given):,} ids. "
                "Give one for each row."
            )
        if found.ids and found.ids != given:
            raise EvalstoreError(f"{where} has other ids of its own. Leave --ids out.")
        found.ids = given
    found.ids = list(map(keys.clean, found.ids))
    if "" in found.ids:
        raise EvalstoreError(f"{where}, row {found.ids.index('') + 1}: the id is empty. Give one.")
    if repeated := [key for key, count in Counter(found.ids).items() if count > 1]:
        raise EvalstoreError(f"{where} repeats {some(repeated, 'id')}. Keep one vector each.")
    return found


class _Entries(list[tuple[str, Any]]):
    """Ids, each with its own array."""

    def as_columns(self, where: str) -> dict[str, Any]:
        if not self:
            raise EvalstoreError(f"{where} holds no vectors. Check the file.")
        if frames := [key for key, values in self if not _is_one_vector(values)]:
            raise EvalstoreError(
                f"{where} has a matrix, not one vector, for {some(frames, 'id')}. "
                "Pool the frames first."
            )
        usual = Counter(np.size(values) for _, values in self).most_common(1)[0][0]
        if odd := [key for key, values in self if np.size(values) != usual]:
            raise EvalstoreError(
                f"{where}: most vectors have {usual} numbers, but not those of "
                f"{some(odd, 'id')}. Import each model's vectors apart."
            )
        rows = [np.ravel(values) for _, values in self]
        return {"id": [key for key, _ in self], "vector": _matrix(rows, where)}


def _load(path: Path, encoding: str | None) -> Any:
    suffix = plain_suffix(path)
    if suffix in (".pkl", ".pickle", ".pt", ".pth"):
        raise EvalstoreError(f"{path} is a pickle, which can run code. Save it as npz or Parquet.")
    try:
        limits.admit(path, limits.VECTOR_BYTES)
        if suffix in (".npy", ".npz"):
            with path.open("rb") as file:
                loaded = np.load(file, allow_pickle=False)
                return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
        if suffix in PARQUET:
            with pq.ParquetFile(path) as table:
                return table.read()
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error, pa.ArrowException) as e:
        if "pickle" in str(e):
            raise EvalstoreError(
                f"{path} is no plain NumPy file, and pickled objects are not read as they can run "
                "code. Save plain arrays, with ids as np.array(ids, dtype=str)."
            ) from e
        raise EvalstoreError(f"{path} cannot be read ({e}). Check the file.") from e
    return _Entries((kaldi.read_scp if suffix == ".scp" else kaldi.read_ark)(path, encoding))


def _is_one_vector(values: Any) -> bool:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError):
        return False
    return array.dtype.kind in "fiu" and array.ndim > 0 and array.size == array.shape[-1]


def _matrix(values: Any, where: str) -> NDArray[np.float32]:
    try:
        array = np.asarray(values)
    except (TypeError, RuntimeError) as error:
        raise EvalstoreError(f"{where} is no array ({error}). Give a NumPy array.") from error
    except ValueError as error:
        raise EvalstoreError(f"{where}: the vectors differ in length. Give one model's.") from error
    # SpeechBrain gives a batch as (n, 1, d).
    array = array[:, 0] if array.ndim == 3 and array.shape[1] == 1 else array
    if array.ndim != 2 or array.dtype.kind not in "fiu" or not array.size:
        raise EvalstoreError(
            f"{where} is {array.dtype} of shape {array.shape}. Give numbers, a row per utterance."
        )
    with np.errstate(over="ignore"):
        return array.astype(np.float32, copy=False)


def _from_arrow(source: Any, where: str) -> dict[str, Any]:
    """The columns of an Arrow table or a data frame, less those that hold audio or structures."""
    try:
        table = pa.table(source)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise EvalstoreError(f"{where} is no table of vectors ({error}). Give an array.") from error
    columns = {}
    for name, values in zip(table.column_names, table.columns, strict=True):
        if isinstance(values.type, pa.BaseExtensionType):
            values = values.cast(values.type.storage_type)
        # pandas saves an unnamed index of row numbers too, which names nothing.
        numbering = name.startswith("__index") and pa.types.is_integer(values.type)
        audio = "binary" in str(values.type) and values.nbytes > LABEL_BYTES * len(values)
        if _is_wide(values) or not (pa.types.is_nested(values.type) or numbering or audio):
            columns[name] = values
    return columns


def _is_wide(values: Any) -> bool:
    """Whether a column has several numbers in each row."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        inner = getattr(values.type, "value_type", pa.null())
        numbers = pa.types.is_floating(inner) or pa.types.is_integer(inner)
        return bool(numbers and pa.types.is_nested(values.type))
    return _is_column(values) and np.ndim(next(iter(values), 0)) > 0


def _is_column(values: Any) -> bool:
    text = isinstance(values, str | bytes | Mapping)
    return hasattr(values, "__len__") and not text and getattr(values, "ndim", 1) > 0


def _from_lists(lists: pa.ChunkedArray, where: str) -> NDArray[np.float32]:
    """A null is a vector that the model failed on."""
    given = np.flatnonzero(lists.is_valid())
    sizes = pc.list_value_length(lists.drop_null()).to_numpy()
    if len(odd := np.flatnonzero(sizes != sizes[:1])):
        raise EvalstoreError(
            f"{where}, row {given[odd[0]] + 1}: the vector has {sizes[odd[0]]} numbers, and row "
            f"{given[0] + 1} has {sizes[0]}. Give every row a vector of one length."
        )
    flat = pc.list_flatten(lists).to_numpy(zero_copy_only=False)
    found = _matrix(flat.reshape(len(sizes), sizes.max(initial=0)), where)
    if len(given) == len(lists):
        return found
    matrix = np.full((len(lists), found.shape[1]), np.nan, np.float32)
    matrix[given] = found
    return matrix


def texts(values: Any) -> list[str]:
    """Ids or labels from a list, an array, a tensor, or a column of Arrow or pandas."""
    if hasattr(values, "isna"):
        values = values.astype(object).where(values.notna(), None)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        values = (
            values.cast(pa.string()) if pa.types.is_timestamp(values.type) else values
        ).to_pylist()
    items = values.tolist() if hasattr(values, "tolist") else values
    return [normalize("NFC", cell_text(item)) for item in items]


def _from_columns(source: Mapping[str, Any], where: str, columns: Columns) -> Imported:
    table = {column_name(str(name)): values for name, values in source.items()}
    wide = [name for name, values in table.items() if _is_wide(values)]
    named = columns.chosen.get("vector")
    if named not in wide and (named or len(wide) != 1):
        raise EvalstoreError(
            f"{where} has {len(wide)} columns of vectors among {', '.join(list(table)[:12])}. "
            "It needs one that holds a list of numbers per row; choose with --column vector=NAME."
        )
    vectors = table[named or wide[0]]
    is_arrow = isinstance(vectors, pa.Array | pa.ChunkedArray)
    matrix = _from_lists(vectors, where) if is_arrow else _matrix(vectors, where)
    cells = {
        n: texts(values) for n, values in table.items() if n not in wide and _is_column(values)
    }
    fields = columns.require(where, [*cells, *filter(None, [named])])
    fields.pop("vector", None)
    for name in fields.values():
        if len(cells[name]) != len(matrix):
            raise EvalstoreError(
                f"{where} has {len(matrix):,} vectors and {len(cells[name]):,} of {name}. "
                "Give one for each row."
            )
    ids = cells[fields["id"]] if "id" in fields else []
    speaker, session, language = (
        cells[fields[field]] if field in fields else [""] * len(matrix)
        for field in ("speaker", "session", "language")
    )
    others = {
        name: values
        for name, values in cells.items()
        if len(values) == len(matrix) and name not in fields.values()
    }
    labels = [
        Labels(
            speaker[row],
            session[row] or None,
            language[row] or None,
            {name: values[row] for name, values in others.items() if values[row]},
        )
        for row in range(len(matrix))
    ]
    return Imported(ids, labels, matrix)
