"""The enroll, identify, verify and rule commands."""

import sys
from typing import Any

import click

from evalstore.commands.shared import Command, with_store
from evalstore.errors import counted
from evalstore.etl.outputs import grids
from evalstore.etl.outputs.escaping import plain
from evalstore.reports.unrounded import as_json
from evalstore.reports.wording import Wording
from evalstore.schema.connections import memory_connection
from evalstore.store import Store

_gallery = click.option("--gallery", help="The gallery. Default: the only one.")
_seconds = click.option("--seconds", help="The window length, where there is a choice.")
_model = click.option("--model", help="The model, where there is a choice.")
_device = click.option("--device", help="cpu, cuda, cuda:N or mps.")
_rule = click.option("--rule", help="Which rule. Default: combined, or with splits strict.")
_far = click.option("--far", metavar="RATE", help="Another of the run's target FARs, such as 0.1%.")
_backend = click.option("--backend", help="Another of the run's back ends, such as as-norm.")
_system = click.option("--system", help="A verification run's system. Default: the lowest EER.")
_promised = click.option(
    "--promised/--no-promised",
    default=None,
    help="The threshold whose upper limit of FAR is within the target. Default: as the verdict.",
)
_audio = click.argument("audio", metavar="AUDIO...", nargs=-1, required=True)


def _deciding(command: Command) -> Command:
    for option in reversed(
        [
            click.option("--run", help="Whose rule decides. Default: the newest that fits."),
            _rule,
            _backend,
            _far,
            _promised,
            click.option("--threshold", type=float, help="Your own cosine, in place of --run."),
            click.option(
                "--margin",
                type=float,
                help="With --threshold: the least lead over the second closest.",
            ),
            _gallery,
            _model,
            _seconds,
            _device,
            click.option(
                "--format",
                type=click.Choice(["table", "csv", "json"]),
                default="table",
                help="Default: table.",
            ),
        ]
    ):
        command = option(command)
    return command


@click.command()
@click.argument("name")
@click.argument("audio", metavar="AUDIO...", nargs=-1)
@_model
@_seconds
@click.option("--run", help="Take the window length from this run, where runs differ.")
@_gallery
@click.option("--replace", is_flag=True, help="Forget the person's earlier clips.")
@click.option("--remove", is_flag=True, help="Remove the person from the gallery.")
@_device
@with_store
def enroll(store: Store, name: str, audio: tuple[str, ...], remove: bool, **options: Any) -> None:
    """Add a person's clips to a gallery. The first enrolment fixes its model and window length.

    \b
    evalstore enroll alice alice/*.wav --model titanet
    evalstore enroll bob bob/*.wav
    evalstore enroll bob --remove
    """
    if remove:
        if audio:
            raise click.UsageError("--remove takes the whole person out, and so no audio.")
        store.unenroll(name, gallery=options["gallery"])
        click.echo(plain(f"Removed {name}."))
        return
    rows = store.enroll(name, *audio, **options).to_pylist()
    windows = sum(row["windows"] for row in rows)
    text = f"Enrolled {counted(windows, 'new window')} of {rows[0]['speaker']}"
    text += f" in gallery {rows[0]['gallery']}."
    if skipped := sum(row["skipped"] is not None for row in rows):
        text += f" Skipped {skipped} of {len(rows)} clips."
    click.echo(plain(text))


@click.command()
@_audio
@_deciding
@with_store
def identify(store: Store, audio: tuple[str, ...], format: str, **options: Any) -> None:
    """Name the speaker of each clip, or say unknown.

    \b
    evalstore identify call.wav
    evalstore identify call.wav --run english --far 5% --promised
    evalstore identify calls/*.wav --threshold 0.62 --format json
    """
    _show(store.identify(*audio, **options), format, claimed=False)


@click.command()
@click.argument("name")
@_audio
@_deciding
@_system
@with_store
def verify(store: Store, name: str, audio: tuple[str, ...], format: str, **options: Any) -> None:
    """Say whether a clip is that person. Either answer is a normal exit.

    \b
    evalstore verify alice call.wav
    evalstore verify alice call.wav --run vox1-o --system ecapa+as-norm
    evalstore verify alice call.wav --system fusion --gallery ecapa,resnet
    """
    _show(store.verify(name, *audio, **options), format, claimed=True)


