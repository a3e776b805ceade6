"""Operating points for galleries larger than the one at hand.

The threshold and the probit of DIR go on as they went from an eighth of the gallery to the whole,
in a straight line over the logarithm of the size.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.open_set.leave_one_out.cell import Row
from evalstore.analytics.open_set.leave_one_out.ladder import REACH, rungs
from evalstore.analytics.open_set.leave_one_out.points import COLUMNS, supported
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate, Resamples, percentiles
from evalstore.analytics.open_set.leave_one_out.thresholds import impostors_allowed

_BASE = 8
_FEWEST = 30
# Leads shrink as a gallery fills, which hides the rise of `combined` until it is large.
_LEAST_RISE = 0.3
# With that, AS-norm let in twice the target at 100 times the gallery (benchmarks/calibration).
_LEAST_NORMALISED_RISE = 0.6
# The range allows the fall of DIR to slow down or speed up by these factors.
_SLOWER, _FASTER = 0.5, 1.5


def base_size(gallery_size: int) -> int:
    """The rung that the trend starts from. Never 1, where `combined` is on another scale."""
    fits = [size for size in rungs(gallery_size) if size <= gallery_size / _BASE]
    return min(max([2, *fits]), gallery_size)


def larger(
    ends: Sequence[Resamples], rule: str, size: int, target: float, *, normalised: bool
) -> Row:
    """``ends`` holds both rules at the base size, and then both in the whole gallery."""
    base, whole = (each for each in ends if each.searches.rule == rule)
    searches, strangers = whole.searches, whole.searches.strangers
    times = size / searches.gallery_size
    span = math.log(searches.gallery_size / base.searches.gallery_size)
    reach = math.log(times) / span if span else 0.0
    threshold = strangers.threshold(target)
    if reach and len(strangers):
        least = (_LEAST_NORMALISED_RISE if normalised else _LEAST_RISE) * _rise(
            ends, "strict", target
        )
        threshold += reach * max(_rise(ends, rule, target), least, 0)

    end = whole.dir(target)
    first, last = _probits(base.dir(target)), _probits(end)
    fall = reach * (first - last)
    value = min(float(ndtr(last[0] - max(fall[0], 0))), end.value)
    low = percentiles(
        ndtr(last - _FASTER * np.maximum(fall, max(fall[0], 0)))[1:], end.speakers
    ).low
    high = percentiles(ndtr(last - _SLOWER * np.maximum(fall, 0))[1:], end.speakers).high
    carried = supported(searches, target) and searches.gallery_size >= _FEWEST and times <= REACH
    # A stranger whom a gallery accepts is also accepted by each part of it that holds the match.
    bound = size / max(searches.gallery_size - 1, 1)
    return dict.fromkeys(COLUMNS) | {
        "rule": searches.rule,
        "gallery_size": size,
        "target_far": target,
        "promised": False,
        "extrapolated": True,
        "too_few": impostors_allowed(len(strangers), target) < 0,
        "supported": carried,
        "threshold": threshold,
        "dir": value,
        "dir_low": min(low, value) if carried else 0.0,
        "dir_high": max(high, value) if carried and end.value < 1 else end.interval().high,
        "far_high": min(bound * searches.far_limits.high(threshold), 1.0),
    }


def _rise(ends: Sequence[Resamples], rule: str, target: float) -> float:
    base, whole = (each.searches.strangers for each in ends if each.searches.rule == rule)
    return whole.threshold(target) - base.threshold(target)


def _probits(estimate: Estimate) -> Doubles:
    """Of the value and then of each resample, kept half a probe away from 0 and 1."""
    edge = 0.5 / max(estimate.probes, 1)
    found: Doubles = ndtri(np.append(estimate.value, estimate.resampled).clip(edge, 1 - edge))
    return found
