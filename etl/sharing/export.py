"""Writing a copy. It is a new file, so what is left out was never in its bytes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa

from evalstore.errors import EvalstoreError
from evalstore.etl.sharing.anonymize import Anonymizer
from evalstore.etl.vectors.stored import load
from evalstore.progress import log
from evalstore.schema import guard, install, lineage, vectors
from evalstore.schema.check import require_whole
from evalstore.schema.connections import Connection, literal, quoted
from evalstore.schema.contents import Table, contents, listed
from evalstore.schema.database import Database
from evalstore.schema.files import scratch_folder
from evalstore.schema.names import require
from evalstore.schema.relations import dimension, packaged
from evalstore.schema.rows import BATCH_ROWS, column, insert, registered

_OTHER_FORMATS = (".csv", ".tsv", ".json", ".parquet", ".xlsx", ".html", ".txt", ".zip", ".gz")
_MOST_PASSES = 8
_FITTED = ("run_backends", "run_cohorts")


@dataclass(frozen=True)
class Choice:
    """What goes into the copy. No ``runs`` means everything."""

    runs: Sequence[str] = ()
    embeddings: bool = True
    anonymize: bool = False


def export(db: Database, target: Path, choice: Choice, *, parquet: bool, overwrite: bool) -> None:
    """The copy takes its name only once it is whole and has passed the check."""
    _check_target(db, target, parquet=parquet, overwrite=overwrite)
    with scratch_folder(target) as folder:
        draft = Database(folder / "copy.duckdb")
        with db.read([folder]) as con:
            require_whole(con, db.path)
            if choice == Choice():
                _copy_all(con, draft)
            else:
                _copy_part(db, con, draft, choice)
        with draft.read([folder]) as con:
            require_whole(con, f"The copy for {target}")
            if parquet:
                _write_parquet(con, folder / "tables")
        # Another export may have taken the name meanwhile.
        _check_target(db, target, parquet=parquet, overwrite=overwrite)
        if parquet:
            (folder / "tables").replace(target)
        else:
            # DuckDB would replay the old file's log into the new one.
            Database(target).log_file.unlink(missing_ok=True)
            draft.path.replace(target)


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


def _departed(runs: Sequence[str] = ()) -> str:
    """A query for the windows of speakers who left their corpus, unless a copied run has them.

    The store keeps such vectors in case the manifest was cut by mistake. A copy must not.
    """
    chosen = f"run in ({', '.join(map(literal, runs))})" if runs else "true"
    clean = (
        "select window_id from windows anti join segments using (corpus, speaker) "
        "anti join (select corpus, corrected_speaker as speaker from original_segments) "
        "using (corpus, speaker) "
        f"anti join (from run_windows where {chosen}) using (window_id)"
    )
    return f"{clean} union all select window_id from degraded_windows where clean_id in ({clean})"


def _fitted_on(windows: str) -> str:
    """A condition for the runs that read some of these windows, whose cohorts may hold them."""
    return f"run in (select run from run_audio where window_id in ({windows}))"


def _copy_all(con: Connection, draft: Database) -> None:
    departed = _departed()
    has_departed = column(con, f"{departed} union all from orphaned_corrections limit 1")
    draft.copy_from(con)

    def finish(copy: Connection) -> None:
        # A received file may hold views of its own under the packaged names.
        install.store_code(copy)
        if has_departed:
            keep_current = _keeping_current(copy, str)
            copy.execute(f"create temp table departed as {departed}")
            for name in _FITTED:
                copy.execute(f"delete from {name} where {_fitted_on('from departed')}")
            for table in contents(copy).values():
                if "window_id" in table.columns:
                    copy.execute(f"delete from {table.name} where window_id in (from departed)")
            copy.execute("delete from corrections where number in (from orphaned_corrections)")
            keep_current(copy)

    if has_departed:
        draft.rewrite(finish)
    else:
        with draft.write() as copy:
            finish(copy)


def _copy_part(db: Database, con: Connection, draft: Database, choice: Choice) -> None:
    if own := [each for each in db.catalog.own if each.kind != "macro"]:
        log.warning("Left out, as evalstore cannot tell what they hold: %s.", guard.describe(own))
    tables = contents(con)
    wanted = _behind_runs(con, tables, choice.runs) if choice.runs else {}
    anonymizer = Anonymizer(con, tables) if choice.anonymize else None
    keep_current = _keeping_current(
        con, lambda run: anonymizer.aliases.of("name", run) if anonymizer else run
    )
    with draft.write(create=True) as copy:
        for table in tables.values():
            if table.voice and not choice.embeddings:
                continue
            if dimension(table.name):
                vectors.require_table(copy, table.name)
            kept = f"{wanted.get(table.name, 'true')} and {table.anonymous if anonymizer else True}"
            if "window_id" in table.columns:
                kept += f" and (window_id in ({_departed(choice.runs)})) is not true"
            if table.name in _FITTED:
                kept += f" and not {_fitted_on(_departed(choice.runs))}"
            if table.name == "corrections":
                kept += " and number not in (from orphaned_corrections)"
            if anonymizer and dimension(table.name):
                _copy_renamed_vectors(con, copy, f"from {table.name} where {kept}", anonymizer)
                continue
            batches = con.sql(f"from {table.name} where {kept}").to_arrow_reader(BATCH_ROWS)
            if anonymizer:
                _insert_sorted(copy, table, (anonymizer.turn(table, each) for each in batches))
            else:
                for batch in batches:
                    insert(copy, table.name, pa.table(batch))
        keep_current(copy)


def _copy_renamed_vectors(
    con: Connection, copy: Connection, source: str, anonymizer: Anonymizer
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


def _behind_runs(con: Connection, tables: dict[str, Table], runs: Sequence[str]) -> dict[str, str]:
    """For each table, a condition for the rows of these runs and of the things that they read."""
    require(con, "run", runs)
    chosen = f"run in ({', '.join(map(literal, runs))})"
    things = {
        field: f"{field} in (select {field} from run_inputs where {chosen})"
        for field in lineage.THINGS
    }
    things["gallery"] = "false"
    things["window_id"] = (
        f"window_id in (select window_id from windows where {things['corpus']} union all select "
        f"window_id from degraded_windows where {things['corpus']} and {things['condition']})"
    )
    wanted = {
        name: " and ".join(test for field, test in things.items() if field in table.columns)
        for name, table in tables.items()
    }
    wanted["recordings"] = (
        f"recording in (select recording from source_segments where {things['corpus']} "
        f"union all select recording from windows where {things['corpus']})"
    )
    return {name: test or "false" for name, test in wanted.items()} | {
        name: chosen for name, table in tables.items() if "run" in table.columns
    }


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
