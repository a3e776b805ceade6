"""A run's cells: each model's probes and centroids at one length and enrolment count."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalstore.analytics import backends
from evalstore.analytics.arrays import Doubles, Numbers, normalised
from evalstore.analytics.backends import stored
from evalstore.analytics.backends.base import Backend
from evalstore.analytics.open_set.coverage import option
from evalstore.analytics.open_set.inputs import Inputs
from evalstore.analytics.open_set.leave_one_out.cell import Cell
from evalstore.analytics.open_set.unit_rows import UnitRows
from evalstore.analytics.scoring import Vectors
from evalstore.analytics.workspace import Workspace
from evalstore.errors import EvalstoreError
from evalstore.schema.rows import Row, registered
from evalstore.schema.vectors import as_matrix

# Small runs go through SQL at once, since each statement takes a while to plan.
_BATCH_PROBES = 100_000


@dataclass(frozen=True)
class RunCell:
    """The products of a probe and a centroid are scores. A failed probe's vector is zero."""

    key: Row  # The model, seconds and n_enroll of its results.
    probe_rows: Numbers  # Each probe's row among the run's windows.
    probes: Vectors
    centroids: Vectors
    enrolled: NDArray[np.bool_]  # By speaker number: who has enrolment windows at this length.
    normalised: bool = False

    def left_out_in_turn(self, speaker_keys: Numbers) -> Cell:
        return Cell(self.probes, self.centroids, self.enrolled, speaker_keys, self.normalised)


def describe_run(space: Workspace, inputs: Inputs) -> None:
    """Fill the tables that say what the run is, which the views read."""
    p = inputs.protocol
    same = ("standing", "held_out", "fixed_threshold", "raw_centroids", "splits", "resamples")
    settings = {name: getattr(p, name) for name in (*same, "seed", "leave_one_out")} | {
        "rules": list(p.rules),
        "target_far": p.far,
        "n_probes": p.probes,
        "enroll_seconds": p.enroll_seconds,
        "paired_backends": p.fitted_backends if p.leave_one_out else [],
    }
    space.add_rows("open_set_settings", [settings | inputs.supply])
    space.add("run_inputs", inputs.models)
    space.add_rows(
        "run_cells",
        [{"seconds": s, "n_enroll": n} for s in p.seconds or () for n in p.enroll or ()],
    )
    space.add("run_speakers", inputs.speakers)
    space.add("run_windows", inputs.windows)
    if len(inputs.windows) > _BATCH_PROBES:
        space.spill()


def cells(
    space: Workspace, inputs: Inputs, model: str, backend: str, system: str, seconds: float
) -> Iterator[RunCell]:
    """One for each enrolment count. ``system`` is what the results are stored under."""
    windows = inputs.windows
    is_probe = pc.equal(windows["role"], "probe").to_numpy()
    here, speaker_no = windows["seconds"].to_numpy() == seconds, windows["speaker_no"].to_numpy()
    probe_rows, enrol_rows = np.flatnonzero(here & is_probe), np.flatnonzero(here & ~is_probe)
    fitted = _fit(inputs, model, backend, seconds)
    for table, rows in stored.tables([(model, seconds, fitted)] if fitted else []).items():
        space.add(table, rows)
    raw = inputs.vectors[model].read(probe_rows, enrol_rows)
    enrolments = _projected(raw.pop(), fitted)
    found = averaged(space, model, seconds, windows["window_id"].take(enrol_rows), enrolments)
    if fitted is None and len(probe_rows) > _BATCH_PROBES:
        unit = cast(Doubles, UnitRows(raw.pop()))
    else:
        unit = normalised(_projected(raw.pop(), fitted))
    probes = Vectors(fitted.probe_factors(unit) if fitted else unit, speaker_no[probe_rows])
    enrolled = np.bincount(speaker_no[enrol_rows], minlength=speaker_no.max() + 1) > 0
    for n_enroll in inputs.protocol.enroll or ():
        own = found.filter(found["n_enroll"].to_numpy() == n_enroll)
        unit = as_matrix(own["centroid"], enrolments.shape[1]).astype(np.float64, copy=False)
        gallery = fitted.gallery_factors(unit) if fitted else unit
        key = {"model": system, "seconds": seconds, "n_enroll": n_enroll}
        centroids = Vectors(gallery, own["speaker_no"].to_numpy())
        yield RunCell(key, probe_rows, probes, centroids, enrolled, backend in backends.NORMS)


def visit_cells(
    space: Workspace,
    inputs: Inputs,
    visit: Callable[[RunCell], object],
    after_batch: Callable[[], None] = lambda: None,
) -> None:
    """Every cell in turn. Memory holds one model at one length, and one batch of scores.

    ``after_batch`` finds in the workspace the rows per probe that were added since its last call.
    """
    probes = 0
    for system, seconds in product(inputs.systems(), inputs.protocol.seconds or ()):
        if probes >= _BATCH_PROBES:
            after_batch()
            space.set_aside("probe_scores", "rival_counts")
            probes = 0
        for cell in cells(space, inputs, *system, seconds):
            visit(cell)
            probes += len(cell.probe_rows)
            del cell  # Or its vectors would stay while the next are read.
    after_batch()


def too_many_failures(model: str) -> EvalstoreError:
    return EvalstoreError(
        f"Model {model} failed on so many windows that no rule can be chosen; "
        "embedding_failures has the reasons. Leave it out with --models."
    )


def averaged(
    space: Workspace, model: str, seconds: float, ids: pa.ChunkedArray, raw: NDArray[np.float32]
) -> pa.Table:
    """Has the ``centroids`` view average the enrolments."""
    usable = raw.any(axis=1)
    enrolments = {
        "model": pa.repeat(model, int(usable.sum())),
        "window_id": ids.filter(usable),
        "vector": pa.FixedSizeListArray.from_arrays(raw[usable].ravel(), raw.shape[1]),
    }
    with registered(space.con, "enrolments", pa.table(enrolments)):
        space.con.execute("create or replace table embeddings as from enrolments")
    sql = "select n_enroll, speaker_no, centroid from centroids where seconds = ?"
    return space.con.sql(sql, params=[seconds]).to_arrow_table().sort_by("speaker_no")


def _fit(inputs: Inputs, model: str, backend: str, seconds: float) -> Backend | None:
    if backend == "cosine":
        return None
    p = inputs.protocol
    fitted = backends.fit(backend, inputs.training(model, seconds), top_n=p.top_n, lda=p.lda)
    inputs.notes.append(f"{model} at --seconds {option([seconds])}: {fitted.recipe}.")
    return fitted


def _projected(raw: NDArray[np.float32], backend: Backend | None) -> NDArray[np.float32]:
    """PLDA's projection replaces the vectors."""
    if backend is None or backend.rests_on_cosines:
        return raw
    return backend.project(raw).astype(np.float32)
