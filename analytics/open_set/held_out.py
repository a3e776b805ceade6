"""The engine of protocols that deal speakers into roles: from vectors to every table of results."""

from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from evalstore.analytics.open_set import pairs
from evalstore.analytics.open_set.cells import RunCell, describe_run, too_many_failures, visit_cells
from evalstore.analytics.open_set.inputs import Inputs
from evalstore.analytics.open_set.leave_one_out.cell import Flags
from evalstore.analytics.open_set.leave_one_out.figures import Figures
from evalstore.analytics.open_set.leave_one_out.search import from_best_three
from evalstore.analytics.open_set.ranking import Ranking
from evalstore.analytics.open_set.split_rules import RULE_COLUMNS, in_every_split
from evalstore.analytics.queries import query
from evalstore.analytics.scoring import Candidates, best_candidates
from evalstore.analytics.workspace import Workspace, workspace
from evalstore.progress import bar
from evalstore.schema.rows import Row, registered, with_constants

_DET_POINTS = 80
_CELL = ("model", "seconds", "n_enroll")


class _Scorer:
    """Collects the cells' rows until a batch is stored, which saves small runs many statements."""

    def __init__(self, space: Workspace, inputs: Inputs) -> None:
        self._space, self._inputs, self._keys = space, inputs, inputs.speaker_keys()
        self._parts: dict[str, list[pa.Table]] = defaultdict(list)
        speakers, splits = inputs.speakers, inputs.protocol.splits
        # A row per speaker number and a column per split.
        self._enrolled: Flags = speakers["enrolled"].to_numpy().reshape(splits, -1).T
        self._tested: Flags = pc.equal(speakers["part"], "test").to_numpy().reshape(splits, -1).T

    def search(self, cell: RunCell) -> Candidates:
        return best_candidates(cell.probes.unit, cell.centroids, self._enrolled)

    def left_out_in_turn(self, cell: RunCell, found: Candidates) -> Figures:
        """For the ranking."""
        protocol, whole = self._inputs.protocol, cell.left_out_in_turn(self._keys)
        figures, splits = Figures(whole, None, protocol.resamples, protocol.seed), self._enrolled
        # Then the candidates come from all speakers, and no two of them are enough for all splits.
        holds_three = (splits.any(axis=1) & ~splits.all(axis=1)).all()
        if holds_three and whole.size == len(cell.centroids.unit) > 2:
            figures.matches = from_best_three(whole, found) or figures.matches
        return figures

    def decide(self, cell: RunCell, found: Candidates, carried: Sequence[Row] = ()) -> list[Row]:
        """Its rules and rates in every split."""
        probes = self._inputs.windows.select(["window_id", "speaker_no"]).take(cell.probe_rows)
        scored = probes.append_column("candidates", found[0]).append_column("scores", found[1])
        self._add("probe_scores", scored, cell.key)
        roles = self._enrolled, self._tested
        rows = in_every_split(self._inputs.protocol, cell.probes.speaker_no, found, roles, carried)
        if rows:
            table = pa.Table.from_pylist(rows).sort_by(
                [("split", "ascending"), ("rule", "ascending")]
            )
            self._add("run_rules", table.select(["split", *RULE_COLUMNS]), cell.key)
            self._add("open_set_results", table.drop_columns("too_few"), cell.key)
        return rows

    def measure_pairs(self, cell: RunCell, rules: list[Row]) -> None:
        protocol, threshold = self._inputs.protocol, None
        enrolled, rule = self._enrolled[:, 0], protocol.deployed_rule
        if cell.key["n_enroll"] == max(protocol.enroll or ()):
            first = {row["rule"]: row["threshold"] for row in rules if row["split"] == 0}
            threshold = first.get(rule)
        probes = cell.probes.where(self._tested[cell.probes.speaker_no, 0])
        gallery = cell.centroids.where(enrolled[cell.centroids.speaker_no])
        roc, counts = pairs.measure(probes, enrolled[probes.speaker_no], gallery, threshold)
        if roc:
            shown = roc.thinned(_DET_POINTS)
            curve = {"false_match_rates": shown.false_match, "miss_rates": shown.miss}
            self._add("pair_curves", pa.Table.from_pylist([curve | {"eer": roc.eer()}]), cell.key)
        if counts is not None:
            self._add("rival_counts", counts, cell.key | {"rule": rule})

    def store(self) -> None:
        """The batch's rows, and its summary."""
        for table, parts in self._parts.items():
            self._space.add(table, pa.concat_tables(parts, promote_options="permissive"))
        self._parts.clear()
        self._space.compute("open_set_summary")

    def _add(self, table: str, rows: pa.Table, constants: Row) -> None:
        self._parts[table].append(with_constants(rows, **constants))


def evaluate(inputs: Inputs) -> dict[str, pa.Table]:
    """The run's rows for each of the store's tables."""
    protocol, ranking = inputs.protocol, Ranking(inputs)
    by_speaker: list[pa.Table] = []

    def visit(cell: RunCell) -> None:
        found = scorer.search(cell)
        rules = scorer.decide(cell, found)
        if len(rules) < protocol.splits * len(protocol.rules):
            raise too_many_failures(cell.key["model"])
        if protocol.rules:
            scorer.measure_pairs(cell, rules)
        if protocol.rules and len(inputs.vectors) > 1:
            ranking.add(cell.key, scorer.left_out_in_turn(cell, found))
        progress.update()

    def after_batch() -> None:
        scorer.store()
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
    carried = defaultdict(list)
    for row in clean_rules.to_pylist():
        # Under another name, a carried rule goes through the same views beside the new one.
        rule = {key: row[key] for key in ("split", *RULE_COLUMNS)}
        carried[tuple(row[key] for key in _CELL)].append(rule | {"rule": f"carried {row['rule']}"})

    def visit(cell: RunCell) -> None:
        scorer.decide(cell, scorer.search(cell), carried[tuple(cell.key[key] for key in _CELL)])

    with workspace() as space:
        describe_run(space, inputs)
        scorer = _Scorer(space, inputs)
        visit_cells(space, inputs, visit, scorer.store)
        return space.con.sql(query("robustness_results")).to_arrow_table()
