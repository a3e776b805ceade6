"""From a run's inputs to every table of its results."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pyarrow as pa

from evalstore.analytics import statistics
from evalstore.analytics.arrays import Doubles
from evalstore.analytics.roc import detection_cost
from evalstore.analytics.settings import Prepared
from evalstore.analytics.threads import in_threads
from evalstore.analytics.verification import resampling
from evalstore.analytics.verification.figures import Scores
from evalstore.analytics.verification.inputs import Inputs
from evalstore.analytics.verification.listing import Listing
from evalstore.analytics.verification.resampling import Trials, Weights
from evalstore.analytics.verification.settings import Verification
from evalstore.analytics.verification.systems import System, fitted_tables, score_all
from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.rows import Row

MIXED = "(mixed)"

_DET_POINTS = 200
_DET_FARS = (0.1, 0.01, 0.001, 0.0001)
_MOST_SLICES = 100
# A sample may lack its hardest speakers. Without these errors at the upper end, a slice's interval
# held only 90% of the time in benchmarks/calibration.
_UNSEEN_ERRORS = 2


@dataclass(frozen=True)
class _Measured:
    row: Row
    resampled: dict[str, Doubles]


def prepare(con: Connection, asked: Verification) -> Prepared:
    from evalstore.analytics.verification.checkpoints import gather

    lineage = Lineage(con)
    inputs, curves = gather(con, asked, lineage)
    name = inputs.tested.listing.name
    return Prepared(
        inputs.settings, name, lineage, lambda: curves.added_to(evaluate(inputs)), inputs.notes
    )


def evaluate(inputs: Inputs) -> dict[str, pa.Table]:
    """The run's rows for each of the store's tables."""
    listing, settings = inputs.tested.listing, inputs.settings
    systems, trials = score_all(inputs), listing.by_speaker()
    speakers, weights = trials and trials.speakers, weights_for(trials, settings)
    measured = in_threads(lambda each: measure(each, listing, settings, trials, weights), systems)
    parts = list(groups(listing, inputs.notes))
    facts = {
        "trial_list": listing.name,
        "n_targets": int(listing.target.sum()),
        "n_nontargets": int((~listing.target).sum()),
        "n_speakers": speakers,
        "same_session": listing.same_session,
        "resamples": settings.resamples,
    }
    rows = {
        "verification_runs": [facts],
        "verification_results": [each.row | {"position": i} for i, each in enumerate(measured, 1)],
        "run_comparisons": [] if weights is None else _compare(measured, len(weights)),
        "run_breakdowns": [
            {"breakdown": "slice", "system": system.name, "dimension": name, "value": value} | row
            for system, found in zip(systems, measured, strict=True)
            for name, value, chosen in parts
            for row in _slice(
                system.scores[chosen],
                listing.target[chosen],
                found.row["eer_threshold"],
                settings,
                trials and trials.where(chosen),
                weights,
            )
        ],
    }
    tables = {name: pa.Table.from_pylist(found) for name, found in rows.items() if found}
    if computed := [_score_rows(each) for each in systems if each.score_set is None]:
        tables["run_scores"] = pa.concat_tables(computed)
    return tables | fitted_tables(systems)


def weights_for(trials: Trials | None, settings: Verification) -> Weights | None:
    """None where the speakers are unknown, or too few to resample."""
    if trials is None or trials.speakers < statistics.speakers_to_compare(1):
        return None
    return resampling.draw(trials.speakers, settings.resamples, settings.seed)


def too_many_failures(system: str) -> EvalstoreError:
    return EvalstoreError(
        f"{system} failed on too many utterances to be evaluated; embedding_failures has the "
        "reasons. Leave it out with --system."
    )


def counted_scores(scores: Doubles, target: np.ndarray) -> tuple[Doubles, np.ndarray]:
    """The scores that count, and which they are: a failed target is a miss at any threshold."""
    failed = np.isnan(scores)
    kept = target | ~failed
    return np.where(failed, -np.inf, scores)[kept], kept


def measure(
    system: System,
    listing: Listing,
    settings: Verification,
    trials: Trials | None,
    weights: Weights | None,
) -> _Measured:
    values, kept = counted_scores(system.scores, listing.target)
    scores, prior = Scores(values, listing.target[kept]), settings.p_target
    if not len(scores.nontargets) or np.isinf(scores.targets[-1]):
        raise too_many_failures(system.name)
    hull, curve = scores.roc.hull(), scores.roc.thinned(_DET_POINTS)
    min_dcf, min_dcf_threshold = scores.min_dcf(prior)
    row: Row = {
        "trial_list": listing.name,
        "system": system.name,
        "model": system.model,
        "score_set": system.score_set,
        "recipe": system.recipe,
        "calibration": system.calibration,
        "n_failed": int(np.isnan(system.scores).sum()),
        "eer": scores.roc.eer(),
        "eer_threshold": scores.eer_threshold(),
        "hull_eer": hull.eer(),
        "p_target": prior,
        "min_dcf": min_dcf,
        "min_dcf_threshold": min_dcf_threshold,
        "actual_dcf": scores.actual_dcf(prior) if system.reads_as_llrs else None,
        "cllr": scores.cllr() if system.reads_as_llrs else None,
        "min_cllr": hull.cllr(),
        "target_far": settings.far,
        "frr": scores.frr(settings.far),
        "far_threshold": scores.far_threshold(settings.far),
        "frr_by_far": [
            scores.frr(far) if far * len(scores.nontargets) >= 1 else None for far in _DET_FARS
        ],
        "false_match_rates": curve.false_match,
        "miss_rates": curve.miss,
    }
    if trials is None or weights is None:
        return _Measured(row, {})
    resampled = resampling.resampled_figures(
        values, scores, trials.where(kept), weights, prior, settings.far
    )
    for metric, draws in resampled.items():
        limits = _limits(metric, row[metric], draws, scores, len(weights))
        row[f"{metric}_low"], row[f"{metric}_high"] = limits
    row["min_dcf_high"] = max(row["min_dcf_high"], _highest_cost(scores, min_dcf_threshold, prior))
    return _Measured(row, resampled)


def _limits(
    metric: str, value: float, draws: Doubles, scores: Scores, speakers: int
) -> tuple[float, float]:
    """Percentiles are too low where few speakers make the errors, and [0, 0] where none does.

    So an interval is at least the exact one of as many independent trials as its own are worth.
    """
    size = min(len(scores.targets), len(scores.nontargets if metric == "eer" else scores.targets))
    worth = resampling.effective_trials(draws, size, speakers)
    errors = value * worth
    unseen = min(errors, _UNSEEN_ERRORS)
    low, high = _interval(draws)
    return min(low, _exact(errors, worth)[0]), max(high, _exact(errors + unseen, worth + unseen)[1])


def _exact(errors: float, trials: float) -> tuple[float, float]:
    return statistics.clopper_pearson(errors, trials) or (0.0, 1.0)


def _highest_cost(scores: Scores, threshold: float, p_target: float) -> float:
    """The cost at the exact upper limits of both rates.

    minDCF's threshold is chosen just above a false match, and no resample holds a higher score
    than the trials do, so resampling alone makes the cost look too low.
    """
    sizes = len(scores.targets), len(scores.nontargets)
    miss, false_match = (
        np.array(_exact(rate * size, size)[1])
        for rate, size in zip(map(float, scores.rates(threshold)), sizes, strict=True)
    )
    return min(float(detection_cost(miss, false_match, p_target)), 1.0)


def _interval(draws: Doubles) -> tuple[float, float]:
    low, high = np.nanquantile(draws, [statistics.ALPHA / 2, 1 - statistics.ALPHA / 2])
    return float(low), float(high)


def _compare(measured: list[_Measured], speakers: int) -> list[Row]:
    pairs = list(combinations(sorted(measured, key=lambda each: each.row["eer"]), 2))
    rows = []
    for metric in ("eer", "min_dcf") if pairs else ():
        family = []
        for other, own in pairs:
            difference = own.row[metric] - other.row[metric]
            draws = own.resampled[metric] - other.resampled[metric]
            draws = draws[~np.isnan(draws)]
            low, high = _interval(draws)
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


def groups(listing: Listing, notes: list[str]) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each slice's values with their trials: those whose sides both have it."""
    for name, labels in listing.labels.items():
        coded = labels.dictionary_encode()
        values, number = coded.dictionary.to_pylist(), coded.indices.fill_null(-1).to_numpy()
        if len(values) > _MOST_SLICES:
            notes.append(f"There are no slices by {name}, which has {len(values):,} values.")
            continue
        left, right = number[listing.enroll], number[listing.test]
        group = np.where(left == right, left, len(values))
        group[(left < 0) | (right < 0)] = -1
        for code, value in enumerate([*values, MIXED]):
            if len(chosen := np.flatnonzero(group == code)):
                yield name, value, chosen


