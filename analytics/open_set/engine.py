"""The open-set engine: from a run's vectors to every table of its results."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.analytics import backends
from evalstore.analytics.arrays import Doubles, normalised
from evalstore.analytics.backends.base import Backend
from evalstore.analytics.open_set import pairs
from evalstore.analytics.open_set.coverage import option
from evalstore.analytics.open_set.inputs import Inputs
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.scoring import Vectors, best_candidates
from evalstore.analytics.workspace import Workspace, workspace
from evalstore.errors import EvalstoreError
from evalstore.progress import bar
from evalstore.schema.rows import fetch, registered, with_constants
from evalstore.schema.vectors import as_matrix

_DET_POINTS = 80


@dataclass(frozen=True)
class _Cell:
    """One model at one length and enrolment count."""

    key: dict[str, object]
    probe_rows: NDArray[np.intp]
    centroids: Vectors
    backend: Backend | None

    def probes(self, raw: NDArray[np.float32]) -> Doubles:
        """Vectors whose products with the centroids are scores. A failed probe's is zero."""
        unit = normalised(raw)
        if self.backend is None:
            return unit
        factors = self.backend.sides(unit).as_factors(left=True)
        factors[~unit.any(axis=1)] = 0
        return factors


def evaluate(inputs: Inputs) -> dict[str, pa.Table]:
    """The run's rows for each of the store's tables."""
    protocol = inputs.protocol
    with workspace() as space, bar(len(inputs.vectors) + 2, "Evaluating", "step") as progress:
        cells = score(space, inputs, progress.update)
        _decide(space, protocol)
        progress.update()

        if protocol.rules:
            for model in inputs.vectors:
                _measure_pairs(space, model, cells[model], inputs)
        _summarise(space)
        return space.results()


def score(
    space: Workspace, inputs: Inputs, after_each: Callable[[], object] = lambda: None
) -> dict[str, list[_Cell]]:
    """Fill the tables that the views decide from."""
    _add_settings(space, inputs)
    cells = {}
    for model in inputs.vectors:
        cells[model] = _cells(space, model, inputs)
        _score(space, model, cells[model], inputs)
        after_each()
    return cells


def _add_settings(space: Workspace, inputs: Inputs) -> None:
    p = inputs.protocol
    settings = {
        "standing": p.standing,
        "held_out": p.held_out,
        "rules": list(p.rules),
        "target_far": p.far,
        "fixed_threshold": p.fixed_threshold,
        "raw_centroids": p.raw_centroids,
        "n_probes": p.probes,
        "splits": p.splits,
        "resamples": p.resamples,
        "seed": p.seed,
    }
    cells = [{"seconds": s, "n_enroll": n} for s in p.seconds or () for n in p.enroll or ()]
    space.add("open_set_settings", pa.Table.from_pylist([settings | inputs.supply]))
    space.add("run_inputs", inputs.models)
    space.add("run_cells", pa.Table.from_pylist(cells))
    space.add("run_speakers", inputs.speakers)
    space.add("run_windows", inputs.windows)


def _cells(space: Workspace, model: str, inputs: Inputs) -> list[_Cell]:
    """Has the ``centroids`` view average the model's enrolments."""
    fitted = _fit_backends(model, inputs)
    raw, windows = inputs.vectors[model], inputs.windows
    is_probe = windows["role"].to_numpy() == "probe"
    usable = ~is_probe & raw.any(axis=1)
    enrolments = {
        "model": pa.repeat(model, int(usable.sum())),
        "window_id": windows["window_id"].filter(usable),
        "vector": pa.FixedSizeListArray.from_arrays(raw[usable].ravel(), raw.shape[1]),
    }
    with registered(space.con, "enrolments", pa.table(enrolments)):
        space.con.execute("create or replace table embeddings as from enrolments")
    found = (
        space.con.sql("select seconds, n_enroll, speaker_no, centroid from centroids")
        .to_arrow_table()
        .sort_by("speaker_no")
    )
    centroids = Vectors(
        as_matrix(found["centroid"], raw.shape[1]).astype(np.float64, copy=False),
        found["speaker_no"].to_numpy(),
    )
    return [
        _Cell(
            {"model": model, "seconds": seconds, "n_enroll": n_enroll},
            np.flatnonzero(is_probe & (windows["seconds"].to_numpy() == seconds)),
            _as_gallery(
                centroids.where(
                    (found["seconds"].to_numpy() == seconds)
                    & (found["n_enroll"].to_numpy() == n_enroll)
                ),
                fitted.get(seconds),
            ),
            fitted.get(seconds),
        )
        for seconds in inputs.protocol.seconds or ()
        for n_enroll in inputs.protocol.enroll or ()
    ]


