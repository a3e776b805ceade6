"""Independent pieces of NumPy work on all cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# Each holds up to a hundred megabytes.
_MOST_THREADS = 16


@cache
def _blas() -> ThreadpoolController:
    """Finding the libraries takes milliseconds."""
    return ThreadpoolController().select(user_api="blas")


def in_threads(work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> list[Result]:
    """Takes over BLAS's threads, which would idle while each product is sorted or summed."""
    pieces, blas = list(pieces), _blas()
    threads = max((library["num_threads"] for library in blas.info()), default=1)
    workers = min(threads, _MOST_THREADS, len(pieces))
    if workers < 2:
        return [work(piece) for piece in pieces]
    with blas.limit(limits=threads // workers), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, pieces))
