"""`evalstore evaluate`, with a command for each kind of run, `trials` and `power`."""

from typing import Any

import click

from evalstore.analytics.kinds import KINDS, settings_of
from evalstore.analytics.settings import REQUIRED
from evalstore.commands.shared import Commas, list_option, with_store
from evalstore.etl.outputs.escaping import plain
from evalstore.options import SEED, flag
from evalstore.progress import log
from evalstore.store import Store


def _command(kind: str) -> click.Command:
    """The options and the help are those of the kind's settings."""
    settings = settings_of(kind)
    spaced = next((name for name, (*_, how) in settings.options().items() if how.spaced), None)

    @with_store
    def make(store: Store, more: tuple[list[str], ...] = (), **options: Any) -> None:
        if spaced:
            options[spaced] += [name for names in more for name in names]
        run = store.evaluate(kind, **options)
        log.info("The run is stored. `evalstore report %s` shows it.", run)
        click.echo(run)

    for name, (_, default, how) in reversed(settings.options().items()):
        shown: dict[str, Any] = {
            "help": how.help,
            "metavar": how.metavar,
            "required": default is REQUIRED,
        }
        if how.parser.is_list:
            make = list_option(flag(name), click.types.convert_type(how.parser.typed), **shown)(
                make
            )
        else:
            make = click.option(
                flag(name), type=how.parser.typed, is_flag=how.parser.typed is bool, **shown
            )(make)
    if spaced:
        make = click.argument("more", nargs=-1, type=Commas(), metavar="")(make)
    make = click.option(
        "--name", metavar="RUN", help="The run's name. Default: that of its protocol, list or kind."
    )(make)
    return click.command(kind, help=settings.__doc__)(make)


@click.group(commands=list(map(_command, KINDS)))
def evaluate() -> None:
    """Make a run from stored vectors, scores or speaker turns.

    \b
    evalstore evaluate open-set --far 0.5%
    """


@click.command()
@click.argument("run", required=False)
@click.option("--far", default="1%", show_default=True, metavar="RATE", help="The FAR to promise.")
@click.option(
    "--gap",
    default="2%",
    show_default=True,
    metavar="RATE",
    help="With a RUN: the gap in DIR to detect.",
)
@with_store
def power(store: Store, **options: Any) -> None:
    """Count the speakers needed to promise a FAR, or to tell models apart.

    \b
    evalstore power --far 0.5%
    evalstore power leave-one-out --gap 3%
    """
    click.echo(store.power(**options), nl=False)
    if options["run"] is None:
        log.info("\nName a run of several models to see what a gap between them takes.")


@click.command()
@click.argument("name")
@click.option("--corpus", help="The corpus to draw from. Default: the only one.")
@click.option("--where", metavar="SQL", help="Only segments that meet it: \"language = 'en'\".")
@click.option(
    "--targets", default=50, show_default=True, help="The most target trials for each speaker."
)
@click.option(
    "--impostors",
    default=200,
    show_default=True,
    help="The most non-target trials for each speaker.",
)
@list_option("--same", help="Labels that impostors share: gender,language.")
@click.option("--same-session", is_flag=True, help="Also pair targets within a session or file.")
@click.option("--seed", default=SEED, show_default=True, help="The seed of the draw.")
@with_store
def trials(store: Store, name: str, **options: Any) -> None:
    """Generate a trial list from a corpus. Target trials pair different sessions.

    \b
    evalstore trials hard --corpus calls --same gender,language
    """
    click.echo(plain(str(store.trials(name, **options))))
