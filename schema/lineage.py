"""What a run read. Whether it is current, and what a drop or an export takes, follow from that."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from evalstore.schema import relations
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch, insert, registered, with_constants

if TYPE_CHECKING:
    import pyarrow as pa

# The columns of run_inputs that name something in the store.
THINGS = ("corpus", "model", "condition", "trial_list", "score_set", "rttm", "uem")

# Each reads those before it.
_HASHING = ("run_inputs", "input_digests", "changed_inputs", "run_changes")

_CORRECTIONS = """
select '' as run, corpus, number, kind, segment, speaker, other_speaker, created_at
from corrections semi join run_inputs using (corpus)
where state = 'applied' and kind <> 'confirm'
order by number
"""


class Lineage:
    """The rows of ``run_inputs`` and ``run_audio`` for a run whose inputs are being read.

    ``reading`` opens the store for an input that is recorded now and read when it is needed.
    """

    def __init__(self, con: Connection) -> None:
        self._con = con
        self.reading: Callable[[], AbstractContextManager[Connection]] = lambda: nullcontext(con)
        self._inputs: list[Row] = []
        self._audio: list[pa.Table] = []

    def add(self, input: str, role: str = "tested", **columns: object) -> None:
        """Any row of ``run_inputs``."""
        if (row := {"input": input, "role": role, **columns}) not in self._inputs:
            self._inputs.append(row)

    def add_models(self, models: Iterable[str], baseline: str | None = None) -> None:
        labels = model_labels(self._con)
        for position, model in enumerate(models, 1):
            role = "baseline" if model == baseline else "tested"
            self.add("model", role, model=model, label=labels[model], position=position)

    def add_checkpoint(self, model: str, corpora: Iterable[str]) -> None:
        """One that was read to choose among its series, and not chosen."""
        self.add("model", "checkpoint", model=model)
        for corpus in corpora:
            self.add_vectors(model, corpus, "checkpoint", whole=False)

    def add_corpus(self, corpus: str, role: str = "tested", *, whole: bool) -> None:
        """Its audio and labels: all of them, or those of the segments that are added."""
        for input in ("audio", "labels"):
            self.add(input, role, corpus=corpus, whole=whole)

    def add_vectors(self, model: str, corpus: str, role: str = "tested", *, whole: bool) -> None:
        """All that the model has of the corpus, or those of the windows that are added."""
        self.add("vectors", role, model=model, corpus=corpus, whole=whole)

    def add_windows(self, window_ids: Any) -> None:
        import pyarrow as pa

        sql = (
            "select corpus, segment, speaker, window_id from windows "
            "semi join given using (window_id)"
        )
        self._add_audio(sql, pa.table({"window_id": window_ids}))

    def add_segments(self, rows: pa.Table) -> None:
        """Each row has a ``corpus``, a ``name`` and a ``window_id``, which may be null."""
        sql = (
            "select corpus, name as segment, speaker, window_id from segments "
            "join given using (corpus, name)"
        )
        self._add_audio(sql, rows)

    def rows(self, *inputs: str) -> pa.Table:
        """The rows of ``run_inputs`` so far, or those of some kinds of input, with no digests."""
        import pyarrow as pa

        rows = [row | {"input_no": number} for number, row in enumerate(self._inputs, 1)]
        keys = dict.fromkeys(key for row in rows for key in row)
        return pa.Table.from_pylist(
            [keys | row for row in rows if row["input"] in inputs or not inputs]
        )

    def record(self) -> dict[str, pa.Table]:
        """Both tables, with digests as this connection sees them, and the corrections read.

        No run is named yet.
        """
        con, names = self._con, ("run_inputs", "run_audio")
        with con.shadowing(*(relations.tables()[name] for name in names)):
            insert(con, "run_inputs", with_constants(self.rows(), run=""))
            for part in self._audio:
                insert(con, "run_audio", with_constants(part, run=""))
            stamp(con, "true")
            return {
                name: con.sql(f"select distinct * from {name} order by all").to_arrow_table()
                for name in names
            } | {"run_corrections": con.sql(_CORRECTIONS).to_arrow_table()}

    def _add_audio(self, sql: str, given: pa.Table) -> None:
        with registered(self._con, "given", given):
            self._audio.append(self._con.sql(sql).to_arrow_table())


def model_labels(con: Connection) -> dict[str, str]:
    """Each model's name in reports. Figures from random weights never stand under a bare name."""
    return {
        row["model"]: row["model"] + (" (random weights)" if row["kind"] == "untrained" else "")
        for row in fetch(con, "select model, kind from models")
    }


def stamp(con: Connection, which: str) -> None:
    """Declare that the rows of ``run_inputs`` that meet a condition read what the store has now."""
    con.execute(
        "update run_inputs set digest = coalesce(digest_now, digest, 'none') "
        "from input_digests as d "
        f"where (d.run, d.input_no) = (run_inputs.run, run_inputs.input_no) and {which}"
    )


def of_runs(sql: str, runs: str = "$run") -> str:
    """The query, made to hash only the inputs of the runs that those parameters name.

    The views hash every run's, whatever the filter.
    """

    def own(text: str) -> str:
        return re.sub(rf"\b({'|'.join(_HASHING)})\b", r"own_\1", text)

    steps = [f"own_run_inputs as (from run_inputs where run in ({runs}))"]
    steps += [f"own_{name} as (\n{own(relations.code()[name].sql)}\n)" for name in _HASHING[1:]]
    return f"with {', '.join(steps)} from (\n{own(sql)}\n)"


def changes(con: Connection, run: str) -> list[str]:
    """What has changed since the run read it, as in "corpus calls has other labels"."""
    sql = "select concat_ws(' ', kind, name, change) from run_changes where run = $run order by all"
    # A reader keeps the hashes of all runs for its next question, which pays where they are few.
    [few] = column(con, "select count(*) <= 2 from runs")
    return column(con, sql if few else of_runs(sql), run=run)


def notice(con: Connection, run: str) -> str | None:
    """The sentence that goes with anything that comes from a run that is not current."""
    found = changes(con, run)
    return f"Run {run} is out of date: {'; '.join(found)}." if found else None


def delete_run(con: Connection, run: str) -> None:
    for table in relations.tables_with("run"):
        con.duckdb.execute(f"delete from {table} where run = ?", [run])
