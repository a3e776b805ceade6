"""Keeping DuckDB within the memory that the process may use, and the folder that it spills to."""

import glob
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

from evalstore.caps import address_space, claim_blas_buffers, more_memory, threads_within
from evalstore.errors import EvalstoreError

# An export has two connections open, and NumPy and Arrow need their part too.
_SHARE = 1 / 4
# A user's query runs alone, and gets what DuckDB itself would take.
_QUERY_SHARE = 0.8
_LIBRARY_BYTES = 400 * 10**6
_LEAST_BYTES = 100 * 10**6
_SPILL = "evalstore-spill-"


def first_threads() -> dict[str, int]:
    """Settings to connect with. Under ``ulimit -v``, starting the usual threads may be too much."""
    cap = address_space()
    return {} if cap == math.inf else {"threads": threads_within(cap), "async_threads": 0}


def fit(raw: duckdb.DuckDBPyConnection) -> None:
    """Give a new connection its share of memory, and no more threads than can work in that."""
    # A plain query loads no NumPy, and should not wait for it.
    if "numpy" in sys.modules:
        claim_blas_buffers()
    cap, cores = _found(raw)
    raw.execute(f"{_limit(cap, _SHARE)}; set threads = {min(cores, threads_within(cap))}")


def widen(raw: duckdb.DuckDBPyConnection) -> None:
    """Give a connection the share of a user's query."""
    raw.execute("reset memory_limit")
    raw.execute(_limit(_found(raw)[0], _QUERY_SHARE))


def require(what: object, held: float, mapped: float = 0) -> None:
    """Refuse input that cannot fit, before it is read. ``held`` is the least that it takes.

    A file that is ``mapped`` takes no memory, but ``ulimit -v`` counts it.
    """
    if held + mapped < _LEAST_BYTES:
        return
    with duckdb.connect(config={**first_threads()}) as raw:
        cap, _ = _found(raw)
    need = held + _LIBRARY_BYTES + mapped * (address_space() < math.inf)
    if held + _LIBRARY_BYTES > cap or need > address_space():
        raise EvalstoreError(
            f"There is not enough memory for {what}: it needs at least {need / 1e9:,.1f} GB, and "
            f"there are {cap / 1e9:,.1f} GB. {more_memory()}, or give less at a time."
        )


def _found(raw: duckdb.DuckDBPyConnection) -> tuple[float, int]:
    """The memory and the cores that the process may use, from a connection's own defaults."""
    # DuckDB has found the limit of a container or a Slurm job, and taken 80%. It ignores ulimit.
    [(found, cores)] = raw.execute(
        "select parse_formatted_bytes(current_setting('memory_limit')), current_setting('threads')"
    ).fetchall()
    return min(found / 0.8, address_space()), cores


def _limit(cap: float, share: float) -> str:
    return f"set memory_limit = '{max(_LEAST_BYTES, int((cap - _LIBRARY_BYTES) * share))}B'"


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
    # Path.glob would raise where another command removes its folder just then.
    files = glob.glob(f"{_SPILL}*/duckdb_temp_*", root_dir=place)  # noqa: PTH207
    for folder in {(place / file).parent for file in files}:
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
