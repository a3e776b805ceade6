"""`evalstore write`."""

from typing import Any

import click

from evalstore.commands.shared import list_option, with_store
from evalstore.progress import log
from evalstore.store import Store

_output = click.option("-o", "--output", required=True, metavar="FILE", help="The file to write.")


@click.group()
def write() -> None:
    """Write a manifest, windows, trials, scores or vectors for other tools.

    \b
    evalstore write scores ecapa -o scores.txt
    """


@write.command("manifest")
@_output
@click.option("--corpus", help="The corpus, if the store has several.")
@with_store
def write_manifest(store: Store, output: str, corpus: str | None) -> None:
    """Write a corpus with its corrections as .csv or .parquet, which ingest reads back.

    \b
    evalstore write manifest -o corrected.csv
    """
    log.info("Wrote %s segments.", f"{store.write_manifest(output, corpus=corpus):,}")


@write.command("windows")
@_output
@click.option("--audio", metavar="FOLDER", help="Also write each window's samples, as ID.wav.")
@list_option("--corpus", help="The corpora. Default: all.")
@list_option("--seconds", help="Window lengths, or whole. Default: those planned, else as embed.")
@click.option("--enroll", type=int, help="Enrolment windows per speaker, as for embed.")
@click.option("--probes", type=int, help="Probe windows per speaker, as for embed.")
@click.option("--trials", metavar="NAME", help="List the whole utterances of this trial list.")
@click.option(
    "--condition", multiple=True, help="Add degraded probes, as for embed. Needs --audio."
)
@with_store
def write_windows(store: Store, output: str, **options: Any) -> None:
    """List windows as .csv, .json or .parquet, for your own code to embed.

    Vectors for the listed ids come back as a model on the same windows.

    \b
    evalstore write windows -o windows.csv --audio clips/
    evalstore ingest vectors.npy --as embeddings --ids windows.csv --name mine
    """
    log.info("Wrote %s windows.", f"{store.write_windows(output, **options):,}")


@write.command("trials")
@click.argument("name")
@_output
@click.option("--format", type=click.Choice(["kaldi", "voxceleb"]), help="Default: kaldi.")
@click.option("--enrolments", metavar="FILE", help="Where to write each enrolment's utterances.")
@with_store
def write_trials(store: Store, name: str, output: str, **options: Any) -> None:
    """Write a trial list as text, .gz, .csv or .parquet.

    \b
    evalstore write trials hard -o hard.txt --format voxceleb
    """
    log.info("Wrote %s trials.", f"{store.write_trials(name, output, **options):,}")


@write.command("scores")
@click.argument("system")
@_output
@click.option("--trials", metavar="NAME", help="The trial list, if the system has several.")
@click.option("--run", help="The run that computed them. Default: the newest.")
@click.option(
    "--format", type=click.Choice(["kaldi", "voxsrc", "wespeaker"]), help="Default: kaldi."
)
@with_store
def write_scores(store: Store, system: str, output: str, **options: Any) -> None:
    """Write a system's scores as text, .gz, .csv or .parquet.

    \b
    evalstore write scores ecapa+as-norm -o scores.txt --format voxsrc
    """
    log.info("Wrote %s scores.", f"{store.write_scores(system, output, **options):,}")


@write.command("embeddings")
@click.argument("model")
@_output
@click.option("--corpus", help="Only this corpus. Default: all.")
@click.option("--seconds", help="Only windows of this length, or whole. Default: all.")
@click.option("--conditions", is_flag=True, help="Also those of degraded windows.")
@click.option("--scp", metavar="FILE", help="Also write the ark's index.")
@click.option("--utt2spk", metavar="FILE", help="Also write each vector's speaker.")
@with_store
def write_embeddings(store: Store, model: str, output: str, **options: Any) -> None:
    """Write a model's vectors as .ark, .npz or .parquet.

    \b
    evalstore write embeddings ecapa -o xvector.ark --scp xvector.scp
    """
    log.info("Wrote %s vectors.", f"{store.write_embeddings(model, output, **options):,}")
