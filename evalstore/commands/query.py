"""`evalstore sql`."""

import sys
from contextlib import nullcontext
from pathlib import Path

import click

from evalstore.commands.shared import with_store
from evalstore.etl.outputs import grids
from evalstore.etl.outputs.files import protect_inputs, replacing
from evalstore.store import Store

_EXTENSIONS = {"": "table", ".txt": "table", ".csv": "csv", ".json": "json", ".parquet": "parquet"}


@click.command()
@click.argument("query")
@click.option(
    "--format",
    type=click.Choice(["table", "csv", "json", "parquet"]),
    help="Default: by the file's extension, else table.",
)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write the rows to a file.")
@click.option("--write", is_flag=True, help="Let the query change the store.")
@click.option("--allow", multiple=True, metavar="PATH", help="A file or folder that it may reach.")
@with_store
def sql(
    store: Store,
    query: str,
    format: str | None,
    output: Path | None,
    write: bool,
    allow: tuple[str, ...],
) -> None:
    """Run a query; - reads it from standard input. Rates are fractions.

    \b
    evalstore sql "select model, dir, far from open_set_summary where rule = 'strict'"
    evalstore sql "select clopper_pearson(0, 250)"
    """
    format = format or _EXTENSIONS.get(output.suffix.lower() if output else "")
    if format is None:
        known = ", ".join(filter(None, _EXTENSIONS))
        raise click.UsageError(f"End {output} in one of {known}, or give --format.")
    if format == "parquet" and output is None:
        raise click.UsageError("Parquet is no text. Name a file for it with -o.")
    protect_inputs(store.db, output)
    with (
        replacing(output, store.db) if output else nullcontext(sys.stdout) as out,
        store.relation(
            sys.stdin.read() if query == "-" else query, write=write, allow=allow
        ) as rows,
    ):
        if rows is not None:
            grids.write(rows, format, out)
