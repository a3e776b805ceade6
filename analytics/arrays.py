"""Rows of numbers: their types, their products, and blocks that fit in memory."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
Numbers = NDArray[np.integer]

_BLOCK_SCORES = 4_000_000
_PRODUCT_ROWS = 320


def normalised(raw: NDArray[np.floating]) -> Doubles:
    """Rows scaled to unit length in float64. A row of zeros stays one."""
    rows = raw.astype(np.float64)
    norms = np.sqrt(cosines(rows, rows))
    rows /= np.where(norms > 0, norms, 1)[:, None]
    return rows


def cosines(left: Doubles, right: Doubles) -> Doubles:
    """Row-by-row products. Unlike a matrix product's, their last bits depend on no other row."""
    products: Doubles = np.einsum("ij,ij->i", left, right)
    return products


def row_counts(chosen: NDArray[np.bool_]) -> Numbers:
    """As a sum along each row, which takes several times as long."""
    counts: Numbers = np.bitwise_count(np.packbits(chosen, axis=1)).sum(axis=1, dtype=np.int64)
    return counts


def blocks(rows: int, columns: int) -> Iterator[slice]:
    """Ranges of rows whose scores fit in a few tens of megabytes."""
    step = max(1, _BLOCK_SCORES // max(columns, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


def product_blocks(rows: int, columns: int) -> Iterator[slice]:
    """Smaller than :func:`blocks`, for the cache, but tall enough to repay BLAS's packing."""
    return blocks(rows, max(min(3 * columns, _BLOCK_SCORES // _PRODUCT_ROWS), columns // 8))


def closest_other(left: Doubles, right: Doubles, barred: Numbers) -> tuple[Numbers, Doubles]:
    """For each left row the closest right row other than its barred one, and their product."""
    best = np.empty(len(left), dtype=np.intp)
    for block in blocks(len(left), len(right)):
        scores = left[block] @ right.T
        scores[np.arange(len(scores)), barred[block]] = -np.inf
        best[block] = scores.argmax(axis=1)
    return best, cosines(left, right[best])
