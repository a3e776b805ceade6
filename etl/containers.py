"""The bytes of an audio file, which may lie inside a tar or Parquet shard. None is extracted.

Such audio has a path that leads through the shard: ``a.tar/ann/1.wav`` is a member of a tar, and
``a.parquet/audio/17`` is row 17, counted from 1, of the column ``audio``.
"""

import io
import os
import re
import tarfile
import threading
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

SHARD_SUFFIXES = (".tar", ".parquet", ".pq")

_THROUGH_A_SHARD = re.compile(rf"(?i)({'|'.join(map(re.escape, SHARD_SUFFIXES))})[/\\]")
# Each reader of a Parquet file may hold a row group, so large groups get fewer readers.
_ROW_GROUP_BYTES = 500 * 10**6
_TAR_END_BYTES = 1 << 20

State = tuple[int, ...]
# By name, where a member's bytes start and how many they are, or why they cannot be read.
Members = dict[str, range | str]

_indexing, _thread = threading.Lock(), threading.local()


class ShardError(OSError):
    """A shard that is damaged, or lacks what a path names."""

    def __init__(self, cause: str) -> None:
        super().__init__(None, cause)


class Address(NamedTuple):
    """The file on disk and, if that is a shard, the name within it."""

    file: str
    member: str


def address(path: str | Path) -> Address:
    text = str(path)
    for found in _THROUGH_A_SHARD.finditer(text):
        if os.path.isfile(file := text[: found.end() - 1]):  # noqa: PTH113
            return Address(file, text[found.end() :].replace(os.sep, "/"))
    return Address(text, "")


def is_at_hand(path: str | Path | None) -> bool:
    """Only a plain file or its member. A received store could name a pipe, which never ends."""
    # os.path, because Path.is_file raises on a name that is too long or not permitted.
    return path is not None and os.path.isfile(address(path).file)  # noqa: PTH113


def state(path: str | Path) -> State:
    """What changes whenever the file on disk is touched."""
    status = Path(address(path).file).stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def reading_order(path: str | Path) -> tuple[str, int, str]:
    """A sort key that takes each shard once, with its rows ascending. Other files are equal."""
    file, member = address(path)
    return file if member else "", len(member), member


