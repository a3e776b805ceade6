"""Kaldi archives and script files of vectors.

The library gets open bytes and decodes float vectors and matrices alone. It never sees a file name,
which Kaldi's own rules would run as a command if it ended in a pipe.
"""

import gzip
import io
import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from kaldi_python_io import _io_kernel as kernel
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import BadRow, BadRowsError, Place, RowError, noting
from evalstore.etl.paths import Resolver
from evalstore.etl.text import not_text, read_keyed
from evalstore.schema import limits

Entry = tuple[str, NDArray[np.floating]]

_KEY = re.compile(rb"\s*(\S+)\s")
_BINARY = re.compile(rb"\0B([FD][VM]|CM[23]?) ")
_BRACKETS = re.compile(rb"\s*\[([^\]]*)\]")
_PADDING = 8
_CORRECT = "Correct the path, or put the ark that the scp was written with beside it."
_AGAIN = "Write it again with Kaldi's copy-vector, or give an scp, npy, npz or Parquet file."


class _Archive:
    def __init__(self, path: Path) -> None:
        try:
            limits.admit(path, limits.VECTOR_BYTES)
            data = path.read_bytes()
            data = gzip.decompress(data) if path.suffix.lower() == ".gz" else data
        except (OSError, EOFError, zlib.error) as error:
            raise EvalstoreError(f"{path} cannot be read: {error}. Check the file.") from error
        # The library takes a short read for a short vector. Reading into the padding gives it away.
        self.size = len(data)
        self.data = data + b" " * _PADDING
        self.stream = io.BytesIO(self.data)

    def vector(self, offset: int) -> NDArray[np.floating]:
        """Leaves the stream at the vector's end."""
        if text := _BRACKETS.match(self.data, offset):
            self.stream.seek(text.end())
            return _from_text(text[1])
        if not _BINARY.match(self.data, offset):
            raise RowError("holds something other than a Kaldi float vector", _AGAIN)
        self.stream.seek(offset)
        try:
            values: NDArray[np.floating] = kernel.read_float_mat_vec(self.stream, True)
        except (RuntimeError, ValueError, AssertionError, OverflowError, struct.error) as error:
            raise RowError("is cut short or damaged", _AGAIN) from error
        if self.stream.tell() > self.size:
            raise RowError("is cut short or damaged", _AGAIN)
        return values

    def has_key(self, key: str, offset: int) -> bool:
        """Whether that key comes before the offset. Beyond ASCII, its bytes could be any."""
        return not key.isascii() or self.data.endswith(key.encode(), 0, offset - 1)


def _from_text(text: bytes) -> NDArray[np.floating]:
    try:
        return np.array([list(map(float, line.split())) for line in text.strip().splitlines()])
    except ValueError as error:
        raise RowError("holds text that is no vector of numbers", _AGAIN) from error


def read_ark(path: Path, encoding: str | None) -> list[Entry]:
    archive, entries = _Archive(path), list[Entry]()
    try:
        while key := _KEY.match(archive.data, archive.stream.tell()):
            entries.append((key[1].decode(encoding or "utf-8-sig"), archive.vector(key.end())))
    except RowError as error:
        place = Place(path, len(entries) + 1, "entry")
        raise BadRowsError([BadRow(place, *error.args)]) from error
    except (UnicodeError, LookupError) as error:
        raise not_text(path, encoding, error) from error
    return entries


def read_scp(path: Path, encoding: str | None) -> list[Entry]:
    bad: list[BadRow] = []
    # An scp holds the paths of the machine that wrote it, so the arks are also sought beside it.
    resolver, wanted = Resolver(path.absolute().parent, path.absolute().parent), defaultdict(list)
    lines = read_keyed(path, encoding, bad)
    for key, (place, value) in lines.items():
        listed, _, offset = value.rpartition(":") if re.search(r":\d+$", value) else (value, 0, 0)
        if "|" in (value[:1], value[-1:]):
            remedy = "Commands are never run. Write the vectors to an ark, and import that."
            bad.append(BadRow(place, f"{value} is a command", remedy))
            continue
        try:
            wanted[resolver.find(listed)].append((key, place, int(offset)))
        except RowError:
            bad.append(BadRow(place, f"the archive {listed} is missing", _CORRECT))
    found = {}
    for file, members in wanted.items():
        archive = _Archive(file)
        for key, place, start in members:
            with noting(bad, place):
                # Every Kaldi job writes an xvector.1.ark, and ids of one length give them the
                # same offsets.
                if file in resolver.by_tail and start and not archive.has_key(key, start):
                    raise RowError(f"{file} has another id than {key} there", _CORRECT)
                found[key] = archive.vector(start)
    if bad:
        raise BadRowsError(bad)
    return [(key, found[key]) for key in lines]


def write_ark(out: BinaryIO, ids: Sequence[str], matrix: NDArray[np.float32]) -> list[int]:
    """Returns where each vector starts, which is what an scp lists."""
    offsets = []
    for key, vector in zip(ids, matrix, strict=True):
        kernel.write_token(out, key)
        offsets.append(out.tell())
        kernel.write_binary_symbol(out)
        kernel.write_float_vec(out, vector)
    return offsets
