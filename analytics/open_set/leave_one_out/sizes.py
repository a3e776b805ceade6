"""Searches of seeded random galleries that are smaller than the one at hand.

The centroids stand in a ring, in the order of their lots. A probe's galleries are the stretches
that follow its own speaker's place, back to back. So everybody is a rival equally often, and a
speaker who leaves changes each gallery by at most one member.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles, Numbers
from evalstore.analytics.open_set.leave_one_out.blocks import Block
from evalstore.analytics.open_set.leave_one_out.cell import Cell, lots
from evalstore.analytics.open_set.leave_one_out.search import Matches
from evalstore.analytics.scoring import highest

_MOST_DRAWS = 16
_MOST_SEARCHES = 100_000
# A matrix product's last bits vary with an entry's place in it, which would split true ties.
_DECIMALS = 12
# From this length, a piece is searched in float32, and only its best two are scored in float64.
_LONG_PIECE = 90


class Smaller:
    """Galleries of all sizes overlap. So a probe's way round the ring is cut wherever one of them
    starts or ends, and each piece is searched once. A gallery's best two are among its pieces'.

    It reads the blocks of its ``cell``, whose centroids are in the ring's order, in its ``order``.
    """

    def __init__(self, cell: Cell, sizes: Sequence[int], seed: int) -> None:
        probes, count = cell.probes, len(cell.probes.unit)
        most = min(_MOST_DRAWS, max(_MOST_SEARCHES // max(count, 1), 1))
        self._draws = {size: min((cell.size - 1) // size, most) for size in sizes}
        ends = np.concatenate([size * np.arange(1, n + 1) for size, n in self._draws.items()])
        self._cuts = np.unique([0, *ends, *(ends - 1)])
        self._lengths = lengths = np.diff(self._cuts)
        # The pieces before the first long one are short, and one float64 product serves them all.
        self._short = int(np.argmax(np.append(lengths, _LONG_PIECE) >= _LONG_PIECE))

        lot = lots(cell.keys, seed)
        self._ring = cell.gallery.where(np.argsort(lot[cell.gallery.speaker_no]))
        self.cell, ring = replace(cell, gallery=self._ring), self._ring.speaker_no
        self._start = np.searchsorted(lot[ring], lot, "right")[probes.speaker_no] % cell.size
        # Neighbours in the ring have nearly the same rivals, so a block needs few columns more.
        usable = probes.usable()
        self.order = usable[np.argsort(self._start[usable], kind="stable")]

        # These have a row per piece, and a column per probe of that order.
        self._numbers = np.empty((len(lengths), len(usable)), np.int32)
        self._first = np.empty(self._numbers.shape)
        longer = np.flatnonzero(lengths > 1).tolist()
        self._second = dict(zip(longer, np.empty((len(longer), len(usable))), strict=True))
        self._own = np.full(count, -np.inf)

    def read(self, block: Block) -> None:
        self._own[block.rows] = block.own.round(_DECIMALS)
        start, cuts, size = self._start[block.rows], self._cuts, self.cell.size
        each, shift = np.arange(len(start)), start - start[0]
        nearest = np.arange(start[0], start[-1] + cuts[self._short]) % size
        product = block.unit @ self._ring.unit[nearest].T
        single = np.flatnonzero(self._lengths[: self._short] == 1)
        columns = cuts[single, None] + shift
        self._first[single, block.part] = product[each, columns].round(_DECIMALS)
        self._numbers[single, block.part] = self._ring.speaker_no[nearest[columns]]
        for piece, length in enumerate(self._lengths.tolist()):
            if piece >= self._short:
                columns, scores = self._best_of_rough(block, start + cuts[piece], length)
            elif length > 1:
                columns, scores = highest(_stretches(product, shift + cuts[piece], length), 2)
            else:
                continue
            scores = scores.round(_DECIMALS)
            place = (start + cuts[piece] + columns[0]) % size
            self._numbers[piece, block.part] = self._ring.speaker_no[place]
            self._first[piece, block.part] = scores[0]
            if length > 1:
                self._second[piece][block.part] = scores[1]

    def _best_of_rough(self, block: Block, start: Numbers, length: int) -> tuple[Numbers, Doubles]:
        """As ``highest`` gives the best two of a piece's float64 scores."""
        centroids, size = self._ring.unit, self.cell.size
        if length == 1:
            only = np.vecdot(block.unit, centroids[start % size])
            return np.zeros((1, len(start)), int), only[None]
        columns, rough = highest(_stretches(block.rough, start, length), 3)
        scores = np.vecdot(block.unit, centroids[(start + columns[:2]) % size])
        # Where two of the three are too close to call, the whole piece is scored in float64.
        close = np.flatnonzero((rough[:2] - rough[1:] <= block.slack).any(axis=0))
        if len(close):
            begin = start[close]
            rivals = centroids[np.arange(begin[0], begin[-1] + length) % size]
            exact = _stretches(block.unit[close] @ rivals.T, begin - begin[0], length)
            columns[:2, close], scores[:, close] = highest(exact, 2)
        return columns, scores

    def matches(self, size: int) -> tuple[Matches, Matches]:
        """As known (with one rival fewer) and as a stranger.

        They hold no ranks and no number of the second.
        """
        draws, count = self._draws[size], len(self.order)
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
        return self._by_probe(numbers[0], scores[0]), self._by_probe(numbers[1], scores[1])

    def _by_probe(self, numbers: Numbers, scores: Doubles) -> Matches:
        shape, none = (len(self._own), len(numbers)), np.arange(0)
        number, (first, second) = np.full(shape, -1, np.int32), np.full((2, *shape), -np.inf)
        for whole, part in zip((number, first, second), (numbers, *scores), strict=True):
            whole[self.order] = part.T
        own = self._own.repeat(len(numbers))
        return Matches(own, number.ravel(), first.ravel(), none, second.ravel(), none)


def _stretches(scores: NDArray[np.floating], start: Numbers, length: int) -> NDArray[np.floating]:
    """So many scores of each row from its own start, round the ring. The starts never fall."""
    size = scores.shape[1]
    start = start - start[0] // size * size
    if start[-1] + length > size:
        end = start[-1] + length
        turns = [scores[:, max(start[0] - turn, 0) : end - turn] for turn in range(0, end, size)]
        scores, start = np.hstack(turns), start - start[0]
    windows = sliding_window_view(scores, length, axis=1)
    found: NDArray[np.floating] = windows[np.arange(len(start)), start]
    return found
