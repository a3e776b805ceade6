"""From runs to a finished report: the content templates, then the template of a format."""

from __future__ import annotations

import json
import shutil
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import jinja2
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import escape

from evalstore.errors import EvalstoreError
from evalstore.etl.outputs import grids
from evalstore.etl.outputs.escaping import plain
from evalstore.progress import log
from evalstore.reports import escaping, unrounded
from evalstore.reports.document import Block, Document, Table, Text
from evalstore.reports.report import Report
from evalstore.reports.wording import Wording
from evalstore.schema.connections import Connection

if TYPE_CHECKING:
    import pyarrow as pa

TEMPLATES = Path(__file__).with_name("templates")

_ESCAPES: dict[str, Callable[[str], str]] = {
    "text": plain,
    "markdown": escaping.markdown,
    "html": lambda text: str(escape(plain(text))),
    "csv": escaping.csv_field,
    "json": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
}
_PROSE = ("text", "markdown", "html")
_BRIEF_ROWS = 5
_WRITERS = (
    "verdict",
    "begin_run",
    "query",
    "rows",
    "heading",
    "paragraph",
    "lead",
    "warning",
    "item",
    "also",
    "table",
    "chart",
)


class _Ready(str):
    """Text that is already in the output's format."""


def render(
    con: Connection,
    runs: Sequence[str],
    format: str,
    wording: Wording,
    *,
    template: Path | None = None,
    table: str | None = None,
    others: Sequence[str] = (),
    brief: bool = False,
) -> str:
    """The report on some runs, which names the ``others``.

    ``table`` keeps the tables of that name alone. ``brief`` keeps the verdict and a few rows.
    """
    document = Document(con, wording, charts=format in ("html", "latex") and table is None)
    context = write(document, wording, runs, others, brief=brief)
    notices = document.notices
    for notice in notices.values():
        log.warning("%s", notice)
    blocks, corrections = list(document.blocks), document.corrections
    cautions = [*notices.values(), *(each["text"] for each in corrections.values())]
    if brief:
        blocks = [_shortened(block, wording) for block in blocks]
    if table:
        blocks = [*(Text("warning", text) for text in cautions), *_only(blocks, table)]

    tables = [block for block in blocks if isinstance(block, Table)]
    context |= {"blocks": blocks, "tables": tables, "out_of_date": notices}
    context |= {"corrections": corrections, "verdicts": document.verdicts}
    environment = _latex_environment() if format == "latex" else _environment(_ESCAPES[format])
    if format == "html" and any(block.kind == "chart" for block in blocks):
        from evalstore.reports.svg import Plotter

        context["svg"] = Plotter().svg
    if template is not None:
        text = _render_own(environment, template, context)
        # Prose can take a last line that its template left out. Other formats might break.
        untold = map(_ESCAPES[format], cautions) if format in _PROSE else ()
        return text + "".join(f"\n{line}\n" for line in untold if line not in text)
    if format == "csv":
        return unrounded.csv(con, tables, document)
    if format == "json":
        return unrounded.report_json(runs, others, blocks, document)
    return environment.get_template(f"formats/{format}.j2").render(context, part=table is not None)


def arrow_tables(con: Connection, runs: Sequence[str], table: str | None) -> dict[str, pa.Table]:
    """The tables of the whole report, or those of one name."""
    wording = Wording("en")
    document = Document(con, wording, charts=False)
    write(document, wording, runs, (), brief=False)
    blocks = _only(document.blocks, table) if table else document.blocks
    return unrounded.arrow(con, [block for block in blocks if isinstance(block, Table)], document)


