"""Intervals, tests and sample sizes. The unit of resampling is always the speaker.

A speaker's probes succeed and fail together, so resampling probes would overstate the certainty.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit

from evalstore.analytics.arrays import Doubles
from evalstore.options import RESAMPLES, SEED

ALPHA = 0.05
POWER = 0.8

_BLOCK_DRAWS = 250_000
_MAX_SPEAKERS = 10**9


class Interval(NamedTuple):
    low: float
    high: float


def clopper_pearson(events: float, trials: float) -> Interval | None:
    """The exact two-sided 95% interval of a binomial rate."""
    if not 0 <= events <= trials:
        raise ValueError(f"{events:g} events in {trials:g} trials is impossible")
    if trials == 0:
        return None
    return Interval(
        float(betaincinv(events, trials - events + 1, ALPHA / 2)) if events > 0 else 0.0,
        float(betaincinv(events + 1, trials - events, 1 - ALPHA / 2)) if events < trials else 1.0,
    )


def bootstrap_interval(
    hits: ArrayLike, probes: ArrayLike, resamples: int = RESAMPLES, seed: int = SEED
) -> Interval | None:
    """The 95% percentile interval of sum(hits) / sum(probes), with one entry per speaker."""
    return _percentiles(_resampled_rates(_columns(hits, probes), resamples, seed)[:, 0])


def rate_interval(
    hits: ArrayLike, probes: ArrayLike, resamples: int = RESAMPLES, seed: int = SEED
) -> Interval | None:
    """The wider of the bootstrap and the exact interval; no errors would bootstrap to [0, 0]."""
    resampled = bootstrap_interval(hits, probes, resamples, seed)
    exact = clopper_pearson(*_columns(hits, probes).sum(axis=0))
    if resampled is None or exact is None:
        return None
    return Interval(min(resampled.low, exact.low), max(resampled.high, exact.high))


def pooled_interval(
    errors: ArrayLike, totals: ArrayLike, resamples: int = RESAMPLES, seed: int = SEED
) -> Interval | None:
    """The 95% interval of sum(errors) / sum(totals), for entries that are few and unequal.

    Errors gather in a few entries, and a sample may hold none of them. So the entries get
    exponential weights, and each end adds an unseen one of the mean size, all right or all wrong
    (Gaffke, 2005). Where the rate itself passes 1, as DER can, the unseen entry has that rate.
    """
    counts = _columns(errors, totals)
    if not counts[:, 1].sum():
        return None
    weights = np.concatenate([*_draws(_exponentials, len(counts) + 1, resamples, seed)])
    wrong, total = (weights[:, 1:] @ counts).T
    unseen = weights[:, 0] * counts[:, 1].mean()
    worst = max(1, counts[:, 0].sum() / counts[:, 1].sum())
    return Interval(
        float(np.quantile(wrong / (total + unseen), ALPHA / 2)),
        float(np.quantile((wrong + worst * unseen) / (total + unseen), 1 - ALPHA / 2)),
    )


def bootstrap_difference(
    hits: ArrayLike,
    probes: ArrayLike,
    other_hits: ArrayLike,
    other_probes: ArrayLike,
    resamples: int = RESAMPLES,
    seed: int = SEED,
) -> Interval | None:
    """The 95% interval of one rate less another, on the same speakers in the same order.

    Where no speaker differs, it is the exact limit of a disagreement that was never seen.
    """
    counts = _columns(hits, probes, other_hits, other_probes)
    if (counts[:, :2] == counts[:, 2:]).all():
        unseen = clopper_pearson(0, counts[:, 1].sum())
        return unseen and Interval(-unseen.high, unseen.high)
    rates = _resampled_rates(counts, resamples, seed)
    return _percentiles(rates[:, 0] - rates[:, 1])


def sign_flip(differences: ArrayLike, resamples: int = RESAMPLES, seed: int = SEED) -> float:
    """The two-sided p-value that paired differences, one per speaker, centre on zero."""
    values = _columns(differences)[:, 0]
    # Sums that are equal but for rounding are ties, and a tie counts as at least as extreme.
    bar = abs(values.sum()) - 1e-9 * np.abs(values).sum()
    flips = _draws(_signs, len(values), resamples, seed)
    return (1 + sum(int((np.abs(signs @ values) >= bar).sum()) for signs in flips)) / (
        1 + resamples
    )


def sign_flip_interval(
    differences: ArrayLike, totals: ArrayLike, resamples: int = RESAMPLES, seed: int = SEED
) -> Interval | None:
    """The values of sum(differences) / sum(totals) that the sign-flip test does not reject at 5%.

    A flip counts for a value that lies between the rates of the flipped entries and of the rest
    (Hartigan, 1969). None where the entries are too few to reject any.
    """
    counts = _columns(differences, totals)
    flips = _draws(_signs, len(counts), resamples, seed)
    sums = np.concatenate([np.stack([(s > 0) @ counts, (s < 0) @ counts]) for s in flips], axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        rates = sums[..., 0] / sums[..., 1]
    # A side with nothing in it is a tie, which counts for every value. So does the sample itself.
    rates = np.where(np.isnan(rates).any(axis=0), [[-np.inf], [np.inf]], rates)
    place = math.floor(ALPHA * (1 + resamples))
    low = np.sort(np.append(rates.min(axis=0), -np.inf))[place]
    high = np.sort(np.append(rates.max(axis=0), np.inf))[-1 - place]
    return Interval(float(low), float(high)) if math.isfinite(high - low) else None


def holm(p_values: ArrayLike) -> list[float]:
    """Holm's step-down adjustment of one family of p-values, in the order given."""
    values = _columns(p_values)[:, 0]
    if ((values < 0) | (values > 1)).any():
        raise ValueError("p-values lie between 0 and 1")
    order = np.argsort(values, kind="stable")
    adjusted = np.empty_like(values)
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return [float(p) for p in np.minimum(adjusted, 1)]


