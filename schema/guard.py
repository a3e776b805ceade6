"""What a file defines, and whether evalstore's own queries would mean the same in it.

A file's views need no check, since the packaged ones take their place. Its tables are compared
with this package's SQL, as a hash inside a file proves nothing.
"""

import re
from typing import NamedTuple

from evalstore.schema import format_1, install, relations
from evalstore.schema.connections import Connection, literal, quoted

# A schema of one of these names would be taken for the catalog.
_CATALOGS = ("store", "copy", "theirs", "memory", "system", "temp")

_OBJECTS = """
select database_name = $catalog, schema_name, kind, name, sql, comment from (
    select database_name, schema_name, 'table' as kind, table_name as name, sql, comment
    from duckdb_tables()
    union all
    select database_name, schema_name, 'view', view_name, if(internal, '', sql), comment
    from duckdb_views()
    union all
    select database_name, schema_name, 'macro', function_name,
        string_agg(macro_definition, ' '), ''
    from duckdb_functions() group by all
    union all
    select database_name, schema_name, 'type', type_name, '', '' from duckdb_types()
    where database_name = 'system' or not internal
    union all
    select database_name, schema_name, 'trigger', trigger_name, table_name, ''
    from duckdb_triggers()
    union all
    select database_name, schema_name, 'schema', schema_name, '', '' from duckdb_schemas()
)
where database_name in ($catalog, 'system')
"""


class Entry(NamedTuple):
    """One object of a catalog. A trigger's ``sql`` is the name of its table."""

    schema: str
    kind: str
    name: str
    sql: str
    comment: str | None

    @property
    def may_hold_data(self) -> bool:
        """A view in a table's place counts too, as it may read the table under another name."""
        ours = relations.packaged(self.name.lower())
        return self.kind in ("table", "schema") or (ours is not None and ours.kind == "table")


class Catalog:
    """What an attached file defines. ``version`` is its format, or None if it is no store.

    It leaves the connection in the ``memory`` catalog, where no macro of the file has any effect.
    """

    def __init__(self, con: Connection, name: str) -> None:
        con.use("memory", {})
        rows = con.execute(_OBJECTS.replace("$catalog", literal(name))).fetchall()
        built_in = {(row[2], row[3].lower()) for row in rows if not row[0]}
        self._entries = [Entry(*row[1:]) for row in rows if row[0]]
        self._info: dict[str, object] = {}
        if ("main", "table", "store_info") in {each[:3] for each in self._entries}:
            result = con.execute(f"from {name}.main.store_info limit 2")
            if len(found := result.fetchall()) == 1:
                self._info = dict(zip((c[0] for c in result.description), found[0], strict=True))
        version = self._info.get("format_version")
        self.version = version if isinstance(version, int) and version > 0 else None
        self.faults = [each for each in self._entries if _is_hazard(each, built_in)]
        tables = [each for each in self._entries if self._is_table(each)]
        respelt = _respelt(con, tables if self.version != 1 else [])
        self.faults += [each for each in tables if not self._fits(each, respelt)]

    @property
    def missing(self) -> list[str]:
        """The fixed tables that it lacks."""
        present = {each.name.lower() for each in self._entries if self._is_table(each)}
        expected = format_1.TABLES if self.version == 1 else relations.tables()
        return [name for name in expected if name not in present]

    @property
    def has_current_code(self) -> bool:
        """Whether its stored views are this version's. A replaced view has lost its comment."""
        stored = {each[:3]: each.comment for each in self._entries}
        return self._info.get("code_sha256") == install.code_sha256() and all(
            stored.get((each.schema, each.kind, each.name))
            == (each.comment if each.kind == "view" else "")
            for each in relations.code().values()
        )

    @property
    def own(self) -> list[Entry]:
        """The user's own tables, views and macros."""
        code = format_1.VIEWS if self.version == 1 else self._info.get("code")
        return [
            each
            for each in self._entries
            if each.kind in ("table", "view", "macro")
            and not self._is_table(each)
            and not (
                each.kind != "table"
                and each.schema in (("internal",) if each.kind == "macro" else relations.SCHEMAS)
                and (each.schema == "main" or self.version != 1)
                and isinstance(code, list)
                and each.name.lower() in code
            )
        ]

    def text_behind(self, query: str) -> str:
        """The definitions of the user's own views and macros that a query may use, at any depth."""
        return " ".join(each.sql for each in self._behind(query))

    def meant_as_own(self, query: str) -> set[str]:
        """The names by which a query, or what is behind it, means something of the user's."""
        behind = self._behind(query)
        words = set(_words(" ".join([query, *(each.sql for each in behind)])))
        found = set()
        for own in self.own:
            name = own.name.lower()
            if own.schema == "main" and (self.version == 1 or own.kind == "macro"):
                found |= {name} & words
            elif own.schema != "main" and name not in _words(query):
                bare = rf'(?i)(FROM|JOIN| ,) "?{re.escape(name)}\b(?!\.)'
                if any(each.schema == own.schema and re.search(bare, each.sql) for each in behind):
                    found.add(name)
        return found

    def _behind(self, query: str) -> list[Entry]:
        waiting, texts, found = [each for each in self.own if each.kind != "table"], [query], []
        for text in texts:
            # A name with a quote in it is written with two.
            used = [each for each in waiting if quoted(each.name)[1:-1].lower() in text.lower()]
            waiting = [each for each in waiting if each not in used]
            found += used
            texts += [each.sql for each in used]
        return found

    def _is_table(self, entry: Entry) -> bool:
        """Whether one of evalstore's queries would find it under the name of a table."""
        name, old = entry.name.lower(), self.version == 1
        return (
            entry.kind in ("table", "view")
            and entry.schema.lower() in (("main",) if old else relations.SCHEMAS)
            and (
                name in (format_1.TABLES if old else relations.tables())
                or bool(relations.dimension(name))
            )
        )

    def _fits(self, entry: Entry, respelt: dict[Entry, str]) -> bool:
        table = relations.packaged(entry.name.lower())
        if entry.kind != "table" or table is None or self.version == 1:
            # A table of format 1 is only ever read, and the upgrade makes it anew.
            return entry.kind == "table"
        if entry.schema != table.schema:
            return False
        if entry not in respelt:
            return True
        return _words(respelt[entry].partition("(")[2]) == _words(entry.sql.partition("(")[2])


