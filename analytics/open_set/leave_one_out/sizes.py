"""Searches of seeded random galleries that are smaller than the one at hand.

The centroids stand in a ring, in the order of their lots. A probe's galleries are the stretches
that follow its own speaker's place, back to back. So everybody is a rival equally often, and a
speaker who leaves changes each gallery by at most one member.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from evalstore.analytics.arrays import Doubles, Numbers, cosines, product_blocks
from evalstore.analytics.open_set.leave_one_out.cell import Cell, lots
from evalstore.analytics.open_set.leave_one_out.search import Matches, top_two
from evalstore.analytics.threads import in_threads

_MOST_DRAWS = 16
_MOST_SEARCHES = 100_000
# A matrix product's last bits vary with an entry's place in it, which would split true ties.
_DECIMALS = 12


class Smaller:
    """Galleries of all sizes overlap. So a probe's way round the ring is cut wherever one of them
    starts or ends, and each piece is searched once. A gallery's best two are among its pieces'.
    """

    def __init__(self, cell: Cell, sizes: Sequence[int], seed: int) -> None:
        probes, count = cell.probes, len(cell.probes.unit)
        most = min(_MOST_DRAWS, max(_MOST_SEARCHES // max(count, 1), 1))
        self._draws = {size: min((cell.size - 1) // size, most) for size in sizes}
        ends = np.concatenate([size * np.arange(1, n + 1) for size, n in self._draws.items()])
        self._cuts = cuts = np.unique([0, *ends, *(ends - 1)])
        lengths, width = np.diff(cuts), cuts[-1]
        single, longer = np.flatnonzero(lengths == 1), np.flatnonzero(lengths > 1).tolist()

        lot = lots(cell.keys, seed)
        order = np.argsort(lot[cell.gallery.speaker_no])
        ring = cell.gallery.speaker_no[order]
        start = np.searchsorted(lot[ring], lot, "right")[probes.speaker_no] % cell.size
        around = order[np.arange(cell.size + width) % cell.size]
        centroids, speakers = cell.gallery.unit[around], cell.gallery.speaker_no[around]
        place = cell.places()[probes.speaker_no]
        # Neighbours in the ring have nearly the same rivals, so a block needs few columns more.
        usable = np.flatnonzero(probes.unit.any(axis=1))
        usable = usable[np.argsort(start[usable], kind="stable")]

        # These have a row per piece, and a column per usable probe in the ring's order.
        self._numbers = np.empty((len(lengths), len(usable)), np.int32)
        self._first = np.empty(self._numbers.shape)
        self._second = dict(zip(longer, np.empty((len(longer), len(usable))), strict=True))
        own = np.full(count, -np.inf)

        def work(block: slice) -> None:
            rows = usable[block]
            unit, begin = probes.unit[rows], start[rows]
            each, shift = np.arange(len(rows)), begin - begin[0]
            own[rows] = cosines(unit, cell.gallery.unit[place[rows]])
            product = unit @ centroids[begin[0] : begin[-1] + width].T
            self._first[single, block] = product[each, cuts[single, None] + shift]
            self._numbers[single, block] = speakers[cuts[single, None] + begin]
            for piece in longer:
                windows = sliding_window_view(product, lengths[piece], axis=1)
                column, first, second = top_two(windows[each, cuts[piece] + shift])
                self._first[piece, block], self._second[piece][block] = first, second
                self._numbers[piece, block] = speakers[cuts[piece] + begin + column]

        in_threads(work, product_blocks(len(usable), cell.size))
        self._usable, self._own = usable, np.where(place >= 0, own.round(_DECIMALS), -np.inf)

    def matches(self, size: int) -> tuple[Matches, Matches]:
        """As known (with one rival fewer) and as a stranger.

        They hold no ranks and no number of the second.
        """
        draws, count = self._draws[size], len(self._usable)
        numbers, scores = np.empty((2, draws, count), np.int32), np.empty((2, 2, draws, count))
        bounds = np.searchsorted(self._cuts, size * np.arange(draws + 1))
        for draw in range(draws):
            number, best = np.full(count, -1, np.int32), np.full((2, count), -np.inf)
            first, second = best
            for piece in range(bounds[draw], bounds[draw + 1]):
                if piece == bounds[draw + 1] - 1:
                    numbers[0, draw], scores[0, :, draw] = number, best
                rival = self._first[piece]
                number += (rival > first) * (self._numbers[piece] - number)
                np.maximum(second, np.minimum(first, rival), out=second)
                np.maximum(second, self._second.get(piece, -np.inf), out=second)
                np.maximum(first, rival, out=first)
            numbers[1, draw], scores[1, :, draw] = number, best
        scores.round(_DECIMALS, out=scores)
        return self._by_probe(numbers[0], scores[0]), self._by_probe(numbers[1], scores[1])

    def _by_probe(self, numbers: Numbers, scores: Doubles) -> Matches:
        shape, none = (len(self._own), len(numbers)), np.arange(0)
        number, (first, second) = np.full(shape, -1, np.int32), np.full((2, *shape), -np.inf)
        for whole, part in zip((number, first, second), (numbers, *scores), strict=True):
            whole[self._usable] = part.T
        own = self._own.repeat(len(numbers))
        return Matches(own, number.ravel(), first.ravel(), none, second.ravel(), none)
