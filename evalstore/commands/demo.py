"""`evalstore demo`."""

import shlex
from pathlib import Path

import click

from evalstore.demo import run_demo
from evalstore.progress import log


@click.command()
@click.argument("folder", default="evalstore-demo", type=click.Path(path_type=Path))
@click.option("--db", metavar="FILE", help="A new store. Default: demo.duckdb in the folder.")
def demo(folder: Path, db: str | None) -> None:
    """Try the whole flow on generated voices, in FOLDER. Downloads nothing.

    \b
    evalstore demo
    """
    store = run_demo(folder, db or click.get_current_context().find_root().params["db"])
    click.echo(store.report(), nl=False)
    log.info(
        "\nThe full report is %s.\nAsk the store: evalstore --db %s sql 'from leading_group'",
        folder / "report.html",
        shlex.quote(str(store.path)),
    )
