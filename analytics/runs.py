"""Making a run of any kind: reading, computing with the store free, naming and saving."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from evalstore.analytics.settings import Settings
from evalstore.errors import EvalstoreError
from evalstore.etl.names import check_name, numbered
from evalstore.progress import log
from evalstore.schema import lineage
from evalstore.schema.connections import Connection
from evalstore.schema.contents import refuse_results_alone
from evalstore.schema.database import Database
from evalstore.schema.rows import Row, column, fetch, insert, with_constants


def make(db: Database, asked: Settings, name: str | None = None) -> str:
    """Store the run in one transaction, and return its name.

    Only a run with the same settings and inputs is ever replaced.
    """
    from importlib.metadata import version

    check_name(name)
    with db.read() as con:
        refuse_results_alone(con, "nothing to evaluate")
        work = asked.prepare(con)
        record, settings = work.lineage.record(), work.settings.as_json()
        inputs, models = record["run_inputs"].to_pylist(), _models(con)
        if name is not None:
            _choose_name(con, [name], work.settings, inputs)
    work.lineage.reading = db.read
    results = record | dict(work.compute())
    for note in work.notes:
        log.info("%s", note)
    row = {
        "kind": asked.kind,
        "protocol": work.protocol,
        "settings": settings,
        "filled_in": asked.filled_in(work.settings),
        "notes": list(work.notes),
        "data_stamp": hashlib.sha256(" ".join(r["digest"] for r in inputs).encode()).hexdigest(),
        "evalstore_version": version("evalstore"),
    }
    with db.write() as con:
        # Named only now, as another process may have saved a run meanwhile.
        names = numbered(work.stem or work.protocol) if name is None else [name]
        row["run"] = run = _choose_name(con, names, work.settings, inputs)
        lineage.delete_run(con, run)
        con.execute(f"insert into runs ({', '.join(row)}) values (${', $'.join(row)})", row)
        for table, rows in results.items():
            for part in rows if isinstance(rows, Iterator) else [rows]:
                insert(con, table, with_constants(part, run=run))
        _require_inputs(con, run, models)
        con.execute(
            "update runs set provisional = true where run = $run and exists (from run_inputs "
            "join corpora using (corpus) where run = $run and corpora.provisional)",
            {"run": run},
        )
    return run


def main_current(con: Connection) -> list[Row]:
    """The main current run of each protocol. Those that carry a verdict come first."""
    return fetch(con, Path(__file__).with_name("main_runs.sql").read_text("utf-8"))


def _choose_name(con: Connection, names: Iterable[str], made: Settings, inputs: list[Row]) -> str:
    """The first name that is free, or that the same run has."""
    taken = {row["run"]: row for row in fetch(con, "select run, kind, settings from runs")}
    for name in names:
        if name not in taken or (
            _has_settings(taken[name], made)
            and _things(fetch(con, "from run_inputs where run = $run", run=name)) == _things(inputs)
            and not lineage.changes(con, name)
        ):
            return name
    raise EvalstoreError(
        f"Run {name!r} exists, with other settings or data. Choose another --name, or remove it "
        "with `evalstore drop run`."
    )


def _has_settings(run: Row, made: Settings) -> bool:
    """A setting that did not exist when the run was made counts as its default."""
    if run["kind"] != made.kind:
        return False
    return bool(json.loads(made.of_run(run).as_json()) == json.loads(made.as_json()))


def _things(inputs: list[Row]) -> set[tuple[str, str]]:
    return {(key, row[key]) for row in inputs for key in lineage.THINGS if row[key] is not None}


def _models(con: Connection) -> set[tuple[str, object]]:
    """Imported vectors have no fingerprint of their own, but a replaced model is a newer one."""
    return set(con.execute("select model, added_at from models").fetchall())


def _require_inputs(con: Connection, run: str, models_before: set[tuple[str, object]]) -> None:
    """Refuse a run whose inputs were dropped or changed while it was computed.

    Vectors that a job has added meanwhile only make it out of date.
    """
    replaced = [model for model, _ in models_before - _models(con)]
    lost = column(
        con,
        "select coalesce(model, corpus, condition, score_set, trial_list, rttm, uem) "
        "from changed_inputs where run = $run and input <> 'vectors' "
        "union select model from run_inputs "
        "where run = $run and list_contains($replaced::varchar[], model) "
        "union select corpus from run_audio where run = $run "
        "and window_id is not null and window_id not in (select window_id from windows) "
        "order by all",
        run=run,
        replaced=replaced,
    )
    if lost:
        raise EvalstoreError(
            f"Another command changed or dropped {', '.join(lost)} while the run was computed, so "
            "it is not saved. Run this again."
        )
