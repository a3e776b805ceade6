"""`evalstore info`, `evalstore drop` and `evalstore readmit`."""

from typing import Any

import click

from evalstore.commands.shared import with_store
from evalstore.etl.outputs import escaping, grids
from evalstore.schema.names import KINDS
from evalstore.store import Store


@click.command()
@with_store
def info(store: Store) -> None:
    """What the store holds: corpora, windows, models, runs, galleries, trials and turns.

    \b
    evalstore info --db results.duckdb
    """
    tables = store.info()
    click.echo(f"{store.path} ({store.path.stat().st_size / 1e6:,.1f} MB)")
    for title, table in tables.items():
        click.echo(f"\n{title.capitalize()}" + ("" if len(table) else ": none"))
        if rows := [list(row.values()) for row in table.to_pylist()]:
            numeric = [
                any(type(v) in (int, float) for v in each) for each in zip(*rows, strict=True)
            ]
            cells = [["" if value is None else str(value) for value in row] for row in rows]
            click.echo(grids.aligned([table.column_names, *cells], numeric))


@click.command()
@click.argument("kind", type=click.Choice([*KINDS, "speaker"]))
@click.argument("name")
@click.option("--with-runs", is_flag=True, help="Also drop the runs that rest on it.")
@click.option(
    "--trials", metavar="NAME", help="The list whose scores to drop, if several have them."
)
@click.option("--corpus", help="The corpus whose speaker to drop, if several have that name.")
@with_store
def drop(store: Store, kind: str, name: str, **options: Any) -> None:
    """Remove something from the store, with its vectors. Audio files are never touched.

    A speaker is erased from every table, and later ingests leave them out until `readmit`.
    As a model, the name of a series stands for all of its checkpoints.

    \b
    evalstore drop run leave-one-out-2
    evalstore drop model mfcc --with-runs
    evalstore drop speaker alice --with-runs
    """
    runs = store.drop(kind, name, **options)
    also = f" and the runs {', '.join(runs)}" if runs and kind != "run" else ""
    click.echo(escaping.plain(f"Dropped {kind} {name}{also}."))


@click.command()
@click.argument("name")
@click.option("--corpus", help="Let in only somebody else who has that label in this corpus.")
@with_store
def readmit(store: Store, name: str, corpus: str | None) -> None:
    """Let a speaker whom `drop speaker` erased come in again with the next ingest.

    \b
    evalstore readmit alice
    evalstore readmit 19 --corpus another-corpus
    """
    store.readmit(name, corpus=corpus)
    who = f"The label {name} may come into {corpus}" if corpus else f"{name} may come in again"
    click.echo(escaping.plain(f"{who}. Ingest their data to add it."))