def _respelt(con: Connection, entries: list[Entry]) -> dict[Entry, str]:
    """DuckDB respells checks and defaults. Where a table differs from ours, let it respell ours."""
    differing = {}
    for number, entry in enumerate(entries):
        table = relations.packaged(entry.name.lower())
        if table and (entry.kind, entry.schema) == ("table", table.schema):
            bare = re.sub("--.*", "", table.sql)
            if "'" in bare or _words(bare) != _words(entry.sql):
                differing[f"ours_{number}"] = entry
                con.execute(table.statement(f"ours_{number}", temporary=True))
    sql = "select table_name, sql from duckdb_tables() where temporary"
    made = dict(con.execute(sql).fetchall())
    for name in differing:
        con.execute(f"drop table {name}")
    return {entry: made[name] for name, entry in differing.items()}


def describe(entries: list[Entry]) -> str:
    """The first few, by kind and name."""
    names = [f"{each.kind} {each.name!r}" for each in entries]
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")


def discard(con: Connection, entries: list[Entry]) -> None:
    """Drop macros, types, triggers and views, none of which holds data."""
    for each in entries:
        place = f"store.{quoted(each.schema)}"
        if each.kind == "trigger":
            con.execute(f"drop trigger {quoted(each.name)} on {place}.{quoted(each.sql)}")
        else:
            con.execute(f"drop {each.kind} {place}.{quoted(each.name)}")


def _is_hazard(entry: Entry, built_in: set[tuple[str, str]]) -> bool:
    name = entry.name.lower()
    if entry.kind == "schema":
        return name in _CATALOGS
    is_udf = entry.kind == "macro" and name.endswith("_udf")
    return entry.kind == "trigger" or is_udf or (entry.kind, name) in built_in


def _words(sql: str) -> list[str]:
    """Less what a file changes: case, needless quotes and the sign of an exponent."""
    bare = re.sub(r'"(\w+)"|(?<=\de)\+', r"\1", sql)
    return re.findall(r"\w+|\S", bare.lower().rstrip(";"))
