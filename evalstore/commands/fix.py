"""`evalstore fix`."""

from typing import Any

import click

from evalstore.commands.shared import with_store
from evalstore.etl.outputs import grids
from evalstore.store import Store

_corpus = click.option("--corpus", help="The corpus, if several have that name.")
_note = click.option("--note", metavar="TEXT", help="Why, in your own words.")


@click.group()
def fix() -> None:
    """Correct speaker labels, and leave out bad clips. Your files are never changed.

    A SEGMENT is its name or its path. Where a file has several, add a time: call.wav@12.5

    \b
    evalstore fix relabel alice/3.wav bob
    """


@fix.command()
@click.argument("segment")
@click.argument("speaker")
@click.option("--new", is_flag=True, help="SPEAKER is somebody whom the corpus does not have yet.")
@_corpus
@_note
@with_store
def relabel(store: Store, segment: str, speaker: str, **options: Any) -> None:
    """Give a segment to another speaker.

    \b
    evalstore fix relabel alice/3.wav bob --note "a man's voice"
    """
    store.fix_relabel(segment, speaker, **options)


@fix.command()
@click.argument("speaker")
@click.argument("into")
@_corpus
@_note
@with_store
def merge(store: Store, speaker: str, into: str, **options: Any) -> None:
    """Make two speakers one, under the second name.

    \b
    evalstore fix merge robert bob
    """
    store.fix_merge(speaker, into, **options)


@fix.command()
@click.argument("segment")
@_corpus
@_note
@with_store
def exclude(store: Store, segment: str, **options: Any) -> None:
    """Leave a segment out of all later runs. Their reports say so.

    \b
    evalstore fix exclude call.wav@12.5 --note "only music"
    """
    store.fix_exclude(segment, **options)


@fix.command()
@click.argument("segment", required=False)
@click.option("--speakers", nargs=2, metavar="A B", help="Two speakers who are two people.")
@_corpus
@_note
@with_store
def confirm(store: Store, segment: str | None, **options: Any) -> None:
    """Note that you have heard a segment or a pair of speakers, and that the labels are right.

    \b
    evalstore fix confirm alice/4.wav
    evalstore fix confirm --speakers alice carol
    """
    store.fix_confirm(segment, **options)


@fix.command("list")
@click.option("--corpus", help="Only this corpus. Default: all.")
@with_store
def list_corrections(store: Store, corpus: str | None) -> None:
    """Show the corrections, and whether each is applied.

    \b
    evalstore fix list
    """
    table = store.fix_list(corpus=corpus).drop_columns("created_at")
    rows = [[str(value or "") for value in row.values()] for row in table.to_pylist()]
    numeric = [name == "number" for name in table.column_names]
    click.echo(grids.aligned([table.column_names, *rows], numeric) if rows else "No corrections.")


@fix.command()
@click.argument("number", type=int, required=False)
@with_store
def undo(store: Store, number: int | None) -> None:
    """Take back one correction. Default: the last.

    \b
    evalstore fix undo
    evalstore fix undo 3
    """
    store.fix_undo(number)
