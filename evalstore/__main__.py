"""The `evalstore` command."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from evalstore import caps
from evalstore.errors import EvalstoreError
from evalstore.packages import Needs


def run() -> None:
    """Libraries are imported as they are needed, so any part of a command may find one broken."""
    caps.reserve_less()
    try:
        with _cleaning_up(), Needs({}).importing("evalstore"), caps.telling_of_memory():
            from evalstore.commands import main

            main(prog_name="evalstore")
    except EvalstoreError as error:
        sys.exit(f"Error: {error}")


@contextmanager
def _cleaning_up() -> Iterator[None]:
    """`kill` and Slurm stop a command as Ctrl-C does, so that its temporary files go with it."""
    received = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)
        raise KeyboardInterrupt

    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, stop)
    try:
        yield
    finally:
        if received:
            signal.raise_signal(received[0])


if __name__ == "__main__":
    run()
