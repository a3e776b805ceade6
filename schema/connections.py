"""DuckDB connections that load no extension and reach only the files that they are given."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import duckdb

from evalstore.caps import telling_of_memory
from evalstore.errors import EvalstoreError
from evalstore.interrupts import interruptible
from evalstore.schema import memory, relations
from evalstore.schema.relations import Relation

# DuckDB 2's own format opens in no 1.x release. Small row groups keep appends quick and compact.
_FILE_OPTIONS = "storage_version 'v1.4.0', row_group_size 8192"


class Connection:
    """Defines each packaged view or macro when a statement first names it.

    They are temporary, and so take the place of whatever copy a file holds. ``duckdb`` is the
    connection underneath, which defines nothing.
    """

    # Of a reader alone. It frees the store for a block, which gets a way to open it for a moment.
    let_go: Callable[[], AbstractContextManager["Reading"]]

    def __init__(self, raw: duckdb.DuckDBPyConnection) -> None:
        self.duckdb = raw
        self.catalog = "memory"
        self._on_demand: dict[str, Relation] = {}
        self._defined: dict[str, Relation] = {}

    def use(self, catalog: str, on_demand: Mapping[str, Relation] | None = None) -> None:
        """Look names up in that catalog. ``on_demand`` defaults to the packaged code."""
        self.forget()
        self.catalog = catalog
        self._on_demand = dict(relations.code() if on_demand is None else on_demand)
        sql = "select schema_name from system.main.duckdb_schemas() where database_name = "
        present = {name for (name,) in self.duckdb.execute(sql + literal(catalog)).fetchall()}
        path = ",".join(f"{catalog}.{name}" for name in relations.SCHEMAS if name in present)
        self.duckdb.execute(f"set search_path = {literal(path)}")

    def forget(self) -> None:
        """Drop what was defined, so that it is defined again for the tables that there are now."""
        for each in reversed(self._defined.values()):
            self.duckdb.execute(f"drop {each.kind} if exists temp.main.{each.name}")
        self._defined.clear()

    def define(self, sql: str) -> None:
        """Define all that a statement could mean by its words."""
        words = set(re.findall(r"\w+", sql.lower())) - self._defined.keys()
        for each in relations.in_order(self._on_demand, sorted(words & self._on_demand.keys())):
            if each.name not in self._defined:
                if each is relations.code()["embeddings"]:
                    each = relations.embeddings(self.vector_tables())
                temporary = each.kind != "table" or self.catalog == "store"
                self.duckdb.execute(each.statement(each.name, temporary=temporary))
                self._defined[each.name] = each

    def leave_to_user(self, names: set[str], sql: str) -> None:
        """Define nothing under these names, so that a statement finds the user's own by them."""
        words = set(re.findall(r"\w+", sql.lower())) - names
        if both := names & {each.name for each in relations.in_order(self._on_demand, words)}:
            raise EvalstoreError(
                f"This query needs both your own {min(both)} and evalstore's. Give yours another "
                "name."
            )
        self._on_demand = {k: each for k, each in self._on_demand.items() if k not in names}

    @contextmanager
    def shadowing(self, *tables: Relation) -> Iterator[None]:
        """For this block, empty tables of the connection's own stand in for these of the store."""
        before = self._on_demand
        self.forget()
        self._on_demand = before | {table.name: table for table in tables}
        yield
        self.forget()
        self._on_demand = before

    def vector_tables(self) -> list[str]:
        """The catalog's tables of vectors, one for each size."""
        sql = "select table_name from system.main.duckdb_tables() where database_name = "
        found = self.duckdb.execute(
            f"{sql}{literal(self.catalog)} and schema_name in {relations.SCHEMAS}"
        ).fetchall()
        return sorted(name for (name,) in found if relations.dimension(name))

    def execute(self, sql: str, parameters: Any = None) -> duckdb.DuckDBPyConnection:
        self.define(sql)
        return self.duckdb.execute(sql, parameters)

    def sql(self, sql: str, params: Any = None) -> duckdb.DuckDBPyRelation:
        self.define(sql)
        return self.duckdb.sql(sql, params=params)

    def table(self, name: str) -> duckdb.DuckDBPyRelation:
        return self.sql(f"from {name}")


Reading = Callable[[], AbstractContextManager[Connection]]


def literal(text: object) -> str:
    """A quoted SQL string, for the few statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def quoted(name: str) -> str:
    """A quoted identifier, for names that a file supplies."""
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def memory_connection() -> Iterator[Connection]:
    """An empty in-memory database that loads no extension and spills to a private folder."""
    with telling_of_memory(), interruptible(), memory.spill_folder() as spill:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": "false",
            "autoload_known_extensions": "false",
            "temp_directory": spill,
            **memory.first_threads(),
        }
        with duckdb.connect(config=settings) as raw:
            raw.execute("set python_enable_replacements = false; set enable_progress_bar = false")
            memory.fit(raw)
            yield Connection(raw)


def attach(con: Connection, path: Path, name: str, mode: str = "read_write") -> None:
    with telling_of_memory():
        con.duckdb.execute(f"attach {literal(path)} as {name} ({_FILE_OPTIONS}, {mode})")


def confine(con: Connection, allow: Sequence[Path]) -> None:
    """Views in a file from somebody else could read local files, so shut the file system off."""
    folders = [literal(f"{path.absolute()}{os.sep}") for path in allow if path.is_dir()]
    files = [literal(path.absolute()) for path in allow if not path.is_dir()]
    con.duckdb.execute(
        f"set allowed_directories = [{', '.join(folders)}];"
        f"set allowed_paths = [{', '.join(files)}];"
        "set enable_external_access = false;"
        "set allowed_configs = ['memory_limit', 'threads'];"
        "set lock_configuration = true"
    )
