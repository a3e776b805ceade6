"""`evalstore export`, `merge`, `check` and `relocate`."""

from typing import Any

import click

from evalstore.commands.shared import list_option, with_store
from evalstore.etl.outputs import escaping
from evalstore.store import Store


@click.command()
@click.argument("path", metavar="FILE")
@list_option("--run", help="Only these runs, and what they rest on.")
@click.option("--no-embeddings", is_flag=True, help="Leave out all vectors, which are biometric.")
@click.option(
    "--anonymize", is_flag=True, help="Replace names. With --no-embeddings, keep results alone."
)
@click.option("--parquet", is_flag=True, help="Write a folder with a Parquet file per table.")
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@with_store
def export(store: Store, path: str, **options: Any) -> None:
    """Write a compact, checked copy of the store, to send to somebody.

    \b
    evalstore export results.duckdb
    evalstore export public.duckdb --run leave-one-out --no-embeddings --anonymize
    """
    target = store.export(path, **options)
    size = sum(file.stat().st_size for file in (target.iterdir() if target.is_dir() else [target]))
    click.echo(escaping.plain(f"Wrote {target} ({size / 1e6:,.1f} MB)."))


@click.command()
@click.argument("path", metavar="FILE")
@click.option(
    "--keep-labels",
    is_flag=True,
    help="Where FILE labels the same audio differently, keep this store's.",
)
@with_store
def merge(store: Store, path: str, keep_labels: bool) -> None:
    """Take in all that another store adds: corpora, models, vectors and runs.

    \b
    evalstore merge from-a-colleague.duckdb
    """
    merged = store.merge(path, keep_labels=keep_labels)
    if not merged.rows and not merged.runs:
        click.echo("The store has all of that already.")
    for table, added in merged.rows.items():
        click.echo(f"Added {added:,} to {table}.")
    for name, here in merged.runs.items():
        renamed = "" if here == name else f" as {here}, since its name is taken"
        click.echo(escaping.plain(f"Added run {name}{renamed}."))


@click.command()
@click.option("--audio", is_flag=True, help="Also hash every audio file.")
@click.option("--repair", is_flag=True, help="First mend what gets the store refused.")
@with_store
def check(store: Store, audio: bool, repair: bool) -> None:
    """Verify the store and, on request, its audio.

    \b
    evalstore check --audio
    """
    store.check(audio=audio, repair=repair)
    click.echo(f"The store is whole{', and its audio is as it was ingested' if audio else ''}.")


@click.command()
@click.argument("folder")
@click.option("--corpus", help="Default: all.")
@with_store
def relocate(store: Store, folder: str, corpus: str | None) -> None:
    """Point the store at its audio in another folder. Files are matched by their content.

    \b
    evalstore relocate /data/my-corpus
    """
    click.echo(f"Found all {store.relocate(folder, corpus=corpus):,} recordings.")
