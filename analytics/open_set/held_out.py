"""The engine of protocols that deal speakers into roles: from vectors to every table of results."""

from concurrent.futures import Executor

import pyarrow as pa
import pyarrow.compute as pc

from evalstore.analytics.open_set import pairs
from evalstore.analytics.open_set.cells import RunCell, describe_run, too_many_failures, visit_cells
from evalstore.analytics.open_set.inputs import Inputs
from evalstore.analytics.open_set.leave_one_out.cell import Cell, Flags
from evalstore.analytics.open_set.leave_one_out.figures import Figures
from evalstore.analytics.open_set.leave_one_out.search import Matches, from_best_three, search
from evalstore.analytics.open_set.ranking import Ranking
from evalstore.analytics.queries import query
from evalstore.analytics.roc import Roc
from evalstore.analytics.scoring import Candidates, best_candidates
from evalstore.analytics.threads import background, in_threads
from evalstore.analytics.workspace import Workspace, workspace
from evalstore.progress import bar
from evalstore.schema.rows import Row, registered, with_constants

_DET_POINTS = 80
_CELL = "(model, seconds, n_enroll)"

_Pairs = tuple[Roc | None, pa.Table | None]


class _Scorer:
    """Collects the cells' scores, and has the views decide on a whole batch of them."""

    def __init__(self, space: Workspace, inputs: Inputs) -> None:
        self._space, self._inputs, self._keys = space, inputs, inputs.speaker_keys()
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
        return found

    def left_out_in_turn(self, cell: RunCell, found: Candidates) -> tuple[Cell, Matches]:
        """For the ranking."""
        whole, matches, splits = cell.left_out_in_turn(self._keys), None, self._enrolled
        # Then the candidates come from all speakers, and no two of them are enough for all splits.
        holds_three = (splits.any(axis=1) & ~splits.all(axis=1)).all()
        if holds_three and whole.size == len(cell.centroids.unit) > 2:
            matches = from_best_three(whole, found)
        return whole, matches or search(whole)

    def choose_rules(self, carried: pa.Table | None = None) -> None:
        """For the batch's cells in every split."""
        space = self._space
        space.add("probe_scores", pa.concat_tables(self._scores))
        self._scores = []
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

    def thresholds(self, cells: list[RunCell]) -> list[float | None]:
        """Each cell's under the deployed rule in split 0. All of its rules must exist."""
        protocol = self._inputs.protocol
        found = self._space.con.execute(
            "select model, seconds, n_enroll, any_value(threshold) filter (split = 0 and rule = ?) "
            "from run_rules group by all having count(*) >= ?",
            [protocol.deployed_rule, protocol.splits * len(protocol.rules)],
        ).fetchall()
        chosen = {row[:3]: row[3] for row in found}
        for cell in cells:
            if (*cell.key.values(),) not in chosen:
                raise too_many_failures(cell.key["model"])
        return [chosen[*cell.key.values()] for cell in cells]

    def measure_pairs(self, cell: RunCell, threshold: float | None) -> _Pairs:
        enrolled = self._enrolled[:, 0]
        probes = cell.probes.where(self._tested[cell.probes.speaker_no, 0])
        gallery = cell.centroids.where(enrolled[cell.centroids.speaker_no])
        return pairs.measure(probes, enrolled[probes.speaker_no], gallery, threshold)

    def store_pairs(self, cell: RunCell, roc: Roc | None, counts: pa.Table | None) -> None:
        if roc:
            shown = roc.thinned(_DET_POINTS)
            curve = {"false_match_rates": shown.false_match, "miss_rates": shown.miss}
            self._space.add_rows("pair_curves", [cell.key | curve | {"eer": roc.eer()}])
        if counts is not None:
            rule = self._inputs.protocol.deployed_rule
            self._space.add("rival_counts", counts, rule=rule, **cell.key)


def evaluate(inputs: Inputs) -> dict[str, pa.Table]:
    """The run's rows for each of the store's tables."""
    protocol, ranking = inputs.protocol, Ranking(inputs)
    batch: list[tuple[RunCell, Candidates]] = []
    by_speaker: list[pa.Table] = []

    def visit(cell: RunCell) -> None:
        found = scorer.search(cell)
        if protocol.rules:
            batch.append((cell, found))
        progress.update()

    def resample(searched: tuple[Row, Cell, Matches]) -> None:
        key, cell, matches = searched
        ranking.add(key, Figures(cell, None, protocol.resamples, protocol.seed, matches))

    def rank() -> None:
        if len(inputs.vectors) > 1:
            searched = [(cell.key, *scorer.left_out_in_turn(cell, found)) for cell, found in batch]
            in_threads(resample, searched)

    def decide(pool: Executor) -> None:
        """The views decide while the pool ranks the models and counts pairs."""
        cells, most = [cell for cell, _ in batch], max(protocol.enroll or ())
        ranked = pool.submit(rank)
        # Only at the most enrolments are rivals counted, which takes the threshold.
        measured = [
            (cell, pool.submit(scorer.measure_pairs, cell, None))
            for cell in cells
            if cell.key["n_enroll"] < most
        ]
        scorer.choose_rules()
        measured += [
            (cell, pool.submit(scorer.measure_pairs, cell, threshold))
            for cell, threshold in zip(cells, scorer.thresholds(cells), strict=True)
            if cell.key["n_enroll"] == most
        ]
        space.keep("open_set_results", "open_set_rates")
        space.compute("slices", "run_breakdowns")
        space.compute("sessions", "run_breakdowns")
        ranked.result()
        for cell, future in measured:
            scorer.store_pairs(cell, *future.result())

    def after_batch() -> None:
        with background() as pool:
            decide(pool)
        batch.clear()
        space.compute("open_set_summary")
        space.compute("gallery_growth")
        if protocol.study_test:
            by_speaker.append(space.con.sql("from speaker_results").to_arrow_table())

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
        scorer.choose_rules(clean_rules)
        space.keep("open_set_results", "open_set_rates")
        space.compute("open_set_summary")

    with workspace() as space:
        describe_run(space, inputs)
        scorer = _Scorer(space, inputs)
        visit_cells(space, inputs, scorer.search, after_batch)
        return space.con.sql(query("robustness_results")).to_arrow_table()
