"""Probe-by-gallery products: each probe's best candidates, which the views then decide on."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles, Numbers, blocks, cosines, product_blocks
from evalstore.analytics.threads import in_threads

_FIRST_DEPTH = 12
_STRIPES = 32

Candidates = tuple[pa.Array, pa.Array]  # Per probe, a list of speakers and one of their scores.


@dataclass(frozen=True)
class Vectors:
    """Unit vectors, or a back end's factors, and the number of the speaker of each."""

    unit: Doubles
    speaker_no: Numbers

    def where(self, keep: NDArray[np.bool_] | np.bool_) -> "Vectors":
        return Vectors(self.unit[keep], self.speaker_no[keep])


def best_candidates(probes: Doubles, centroids: Vectors, enrolled: NDArray[np.bool_]) -> Candidates:
    """Per probe, speakers and cosines from the closest down, until every split has its top two.

    ``enrolled`` has a row per speaker number and a column per split. A zero probe gets nothing.
    """
    centroids = centroids.where(enrolled[centroids.speaker_no].any(axis=1))
    splits = np.packbits(enrolled[centroids.speaker_no], axis=1)
    single = centroids.unit.astype(np.float32).T
    longest = np.linalg.norm(centroids.unit, axis=1).max(initial=0)
    usable = np.flatnonzero(probes.any(axis=1)) if len(splits) else np.arange(0)

    def search(block: slice) -> tuple[Numbers, Numbers, Doubles]:
        unit = probes[usable[block]]
        # A float32 product of unit vectors is off by under (dim + 2) / 2**24, and two are compared.
        slack = (probes.shape[1] + 4) / 2**23 * longest * np.sqrt(cosines(unit, unit))
        row, column = _shortlist(unit.astype(np.float32) @ single, splits, slack)
        score = np.concatenate(
            [
                cosines(unit[row[part]], centroids.unit[column[part]])
                for part in blocks(len(row), 64 * probes.shape[1])
            ]
        )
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


def _shortlist(
    rough: NDArray[np.float32], splits: NDArray[np.uint8], slack: Doubles
) -> tuple[Numbers, Numbers]:
    """The rows and columns of the float32 scores that could be in some split's top two."""
    count = rough.shape[1]
    everywhere = np.bitwise_or.reduce(splits, axis=0)
    floor = np.full(len(rough), -np.inf, dtype=np.float32)
    open_rows, depth = np.arange(len(rough)), _FIRST_DEPTH
    while len(open_rows):
        depth = min(depth, count)
        scores = rough if len(open_rows) == len(rough) else rough[open_rows]
        best = _highest(scores, depth)
        values = np.take_along_axis(scores, best, axis=1)
        order = np.argsort(-values, axis=1)
        members = splits[np.take_along_axis(best, order, axis=1)]
        once = np.bitwise_or.accumulate(members, axis=1)
        members[:, 1:] &= once[:, :-1]
        members[:, 0] = 0
        enough = (np.bitwise_or.accumulate(members, axis=1) == everywhere).all(axis=2)
        done = np.flatnonzero(enough[:, -1])
        floor[open_rows[done]] = values[done, order[done, enough[done].argmax(axis=1)]]
        if depth == count:
            break
        open_rows, depth = open_rows[~enough[:, -1]], 4 * depth
    row, column = np.divmod(
        np.flatnonzero(rough >= (floor - slack.astype(np.float32))[:, None]), count
    )
    return row, column


def _highest(scores: NDArray[np.float32], depth: int) -> Numbers:
    """The columns of each row's highest scores, in no order.

    Partitioning costs more than the product did, so a wide row is first folded into stripes. Its
    highest scores lie in the places where the fold's maximum is highest, or in the leftover end.
    """
    rows, count = scores.shape
    width = count // _STRIPES
    if width < 8 * depth:
        return np.argpartition(scores, count - depth, axis=1)[:, count - depth :]
    folded = scores[:, : width * _STRIPES].reshape(rows, _STRIPES, width).max(axis=1)
    places = _highest(folded, depth)[:, :, None] + width * np.arange(_STRIPES)
    leftover = np.tile(np.arange(width * _STRIPES, count), (rows, 1))
    columns = np.hstack([places.reshape(rows, -1), leftover])
    kept = _highest(np.take_along_axis(scores, columns, axis=1), depth)
    return np.take_along_axis(columns, kept, axis=1)
