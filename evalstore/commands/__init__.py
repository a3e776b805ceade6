"""The command line. Commands only parse and print; the work is done by ``Store``."""

import logging
from importlib import import_module
from typing import Any

import click

from evalstore.caps import telling_of_memory
from evalstore.commands.shared import db_option
from evalstore.errors import EvalstoreError
from evalstore.interrupts import interruptible
from evalstore.progress import log

# Each verb, in the order of use, and the module that defines it.
_MODULES = {
    "ingest": "ingest",
    "embed": "embed",
    "trials": "evaluate",
    "evaluate": "evaluate",
    "report": "report",
    "explore": "explore",
    "audit": "audit",
    "fix": "fix",
    "diff": "diff",
    "gate": "gate",
    "metrics": "gate",
    "power": "evaluate",
    "enroll": "galleries",
    "identify": "galleries",
    "verify": "galleries",
    "rule": "galleries",
    "diarize": "diarization",
    "meetings": "diarization",
    "sql": "query",
    "write": "write",
    "info": "manage",
    "models": "embed",
    "drop": "manage",
    "readmit": "manage",
    "export": "sharing",
    "merge": "sharing",
    "check": "sharing",
    "relocate": "sharing",
    "demo": "demo",
}


class _Commands(click.Group):
    """Imports a command when it is used, and turns our errors into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = getattr(
            import_module(f"{__name__}.{_MODULES[cmd_name]}"), cmd_name
        )
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with telling_of_memory(), interruptible():
                return super().invoke(ctx)
        except EvalstoreError as error:
            raise click.ClickException(str(error)) from error


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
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
