"""`evalstore gate` and `evalstore metrics`."""

import json
from typing import Any

import click

from evalstore.analytics.gate.settings import METRICS
from evalstore.commands.report import anonymize_option
from evalstore.commands.shared import list_option, with_store
from evalstore.options import SEED
from evalstore.progress import log
from evalstore.store import Store
from evalstore.verbs.gate import FORMATS

# 1 is an error, and 2 a mistake in the command.
_EXIT_CODES = {"pass": 0, "fail": 3, "inconclusive": 4}


@click.command()
@click.argument("candidate")
@click.option("--against", required=True, metavar="MODEL", help="The model in use.")
@click.option(
    "--margin", metavar="RATE", help="How much worse it may be, in points. Default for DIR: 1%."
)
@click.option(
    "--metric",
    type=click.Choice(list(METRICS)),
    help="Default: eer with --trials, der with --reference, else mean_dir.",
)
@click.option(
    "--group",
    multiple=True,
    metavar="LABEL[=VALUE]",
    help="Must pass too: language=en, or every value of a label. Repeat for more.",
)
@click.option("--condition", multiple=True, metavar="NAME", help="Must pass too. Repeat for more.")
@list_option("--corpus", help="The corpora to use. Default: all.")
@click.option("--where", metavar="SQL", help="Only segments that meet it.")
@click.option("--seconds", metavar="LENGTH", help="Of the probes. Default: that nearest to 4.")
@click.option("--enroll", type=int, help="Enrolment windows. Default: the most.")
@click.option("--far", metavar="RATE", help="The target FAR of DIR. Default: 1%.")
@click.option("--gallery-size", type=int, help="Default: all who can be enrolled.")
@click.option("--backend", metavar="NAME", help="A back end for both models, such as as-norm.")
@list_option("--train", help="The corpora to fit the back end on.")
@click.option("--trials", metavar="NAME", help="The trial list, for EER and minDCF.")
@click.option("--p-target", metavar="RATE", help="The prior in minDCF. Default: 0.01.")
@click.option("--reference", metavar="NAME", help="The RTTM set that is right, for DER.")
@click.option("--uem", metavar="NAME", help="The regions to score, for DER.")
@click.option("--collar", type=float, metavar="SECONDS", help="On each side, for DER. Default: 0.")
@click.option("--skip-overlap", is_flag=True, default=None, help="Leave overlap out of DER.")
@click.option("--seed", type=int, help=f"The seed of resampling. Default: {SEED}.")
@click.option("--name", metavar="RUN", help="The run's name. Default: gate-CANDIDATE.")
@click.option(
    "--format",
    type=click.Choice(FORMATS),
    help="Default: by the file's extension, else markdown.",
)
@click.option("-o", "--output", metavar="FILE", help="Write a .md, .json or .txt.")
@click.option("--language", default="en", show_default=True, help="Of the text: en or ko.")
@anonymize_option
@with_store
def gate(store: Store, **options: Any) -> None:
    """Is a new model no worse than the one in use? Exits 0 for pass, 3 for fail, and 4 where the
    data cannot tell.

    \b
    evalstore gate new --against ecapa --margin 1% --group language
    evalstore gate new --against ecapa --trials vox1-e --margin 0.1% --format json
    """
    result = store.gate(**options)
    if options["output"] is None:
        click.echo(result.text, nl=False)
    else:
        log.info("Outcome: %s. Wrote %s.", result.outcome, options["output"])
    click.get_current_context().exit(_EXIT_CODES[result.outcome])


@click.command()
@click.argument("run")
@click.option("--model", metavar="NAME", help="One model's figures, with no name before them.")
@with_store
def metrics(store: Store, **options: Any) -> None:
    """A run's headline figures as one flat JSON object, for an experiment tracker.

    \b
    evalstore metrics leave-one-out --model ecapa
    """
    click.echo(json.dumps(store.metrics(**options), ensure_ascii=False, indent=1))
