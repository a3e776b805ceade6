"""`evalstore audit`."""

from typing import Any

import click

from evalstore.commands.shared import list_option, with_store
from evalstore.store import Store


@click.command()
@click.argument("models", nargs=-1)
@list_option("--corpus", help="The corpora to audit. Default: all.")
@click.option("--name", metavar="RUN", help="The run's name. Default: audit.")
@click.option("--device", help="cpu, cuda, cuda:N or mps. Default: the best at hand.")
@with_store
def audit(store: Store, models: tuple[str, ...], **options: Any) -> None:
    """Check speaker labels, duplicates and overlap with the models' training data.

    MODELS first embed a window of every segment that they have not heard. With none, the audit
    uses the stored vectors.

    \b
    evalstore audit
    evalstore audit ecapa
    """
    click.echo(store.report(store.audit(*models, **options), full=True), nl=False)
