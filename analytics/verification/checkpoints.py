"""A run's inputs, with one checkpoint for each series. Only one at a time is in memory."""

from dataclasses import replace

import numpy as np

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.backends.base import Cosine
from evalstore.analytics.series import Curves, Point, changed_meanwhile, store_free
from evalstore.analytics.verification import engine, inputs, paired
from evalstore.analytics.verification import listing as listings
from evalstore.analytics.verification.inputs import Inputs
from evalstore.analytics.verification.listing import Listing
from evalstore.analytics.verification.resampling import Trials, Weights
from evalstore.analytics.verification.settings import Verification
from evalstore.analytics.verification.systems import System, scores_by
from evalstore.errors import EvalstoreError
from evalstore.etl.trials.lists import choose_list
from evalstore.progress import bar
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.names import known
from evalstore.schema.rows import Row
from evalstore.schema.series import expanded, grouped, series_of


def gather(con: Connection, asked: Verification, lineage: Lineage) -> tuple[Inputs, Curves]:
    notes: list[str] = []
    listing = listings.read(con, choose_list(con, asked.trials), asked.corpus, asked.slices, notes)
    members = _checkpoints(con, asked, listing)
    score_sets, models = inputs.systems_for(con, listing, members, []) if members else ([], [])
    plain = Verification(checkpoints=members, resamples=asked.resamples, seed=asked.seed)
    curves = Curves(_points(con, plain, listing, score_sets, models) if members else {})
    narrowed = replace(asked, systems=curves.narrowed(asked.systems), checkpoints=members)
    found = inputs.gather(con, narrowed, lineage, listing, notes, without=curves.passed_over)
    for name in curves.passed_over:
        if name in score_sets:
            lineage.add("scores", "checkpoint", trial_list=listing.name, score_set=name)
        else:
            lineage.add_checkpoint(name, listing.corpora)
    return found, curves


def _checkpoints(con: Connection, asked: Verification, listing: Listing) -> tuple[str, ...]:
    stored = [*known(con, "scores"), *known(con, "model")]
    if not series_of(stored):
        return ()
    at_hand = inputs.at_hand(con, listing)
    # A series that is named must be whole, so that a gap in it is an error.
    wanted = expanded(asked.systems, {*at_hand, *known(con, "model")})
    return grouped(wanted or at_hand, asked.systems)


def _points(
    con: Connection, plain: Verification, listing: Listing, score_sets: list[str], models: list[str]
) -> dict[str, Point]:
    """EER by the cosine. A name that is both means the imported scores."""
    lineage, trials, points = Lineage(con), listing.by_speaker(), {}
    part = inputs.read_part(con, lineage, listing, [], models)
    inputs.record(lineage, "tested", part)
    lineage.add_models(models)
    for name in score_sets:
        lineage.add("scores", trial_list=listing.name, score_set=name)
    with store_free(con, lineage), bar(len(plain.checkpoints), "Series", "checkpoint") as progress:
        weights = engine.weights_for(trials, plain)
        for name in plain.checkpoints:
            if name in score_sets:
                scores = _imported(lineage, listing, name)
            else:
                [scores] = scores_by([Cosine()], part, name)
            system = System(name, "", scores, None, reads_as_llrs=False)
            points[name] = _point(system, listing, plain, trials, weights)
            progress.update()
    return points


def _imported(lineage: Lineage, listing: Listing, name: str) -> Doubles:
    with lineage.reading() as con:
        scores = inputs.imported_scores(con, listing, name)
    if len(scores) != len(listing.target):
        raise changed_meanwhile()
    return scores


def _point(
    system: System,
    listing: Listing,
    settings: Verification,
    trials: Trials | None,
    weights: Weights | None,
) -> Point:
    row: Row = {"metric": "eer", "cases": int((~listing.spoof).sum())}
    try:
        measured = engine.measure(system, listing, settings, trials, weights)
    except EvalstoreError:
        # One that diverged has no EER, and is behind any that has.
        if trials is None or weights is None:
            return Point(row, None)
        return Point(row, paired.estimate(1, np.ones(settings.resamples), trials))
    row["estimate"] = measured.row["eer"]
    if trials is None or weights is None:
        return Point(row, None)
    estimate = paired.estimate(row["estimate"], measured.resampled["eer"], trials)
    limits = {"low": measured.row["eer_low"], "high": measured.row["eer_high"]}
    return Point(row | limits | {"speakers": estimate.speakers}, estimate)
