"""`evalstore diff`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from evalstore.commands.report import anonymize_option
from evalstore.commands.shared import list_option, with_store
from evalstore.etl.outputs import grids
from evalstore.etl.outputs.files import protect_inputs, replacing
from evalstore.progress import log
from evalstore.schema.connections import memory_connection
from evalstore.store import Store

_EXTENSIONS = {"": "text", ".txt": "text", ".csv": "csv", ".json": "json"}


@click.command()
@click.argument("run")
@click.argument("other", metavar="RUN")
@list_option("--model", metavar="NAME[,NAME]", help="One for both runs, or one for each.")
@click.option("--seconds", metavar="LENGTH", help="The length of the probes.")
@click.option("--rule", metavar="NAME", help="The rule that decides.")
@click.option(
    "--table",
    type=click.Choice(["flips", "counts", "figures", "changes"]),
    help="One table, whole. Default in CSV and JSON: flips.",
)
@click.option(
    "--format",
    type=click.Choice(["text", "csv", "json"]),
    help="Default: by the file's extension, else text.",
)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="Write a .csv, .json or .txt."
)
@anonymize_option
@with_store
def diff(
    store: Store, table: str | None, format: str | None, output: Path | None, **options: Any
) -> None:
    """What changed from one run to another, and which decisions flipped.

    The model, the length and the rule default to the verdict's.

    \b
    evalstore diff leave-one-out leave-one-out-2
    evalstore diff before after --model ecapa -o flips.csv
    """
    format = format or _EXTENSIONS.get(output.suffix.lower() if output else "")
    if format is None:
        raise click.UsageError(f"End {output} in .csv, .json or .txt, or give --format.")
    if options["anonymize"] and (table == "flips" or (table is None and format != "text")):
        raise click.UsageError("Flips name people. With --anonymize, choose another --table.")
    protect_inputs(store.db, output)
    found = store.diff(**options)
    with replacing(output, store.db) if output else nullcontext(sys.stdout) as out:
        if format == "text" and table is None:
            out.write(f"{found}\n")
        else:
            for note in found.notes:
                log.warning("%s", note)
            with memory_connection() as con:
                rows = con.duckdb.from_arrow(getattr(found, table or "flips"))
                grids.write(rows, "table" if format == "text" else format, out)
    if output:
        log.info("Wrote %s.", output)
