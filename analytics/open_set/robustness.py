"""A run again under each condition: with its clean rules carried over, and with rules chosen anew.

The engine and the views are those of the run itself. Only the vectors differ.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from evalstore.analytics.open_set import engine
from evalstore.analytics.open_set.inputs import Inputs
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.queries import query
from evalstore.analytics.workspace import workspace
from evalstore.etl.conditions.planning import heard_speakers, is_late
from evalstore.etl.vectors.stored import load
from evalstore.progress import bar
from evalstore.schema.connections import Connection
from evalstore.schema.rows import fetch, registered


@dataclass(frozen=True)
class Degraded:
    """The run's inputs at the lengths that all of its models have under one condition."""

    condition: str
    inputs: Inputs


def embedded_conditions(
    con: Connection, protocol: Protocol, windows: pa.Table, notes: list[str]
) -> Iterator[tuple[str, list[float], pa.ChunkedArray]]:
    """Each condition, the lengths at which all models have it, and the twin of every window.

    One that only some of the run's models or windows have gets a note instead.
    """
    models = list(protocol.models or ())
    for row in fetch(con, "from conditions order by position") if protocol.rules else ():
        name = row["condition"]
        numbered = windows.append_column("place", pa.array(np.arange(len(windows))))
        with registered(con, "clean", numbered):
            values = {"condition": name, "enrolments": row["on_enrolment"], "models": models}
            twins = con.sql(query("degraded_twins"), params=values).to_arrow_table()
            heard = heard_speakers(con, name, "clean")
        seconds, done = twins["seconds"].to_numpy(), twins["models_done"].to_numpy()
        whole = [s for s in protocol.seconds or () if (done[seconds == s] == len(models)).all()]
        begun = (done[twins["degraded"].to_numpy()] > 0).any()
        if heard and begun:
            notes.append(f"Left out condition {name}: it mixes in speech of {heard[0]}.")
        elif is_late(row) and begun:
            notes.append(
                f"Left out condition {name}: its audio came out 33 ms late. "
                "Drop it, and embed it again."
            )
        elif whole:
            yield name, whole, twins["window_id"]
        elif begun:
            notes.append(
                f"Left out condition {name}: not every model has it for every window of the run. "
                f"Embed {' '.join(models)} with that --condition."
            )


def gather(con: Connection, clean: Inputs) -> list[Degraded]:
    protocol, found = clean.protocol, []
    for name, lengths, twins in embedded_conditions(con, protocol, clean.windows, clean.notes):
        part = replace(protocol, seconds=tuple(lengths), enroll=(max(protocol.enroll or ()),))
        vectors = {model: load(con, model, twins) for model in clean.vectors}
        # Scoring uses up the training vectors and adds to the notes, so each gets its own.
        own = replace(
            clean, protocol=part, vectors=vectors, training=dict(clean.training), notes=[]
        )
        found.append(Degraded(name, own))
    return found


def evaluate(degraded: list[Degraded], clean_rules: pa.Table) -> pa.Table:
    """The rows of ``robustness_results``."""
    parts = []
    with bar(len(degraded), "Conditions", "condition") as progress:
        for number, each in enumerate(degraded, 1):
            parts.append(_under(each, number, clean_rules))
            progress.update()
    return pa.concat_tables(parts)


def _under(degraded: Degraded, number: int, clean_rules: pa.Table) -> pa.Table:
    inputs = degraded.inputs
    lengths = inputs.windows["seconds"].to_numpy()
    failures = [
        {
            "model": model,
            "seconds": s,
            "failed_windows": int(np.sum(~raw[lengths == s].any(axis=1))),
        }
        for model, raw in inputs.vectors.items()
        for s in inputs.protocol.seconds or ()
    ]
    with workspace() as space:
        engine.score(space, inputs)
        engine.choose_rules(space)
        # Under another name, a carried rule goes through the same views beside the new one.
        with registered(space.con, "clean_rules", clean_rules):
            space.con.execute(
                "insert into run_rules by name select * replace ('carried ' || rule as rule) "
                "from clean_rules semi join run_cells using (seconds, n_enroll)"
            )
        space.keep("open_set_results", "open_set_rates")
        space.compute("open_set_summary")
        space.con.duckdb.register("failures", pa.Table.from_pylist(failures))
        values = {"condition": degraded.condition, "number": number}
        return space.con.sql(query("robustness_results"), params=values).to_arrow_table()
