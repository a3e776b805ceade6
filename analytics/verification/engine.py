"""From a run's inputs to every table of its results."""

from dataclasses import dataclass, field
from functools import cache
from itertools import combinations

import numpy as np
import pyarrow as pa

from evalstore.analytics import statistics
from evalstore.analytics.arrays import Doubles
from evalstore.analytics.roc import detection_cost
from evalstore.analytics.settings import Prepared
from evalstore.analytics.threads import in_threads
from evalstore.analytics.verification import breakdowns, intervals, primary, resampling, spoofing
from evalstore.analytics.verification.figures import Scores, counted_scores
from evalstore.analytics.verification.inputs import Inputs
from evalstore.analytics.verification.listing import Listing
from evalstore.analytics.verification.resampling import Trials, Weights
from evalstore.analytics.verification.settings import Cost, Verification
from evalstore.analytics.verification.systems import System, fitted_tables, score_all
from evalstore.analytics.workspace import as_table
from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.rows import Row

_DET_POINTS = 200
_DET_FARS = (0.1, 0.01, 0.001, 0.0001)


@dataclass(frozen=True)
class _Measured:
    row: Row
    resampled: dict[str, Doubles]  # At the first prior and FAR.
    points: list[Row] = field(default_factory=list)


def prepare(con: Connection, asked: Verification) -> Prepared:
    from evalstore.analytics.verification.checkpoints import gather

    lineage = Lineage(con)
    inputs, curves = gather(con, asked, lineage)
    name = inputs.tested.listing.name
    return Prepared(
        inputs.settings, name, lineage, lambda: curves.added_to(evaluate(inputs)), inputs.notes
    )


def evaluate(inputs: Inputs) -> dict[str, pa.Table]:
    """The run's rows for each of the store's tables. Scores come as an iterator, by system."""
    listing, settings = inputs.tested.listing, inputs.settings
    partition = None
    if settings.partitions or settings.costs[1:]:
        partition = primary.partitions(listing, settings.partitions, inputs.notes)
    systems, trials = score_all(inputs), listing.by_speaker()
    speakers, weights = trials and trials.speakers, weights_for(trials, settings)
    measured = in_threads(lambda each: measure(each, listing, settings, trials, weights), systems)
    slices, attacks = breakdowns.groups(listing, inputs.notes)
    parts = []
    for position, (system, found) in enumerate(zip(systems, measured, strict=True), 1):
        row, scores = found.row, system.scores
        row["position"] = position
        if system.deployed is not None:
            people = ~listing.spoof
            values, kept = counted_scores(system.deployed[people], listing.target[people])
            deployed = Scores(values, listing.target[people][kept])
            for point in (each for each in (row, *found.points) if "target_far" in each):
                point["deployed_threshold"] = deployed.far_threshold(point["target_far"])
        if partition is not None:
            row |= primary.measure(
                scores, listing.target, partition, settings, system.reads_as_llrs
            )
        own = (
            *breakdowns.of_slices(scores, listing.target, slices, row, settings, trials, weights),
            *breakdowns.of_attacks(scores, listing, attacks, row, settings, trials, weights),
        )
        parts += [each | {"system": system.name} for each in own]
    facts = {
        "trial_list": listing.name,
        "n_targets": int(listing.target.sum()),
        "n_nontargets": int((~listing.target & ~listing.spoof).sum()),
        "n_spoofs": int(listing.spoof.sum()),
        "n_speakers": speakers,
        "same_session": listing.same_session,
        "resamples": settings.resamples,
    }
    rows = {
        "verification_runs": [facts],
        "verification_results": [each.row for each in measured],
        "verification_points": [point for each in measured for point in each.points],
        "run_comparisons": [] if weights is None else _compare(measured, len(weights)),
        "run_breakdowns": parts,
    }
    tables = {name: as_table(found) for name, found in rows.items() if found}
    if computed := [each for each in systems if each.score_set is None]:
        tables["run_scores"] = map(_score_rows, computed)
    return tables | fitted_tables(systems)


def weights_for(trials: Trials | None, settings: Verification) -> Weights | None:
    """None where the speakers are unknown, or too few to resample."""
    if trials is None or not intervals.enough(trials.speakers):
        return None
    return resampling.draw(trials.speakers, settings.resamples, settings.seed)


def too_many_failures(system: str) -> EvalstoreError:
    return EvalstoreError(
        f"{system} failed on too many utterances to be evaluated; embedding_failures has the "
        "reasons. Leave it out with --system."
    )


