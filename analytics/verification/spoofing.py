"""Spoofs as a third class: two more EERs, and a-DCF (Shim, Jung, Kinnunen et al., 2024)."""

import numpy as np
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.verification import intervals, resampling
from evalstore.analytics.verification.figures import Scores, counted_scores
from evalstore.analytics.verification.resampling import Trials, Weights
from evalstore.analytics.verification.settings import Verification
from evalstore.schema.rows import Row

METRICS = ("spoof_eer", "sasv_eer", "a_dcf", "spoof_far")


def measure(
    scores: Doubles,
    target: NDArray[np.bool_],
    spoof: NDArray[np.bool_],
    threshold: float,
    settings: Verification,
    trials: Trials | None,
    weights: Weights | None,
) -> Row:
    """Each of ``METRICS`` with its limits. ``spoof_far`` is the share accepted at the threshold."""
    values, kept = counted_scores(scores, target)
    target, spoof, trials = target[kept], spoof[kept], trials and trials.where(kept)
    if not spoof.any():
        return {}
    people, spoofs, both = (
        Scores(values[part], target[part]) for part in (~spoof, target | spoof, slice(None))
    )
    costs = _costs(settings)
    # A cost is lowest at a target's score, or above all.
    cuts = np.append(people.targets[np.isfinite(people.targets)], people.above_all(spoofs))
    rates = np.stack([*people.rates(cuts), spoofs.rates(cuts)[1]])
    best = int((costs @ rates).argmin())
    accepted = intervals.error_rate(
        values[spoof] >= threshold, trials and trials.where(spoof), weights
    )
    row: Row = {
        "spoof_eer": spoofs.roc.eer(),
        "sasv_eer": both.roc.eer(),
        "a_dcf": float(costs @ rates[:, best]),
        "a_dcf_threshold": float(cuts[best]),
        "spoof_far": accepted["estimate"],
    }
    if trials is None or weights is None or "low" not in accepted:
        return row
    row["spoof_far_low"], row["spoof_far_high"] = accepted["low"], accepted["high"]
    own = [spoofs.eer_threshold(), both.eer_threshold(), cuts[best]]
    grid = resampling.thresholds(own, people.targets, people.nontargets, spoofs.nontargets)
    classes = target, ~target & ~spoof, spoof
    below = [resampling.below(grid, values[each], trials.where(each), weights) for each in classes]
    sizes = [int(each.sum()) for each in classes]
    speakers = min(accepted["speakers"], len(np.unique(trials.left[target])))
    for metric, draws in _resampled(below, costs).items():
        size = min(sizes[0], sizes[2] + (metric == "sasv_eer") * sizes[1])
        found = intervals.limits(min(row[metric], 1.0), draws, size, max(speakers, 2))
        row[f"{metric}_low"], row[f"{metric}_high"] = found
    passed = intervals.error_rate(values[spoof] >= cuts[best], trials.where(spoof), weights)
    worst = float(costs @ [*map(intervals.highest, rates[:2, best], sizes), passed["high"]])
    row["a_dcf_high"] = max(row["a_dcf_high"], min(worst, 1.0), row["a_dcf"])
    return row


def _costs(settings: Verification) -> Doubles:
    """What each class's error rate weighs, over the cost of accepting all or rejecting all."""
    each: Doubles = np.multiply(settings.spoof_priors, settings.spoof_costs)
    return each / float(min(each[0], each[1] + each[2]))


def _resampled(below: list[Doubles], costs: Doubles) -> dict[str, Doubles]:
    with np.errstate(invalid="ignore"):
        miss, *rejected = (each / each[-1] for each in (*below, below[1] + below[2]))
        people, spoofs, both = (1 - each for each in rejected)
        return {
            "spoof_eer": resampling.crossing(miss - spoofs, miss),
            "sasv_eer": resampling.crossing(miss - both, miss),
            "a_dcf": np.tensordot(costs, [miss, people, spoofs], 1).min(axis=0),
        }
