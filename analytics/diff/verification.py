"""Two verification runs, paired on the two sides of their trials."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.diff.pairing import (
    Both,
    Choice,
    Paired,
    figure,
    named,
    nothing_shared,
    pair_systems,
    refuse,
)
from evalstore.analytics.open_set.leave_one_out.resampling import percentiles
from evalstore.analytics.queries import query
from evalstore.analytics.statistics import speakers_to_compare
from evalstore.analytics.verification import listing, resampling
from evalstore.analytics.verification.figures import Scores, counted_scores
from evalstore.analytics.verification.resampling import Trials, Weights
from evalstore.analytics.verification.settings import Cost
from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, fetch, registered

# The threshold that each rule accepts at.
RULES = {"eer": "eer_threshold", "far": "far_threshold", "min-dcf": "min_dcf_threshold"}


@dataclass(frozen=True)
class Scored:
    """One run's scores and labels of the shared trials. NaN is a failure."""

    scores: Doubles
    target: NDArray[np.bool_]
    p_target: float  # With the costs folded in.
    target_far: float


def pair(con: Connection, runs: Both[str], choice: Choice) -> Paired:
    refuse("verification", seconds=choice.seconds)
    rule = "eer" if choice.rule is None else choice.rule
    if rule not in RULES:
        raise EvalstoreError(f"A verification run has no rule {rule!r}. Use: {', '.join(RULES)}.")
    sql = query("diff_verification_systems")
    found = Both(*(fetch(con, sql, run=run, threshold=RULES[rule]) for run in runs))
    pairs = pair_systems(runs, found, choice.models)
    last = pairs[0].after
    listed = listing.read(con, last["trial_list"], (), (), [])
    every_trial = listed.by_speaker()
    figures: list[Row] = []
    for systems in pairs:
        before, after = (_decisions(con, row) for row in systems)
        with registered(con, "earlier", before), registered(con, "later", after):
            shared = con.sql(query("diff_shared_trials")).to_arrow_table()
            if not len(shared):
                raise nothing_shared(runs, "trial", "A shared trial has the same two ids in both.")
            if systems is pairs[0]:
                counts = con.sql(query("diff_counts")).to_arrow_table()
                flips = _flips(con, listed, systems)
        scored = Both(
            *(
                Scored(
                    shared[f"score_{side}"].to_numpy(),
                    shared[f"target_{side}"].to_numpy(),
                    Cost(row["p_target"], row["c_miss"], row["c_fa"]).prior,
                    row["target_far"],
                )
                for side, row in systems._asdict().items()
            )
        )
        trials = every_trial and every_trial.where(shared["trial_no"].to_numpy() - 1)
        measured = {
            metric: rest
            for metric, *rest in on_shared(scored, trials, last["resamples"], last["seed"])
        }
        figures += [
            figure(systems, metric, *measured.get(metric, ()))
            for metric in ("eer", "min_dcf", "frr", "threshold")
        ]
    return Paired(f"rule {rule}", figures, counts, flips, [])


def on_shared(
    runs: Both[Scored], trials: Trials | None, resamples: int, seed: int
) -> Iterator[tuple[str, list[float], tuple[float, float] | None]]:
    """Each metric, its value in both runs, and the interval of after less before."""
    weights = None
    # A speaker's weight enters a trial by its label, so the labels must agree.
    if trials is not None and (runs.before.target == runs.after.target).all():
        speakers, number = np.unique([trials.left, trials.right], return_inverse=True)
        left, right = number.reshape(2, -1)
        trials = Trials(left, right, trials.target)
        if _known_speakers(trials) >= speakers_to_compare(1):
            weights = resampling.draw(len(speakers), resamples, seed)
    before, after = (_measure(run, trials, weights) for run in runs)
    if before is None or after is None:
        return
    for metric, value in after[0].items():
        limits = None
        # minDCF rests on a few false matches, and with 40 speakers its interval held too seldom.
        if trials is not None and weights is not None and metric == "eer":
            limits = _limits(after[1][metric] - before[1][metric], trials)
        yield metric, [before[0][metric], value], limits


def _limits(draws: Doubles, trials: Trials) -> tuple[float, float] | None:
    """Widened for few speakers, and by one unseen error: a short list may hold hardly any."""
    low, high = percentiles(draws[~np.isnan(draws)], _known_speakers(trials))
    unseen = 1 / int(min(trials.target.sum(), (~trials.target).sum()))
    # Resampling cannot show a disagreement that was never seen.
    return (max(low - unseen, -1), min(high + unseen, 1)) if low < high else None


def _known_speakers(trials: Trials) -> int:
    return len(np.unique(trials.left[trials.target]))


def _measure(
    run: Scored, trials: Trials | None, weights: Weights | None
) -> tuple[dict[str, float], dict[str, Doubles]] | None:
    """The figures and their resamples. None without a scored trial of each kind."""
    values, kept = counted_scores(run.scores, run.target)
    scores = Scores(values, run.target[kept])
    if not len(scores.nontargets) or not np.isfinite(scores.targets).any():
        return None
    figures = {
        "eer": scores.roc.eer(),
        "min_dcf": scores.min_dcf(run.p_target)[0],
        "frr": scores.frr(run.target_far),
    }
    if trials is None or weights is None:
        return figures, {}
    return figures, resampling.resampled_figures(
        values, scores, trials.where(kept), weights, run.p_target, run.target_far
    )


def _decisions(con: Connection, system: Row) -> pa.Table:
    parameters = {key: system[key] for key in ("run", "system", "threshold")}
    return con.sql(query("diff_trials"), params=parameters).to_arrow_table()


def _flips(con: Connection, listed: listing.Listing, systems: Both[Row]) -> pa.Table:
    nowhere = pa.nulls(len(listed.side_of), pa.string())
    used = listed.segments or pa.table({"corpus": nowhere, "name": nowhere})
    runs = {side: row["run"] for side, row in systems._asdict().items()}
    with registered(con, "used", used.append_column("side_no", [listed.side_of])):
        places = con.sql(
            query("diff_places"), params=runs | {"trial_list": listed.name}
        ).to_arrow_table()
    with registered(con, "places", places):
        return con.sql(query("diff_trial_flips"), params=named(systems)).to_arrow_table()
