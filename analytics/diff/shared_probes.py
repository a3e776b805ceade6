"""The interval of a difference in DIR between two leave-one-out runs, on the probes of both."""

from dataclasses import dataclass

import numpy as np

from evalstore.analytics.arrays import Doubles, Numbers
from evalstore.analytics.open_set.leave_one_out.cell import Flags, Weights
from evalstore.analytics.open_set.leave_one_out.comparisons import difference
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate, Resamples
from evalstore.analytics.open_set.leave_one_out.thresholds import Known, Searches, Strangers

# With 12, the interval for a change of the target FAR held only 71 times in 100.
FEWEST_SPEAKERS = 30


@dataclass(frozen=True)
class Searched:
    """One run's searches, as known or as a stranger. Both runs number their speakers alike."""

    window: Numbers
    speaker: Numbers
    known: Flags
    correct: Flags
    match: Numbers
    value: Doubles
    target_far: float


def dir_interval(before: Searched, after: Searched, weights: Weights) -> tuple[float, float] | None:
    """After less before. In each resample, each run sets its threshold on all of its strangers."""
    shared = np.intersect1d(before.window[before.known], after.window[after.known])
    if len(np.unique(after.speaker[np.isin(after.window, shared)])) < FEWEST_SPEAKERS:
        return None
    found = difference(_dir(after, shared, weights), _dir(before, shared, weights))
    return found["low"], found["high"]


def _dir(run: Searched, shared: Numbers, weights: Weights) -> Estimate:
    columns = run.window, run.speaker, run.match, run.value
    known = Known(*columns, run.correct).where(run.known & np.isin(run.window, shared))
    strangers = Strangers(*columns).where(~run.known)
    strangers = strangers.where(np.argsort(-strangers.value))
    searches = Searches("", len(weights), known, strangers, len(weights), 1)
    return Resamples(searches, weights).dir(run.target_far)
