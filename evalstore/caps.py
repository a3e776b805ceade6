"""The system's caps: living under ``ulimit -v``, and what to say when any cap is reached."""

import errno
import math
import mmap
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from evalstore.errors import EvalstoreError, chain

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_OWN_MAPPING_BYTES = 2 * 10**6
# Under a smaller cap, freed memory goes back to the system at once, which can double the time.
_TIGHT_BYTES = 2 * 10**9
# DuckDB's manual asks for 125 MB for each thread, and DuckDB gets a quarter of the memory.
_THREAD_BYTES = 500 * 10**6
# What OpenBLAS reserves for each thread, and a little more.
_BLAS_BYTES = 40 * 2**20
# DuckDB passes the failure on under several classes, and so do the loader and the threads.
_NO_MEMORY = re.compile(
    r"Out of Memory Error|could not allocate block|failed to (allocate data|pin block)"
    r"|std::bad_alloc|failed to map segment|can't start new thread|Cannot allocate memory"
    r"|Failed to launch worker thread|[Uu]nable to allocate|[Mm]emory allocation failed"
)


def address_space() -> float:
    """The bytes that ``ulimit -v`` allows, or infinity."""
    if sys.platform != "linux":
        return math.inf
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if cap == resource.RLIM_INFINITY else cap


def threads_within(memory: float) -> int:
    """How many threads a library should start."""
    return max(1, int(min(os.cpu_count() or 1, memory / _THREAD_BYTES)))


def reserve_less() -> None:
    """``ulimit -v`` counts what is only reserved. Call this before any library is loaded.

    Arrow's allocator reserves 1 GB, glibc's 64 MB for each thread, and DuckDB's all it ever had.
    """
    if (cap := address_space()) < math.inf:
        import ctypes

        tight = cap < _TIGHT_BYTES
        decay = ",dirty_decay_ms:0,muzzy_decay_ms:0" if tight else ""
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        os.environ.setdefault("DUCKDB_JE_MALLOC_CONF", f"retain:false{decay}")
        os.environ.setdefault("OPENBLAS_NUM_THREADS", str(threads_within(cap)))
        with suppress(AttributeError):  # Only glibc has it.
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_ARENA_MAX, 1)
            if tight:
                mallopt(_M_MMAP_THRESHOLD, _OWN_MAPPING_BYTES)


@cache
def claim_blas_buffers() -> None:
    """OpenBLAS takes its memory at the first product, and ends the process if there is none."""
    if (cap := address_space()) < math.inf:
        import numpy as np

        # NumPy and SciPy each bring their own. This raises where one of them would give up.
        mmap.mmap(-1, 2 * _BLAS_BYTES * (threads_within(cap) + 1)).close()
        from scipy.linalg.blas import dgemm

        square = np.ones((256, 256))
        dgemm(1.0, square @ square, square)


def is_out_of_memory(error: BaseException) -> bool:
    return any(isinstance(e, MemoryError) or _NO_MEMORY.search(str(e)) for e in chain(error))


@contextmanager
def telling_of_memory() -> Iterator[None]:
    """A block that runs out of memory ends in one message, whichever library noticed."""
    try:
        yield
    except Exception as error:
        if isinstance(error, EvalstoreError) or not is_out_of_memory(error):
            raise
        more = more_memory()
        if "max_temp_directory_size" in str(error):
            more = "The temporary folder is full too: set TMPDIR to a folder with more room"
        raise EvalstoreError(
            f"There is not enough memory for this. Nothing that was saved before is lost. {more}, "
            "or choose fewer models, lengths or corpora at a time."
        ) from error


def more_memory() -> str:
    """How to get it."""
    if (cap := address_space()) < math.inf:
        return f"Raise `ulimit -v`, which allows {cap / 1e9:.1f} GB"
    return "Give the job more memory"


@contextmanager
def telling_of_caps(what: object = "The input") -> Iterator[None]:
    """As :func:`telling_of_memory`, and for a stack too deep and a path that cannot be one."""
    try:
        with telling_of_memory():
            yield
    except RecursionError as error:
        raise EvalstoreError(f"{what} is nested too deeply. Give it fewer levels.") from error
    except RuntimeError as error:
        if "determine home directory" not in str(error):
            raise
        raise EvalstoreError(
            "A path begins with ~ and a name that is no user's. Write ~/ for your home folder, or "
            "put ./ before it."
        ) from error
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        raise EvalstoreError(
            f"{error.filename} is too long for a file's name. Give a shorter one."
        ) from error
