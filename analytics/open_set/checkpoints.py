"""A run's inputs, with one checkpoint for each series. Only one at a time is in memory."""

from dataclasses import replace

from evalstore.analytics.open_set import coverage, inputs
from evalstore.analytics.open_set.cells import cells, describe_run
from evalstore.analytics.open_set.inputs import Inputs
from evalstore.analytics.open_set.leave_one_out.figures import Figures
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.series import Curves, Point, store_free
from evalstore.analytics.workspace import Workspace, workspace
from evalstore.etl.vectors.stored import Stored
from evalstore.progress import bar
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.rows import column


def gather(con: Connection, asked: Protocol, lineage: Lineage) -> tuple[Inputs, Curves]:
    protocol, notes = coverage.resolve(con, asked)
    curves = Curves(_points(con, protocol) if protocol.checkpoints else {})
    narrowed = replace(
        protocol,
        models=curves.narrowed(protocol.models or ()),
        baseline=curves.chosen(protocol.baseline or ""),
    )
    for name in (*(asked.models or ()), protocol.baseline or ""):
        curves.require_chosen(name, narrowed.models or ())
    found = inputs.gather(con, narrowed, notes, lineage)
    for model in curves.passed_over:
        lineage.add_checkpoint(model, protocol.corpus or ())
    return replace(found, given_baseline=asked.baseline and narrowed.baseline), curves


def _points(con: Connection, protocol: Protocol) -> dict[str, Point]:
    """Mean DIR by the cosine, at the headline's length and the most enrolments."""
    # The windows are chosen under one name. One that diverged has no vectors, and would be refused.
    sql = "select mode(model) from embeddings where model in $names"
    first = column(con, sql, names=list(protocol.checkpoints))[0] or protocol.checkpoints[0]
    seconds = coverage.headline(protocol.seconds or ())
    alone = replace(protocol, models=(first,), backend="cosine", other_backends=())
    whole = inputs.gather(con, alone, [], lineage := Lineage(con))
    shared = replace(
        whole,
        protocol=replace(alone, seconds=(seconds,), enroll=(max(protocol.enroll or ()),)),
        windows=whole.windows.filter(whole.windows["seconds"].to_numpy() == seconds),
    )
    vectors = Stored.of_models(con, lineage, protocol.checkpoints, shared.windows["window_id"])
    for name in vectors:
        lineage.add_checkpoint(name, protocol.corpus or ())
    points = {}
    with (
        store_free(con, lineage),
        workspace() as space,
        bar(len(vectors), "Series", "checkpoint") as progress,
    ):
        describe_run(space, shared)
        for name, stored in vectors.items():
            points[name] = _point(space, replace(shared, vectors={first: stored}), name)
            progress.update()
    return points


def _point(space: Workspace, own: Inputs, name: str) -> Point:
    protocol, [model] = own.protocol, own.vectors
    [seconds] = protocol.seconds or ()
    (cell,) = cells(space, own, model, "cosine", name, seconds)
    left_out = cell.left_out_in_turn(own.speaker_keys())
    figures = Figures(left_out, protocol.gallery_size, protocol.resamples, protocol.seed)
    estimate = figures.estimates(protocol.far)["mean_dir"]
    row = {"seconds": seconds, "n_enroll": cell.key["n_enroll"], "rule": "combined"}
    return Point(row | {"metric": "mean_dir"} | estimate.as_row(), estimate)
