"""Turning a copy of a format 1 store into one of today's format."""

import duckdb

from evalstore.errors import EvalstoreError
from evalstore.progress import log
from evalstore.schema import format_1, install, lineage, relations
from evalstore.schema.connections import Connection
from evalstore.schema.format_1.own_code import OwnCode
from evalstore.schema.guard import Catalog


def upgrade(con: Connection, old: Catalog) -> None:
    """Changes ``copy``, which is a whole copy of the attached ``store``."""
    try:
        _upgrade(con, old)
    except (
        duckdb.ProgrammingError,
        duckdb.DataError,
        duckdb.IntegrityError,
        duckdb.DependencyException,
    ) as error:
        raise EvalstoreError(
            f"The store could not be upgraded from format 1, and is as it was: {error}\n"
            "If that names something of your own, remove or rename it in plain DuckDB."
        ) from error


def _upgrade(con: Connection, old: Catalog) -> None:
    con.use("store", format_1.code())
    tables = [*relations.tables(), *con.vector_tables()]
    old_tables = [*format_1.TABLES, *con.vector_tables()]
    con.use("copy")
    for kind, schema, name in install.definitions(con):
        if schema == "main" and name.lower() in (old_tables if kind == "table" else format_1.VIEWS):
            con.duckdb.execute(f"drop {kind} copy.main.{name}")
    own = OwnCode(con, old.own, install.make_room(con, [*tables, *relations.code()]))
    install.create_tables(con, tables)

    con.use("store", format_1.code())
    for table in filter(None, map(relations.packaged, tables[1:])):
        con.execute(f"insert into copy.{table.schema}.{table.name} by name from {table.name}")
    for name in sorted(own.reads & {*format_1.TABLES, *format_1.VIEWS}):
        if not relations.packaged(name):
            con.execute(f"create table copy.main.{name} as from {name}")
            log.warning("evalstore no longer fills %s. It stays as a table of your own.", name)

    con.use("copy")
    con.execute("insert into migrations (migration) values ('format-2')")
    lineage.stamp(con, "digest is null")
    install.store_code(con)
    own.store()
