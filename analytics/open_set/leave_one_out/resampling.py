"""Figures under random weights of the speakers, with the threshold chosen again each time.

A known probe has its speaker's weight. A stranger's has ``w[speaker] + w[match] - 1``, since a
false accept is the doing of both.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.special import ndtr, stdtrit

from evalstore.analytics.arrays import Doubles, Numbers
from evalstore.analytics.open_set.leave_one_out.cell import Flags, Row, Weights
from evalstore.analytics.open_set.leave_one_out.thresholds import Known, Searches
from evalstore.analytics.statistics import ALPHA, Interval

# Thresholds are tried above each of the highest strangers, then ever further apart.
_EVERY = 24
_STEP = 1.06
# An entry of a sparse matrix costs about as much as so many of a dense one, and its import more.
_SPARSE_COST = 30
_FEWEST_SPARSE = 100_000


@dataclass(frozen=True)
class Estimate:
    """A rate, its value in each resample, and the speakers and probes that it rests on.

    ``cautious`` is for the interval's lower end, where that needs resamples of its own.
    """

    value: float
    resampled: Doubles
    speakers: int
    probes: float
    cautious: Doubles | None = None

    def interval(self) -> Interval:
        """95%. Each end adds an unseen speaker, whose probes all fail or all succeed.

        Errors gather in a few speakers, and a sample may hold none of them. With one probe for
        each speaker, this is the Clopper-Pearson interval.
        """
        if not self.speakers:
            return Interval(0.0, 1.0)
        unseen = unseen_shares(len(self.resampled), self.speakers)
        cautious = self.resampled if self.cautious is None else self.cautious
        low = _quantile(cautious * (1 - unseen), ALPHA / 2)
        high = _quantile(self.resampled * (1 - unseen) + unseen, 1 - ALPHA / 2)
        return Interval(float(min(low, self.value)), float(max(high, self.value)))

    def as_row(self) -> Row:
        """Its columns of ``run_breakdowns``."""
        low, high = self.interval()
        behind = {"speakers": self.speakers, "cases": round(self.probes)}
        return {"estimate": self.value, "low": low, "high": high} | behind


@lru_cache(maxsize=64)
def unseen_shares(resamples: int, speakers: int) -> Doubles:
    """The share of all weight that one more speaker has, in each resample."""
    drawn = np.random.default_rng(0).permutation(resamples)
    shares: Doubles = 1 - ((drawn + 0.5) / resamples) ** (1 / speakers)
    return shares


def percentiles(resampled: Doubles, speakers: int) -> Interval:
    """The 95% percentile interval, widened for few speakers as Student's t widens the normal."""
    freedom = max(speakers - 1, 1)
    tail = ndtr(stdtrit(freedom, ALPHA / 2) * math.sqrt((freedom + 1) / freedom))
    return Interval(_quantile(resampled, tail), _quantile(resampled, 1 - tail))


def _quantile(values: Doubles, level: float) -> float:
    """As NumPy's, which takes several times as long."""
    return float(np.interp((len(values) - 1) * level, np.arange(len(values)), np.sort(values)))


def weighted_counts(step: Numbers, speaker: Numbers, steps: int, weights: Weights) -> Weights:
    """For each step and resample, the weight of the entries at that step or before it."""
    if steps * len(weights) > max(_SPARSE_COST * len(step), _FEWEST_SPARSE):
        from scipy.sparse import csr_array

        ones = np.ones(len(step), np.float32)
        sums: Weights = csr_array((ones, (step, speaker)), (steps, len(weights))) @ weights
        for before, row in pairwise(sums):
            row += before
        return sums
    present = np.flatnonzero(np.bincount(speaker))
    if 2 * len(present) < len(weights):
        speaker, weights = np.searchsorted(present, speaker), weights[present]
    counts = np.bincount(speaker * steps + step, minlength=len(weights) * steps)
    return counts.reshape(-1, steps).cumsum(axis=1).astype(np.float32).T @ weights


def share(known: Known, chosen: Flags, draws: int, weights: Weights) -> Estimate:
    """The share of the known searches that are chosen, with nothing chosen again."""
    return shares(known, 1 - chosen, 1, draws, weights)[0]


def shares(known: Known, step: Numbers, steps: int, draws: int, weights: Weights) -> list[Estimate]:
    """For each step, the share of those at it or before it. The others have the step ``steps``."""
    counts = np.bincount(step, minlength=steps).cumsum()[:steps]
    return [
        _estimate(known, count / max(len(step), 1), rates, draws)
        for count, rates in zip(counts, _rates(known, step, steps, weights), strict=True)
    ]


def _rates(known: Known, step: Numbers, steps: int, weights: Weights) -> Weights:
    counts = weighted_counts(step, known.speaker, steps + 1, weights)
    counts[:-1] /= np.where(counts[-1] > 0, counts[-1], 1)
    return counts[:-1]