def measure(
    system: System,
    listing: Listing,
    settings: Verification,
    trials: Trials | None,
    weights: Weights | None,
) -> _Measured:
    people = ~listing.spoof
    values, kept = counted_scores(system.scores[people], listing.target[people])
    scores = Scores(values, listing.target[people][kept])
    if not len(scores.nontargets) or np.isinf(scores.targets[-1]):
        raise too_many_failures(system.name)
    counted = trials and trials.where(people).where(kept)

    @cache
    def resampled(prior: float, far: float) -> dict[str, Doubles]:
        if counted is None or weights is None:
            return {}
        return resampling.resampled_figures(values, scores, counted, weights, prior, far)

    def limits(metric: str, value: float, prior: float, far: float) -> Row:
        if weights is None or not (draws := resampled(prior, far)):
            return {}
        size = min(
            len(scores.targets), len(scores.nontargets if metric == "eer" else scores.targets)
        )
        low, high = intervals.limits(value, draws[metric], size, len(weights))
        if metric == "min_dcf":
            high = max(high, _highest_cost(scores, prior))
        return {f"{metric}_low": low, f"{metric}_high": high}

    prior, far = settings.costs[0].prior, settings.far
    costs = [_at_cost(scores, cost, system.reads_as_llrs) for cost in settings.costs]
    for point, cost in zip(costs, settings.costs, strict=True):
        point |= limits("min_dcf", point["min_dcf"], cost.prior, far)
    fars = [
        {"target_far": each, "frr": scores.frr(each), "far_threshold": scores.far_threshold(each)}
        | limits("frr", scores.frr(each), prior, each)
        for each in (far, *settings.other_fars)
    ]
    row: Row = _figures(system, scores) | {"trial_list": listing.name} | costs[0] | fars[0]
    row |= limits("eer", row["eer"], prior, far)
    if listing.spoof.any():
        row |= spoofing.measure(
            system.scores,
            listing.target,
            listing.spoof,
            row["far_threshold"],
            settings,
            trials,
            weights,
        )
    points = [
        {"system": system.name, "position": position} | point
        for position, point in enumerate([*costs, *fars], 1)
    ]
    return _Measured(row, resampled(prior, far), points)


def _figures(system: System, scores: Scores) -> Row:
    """Those that depend on no setting."""
    hull, curve = scores.roc.hull(), scores.roc.thinned(_DET_POINTS)
    return {
        "system": system.name,
        "model": system.model,
        "score_set": system.score_set,
        "recipe": system.recipe,
        "calibration": system.calibration,
        "n_failed": int(np.isnan(system.scores).sum()),
        "eer": scores.roc.eer(),
        "eer_threshold": scores.eer_threshold(),
        "hull_eer": hull.eer(),
        "cllr": scores.cllr() if system.reads_as_llrs else None,
        "min_cllr": hull.cllr(),
        "frr_by_far": [
            scores.frr(far) if far * len(scores.nontargets) >= 1 else None for far in _DET_FARS
        ],
        "false_match_rates": curve.false_match,
        "miss_rates": curve.miss,
    }


def _at_cost(scores: Scores, cost: Cost, llrs: bool) -> Row:
    min_dcf, threshold = scores.min_dcf(cost.prior)
    actual = scores.actual_dcf(cost.prior) if llrs else None
    return cost._asdict() | {
        "min_dcf": min_dcf,
        "min_dcf_threshold": threshold,
        "actual_dcf": actual,
    }


def _highest_cost(scores: Scores, prior: float) -> float:
    """The cost at the exact upper limits of both rates."""
    sizes = len(scores.targets), len(scores.nontargets)
    rates = map(float, scores.rates(scores.min_dcf(prior)[1]))
    miss, false_match = map(np.array, map(intervals.highest, rates, sizes))
    return min(float(detection_cost(miss, false_match, prior)), 1.0)


def _compare(measured: list[_Measured], speakers: int) -> list[Row]:
    pairs = list(combinations(sorted(measured, key=lambda each: each.row["eer"]), 2))
    rows = []
    for metric in ("eer", "min_dcf") if pairs else ():
        family = []
        for other, own in pairs:
            difference = own.row[metric] - other.row[metric]
            draws = own.resampled[metric] - other.resampled[metric]
            draws = draws[~np.isnan(draws)]
            low, high = intervals.percentiles(draws)
            p_value = resampling.p_value(difference, draws, speakers)
            if metric == "min_dcf":
                # It can rest on one or two false matches, and is then far from normal.
                p_value = max(p_value, resampling.percentile_p_value(difference, draws))
            family.append(
                {
                    "family": "all pairs",
                    "metric": metric,
                    "system": own.row["system"],
                    "other": other.row["system"],
                    "difference": difference,
                    "low": low,
                    "high": high,
                    "p_value": p_value,
                }
            )
        if speakers >= statistics.speakers_to_compare(len(pairs)):
            adjusted = statistics.holm([row["p_value"] for row in family])
            rows += [row | {"p_holm": p} for row, p in zip(family, adjusted, strict=True)]
        else:
            rows += [row | {"p_value": None, "p_holm": None} for row in family]
    return rows


def _score_rows(system: System) -> pa.Table:
    return pa.table(
        {
            "system": pa.repeat(system.name, len(system.scores)),
            "trial_no": np.arange(1, len(system.scores) + 1, dtype=np.int32),
            "score": pa.array(system.scores, mask=np.isnan(system.scores)),
        }
    )
