"""Reports on runs."""

from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.options import File, listed
from evalstore.reports.formats import choose_format
from evalstore.schema.names import require
from evalstore.verbs import Verbs


class ReportVerbs(Verbs):
    def report(
        self,
        *runs: str,
        output: File | None = None,
        format: str | None = None,
        language: str = "en",
        template: File | None = None,
        table: str | None = None,
    ) -> str:
        """The report on the named runs, which is also written to ``output`` if that is given.

        With no names it covers the newest current run of each protocol, after evaluating data that
        none has. The format follows the extension of the output, else of the template,
        else it is text.
        """
        from evalstore.etl.outputs.files import protect_inputs, replacing
        from evalstore.reports.render import render
        from evalstore.reports.wording import Wording
        from evalstore.workflows.reporting import runs_to_report

        own = None if template is None else Path(template)
        if own is not None and not own.is_file():
            raise EvalstoreError(f"Template {own} is no file.")
        if own is not None and output is not None and own.resolve() == Path(output).resolve():
            raise EvalstoreError(
                f"{output} is the template, and -o would overwrite it. Name another."
            )
        format, wording = choose_format(format, output, own), Wording(language)
        protect_inputs(self.db, output)
        names = listed(runs) or runs_to_report(self.db)
        with self.db.read() as con:
            require(con, "run", names)
            text = render(con, names, format, wording, template=own, table=table)
        if output is not None:
            with replacing(Path(output)) as out:
                out.write(text)
        return text
