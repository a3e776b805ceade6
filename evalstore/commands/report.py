"""`evalstore report`."""

from typing import Any

import click

from evalstore.commands.shared import with_store
from evalstore.progress import log
from evalstore.reports.formats import EXTENSIONS
from evalstore.store import Store

anonymize_option = click.option(
    "--anonymize", is_flag=True, help="Name no speaker, corpus, file, machine or private column."
)


@click.command()
@click.argument("runs", nargs=-1)
@click.option(
    "-o", "--output", metavar="FILE", help="Write a .html, .md, .tex, .csv, .json or .txt."
)
@click.option(
    "--format",
    type=click.Choice(list(dict.fromkeys(EXTENSIONS.values()))),
    help="Default: by the file's extension, else text.",
)
@click.option("--full", is_flag=True, help="Print every table and run, as a file has them.")
@click.option("--language", default="en", show_default=True, help="en or ko.")
@click.option("--table", metavar="NAME", help="One table alone, such as results or slices.")
@click.option("--template", metavar="FILE", help="Your own Jinja template.")
@anonymize_option
@with_store
def report(store: Store, runs: tuple[str, ...], output: str | None, **options: Any) -> None:
    """The verdict, and the tables on request. Makes the default run if none is current.

    \b
    evalstore report
    evalstore report leave-one-out pilot -o report.html
    """
    text = store.report(*runs, output=output, **options)
    if output is None:
        click.echo(text, nl=False)
    else:
        log.info("Wrote %s.", output)
