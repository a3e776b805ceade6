"""Independent pieces of NumPy work on all cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# Each holds up to a hundred megabytes.
_MOST_THREADS = 16


@cache
def _blas() -> ThreadpoolController:
    """Finding the libraries takes milliseconds."""
    return ThreadpoolController().select(user_api="blas")


def _threads() -> int:
    return int(max((library["num_threads"] for library in _blas().info()), default=1))


def in_threads(work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> list[Result]:
    """Takes over BLAS's threads, which would idle while each product is sorted or summed."""
    pieces, threads = list(pieces), _threads()
    workers = min(threads, _MOST_THREADS, len(pieces))
    if workers < 2:
        return [work(piece) for piece in pieces]
    with _blas().limit(limits=threads // workers), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, pieces))


class _AtOnce(Executor):
    def submit(self, work: Callable[..., Result], /, *given: Any, **named: Any) -> Future[Result]:
        done: Future[Result] = Future()
        done.set_result(work(*given, **named))
        return done


@contextmanager
def background() -> Iterator[Executor]:
    """For NumPy work, a piece at a time, while the caller waits for SQL that leaves cores idle.

    The caller must not use :func:`in_threads` meanwhile, as BLAS's limit is the whole process's.
    """
    pool = ThreadPoolExecutor(1) if _threads() > 1 else _AtOnce()
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
