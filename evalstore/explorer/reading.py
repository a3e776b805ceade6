"""A page's queries: each is a file, and is kept as text that `evalstore sql` runs as it stands."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from flask import current_app, render_template

from evalstore.errors import EvalstoreError
from evalstore.explorer import addresses
from evalstore.schema import names
from evalstore.schema.connections import Connection, literal
from evalstore.schema.database import Database
from evalstore.schema.relations import FORMAT
from evalstore.schema.rows import Row, fetch

_PARAMETER = re.compile(r"\$(\w+)")
_COMMENT = re.compile(r"\A(?:--.*\n)*")


class Reader:
    """``values`` are the parameters that all of a page's queries may name."""

    def __init__(self, con: Connection) -> None:
        self.con = con
        self.values: dict[str, Any] = {}
        self.shown: list[str] = []
        self._steps: dict[str, str] = {}

    def rows(self, name: str, /, **values: Any) -> list[Row]:
        sql, used = self._bound(name, values)
        self.shown.append(self._with_its_steps(sql, used))
        return fetch(self.con, sql, **used)

    def row(self, name: str, /, **values: Any) -> Row:
        if not (found := self.rows(name, **values)):
            raise EvalstoreError("The store does not hold that. Start again from the list of runs.")
        return found[0]

    def step(self, name: str, /, **values: Any) -> None:
        """Compute a query once, for later ones to read under its file's name."""
        sql, used = self._bound(name, values)
        table = name.rpartition("/")[2]
        self.con.execute(f"create temp table {table} as\n{sql}", used or None)
        self._steps[table] = _written_out(sql, used)

    def run(self, kind: str | None = None) -> Row:
        """The run that the address names."""
        name = addresses.needed("run")
        names.require(self.con, "run", [name])
        self.values["run"] = name
        [run] = fetch(self.con, "from runs where run = $run", run=name)
        if kind not in (None, run["kind"]):
            raise EvalstoreError(f"This page is for runs of kind {kind}, and {name} is not one.")
        return run

    def system(self, query: str) -> Row:
        """The run's ``systems``, the ``system`` that the address names, and its address values."""
        systems = self.rows(query)
        system = addresses.chosen(systems, "system")
        self.values["system"] = system["system"]
        here = {key: self.values[key] for key in ("run", "system")}
        return {"systems": systems, "system": system, "here": here}

    def page(self, template: str, /, **context: Any) -> str:
        old_format = database().catalog.version != FORMAT
        return render_template(
            f"{template}.j2", queries=self.shown, old_format=old_format, **context
        )

    def _bound(self, name: str, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        sql, every = _query(name), self.values | values
        return sql, {key: every[key] for key in _PARAMETER.findall(sql)}

    def _with_its_steps(self, sql: str, used: dict[str, Any]) -> str:
        comment = "".join(_COMMENT.findall(sql))
        body, steps = _written_out(sql.removeprefix(comment), used), list[str]()
        for table, step in reversed(self._steps.items()):
            if re.search(rf"\b(from|join) {table}\b", " ".join([body, *steps])):
                steps.insert(0, f"{table} as (\n{step})")
        if not steps:
            return comment + body
        rest = f",\n\n{body.removeprefix('with ')}" if body.startswith("with ") else f"\n\n{body}"
        return comment + "with " + ",\n\n".join(steps) + rest


def database() -> Database:
    found: Database = current_app.config["STORE"]
    return found


@contextmanager
def reading() -> Iterator[Reader]:
    """The store is open for this block alone, so other commands can write between requests."""
    with database().read() as con:
        yield Reader(con)


@cache
def _query(name: str) -> str:
    return (Path(__file__).with_name("queries") / f"{name}.sql").read_text("utf-8")


def _written_out(sql: str, values: dict[str, Any]) -> str:
    return _PARAMETER.sub(lambda found: _as_sql(values[found[1]]), sql)


def _as_sql(value: object) -> str:
    match value:
        case None:
            return "null"
        case bool() | int():
            return str(value).lower()
        case float():
            # A bare number is read as a decimal, which can lose a threshold's last bit.
            return f"{literal(repr(value))}::double"
        case list():
            return f"[{', '.join(map(_as_sql, value))}]"
    return literal(value)
