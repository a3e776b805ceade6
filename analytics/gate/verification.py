"""EER and minDCF for a gate. The speakers on both sides of the trials are resampled."""

import numpy as np

from evalstore.analytics.gate.decision import Loss
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate
from evalstore.analytics.verification.resampling import Trials


def loss(
    metric: str, candidate: Estimate, other: Estimate, trials: Trials, p_target: float
) -> Loss:
    """The unseen speaker has two more misses, and for minDCF one more false match too."""
    unseen = 2 / np.count_nonzero(trials.target)
    if metric == "min_dcf":
        unseen += max((1 - p_target) / p_target, 1) / np.count_nonzero(~trials.target)
    resampled = other.resampled - candidate.resampled
    return Loss(
        other.value - candidate.value, resampled, other.speakers, min(unseen * other.speakers, 1)
    )
