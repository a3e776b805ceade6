"""Notes and progress bars. Both go to stderr, so stdout holds results alone."""

import logging
from typing import Any

from evalstore import terminal


def _escape(record: logging.LogRecord) -> bool:
    record.msg, record.args = terminal.message(record.getMessage()), ()
    return True


log = logging.getLogger("evalstore")
log.addFilter(_escape)


def bar(total: int, description: str, unit: str) -> Any:
    """A tqdm bar that shows only on a terminal, and only for work that takes a while."""
    from tqdm import tqdm

    shown = terminal.message(description)
    return tqdm(total=total, desc=shown, unit=unit, disable=None, delay=0.5, leave=False)
