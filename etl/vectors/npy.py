"""NumPy's files. A header is held against the file's size before anything is allocated."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError
from evalstore.schema import memory

# A matrix of more bytes stays in its file. Mapping it would count against `ulimit -v`.
_MOST_MAPPED = 1 << 26


@dataclass(frozen=True)
class OnDisk:
    """An array whose rows lie one after another in a file, from ``offset``."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def read(self, rows: NDArray[np.integer]) -> NDArray[Any]:
        """Each run of neighbours is one read."""
        block = np.empty((len(rows), *self.shape[1:]), self.dtype)
        starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
        with self.path.open("rb") as file:
            for row, part in zip(rows[starts].tolist(), np.split(block, starts)[1:], strict=True):
                file.seek(self.offset + row * block.strides[0])
                if file.readinto(part.view(np.uint8).data) < part.nbytes:
                    raise EvalstoreError(f"{self.path} changed while it was read. Run this again.")
        return block


def load(path: Path) -> Any:
    """An array, or the ``NpzFile`` of an archive."""
    with path.open("rb") as file:
        if header := _header(file, path.stat().st_size):
            shape, by_column, dtype = header
            size = math.prod(shape) * dtype.itemsize
            if size > _MOST_MAPPED and len(shape) > 1 and dtype.kind in "fiu" and not by_column:
                return OnDisk(path, file.tell(), shape, dtype)
            memory.require(path, 0, mapped=size)
    return np.load(path, mmap_mode="r", allow_pickle=False)


def member(archive: Any, name: str) -> Any:
    """One array of an ``NpzFile``."""
    if about := archive.zip.NameToInfo.get(f"{name}.npy"):
        with archive.zip.open(about) as file:
            _header(file, about.file_size)
        memory.require(archive.zip.filename, about.file_size)
    return archive[name]


def _header(file: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype[Any]] | None:
    """The shape, whether columns come first, and the type. None leaves the file to NumPy."""
    readers = {
        npy.magic(1, 0): npy.read_array_header_1_0,
        npy.magic(2, 0): npy.read_array_header_2_0,
    }
    if (reader := readers.get(file.read(npy.MAGIC_LEN))) is None:
        return None
    shape, by_column, dtype = reader(file)
    if not dtype.hasobject and math.prod(shape) * dtype.itemsize > size - file.tell():
        raise ValueError(f"its header claims an array of shape {shape}, in {size:,} bytes")
    return shape, by_column, dtype
