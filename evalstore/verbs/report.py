"""Reports on runs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from evalstore.errors import EvalstoreError
from evalstore.options import File, listed
from evalstore.reports.formats import choose_format
from evalstore.reports.report import Report
from evalstore.schema.names import require
from evalstore.verbs import Verbs

if TYPE_CHECKING:
    import pyarrow as pa


class ReportVerbs(Verbs):
    def report(
        self,
        *runs: str,
        output: File | None = None,
        format: str | None = None,
        language: str = "en",
        template: File | None = None,
        table: str | None = None,
        full: bool = False,
        anonymize: bool = False,
    ) -> Report:
        """The report on the named runs, which is also written to ``output`` if that is given.

        With no names it covers the main current run of each protocol, after evaluating data that
        none has. The format follows the extension of the output, else of the template, else it is
        text. Text that goes to no file is the verdict in brief, and with no names that of the first
        run alone, unless ``full`` is true. ``anonymize`` leaves out all that names a speaker, a
        corpus, a file, a machine or a manifest's own columns.
        """
        from evalstore.etl.outputs.files import protect_inputs, replacing
        from evalstore.reports.render import arrow_tables, render
        from evalstore.reports.wording import Wording
        from evalstore.workflows.reporting import reader, runs_to_report

        protect_inputs(self.db, output)
        own = None if template is None else Path(template)
        if own is not None and not own.is_file():
            raise EvalstoreError(f"Template {own} is no file.")
        if own is not None and output is not None and own.resolve() == Path(output).resolve():
            raise EvalstoreError(
                f"{output} is the template, and -o would overwrite it. Name another."
            )
        format, wording = choose_format(format, output, own), Wording(language)
        brief = format == "text" and not (full or output or table or own)
        named = listed(runs)
        names, others = (named, []) if named else runs_to_report(self.db)
        read, renamed = reader(self.db, names, anonymize=anonymize)
        names, others = list(map(renamed, names)), list(map(renamed, others))
        shown, unshown = (names[:1], names[1:] + others) if brief and not named else (names, others)
        with read() as con:
            require(con, "run", names)
            text = render(
                con, shown, format, wording, template=own, table=table, others=unshown, brief=brief
            )
        if output is not None:
            with replacing(Path(output), self.db) as out:
                out.write(text)

        def page() -> str:
            if format == "html":
                return text
            with read() as con:
                require(con, "run", names)
                return render(con, names, "html", wording, table=table, others=others)

        def tables() -> dict[str, pa.Table]:
            with read() as con:
                require(con, "run", names)
                return arrow_tables(con, names, table)

        is_prose = format in ("text", "markdown") and own is None
        return Report(text, page if is_prose or format == "html" else None, tables)
