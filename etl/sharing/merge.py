"""Adding what another store has and this one lacks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from evalstore.errors import EvalstoreError
from evalstore.etl.corrections import merging, overlay
from evalstore.etl.corrections.making import tell_next
from evalstore.etl.erasure.finding import find
from evalstore.etl.erasure.marks import Erased, Mark, store_marks, stored_marks, tell_left_out
from evalstore.etl.erasure.sweeping import sweep
from evalstore.etl.names import numbered
from evalstore.etl.plans import follow_segments
from evalstore.etl.sharing import conflicts
from evalstore.etl.vectors.corpus import has_audio, plan_imported
from evalstore.progress import log
from evalstore.schema import vectors
from evalstore.schema.check import require_whole
from evalstore.schema.connections import Connection
from evalstore.schema.contents import Table, contents, listed, refuse_results_alone
from evalstore.schema.database import Database
from evalstore.schema.files import scratch_folder
from evalstore.schema.names import require
from evalstore.schema.relations import FORMAT, dimension
from evalstore.schema.rows import BATCH_ROWS, column, fetch, registered


@dataclass(frozen=True)
class Merged:
    """Rows added to each table that is no run's, and the name here of each run that came."""

    rows: dict[str, int]
    runs: dict[str, str]


def merge(db: Database, theirs: Database, *, keep_labels: bool) -> Merged:
    """In one transaction. The other store is only read."""
    if not theirs.exists():
        raise EvalstoreError(f"There is no store at {theirs.path}. Name the file to take in.")
    if db.exists() and theirs.path.samefile(db.path):
        raise EvalstoreError(f"{theirs.path} is the store itself. Name the file to take in.")
    with db.read() as con:
        marks = stored_marks(con)
    with (
        _to_take_in(theirs, db, marks) as other,
        db.write(allow=[other.path, other.log_file]) as con,
    ):
        other.attach_to(con, "theirs")
        _take_erasures(con, marks, theirs.path)
        return _take_in(con, theirs.path, keep_labels=keep_labels)


@contextmanager
def _to_take_in(theirs: Database, ours: Database, marks: list[Mark]) -> Iterator[Database]:
    """The checked store itself, or else a copy beside ours: upgraded, and with nobody erased."""
    with scratch_folder(ours.path.resolve()) as folder:
        other = theirs
        with theirs.read([folder]) as con:
            require_whole(con, theirs.path)
            refuse_results_alone(con, "nothing to merge")
            if theirs.catalog.version != FORMAT or marks:
                other = Database(folder / "theirs.duckdb")
                other.copy_from(con)
        if other is not theirs:
            # The first write to an older format upgrades it.
            with other.write() as con:
                if erased := Erased(con, marks):
                    found = find(con, erased)
                    sweep(con, erased, found)
                    tell_left_out(len(found.segments), "segment")
                    tell_left_out(len(found.runs), "run")
        yield other


def _take_erasures(con: Connection, ours: list[Mark], source: object) -> None:
    """Keep out whom the other store erased. Nobody whom this one holds is deleted unasked."""
    if stored_marks(con) != ours:
        raise EvalstoreError("A speaker was erased or readmitted meanwhile. Merge again.")
    known = {mark.erasure for mark in ours}
    erased = Erased(con, [m for m in stored_marks(con, "theirs") if m.erasure not in known])
    if not erased:
        return
    found = find(con, erased)
    held = {row["speaker"] for row in found.speech.segments}
    listed = "select speaker from turns union select speaker from enrolments"
    held.update(filter(erased.name, column(con, listed)))
    if held or found.sides or found.window_ids:
        log.warning(
            "%s has erased somebody whom this store still holds%s. Nothing is deleted here until "
            "you run `evalstore drop speaker`.",
            source,
            f": {', '.join(sorted(held))}" * bool(held),
        )
    store_marks(con, (mark for mark in erased.marks if mark.erasure not in erased.met))


