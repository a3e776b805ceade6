"""The command line. Commands only parse and print; the work is done by ``Store``."""

import logging
import re
from importlib import import_module
from typing import Any

import click

from evalstore import terminal
from evalstore.caps import telling_of_caps
from evalstore.commands.shared import db_option
from evalstore.errors import EvalstoreError
from evalstore.interrupts import interruptible
from evalstore.progress import log

# The verbs for each job, in the order of use, and the module that defines each.
_JOBS = {
    "Choose a model": {
        "ingest": "ingest",
        "embed": "embed",
        "report": "report",
        "demo": "demo",
        "models": "embed",
    },
    "Measure more": {
        "evaluate": "evaluate",
        "trials": "evaluate",
        "power": "evaluate",
    },
    "Find and fix errors": {
        "explore": "explore",
        "audit": "audit",
        "fix": "fix",
    },
    "Test a change": {
        "diff": "diff",
        "gate": "gate",
        "metrics": "gate",
    },
    "Identify new clips": {
        "enroll": "galleries",
        "identify": "galleries",
        "verify": "galleries",
        "rule": "galleries",
    },
    "Work with meetings": {
        "diarize": "diarization",
        "meetings": "diarization",
    },
    "Get data out": {
        "info": "manage",
        "sql": "query",
        "write": "write",
    },
    "Share and keep the store": {
        "export": "sharing",
        "merge": "sharing",
        "relocate": "sharing",
        "check": "sharing",
        "drop": "manage",
        "readmit": "manage",
    },
}
_MODULES = {verb: module for verbs in _JOBS.values() for verb, module in verbs.items()}


class _Commands(click.Group):
    """Imports a command when it is used, and turns our errors into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _MODULES else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:
            raise click.NoSuchCommand(error.command_name, None, _MODULES, ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for job, verbs in _JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(verb.ljust(width), _summary(_load(verb))) for verb in verbs])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with telling_of_caps(), interruptible():
                return super().invoke(ctx)
        except EvalstoreError as error:
            raise click.ClickException(str(error)) from error
        except click.ClickException as error:
            error.message = terminal.message(error.message)  # type: ignore[misc]
            raise


def _load(verb: str) -> click.Command:
    command: click.Command = getattr(import_module(f"{__name__}.{_MODULES[verb]}"), verb)
    for each in getattr(command, "commands", {}).values():
        each.short_help = _summary(each)
    return command


def _summary(command: click.Command) -> str:
    """The first sentence of its help, whole. click would cut it to fit one line."""
    return re.split(r"(?<=[.?]) ", " ".join((command.help or "").split()))[0]


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


# Without `color`, click would cut what looks like a colour code out of piped data.
@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "color": True},
    epilog="`evalstore COMMAND --help` has a command's options and examples.",
)
@click.version_option(package_name="evalstore")
@db_option
def main(db: str | None) -> None:
    """Which speaker model to deploy, which rule rejects unknown speakers, and how sure that is.

    \b
    evalstore ingest my-corpus/
    evalstore embed titanet ecapa redimnet
    evalstore report
    """
    log.handlers = [_Notes()]
    log.setLevel(logging.INFO)
    log.propagate = False
