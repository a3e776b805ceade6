"""`evalstore diarize` and `evalstore meetings`."""

from typing import Any

import click

from evalstore.commands.shared import with_store
from evalstore.etl.outputs.escaping import plain
from evalstore.progress import log
from evalstore.store import Store

_TUNING_OPTIONS = {"model", "uem", "speech", "device"}


@click.command()
@click.argument("audio", nargs=-1, required=True)
@click.option("--model", help="As for embed. Default: the store's only model.")
@click.option("--pipeline", metavar="SOURCE", help="A pyannote pipeline: a hub id or a folder.")
@click.option("--name", help="The RTTM set to store the turns in. Default: the model's name.")
@click.option("-o", "--output", metavar="FILE", help="Write the RTTM here, not to stdout.")
@click.option("--speech", metavar="NAME", help="Take the speech from an RTTM set, not a detector.")
@click.option("--speakers", type=int, help="How many speak in each recording, if known.")
@click.option("--speakers-from", metavar="NAME", help="Take those counts from an RTTM set.")
@click.option("--max-speakers", type=int, help="The most to find. Default: 20.")
@click.option(
    "--clustering",
    metavar="METHOD",
    help="agglomerative or spectral. Default: the first, given a threshold or a count.",
)
@click.option("--threshold", type=float, help="Merge clusters down to this cosine. Default: tuned.")
@click.option(
    "--pause",
    type=float,
    metavar="SECONDS",
    help="One speaker's pauses up to this count as speech. Default: tuned, else 1.",
)
@click.option("--run", help="Name enrolled speakers, by the rule of this open-set run.")
@click.option(
    "--gallery", help="Name the speakers of this gallery. Default with --run: the only one."
)
@click.option("--rule", help="For names: which rule. Default: combined, or with splits strict.")
@click.option("--backend", help="For names: another of the run's back ends.")
@click.option("--far", metavar="RATE", help="For names: another of the run's target FARs.")
@click.option("--promised/--no-promised", default=None, help="For names: the promised threshold.")
@click.option("--seconds", help="For names: the probes' length, where there is a choice.")
@click.option("--tune", metavar="NAME", help="Tune the model on this audio and reference RTTM set.")
@click.option("--uem", metavar="NAME", help="With --tune: the UEM set of regions to score.")
@click.option("--device", help="cpu, cuda, cuda:N or mps. Default: the best at hand.")
@with_store
def diarize(store: Store, audio: tuple[str, ...], tune: str | None, **options: Any) -> None:
    """Find who spoke when in audio files or folders. Prints RTTM, and stores the turns.

    \b
    evalstore diarize dev/ --model titanet --tune dev-reference
    evalstore diarize meeting.wav --model titanet -o meeting.rttm
    evalstore diarize meeting.wav --gallery staff
    """
    given = {key: value for key, value in options.items() if value is not None}
    stray = given.keys() & {"uem"} if tune is None else given.keys() - _TUNING_OPTIONS
    for key in sorted(stray):
        how = "without" if tune is None else "with"
        raise click.UsageError(f"--{key.replace('_', '-')} does not apply {how} --tune.")
    if tune is not None:
        tuned = store.tune_diarization(*audio, reference=tune, **given)
        click.echo(
            f"Threshold {tuned.threshold:.6g}, pause {tuned.pause_s:g} s. DER on these recordings: "
            f"{tuned.development_der:.2%}, with no collar and overlap scored."
        )
        return
    result = store.diarize(*audio, **given)
    log.info("The turns are stored as the RTTM set %s.", result.name)
    if "output" not in given:
        click.echo(result.rttm, nl=False)


@click.command()
@click.argument("audio", nargs=-1, required=True)
@click.option("--reference", required=True, metavar="NAME", help="The RTTM set with the labels.")
@click.option("--name", metavar="CORPUS", help="The corpus's name. Default: the reference's.")
@click.option("--uem", metavar="NAME", help="Take only the regions of this UEM set.")
@click.option(
    "--labels",
    metavar="SCOPE",
    help="global: a label is one person in all recordings. per-recording: it is not.",
)
@click.option(
    "--provisional/--no-provisional",
    default=None,
    help="Mark the labels as unconfirmed, or lift the mark.",
)
@with_store
def meetings(store: Store, audio: tuple[str, ...], **options: Any) -> None:
    """Make a corpus of labelled meetings, from the stretches where one person speaks alone.

    \b
    evalstore meetings ami/audio/ --reference ami
    """
    from evalstore.commands.ingest import summary_lines

    click.echo("\n".join(map(plain, summary_lines(store.meetings(*audio, **options)))))
