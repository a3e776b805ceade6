"""Bootstrapping speakers on both sides of a trial.

A speaker drawn w times gives their target trials the weight w, and a non-target trial has the
product of its two speakers' weights. A spoof trial has the weight of the speaker that it imitates.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtr, stdtrit

from evalstore.analytics.arrays import Doubles, Numbers, blocks
from evalstore.analytics.roc import detection_cost
from evalstore.analytics.statistics import ALPHA
from evalstore.analytics.verification.figures import Scores

Weights = NDArray[np.float32]  # A row per speaker and a column per resample.

_STEPS = 64
# A smaller variance is rounding.
_NOISE = 1e-18


@dataclass(frozen=True)
class Trials:
    """Each trial's two speakers, by number, and its label. A spoof has one speaker twice."""

    left: Numbers
    right: Numbers
    target: NDArray[np.bool_]

    @property
    def speakers(self) -> int:
        return 1 + int(max(self.left.max(), self.right.max()))

    @property
    def spoof(self) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = (self.left == self.right) & ~self.target
        return found

    def where(self, chosen: np.ndarray) -> "Trials":
        return Trials(self.left[chosen], self.right[chosen], self.target[chosen])


def draw(speakers: int, resamples: int, seed: int) -> Weights:
    rng = np.random.default_rng(seed)
    weights = np.empty((speakers, resamples), np.float32)
    for column in weights.T:
        column[:] = np.bincount(rng.integers(speakers, size=speakers), minlength=speakers)
    return weights


def resampled_figures(
    scores: Doubles, ordered: Scores, trials: Trials, weights: Weights, p_target: float, far: float
) -> dict[str, Doubles]:
    """EER, minDCF and FRR at the FAR for each resample; NaN where one lacks a kind of trial.

    Each is read off about 130 thresholds, which include those of the figures themselves.
    """
    own = [ordered.eer_threshold(), ordered.min_dcf(p_target)[1], ordered.far_threshold(far)]
    grid = thresholds(own, ordered.targets, ordered.nontargets)
    missed, rejected = (
        below(grid, scores[each], trials.where(each), weights)
        for each in (trials.target, ~trials.target)
    )
    with np.errstate(invalid="ignore"):
        miss, false_match = missed / missed[-1], 1 - rejected / rejected[-1]
        return {
            "eer": crossing(miss - false_match, miss),
            "min_dcf": detection_cost(miss, false_match, p_target).min(axis=0),
            "frr": crossing(far - false_match, miss),
        }


def thresholds(own: list[float], targets: Doubles, *others: Doubles) -> Doubles:
    """These, and more from each class's sorted scores, closest where its errors are few."""
    clear = [np.nextafter(_ladder(each[::-1]), np.inf) for each in others]
    return np.unique(np.concatenate([own, _ladder(targets), *clear]))


def below(grid: Doubles, scores: Doubles, trials: Trials, weights: Weights) -> Doubles:
    """Per resample, the weight of one class's trials below -inf, each threshold, and inf."""
    step, shape = np.searchsorted(grid, scores, "right") + 1, (len(grid) + 2, len(weights))
    if np.array_equal(trials.left, trials.right):
        steps = _counts(step, trials.left, shape) @ weights
    else:
        steps = _pair_weights(step, trials.left, trials.right, shape, weights)
    total: Doubles = steps.cumsum(axis=0, dtype=float)
    return total


def p_value(difference: float, resampled: Doubles, speakers: int) -> float:
    """Against Student's t, as the tails of a bootstrap over few speakers are too thin."""
    deviation = float(resampled.std(ddof=1))
    if not deviation:
        return float(not difference)
    return float(2 * stdtr(speakers - 1, -abs(difference) / deviation))


def percentile_p_value(difference: float, resampled: Doubles) -> float:
    """Twice the share of resamples in which the difference vanishes or changes its sign."""
    return min(2 * float(np.mean(difference * resampled <= 0)), 1.0)


def effective_trials(resampled: Doubles, trials: int, speakers: int) -> float:
    """How many independent trials would make a rate vary as much (Korn and Graubard, 1998)."""
    mean, variance = float(np.nanmean(resampled)), float(np.nanvar(resampled))
    if variance < _NOISE:
        return trials
    few_speakers = float(ndtri(ALPHA / 2) / stdtrit(speakers - 1, ALPHA / 2)) ** 2
    return min(trials, few_speakers * mean * (1 - mean) / variance)


def _ladder(scores: Doubles) -> Doubles:
    """Scores from the start of the order, ever further apart."""
    places: Numbers = np.geomspace(1, len(scores), _STEPS).round().astype(int) - 1
    return scores[places]


def _counts(rows: Numbers, columns: Numbers, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)


def _pair_weights(
    step: Numbers, left: Numbers, right: Numbers, shape: tuple[int, int], weights: Weights
) -> Doubles:
    """For each step and resample, the sum over its trials of both speakers' weights multiplied."""
    low, high = np.minimum(left, right), np.maximum(left, right)
    groups, group = np.unique(step.astype(np.int64) * shape[1] + low, return_inverse=True)
    partners = _counts(group, high, (len(groups), shape[1]))
    total = np.zeros((shape[0], weights.shape[1]))
    for part in blocks(len(groups), 16 * weights.shape[1]):
        steps, speakers = np.divmod(groups[part], shape[1])
        products = partners[part] @ weights
        products *= weights[speakers]
        starts = np.flatnonzero(np.diff(steps, prepend=-1))
        for start, stop in zip(starts, [*starts[1:], len(steps)], strict=True):
            total[steps[start]] += products[start:stop].sum(axis=0)
    return total


def crossing(gap: Doubles, miss: Doubles) -> Doubles:
    """Per column, the miss rate where a rising gap reaches 0."""
    after, each = (gap >= 0).argmax(axis=0), np.arange(gap.shape[1])
    share = gap[after - 1, each] / (gap[after - 1, each] - gap[after, each])
    found: Doubles = miss[after - 1, each] + share * (miss[after, each] - miss[after - 1, each])
    return found
