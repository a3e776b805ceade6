"""A system's figures for each group of trials, and for each attack."""

from collections.abc import Iterator

import numpy as np

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.open_set.leave_one_out.groups import garbe_rows
from evalstore.analytics.verification import intervals, resampling, spoofing
from evalstore.analytics.verification.figures import Scores, counted_scores
from evalstore.analytics.verification.listing import ATTACK, MIXED, Listing
from evalstore.analytics.verification.resampling import Trials, Weights
from evalstore.analytics.verification.settings import Verification
from evalstore.schema.rows import Row

Group = tuple[str, str, np.ndarray]  # A label, one of its values, and the trials that have it.

_MOST_SLICES = 100
_EMPTY = dict.fromkeys(("estimate", "low", "high", "speakers"))


def groups(listing: Listing, notes: list[str]) -> tuple[list[Group], list[Group]]:
    """The slices, which hold no spoofs, and the attacks, which hold nothing else."""
    slices: list[Group] = []
    for name in listing.sliceable:
        own = _groups(listing, name, ~listing.spoof, notes)
        if name in listing.labels or (own[1:] and name != ATTACK):
            slices += own
    attacks = _groups(listing, ATTACK, listing.spoof, notes) if ATTACK in listing.columns else []
    return slices, attacks


def _groups(listing: Listing, name: str, among: np.ndarray, notes: list[str]) -> list[Group]:
    values, codes = listing.groups(name)
    present = np.flatnonzero(np.bincount(codes[among & (codes >= 0)])).tolist()
    if (count := sum(values[code] != MIXED for code in present)) > _MOST_SLICES:
        notes.append(f"There are no slices by {name}, which has {count:,} values.")
        return []
    return [(name, values[code], np.flatnonzero(among & (codes == code))) for code in present]


def of_slices(
    scores: Doubles,
    target: np.ndarray,
    slices: list[Group],
    result: Row,
    settings: Verification,
    trials: Trials | None,
    weights: Weights | None,
) -> Iterator[Row]:
    """``result`` has the whole list's thresholds."""
    rates = []
    for name, value, chosen in slices:
        part = trials and trials.where(chosen)
        found = _slice(scores[chosen], target[chosen], result, settings, part, weights)
        key = {"breakdown": "slice", "dimension": name, "value": value}
        yield from (key | _EMPTY | row | {"metric": metric} for metric, row in found.items())
        far, frr = found["far"]["estimate"], found["frr"]["estimate"]
        if value != MIXED and frr is not None:
            rates.append({"dimension": name, "far": far, "dir": 1 - frr})
    for row in garbe_rows(rates):
        cases = sum(
            len(c) for name, value, c in slices if name == row["dimension"] and value != MIXED
        )
        key = {"breakdown": "fairness", "dimension": row["dimension"], "value": "all"}
        for metric in ("garbe", "gini_far", "gini_miss"):
            yield key | _EMPTY | {"metric": metric, "estimate": row[metric], "cases": cases}


def _slice(
    scores: Doubles,
    target: np.ndarray,
    result: Row,
    settings: Verification,
    trials: Trials | None,
    weights: Weights | None,
) -> dict[str, Row]:
    values, kept = counted_scores(scores, target)
    target, trials = target[kept], trials and trials.where(kept)
    own, eer = Scores(values, target), {"cases": len(values), **_EMPTY}
    if size := min(len(own.targets), len(own.nontargets)):
        eer["estimate"] = estimate = own.roc.eer()
        speakers = 0 if trials is None else len(np.unique(trials.left[target]))
        if trials and weights is not None and intervals.enough(speakers):
            draws = resampling.resampled_figures(
                values, own, trials, weights, settings.costs[0].prior, settings.far
            )
            eer["low"], eer["high"] = intervals.limits(estimate, draws["eer"], size, speakers)
    at_eer, at_far = (values >= result[f"{rule}_threshold"] for rule in ("eer", "far"))
    return {
        "eer": eer,
        "miss": intervals.error_rate(~at_eer[target], None, None),
        "false_match": intervals.error_rate(at_eer[~target], None, None),
        "frr": intervals.error_rate(~at_far[target], trials and trials.where(target), weights),
        "far": intervals.error_rate(at_far[~target], trials and trials.where(~target), weights),
    }


def of_attacks(
    scores: Doubles,
    listing: Listing,
    attacks: list[Group],
    result: Row,
    settings: Verification,
    trials: Trials | None,
    weights: Weights | None,
) -> Iterator[Row]:
    """Each attack's spoofs are set against all targets and non-targets."""
    people = np.flatnonzero(~listing.spoof)
    for name, value, own in attacks:
        chosen = np.append(people, own)
        found = spoofing.measure(
            scores[chosen],
            listing.target[chosen],
            listing.spoof[chosen],
            result["far_threshold"],
            settings,
            trials and trials.where(chosen),
            weights,
        )
        key = {"breakdown": "attack", "dimension": name, "value": value, **_EMPTY}
        for metric in spoofing.METRICS:
            ends = {end: found.get(f"{metric}_{end}") for end in ("low", "high")}
            cases = int((~np.isnan(scores[own])).sum())
            yield key | ends | {"metric": metric, "estimate": found.get(metric), "cases": cases}
