"""Logistic calibration of one system's scores, and fusion of several, into likelihood ratios."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.verification.resampling import Trials
from evalstore.errors import EvalstoreError

FOLDS = 5

# Worth a fraction of one trial: it only keeps separated or identical scores from diverging.
_RIDGE = 0.01


def fit(scores: Doubles, target: NDArray[np.bool_]) -> Doubles:
    """A weight for each column and then an offset, which together minimise Cllr."""
    from scipy.optimize import minimize

    scored = ~np.isnan(scores).any(axis=1)
    scores, target = scores[scored], target[scored]
    if target.all() or not target.any():
        raise EvalstoreError(
            "Too few trials of other speakers are left to calibrate on. Name a list of other "
            "speakers with --development."
        )
    mean, spread = scores.mean(axis=0), np.where(np.ptp(scores, axis=0), scores.std(axis=0), 1)
    signed = np.column_stack([(scores - mean) / spread, np.ones(len(scores))])
    signed[~target] *= -1
    share = 0.5 / np.where(target, target.sum(), (~target).sum())
    ridge = _RIDGE / len(scores)

    def loss(weights: Doubles) -> tuple[float, Doubles]:
        margin = signed @ weights
        value = share @ np.logaddexp(0, -margin) + ridge / 2 * weights @ weights
        return float(value), ridge * weights - (share * expit(-margin)) @ signed

    def curvature(weights: Doubles) -> Doubles:
        right = expit(signed @ weights)
        bend: Doubles = (signed.T * (share * right * (1 - right))) @ signed
        return bend + ridge * np.eye(len(weights))

    start = np.zeros(signed.shape[1])
    best = minimize(loss, start, jac=True, hess=curvature, method="trust-exact", tol=1e-9).x
    return np.append(best[:-1] / spread, best[-1] - (best[:-1] / spread) @ mean)


def apply(weights: Doubles, scores: Doubles) -> Doubles:
    llrs: Doubles = (scores * weights[:-1]).sum(axis=1) + weights[-1]
    return llrs


def cross_validated(scores: Doubles, trials: Trials, seed: int) -> Doubles:
    """Each trial's ratio, from a fit on trials that have neither of its speakers and no spoof."""
    speakers = 1 + max(trials.left.max(), trials.right.max())
    fold = np.random.default_rng(seed).permutation(speakers) % FOLDS
    left, right = fold[trials.left], fold[trials.right]
    # Trials within one fold also leave out a second, so that targets get no larger training set.
    beside = np.where(left == right, (left + 1) % FOLDS, right)
    pair = np.minimum(left, beside) * FOLDS + np.maximum(left, beside)
    llrs = np.empty(len(scores))
    for code in np.unique(pair):
        held = divmod(code, FOLDS)
        free = ~np.isin(left, held) & ~np.isin(right, held) & ~trials.spoof
        llrs[pair == code] = apply(fit(scores[free], trials.target[free]), scores[pair == code])
    return llrs
