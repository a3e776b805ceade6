"""Handing a file or folder of vectors to the library that reads it. Nothing is ever unpickled."""

import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evalstore.caps import telling_of_caps
from evalstore.errors import EvalstoreError
from evalstore.etl import formats
from evalstore.etl.faults import BadRow, BadRowsError, printable, some
from evalstore.etl.files import walk
from evalstore.etl.tables.reading import PARQUET
from evalstore.etl.text import plain_suffix
from evalstore.etl.vectors import kaldi, npy
from evalstore.etl.vectors.arrays import check_size
from evalstore.etl.vectors.tables import BATCH, Batched
from evalstore.progress import log
from evalstore.schema import limits, memory

_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")
_JSON = ("JSON, from which vectors are not read", "Save them as npz, CSV or Parquet.")
# Deflate packs at most about 1,000 to 1. HDF5 can claim far more, as parts that it never wrote.
_MOST_PACKED = 2000


class Lines:
    """Stands for a text file with a row of numbers for each vector."""


class Named(Mapping[str, Any]):
    """The arrays of a file, each read when it is asked for."""

    def __init__(self, names: Sequence[str], read: Callable[[str], Any]) -> None:
        self._names, self._read = names, read

    def __getitem__(self, name: str) -> Any:
        return self._read(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@contextmanager
def opened(path: Path, encoding: str | None) -> Iterator[Any]:
    """An array, named arrays, batches of a table, entries of an id and an array, or ``Lines``."""
    suffix = plain_suffix(path)
    if not path.exists():
        raise EvalstoreError(f"{path} does not exist. Name a file or a folder of vectors.")
    if path.is_dir():
        yield _folder(path)
    elif suffix in _PICKLES:
        raise formats.unread(path, *formats.PICKLE)
    elif suffix in (".json", ".jsonl"):
        raise formats.unread(path, *_JSON)
    elif suffix in _READERS and path.suffix.lower() == ".gz":
        raise formats.unread(path, "packed with gzip", "Unpack it with gunzip.")
    elif suffix in _READERS:
        with _reading(path), _READERS[suffix](path) as source:
            yield source
    elif suffix == ".scp":
        yield kaldi.read_scp(path, encoding)
    elif kaldi.is_ark(path) or not (path.is_file() or suffix in (".csv", ".tsv")):
        yield kaldi.read_ark(path, encoding)
    elif suffix == ".ark":
        formats.refuse_known(path)
        yield kaldi.read_ark(path, encoding)
    else:
        yield Lines()


def read_npy(path: Path) -> Any:
    with _reading(path), _numpy(path) as source:
        return source


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        limits.admit(path, limits.VECTOR_BYTES)
        with telling_of_caps(path):
            yield
    except (
        *(OSError, ValueError, EOFError, OverflowError),
        *(zipfile.BadZipFile, zlib.error, pa.ArrowException),
    ) as error:
        if "pickle" in str(error) or "Python objects" in str(error):
            raise EvalstoreError(
                f"{path} is no plain NumPy file, and pickled objects are not read as they can run "
                "code. Save plain arrays, with ids as np.array(ids, dtype=str)."
            ) from error
        raise EvalstoreError(f"{path} cannot be read ({error}). Check that it is whole.") from error


@contextmanager
def _numpy(path: Path) -> Iterator[Any]:
    loaded = npy.load(path)
    if isinstance(loaded, np.ndarray | npy.OnDisk):
        yield loaded
    else:
        with loaded:
            yield Named(loaded.files, partial(npy.member, loaded))


@contextmanager
def _parquet(path: Path) -> Iterator[Batched]:
    with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        values = sum(g.column(at).num_values for g in groups for at in range(g.num_columns))
        check_size(str(path), 4 * values)
        yield Batched(
            file.schema_arrow,
            file.metadata.num_rows,
            lambda names: file.iter_batches(BATCH, columns=names, use_threads=False),
        )


@contextmanager
def _safetensors(path: Path) -> Iterator[Named]:
    # It teaches NumPy bfloat16, in which models on a GPU often give their vectors.
    import ml_dtypes
    from safetensors import SafetensorError, safe_open

    def read(name: str) -> Any:
        array = file.get_tensor(name)
        return array.astype(np.float32) if array.dtype == ml_dtypes.bfloat16 else array

    memory.require(path, size := path.stat().st_size, mapped=size)
    try:
        with safe_open(path, "numpy") as file:
            yield Named(file.keys(), read)
    except (SafetensorError, TypeError, AttributeError) as error:
        raise ValueError(str(error)) from error


@contextmanager
def _hdf5(path: Path) -> Iterator[Named]:
    import h5py

    sizes: dict[str, int] = {}

    def admit(name: str, link: Any) -> None:
        item = None if isinstance(link, h5py.ExternalLink) else file.get(name)
        if item is not None and "pandas_type" in item.attrs:
            raise formats.unread(path, "a pandas store", "Save the frame with to_parquet.")
        if isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual):
            sizes[name] = item.nbytes if item.shape else 0
        elif not isinstance(item, h5py.Group | h5py.Datatype):
            raise EvalstoreError(f"{path}: {name} lies in another file. Copy it into this one.")

    def read(name: str) -> Any:
        """A matrix stays in the file, to be converted a block at a time."""
        return item if (item := file[name]).ndim > 1 else item[()]

    try:
        with h5py.File(path, "r") as file:
            links: dict[str, Any] = {}
            file.visititems_links(links.__setitem__)
            for name, link in links.items():
                admit(name, link)
            check_size(str(path), sum(sizes.values()), _MOST_PACKED * path.stat().st_size)
            yield Named([name for name in sizes if sizes[name]], read)
    except (RuntimeError, KeyError, TypeError) as error:
        raise ValueError(str(error)) from error


def _folder(path: Path) -> Iterator[tuple[str, Any]]:
    """Each npy file, under its path in the folder less the extension."""
    bad: list[BadRow] = []
    files = ["/".join(parts) for parts in walk(path, bad)]
    if bad:
        raise BadRowsError(bad)
    others = [printable(name) for name in files if not name.lower().endswith(".npy")]
    if len(others) == len(files):
        has = f" It has {some(others, 'other file')}." if others else ""
        raise EvalstoreError(
            f"{path} holds no .npy file.{has} Name one file of vectors, or a folder with an npy "
            "file for each id."
        )
    if others:
        log.warning("Only .npy files are read, and not %s.", some(others, "other file"))
    for name in files:
        if name.lower().endswith(".npy"):
            yield printable(name[:-4]), read_npy(path / name)


_READERS: dict[str, Callable[[Path], Any]] = {
    ".npy": _numpy,
    ".npz": _numpy,
    ".safetensors": _safetensors,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), _hdf5),
    **dict.fromkeys(PARQUET, _parquet),
}
