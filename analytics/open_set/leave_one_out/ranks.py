"""Figures that need no rule: top-1, the CMC curve, and the EER over all pairs."""

import numpy as np

from evalstore.analytics.arrays import Numbers, product_blocks
from evalstore.analytics.open_set.leave_one_out.cell import Cell, Row, Weights
from evalstore.analytics.open_set.leave_one_out.ladder import rungs
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate, shares, weighted_counts
from evalstore.analytics.open_set.leave_one_out.search import Matches
from evalstore.analytics.open_set.leave_one_out.thresholds import Known
from evalstore.analytics.roc import Roc

_LEVELS = 100
_SAMPLED_PAIRS = 8_000_000


def cmc_rows(cell: Cell, matches: Matches, known: Known, weights: Weights) -> list[Row]:
    """The share of known probes whose speaker is among the best so many. Rank 1 is top-1."""
    rank = matches.rank[known.probe]
    ranks = [1, *(size for size in rungs(cell.size) if 1 < size <= cell.size)]
    step = np.where(rank > 0, np.searchsorted(ranks, rank), len(ranks))
    return [
        {"rank": most, "rate": found.value} | found.interval()._asdict()
        for most, found in zip(ranks, shares(known, step, len(ranks), 1, weights), strict=True)
    ]


def eer(cell: Cell, matches: Matches, curve: Roc, weights: Weights) -> Estimate:
    """That of the curve over all pairs.

    Misses are resampled at every level. False matches are far more numerous and vary less, so
    their whole curve moves by the factor by which it moves at the EER.
    """
    value, scored = curve.eer(), np.flatnonzero(matches.rank > 0)
    scored = scored[np.argsort(matches.own[scored], kind="stable")]
    own, speaker = matches.own[scored], cell.probes.speaker_no[scored]

    # Level i misses the lowest ends[i] targets.
    ends: Numbers = np.unique(np.geomspace(1, len(own), _LEVELS).round().astype(int))
    step = np.searchsorted(ends, np.arange(len(own)), "right")
    missed = weighted_counts(step, speaker, len(ends), weights)
    miss = np.vstack([np.zeros(weights.shape[1]), missed / missed[-1]])
    false_match = np.interp(np.append(0, ends) / len(own), curve.miss, curve.false_match)
    factor = _false_match_factor(cell, own[min(int(value * len(own)), len(own) - 1)], weights)
    gap = miss - false_match[:, None] * factor
    after, each = np.maximum((gap >= 0).argmax(axis=0), 1), np.arange(len(factor))
    part = gap[after - 1, each] / np.minimum(gap[after - 1, each] - gap[after, each], -1e-12)
    resampled = miss[after - 1, each] + part * (miss[after, each] - miss[after - 1, each])
    return Estimate(value, resampled, len(np.unique(speaker)), len(own))


def _false_match_factor(cell: Cell, threshold: float, weights: Weights) -> Weights:
    """Per resample, the false-match rate over its unweighted value, on a sample of the probes."""
    usable = cell.probes.usable()
    usable = usable[np.argsort(cell.keys[cell.probes.speaker_no[usable]], kind="stable")]
    usable = usable[:: 1 + len(usable) * cell.size // _SAMPLED_PAIRS]
    counts, columns = np.zeros((2, len(cell.keys)), np.float32), cell.gallery.speaker_no
    for block in product_blocks(len(usable), cell.size):
        speaker = cell.probes.speaker_no[usable[block]]
        others = speaker[:, None] != columns
        passing = others & (cell.probes.unit[usable[block]] @ cell.gallery.unit.T >= threshold)
        for count, chosen in zip(counts, (passing, others), strict=True):
            np.add.at(count, speaker, chosen.sum(axis=1))
            count[columns] += chosen.sum(axis=0)
    if not counts[0].any():
        return np.ones(weights.shape[1], np.float32)
    # The exponential form of w[speaker] + w[match] - 1, which cannot be negative.
    passed, tried = counts @ weights / counts.sum(axis=1, keepdims=True)
    factor: Weights = (passed / tried) ** 2
    return factor
