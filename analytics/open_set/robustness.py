"""A run again under each condition. The engine is that of the run, and only the vectors differ."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from evalstore.analytics.open_set.inputs import Inputs
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.queries import query
from evalstore.etl.conditions.planning import heard_speakers, is_late
from evalstore.etl.vectors.stored import Stored
from evalstore.progress import bar
from evalstore.schema.connections import Connection
from evalstore.schema.rows import fetch, registered, with_constants


@dataclass(frozen=True)
class Degraded:
    """The run's inputs at the lengths that all of its models have under one condition."""

    condition: str
    inputs: Inputs


def embedded_conditions(
    con: Connection,
    protocol: Protocol,
    windows: pa.Table,
    notes: list[str],
    only: str | None = None,
) -> Iterator[tuple[str, list[float], pa.Table]]:
    """Each condition, the lengths at which all models have it, and the twin of every window.

    One that only some of the run's models or windows have gets a note instead.
    """
    models = list(protocol.models or ())
    sql = "from conditions where coalesce(condition = $only, true) order by position"
    for row in fetch(con, sql, only=only) if protocol.rules else ():
        name = row["condition"]
        numbered = windows.append_column("place", pa.array(np.arange(len(windows))))
        with registered(con, "clean", numbered):
            values = {"condition": name, "enrolments": row["on_enrolment"], "models": models}
            twins = con.sql(query("degraded_twins"), params=values).to_arrow_table()
            # A stranger's voice in the probes is one more stranger's, as no centroid holds it.
            harmless = protocol.leave_one_out and not row["on_enrolment"]
            at_stake = "(from clean where role = 'enroll')" if harmless else "clean"
            heard = heard_speakers(con, name, at_stake)
        seconds, done = twins["seconds"].to_numpy(), twins["models_done"].to_numpy()
        ready = (done == len(models)) | twins["spare"].to_numpy()
        whole = [s for s in protocol.seconds or () if ready[seconds == s].all()]
        begun = (done[twins["degraded"].to_numpy()] > 0).any()
        if heard and begun:
            notes.append(
                f"Left out condition {name}: it mixes in speech of {heard[0]}, who takes part. "
                "Embed it with ,from=FOLDER of other people's speech, or use --protocol holdout."
            )
        elif is_late(row) and begun:
            notes.append(
                f"Left out condition {name}: its audio came out 33 ms late. "
                "Drop it, and embed it again."
            )
        elif whole:
            yield name, whole, twins
        elif begun:
            notes.append(
                f"Left out condition {name}: not every model has it for every window of the run. "
                f"Embed {' '.join(models)} with that --condition."
            )


def gather(con: Connection, clean: Inputs, only: str | None = None) -> list[Degraded]:
    protocol, found = clean.protocol, []
    for name, lengths, twins in embedded_conditions(
        con, protocol, clean.windows, clean.notes, only
    ):
        part = replace(protocol, seconds=tuple(lengths), enroll=(max(protocol.enroll or ()),))
        kept = ~twins["spare"].to_numpy()
        ids = twins["window_id"].filter(kept)
        vectors = {model: Stored(con, clean.lineage, model, ids) for model in clean.vectors}
        # Scoring adds to the notes, so each gets its own.
        own = replace(
            clean, protocol=part, windows=clean.windows.filter(kept), vectors=vectors, notes=[]
        )
        found.append(Degraded(name, own))
    return found


def evaluate(degraded: list[Degraded], figures: Callable[[Inputs], pa.Table]) -> pa.Table:
    """The rows of ``robustness_results``."""
    parts = []
    with bar(len(degraded), "Conditions", "condition") as progress:
        for number, each in enumerate(degraded, 1):
            rows = figures(each.inputs)
            rows = rows.append_column("failed_windows", _failures(each.inputs, rows))
            parts.append(with_constants(rows, condition=each.condition, condition_no=number))
            progress.update()
    return pa.concat_tables(parts, promote_options="default")


def _failures(inputs: Inputs, rows: pa.Table) -> pa.Array:
    lengths = inputs.windows["seconds"].to_numpy()
    failed = {model: lengths[~stored.present] for model, stored in inputs.vectors.items()}
    models = {system: model for model, _, system in inputs.systems()}
    counts = [
        int(np.sum(failed[models[row["model"]]] == row["seconds"]))
        for row in rows.select(["model", "seconds"]).to_pylist()
    ]
    return pa.array(counts, pa.int64())
