"""Windows with other bytes and the same sound."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from evalstore.analytics.arrays import Numbers, blocks, closest_other, normalised
from evalstore.analytics.audit.segments import Segments
from evalstore.schema.rows import Row

Floats = NDArray[np.float32]

# A re-encoded copy stays above this with a trained model, and two takes by one speaker stay below.
_COPY_COSINE = 0.99
_FLOAT32_ERROR = 0.005
_COPY_DISTANCE = (2 - 2 * _COPY_COSINE) ** 0.5 + _FLOAT32_ERROR
_TILE = 2048
# A speaker with fewer windows would cost more as a pivot than they save.
_PIVOT_WINDOWS = 8


def same_sound(segments: Segments) -> Iterator[Row]:
    """Only windows at one place in their segments can be copies."""
    places = defaultdict(list)
    offsets, lengths = (segments.windows[name].to_pylist() for name in ("offset_s", "seconds"))
    for i, (offset, seconds) in enumerate(zip(offsets, lengths, strict=True)):
        places[offset, round(seconds or 0, 1)].append(i)
    pairs = set()
    for place in (np.array(place) for place in places.values() if len(place) > 1):
        speakers, counts = np.unique(segments.speakers_of(place), return_counts=True)
        pivots = segments.sums[speakers[counts >= _PIVOT_WINDOWS]]
        members = nearly_copies(segments.window_vectors, place, pivots)
        vectors = normalised(segments.window_vectors[members])
        closest, score = closest_other(vectors, vectors, np.arange(len(members)))
        for i in np.flatnonzero(score >= _COPY_COSINE).tolist():
            both = segments.window(members[i]), segments.window(members[closest[i]])
            if both[0]["recording"] is None or both[0]["recording"] != both[1]["recording"]:
                pairs.add(tuple(sorted((w["corpus"], w["segment"], w["speaker"]) for w in both)))
    names = ("corpus", "segment", "speaker", "other_corpus", "other_segment", "other_speaker")
    for first, second in sorted(pairs):
        yield {"evidence": "same sound"} | dict(zip(names, (*second, *first), strict=True))


def nearly_copies(vectors: Floats, rows: Numbers, pivots: NDArray[np.floating]) -> Numbers:
    """All of the rows that are a copy of another, and a few that are nearly one.

    Rows are sorted by their closest pivot. A row whose pivot is p can be a copy of one whose pivot
    is q only if its product with p - q is at most |p - q| times the distance of copies. The choice
    of pivots decides only how many pairs that rules out.
    """
    # With the row of zeros there is always one.
    pivots = _unit(np.vstack([pivots, np.zeros(vectors.shape[1])]))
    cell, best = np.empty(len(rows), np.intp), np.empty(len(rows), np.float32)
    for block in blocks(len(rows), max(pivots.shape)):
        scores = _unit(vectors[rows[block]]) @ pivots.T
        cell[block], best[block] = scores.argmax(axis=1), scores.max(axis=1)
    order = np.argsort(cell, kind="stable")
    rows, cell, best = rows[order], cell[order], best[order]
    near = np.zeros(len(rows), bool)
    # Many tiles on the left share the work of normalising one on the right.
    for first in range(0, len(rows), 8 * _TILE):
        left = _unit(vectors[rows[first : first + 8 * _TILE]])
        cells, own = np.unique(cell[first : first + len(left)], return_inverse=True)
        for start in range(first, len(rows), _TILE):
            tile, earlier = slice(start, start + _TILE), left[: start + _TILE - first]
            theirs = pivots[np.unique(cell[tile])]
            apart = np.sqrt(2 - 2 * theirs @ pivots[cells].T + _FLOAT32_ERROR)
            reach = theirs @ earlier.T + (_COPY_DISTANCE * apart)[:, own[: len(earlier)]]
            within = np.flatnonzero(reach.max(axis=0) >= best[first : first + len(earlier)])
            if len(within):
                right = _unit(vectors[rows[tile]])
                for top in range(0, len(within), _TILE):
                    some = within[top : top + _TILE]
                    _mark(near, left[some] @ right.T, first + some, start)
    return np.sort(rows[near])


def _mark(near: NDArray[np.bool_], scores: Floats, places: Numbers, start: int) -> None:
    """The scores are of the rows at ``places``, against those from ``start`` on."""
    own = np.flatnonzero(places >= start)
    scores[own, places[own] - start] = 0
    if scores.max() >= _COPY_COSINE - _FLOAT32_ERROR:
        high = scores >= _COPY_COSINE - _FLOAT32_ERROR
        near[places] |= high.any(axis=1)
        near[start : start + scores.shape[1]] |= high.any(axis=0)


def _unit(vectors: NDArray[np.floating]) -> Floats:
    return normalised(vectors).astype(np.float32)