def _slice(
    scores: Doubles,
    target: np.ndarray,
    threshold: float,
    settings: Verification,
    trials: Trials | None,
    weights: Weights | None,
) -> list[Row]:
    values, kept = counted_scores(scores, target)
    own = Scores(values, target[kept])
    targets, nontargets = len(own.targets), len(own.nontargets)
    eer = own.roc.eer() if targets and nontargets else None
    limits: tuple[float | None, float | None] = (None, None)
    speakers = 0 if trials is None else len(np.unique(trials.left[target]))
    if (
        eer is not None
        and trials
        and weights is not None
        and speakers >= statistics.speakers_to_compare(1)
    ):
        resampled = resampling.resampled_figures(
            values, own, trials.where(kept), weights, settings.p_target, settings.far
        )
        limits = _limits("eer", eer, resampled["eer"], own, speakers)
    miss = float(np.mean(own.targets < threshold)) if targets else None
    false_match = float(np.mean(own.nontargets >= threshold)) if nontargets else None
    rows = [
        ("eer", eer, *limits, targets + nontargets),
        ("miss", miss, None, None, targets),
        ("false_match", false_match, None, None, nontargets),
    ]
    return [
        dict(zip(("metric", "estimate", "low", "high", "cases"), row, strict=True)) for row in rows
    ]


def _score_rows(system: System) -> pa.Table:
    return pa.table(
        {
            "system": pa.repeat(system.name, len(system.scores)),
            "trial_no": np.arange(1, len(system.scores) + 1, dtype=np.int32),
            "score": pa.array(system.scores, mask=np.isnan(system.scores)),
        }
    )
