"""Writing the packaged tables into a file, and the copies of the views that plain DuckDB reads."""

import hashlib
from collections.abc import Collection
from dataclasses import replace
from functools import cache

from evalstore.progress import log
from evalstore.schema import relations
from evalstore.schema.connections import Connection, literal, quoted
from evalstore.schema.relations import Relation


def create_tables(con: Connection, names: Collection[str]) -> None:
    """Create the packaged tables of those names in the catalog that is in use."""
    con.duckdb.execute(f"create schema if not exists {con.catalog}.internal")
    con.use(con.catalog)
    for table in filter(None, map(relations.packaged, names)):
        _create(con, table)
    if "store_info" in names:
        con.execute(f"insert into store_info values ({relations.FORMAT}, '', [])")


@cache
def code_sha256() -> str:
    """Changes with any packaged view or macro."""
    texts = (f"{each.schema}.{each.name}\n{each.sql}" for each in relations.code().values())
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()


def store_code(con: Connection) -> None:
    """Replace the stored views and macros, whichever version of evalstore wrote them."""
    con.forget()
    [(before,)] = con.duckdb.execute("select code from store_info").fetchall()
    code = relations.code() | {"embeddings": relations.embeddings(con.vector_tables())}
    for kind, schema, name in definitions(con):
        if kind != "table" and name.lower() in before:
            con.duckdb.execute(f"drop {kind} {con.catalog}.{schema}.{quoted(name)}")
    make_room(con, code)
    for each in relations.in_order(code, code):
        _create(con, each)
    con.duckdb.execute(
        f"update store_info set code_sha256 = '{code_sha256()}', code = {list(code)}"
    )


def store_embeddings_view(con: Connection) -> None:
    """After a table of vectors was added."""
    con.forget()
    con.duckdb.execute(f"drop view if exists {con.catalog}.main.embeddings")
    _create(con, relations.embeddings(con.vector_tables()))


def make_room(con: Connection, names: Collection[str]) -> dict[tuple[str, str], str]:
    """Rename the user's tables and views whose names evalstore has come to need."""
    found, renamed = definitions(con), {}
    taken = {name.lower() for _, _, name in found}
    for kind, schema, name in found:
        if kind != "macro" and name.lower() in names:
            free = f"{name.lower()}_own"
            while free in taken:
                free += "_own"
            taken.add(free)
            _rename(con, kind, schema, name, free)
            log.warning(
                "Your %s %s is now named %s, as evalstore needs its name.", kind, name, free
            )
            renamed[schema, name.lower()] = free
    return renamed


def _rename(con: Connection, kind: str, schema: str, name: str, new: str) -> None:
    """DuckDB renames no table that has an index, so its indexes are made again."""
    place = f"{con.catalog}.{schema}"
    indexes = con.duckdb.execute(
        "select index_name, is_unique, expressions from duckdb_indexes() "
        "where (database_name, schema_name, table_name) = (?, ?, ?)",
        [con.catalog, schema, name],
    ).fetchall()
    for index, _, _ in indexes:
        con.duckdb.execute(f"drop index {place}.{quoted(index)}")
    con.duckdb.execute(f"alter {kind} {place}.{name} rename to {new}")
    for index, unique, keys in indexes:
        [(listed,)] = con.duckdb.execute("select ?::varchar[]", [keys]).fetchall()
        on = f"{place}.{new} ({', '.join(listed)})"
        con.duckdb.execute(f"create {'unique' * unique} index {quoted(index)} on {on}")


def definitions(con: Connection) -> list[tuple[str, str, str]]:
    """The kind, schema and name of each table and view in our schemas, and of internal macros."""
    return con.duckdb.execute(
        f"""
        select kind, schema_name, name from (
            select 'table' as kind, database_name, schema_name, table_name as name
            from duckdb_tables()
            union all
            select 'view', database_name, schema_name, view_name from duckdb_views()
            union all
            select distinct 'macro', database_name, schema_name, function_name
            from duckdb_functions() where schema_name = 'internal'
        )
        where database_name = {literal(con.catalog)} and schema_name in {relations.SCHEMAS}
        """
    ).fetchall()


def _create(con: Connection, relation: Relation) -> None:
    from evalstore.schema import comments

    name = f"{con.catalog}.{relation.schema}.{relation.name}"
    if relation.kind == "macro":
        head, body = relation.sql.split(") as", 1)
        stored = replace(relation, sql=f"{head}) as{relations.qualified(body)}")
        con.duckdb.execute(stored.statement(name))
        return
    stored = replace(relation, sql=relations.qualified(relation.sql))
    statements = [
        (stored if relation.kind == "view" else relation).statement(name),
        f"comment on {relation.kind} {name} is {literal(relation.comment)}",
    ]
    for column, text in comments.of_columns(relation).items():
        if text:
            statements.append(f"comment on column {name}.{quoted(column)} is {literal(text)}")
    con.duckdb.execute("\n;".join(statements))
