"""Each probe's own score, its best two other speakers, and the rank of its own speaker."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles, Numbers, blocks, cosines, product_blocks
from evalstore.analytics.open_set.leave_one_out.cell import Cell
from evalstore.analytics.scoring import Candidates
from evalstore.analytics.threads import in_threads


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


def search(cell: Cell, one_person: Sequence[tuple[int, int]] = ()) -> Matches:
    """Products in float32 find the candidates, and every score that decides is float64.

    The two speakers of a pair in ``one_person`` are not searched against each other.
    """
    probes, gallery, places = cell.probes, cell.gallery, cell.places()
    count, dim = probes.unit.shape
    own, rank = np.full(count, -np.inf), np.zeros(count, np.int64)
    numbers, scores = np.full((2, count), -1), np.full((2, count), -np.inf)
    usable = np.flatnonzero(probes.unit.any(axis=1) & (cell.size > 0))
    single = gallery.unit.astype(np.float32).T
    longest = np.sqrt(cosines(gallery.unit, gallery.unit).max(initial=0))

    def work(block: slice) -> None:
        rows = usable[block]
        unit, speakers = probes.unit[rows], probes.speaker_no[rows]

        def exact(chosen: NDArray[np.bool_], among: Numbers) -> tuple[Numbers, Numbers, Doubles]:
            row, column = np.divmod(np.flatnonzero(chosen), cell.size)
            row, score = among[row], np.empty(len(row))
            for part in blocks(len(row), 16 * dim):
                score[part] = cosines(unit[row[part]], gallery.unit[column[part]])
            return row, column, score

        rough = unit.astype(np.float32) @ single
        # A float32 product of unit vectors is off by under (dim + 2) / 2**24, and two are compared.
        slack = (dim + 4) / 2**23 * longest * np.sqrt(cosines(unit, unit))
        mine = np.flatnonzero(places[speakers] >= 0)
        rough[mine, places[speakers[mine]]] = -np.inf
        own[rows[mine]] = cosines(unit[mine], gallery.unit[places[speakers[mine]]])
        for speaker, twin in [*one_person, *(pair[::-1] for pair in one_person)]:
            if places[twin] >= 0:
                rough[speakers == speaker, places[twin]] = -np.inf

        floor = np.maximum(top_two(rough)[2] - slack, np.finfo(np.float32).min)
        row, column, score = exact(rough >= floor.astype(np.float32)[:, None], np.arange(len(rows)))
        order = np.lexsort((cell.keys[gallery.speaker_no[column]], -score, row))
        place = np.arange(len(row)) - np.searchsorted(row, row)
        best = place < 2
        numbers[place[best], rows[row[best]]] = gallery.speaker_no[column[order[best]]]
        scores[place[best], rows[row[best]]] = score[order[best]]

        rank[rows[mine]] = 1 + (scores[0, rows[mine]] >= own[rows[mine]])
        deep = mine[scores[1, rows[mine]] >= own[rows[mine]]]
        rough, bar = rough[deep], own[rows[deep]]
        above = rough > (bar + slack[deep]).astype(np.float32)[:, None]
        near = (rough >= (bar - slack[deep]).astype(np.float32)[:, None]) ^ above
        row, _, score = exact(near, deep)
        close = np.bincount(row[score >= own[rows[row]]], minlength=len(rows))[deep]
        rank[rows[deep]] = 1 + close + np.bitwise_count(np.packbits(above, axis=1)).sum(axis=1)

    in_threads(work, product_blocks(len(usable), cell.size))
    return Matches(own, numbers[0], scores[0], numbers[1], scores[1], rank)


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
    for block in product_blocks(len(mine), probes.unit.shape[1]):
        own[mine[block]] = cosines(probes.unit[mine[block]], cell.gallery.unit[place[block]])
    numbers, scores = np.full((2, len(own)), -1), np.full((2, len(own)), -np.inf)
    numbers[:, rows], scores[:, rows] = speakers[[first, second]], values[[first, second]]
    return Matches(own, numbers[0], scores[0], numbers[1], scores[1], np.arange(0))


def top_two(scores: NDArray[np.floating]) -> tuple[Numbers, Doubles, Doubles]:
    """Per row, the column of the highest score, that score, and the next highest."""
    each, column = np.arange(len(scores)), scores.argmax(axis=1)
    first = scores[each, column]
    scores[each, column] = -np.inf
    second = scores[each, scores.argmax(axis=1)]
    scores[each, column] = first
    return column, first.astype(np.float64), second.astype(np.float64)