def _fit_backends(model: str, inputs: Inputs) -> dict[float, Backend]:
    """One for each length, unless it is the cosine. PLDA's projection replaces the vectors."""
    p, raw, fitted = inputs.protocol, inputs.vectors[model], {}
    for seconds in (p.seconds or ()) if inputs.training else ():
        training = inputs.training.pop((model, seconds))
        backend = fitted[seconds] = backends.fit(p.backend, training, top_n=p.top_n, lda=p.lda)
        inputs.notes.append(f"{model} at --seconds {option([seconds])}: {backend.recipe}.")
        if not backend.rests_on_cosines:
            rows = inputs.windows["seconds"].to_numpy() == seconds
            unit = backend.project(raw[rows])
            raw[rows] = np.pad(unit, [(0, 0), (0, raw.shape[1] - unit.shape[1])])
    return fitted


def _as_gallery(centroids: Vectors, backend: Backend | None) -> Vectors:
    if backend is None:
        return centroids
    return Vectors(backend.sides(centroids.unit).as_factors(left=False), centroids.speaker_no)


def _by_speaker(inputs: Inputs, column: str) -> NDArray[np.generic]:
    """A column of the dealt speakers, with a row per speaker number and a column per split."""
    values: NDArray[np.generic] = inputs.speakers[column].to_numpy()
    return values.reshape(inputs.protocol.splits, -1).T


def _score(space: Workspace, model: str, cells: list[_Cell], inputs: Inputs) -> None:
    enrolled = _by_speaker(inputs, "enrolled").astype(bool)
    scored = []
    for cell in cells:
        probes = cell.probes(inputs.vectors[model][cell.probe_rows])
        candidates, scores = best_candidates(probes, cell.centroids, enrolled)
        rows = inputs.windows.select(["window_id", "speaker_no"]).take(cell.probe_rows)
        scored.append(
            with_constants(rows, **cell.key)
            .append_column("candidates", candidates)
            .append_column("scores", scores)
        )
    space.add("probe_scores", pa.concat_tables(scored))


def choose_rules(space: Workspace) -> None:
    space.freeze("development_scores")
    space.freeze("rule_grid")
    space.keep("run_rules", "rule_choice")


def _decide(space: Workspace, protocol: Protocol) -> None:
    choose_rules(space)
    for lacking in fetch(
        space.con,
        "select model from run_models join run_cells using (run) left join run_rules "
        "using (run, model, seconds, n_enroll) group by model, seconds, n_enroll "
        "having count(rule) < $expected",
        expected=protocol.splits * len(protocol.rules),
    ):
        raise EvalstoreError(
            f"Model {lacking['model']} failed on so many windows that no rule can be chosen; "
            "embedding_failures has the reasons. Leave it out with --models."
        )
    space.keep("open_set_results", "open_set_rates")


def _measure_pairs(space: Workspace, model: str, cells: list[_Cell], inputs: Inputs) -> None:
    protocol = inputs.protocol
    enrolled = _by_speaker(inputs, "enrolled")[:, 0].astype(bool)
    tested = _by_speaker(inputs, "part")[:, 0] == "test"
    speaker_no = inputs.windows["speaker_no"].to_numpy()
    thresholds = {
        row["seconds"]: row["threshold"]
        for row in fetch(
            space.con,
            "select seconds, threshold from run_rules "
            "where model = $model and n_enroll = $n_enroll and split = 0 and rule = $rule",
            model=model,
            n_enroll=max(protocol.enroll or ()),
            rule=protocol.deployed_rule,
        )
    }
    curves, rivals = [], []
    for cell in cells:
        rows = cell.probe_rows[tested[speaker_no[cell.probe_rows]]]
        probes = Vectors(cell.probes(inputs.vectors[model][rows]), speaker_no[rows])
        gallery = cell.centroids.where(enrolled[cell.centroids.speaker_no])
        most = cell.key["n_enroll"] == max(protocol.enroll or ())
        threshold = thresholds.get(cell.key["seconds"]) if most else None
        roc, counts = pairs.measure(probes, enrolled[probes.speaker_no], gallery, threshold)
        if roc:
            shown = roc.thinned(_DET_POINTS)
            points = {"false_match_rates": shown.false_match, "miss_rates": shown.miss}
            curves.append(cell.key | points | {"eer": roc.eer()})
        if counts is not None:
            rivals.append(with_constants(counts, **cell.key))
    if curves:
        space.add("pair_curves", pa.Table.from_pylist(curves))
    if rivals:
        space.add("rival_counts", pa.concat_tables(rivals), rule=protocol.deployed_rule)


def _summarise(space: Workspace) -> None:
    space.freeze("speaker_results")
    space.compute("open_set_summary")
    space.compute("paired_tests", "run_comparisons")
    space.compute("slices", "run_breakdowns")
    space.compute("sessions", "run_breakdowns")
    space.compute("gallery_growth")
