"""Removing something from the store, with all that belongs to it."""

from evalstore.analytics import runs
from evalstore.errors import EvalstoreError
from evalstore.etl.corpora.corpus import forget_unused_recordings
from evalstore.schema.connections import Connection
from evalstore.schema.names import KINDS, require
from evalstore.schema.relations import tables_with
from evalstore.schema.rows import column
from evalstore.schema.vectors import vector_tables


def remove(
    con: Connection, kind: str, name: str, *, with_runs: bool, trials: str | None = None
) -> list[str]:
    """Delete the thing, and return the runs that went with it. ``trials`` narrows scores."""
    affected = affected_runs(con, kind, name, with_runs=with_runs, trials=trials)
    key, match, values = _rows_of(con, kind, name, trials)
    for run in affected:
        runs.delete(con, run)
    windows = [table for table in ("windows", "degraded_windows") if table in tables_with(key)]
    for table in (*vector_tables(con), "embedding_failures"):
        for source in windows:
            owned = f"select window_id from {source} where {match}"
            con.execute(f"delete from {table} where window_id in ({owned})", values)
    for table in (*tables_with(key), *(vector_tables(con) if kind == "model" else ())):
        con.execute(f"delete from {table} where {match}", values)
    if kind == "corpus":
        forget_unused_recordings(con)
    return affected


def affected_runs(
    con: Connection, kind: str, name: str, *, with_runs: bool, trials: str | None = None
) -> list[str]:
    """The runs that would go with the thing. Raises all that :func:`remove` would."""
    key, match, values = _rows_of(con, kind, name, trials)
    if kind == "model":
        _spare_galleries(con, name)
    affected = sorted(
        {
            run
            for table in set(tables_with(key)) & set(tables_with("run"))
            for run in column(con, f"select run from {table} where {match}", **values)
        }
    )
    if kind != "run":
        spare_runs(affected, kind, name, with_runs=with_runs)
    return affected


def spare_runs(affected: list[str], kind: str, name: str, *, with_runs: bool) -> None:
    if affected and not with_runs:
        raise EvalstoreError(
            f"These runs rest on {kind} {name!r}: {', '.join(affected)}. "
            "Drop them first, or pass --with-runs to drop them too."
        )


def _rows_of(
    con: Connection, kind: str, name: str, trials: str | None
) -> tuple[str, str, dict[str, str]]:
    """The column that names the thing, and a condition for its rows with the parameters."""
    if kind not in KINDS:
        raise EvalstoreError(
            f"{kind!r} cannot be dropped. Name one of: speaker, {', '.join(KINDS)}."
        )
    require(con, kind, [name])
    _, key = KINDS[kind]
    if kind == "scores":
        values = {"name": name, "trials": _list_of_scores(con, name, trials)}
        return key, f"{key} = $name and trial_list = $trials", values
    return key, f"{key} = $name", {"name": name}


def _list_of_scores(con: Connection, name: str, trials: str | None) -> str:
    """One system's scores often go by one name on several trial lists."""
    lists = column(con, "select trial_list from score_sets where score_set = $name", name=name)
    if trials not in lists and (trials is not None or len(lists) > 1):
        raise EvalstoreError(
            f"Scores {name!r} are of these trial lists: {', '.join(sorted(lists))}. "
            "Choose one with --trials."
        )
    return str(trials or lists[0])


def _spare_galleries(con: Connection, model: str) -> None:
    """Enrolments cannot be made again from the store, so they never go as a side effect."""
    if names := column(con, "select gallery from galleries where model = $model", model=model):
        raise EvalstoreError(
            f"These galleries are enrolled with model {model!r}: {', '.join(sorted(names))}. "
            "Remove them first with `evalstore drop gallery`."
        )
