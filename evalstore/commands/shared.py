"""What the commands have in common: the store option, safe printing and list options."""

import functools
from collections.abc import Callable
from typing import Any

import click

from evalstore import terminal
from evalstore.options import comma_parts
from evalstore.store import Store

Command = Callable[..., None]

# What programs read: these commands' JSON, RTTM or name of a run, and these values of --format.
_DATA_COMMANDS = {"metrics", "rule", "diarize", "evaluate"}
_DATA_FORMATS = {"csv", "json", "html", "latex"}

db_option = click.option(
    "--db",
    metavar="FILE",
    help="The store. Default: $EVALSTORE_DB, else evalstore.duckdb.",
)


def with_store(command: Command) -> Command:
    """Pass the Store that --db names, before or after the verb, as the first argument.

    What the command then prints cannot drive a terminal.
    """

    @db_option
    @functools.wraps(command)
    def run(db: str | None, **options: Any) -> None:
        root = click.get_current_context().find_root()
        is_data = (
            root.invoked_subcommand in _DATA_COMMANDS or options.get("format") in _DATA_FORMATS
        )
        with terminal.printing(is_data=is_data):
            command(Store(db or root.params["db"]), **options)

    return run


class Commas(click.ParamType[list[Any]]):
    """A list typed as ``2,4,8``."""

    name = "list"

    def __init__(self, item: click.ParamType[Any] = click.STRING) -> None:
        self._item = item

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> list[Any]:
        parts = comma_parts(value)
        if not parts:
            self.fail("the list is empty.", param, ctx)
        return [self._item.convert(part, param, ctx) for part in parts]


def list_option(
    name: str, item: click.ParamType[Any] = click.STRING, **settings: Any
) -> Callable[[Command], Command]:
    """An option that takes several values, with commas between them or by being repeated."""

    def joined(ctx: click.Context, param: click.Parameter, lists: Any) -> list[Any] | None:
        return [value for values in lists for value in values] or None

    return click.option(name, type=Commas(item), multiple=True, callback=joined, **settings)
