"""A diarization run: which recordings count, and the tables that it stores."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from evalstore.analytics.diarization.metrics import ERRORS, Score, jaccard, score
from evalstore.analytics.diarization.settings import Diarization
from evalstore.analytics.settings import Prepared
from evalstore.analytics.workspace import workspace
from evalstore.errors import EvalstoreError
from evalstore.etl.diarization.annotations import describe, listed, load, turn_rows
from evalstore.etl.diarization.turns import NO_TURNS, SECOND, Turns
from evalstore.etl.faults import some
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.rows import column


@dataclass(frozen=True)
class Inputs:
    """``reference`` holds just the recordings to score. ``sets`` are rows of ``run_inputs``."""

    settings: Diarization
    reference: dict[str, Turns]
    systems: dict[str, dict[str, Turns]]
    uem: dict[str, Turns]
    sets: pa.Table
    notes: list[str]
    tuned_on_all: list[str]  # The systems that were tuned on them, where no others are left.


def prepare(con: Connection, settings: Diarization) -> Prepared:
    lineage = Lineage(con)
    inputs = gather(con, settings, lineage)
    return Prepared(
        settings, settings.reference, lineage, lambda: evaluate(inputs), inputs.notes, settings.kind
    )


def gather(con: Connection, settings: Diarization, lineage: Lineage) -> Inputs:
    """The reference decides which recordings are scored, as in md-eval, and a UEM narrows that."""
    named = [("reference", "rttm", settings.reference)]
    named += [("system", "rttm", name) for name in settings.systems]
    named += [] if settings.uem is None else [("uem", "uem", settings.uem)]
    for position, (role, kind, name) in enumerate(named):
        lineage.add(kind, role, position=position, **describe(con, kind, name))
    whole = reference = load(con, "rttm", settings.reference)
    systems = {name: load(con, "rttm", name) for name in settings.systems}
    notes: list[str] = []

    def note(file_ids: Collection[str], what: str) -> None:
        if file_ids:
            notes.append(f"{what}: {some(sorted(file_ids), 'recording')}.")

    uem = {}
    if settings.uem is not None:
        uem = load(con, "uem", settings.uem)
        check_shared(f"the UEM set {settings.uem!r}", uem, settings.reference, whole)
        note(whole.keys() - uem.keys(), "Left out, as the UEM lacks them")
        reference = {file_id: turns for file_id, turns in whole.items() if file_id in uem}
    sql = "select file_id from rttm_files where tuned_on and rttm = $name"
    seen = {name: reference.keys() & column(con, sql, name=name) for name in systems}
    tuned: set[str] = set().union(*seen.values())
    if flattered := [name for name in systems if seen[name] and tuned == reference.keys()]:
        notes.append(
            f"Tuned on these very recordings, so the figures are too good: {', '.join(flattered)}."
        )
    else:
        note(tuned, "Left out for every system, as one was tuned on them")
        reference = {key: turns for key, turns in reference.items() if key not in tuned}
    for name, system in systems.items():
        check_shared(f"the system {name!r}", system, settings.reference, whole)
        note(reference.keys() - system.keys(), f"Missing from {name}, and so counted as all missed")
        note(system.keys() - whole.keys(), f"In {name} but not in the reference, and so not scored")
    return Inputs(settings, reference, systems, uem, lineage.rows(), notes, flattered)


def check_shared(what: str, own: Collection[str], name: str, reference: Collection[str]) -> None:
    if not set(own) & set(reference):
        raise EvalstoreError(
            f"No recording of {what} ({listed(own)}) is in the reference {name!r} "
            f"({listed(reference)}). Give the recordings the same file ids in both."
        )


def evaluate(inputs: Inputs) -> dict[str, pa.Table]:
    settings = inputs.settings
    with workspace() as space:
        space.add("run_inputs", inputs.sets)
        if settings.reference not in inputs.systems:
            merged = {file_id: turns.merged() for file_id, turns in inputs.reference.items()}
            rows = turn_rows(merged)
            rows = rows.append_column("mapped_to", rows["speaker"])
            space.add("diarization_turns", rows, rttm=settings.reference)
        for name in inputs.systems:
            scores = score_system(inputs, name)
            space.add("diarization_times", _times(scores, inputs.uem), system=name)
            space.add("diarization_errors", _errors(scores), system=name)
            space.add("diarization_turns", _mapped_turns(scores), rttm=name)
        space.con.execute("set variable collar_s = ?", [settings.collar_s])
        space.con.execute("set variable skip_overlap = ?", [settings.skip_overlap])
        space.compute("diarization_totals")
        space.compute("diarization_results")
        space.compute("diarization_comparisons", "run_comparisons")
        return space.results()


def score_system(inputs: Inputs, name: str) -> dict[str, Score]:
    scores = {
        file_id: score(
            reference,
            inputs.systems[name].get(file_id, NO_TURNS),
            inputs.uem.get(file_id),
            inputs.settings.collar_s,
            inputs.settings.skip_overlap,
        )
        for file_id, reference in inputs.reference.items()
    }
    check_speech(list(scores.values()))
    return scores


def check_speech(scores: Sequence[Score]) -> None:
    if not any(each.speech_s for each in scores):
        raise EvalstoreError(
            "No reference speech is left to score. Check the UEM's regions, the collar and "
            "--skip-overlap."
        )


def _times(scores: Mapping[str, Score], uem: Mapping[str, Turns]) -> pa.Table:
    rows = []
    for file_id, each in scores.items():
        errors, system_speakers = jaccard(each.reference, each.system, uem.get(file_id))
        rows.append(
            {
                "file_id": file_id,
                "speech_s": each.speech_s,
                **dict(zip(("miss_s", "false_alarm_s", "confusion_s"), each.error_s, strict=True)),
                "reference_speakers": len(errors),
                "system_speakers": system_speakers,
                "jaccard_errors": float(errors.sum()),
            }
        )
    return pa.Table.from_pylist(rows)


def _mapped_turns(scores: Mapping[str, Score]) -> pa.Table:
    partners = [
        # The mapping's -1 picks the null.
        pa.array(np.array([*each.reference.labels, None], object)[each.mapping], pa.string()).take(
            each.system.speaker
        )
        for each in scores.values()
    ]
    rows = turn_rows({file_id: each.system for file_id, each in scores.items()})
    return rows.append_column("mapped_to", pa.concat_arrays(partners))


def _errors(scores: Mapping[str, Score]) -> pa.Table:
    """Neighbouring stretches with the same error become one row."""
    tables = []
    for file_id, each in scores.items():
        padded = np.pad(each.errors, ((0, 0), (1, 1)))
        changes = padded[:, 1:] != padded[:, :-1]
        kind, first = np.nonzero(changes & (padded[:, 1:] > 0))
        _, last = np.nonzero(changes & (padded[:, :-1] > 0))
        columns = {
            "file_id": pa.repeat(file_id, len(kind)),
            "error": pa.array(ERRORS).take(kind),
            "speakers": each.errors[kind, first],
            "start_s": each.edges[first] / SECOND,
            "end_s": each.edges[last] / SECOND,
        }
        tables.append(pa.table(columns))
    return pa.concat_tables(tables)
