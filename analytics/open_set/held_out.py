"""The engine of protocols that deal speakers into roles: from vectors to every table of results."""

import pyarrow as pa
import pyarrow.compute as pc

from evalstore.analytics.open_set import pairs
from evalstore.analytics.open_set.cells import RunCell, describe_run, too_many_failures, visit_cells
from evalstore.analytics.open_set.inputs import Inputs
from evalstore.analytics.open_set.leave_one_out.cell import Flags
from evalstore.analytics.open_set.leave_one_out.figures import Figures
from evalstore.analytics.open_set.leave_one_out.search import from_best_three
from evalstore.analytics.open_set.ranking import Ranking
from evalstore.analytics.queries import query
from evalstore.analytics.scoring import Candidates, best_candidates
from evalstore.analytics.workspace import Workspace, workspace
from evalstore.progress import bar
from evalstore.schema.rows import fetch, registered, with_constants

_DET_POINTS = 80
_CELL = "(model, seconds, n_enroll)"


class _Scorer:
    """Collects the cells' scores, and has the views decide on a whole batch of them."""

    def __init__(self, space: Workspace, inputs: Inputs) -> None:
        self._space, self._inputs, self._keys = space, inputs, inputs.speaker_keys()
        self._cells: list[RunCell] = []
        self._scores: list[pa.Table] = []
        speakers, splits = inputs.speakers, inputs.protocol.splits
        # A row per speaker number and a column per split.
        self._enrolled: Flags = speakers["enrolled"].to_numpy().reshape(splits, -1).T
        self._tested: Flags = pc.equal(speakers["part"], "test").to_numpy().reshape(splits, -1).T

    def search(self, cell: RunCell) -> Candidates:
        found = best_candidates(cell.probes.unit, cell.centroids, self._enrolled)
        probes = self._inputs.windows.select(["window_id", "speaker_no"]).take(cell.probe_rows)
        scored = probes.append_column("candidates", found[0]).append_column("scores", found[1])
        self._scores.append(with_constants(scored, **cell.key))
        self._cells.append(cell)
        return found

    def left_out_in_turn(self, cell: RunCell, found: Candidates) -> Figures:
        """For the ranking."""
        protocol, whole = self._inputs.protocol, cell.left_out_in_turn(self._keys)
        matches, splits = None, self._enrolled
        # Then the candidates come from all speakers, and no two of them are enough for all splits.
        holds_three = (splits.any(axis=1) & ~splits.all(axis=1)).all()
        if holds_three and whole.size == len(cell.centroids.unit) > 2:
            matches = from_best_three(whole, found)
        return Figures(whole, None, protocol.resamples, protocol.seed, matches)

    def decide(self, carried: pa.Table | None = None) -> list[RunCell]:
        """The rules and rates of the batch's cells in every split. Gives those cells."""
        space, batch = self._space, self._cells
        space.add("probe_scores", pa.concat_tables(self._scores))
        self._cells, self._scores = [], []
        with space.frozen("development_scores"), space.frozen("rule_grid"):
            # Rule fixed needs no scores, so the view has it for the other batches too.
            space.keep("run_rules", f"rule_choice semi join probe_scores using {_CELL}")
        if carried is not None:
            # Under another name, a carried rule goes through the same views beside the new one.
            with registered(space.con, "clean_rules", carried):
                space.con.execute(
                    "insert into run_rules by name select * replace ('carried ' || rule as rule) "
                    f"from clean_rules semi join probe_scores using {_CELL}"
                )
        space.keep("open_set_results", "open_set_rates")
        return batch

    def measure_pairs(self, cell: RunCell) -> None:
        protocol, space, threshold = self._inputs.protocol, self._space, None
        enrolled, rule = self._enrolled[:, 0], protocol.deployed_rule
        sql = "from run_rules where model = $model and seconds = $seconds and n_enroll = $n_enroll"
        rules = fetch(space.con, sql, **cell.key)
        if len(rules) < protocol.splits * len(protocol.rules):
            raise too_many_failures(cell.key["model"])
        if cell.key["n_enroll"] == max(protocol.enroll or ()):
            threshold = {row["rule"]: row["threshold"] for row in rules if not row["split"]}.get(
                rule
            )
        probes = cell.probes.where(self._tested[cell.probes.speaker_no, 0])
        gallery = cell.centroids.where(enrolled[cell.centroids.speaker_no])
        roc, counts = pairs.measure(probes, enrolled[probes.speaker_no], gallery, threshold)
        if roc:
            shown = roc.thinned(_DET_POINTS)
            curve = {"false_match_rates": shown.false_match, "miss_rates": shown.miss}
            space.add_rows("pair_curves", [cell.key | curve | {"eer": roc.eer()}])
        if counts is not None:
            space.add("rival_counts", counts, rule=rule, **cell.key)


def evaluate(inputs: Inputs) -> dict[str, pa.Table]:
    """The run's rows for each of the store's tables."""
    protocol, ranking = inputs.protocol, Ranking(inputs)
    by_speaker: list[pa.Table] = []

    def visit(cell: RunCell) -> None:
        found = scorer.search(cell)
        if protocol.rules and len(inputs.vectors) > 1:
            ranking.add(cell.key, scorer.left_out_in_turn(cell, found))
        progress.update()

    def after_batch() -> None:
        for cell in scorer.decide():
            if protocol.rules:
                scorer.measure_pairs(cell)
        with space.frozen("speaker_results"):
            space.compute("open_set_summary")
            space.compute("slices", "run_breakdowns")
            space.compute("sessions", "run_breakdowns")
            space.compute("gallery_growth")
            if protocol.study_test:
                by_speaker.append(space.con.table("speaker_results").to_arrow_table())

    with workspace() as space, bar(inputs.cell_count(), "Evaluating", "cell") as progress:
        describe_run(space, inputs)
        scorer = _Scorer(space, inputs)
        visit_cells(space, inputs, visit, after_batch)
        ranking.store(space)
        if protocol.study_test:
            # By now the view sees only the last batch.
            space.con.execute("drop view temp.main.speaker_results")
            with registered(space.con, "speaker_results", pa.concat_tables(by_speaker)):
                space.compute("study_test", "run_comparisons")
        return space.results()


def under_condition(inputs: Inputs, clean_rules: pa.Table) -> pa.Table:
    """Figures with the clean rules carried over, and with rules chosen again."""

    def after_batch() -> None:
        scorer.decide(clean_rules)
        space.compute("open_set_summary")

    with workspace() as space:
        describe_run(space, inputs)
        scorer = _Scorer(space, inputs)
        visit_cells(space, inputs, scorer.search, after_batch)
        return space.con.sql(query("robustness_results")).to_arrow_table()
