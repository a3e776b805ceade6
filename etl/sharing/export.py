"""Writing a copy. It is a new file, so what is left out was never in its bytes."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa

from evalstore.errors import EvalstoreError
from evalstore.etl.sharing.aliases import Aliases
from evalstore.etl.sharing.anonymize import RowAnonymizer
from evalstore.etl.sharing.choosing import behind_runs
from evalstore.etl.sharing.departed import Departed
from evalstore.etl.sharing.summary import Answers, summarise
from evalstore.etl.vectors.stored import load
from evalstore.progress import log
from evalstore.schema import access, guard, install, lineage, vectors
from evalstore.schema.check import require_whole
from evalstore.schema.connections import Connection, literal, quoted
from evalstore.schema.contents import Table, contents, listed
from evalstore.schema.database import Database
from evalstore.schema.files import scratch_folder, swept
from evalstore.schema.names import known
from evalstore.schema.relations import dimension, packaged
from evalstore.schema.rows import BATCH_ROWS, column, insert, registered

_OTHER_FORMATS = (".csv", ".tsv", ".json", ".parquet", ".xlsx", ".html", ".txt", ".zip", ".gz")
_MOST_PASSES = 8


@dataclass(frozen=True)
class Choice:
    """What goes into the copy. No ``runs`` means everything."""

    runs: Sequence[str] = ()
    embeddings: bool = True
    anonymize: bool = False


def export(
    db: Database, target: Path, choice: Choice, answers: Answers, *, parquet: bool, overwrite: bool
) -> None:
    """The copy takes its name only once it is whole and has passed the check."""
    _check_target(db, target, parquet=parquet, overwrite=overwrite)
    with scratch_folder(target) as folder, swept(folder):
        draft, aliases = Database(folder / "copy.duckdb"), None
        with db.read([folder]) as con:
            require_whole(con, db.path)
            if choice == Choice():
                _copy_all(con, draft)
            else:
                aliases = _copy_part(db, con, draft, choice, answers)
        with draft.read([folder]) as con:
            require_whole(con, f"The copy for {target}")
            if parquet:
                _write_parquet(con, folder / "tables")
        made = folder / "tables" if parquet else draft.path
        for path in (made, *made.glob("*")):
            access.narrow(path, db.path, target)
        # Another export may have taken the name meanwhile.
        _check_target(db, target, parquet=parquet, overwrite=overwrite)
        # DuckDB would replay the old file's log into the new one.
        if not parquet and os.path.lexists(old_log := Database(target).log_file):
            old_log.unlink()
        made.replace(target)
    if aliases:
        aliases.tell()


def _check_target(db: Database, target: Path, *, parquet: bool, overwrite: bool) -> None:
    if not parquet and target.suffix.lower() in _OTHER_FORMATS:
        raise EvalstoreError(
            f"A copy is a DuckDB file, which {target.name} would belie. End it in .duckdb, pass "
            "--parquet for a folder of tables, or write rows with `evalstore sql QUERY -o FILE`."
        )
    if not target.exists():
        return
    if db.exists() and target.samefile(db.path):
        raise EvalstoreError(f"{target} is the store itself. Name another file for the copy.")
    if parquet and not (target.is_dir() and not any(target.iterdir())):
        raise EvalstoreError(f"{target} is in use. Name a new or empty folder for the tables.")
    if not parquet and not target.is_file():
        raise EvalstoreError(f"{target} is no file. Name one, or pass --parquet for a folder.")
    if not parquet and not overwrite and target.stat().st_size:
        raise EvalstoreError(f"{target} exists. Name another file, or pass --overwrite.")


def _copy_all(con: Connection, draft: Database) -> None:
    departed = Departed(con, ())
    draft.copy_from(con)

    def finish(copy: Connection) -> None:
        # A received file may hold views of its own under the packaged names.
        install.store_code(copy)
        if departed:
            keep_current = _keeping_current(copy, str)
            with departed.known_to(copy):
                for table in contents(copy).values():
                    copy.execute(f"delete from {table.name} where not ({departed.kept(table)})")
                    if blanks := [f"{k} = {v}" for k, v in departed.blanked(table).items()]:
                        copy.execute(f"update {table.name} set {', '.join(blanks)}")
            keep_current(copy)

    if departed:
        draft.rewrite(finish)
    else:
        with draft.write() as copy:
            finish(copy)


def _copy_part(
    db: Database, con: Connection, draft: Database, choice: Choice, answers: Answers
) -> Aliases | None:
    """Rows are chosen and renamed on their way, so not even the unfinished copy has the others."""
    if own := [each for each in db.catalog.own if each.kind != "macro"]:
        log.warning("Left out, as evalstore cannot tell what they hold: %s.", guard.describe(own))
    if choice.embeddings or not choice.anonymize:
        return _copy_rows(con, draft, choice)
    if not (runs := choice.runs or known(con, "run")):
        raise EvalstoreError(
            "With --anonymize and --no-embeddings a copy has only the results of runs, and the "
            "store has no run. Make one with `evalstore report`."
        )
    summary = summarise(con, runs, answers)
    with draft.write(create=True) as copy:
        summary.fill(copy)
    return summary.aliases


def _copy_rows(con: Connection, draft: Database, choice: Choice) -> Aliases | None:
    tables = contents(con)
    wanted = behind_runs(con, tables, choice.runs) if choice.runs else {}
    departed = Departed(con, choice.runs)
    anonymizer = RowAnonymizer(con, tables) if choice.anonymize else None
    keep_current = _keeping_current(
        con, lambda run: anonymizer.aliases.of("name", run) if anonymizer else run
    )
    with draft.write(create=True) as copy, departed.known_to(con):
        for table in tables.values():
            if table.full_copy_only or (table.voice and not choice.embeddings):
                continue
            if dimension(table.name):
                vectors.require_table(copy, table.name)
            kept = f"{wanted.get(table.name, 'true')} and {table.anonymous if anonymizer else True}"
            source = f"from {table.name} where {kept} and {departed.kept(table)}"
            if anonymizer and dimension(table.name):
                _copy_renamed_vectors(con, copy, source, anonymizer)
                continue
            blanks = departed.blanked(table)
            fields = ", ".join(blanks.get(name, quoted(name)) for name in table.columns)
            rows = con.sql(f"from (select {fields} {source}) as t({listed(tuple(table.columns))})")
            batches = rows.to_arrow_reader(BATCH_ROWS)
            if anonymizer:
                _insert_sorted(copy, table, (anonymizer.turn(table, each) for each in batches))
            else:
                for batch in batches:
                    insert(copy, table.name, pa.table(batch))
        keep_current(copy)
    return anonymizer.aliases if anonymizer else None


def _copy_renamed_vectors(
    con: Connection, copy: Connection, source: str, anonymizer: RowAnonymizer
) -> None:
    """In the order of the new names, in a few passes over each model. A sort would spill voices."""
    models = column(con, f"select distinct model {source}")
    for name, model in sorted((anonymizer.aliases.of("name", each), each) for each in models):
        found = con.sql(f"select window_id {source} and model = {literal(model)}")
        old = found.to_arrow_table()["window_id"].to_numpy()
        new = np.fromiter(map(anonymizer.window, old.tolist()), np.int64)
        for part in np.array_split(np.argsort(new), min(_MOST_PASSES, len(new) // BATCH_ROWS + 1)):
            vectors.append(copy, name, new[part], load(con, model, old[part]))


def _insert_sorted(copy: Connection, table: Table, parts: Iterator[pa.Table]) -> None:
    """The order of rows would follow the old names. DuckDB sorts them, on disk if it must."""
    if (first := next(parts, None)) is None:
        return
    order = listed(tuple(name for name in table.columns if name != "vector"))
    copy.execute(f"create temp table unsorted as from {table.name} limit 0")
    for part in chain([first], parts):
        insert(copy, "unsorted", part)
    copy.execute(f"insert into {table.name} from unsorted order by {order}; drop table unsorted")


def _keeping_current(
    con: Connection, renamed: Callable[[str], str]
) -> Callable[[Connection], None]:
    """Returns what makes an unchanged input stay so in a copy, which holds less or other names."""
    changed = con.sql("select run, input_no from changed_inputs").to_arrow_table()
    runs = pa.array(map(renamed, changed["run"].to_pylist()), pa.string())

    def stamp(copy: Connection) -> None:
        with registered(copy, "changed", changed.set_column(0, "run", runs)):
            lineage.stamp(copy, "(d.run, d.input_no) not in (from changed)")
            copy.execute(
                "update run_inputs set digest = 'other' "
                "where input = 'vectors' and (run, input_no) in (from changed)"
            )

    return stamp


def _write_parquet(con: Connection, folder: Path) -> None:
    folder.mkdir()
    for schema, name in con.execute(
        "select schema_name, table_name from duckdb_tables() where database_name = 'store'"
    ).fetchall():
        stem = (
            name
            if schema == "main" or (schema == "internal" and packaged(name))
            else f"{schema}.{name}"
        )
        file = folder / f"{quote(stem, safe='')}.parquet"
        # The writer holds a row group in memory several times over.
        options = "format parquet" + ", row_group_size 8192" * bool(dimension(name))
        con.execute(f"copy store.{quoted(schema)}.{quoted(name)} to {literal(file)} ({options})")
