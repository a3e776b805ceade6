"""Having a user's views and macros name what they read as it is named after the upgrade."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb

from evalstore.progress import log
from evalstore.schema import relations
from evalstore.schema.connections import Connection, literal, quoted
from evalstore.schema.guard import Entry
from evalstore.schema.rows import column, fetch

_NAME = r'(?:(?:"[^"]*")+|[^ ."]+)'
_CREATE = re.compile(rf"CREATE (?:VIEW|MACRO) (?:({_NAME})\.)?({_NAME}) ")
_COLUMN_NAMES = re.compile(r'(?:"[^"]*"|[^"])*?AS ')


class OwnCode:
    """``reads`` has the names in ``main`` that they read. ``store`` writes those that change."""

    def __init__(
        self, con: Connection, own: Sequence[Entry], renamed: Mapping[tuple[str, str], str]
    ) -> None:
        self._con, self._renamed = con, renamed
        self._own = {(each.schema.lower(), each.name.lower()) for each in own}
        self.reads: set[str] = set()
        self._changed: dict[str, list[str]] = {}
        for view in (each for each in own if each.kind == "view"):
            self._follow_view(view)
        if any(each.kind == "macro" for each in own):
            self._follow_macros()

    def store(self) -> None:
        """One can be made only after those that it reads, so each gets several tries."""
        waiting, errors = dict(self._changed), {}
        for _ in self._changed:
            for name, statements in list(waiting.items()):
                try:
                    self._con.duckdb.execute(";".join(statements))
                    del waiting[name]
                except duckdb.ProgrammingError as error:
                    errors[name] = error
        for name in waiting:
            log.warning("Your %s stays as it was: %s", name, errors[name])

    def _follow_view(self, view: Entry) -> None:
        head = _CREATE.match(view.sql)
        columns = head and _COLUMN_NAMES.match(view.sql, head.end())
        assert columns is not None
        if not (query := self._followed(view.sql[columns.end() :], view.schema)):
            return
        own = self._renamed.get((view.schema, view.name.lower()), view.name)
        name = f"copy.{quoted(view.schema)}.{quoted(own)}"
        comments = {f"view {name}": view.comment} | {
            f"column {name}.{quoted(each['column_name'])}": each["comment"]
            for each in fetch(
                self._con,
                "select column_name, comment from duckdb_columns() "
                "where (database_name, schema_name, table_name) = ('store', $schema, $name)",
                schema=view.schema,
                name=view.name,
            )
        }
        self._changed[f"view {view.schema}.{own}"] = [
            f"create or replace view {name} {columns[0]} {query}",
            *(f"comment on {what} is {literal(text)}" for what, text in comments.items() if text),
        ]

    def _follow_macros(self) -> None:
        macros = fetch(
            self._con,
            "select schema_name, function_name, list((function_type, macro_definition)) as bodies "
            "from duckdb_functions() where database_name = 'store' group by all",
        )
        statements = None
        for schema, name, bodies in (each.values() for each in macros):
            changes = {}
            for kind, body in bodies:
                select = "SELECT " if kind == "macro" else ""
                if query := self._followed(select + body, schema):
                    changes[f"({body})"] = f"({query.removeprefix(select)})"
            if changes:
                statements = statements or self._macro_statements()
                sql = statements[schema, name]
                for old, new in changes.items():
                    sql = sql.replace(old, new)
                self._changed[f"macro {schema}.{name}"] = [
                    f"create or replace macro copy.{quoted(schema)}.{quoted(name)} {sql}"
                ]

    def _macro_statements(self) -> dict[tuple[str, str], str]:
        """Each from its parameters on. Only an export tells their defaults."""
        [path] = column(
            self._con, "select path from duckdb_databases() where database_name = 'copy'"
        )
        folder = Path(path).with_name("definitions")
        self._con.duckdb.execute(
            "attach ':memory:' as theirs; copy from database store to theirs (schema);"
            f"export database theirs to {literal(folder)}; detach theirs"
        )
        found = {}
        for each in duckdb.extract_statements((folder / "schema.sql").read_text("utf-8")):
            if (sql := each.query.strip()).startswith("CREATE MACRO") and (
                head := _CREATE.match(sql)
            ):
                found[_unquoted(head[1] or "main"), _unquoted(head[2])] = sql[head.end() :]
        return found

    def _followed(self, query: str, schema: str) -> str | None:
        """A query of that schema with the new names, or None if it needs none."""
        [(parsed,)] = self._con.duckdb.execute("select json_serialize_sql(?)", [query]).fetchall()
        tree, moved = json.loads(parsed), {}
        for table in _tables(tree, frozenset()):
            name, written = table["table_name"].lower(), table["schema_name"].lower()
            if not written and schema != "main" and (schema.lower(), name) in self._own:
                place = schema.lower()
            else:
                place = "main" if written in ("", "store") else written
            ours = relations.packaged(name)
            if (place, name) in self._renamed:
                path = [place, self._renamed[place, name]]
            elif place == "main" and ours and ours.schema != "main":
                path = [ours.schema, name]
            elif place != "main" and ours and not written:
                # In evalstore, a bare name of one of its views means that view.
                path = [place, name]
            else:
                self.reads |= {name} if place == "main" else set()
                continue
            moved[place, name] = table["alias"] = table["alias"] or name
            table |= {"catalog_name": "", "schema_name": path[0], "table_name": path[1]}
            table["qualified_name"] = {"path": path}
        if not moved:
            return None
        for node in _nodes(tree):
            names = node.get("column_names", [])
            if len(names) > 2 and (names[0].lower(), names[1].lower()) in moved:
                del names[0]
        sql = "select json_deserialize_sql(?)"
        return str(self._con.duckdb.execute(sql, [json.dumps(tree)]).fetchall()[0][0])


def _tables(tree: Any, steps: frozenset[str]) -> Iterator[dict[str, Any]]:
    """The references to tables and views, and not to the steps of a ``with`` that they can see."""
    if isinstance(tree, list):
        for child in tree:
            yield from _tables(child, steps)
    elif isinstance(tree, dict):
        if tree.get("type") == "RECURSIVE_CTE_NODE":
            steps |= {tree["cte_name"].lower()}
        for step in tree.get("cte_map", {}).get("map", ()):
            yield from _tables(step["value"], steps)
            steps |= {step["key"].lower()}
        if tree.get("type") != "BASE_TABLE":
            yield from _tables([child for key, child in tree.items() if key != "cte_map"], steps)
        elif tree["schema_name"] or tree["table_name"].lower() not in steps:
            yield tree


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(child)


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name
