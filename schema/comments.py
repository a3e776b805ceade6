"""The comments that make a store explain itself, read from the packaged SQL.

A file's opening comment describes its relation, and one at the end of a line describes the column
of that line. A table's other columns are in shared_columns.toml. A view's other columns take the
comment of the column that they pass on unchanged, if there is one.
"""

import re
import tomllib
from functools import cache

import sqlglot
from sqlglot import exp

from evalstore.schema import relations
from evalstore.schema.relations import Relation

Comments = dict[str, str | None]

_TABLE_COLUMN = re.compile(r"^\s+(\w+) .*? -- (.+)$", re.MULTILINE)
_VIEW_COLUMN = re.compile(r"^(?!\s*--).*?(\w+),? -- (.+)$", re.MULTILINE)


@cache
def of_columns(relation: Relation) -> Comments:
    """Each column of a table or view, with its comment or None."""
    if relation.kind == "table":
        known = _shared() | dict(_TABLE_COLUMN.findall(relation.sql))
        return {name: known.get(name) for name in relation.columns}
    query = sqlglot.parse_one(relation.sql, dialect="duckdb")
    return _selected(query, {}) | dict(_VIEW_COLUMN.findall(relation.sql))


@cache
def _shared() -> dict[str, str]:
    return tomllib.loads((relations.HERE / "tables" / "shared_columns.toml").read_text("utf-8"))


def _selected(query: exp.Expr, steps: dict[str, Comments]) -> Comments:
    """A query's columns. A computed one has no comment, and a union's need one in every branch."""
    if isinstance(query, exp.Table):
        relation = None if query.name in steps else relations.packaged(query.name)
        return of_columns(relation) if relation else steps.get(query.name, {})
    if isinstance(query, exp.Subquery):
        return _selected(query.this, steps)
    for step in query.ctes if isinstance(query, exp.Query) else ():
        steps = steps | {step.alias: _selected(step.this, steps)}
    if isinstance(query, exp.SetOperation):
        first, second = _selected(query.left, steps), _selected(query.right, steps)
        others = dict(zip(first, second.values(), strict=False))
        return {name: text if text == others.get(name) else None for name, text in first.items()}
    if not isinstance(query, exp.Select):
        return {}
    joins = (join for join in query.args.get("joins", ()) if not join.is_semi_or_anti_join)
    sources = [each.this for each in (query.args.get("from_"), *joins) if each]
    by_alias = {source.alias_or_name: _selected(source, steps) for source in sources}
    # A name that several sources have is joined on, and the first one's value is taken.
    every = {k: text for source in sources[::-1] for k, text in _selected(source, steps).items()}
    found: Comments = {}
    for item in query.selects:
        inner = item.unalias()
        table = inner.table if isinstance(inner, exp.Column) else None
        offered = by_alias.get(table, {}) if table else every
        if star := item.is_star and item.find(exp.Star):
            found |= offered | {each.alias: None for each in star.args.get("replace") or ()}
        else:
            found[item.alias_or_name] = None if table is None else offered.get(inner.name)
    return found
