"""EER and minDCF in every resample of the speakers, for setting systems against each other."""

import numpy as np

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate
from evalstore.analytics.verification import resampling
from evalstore.analytics.verification.figures import Scores, counted_scores
from evalstore.analytics.verification.resampling import Trials, Weights


def estimates(
    scores: Doubles, trials: Trials, weights: Weights, p_target: float
) -> dict[str, Estimate]:
    """Empty without a scored trial of each kind."""
    values, kept = counted_scores(scores, trials.target)
    ordered = Scores(values, trials.target[kept])
    if not len(ordered.nontargets) or not np.isfinite(ordered.targets).any():
        return {}
    figures = {"eer": ordered.roc.eer(), "min_dcf": ordered.min_dcf(p_target)[0]}
    draws = resampling.resampled_figures(
        values, ordered, trials.where(kept), weights, p_target, 0.01
    )
    return {metric: estimate(value, draws[metric], trials) for metric, value in figures.items()}


def estimate(figure: float, resampled: Doubles, trials: Trials) -> Estimate:
    """One less the figure, so that higher is better.

    A resample that lacks a kind of trial has the figure of all.
    """
    speakers = trials.left[trials.target]
    draws = 1 - np.nan_to_num(resampled, nan=figure)
    return Estimate(1 - figure, draws, len(np.unique(speakers)), len(speakers))