def render_needs(con: Connection, run: str | None, *, far: float, gap: float) -> Report:
    """The tables on how many speakers it takes, for the terminal."""
    wording = Wording("en")
    document = Document(con, wording, charts=False)
    document.begin_run(run or "")
    if run is not None:
        document.warn_if_out_of_date()
        document.state_corrections()
    facts = [] if run is None else document.rows("open-set/facts")
    environment = _environment(plain)
    environment.get_template("open-set/needs.j2").render(
        _context(document, wording), run=facts[0] if facts else None, far=far, gap=gap
    )
    blocks = document.blocks
    tables = unrounded.arrow(con, [block for block in blocks if isinstance(block, Table)], document)
    page = _environment(_ESCAPES["html"]).get_template("formats/html.j2")
    return Report(
        environment.get_template("formats/text.j2").render(blocks=blocks),
        lambda: page.render(
            blocks=blocks, runs=[run], say=wording.say, language=wording.language, part=True
        ),
        lambda: tables,
    )


def write(
    document: Document, wording: Wording, runs: Sequence[str], others: Sequence[str], *, brief: bool
) -> dict[str, Any]:
    """Fill the document, and give the names that templates may use."""
    context = _context(document, wording) | {"runs": list(runs), "others": others, "brief": brief}
    _environment(str).get_template("report.j2").render(context)
    document.begin_run(runs[0])
    return context


def _shortened(block: Block, wording: Wording) -> Block:
    if not isinstance(block, Table) or len(block.cells) <= _BRIEF_ROWS + 1:
        return block
    note = wording.say("The first {n} of {rows:n} rows.", n=_BRIEF_ROWS, rows=len(block.cells))
    return replace(block, caption=f"{block.caption} {note}", cells=block.cells[:_BRIEF_ROWS])


def _context(document: Document, wording: Wording) -> dict[str, Any]:
    writers = {name: getattr(document, name) for name in _WRITERS}
    return writers | {"say": wording.say, "language": wording.language, "draws": document.draws}


def _environment(escape_text: Callable[[str], str]) -> jinja2.Environment:
    """Every value that a template prints is escaped for the format, unless it is marked raw."""

    def finalize(value: object) -> str:
        if isinstance(value, _Ready | int | float | Decimal):
            return str(value)
        return escape_text("" if value is None else str(value))

    environment = SandboxedEnvironment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    columns = min(100, shutil.get_terminal_size().columns)
    environment.filters.update(
        raw=_Ready,
        tojson=lambda value: _Ready(unrounded.as_json(value).replace("<", r"\u003c")),
        width=grids.width,
        wrap=lambda text, first="", rest="": _Ready(
            textwrap.fill(
                plain(text),
                columns,
                initial_indent=first,
                subsequent_indent=rest,
                break_long_words=False,
                break_on_hyphens=False,
            )
        ),
        aligned=lambda table: _Ready(grids.aligned([table.header, *table.cells], table.numeric)),
        padded=lambda table: grids.padded(
            [list(map(escape_text, row)) for row in (table.header, *table.cells)], table.numeric
        ),
    )
    return environment


def _latex_environment() -> jinja2.Environment:
    from evalstore.reports import latex

    environment = _environment(latex.escape)
    environment.filters.update(columns=latex.columns, coordinates=latex.coordinates)
    environment.globals["scripts"] = latex.SCRIPTS
    return environment


def _only(blocks: Sequence[Block], name: str) -> list[Block]:
    tables = [block for block in blocks if isinstance(block, Table)]
    if kept := [table for table in tables if table.name == name]:
        return list(kept)
    known = ", ".join(dict.fromkeys(table.name for table in tables))
    raise EvalstoreError(f"The report has no table {name!r}. It has: {known}.")


def _render_own(environment: jinja2.Environment, path: Path, context: dict[str, Any]) -> str:
    try:
        return environment.from_string(path.read_text("utf-8-sig")).render(context)
    except jinja2.TemplateSyntaxError as error:
        raise EvalstoreError(f"{path}, line {error.lineno}: {error.message}") from error
    except (
        OSError,
        ArithmeticError,
        ValueError,
        LookupError,
        TypeError,
        jinja2.TemplateError,
        duckdb.Error,
    ) as error:
        raise EvalstoreError(f"Template {path}: {type(error).__name__}: {error}") from error
