"""From a figure's resamples to its 95% interval."""

import numpy as np

from evalstore.analytics import statistics
from evalstore.analytics.arrays import Doubles
from evalstore.analytics.verification import resampling
from evalstore.analytics.verification.resampling import Trials, Weights
from evalstore.schema.rows import Row

# A sample may lack its hardest speakers. Without these errors at the upper end, a slice's interval
# held only 90% of the time in benchmarks/calibration.
_UNSEEN_ERRORS = 2


def enough(speakers: int) -> bool:
    return speakers >= statistics.speakers_to_compare(1)


def percentiles(draws: Doubles) -> tuple[float, float]:
    low, high = np.nanquantile(draws, [statistics.ALPHA / 2, 1 - statistics.ALPHA / 2])
    return float(low), float(high)


def limits(value: float, draws: Doubles, size: int, speakers: int) -> tuple[float, float]:
    """Percentiles are too low where few speakers make the errors, and [0, 0] where none does.

    So an interval is at least the exact one of as many independent trials as its own are worth,
    which is at most ``size``.
    """
    worth = resampling.effective_trials(draws, size, speakers)
    errors = value * worth
    unseen = min(errors, _UNSEEN_ERRORS)
    low, high = percentiles(draws)
    return min(low, _exact(errors, worth)[0]), max(high, _exact(errors + unseen, worth + unseen)[1])


def highest(rate: float, trials: int) -> float:
    """The exact upper limit of a rate, from which that of a lowest cost follows.

    Such a cost's threshold is chosen just above a false match, and no resample holds a higher score
    than the trials do, so resampling alone makes the cost look too low.
    """
    return _exact(rate * trials, trials)[1]


def error_rate(wrong: np.ndarray, trials: Trials | None, weights: Weights | None) -> Row:
    """The share of one class's trials that a fixed threshold decides wrongly, as a breakdown."""
    row: Row = {"estimate": float(wrong.mean()) if len(wrong) else None, "cases": len(wrong)}
    if trials is None or weights is None or not len(wrong):
        return row
    row["speakers"] = speakers = len(np.union1d(trials.left, trials.right))
    if not enough(speakers):
        return row
    if np.array_equal(trials.left, trials.right):
        # Rare errors gather in a few speakers. Resampling held only 80% of the time here.
        own = np.unique(trials.left, return_inverse=True)[1]
        found = statistics.pooled_interval(np.bincount(own, wrong), np.bincount(own))
        row["low"], row["high"] = found or (0.0, 1.0)
    else:
        _, right, total = resampling.below(np.ones(1), wrong.astype(float), trials, weights)
        with np.errstate(invalid="ignore"):
            draws = 1 - right / total
        row["low"], row["high"] = limits(row["estimate"], draws, len(wrong), speakers)
    return row


def _exact(errors: float, trials: float) -> tuple[float, float]:
    return statistics.clopper_pearson(errors, trials) or (0.0, 1.0)