def speakers_to_compare(pairs: int) -> int:
    """The fewest speakers with whom a sign-flip test can pass Holm's first step."""
    return math.ceil(math.log2(2 * pairs / ALPHA))


def detectable_gap(speaker_sd: float, speakers: int, probes: int, pairs: int = 1) -> float | None:
    """The smallest true difference in a rate that a paired test finds four times in five.

    ``probes`` is the count per speaker. None where speakers are too few for any p-value to pass.
    """
    fewest = speakers_to_compare(pairs)
    if speakers < fewest:
        return None
    steps = stdtrit(speakers - 1, 1 - ALPHA / (2 * pairs)) + stdtrit(speakers - 1, POWER)
    # However alike the models look, that many speakers must differ, by at least a probe each.
    return min(
        1.0, max(float(steps) * speaker_sd / math.sqrt(speakers), fewest / (speakers * probes))
    )


def speakers_for_gap(gap: float, speaker_sd: float, probes: int, pairs: int = 1) -> int | None:
    """The enrolled test speakers that it takes to detect a gap."""
    return _fewest(lambda n: (detectable_gap(speaker_sd, n, probes, pairs) or math.inf) <= gap, 2)


def speakers_for_far(far: float, accepts: int = 0) -> int | None:
    """The unknown speakers that bring the exact upper limit down to far, with so many accepts."""
    return _fewest(lambda n: (clopper_pearson(accepts, n) or (0, 1))[1] <= far, accepts + 1)


def _fewest(suffices: Callable[[int], bool], start: int) -> int | None:
    found = bisect_left(range(_MAX_SPEAKERS), True, lo=start, key=suffices)
    return found if found < _MAX_SPEAKERS else None


def _columns(*lists: ArrayLike) -> Doubles:
    arrays = [np.asarray(values, dtype=np.float64) for values in lists]
    if len({array.shape for array in arrays}) > 1:
        raise ValueError("the lists differ in length; each needs one entry per speaker")
    table = np.stack(arrays, axis=1)
    if not np.isfinite(table).all():
        raise ValueError("a list holds a null or a value that is not finite")
    return table


def _resampled_rates(counts: Doubles, resamples: int, seed: int) -> Doubles:
    """Per resample, each pair of columns' ratio of sums. Resamples with no probes are dropped."""
    sums = np.concatenate([w @ counts for w in _draws(_weights, len(counts), resamples, seed)])
    sums = sums[(sums[:, 1::2] > 0).all(axis=1)]
    return sums[:, 0::2] / sums[:, 1::2]


def _percentiles(values: Doubles) -> Interval | None:
    if not len(values):
        return None
    places = (len(values) - 1) * np.array([ALPHA / 2, 1 - ALPHA / 2])
    return Interval(*np.interp(places, np.arange(len(values)), np.sort(values)).tolist())


def _draws(
    make: Callable[[int, int, int, int], Doubles], speakers: int, resamples: int, seed: int
) -> Iterator[Doubles]:
    if resamples < 1:
        raise ValueError("resamples must be at least 1")
    step = max(1, _BLOCK_DRAWS // max(speakers, 1))
    for start in range(0, resamples, step):
        yield make(speakers, min(step, resamples - start), seed, start)


# A run asks for the same draws hundreds of times, once per model, cell and rule.
@lru_cache(maxsize=32)
def _weights(speakers: int, rows: int, seed: int, start: int) -> Doubles:
    picks = np.random.default_rng([seed, start]).integers(max(speakers, 1), size=(rows, speakers))
    picks += speakers * np.arange(rows)[:, None]
    counts = np.bincount(picks.ravel(), minlength=rows * speakers)
    return counts.reshape(rows, speakers).astype(np.float64)


@lru_cache(maxsize=8)
def _exponentials(speakers: int, rows: int, seed: int, start: int) -> Doubles:
    return np.random.default_rng([seed, start]).exponential(size=(rows, speakers))


@lru_cache(maxsize=8)
def _signs(speakers: int, rows: int, seed: int, start: int) -> Doubles:
    return np.random.default_rng([seed, start]).integers(2, size=(rows, speakers)) * 2.0 - 1
