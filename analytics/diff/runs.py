"""From the names of two runs to the tables of their diff."""

from collections.abc import Callable

import pyarrow as pa

from evalstore.analytics.diff import diarization, open_set, verification
from evalstore.analytics.diff.pairing import Both, Choice, Paired
from evalstore.analytics.kinds import settings_of
from evalstore.analytics.queries import query
from evalstore.errors import EvalstoreError
from evalstore.schema import lineage
from evalstore.schema.connections import Connection
from evalstore.schema.names import require
from evalstore.schema.rows import Row, column, fetch

_KINDS: dict[str, Callable[[Connection, Both[str], Choice], Paired]] = {
    "open-set": open_set.pair,
    "verification": verification.pair,
    "diarization": diarization.pair,
}


def kind_of(con: Connection, runs: Both[str]) -> str:
    require(con, "run", runs)
    before, after = (_stored(con, run)["kind"] for run in runs)
    if before != after:
        raise EvalstoreError(
            f"Run {runs.before} is of kind {before}, and run {runs.after} of kind {after}. Name "
            "two runs of one kind; `evalstore info` lists them."
        )
    if before not in _KINDS:
        raise EvalstoreError(
            f"Runs of kind {before} make no decisions to pair. Name runs of: {', '.join(_KINDS)}."
        )
    return str(before)


def pair(con: Connection, runs: Both[str], choice: Choice) -> Paired:
    return _KINDS[kind_of(con, runs)](con, runs, choice)


def changes(con: Connection, runs: Both[str]) -> pa.Table:
    """A row for each setting, correction, input and label that differs. Null means absent."""
    sql = lineage.of_runs(query("diff_inputs"), "$before, $after")
    inputs = con.sql(sql, params=runs._asdict()).to_arrow_table()
    # A setting that a run's version did not know yet has its default.
    before, after = (
        vars(settings_of(row["kind"]).of_run(row)) for row in (_stored(con, run) for run in runs)
    )
    settings = [
        {"what": "setting", "name": name, "before": _text(before[name]), "after": _text(value)}
        for name, value in after.items()
        if value != before[name]
    ]
    return pa.concat_tables([pa.Table.from_pylist(settings, inputs.schema), inputs])


def cautions(con: Connection, runs: Both[str]) -> list[str]:
    stale = (lineage.notice(con, run) for run in dict.fromkeys(runs))
    return [*column(con, query("diff_cautions"), **runs._asdict()), *filter(None, stale)]


def _stored(con: Connection, run: str) -> Row:
    return fetch(con, "from runs where run = $run", run=run)[0]


def _text(value: object) -> str | None:
    if isinstance(value, tuple):
        return ",".join(str(_text(each)) for each in value) or None
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value).removesuffix(".0" * isinstance(value, float))
