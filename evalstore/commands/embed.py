"""The embed and models commands."""

from typing import Any

import click

from evalstore.commands.shared import list_option, with_store
from evalstore.errors import counted
from evalstore.etl.outputs.escaping import plain
from evalstore.schema.rows import Row
from evalstore.store import Store


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@list_option("--corpus", help="The corpora to embed. Default: all.")
@list_option(
    "--seconds",
    help="Window lengths, or whole. Default: 2,4,8, as far as the speakers can fill them; for "
    "shorter clips, a length that fits.",
)
@click.option("--enroll", type=int, help="Enrolment windows per speaker. Default: 4.")
@click.option("--probes", type=int, help="Probe windows per speaker. Default: 10.")
@click.option("--trials", metavar="NAME", help="Embed the whole utterances of this trial list.")
@click.option(
    "--condition",
    multiple=True,
    help="Also embed degraded probes: noise:DB, babble:DB, overlap:DB, reverb:SECONDS, telephone, "
    "opus:KBPS or mp3:KBPS. Add ,from=FOLDER for your own sounds, or ,enroll=yes. May be repeated.",
)
@click.option(
    "--device", help="cpu, cuda, cuda:N or mps. Default: the best that each model can use."
)
@click.option(
    "--batch-size", type=int, help="Windows per batch. Default: up to 4 on a CPU, 64 on a GPU."
)
@click.option(
    "--precision",
    type=click.Choice(["fp32", "bf16", "fp16"]),
    help="For torch models, and bf16 for ONNX files. Default: fp32, or that of the stored model.",
)
@click.option(
    "--costs",
    type=click.Choice(["once", "again", "never"]),
    default="once",
    help="When to measure speed and memory. Default: once per model and hardware.",
)
@click.option(
    "--ray",
    metavar="[ADDRESS]",
    is_flag=False,
    flag_value="",
    callback=lambda context, option, value: value is not None and (value or True),
    help="Work on the Ray cluster at HOST:PORT. Without an address, start one on this machine.",
)
@with_store
def embed(store: Store, models: tuple[str, ...], **options: Any) -> None:
    """Cut the audio into windows, and embed them with each model.

    A MODEL is a name from `evalstore models`, or your own checkpoint or hub id as
    NAME=TOOLKIT:SOURCE[,option=value...]. Later its NAME is enough. Stop it at any time: the same
    command carries on. A folder or pattern of checkpoints is a series, with a model NAME@STEP for
    each.

    \b
    evalstore embed titanet ecapa mfcc
    evalstore embed ecapa --trials vox1-o
    evalstore embed ge2e --seconds 2,4 --device cuda:1
    evalstore embed ecapa --condition noise:10 --condition telephone
    evalstore embed ecapa tuned=speechbrain:exp/save
    evalstore embed exp=onnx:'ckpts/model_*.onnx'
    evalstore embed campp=onnx:campplus.onnx,window=povey,scale=float
    evalstore embed w2v=transformers:facebook/wav2vec2-base-960h,layer=3

    \b
    Toolkits: nemo, speechbrain, onnx, redimnet, redimnet2, transformers,
    w2v-bert-sv, 3dspeaker, resemblyzer, python.
    """
    from evalstore.schema import series

    lines: dict[str, list[Row]] = {}
    for row in store.embed(*models, **options).to_pylist():
        lines.setdefault(series.name_of(row["model"]) or row["model"], []).append(row)
    for name, rows in lines.items():
        if len(rows) == 1:
            click.echo(f"{rows[0]['model']}: {_outcome(rows)}.")
        else:
            steps = sorted(series.step_of(row["model"]) for row in rows)
            which = f"{len(rows):,} checkpoints, steps {steps[0]} to {steps[-1]}"
            click.echo(f"{name} ({which}): {_outcome(rows)}.")


def _outcome(rows: list[Row]) -> str:
    windows, embedded, failed = (sum(r[k] for r in rows) for k in ("windows", "embedded", "failed"))
    devices = " and ".join(sorted({row["device"] for row in rows} - {None}))
    parts = [f"{embedded:,} windows embedded" + (devices and f" on {devices}")]
    if before := windows - embedded - failed:
        parts.append(f"{before:,} already done")
    if failed:
        parts.append(f"{failed:,} failed (the table embedding_failures says why)")
    return ", ".join(parts)


@click.command()
@with_store
def models(store: Store) -> None:
    """List the models that can be embedded.

    Gives each one's source, licence and documented training data, and what to install for it.

    \b
    evalstore models
    """
    kinds = {"baseline": "a baseline to beat", "untrained": "untrained"}
    for row in store.models().to_pylist():
        state = {True: "installed", False: "not installed", None: None}[row["installed"]]
        size = row["checkpoints"] and f"a series of {counted(row['checkpoints'], 'checkpoint')}"
        notes = [
            row["toolkit"],
            size,
            kinds.get(row["kind"]),
            state,
            row["in_store"] and "in the store",
        ]
        click.echo(f"{plain(row['model'])} ({', '.join(filter(None, notes))})")
        if row["kind"] == "baseline":
            continue
        facts = {
            "source": row["source"] or "unknown",
            "licence": row["licence"] or "unknown",
            "trained on": ", ".join(row["training_data"] or ["unknown"]),
            "install": row["install"],
        }
        for label, value in facts.items():
            if value:
                click.echo(f"  {label:<11} {plain(value)}")
