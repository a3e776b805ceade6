"""The error rates of trials for a gate. The speakers on both sides of the trials are resampled."""

from collections.abc import Iterator
from functools import cached_property
from typing import cast

import numpy as np

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.gate.checks import ALL, Check, Measuring, groups
from evalstore.analytics.gate.settings import Gate
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate
from evalstore.analytics.verification import breakdowns, checkpoints, engine, paired, resampling
from evalstore.analytics.verification.figures import Scores, counted_scores
from evalstore.analytics.verification.listing import MIXED
from evalstore.analytics.verification.resampling import Trials, Weights
from evalstore.analytics.verification.settings import Verification
from evalstore.analytics.verification.systems import score_all
from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage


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
    slices, _ = breakdowns.groups(listing, [])
    members = {(label, value): chosen for label, value, chosen in slices}
    values = {label: {v for key, v in members if key == label} - {MIXED} for label in labels}
    wanted = groups(gate, values)

    def checks() -> Iterator[Check]:
        # As in any run, a name that is both means the model.
        scores = {each.model or each.name: each.scores for each in score_all(inputs)}
        weights = resampling.draw(trials.speakers, settings.resamples, settings.seed)

        def on(chosen: np.ndarray, metric: str = gate.metric) -> list[Estimate | None]:
            part, prior = trials.where(chosen), settings.p_target
            found = (paired.estimates(scores[name][chosen], part, weights, prior) for name in names)
            return [each.get(metric) for each in found]

        if None in (whole := on(~listing.spoof)):
            raise engine.too_many_failures(names[whole.index(None)])
        yield Check.of_errors(ALL, *whole)
        if listing.spoof.any():
            yield Check.of_errors(ALL | {"metric": "spoof_eer"}, *on(against_spoofs(trials), "eer"))
        sides = [AtThreshold(scores[name], trials, weights, settings.far) for name in names]
        for where in wanted:
            chosen = members[where["dimension"], where["value"]]
            yield Check.of_errors(where, *on(chosen))
            for metric in ("far", "frr"):
                rates = (side.rate(metric, chosen) for side in sides)
                yield Check.of_errors(where | {"metric": metric}, *rates)

    return Measuring(settings, names, checks, inputs.notes)


def against_spoofs(trials: Trials) -> np.ndarray:
    """The spoofs, and the target trials of the speakers whom they imitate."""
    spoof = trials.spoof
    return np.flatnonzero(spoof | trials.target & np.isin(trials.left, trials.left[spoof]))


class AtThreshold:
    """A system at its threshold for all trials, which each resample chooses again.

    A group's own EER stays the same when all its scores rise or fall. These rates do not.
    """

    def __init__(self, scores: Doubles, trials: Trials, weights: Weights, far: float) -> None:
        self._scores, self._trials, self._weights, self._far = scores, trials, weights, far

    def rate(self, metric: str, chosen: np.ndarray) -> Estimate | None:
        """One less the ``far`` or ``frr`` of the chosen trials. None if they have no such trial."""
        values, kept = counted_scores(self._scores[chosen], self._trials.target[chosen])
        part = self._trials.where(chosen).where(kept)
        if not (own := part.target == (metric == "frr")).any():
            return None
        values, part = values[own], part.where(own)
        threshold, grid, gap = self._threshold
        below = resampling.below(grid, values, part, self._weights)
        value = float(np.mean(values < threshold))
        with np.errstate(invalid="ignore"):
            draws = np.nan_to_num(resampling.crossing(gap, below / below[-1]), nan=value)
        speakers = len(np.union1d(part.left, part.right))
        if metric == "frr":
            value, draws = 1 - value, 1 - draws
        return Estimate(value, draws, speakers, len(values))

    @cached_property
    def _threshold(self) -> tuple[float, Doubles, Doubles]:
        """With it, thresholds to try, and how far each is under the FAR in each resample."""
        people = self._trials.where(~self._trials.spoof)
        values, kept = counted_scores(self._scores[~self._trials.spoof], people.target)
        people = people.where(kept)
        ordered, others = Scores(values, people.target), ~people.target
        threshold = ordered.far_threshold(self._far)
        grid = resampling.thresholds([threshold], ordered.targets, ordered.nontargets)
        rejected = resampling.below(grid, values[others], people.where(others), self._weights)
        with np.errstate(invalid="ignore"):
            return threshold, grid, self._far - 1 + rejected / rejected[-1]