@click.command()
@click.argument("run", required=False)
@_rule
@_backend
@_system
@_far
@_promised
@_model
@_seconds
@click.option("--enroll", type=int, help="Windows per speaker. Default: the run's most.")
@click.option("--gallery-size", type=int, help="Speakers in the service. Default: as in the run.")
@click.option(
    "--gallery", help="Take the model, length, enrolment count and size from this gallery."
)
@click.option("-o", "--output", metavar="FILE", help="Write it to a file.")
@with_store
def rule(store: Store, run: str | None, **options: Any) -> None:
    """Write a run's rule as JSON: the model, the back end, the threshold and test vectors.

    \b
    evalstore rule --gallery staff -o rule.json
    evalstore rule english --model titanet --seconds 4 --gallery-size 500
    evalstore rule vox1-o --system ecapa+as-norm+calibrated
    """
    from evalstore.workflows.galleries import rule_text

    found = store.rule(run, **options)
    if options["output"] is None:
        click.echo(rule_text(found))


def _show(answers: Any, format: str, claimed: bool) -> None:
    if format == "csv":
        with memory_connection() as con:
            grids.write(con.duckdb.from_arrow(answers), format, sys.stdout)
        return
    rows = answers.to_pylist()
    if format == "json":
        click.echo(as_json(rows, indent=1))
        return

    def answer(speaker: str | None) -> str:
        if claimed:
            return "accepted" if speaker else "rejected"
        return speaker or "unknown"

    say = Wording("en").say
    cells = {
        "clip": "{clip}",
        "answer": "{answer}",
        "match": "{match}",
        "score": "{score:.4f}",
        "lead": "{lead:.4f}",
        "runner-up": "{runner_up}",
        "reason": "{reason}",
    }
    if "system" in rows[0]:
        del cells["lead"], cells["runner-up"]
        if any(row["llr"] is not None for row in rows):
            cells |= {"llr": "{llr:.2f}"}
            cells["reason"] = cells.pop("reason")
    lines = [
        [say(cell, row, answer=answer(row["speaker"])) for cell in cells.values()] for row in rows
    ]
    figures = [name in ("score", "lead", "llr") for name in cells]
    click.echo(grids.aligned([list(cells), *lines], figures))
    click.echo(f"\n{plain(say(_what_decided(rows[0]), rows[0]))}")
    if rows[0]["out_of_date"]:
        click.echo(plain(rows[0]["out_of_date"]))


def _what_decided(row: dict[str, Any]) -> str:
    if not row["run"]:
        return "Your threshold of {threshold:g} with {model}. Its error has not been measured."
    target = "promised" if row.get("promised") else "target"
    if "system" in row:
        return (
            f"System {{system}} of verification run {{run}}, for a {target} FAR of "
            "{target_far:target}: the score must reach {threshold:threshold}. On the trials that "
            "set this threshold, FRR {frr:pct2}"
            + " ({frr_low:pc2}–{frr_high:pc2})" * (row["frr_low"] is not None)
            + " and FAR {far:pct2}."
            + " The true FAR is at most {far_high:pct2}." * (row["far_high"] is not None)
        )
    text = "Rule {rule} of run {run} with {model}"
    text += "" if row["backend"] == "cosine" else "+{backend}"
    if "gallery_size" not in row:
        return text + (
            ": threshold {threshold:threshold}, margin {margin:threshold}. On its test speakers, "
            "DIR {dir:pct} ({dir_low:pc}–{dir_high:pc}) and FAR {far:pct2} "
            "({far_low:pc2}–{far_high:pc2})."
        )
    value = "score + lead" if row["rule"] == "combined" and row["gallery_size"] > 1 else "the score"
    return text + (
        f", for a gallery of {{gallery_size:n}} and a {target} FAR of {{target_far:target}}: "
        f"{value} must reach {{threshold:threshold}}. "
        "DIR {dir:pct} ({dir_low:pc}–{dir_high:pc}), and FAR at most {far_high:pct2}."
    )
