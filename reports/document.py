"""A report before it has a format: blocks of plain text, which templates add one by one.

Nothing here is markup, so each format can escape all of it without knowing what came from users.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from evalstore.analytics import udfs
from evalstore.reports import QUERIES, escaping
from evalstore.reports.charts import Drawing, lay_out
from evalstore.reports.wording import MISSING, Wording
from evalstore.schema.connections import Connection
from evalstore.schema.relations import qualified, unqualified
from evalstore.schema.rows import Row, fetch

# The queries that sum up rows about single speakers or clips, and list none. A copy with results
# alone lacks those rows, and brings these queries' answers. Any other gives no rows there.
SUMMED_UP = (
    "audit/facts",
    "audit/overlap",
    "given/facts",
    "leave-one-out/strangers",
    "open-set/charts/dir_far",
    "open-set/charts/scores",
    "open-set/charts/sweep",
    "open-set/health",
    "open-set/overlap",
    "open-set/top1",
)

_ANSWER = """select unnest(from_json(answer, $structure), max_depth := 2)
from run_answers
where run = $run and query = $query"""
_TEXT_CELL = re.compile(r"\{\w+(:(word|hash))?\}")
_SHORT_PATH = re.compile(r"\$short_path\((.+?), (\d)\)")


def _short_path(call: re.Match[str]) -> str:
    """In a query, ``$short_path(column, n)`` cuts an absolute path to its last n parts.

    A report is passed around, and should not tell what this machine's folders are called.
    """
    slash, part = r"[/\\]", r"[^/\\]+"
    kept = slash.join([part] * int(call[2]))
    pattern = f"^(?:~|[A-Za-z]:)?{slash}(?:.*{slash})?({kept}){slash}?$"
    return rf"regexp_replace({call[1]}, '{pattern}', '…/\1')"


@dataclass(frozen=True)
class Heading:
    kind: ClassVar[str] = "heading"
    level: int
    text: str


@dataclass(frozen=True)
class Text:
    """``kind`` is paragraph, lead (the verdict in brief), warning or item (of a list)."""

    kind: str
    text: str


@dataclass(frozen=True)
class Result:
    """A query as a reader can run it, and the rows that it gave."""

    name: str
    run: str
    sql: str
    rows: list[Row]


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"
    caption: str
    result: Result
    header: list[str]
    numeric: list[bool]
    cells: list[list[str]]

    @property
    def name(self) -> str:
        """What ``--table`` knows it by."""
        return self.result.name.rpartition("/")[2]


@dataclass(frozen=True)
class Chart:
    """Formats that cannot draw leave it out, and its query is then never run."""

    kind: ClassVar[str] = "chart"
    caption: str
    result: Result
    drawing: Drawing


Block = Heading | Text | Table | Chart


class Document:
    """What templates write to. Queries are files under ``queries/`` that take ``$run``."""

    def __init__(self, con: Connection, wording: Wording, *, charts: bool) -> None:
        self.blocks: list[Block] = []
        self._con = con
        self._wording = wording
        self.draws = charts
        self._run = ""
        self.notices: dict[str, str] = {}  # For each run that is out of date, what says so.
        self.corrections: dict[str, Row] = {}  # For each run that has any: counts, and a text.
        self.verdicts: dict[str, Row] = {}  # For each run that has one: its fields.
        self._results: dict[str, list[Row]] = {}

    def begin_run(self, run: str) -> None:
        """Make this the run that later queries are about."""
        self._run = run

    def warn_if_out_of_date(self) -> None:
        say, changes = self._wording.say, []
        for row in self.rows("changes"):
            changes.append(
                " ".join(filter(None, (say(row["kind"]), row["name"], say(row["change"]))))
            )
        if changes:
            text = "Run {run} is out of date: {changes}. Evaluate again for today's figures."
            self.notices[self._run] = say(text, run=self._run, changes="; ".join(changes))
            self.blocks.append(Text("warning", self.notices[self._run]))

    def state_corrections(self) -> None:
        for counts in self.rows("corrections"):
            self.warning(
                "Run {run} rests on corrections. Segments relabelled: {relabelled:n}. "
                "Speakers merged: {merged:n}. Segments excluded: {excluded:n}.",
                counts,
                run=self._run,
            )
            if counts["excluded"]:
                self.also("Leaving out hard clips makes any model look better.")
            self.corrections[self._run] = counts | {"text": vars(self.blocks[-1])["text"]}

    def state_anonymized(self) -> None:
        for row in self.rows("summarised"):
            self.warning(
                "This is anonymized. Tables and charts of single speakers, clips and recordings "
                "are left out."
            )
            if row["hidden_groups"]:
                self.also("So are groups that would single people out: {hidden_groups:n}.", row)

    def verdict(self, row: Row, **values: object) -> None:
        """Record the run's verdict for programs to read."""
        self.verdicts[self._run] = {**row, **values}

    def query(self, sql: str) -> list[Row]:
        """The rows of any query, in which ``$run`` stands for the current run."""
        return self._result("query", sql).rows

    def rows(self, name: str, **values: object) -> list[Row]:
        """The rows of a packaged query."""
        return self._named(name, values).rows

    def heading(self, level: int, text: str, *rows: Row, **values: object) -> None:
        """Level 1 opens a run's part. It says if the run is out of date or rests on corrections."""
        self.blocks.append(Heading(level, self._wording.say(text, *rows, **values)))
        if level == 1:
            self.warn_if_out_of_date()
            self.state_corrections()
            self.state_anonymized()

    def paragraph(self, text: str, *rows: Row, **values: object) -> None:
        self._add("paragraph", text, rows, values)

    def lead(self, text: str, *rows: Row, **values: object) -> None:
        self._add("lead", text, rows, values)

    def warning(self, text: str, *rows: Row, **values: object) -> None:
        self._add("warning", text, rows, values)

    def item(self, text: str, *rows: Row, **values: object) -> None:
        self._add("item", text, rows, values)

    def also(self, text: str, *rows: Row, **values: object) -> None:
        """Add a sentence to the text before it, or to the caption of the table before it."""
        last, more = self.blocks.pop(), self._wording.say(text, *rows, **values)
        if isinstance(last, Table):
            self.blocks.append(replace(last, caption=f"{last.caption} {more}"))
        else:
            assert isinstance(last, Text)
            self.blocks.append(Text(last.kind, f"{last.text} {more}"))

    def table(
        self, name: str, caption: str, columns: Mapping[str, str], *rows: Row, **values: object
    ) -> None:
        """A packaged query as a table, unless it has no rows. ``columns`` maps headers to cells.

        The keyword values fill the query's other parameters, and the caption.
        """
        result = self._named(name, values)
        if result.rows:
            self.blocks.append(
                Table(
                    self._wording.say(caption, *rows, **values),
                    result,
                    [self._wording.say(header) for header in columns],
                    [not _TEXT_CELL.fullmatch(cell) for cell in columns.values()],
                    [[self._cell(cell, row) for cell in columns.values()] for row in result.rows],
                )
            )

    def chart(
        self, name: str, caption: str, plot: Mapping[str, Any], *rows: Row, **values: object
    ) -> None:
        """A packaged query as a chart, unless it has no rows. charts.py describes ``plot``."""
        if self.draws and (result := self._named(name, values)).rows:
            drawing = lay_out(plot, result.rows, self._wording)
            self.blocks.append(Chart(self._wording.say(caption, *rows, **values), result, drawing))

    def _add(self, kind: str, text: str, rows: Sequence[Row], values: Row) -> None:
        self.blocks.append(Text(kind, self._wording.say(text, *rows, **values)))

    def _cell(self, pattern: str, row: Row) -> str:
        """A figure that is missing has no interval either."""
        return self._wording.say(pattern, row) if self._wording.has(pattern, row) else MISSING

    def _named(self, name: str, values: Mapping[str, Any]) -> Result:
        if name in SUMMED_UP:
            sql = "select query, structure from run_answers where run = $run"
            for kept in self._result("answers", sql).rows:
                if kept["query"] == name:
                    return self._result(name, _ANSWER, kept)
        return self._result(name, (QUERIES / f"{name}.sql").read_text("utf-8"), values)

    def _result(self, name: str, sql: str, values: Mapping[str, Any] = {}) -> Result:
        """Values are written into the text, so that the SQL shown is the SQL that ran."""
        values = {"run": self._run, **values}

        def constant(found: re.Match[str]) -> str:
            if found[1] not in values:
                return found[0]
            value = values[found[1]]
            return repr(value) if isinstance(value, int | float) else escaping.sql(str(value))

        sql = _SHORT_PATH.sub(_short_path, qualified(sql, ["internal"]))
        sql = re.sub(r"\$(\w+)", constant, sql).strip()
        if sql not in self._results:
            udfs.register(self._con, sql)
            self._results[sql] = fetch(self._con, unqualified(sql))
        return Result(name, self._run, sql, self._results[sql])
