"""The `evalstore` command."""

import sys

from evalstore.errors import EvalstoreError
from evalstore.packages import Needs


def run() -> None:
    """Libraries are imported as they are needed, so any part of a command may find one broken."""
    try:
        with Needs({}).importing("evalstore"):
            from evalstore.commands import main

            main(prog_name="evalstore")
    except EvalstoreError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    run()
