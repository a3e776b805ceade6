"""Keeping DuckDB within the memory that the process may use, and the folder that it spills to."""

import math
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import duckdb

from evalstore.caps import address_space, threads_within

# An export has two connections open, and NumPy and Arrow need their part too.
_SHARE = 1 / 4
_LIBRARY_BYTES = 400 * 10**6
_LEAST_BYTES = 100 * 10**6
_SPILL = "evalstore-spill-"


def first_threads() -> dict[str, int]:
    """Settings to connect with. Under ``ulimit -v``, starting the usual threads may be too much."""
    cap = address_space()
    return {} if cap == math.inf else {"threads": threads_within(cap), "async_threads": 0}


def fit(raw: duckdb.DuckDBPyConnection) -> None:
    """Give a new connection its share of memory, and no more threads than can work in that."""
    # DuckDB has found the limit of a container or a Slurm job, and taken 80%. It ignores ulimit.
    [(found, cores)] = raw.execute(
        "select parse_formatted_bytes(current_setting('memory_limit')), current_setting('threads')"
    ).fetchall()
    cap = min(found / 0.8, address_space())
    limit = max(_LEAST_BYTES, int((cap - _LIBRARY_BYTES) * _SHARE))
    raw.execute(f"set memory_limit = '{limit}B'; set threads = {min(cores, threads_within(cap))}")


@contextmanager
def spill_folder() -> Iterator[str]:
    """A private folder in the user's temporary one. It clears those of killed commands."""
    with tempfile.TemporaryDirectory(prefix=_SPILL) as folder, _locked(folder):
        _clear_spills(Path(folder).parent)
        yield folder


def clear_spills() -> None:
    """Remove the folders of killed commands, also of those killed since this process began."""
    _clear_spills.__wrapped__(Path(tempfile.gettempdir()))


@cache
def _clear_spills(place: Path) -> None:
    # An empty folder may be one that is about to be locked.
    for folder in {file.parent for file in place.glob(f"{_SPILL}*/duckdb_temp_*")}:
        with suppress(OSError), _locked(folder) as free:
            if free:
                shutil.rmtree(folder)


@contextmanager
def _locked(folder: str | Path) -> Iterator[bool]:
    """Whether the lock was got. The filelock package takes too long to import for every query."""
    if sys.platform == "win32":
        yield False
        return
    import fcntl

    handle, got = os.open(folder, os.O_RDONLY), False
    try:
        with suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            got = True
        yield got
    finally:
        os.close(handle)
