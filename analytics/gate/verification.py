"""EER and minDCF for a gate. The speakers on both sides of the trials are resampled."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from evalstore.analytics.gate.checks import ALL, Check, Measuring, groups
from evalstore.analytics.gate.decision import Loss
from evalstore.analytics.gate.settings import Gate
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate
from evalstore.analytics.verification import breakdowns, checkpoints, engine, paired, resampling
from evalstore.analytics.verification.listing import MIXED
from evalstore.analytics.verification.resampling import Trials
from evalstore.analytics.verification.settings import Verification
from evalstore.analytics.verification.systems import score_all
from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage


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


def read(con: Connection, gate: Gate, lineage: Lineage) -> Measuring:
    labels = [label for label, _ in gate.wanted_groups()]
    asked = gate.settings_to_measure(system=[gate.candidate, gate.against], slices=labels)
    inputs, curves = checkpoints.gather(con, cast(Verification, asked), lineage)
    settings, listing = inputs.settings, inputs.tested.listing
    names = curves.chosen(gate.candidate), curves.chosen(gate.against)
    if (trials := listing.by_speaker()) is None:
        raise EvalstoreError(
            f"The speakers of {listing.name} are unknown, so no difference can be tested. "
            "Ingest the list again with --utt2spk."
        )
    if listing.spoof.any():
        inputs.notes.append("Spoof trials are left out, so this says nothing of cloned voices.")
    slices, _ = breakdowns.groups(listing, [])
    members = {(label, value): chosen for label, value, chosen in slices}
    values = {label: {v for key, v in members if key == label} - {MIXED} for label in labels}
    wanted = [ALL, *groups(gate, values)]

    def checks() -> Iterator[Check]:
        # As in any run, a name that is both means the model.
        scores = {each.model or each.name: each.scores for each in score_all(inputs)}
        weights = resampling.draw(trials.speakers, settings.resamples, settings.seed)
        for where in wanted:
            chosen = (
                np.flatnonzero(~listing.spoof)
                if where is ALL
                else members[where["dimension"], where["value"]]
            )
            part = trials.where(chosen)
            new, old = (
                paired.estimates(scores[name][chosen], part, weights, settings.p_target).get(
                    gate.metric
                )
                for name in names
            )
            if new and old:
                found = loss(gate.metric, new, old, part, settings.p_target)
                yield Check(where, (1 - new.value, 1 - old.value), found)
            elif where is ALL:
                raise engine.too_many_failures(names[bool(new)])
            else:
                yield Check(where, (None, None), Loss(0.0, np.empty(0), 0, 0.0))

    return Measuring(settings, names, checks, inputs.notes)
