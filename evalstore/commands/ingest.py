"""The ingest command."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from evalstore.commands.shared import with_store
from evalstore.errors import counted
from evalstore.etl.ingesting import KINDS
from evalstore.etl.lengths import DEFAULT_SECONDS, describe, too_short
from evalstore.etl.outputs.escaping import plain
from evalstore.store import Store

if TYPE_CHECKING:
    from evalstore.etl.corpora.corpus import IngestSummary


def _pairs(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if odd := [value for value in values if "=" not in value]:
        raise click.BadParameter(f"write FIELD=HEADER, as in speaker={odd[0]}.")
    return {field.strip(): header for field, _, header in (v.partition("=") for v in values)}


@click.command()
@click.argument("path", type=click.Path())
@click.option("--name", help="Its name; for embeddings, the model's. Default: that of PATH.")
@click.option("--as", "as_", type=click.Choice(list(KINDS)), default="corpus", help="What PATH is.")
@click.option(
    "--layout",
    help="What each level of a folder is, such as language/speaker/session, '*/speaker' or "
    "'{speaker}_*'. Default: speaker/session below any single wrapper folders.",
)
@click.option("--audio-root", metavar="FOLDER", help="Where a manifest's audio is.")
@click.option(
    "--column",
    metavar="FIELD=HEADER",
    multiple=True,
    callback=_pairs,
    help="The column that holds path, speaker, id, session, language, gender, start, end, "
    "duration or channel; or enroll, test, label, score, vector or file. Repeat it for several.",
)
@click.option("--speakers", metavar="FILE", help="A table with a row per speaker, to join on.")
@click.option("--encoding", help="The encoding of text files. Default: UTF-8.")
@click.option("--sheet", help="The sheet of an xlsx file, where several could be meant.")
@click.option(
    "--relabel", is_flag=True, help="Take the labels given now, even where earlier ones are lost."
)
@click.option(
    "--skip-bad",
    is_flag=True,
    help="Record bad rows in skipped_rows and take the rest. Ignore scores of unlisted trials, and "
    "vectors of unknown windows. Count zero, non-finite and missing vectors as failures.",
)
@click.option(
    "--provisional/--no-provisional",
    default=None,
    help="Mark the speaker labels as unconfirmed, or lift the mark.",
)
@click.option(
    "--synthetic/--no-synthetic",
    default=None,
    help="Mark the voices as generated, or lift the mark.",
)
@click.option("--trials", metavar="NAME", help="Scores: their trial list. Default: the only one.")
@click.option("--enrolments", metavar="FILE", help="Trials: lines of `enrolment utterance...`.")
@click.option("--utt2spk", metavar="FILE", help="Trials, embeddings: lines of `utterance speaker`.")
@click.option("--ids", metavar="FILE", help="Embeddings: each row's id, as lines, npy or a table.")
@click.option("--corpus", help="Embeddings: their corpus. Default: the one with their ids, or new.")
@with_store
def ingest(store: Store, path: str, **options: Any) -> None:
    """Add a corpus, or trials, scores, vectors or speaker turns.

    PATH is a folder of speakers, a Kaldi directory, or a manifest with a path and a speaker for
    each segment: CSV, TSV, xlsx, Parquet, NeMo, SpeechBrain, Lhotse, WeSpeaker or Common Voice.
    Ingesting a corpus again brings it up to date.

    \b
    evalstore ingest my-corpus/
    evalstore ingest calls.csv --column speaker=agent --audio-root /data/calls
    evalstore ingest vox1/wav --name vox1 --speakers vox1_meta.csv
    evalstore ingest veri_test2.txt --as trials --name vox1-o
    evalstore ingest scores.txt --as scores --trials vox1-o --name resnet
    evalstore ingest xvector.scp --as embeddings --name xvector --utt2spk utt2spk
    evalstore ingest textgrids/ --as rttm --name truth
    """
    found = store.ingest(path, **options)
    lines = summary_lines(found) if options["as_"] == "corpus" else str(found).split("\n")
    click.echo("\n".join(map(plain, lines)))


def summary_lines(found: IngestSummary) -> Iterator[str]:
    sizes = {
        "speaker": found.speakers,
        "session": found.sessions,
        "language": found.languages,
        "segment": found.segments,
    }
    minutes = found.duration_s / 60
    audio = f"{minutes / 60:,.1f} hours" if minutes >= 60 else f"{minutes:.1f} minutes"
    parts = [counted(number, noun) for noun, number in sizes.items() if number]
    yield f"{found.corpus}: {', '.join(parts)}, {audio} of audio."
    if not found.changed:
        yield "Nothing changed."
    elif not found.is_new:
        yield (
            f"Segments: {found.added:,} added, {found.removed:,} removed, "
            f"{found.relabelled:,} relabelled, {found.moved:,} moved or renamed."
        )
    if found.skipped:
        yield f"Skipped {counted(found.skipped, 'bad row')}: evalstore sql 'from skipped_rows'"
    windows = f"{found.n_enroll} enrolment and {found.n_probes} probe windows"
    if not any(found.fillable.values()):
        yield f"No speaker has audio for {windows}, which an open-set run needs."
        return
    if DEFAULT_SECONDS[0] not in found.fillable:
        yield too_short(found.fillable)
    fill = ", ".join(f"{n:,} at {describe(seconds)}" for seconds, n in found.fillable.items())
    yield f"Speakers who can fill {windows}: {fill}."
