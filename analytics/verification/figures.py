"""One system's figures. A trial is accepted when its score is at least the threshold."""

import math
from bisect import bisect_left
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.roc import Roc, RocCounter, detection_cost


def counted_scores(scores: Doubles, target: np.ndarray) -> tuple[Doubles, np.ndarray]:
    """The scores that count, and which they are: a failed target is a miss at any threshold."""
    failed = np.isnan(scores)
    kept = target | ~failed
    return np.where(failed, -np.inf, scores)[kept], kept


class Scores:
    """Target and non-target scores in order. A target with no score is minus infinity."""

    def __init__(self, scores: Doubles, target: NDArray[np.bool_]) -> None:
        self.targets, self.nontargets = scores[target], scores[~target]
        self.targets.sort()
        self.nontargets.sort()

    @cached_property
    def roc(self) -> Roc:
        counter = RocCounter(self.targets)
        counter.add(self.nontargets, ordered=True)
        if (roc := counter.roc()) is None:
            raise ValueError("a ROC needs both targets and non-targets")
        return roc

    def rates(self, threshold: ArrayLike) -> tuple[Doubles, Doubles]:
        """The shares of targets rejected and of non-targets accepted."""
        accepted = len(self.nontargets) - np.searchsorted(self.nontargets, threshold)
        missed = np.searchsorted(self.targets, threshold)
        return missed / len(self.targets), accepted / len(self.nontargets)

    def eer_threshold(self) -> float:
        """The lowest score at which misses have caught up with false matches."""

        def caught_up(threshold: float) -> bool:
            miss, false_match = self.rates(threshold)
            return bool(miss >= false_match)

        found = [
            float(scores[place])
            for scores in (self.targets, self.nontargets)
            if (place := bisect_left(scores, True, key=caught_up)) < len(scores)
        ]
        return min(found, default=self.above_all())

    def min_dcf(self, p_target: float) -> tuple[float, float]:
        """The lowest cost, and a threshold that has it."""
        costs = self.roc.costs(p_target)
        # The first corners would accept the targets that have no score.
        first = 2 if np.isinf(self.targets[0]) else 0
        best = first + int(costs[first:].argmin())
        missed = round(self.roc.miss[best] * len(self.targets))
        threshold = self.targets[missed] if missed < len(self.targets) else self.above_all()
        return float(costs[best]), float(threshold)

    def far_threshold(self, far: float) -> float:
        """The lowest threshold that accepts no more than that share of non-targets."""
        allowed = math.floor(Fraction(str(far)) * len(self.nontargets))
        return float(np.nextafter(self.nontargets[-allowed - 1], np.inf))

    def frr(self, far: float) -> float:
        return float(self.rates(self.far_threshold(far))[0])

    def actual_dcf(self, p_target: float) -> float:
        """The cost at the threshold that is best for true log-likelihood ratios."""
        return float(detection_cost(*self.rates(math.log(1 / p_target - 1)), p_target))

    def cllr(self) -> float:
        """In bits, over the trials that have a score."""
        scored = self.targets[np.isfinite(self.targets)]
        loss = np.logaddexp(0, -scored).mean() + np.logaddexp(0, self.nontargets).mean()
        return float(loss / (2 * math.log(2)))

    def above_all(self, *others: "Scores") -> float:
        """The lowest threshold that accepts none of these scores or of the others."""
        highest = max(max(each.targets[-1], each.nontargets[-1]) for each in (self, *others))
        return float(np.nextafter(highest, np.inf))
