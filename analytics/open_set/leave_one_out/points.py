"""Operating points at one gallery size, as rows."""

import math

import numpy as np

from evalstore.analytics.open_set.leave_one_out.cell import Row, Weights
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate, Resamples, share
from evalstore.analytics.open_set.leave_one_out.thresholds import Searches, impostors_allowed
from evalstore.analytics.statistics import ALPHA

COLUMNS = (
    *("rule", "gallery_size", "target_far", "promised", "extrapolated", "too_few", "supported"),
    *("threshold", "dir", "dir_low", "dir_high", "far", "far_high", "misidentification"),
    *("mean_dir", "mean_dir_low", "mean_dir_high", "more_speakers"),
)


def at_threshold(searches: Searches, threshold: float, weights: Weights) -> Row:
    """The rates of a threshold that is given, and so is not chosen again."""
    known = searches.known
    return _fixed(searches, threshold, share(known, known.hits(threshold), searches.draws, weights))


def _fixed(searches: Searches, threshold: float, found: Estimate) -> Row:
    low, high = found.interval()
    return _errors(searches, threshold) | {"dir": found.value, "dir_low": low, "dir_high": high}


def _errors(searches: Searches, threshold: float) -> Row:
    known, strangers = searches.known, searches.strangers
    misnamed = int(np.count_nonzero(known.misnamed(threshold)))
    return {
        "rule": searches.rule,
        "gallery_size": searches.gallery_size,
        "threshold": threshold,
        "far": strangers.accepted(threshold) / len(strangers) if len(strangers) else None,
        "far_high": searches.far_limits.high(threshold),
        "misidentification": misnamed / max(len(known.value), 1),
    }


def supported(searches: Searches, target: float) -> bool:
    """False where the target's true threshold may well lie above every stranger that was seen."""
    return math.pow(1 - target, len(searches.strangers) / searches.draws) <= ALPHA / 2


def at_target(resamples: Resamples, target: float, with_mean: bool = True) -> list[Row]:
    """The target's operating point and then, if there is one, its promised point."""
    searches, strangers = resamples.searches, resamples.searches.strangers
    limits, carried = searches.far_limits, supported(searches, target)
    promised = limits.promised(target)
    marks = dict.fromkeys(COLUMNS) | {
        "target_far": target,
        "promised": False,
        "extrapolated": False,
        "too_few": impostors_allowed(len(strangers), target) < 0,
        "supported": carried,
    }
    point = marks | _errors(searches, strangers.threshold(target))
    means = {"mean_dir": resamples.mean_dir(target)} if with_mean else {}
    for name, estimate in ({"dir": resamples.dir(target)} | means).items():
        low, high = estimate.interval()
        point |= {name: estimate.value, f"{name}_low": low * carried, f"{name}_high": high}
    if promised is None:
        return [point | {"more_speakers": limits.more_speakers(target)}]
    fixed = _fixed(searches, promised, resamples.at_threshold(promised))
    return [point, marks | fixed | {"promised": True}]
