"""The engine of leave-one-out: from a run's vectors to every table of its results."""

import numpy as np
import pyarrow as pa

from evalstore.analytics.open_set.cells import RunCell, describe_run, too_many_failures, visit_cells
from evalstore.analytics.open_set.inputs import Inputs
from evalstore.analytics.open_set.leave_one_out import breakdowns
from evalstore.analytics.open_set.leave_one_out.cell import Row
from evalstore.analytics.open_set.leave_one_out.figures import TARGETS, Figures
from evalstore.analytics.open_set.leave_one_out.ladder import rungs
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.open_set.ranking import Ranking
from evalstore.analytics.open_set.selection import FEWEST_ENROLLED
from evalstore.analytics.workspace import Workspace, workspace
from evalstore.errors import EvalstoreError
from evalstore.progress import bar

_RATES = ("threshold", "dir", "dir_low", "dir_high", "far", "far_high")


def evaluate(inputs: Inputs) -> dict[str, pa.Table]:
    """The run's rows for each of the store's tables."""
    protocol, ranking, keys = inputs.protocol, Ranking(inputs), inputs.speaker_keys()

    def visit(cell: RunCell) -> None:
        whole = Figures(cell.left_out_in_turn(keys), None, protocol.resamples, protocol.seed)
        at_hand = whole.cell.size
        whole.score([*rungs(at_hand), protocol.gallery_size or at_hand], for_eer=True)
        headline = _at_headline_size(whole, protocol)
        if whole.cell.size < FEWEST_ENROLLED or not len(whole.searches().strangers):
            raise too_many_failures(cell.key["model"])
        points = _points(cell, headline, inputs)
        space.add("probe_scores", _candidates(cell, whole, inputs), **cell.key)
        space.add_rows("operating_points", [cell.key | row for row in points])
        _summarise(space, cell, whole, headline, points, protocol)
        ranking.add(cell.key, headline)
        if cell.key["n_enroll"] == max(protocol.enroll or ()):
            breakdowns.store(space, inputs, cell, whole, headline)
        progress.update()

    def after_batch() -> None:
        space.keep("run_rules", "rule_choice")
        space.keep("open_set_results", "open_set_rates")
        space.compute("sessions", "run_breakdowns")

    with workspace() as space, bar(inputs.cell_count(), "Evaluating", "cell") as progress:
        describe_run(space, inputs)
        visit_cells(space, inputs, visit, after_batch)
        ranking.store(space)
        return space.results()


def under_condition(inputs: Inputs, clean_rules: pa.Table) -> pa.Table:
    """In the gallery at hand: with the clean thresholds carried over, and chosen again."""
    carried = {
        (row["model"], row["seconds"], row["n_enroll"], row["rule"]): row["threshold"]
        for row in clean_rules.to_pylist()
    }
    protocol, keys = inputs.protocol, inputs.speaker_keys()
    rows: list[Row] = []

    def visit(cell: RunCell) -> None:
        whole = Figures(cell.left_out_in_turn(keys), None, protocol.resamples, protocol.seed)
        shared = cell.key | {"margin": 0.0, "top1": whole.cmc()[0]["rate"]}
        for rule in protocol.rules:
            choices = {
                "carried": whole.at_threshold(carried[*cell.key.values(), rule], rule),
                "again": whole.points([protocol.far], rules=[rule])[0],
            }
            rows.extend(
                shared | {"choice": choice} | _rates(point) | _counts(whole, point)
                for choice, point in choices.items()
            )

    with workspace() as space:
        describe_run(space, inputs)
        visit_cells(space, inputs, visit)
    return pa.Table.from_pylist(rows)


def _at_headline_size(whole: Figures, protocol: Protocol) -> Figures:
    size, at_hand = protocol.gallery_size, whole.cell.size
    if size is None or size == at_hand or not at_hand:
        return whole
    if size > (largest := max(rungs(at_hand))):
        raise EvalstoreError(
            f"--gallery-size {size} is too far from the {at_hand:,} speakers who can be enrolled. "
            f"Give at most {largest:,}, or add speakers."
        )
    return whole.with_headline(size)


def _points(cell: RunCell, headline: Figures, inputs: Inputs) -> list[Row]:
    protocol, at_hand = inputs.protocol, headline.cell.size
    most = cell.key["n_enroll"] == max(protocol.enroll or ())
    targets = [protocol.far, *protocol.other_fars, *TARGETS] if most else [protocol.far]
    return headline.points(targets, rungs(at_hand), protocol.rules)


def _candidates(cell: RunCell, whole: Figures, inputs: Inputs) -> pa.Table:
    """Each probe's best two rivals and its own speaker, in order. A rival wins a tie."""
    found, windows = whole.matches, inputs.windows.select(["window_id", "speaker_no"])
    scores = np.column_stack([found.first, found.second, found.own])
    numbers = np.column_stack([found.first_no, found.second_no, whole.cell.probes.speaker_no])
    order = np.argsort(-scores, axis=1, kind="stable")
    scores, numbers = np.take_along_axis(scores, order, 1), np.take_along_axis(numbers, order, 1)
    exists = np.isfinite(scores)
    offsets = np.concatenate([[0], exists.sum(axis=1).cumsum()]).astype(np.int32)
    return (
        windows.take(cell.probe_rows)
        .append_column("candidates", pa.ListArray.from_arrays(offsets, numbers[exists]))
        .append_column("scores", pa.ListArray.from_arrays(offsets, scores[exists]))
    )


def _summarise(
    space: Workspace,
    cell: RunCell,
    whole: Figures,
    headline: Figures,
    points: list[Row],
    protocol: Protocol,
) -> None:
    top1, counts = whole.cmc()[0], whole.counts()
    shared = cell.key | {
        "margin": 0.0,
        "top1": top1["rate"],
        "top1_low": top1["low"],
        "top1_high": top1["high"],
        "known_speakers": counts["known_speakers"],
        "unknown_speakers": counts["stranger_speakers"],
    }
    if pairs := whole.eer():
        roc, eer = pairs
        shared |= dict(
            zip(("eer", "eer_low", "eer_high"), (eer.value, *eer.interval()), strict=True)
        )
        curve = {"eer": eer.value, "false_match_rates": roc.false_match, "miss_rates": roc.miss}
        space.add_rows("pair_curves", [cell.key | curve])
    own = ("too_few", "gallery_size", "mean_dir", "mean_dir_low", "mean_dir_high")
    wanted = (headline.gallery_size, protocol.far, False)
    rows = []
    for point in points:
        if (point["gallery_size"], point["target_far"], point["promised"]) == wanted:
            row = shared | _rates(point) | _counts(whole, point) | {key: point[key] for key in own}
            if headline is whole:
                strangers = whole.searches(point["rule"]).strangers
                let_in = strangers.speaker[strangers.value >= point["threshold"]]
                row["accepted_speakers"] = len(np.unique(let_in))
            rows.append(row)
    space.add_rows("open_set_summary", rows)


def _rates(point: Row) -> Row:
    return {name: point[name] for name in ("rule", *_RATES, "misidentification")}


def _counts(whole: Figures, point: Row) -> Row:
    """Hits are counted only in the gallery at hand. At other sizes the rates are means."""
    counts = whole.counts()
    known, unknown = counts["known_probes"], counts["stranger_probes"]
    at_hand = point["gallery_size"] == whole.cell.size
    return {
        "known_probes": known,
        "unknown_probes": unknown,
        "identified": round(point["dir"] * known) if at_hand else None,
        "false_accepts": round((point["far"] or 0) * unknown) if at_hand else None,
    }
