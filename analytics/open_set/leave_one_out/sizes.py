"""Searches of seeded random galleries that are smaller than the one at hand.

The centroids stand in a ring, in the order of their lots. A probe's galleries are the stretches
that follow its own speaker's place, back to back. So everybody is a rival equally often, and a
speaker who leaves changes each gallery by at most one member.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from evalstore.analytics.arrays import Doubles, Numbers, product_blocks
from evalstore.analytics.open_set.leave_one_out.cell import Cell, lots
from evalstore.analytics.open_set.leave_one_out.search import Matches, top_two
from evalstore.analytics.threads import in_threads

_MOST_DRAWS = 16
_MOST_SEARCHES = 100_000
# A matrix product's last bits vary with an entry's place in it, which would split true ties.
_DECIMALS = 12


def smaller(cell: Cell, sizes: Sequence[int], seed: int) -> dict[int, tuple[Matches, Matches]]:
    """Per size, the matches as known (with one rival fewer) and as a stranger.

    They hold no ranks and no number of the second.
    """
    if not sizes:
        return {}
    lot, probes = lots(cell.keys, seed), cell.probes
    order = np.argsort(lot[cell.gallery.speaker_no])
    ring, columns = cell.gallery.speaker_no[order], cell.gallery.unit[order].T
    start = np.searchsorted(lot[ring], lot, "right")[probes.speaker_no] % cell.size
    has_own = cell.places()[probes.speaker_no] >= 0
    usable, count = np.flatnonzero(probes.unit.any(axis=1)), len(probes.unit)
    most = min(_MOST_DRAWS, max(_MOST_SEARCHES // max(count, 1), 1))
    draws = {size: min((cell.size - 1) // size, most) for size in sizes}
    width = max(size * times for size, times in draws.items())

    own = np.full(count, -np.inf)
    numbers = {size: np.full((2, count, draws[size]), -1, np.int32) for size in sizes}
    scores = {size: np.full((2, 2, count, draws[size]), -np.inf) for size in sizes}

    def work(block: slice) -> None:
        rows = usable[block]
        each, product = np.arange(len(rows)), probes.unit[rows] @ columns
        own[rows] = np.where(has_own[rows], product[each, start[rows] - 1], -np.inf)
        around = np.hstack([product, product[:, :width]])
        rivals = sliding_window_view(around, width, axis=1)[each, start[rows]]
        for size, times in draws.items():
            galleries = rivals[:, : size * times].reshape(-1, size)
            for side, members in enumerate((size - 1, size)):
                if members:
                    column, *best = (
                        found.reshape(-1, times) for found in top_two(galleries[:, :members])
                    )
                    place = start[rows, None] + size * np.arange(times) + column.astype(int)
                    numbers[size][side, rows] = ring[place % cell.size]
                    scores[size][side][:, rows] = best

    def matches(number: Numbers, score: Doubles) -> Matches:
        first, second = score.round(_DECIMALS, out=score).reshape(2, -1)
        owns, none = own.round(_DECIMALS).repeat(number.shape[1]), np.arange(0)
        return Matches(owns, number.ravel(), first, none, second, none)

    in_threads(work, product_blocks(len(usable), 4 * cell.size))
    return {
        size: (
            matches(numbers[size][0], scores[size][0]),
            matches(numbers[size][1], scores[size][1]),
        )
        for size in sizes
    }
