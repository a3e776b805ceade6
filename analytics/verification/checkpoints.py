"""A run's inputs, with one checkpoint for each series. Only one at a time is in memory."""

from dataclasses import replace

import numpy as np

from evalstore.analytics.series import Curves, Point
from evalstore.analytics.verification import engine, inputs, paired
from evalstore.analytics.verification.inputs import Inputs
from evalstore.analytics.verification.settings import Verification
from evalstore.analytics.verification.systems import score_all
from evalstore.errors import EvalstoreError
from evalstore.etl.trials.lists import choose_list
from evalstore.progress import bar
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.names import known
from evalstore.schema.rows import Row
from evalstore.schema.series import expanded, grouped, series_of


def gather(con: Connection, asked: Verification, lineage: Lineage) -> tuple[Inputs, Curves]:
    members = _checkpoints(con, asked)
    points, score_sets = {}, set()
    with bar(len(members), "Series", "checkpoint") as progress:
        for name in members:
            plain = Verification(
                trials=asked.trials,
                systems=(name,),
                corpus=asked.corpus,
                resamples=asked.resamples,
                seed=asked.seed,
            )
            own = inputs.gather(con, plain, Lineage(con))
            points[name] = _point(own)
            score_sets |= {*own.tested.imported}
            progress.update()
    curves = Curves(points)
    narrowed = replace(asked, systems=curves.narrowed(asked.systems), checkpoints=members)
    found = inputs.gather(con, narrowed, lineage, without=curves.passed_over)
    for name in curves.passed_over:
        if name in score_sets:
            lineage.add("scores", "checkpoint", trial_list=found.settings.trials, score_set=name)
        else:
            lineage.add_checkpoint(name, found.tested.listing.corpora)
    return found, curves


def _checkpoints(con: Connection, asked: Verification) -> tuple[str, ...]:
    stored = [*known(con, "scores"), *known(con, "model")]
    if not series_of(stored):
        return ()
    at_hand = inputs.systems_at_hand(con, choose_list(con, asked.trials), asked.corpus)
    # A series that is named must be whole, so that a gap in it is an error.
    wanted = expanded(asked.systems, {*at_hand, *known(con, "model")})
    return grouped(wanted or at_hand, asked.systems)


def _point(own: Inputs) -> Point:
    listing, settings = own.tested.listing, own.settings
    system, trials = score_all(own)[0], listing.by_speaker()
    weights = engine.weights_for(trials, settings)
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