def _take_in(con: Connection, source: object, *, keep_labels: bool) -> Merged:
    con.use("theirs")
    sized = con.vector_tables()
    con.use("store")
    for name in sized:
        vectors.require_table(con, name)
    tables = {name: t for name, t in contents(con).items() if name in sized or not dimension(name)}
    offer = merging.offered(con)
    del tables["corrections"]
    conflicts.refuse_conflicts(con, tables, source, offer.conflicts, keep_labels=keep_labels)
    shared = require(con, "corpus", [])
    relabelled = conflicts.relabelled_corpora(con, tables) if keep_labels else []

    runs = _new_runs(con)
    names = {"run": list(runs), "here": list(runs.values())}
    rows = {}
    with registered(con, "new_runs", pa.table(names, pa.schema(dict.fromkeys(names, pa.string())))):
        # Rows that come with their owner go first, while the store still lacks that owner.
        for table in sorted(tables.values(), key=lambda table: bool(table.key)):
            if dimension(table.name):
                rows[table.name] = _take_vectors(con, table)
            else:
                [rows[table.name]] = column(
                    con, f"insert into {table.name} {_new_rows(table, tables)}"
                )
    rows["corrections"] = merging.take(con, offer, list(runs.values()))
    for corpus, new in offer.new.items():
        if corpus in shared and (new or rows["windows"] or rows["plans"]):
            overlay.follow(con, corpus)
            tell_next(con, corpus)
    for corpus in relabelled:
        # Plans that came were drawn for the other store's speakers.
        (follow_segments if has_audio(con, corpus) else plan_imported)(con, corpus)
        log.info(
            "%s keeps this store's labels. Other labels choose other windows, so a model that came "
            "may lack a few; `evalstore info` counts them, and `evalstore embed` adds them.",
            corpus,
        )
    of_runs = {name for name, table in tables.items() if "run" in table.columns}
    return Merged({k: n for k, n in rows.items() if n and k not in of_runs}, runs)


def _take_vectors(con: Connection, table: Table) -> int:
    """A batch at a time, since a join or a sort of them all would hold them all."""
    theirs = f"theirs.{table.schema}.{table.name} as t"
    sql = f"select t.rowid from {theirs} anti join embedding_attempts using (model, window_id)"
    new = con.sql(f"{sql} order by all").to_arrow_table().rename_columns(["place"])
    for start in range(0, len(new), BATCH_ROWS):
        places = new.slice(start, BATCH_ROWS)
        with registered(con, "places", places):
            con.execute(
                f"insert into {table.name} select t.* from {theirs} semi join places "
                "on place = t.rowid where t.rowid between ? and ? order by t.rowid",
                [places[0][0].as_py(), places[0][-1].as_py()],
            )
    return len(new)


def _new_rows(table: Table, tables: dict[str, Table]) -> str:
    theirs = f"theirs.{table.schema}.{table.name} as t"
    if "run" in table.columns:
        return f"select t.* replace (here as run) from {theirs} join new_runs using (run)"
    holder = conflicts.holder_of(table, tables)
    known, selected, joined = holder.name, "t.*", ""
    if table.name == "embedding_failures":
        known = "embedding_attempts"
    if table.name == "windows":
        # The audio is where this store's segments say, and so are the labels.
        fields = ("path", "speaker", "session")
        selected += (
            f" replace ({', '.join(f'if(s.name is null, t.{f}, s.{f}) as {f}' for f in fields)})"
        )
        joined = (
            "left join segments as s on (s.corpus, s.name, s.recording) "
            "is not distinct from (t.corpus, t.segment, t.recording)"
        )
    return (
        f"select {selected} from {theirs} anti join {known} using ({listed(holder.key)}) {joined} "
        "order by t.rowid"
    )


def _new_runs(con: Connection) -> dict[str, str]:
    """Both sides give their default run one name, so one that comes takes the next free number."""
    sql = "select run, settings, data_stamp, created_at from {}.main.runs order by created_at, run"
    ours = {row["run"]: row for row in fetch(con, sql.format("store"))}
    theirs = fetch(con, sql.format("theirs"))
    new: dict[str, str] = {}
    for row in theirs:
        name = row["run"]
        for candidate in numbered(name):
            if (known := ours.get(candidate)) is None:
                if candidate == name or all(candidate != other["run"] for other in theirs):
                    new[name], ours[candidate] = candidate, row
                    break
            elif known["settings"] == row["settings"] and any(
                known[field] == row[field] for field in ("data_stamp", "created_at")
            ):
                break
    return new
