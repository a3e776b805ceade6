"""The packaged tables, views and macros, as their .sql files define them.

Only tables belong to a store's format. Views and macros are code: any ``views`` folder here or
under ``analytics`` holds one per file, with working views in ``internal`` and macros in ``macros``.
SQL names all of them without a schema.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path

FORMAT = 2
SCHEMAS = ("main", "internal")
HERE = Path(__file__).parent

_VECTOR_TABLE = "embeddings_([1-9][0-9]{0,4})"
# A relation after from or join, or a call. Strings and comments match too, so they are passed over.
_REFERENCE = re.compile(
    r"""'[^']*'|"[^"]*"|--.*|(?P<before>\b(?:from|join)\s+)(?P<name>\w+)\b(?!\.)|(?P<call>\w+)\("""
)
_VECTOR = "The model's output as it gave it, not normalised. Finite and never all zero."
# The norm is taken in float64, where no finite float32 vector overflows or vanishes.
_USABLE = "list_dot_product(vector::double[], vector::double[]) between 1e-300 and 1e300"
_VECTORS = f"""-- One row per vector of {{dim}} numbers.
create table internal.embeddings_{{dim}} (
    model varchar not null,
    window_id bigint not null,
    vector float[{{dim}}] not null check ({_USABLE}) -- {_VECTOR}
)"""
_EMBEDDINGS = f"""-- One row per model and embedded window. Vectors lie in a table for each size.
select
    model, -- The model's name in this store.
    window_id, -- The window that was embedded.
    vector -- {_VECTOR}
from ({{}})"""


@dataclass(frozen=True)
class Relation:
    """``sql`` is a view's query, or the statement that creates a table or a macro."""

    kind: str
    schema: str
    name: str
    sql: str
    file: Path = HERE

    @property
    def comment(self) -> str:
        lines = takewhile(lambda line: line.startswith("--"), self.sql.splitlines())
        return " ".join(line.removeprefix("--").strip() for line in lines)

    @cached_property
    def reads(self) -> list[str]:
        """The names that it reads or calls. Not all of them need be packaged."""
        found = (each["name"] or each["call"] for each in _REFERENCE.finditer(self.sql))
        own = {None, self.name, *_steps(self.sql)}
        return [name for name in dict.fromkeys(found) if name not in own]

    @cached_property
    def columns(self) -> dict[str, str]:
        """A table's columns, each with its type and constraints."""
        return dict(re.findall(r"(?m)^    (\w+) (.*?),?(?: -- .*)?$", self.sql))

    def statement(self, name: str, temporary: bool = False) -> str:
        """What creates it under that name."""
        create = f"create {'temp ' * temporary}{self.kind} {name}"
        if self.kind == "view":
            return f"{create} as\n{self.sql}"
        return re.sub(rf"(?m)^create {self.kind} [\w.]+", create, self.sql)


@cache
def tables() -> dict[str, Relation]:
    """Every fixed table. A file holds the tables of one subject, each ended by a semicolon."""
    found = {}
    for file in sorted((HERE / "tables").glob("*.sql")):
        for sql in re.split(r"(?m)^\);$", file.read_text("utf-8"))[:-1]:
            [(schema, name)] = re.findall(r"(?m)^create table (?:(\w+)\.)?(\w+)", sql)
            found[name] = Relation("table", schema or "main", name, sql.strip() + "\n)", file)
    return found


def tables_with(column: str) -> list[str]:
    """The fixed tables that have a column of that name."""
    return [table.name for table in tables().values() if column in table.columns]


@cache
def code() -> dict[str, Relation]:
    """Every packaged view and macro. ``embeddings`` is that of a store with no vectors."""
    folders = [HERE / "views", *sorted((HERE.parent / "analytics").rglob("views"))]
    files = [file for folder in folders for file in sorted(folder.rglob("*.sql"))]
    return {"embeddings": embeddings([])} | from_files(files)


def from_files(files: Iterable[Path]) -> dict[str, Relation]:
    found = {}
    for file in files:
        kind = "macro" if file.parent.name == "macros" else "view"
        schema = "main" if file.parent.name == "views" else "internal"
        found[file.stem] = Relation(kind, schema, file.stem, file.read_text("utf-8"), file)
    return found


def packaged(name: str) -> Relation | None:
    """The table, view or macro of that name."""
    if dimension(name):
        return vector_table(name)
    return tables().get(name) or code().get(name)


def vector_table_name(dim: int) -> str:
    return f"embeddings_{dim:d}"


def dimension(table: str) -> int | None:
    """The size of the vectors in a table of that name, if it names a table of vectors."""
    match = re.fullmatch(_VECTOR_TABLE, table)
    return int(match[1]) if match else None


def vector_table(name: str) -> Relation:
    return Relation("table", "internal", name, _VECTORS.format(dim=dimension(name)))


def embeddings(vector_tables: Sequence[str]) -> Relation:
    """The view over those tables. Without the cast, two sizes fail when they are read."""
    parts = [f"select model, window_id, vector::float[] as vector from {t}" for t in vector_tables]
    nothing = "select '' as model, 0::bigint as window_id, []::float[] as vector where false"
    return Relation(
        "view", "main", "embeddings", _EMBEDDINGS.format(" union all ".join(parts) or nothing)
    )


def qualified(sql: str, schemas: Sequence[str] = SCHEMAS) -> str:
    """The project's own SQL for plain DuckDB, with the names in those schemas written in full."""
    steps = _steps(sql)

    def in_full(found: re.Match[str]) -> str:
        name = found["name"] or found["call"]
        relation = None if name is None or name in steps else packaged(name)
        if relation is None or relation.schema not in schemas:
            return found[0]
        before = found["before"] or ""
        return f"{before}{relation.schema}.{found[0].removeprefix(before)}"

    return _REFERENCE.sub(in_full, sql)


def unqualified(sql: str) -> str:
    """A user's query, in which ``internal.NAME`` then means the packaged relation and no copy."""

    def bare(found: re.Match[str]) -> str:
        return found[1] if found[1] and packaged(found[1].lower()) else found[0]

    return re.sub(r"""(?i)'[^']*'|"[^"]*"|--.*|(?<![\w.])internal\.(\w+)""", bare, sql)


def in_order(relations: Mapping[str, Relation], names: Iterable[str]) -> list[Relation]:
    """The named ones and all that they read, each after those that it reads."""
    ordered: dict[str, Relation] = {}

    def visit(name: str) -> None:
        if name in relations and name not in ordered:
            for needed in relations[name].reads:
                visit(needed)
            ordered[name] = relations[name]

    for name in names:
        visit(name)
    return list(ordered.values())


def _steps(sql: str) -> set[str]:
    return set(re.findall(r"(\w+) as (?:materialized )?\(", sql))
