"""The engine of protocols that deal speakers into roles: from vectors to every table of results."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.analytics.open_set import pairs
from evalstore.analytics.open_set.cells import RunCell, cells, describe_run, too_many_failures
from evalstore.analytics.open_set.inputs import Inputs
from evalstore.analytics.open_set.leave_one_out.figures import Figures
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.open_set.ranking import Ranking
from evalstore.analytics.queries import query
from evalstore.analytics.scoring import best_candidates
from evalstore.analytics.workspace import Workspace, workspace
from evalstore.progress import bar
from evalstore.schema.rows import fetch, registered, with_constants

_DET_POINTS = 80


def evaluate(inputs: Inputs) -> dict[str, pa.Table]:
    """The run's rows for each of the store's tables."""
    protocol = inputs.protocol
    with workspace() as space, bar(2 * len(inputs.vectors), "Evaluating", "step") as progress:
        describe_run(space, inputs)
        scored = []
        for model in inputs.vectors:
            scored.append(_score(space, model, inputs))
            progress.update()
        _decide(space, protocol)

        ranking, keys = Ranking(inputs), inputs.speaker_keys()
        for own in scored if protocol.rules else ():
            for cell in own:
                _measure_pairs(space, cell, inputs)
                if len(scored) > 1:
                    whole = cell.left_out_in_turn(keys)
                    ranking.add(cell.key, Figures(whole, None, protocol.resamples, protocol.seed))
            progress.update()
        ranking.store(space)
        _summarise(space, protocol)
        return space.results()


def under_condition(inputs: Inputs, clean_rules: pa.Table) -> pa.Table:
    """Figures with the clean rules carried over, and with rules chosen again."""
    with workspace() as space:
        describe_run(space, inputs)
        for model in inputs.vectors:
            _score(space, model, inputs)
        _choose_rules(space)
        # Under another name, a carried rule goes through the same views beside the new one.
        with registered(space.con, "clean_rules", clean_rules):
            space.con.execute(
                "insert into run_rules by name select * replace ('carried ' || rule as rule) "
                "from clean_rules semi join run_cells using (seconds, n_enroll)"
            )
        space.keep("open_set_results", "open_set_rates")
        space.compute("open_set_summary")
        return space.con.sql(query("robustness_results")).to_arrow_table()


def _by_speaker(inputs: Inputs, column: str) -> NDArray[np.generic]:
    """A column of the dealt speakers, with a row per speaker number and a column per split."""
    values: NDArray[np.generic] = inputs.speakers[column].to_numpy()
    return values.reshape(inputs.protocol.splits, -1).T


def _score(space: Workspace, model: str, inputs: Inputs) -> list[RunCell]:
    enrolled = _by_speaker(inputs, "enrolled").astype(bool)
    own, scored = list(cells(space, inputs, model, inputs.protocol.backend, model)), []
    for cell in own:
        candidates, scores = best_candidates(cell.probes().unit, cell.centroids, enrolled)
        rows = inputs.windows.select(["window_id", "speaker_no"]).take(cell.probe_rows)
        scored.append(
            with_constants(rows, **cell.key)
            .append_column("candidates", candidates)
            .append_column("scores", scores)
        )
    space.add("probe_scores", pa.concat_tables(scored))
    return own


def _choose_rules(space: Workspace) -> None:
    space.freeze("development_scores")
    space.freeze("rule_grid")
    space.keep("run_rules", "rule_choice")


def _decide(space: Workspace, protocol: Protocol) -> None:
    _choose_rules(space)
    for lacking in fetch(
        space.con,
        "select model from run_models join run_cells using (run) left join run_rules "
        "using (run, model, seconds, n_enroll) group by model, seconds, n_enroll "
        "having count(rule) < $expected",
        expected=protocol.splits * len(protocol.rules),
    ):
        raise too_many_failures(lacking["model"])
    space.keep("open_set_results", "open_set_rates")


def _measure_pairs(space: Workspace, cell: RunCell, inputs: Inputs) -> None:
    protocol = inputs.protocol
    enrolled = _by_speaker(inputs, "enrolled")[:, 0].astype(bool)
    tested = _by_speaker(inputs, "part")[:, 0] == "test"
    threshold = None
    if cell.key["n_enroll"] == max(protocol.enroll or ()):
        for row in fetch(
            space.con,
            "select threshold from run_rules where model = $model and seconds = $seconds "
            "and n_enroll = $n_enroll and split = 0 and rule = $rule",
            rule=protocol.deployed_rule,
            **cell.key,
        ):
            threshold = row["threshold"]
    probes = cell.probes()
    probes = probes.where(tested[probes.speaker_no])
    gallery = cell.centroids.where(enrolled[cell.centroids.speaker_no])
    roc, counts = pairs.measure(probes, enrolled[probes.speaker_no], gallery, threshold)
    if roc:
        shown = roc.thinned(_DET_POINTS)
        points = {"false_match_rates": shown.false_match, "miss_rates": shown.miss}
        space.add_rows("pair_curves", [cell.key | points | {"eer": roc.eer()}])
    if counts is not None:
        space.add("rival_counts", counts, rule=protocol.deployed_rule, **cell.key)


def _summarise(space: Workspace, protocol: Protocol) -> None:
    space.freeze("speaker_results")
    space.compute("open_set_summary")
    if protocol.study_test:
        space.compute("study_test", "run_comparisons")
    space.compute("slices", "run_breakdowns")
    space.compute("sessions", "run_breakdowns")
    space.compute("gallery_growth")
