"""Kaldi archives and script files of vectors.

The library gets open bytes and decodes float vectors and matrices alone. It never sees a file name,
which Kaldi's own rules would run as a command if it ended in a pipe.
"""

import gzip
import mmap
import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
from kaldi_python_io import _io_kernel as kernel
from numpy.typing import NDArray

from evalstore.caps import telling_of_memory
from evalstore.errors import EvalstoreError
from evalstore.etl import formats
from evalstore.etl.faults import BadRow, BadRowsError, Place, RowError, noting
from evalstore.etl.paths import Resolver
from evalstore.etl.text import not_text, read_keyed
from evalstore.schema import limits, memory

Entry = tuple[str, NDArray[np.floating]]

_KEY = re.compile(rb"\s*(\S{1,4096})\s?")
_BINARY = re.compile(rb"\0B([FD][VM]|CM[23]?) ")
_BRACKETS = re.compile(rb"\s*\[([^\]]*)\]")
_OPEN_AT_ONCE = 128
_CORRECT = "Correct the path, or put the ark that the scp was written with beside it."
_AGAIN = "Write it again with Kaldi's copy-vector, or give an scp, npy, npz, CSV or Parquet file."


def is_ark(path: Path) -> bool:
    """Whether a file begins with a key and a vector."""
    return bool(re.match(rb"\s*\S+\s+(\[|\0B)", formats.head(path)))


class _Archive:
    """Mapped and not read, so that a large one takes no memory."""

    def __init__(self, path: Path) -> None:
        self.data: bytes | mmap.mmap
        try:
            size = limits.admit(path, limits.VECTOR_BYTES)
            is_packed = path.suffix.lower() == ".gz"
            memory.require(path, size if is_packed else 0, mapped=0 if is_packed else size)
            with telling_of_memory(), path.open("rb") as file:
                if is_packed:
                    self.data = gzip.GzipFile(fileobj=file).read()
                elif size:
                    self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                else:
                    self.data = file.read()
        except (OSError, EOFError, zlib.error) as error:
            raise EvalstoreError(f"{path} cannot be read: {error}. Check the file.") from error
        self.at = 0

    def read(self, size: int) -> bytes:
        """For the library, which would take a short read for a short vector."""
        if not 0 <= size <= len(self.data) - self.at:
            raise ValueError("past the end")
        self.at += size
        return self.data[self.at - size : self.at]

    def vector(self, offset: int) -> NDArray[np.floating]:
        """Leaves ``at`` at the vector's end."""
        if text := _BRACKETS.match(self.data, offset):
            self.at = text.end()
            return _from_text(text[1])
        if not _BINARY.match(self.data, offset):
            raise RowError("holds something other than a Kaldi float vector", _AGAIN)
        self.at = offset
        try:
            values: NDArray[np.floating] = kernel.read_float_mat_vec(self, True)
        except (RuntimeError, ValueError, AssertionError, OverflowError, struct.error) as error:
            raise RowError("is cut short or damaged", _AGAIN) from error
        return values

    def has_key(self, key: str, offset: int) -> bool:
        """Whether that key comes before the offset. Beyond ASCII, its bytes could be any."""
        return not key.isascii() or self.data[offset - 1 - len(key) : offset - 1] == key.encode()


def _from_text(text: bytes) -> NDArray[np.floating]:
    try:
        return np.array([list(map(float, line.split())) for line in text.strip().splitlines()])
    except ValueError as error:
        raise RowError("holds text that is no vector of numbers", _AGAIN) from error


def read_ark(path: Path, encoding: str | None) -> Iterator[Entry]:
    archive, number = _Archive(path), 0
    try:
        while key := _KEY.match(archive.data, archive.at):
            number += 1
            vector = archive.vector(key.end())
            yield key[1].decode(encoding or "utf-8-sig"), vector
    except RowError as error:
        place = Place(path, number, "entry")
        raise BadRowsError([BadRow(place, *error.args)]) from error
    except (UnicodeError, LookupError) as error:
        raise not_text(path, encoding, error) from error


def read_scp(path: Path, encoding: str | None) -> Iterator[Entry]:
    bad: list[BadRow] = []
    # An scp holds the paths of the machine that wrote it, so the arks are also sought beside it.
    resolver = Resolver(path.absolute().parent, path.absolute().parent)
    opened = lru_cache(_OPEN_AT_ONCE)(_Archive)
    for key, (place, value) in read_keyed(path, encoding, bad).items():
        listed, _, offset = (
            value.rpartition(":") if re.search(r":\d{1,18}$", value) else (value, 0, 0)
        )
        if "|" in (value[:1], value[-1:]):
            remedy = "Commands are never run. Write the vectors to an ark, and import that."
            bad.append(BadRow(place, f"{value} is a command", remedy))
            continue
        try:
            file, start = resolver.find(listed), int(offset)
        except RowError:
            bad.append(BadRow(place, f"the archive {listed} is missing", _CORRECT))
            continue
        with noting(bad, place):
            # Every Kaldi job writes an xvector.1.ark, and ids of one length give them the same
            # offsets.
            if file in resolver.by_tail and start and not opened(file).has_key(key, start):
                raise RowError(f"{file} has another id than {key} there", _CORRECT)
            yield key, opened(file).vector(start)
    if bad:
        raise BadRowsError(bad)


def write_ark(out: BinaryIO, ids: Sequence[str], matrix: NDArray[np.float32]) -> list[int]:
    """Returns where each vector starts, which is what an scp lists."""
    offsets = []
    for key, vector in zip(ids, matrix, strict=True):
        kernel.write_token(out, key)
        offsets.append(out.tell())
        kernel.write_binary_symbol(out)
        kernel.write_float_vec(out, vector)
    return offsets
