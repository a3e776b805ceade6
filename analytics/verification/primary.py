"""NIST's primary cost, in which each partition of the trials weighs the same within a class."""

import math

import numpy as np

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.roc import Roc, detection_cost
from evalstore.analytics.verification.figures import counted_scores
from evalstore.analytics.verification.listing import Listing
from evalstore.analytics.verification.settings import Verification
from evalstore.errors import EvalstoreError
from evalstore.schema.rows import Row

# NIST's scorer leaves out the non-target trials of this partition.
_SAME_NUMBER = ("phone_num_match", "Y")


def partitions(listing: Listing, names: tuple[str, ...], notes: list[str]) -> np.ndarray:
    """A number for each trial's partition; -1 for a trial that is in none."""
    number, used = np.zeros(len(listing.target), np.int64), ~listing.spoof
    for name in (each for each in names if each in listing.sliceable):
        values, codes = listing.groups(name)
        if lacking := int((codes[~listing.spoof] < 0).sum()):
            raise EvalstoreError(
                f"--partitions {name}: {lacking:,} trials have no value. Fill them in, and ingest "
                "the list again."
            )
        number = np.unique(number * len(values) + codes, return_inverse=True)[1]
        if name == _SAME_NUMBER[0] and _SAME_NUMBER[1] in values:
            same = used & ~listing.target & (codes == values.index(_SAME_NUMBER[1]))
            used = used & ~same
            if same.any():
                notes.append(
                    f"As in NIST's scorer, the primary cost leaves out {same.sum():,} non-target "
                    "trials whose phone numbers match."
                )
    return np.where(used, number, -1)


def measure(
    scores: Doubles, target: np.ndarray, partition: np.ndarray, settings: Verification, llrs: bool
) -> Row:
    """Costs are means over the priors. The actual one needs log-likelihood ratios."""
    used = partition >= 0
    values, kept = counted_scores(scores[used], target[used])
    target, partition = target[used][kept], partition[used][kept]
    if target.all():
        return {}
    weight = np.empty(len(values))
    for own in (target, ~target):
        sizes = np.bincount(partition[own])
        weight[own] = 1 / (sizes[partition[own]] * np.count_nonzero(sizes))
    cuts, place = np.unique(values, return_inverse=True)
    miss, rejected = (
        np.append(0, np.bincount(place, weight * own).cumsum()) for own in (target, ~target)
    )
    roc = Roc(miss / miss[-1], 1 - rejected / rejected[-1])
    priors = [cost.prior for cost in settings.costs]
    at = np.searchsorted(cuts, [math.log(1 / prior - 1) for prior in priors])
    actual = map(detection_cost, roc.miss[at], roc.false_match[at], priors)
    # The first corner would accept the targets that have no score.
    lowest = [roc.costs(prior)[int(np.isinf(cuts[0])) :].min() for prior in priors]
    return {
        "primary_cost": float(np.mean(list(actual))) if llrs else None,
        "min_primary_cost": float(np.mean(lowest)),
        "equalised_eer": roc.eer(),
    }
