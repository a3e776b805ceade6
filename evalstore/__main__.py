"""The `evalstore` command."""

import sys

from evalstore import caps
from evalstore.errors import EvalstoreError
from evalstore.interrupts import killable
from evalstore.packages import Needs


def run() -> None:
    """Libraries are imported as they are needed, so any part of a command may find one broken."""
    caps.reserve_less()
    try:
        with killable(), Needs({}).importing("evalstore"), caps.telling_of_memory():
            from evalstore.commands import main

            main(prog_name="evalstore")
    except EvalstoreError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    run()
