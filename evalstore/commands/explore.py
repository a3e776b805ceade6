"""`evalstore explore`."""

from contextlib import suppress

import click

from evalstore.commands.shared import with_store
from evalstore.store import Store


@click.command()
@click.option("--port", type=int, metavar="N", help="The port on 127.0.0.1. Default: a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@with_store
def explore(store: Store, port: int | None, no_browser: bool) -> None:
    """Hear a run's errors and correct labels, on a local web page. Prints its address.

    \b
    evalstore explore
    evalstore explore --port 8765 --no-browser
    """
    with store.explore(port=port, no_browser=no_browser) as explorer, suppress(KeyboardInterrupt):
        click.echo(explorer.url)
        click.echo("Whoever has the address can read and fix the store. Ctrl-C stops.", err=True)
        explorer.wait()
