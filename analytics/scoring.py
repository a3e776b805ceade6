"""Probe-by-gallery products: each probe's best candidates, which the views then decide on."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles, Numbers, blocks, cosines, product_blocks
from evalstore.analytics.threads import in_threads

_FIRST_DEPTH = 8
# Past so many places, sorting a row is quicker.
_DEEPEST = 64

Candidates = tuple[pa.Array, pa.Array]  # Per probe, a list of speakers and one of their scores.


@dataclass(frozen=True)
class Vectors:
    """Unit vectors, or a back end's factors, and the number of the speaker of each."""

    unit: Doubles
    speaker_no: Numbers

    def where(self, keep: NDArray[np.bool_] | np.bool_ | Numbers) -> "Vectors":
        return Vectors(self.unit[keep], self.speaker_no[keep])

    def usable(self) -> Numbers:
        """The rows that are not zero, as that of a failed window is."""
        return np.flatnonzero(self.unit.any(axis=1))


class RoughScorer:
    """Products in float32, which find the few scores that are then computed in float64."""

    def __init__(self, gallery: Doubles) -> None:
        self._columns = gallery.astype(np.float32).T
        longest = np.sqrt(cosines(gallery, gallery).max(initial=0))
        # A float32 product of unit vectors is off by under (dim + 2) / 2**24, and two are compared.
        self._slack = (gallery.shape[1] + 4) / 2**23 * longest

    def scores(self, probes: Doubles) -> tuple[NDArray[np.float32], Doubles]:
        """Also gives, per probe, the gap past which two of its scores are in the right order."""
        slack = self._slack * np.sqrt(cosines(probes, probes))
        return probes.astype(np.float32) @ self._columns, slack


def rescored(probes: Doubles, row: Numbers, gallery: Doubles, column: Numbers) -> Doubles:
    """The float64 score of each pair of a row and a column."""
    scores = np.empty(len(row))
    for part in blocks(len(row), 128 * probes.shape[1]):
        scores[part] = cosines(probes[row[part]], gallery[column[part]])
    return scores


def highest(scores: NDArray[np.floating], count: int) -> tuple[Numbers, Doubles]:
    """The columns and values of each row's highest scores, with a row for each place.

    For so few, repeated maxima are many times as fast as a partition.
    """
    each = np.arange(len(scores))
    columns, values = np.empty((count, len(each)), np.intp), np.empty((count, len(each)))
    for column, value in zip(columns, values, strict=True):
        scores.argmax(axis=1, out=column)
        value[:] = scores[each, column]
        scores[each, column] = -np.inf
    for column, value in zip(columns[::-1], values[::-1], strict=True):
        scores[each, column] = value
    return columns, values


def best_candidates(probes: Doubles, centroids: Vectors, enrolled: NDArray[np.bool_]) -> Candidates:
    """Per probe, speakers and cosines from the closest down, until every split has its top two.

    ``enrolled`` has a row per speaker number and a column per split. A zero probe gets nothing.
    """
    centroids = centroids.where(enrolled[centroids.speaker_no].any(axis=1))
    splits = np.packbits(enrolled[centroids.speaker_no], axis=1)
    scorer = RoughScorer(centroids.unit)
    usable = np.flatnonzero(probes.any(axis=1)) if len(splits) else np.arange(0)

    def search(block: slice) -> tuple[Numbers, Numbers, Doubles]:
        unit = probes[usable[block]]
        rough, slack = scorer.scores(unit)
        floor = (_lowest_needed(rough, splits) - slack).astype(np.float32)
        row, column = np.divmod(np.flatnonzero(rough >= floor[:, None]), len(splits))
        score = rescored(unit, row, centroids.unit, column)
        order = np.lexsort((column, -score, row))
        return usable[block][row], centroids.speaker_no[column[order]], score[order]

    found = in_threads(search, product_blocks(len(usable), len(splits)))
    empty = (np.arange(0), np.arange(0), np.zeros(0))
    probe, speaker, score = map(np.concatenate, zip(empty, *found, strict=True))
    offsets = pa.array(np.searchsorted(probe, np.arange(len(probes) + 1)), pa.int32())
    return (
        pa.ListArray.from_arrays(offsets, speaker.astype(np.int32)),
        pa.ListArray.from_arrays(offsets, score),
    )


def _lowest_needed(rough: NDArray[np.float32], splits: NDArray[np.uint8]) -> Doubles:
    """Per row, the score down to which every split has two members; -inf where one never has."""
    count, everywhere = rough.shape[1], np.bitwise_or.reduce(splits, axis=0)
    floor, open_rows = np.full(len(rough), -np.inf), np.arange(len(rough))
    # With the usual two thirds enrolled, that is enough for most rows.
    depth = 2 if (splits == everywhere).all() else _FIRST_DEPTH
    while len(open_rows):
        scores = rough if len(open_rows) == len(rough) else rough[open_rows]
        if depth <= _DEEPEST:
            columns, values = highest(scores, min(depth, count))
        else:
            columns = np.argsort(-scores, axis=1).T
            values = np.take_along_axis(scores.T, columns, axis=0).astype(np.float64)
        members = splits[columns]
        once = np.bitwise_or.accumulate(members)
        members[1:] &= once[:-1]
        members[0] = 0
        enough = (np.bitwise_or.accumulate(members) == everywhere).all(axis=2)
        done = np.flatnonzero(enough[-1])
        floor[open_rows[done]] = values[enough[:, done].argmax(axis=0), done]
        if len(columns) == count:
            break
        open_rows, depth = open_rows[~enough[-1]], 2 * depth
    return floor
