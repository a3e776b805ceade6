"""Turning a copy of a format 1 store into one of today's format."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import duckdb

from evalstore.errors import EvalstoreError
from evalstore.progress import log
from evalstore.schema import format_1, install, lineage, relations
from evalstore.schema.connections import Connection, literal, quoted
from evalstore.schema.guard import Catalog, Entry
from evalstore.schema.rows import fetch

_CREATE_VIEW = re.compile(r"""CREATE VIEW (?:"[^"]*"|[^"])*? AS """)


def upgrade(con: Connection, old: Catalog) -> None:
    """Changes ``copy``, which is a whole copy of the attached ``store``."""
    con.use("store", format_1.code())
    tables = [*relations.tables(), *con.vector_tables()]
    old_tables = [*format_1.TABLES, *con.vector_tables()]
    con.use("copy")
    for kind, schema, name in install.definitions(con):
        if schema == "main" and name.lower() in (old_tables if kind == "table" else format_1.VIEWS):
            con.duckdb.execute(f"drop {kind} copy.main.{name}")
    renamed = install.make_room(con, [*tables, *relations.code()])
    install.create_tables(con, tables)

    con.use("store", format_1.code())
    named = set(re.findall(r"\w+", " ".join(each.sql for each in old.own).lower()))
    try:
        for table in filter(None, map(relations.packaged, tables[1:])):
            con.execute(f"insert into copy.{table.schema}.{table.name} by name from {table.name}")
        for name in sorted(named & {*format_1.TABLES, *format_1.VIEWS}):
            if not relations.packaged(name):
                con.execute(f"create table copy.main.{name} as from {name}")
                log.warning("evalstore no longer fills %s. It stays as a table of your own.", name)
    except (duckdb.ProgrammingError, duckdb.DataError, duckdb.IntegrityError) as error:
        raise EvalstoreError(
            f"The store could not be upgraded from format 1, and is as it was: {error}"
        ) from error

    con.use("copy")
    con.execute("insert into migrations (migration) values ('format-2')")
    lineage.stamp(con, "digest is null")
    install.store_code(con)
    for view in (each for each in old.own if each.kind == "view"):
        _follow(con, view, renamed)


def _follow(con: Connection, view: Entry, renamed: Mapping[str, str]) -> None:
    """Have a user's view name what it reads as it is named now, so that plain DuckDB finds it."""
    head = _CREATE_VIEW.match(view.sql)
    assert head is not None
    [(parsed,)] = con.duckdb.execute(
        "select json_serialize_sql(?)", [view.sql[head.end() :]]
    ).fetchall()
    tree, moved = json.loads(parsed), False
    steps = {
        each["key"].lower() for n in _nodes(tree) for each in n.get("cte_map", {}).get("map", ())
    }
    for node in _nodes(tree):
        name = node.get("table_name", "").lower()
        if node.get("type") != "BASE_TABLE" or node["schema_name"].lower() not in ("", "main"):
            continue
        if name in steps and not node["schema_name"]:
            continue
        if name in renamed:
            node |= {"alias": node["alias"] or name, "table_name": renamed[name]}
            moved = True
        elif (ours := relations.packaged(name)) and ours.schema == "internal":
            node["schema_name"], moved = "internal", True
    if not moved:
        return
    own = renamed.get(view.name.lower(), view.name) if view.schema == "main" else view.name
    name = f"copy.{quoted(view.schema)}.{quoted(own)}"
    columns = fetch(
        con,
        "select column_name, comment from duckdb_columns() "
        "where (database_name, schema_name, table_name) = ('copy', $schema, $name) "
        "order by column_index",
        schema=view.schema,
        name=own,
    )
    [(query,)] = con.duckdb.execute("select json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()
    names = (
        ", ".join(quoted(each["column_name"]) for each in columns)
        if head[0].endswith(") AS ")
        else ""
    )
    try:
        con.duckdb.execute(f"create or replace view {name} {names and f'({names})'} as {query}")
    except duckdb.Error as error:
        log.warning("Your view %s stays as it was: %s", view.name, error)
        return
    comments = {f"view {name}": view.comment}
    comments |= {f"column {name}.{quoted(c['column_name'])}": c["comment"] for c in columns}
    for what, text in comments.items():
        if text:
            con.duckdb.execute(f"comment on {what} is {literal(text)}")


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(child)
