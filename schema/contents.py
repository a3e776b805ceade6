"""The store's tables, each with what contents.toml says that it holds."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from evalstore.errors import EvalstoreError
from evalstore.schema import relations
from evalstore.schema.connections import Connection

WITHHELD = "withheld"
# Every window that can have a vector.
ALL_WINDOWS = "(select window_id from windows union all select window_id from degraded_windows)"

_SCALARS = ("boolean", "integer", "bigint", "double", "timestamp")
# These differ between machines that hold the same data.
_LOCAL = ("path", "host", "text")


@dataclass(frozen=True)
class Table:
    """``columns`` gives each column's kind. The other fields are explained in contents.toml."""

    name: str
    schema: str
    columns: dict[str, str]
    optional: frozenset[str]  # The columns that may be null.
    owner: str | None = None
    key: tuple[str, ...] = ()
    agree: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    voice: bool = False
    anonymous: str = "true"
    full_copy_only: bool = False

    def of_kind(self, kind: str) -> list[str]:
        return [name for name, held in self.columns.items() if held == kind]


@cache
def declared() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("contents.toml").read_text("utf-8"))


@cache
def kinds(section: str) -> dict[str, str]:
    """The kind of each column, setting or label."""
    return {name: kind for kind, names in declared()[section].items() for name in names}


def contents(con: Connection) -> dict[str, Table]:
    """Every packaged table that holds data, vector tables included."""
    sized = map(relations.vector_table, con.vector_tables())
    tables = map(_table, (*relations.tables().values(), *sized))
    return {table.name: table for table in tables if table}


def refuse_results_alone(con: Connection, lacking: str) -> None:
    """For work that needs the rows which a copy with --anonymize and --no-embeddings lacks."""
    if con.execute("from summarised_runs limit 1").fetchall():
        raise EvalstoreError(
            f"This copy has the results of runs, and {lacking}. Use a store that has the data."
        )


def listed(columns: tuple[str, ...]) -> str:
    return ", ".join(f'"{name}"' for name in columns)


def _table(relation: relations.Relation) -> Table | None:
    name, columns = relation.name, relation.columns
    facts = declared()["tables"].get("embeddings" if relations.dimension(name) else name)
    if facts is None and "run" in columns:
        facts = {"owner": "runs", "agree": []}
    if facts is None:
        raise _undeclared(name)
    if facts.get("own"):
        return None
    held = {column: _kind(name, column, text.split()[0]) for column, text in columns.items()}
    if "voice" in held.values() and not facts.get("voice"):
        raise _undeclared(f"{name}, as a table of voices,")
    portable = [] if "key" in facts else [c for c, kind in held.items() if kind not in _LOCAL]
    optional = frozenset(column for column, text in columns.items() if "not null" not in text)
    lists = {"key": (), "labels": (), "agree": portable}
    ordered = {key: tuple(facts.get(key, default)) for key, default in lists.items()}
    return Table(name, relation.schema, held, optional, **(facts | ordered))


def _kind(table: str, column: str, sql_type: str) -> str:
    known = kinds("columns")
    kind = known.get(f"{table}.{column}") or known.get(column)
    # A number that names something could lead back to it.
    if kind is None and (sql_type not in _SCALARS or column.endswith("_id")):
        raise _undeclared(f"{table}.{column}")
    return kind or "plain"


def _undeclared(what: str) -> EvalstoreError:
    return EvalstoreError(
        f"{what} is not declared in schema/contents.toml, so evalstore cannot tell whether it "
        "is safe to share. This is a fault in evalstore; please report it."
    )
