"""Each probe's own score, its best two other speakers, and the rank of its own speaker."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles, Numbers, row_counts
from evalstore.analytics.open_set.leave_one_out.blocks import Block, read_blocks
from evalstore.analytics.open_set.leave_one_out.cell import Cell
from evalstore.analytics.scoring import Candidates, highest, rescored


@dataclass(frozen=True)
class Matches:
    """An entry per probe. What does not exist has the score -inf, the number -1 or the rank 0.

    Of two other speakers with equal scores, the one with the lower key comes first. A speaker
    who ties with the probe's own ranks above it.
    """

    own: Doubles
    first_no: Numbers
    first: Doubles
    second_no: Numbers
    second: Doubles
    rank: Numbers


class Search:
    """Fills ``matches`` block by block. Every score that decides is float64.

    The two speakers of a pair in ``one_person`` are not searched against each other.
    """

    def __init__(self, cell: Cell, one_person: Sequence[tuple[int, int]] = ()) -> None:
        self._cell, count, places = cell, len(cell.probes.unit), cell.places()
        both_ways = [*one_person, *(pair[::-1] for pair in one_person)]
        self._skipped = [(one, places[twin]) for one, twin in both_ways if places[twin] >= 0]
        self._numbers, self._scores = np.full((2, count), -1), np.full((2, count), -np.inf)
        (first_no, second_no), (first, second) = self._numbers, self._scores
        own, rank = np.full(count, -np.inf), np.zeros(count, np.int64)
        self.matches = Matches(own, first_no, first, second_no, second, rank)

    def read(self, block: Block) -> None:
        cell, rows, rough = self._cell, block.rows, block.rough
        for speaker, column in self._skipped:
            rough[cell.probes.speaker_no[rows] == speaker, column] = -np.inf
        floor = np.maximum(highest(rough, 2)[1][1] - block.slack, np.finfo(np.float32).min)
        chosen = rough >= floor.astype(np.float32)[:, None]
        row, number, score = self._exact(block.unit, chosen)
        order = np.lexsort((cell.keys[number], -score, row))
        place = np.arange(len(row)) - np.searchsorted(row, row)
        best = place < 2
        self._numbers[place[best], rows[row[best]]] = number[order[best]]
        self._scores[place[best], rows[row[best]]] = score[order[best]]
        self.matches.own[rows], self.matches.rank[rows] = block.own, self._ranks(block)

    def _ranks(self, block: Block) -> Numbers:
        first, second = self._scores[:, block.rows]
        ranks = np.where(block.own > -np.inf, 1 + (first >= block.own), 0)
        deep = np.flatnonzero((ranks > 0) & (second >= block.own))
        rough, own, slack = block.rough[deep], block.own[deep], block.slack[deep]
        above = rough > (own + slack).astype(np.float32)[:, None]
        near = (rough >= (own - slack).astype(np.float32)[:, None]) ^ above
        row, _, score = self._exact(block.unit[deep], near)
        close = np.bincount(row[score >= own[row]], minlength=len(deep))
        ranks[deep] = 1 + close + row_counts(above)
        return ranks

    def _exact(self, unit: Doubles, chosen: NDArray[np.bool_]) -> tuple[Numbers, Numbers, Doubles]:
        """The row, the rival's number and the score of each chosen entry."""
        gallery = self._cell.gallery
        row, column = np.divmod(np.flatnonzero(chosen), self._cell.size)
        return row, gallery.speaker_no[column], rescored(unit, row, gallery.unit, column)


def search(cell: Cell, one_person: Sequence[tuple[int, int]] = ()) -> Matches:
    """A pass for :class:`Search` alone."""
    found = Search(cell, one_person)
    read_blocks(cell, cell.probes.usable(), [found.read])
    return found.matches


def from_best_three(cell: Cell, candidates: Candidates) -> Matches | None:
    """What :func:`search` gives, less the ranks, from lists that begin with the best three.

    None where two rivals tie for first, as the lists may not hold them all.
    """
    probes, offsets = cell.probes, candidates[0].offsets.to_numpy()
    speakers, values = (each.flatten().to_numpy() for each in candidates)
    rows = np.flatnonzero(np.diff(offsets))
    start, speaker = offsets[rows], probes.speaker_no[rows]
    first = start + (speakers[start] == speaker)
    second = first + 1 + (speakers[first + 1] == speaker)
    if (values[first] == values[second]).any():
        return None
    own, place = np.full(len(probes.unit), -np.inf), cell.places()[speaker]
    mine, place = rows[place >= 0], place[place >= 0]
    own[mine] = rescored(probes.unit, mine, cell.gallery.unit, place)
    numbers, scores = np.full((2, len(own)), -1), np.full((2, len(own)), -np.inf)
    numbers[:, rows], scores[:, rows] = speakers[[first, second]], values[[first, second]]
    return Matches(own, numbers[0], scores[0], numbers[1], scores[1], np.arange(0))
