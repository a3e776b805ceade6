"""From runs to a finished report: the content templates, then the template of a format."""

import json
import shutil
import textwrap
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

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
from evalstore.reports.wording import Wording
from evalstore.schema.connections import Connection

TEMPLATES = Path(__file__).with_name("templates")

_ESCAPES: dict[str, Callable[[str], str]] = {
    "text": plain,
    "markdown": escaping.markdown,
    "html": lambda text: str(escape(plain(text))),
    "csv": escaping.csv_field,
    "json": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
}
_PROSE = ("text", "markdown", "html")
_WRITERS = (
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
) -> str:
    """The report on some runs. ``table`` keeps the tables of that name alone."""
    document = Document(con, wording, charts=format in ("html", "latex") and table is None)
    context = _context(document, wording) | {
        "runs": list(runs),
        "brief": format == "text" and table is None and template is None,
    }
    _environment(str).get_template("report.j2").render(context)
    document.begin_run(runs[0])
    notices = document.notices
    for notice in notices.values():
        log.warning("%s", notice)
    blocks, corrections = list(document.blocks), document.corrections
    cautions = [*notices.values(), *(each["text"] for each in corrections.values())]
    if table:
        blocks = [*(Text("warning", text) for text in cautions), *_only(blocks, table)]

    tables = [block for block in blocks if isinstance(block, Table)]
    context |= {"blocks": blocks, "tables": tables, "out_of_date": notices}
    context["corrections"] = corrections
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
        return unrounded.csv(con, tables, notices, corrections)
    if format == "json":
        return unrounded.report_json(runs, blocks, notices, corrections)
    return environment.get_template(f"formats/{format}.j2").render(context, part=table is not None)


def render_needs(con: Connection, run: str | None, *, far: float, gap: float) -> str:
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
    return environment.get_template("formats/text.j2").render(blocks=document.blocks)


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
