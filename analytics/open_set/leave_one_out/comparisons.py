"""Systems compared at equal FAR. They must have had the same keys, seed and resamples."""

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations
from typing import TypeVar

import numpy as np
from scipy.special import ndtri, stdtr

from evalstore.analytics.open_set.leave_one_out.cell import Row
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate, percentiles
from evalstore.analytics.statistics import ALPHA, clopper_pearson, detectable_gap, holm

Name = TypeVar("Name", bound=Hashable)

# The weighted sums are float32, so smaller differences are ties.
_NOISE = 1e-5


def difference(one: Estimate, other: Estimate, pairs: int = 1) -> Row:
    """One less the other. The gap is what a test among so many pairs finds four times in five."""
    value, resampled = one.value - other.value, one.resampled - other.resampled
    speakers, probes = min(one.speakers, other.speakers), min(one.probes, other.probes)
    low, high = percentiles(resampled, speakers)
    deviation = float(resampled.std())
    if deviation < _NOISE:
        # Resampling cannot show a disagreement that was never seen.
        unseen = (clopper_pearson(0, probes) or (0, 1))[1]
        low, high = max(value - unseen, -1), min(value + unseen, 1)

    crossing = int(np.count_nonzero(math.copysign(1, value) * resampled <= _NOISE))
    tail = (crossing + 1) / (len(resampled) + 1)
    if not crossing:
        # Past the last resample, Student's t goes on: many pairs need smaller p-values.
        tail = min(tail, stdtr(max(speakers - 1, 1), -abs(value) / max(deviation, _NOISE)))
    # The resamples can be lopsided, and a gap may lie on their longer side.
    spread = max(deviation, max(value - low, high - value) / float(ndtri(1 - ALPHA / 2)))
    each = max(round(probes / max(speakers, 1)), 1)
    return {
        "difference": value,
        "low": min(low, value),
        "high": max(high, value),
        "p_value": float(min(2 * max(tail, 0.5**speakers), 1)) if value else 1.0,
        "detectable_gap": detectable_gap(spread * math.sqrt(speakers), speakers, each, pairs),
    }


def compare(
    systems: Mapping[Name, Estimate], pairs: Sequence[tuple[Name, Name]] | None = None
) -> list[Row]:
    """A row for each pair, with Holm's correction over them. By default, all pairs in order."""
    pairs = list(combinations(systems, 2)) if pairs is None else pairs
    rows: list[Row] = [
        {"system": one, "other": other} | difference(systems[one], systems[other], len(pairs))
        for one, other in pairs
    ]
    for row, adjusted in zip(rows, holm([row["p_value"] for row in rows]), strict=True):
        row |= {"p_holm": adjusted, "significant": adjusted <= ALPHA}
    return rows