class Resamples:
    """DIR at any target FAR, in every resample at once.

    Given ``targets``, it serves only those, and resamples only the thresholds that they need.
    """

    def __init__(self, searches: Searches, weights: Weights, targets: Sequence[float] = ()) -> None:
        self.searches, self.weights = searches, weights
        values = searches.strangers.value
        distinct = values[np.flatnonzero(np.diff(values, prepend=np.inf))]
        far_apart = _EVERY * _STEP ** np.arange(math.log(1 + len(distinct), _STEP))
        ranks = np.unique(np.append(np.arange(_EVERY), far_apart).astype(int))
        ranks = ranks[ranks < len(distinct)]
        self._levels = np.append(np.nextafter(distinct[ranks], np.inf), -np.inf)
        self._skips = np.diff(ranks, append=len(distinct)) > 1
        self._counts = np.searchsorted(-values, -self._levels, "right")
        self._places: dict[tuple[float, bool], tuple[Numbers, Weights]] = {}

        self._strangers = np.maximum(self._weigh(self._counts[-1:])[0], 0)
        # Enough levels that every resample exceeds its allowance: a guess, or else all of them.
        most, steps = max(targets, default=1), len(self._levels)
        guess = most * len(values) + 20 * math.sqrt(most * len(values))
        for depth in (min(int(np.searchsorted(self._counts, guess)) + 2, steps), steps):
            self._passed = self._weigh(self._counts[:depth])
            if depth == steps or (self._passed[-1] > np.float32(most) * self._strangers).all():
                break

        self._wanted: Numbers = np.arange(steps)
        if most < 1 < steps:
            read = np.unique([self._place(t, side)[0] for t in targets for side in (False, True)])
            self._wanted = np.union1d(read, read + 1)
        # A product with the weights costs much the same for a few rows more.
        promised = {searches.far_limits.promised(target) for target in targets}
        fixed = [threshold for threshold in promised if threshold is not None]
        rates = self._dirs(searches.known, np.append(self._levels[self._wanted], fixed))
        self._rates, rest = np.split(rates, [len(self._wanted)])
        self._fixed = dict(zip(fixed, rest, strict=True))

    def at_threshold(self, threshold: float) -> Estimate:
        """DIR where the threshold is not chosen again."""
        known, draws = self.searches.known, self.searches.draws
        if threshold not in self._fixed:
            return share(known, known.hits(threshold), draws, self.weights)
        return _estimate(known, self.searches.dir(threshold), self._fixed[threshold], draws)

    def dir(self, target: float, known: Known | None = None) -> Estimate:
        """Of all known searches, or of some of them at the threshold of all."""
        rates = self._rates if known is None else self._dirs(known, self._levels[self._wanted])
        known = known or self.searches.known
        hits = known.hits(self.searches.strangers.threshold(target))
        value = np.count_nonzero(hits) / max(len(hits), 1)
        found = _estimate(known, value, self._read(rates, target), self.searches.draws)
        cautious = self._read(rates, target, cautious=True)
        return replace(found, cautious=cautious.astype(np.float64).clip(0, 1))

    def mean_dir(self, target: float, known: Known | None = None) -> Estimate:
        """Over six FARs, evenly spaced in their logarithm from the target to ten times it."""
        each = [self.dir(min(target * 10 ** (step / 5), 1.0), known) for step in range(6)]
        value = sum(estimate.value for estimate in each) / len(each)
        resampled = np.mean([estimate.resampled for estimate in each], axis=0)
        cautious = np.mean([one.cautious for one in each if one.cautious is not None], axis=0)
        return Estimate(value, resampled, each[0].speakers, each[0].probes, cautious)

    def _weigh(self, counts: Numbers) -> Weights:
        """The weight of the highest so many strangers, for each of some rising counts."""
        top = self.searches.strangers.where(slice(counts[-1]))
        step = np.tile(np.arange(len(counts)).repeat(np.diff(counts, prepend=0)), 2)
        passed = weighted_counts(step, np.append(top.speaker, top.match), len(counts), self.weights)
        passed -= counts.astype(np.float32)[:, None]
        # A weight can be negative. The threshold stops where the allowance is first exceeded.
        for before, row in pairwise(passed):
            np.maximum(before, row, out=row)
        return passed

    def _dirs(self, known: Known, thresholds: Doubles) -> Weights:
        """A row for each threshold."""
        falling, row = np.unique(-thresholds, return_inverse=True)
        step = np.where(known.right, np.searchsorted(falling, -known.value), len(falling))
        return _rates(known, step, len(falling), self.weights)[row]

    def _bunch(self, target: float) -> float:
        """How many false accepts come together near the target: their variance over their count.

        A sample that lacks the largest bunches sets its threshold too low, and varies too little.
        """
        counts = self._counts
        level = min(int(np.searchsorted(counts, target * counts[-1])), len(counts) - 1)
        return max(float(self._passed[level].var() / max(counts[level], 1)), 1.0)

    def _place(self, target: float, cautious: bool) -> tuple[Numbers, Weights]:
        """Per resample, the last level within the allowance, and how far on to the next it goes."""
        if (target, cautious) not in self._places:
            # The true threshold lies between two bunches, and a level just above the lower one.
            bunch = self._bunch(target) if cautious else 1.0
            allowed = np.maximum(np.float32(target) * self._strangers - bunch / 2, 0)
            level = (self._passed[1:-1] <= allowed).sum(axis=0, dtype=np.int16)
            each = np.arange(len(level))
            before, after = self._passed[level, each], self._passed[level + 1, each]
            part = self._skips[level] * (allowed - before) / np.maximum(after - before, 1e-6)
            self._places[target, cautious] = level, part.clip(0, 1)
        return self._places[target, cautious]

    def _read(self, rates: Weights, target: float, cautious: bool = False) -> Weights:
        if len(rates) < len(self._levels):
            level, part = self._places[target, cautious]
            level = np.searchsorted(self._wanted, level)
        elif target >= 1 or len(rates) == 1:
            last: Weights = rates[-1]
            return last if len(self.searches.strangers) else np.zeros_like(last)
        else:
            level, part = self._place(target, cautious)
        each = np.arange(len(level))
        low, high = rates[level, each], rates[level + 1, each]
        found: Weights = low + part * (high - low)
        return found


def _estimate(known: Known, value: float, resampled: Weights, draws: int) -> Estimate:
    clipped = resampled.astype(np.float64).clip(0, 1)
    return Estimate(float(value), clipped, known.speakers, len(known.value) / draws)