def most_readers(paths: Iterable[str | Path], wanted: int) -> int:
    """How many threads or processes may read these side by side."""
    largest = 1
    for file in {file for file, member in map(address, paths) if member and not is_tar(file)}:
        with suppress(OSError), parquet_shard(file) as shard:
            groups = map(shard.metadata.row_group, range(shard.num_row_groups))
            largest = max([largest, *(group.total_byte_size for group in groups)])
    return max(1, min(wanted, _ROW_GROUP_BYTES // largest))


def is_tar(file: str | Path) -> bool:
    return str(file).lower().endswith(".tar")


def open_bytes(path: Path) -> BinaryIO:
    """Raises ``OSError``, as ``open`` does."""
    file, member = address(path)
    if not member:
        return path.open("rb")
    if not is_tar(file):
        cell = _cell(file, member)
        return io.BufferedReader(_Part(io.BytesIO(cell), range(len(cell)), path))
    span = tar_members(file).get(member, "it is not in the shard")
    if isinstance(span, str):
        raise ShardError(span)
    return io.BufferedReader(_Part(io.FileIO(file), span, path))


def contents(shard: Path) -> list[tuple[Path, int | None]]:
    """The path of all that may be audio in a shard, with its size where that is known unread."""
    if is_tar(shard):
        members = tar_members(shard).items()
        return [(shard / name, len(span)) for name, span in members if isinstance(span, range)]
    from evalstore.etl.tables.reading import binary_columns

    with parquet_shard(shard) as file:
        columns, rows = binary_columns(file.metadata), range(1, file.metadata.num_rows + 1)
    return [(row_path(shard, column, row), None) for column in columns for row in rows]


def row_path(shard: Path, column: str, row: int) -> Path:
    return Path(f"{shard}/{column}/{row}")


class _Part(io.RawIOBase):
    """A range of an open file, as a file of its own."""

    def __init__(self, file: io.BytesIO | io.FileIO, span: range, path: Path) -> None:
        self._file, self._span, self._at = file, span, 0
        self.name = str(path)  # FFmpeg takes the extension as a hint.

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, len(self._span))[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        if not (left := self._span[self._at :]):
            return 0
        self._file.seek(left.start)
        count = self._file.readinto(memoryview(buffer)[: len(left)])
        self._at += count
        return count

    def close(self) -> None:
        self._file.close()
        super().close()


def tar_members(file: str | Path) -> Members:
    """The headers are read once for all threads, and again if the file changes."""
    with _indexing:
        return _index(str(file), state(file))


@lru_cache(16)
def _index(file: str, _: State) -> Members:
    members: Members = {}
    try:
        with Path(file).open("rb") as raw, tarfile.open(fileobj=raw, mode="r:") as tar:
            for info in (each for each in tar if not each.isdir()):
                name = "/".join(p for p in info.name.split("/") if p not in ("", ".", ".."))
                if name in members:
                    members[name] = "the shard has several files of this name"
                elif info.isreg() and not info.issparse():
                    members[name] = range(info.offset_data, info.offset_data + info.size)
                else:
                    members[name] = "it is a link or a special file in the shard"
            # tarfile stops without a word at a damaged header, a cut, or a second archive.
            raw.seek(tar.offset)
            end = raw.read(_TAR_END_BYTES)
    except tarfile.TarError as error:
        raise ShardError(f"the shard is truncated, compressed or no tar ({error})") from error
    if len(end) < tarfile.BLOCKSIZE or end.strip(b"\0"):
        raise ShardError("the shard is truncated or damaged, or is several archives joined")
    return members


@contextmanager
def parquet_shard(path: str | Path) -> Iterator[Any]:
    """The open file. Whatever goes wrong with it becomes a ``ShardError``."""
    from evalstore.etl.tables.reading import open_parquet

    with _parquet_errors(), open_parquet(path) as file:
        yield file


@contextmanager
def _parquet_errors() -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError, StopIteration) as error:
        if isinstance(error, OSError) and error.strerror:
            raise
        raise ShardError(f"the shard is truncated, damaged or no Parquet ({error})") from error


def _cell(file: str, member: str) -> bytes:
    """Parquet is read only forwards, so each thread goes on from where it last was."""
    column, _, number = member.rpartition("/")
    key = (file, column, state(file))
    known, cursor = vars(_thread).pop("last", (None, None))
    with _parquet_errors():
        if known != key:
            cursor = _Cursor(file, column)
        cell = cursor.read(int(number) - 1 if number.isdecimal() else -1)
    # Only now, so that a cursor that failed is not used again.
    _thread.last = key, cursor
    if not isinstance(cell, bytes):
        raise ShardError("the shard has no audio in that row and column")
    return cell


class _Cursor:
    """One binary column, of which a small batch of rows is held."""

    def __init__(self, file: str, column: str) -> None:
        from evalstore.etl.tables import reading

        shard = reading.open_parquet(file)
        groups = map(shard.metadata.row_group, range(shard.num_row_groups))
        self._starts = [0, *accumulate(group.num_rows for group in groups)]
        self._leaf = reading.binary_columns(shard.metadata).get(column, "")
        self._open = partial(reading.column_batches, shard, self._leaf)
        self._batches: Iterator[Any] = iter(())
        self._batch: Any = []
        # The rows from the batch's first to the last of its row group.
        self._ahead = range(0)

    def read(self, row: int) -> object:
        if not self._leaf or not 0 <= row < self._starts[-1]:
            return None
        if row not in self._ahead:
            group = bisect_right(self._starts, row) - 1
            self._batches, self._batch = self._open(group), []
            self._ahead = range(self._starts[group], self._starts[group + 1])
        while row - self._ahead.start >= len(self._batch):
            self._ahead = self._ahead[len(self._batch) :]
            self._batch = next(self._batches)
        return self._batch[row - self._ahead.start].as_py()
