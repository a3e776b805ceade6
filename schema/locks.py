"""Waiting for a file that another process holds."""

import re
import time
from pathlib import Path

import duckdb

from evalstore.errors import EvalstoreError
from evalstore.progress import log
from evalstore.schema.connections import Connection, attach

WAIT_S = 60.0
# Other commands hold the file for moments, which is not worth a word.
_QUIET_S = 0.5


class HeldError(EvalstoreError):
    """Another process kept the file for longer than we would wait."""

    def __init__(self, path: Path, holder: str) -> None:
        super().__init__(f"{path} is held by {holder}. Close it there and run this again.")
        self.holder = holder


def attach_when_free(
    con: Connection, path: Path, name: str, mode: str, wait_s: float | None
) -> None:
    """Whoever has to wait is told who holds the file."""
    began, told = time.monotonic(), False
    while True:
        inode = path.stat().st_ino
        try:
            attach(con, path, name, mode)
        except duckdb.Error as error:
            holder, waited = _holder(path, error), time.monotonic() - began
            if waited >= (WAIT_S if wait_s is None else wait_s):
                raise HeldError(path, holder) from error
            if not told and waited > _QUIET_S:
                log.warning("Waiting for %s, which is held by %s.", path, holder)
                told = True
            time.sleep(0.05)
            continue
        if path.stat().st_ino == inode:
            return
        # A rewrite replaced the file just then, and we may have locked the old one.
        con.duckdb.execute(f"detach {name}")


def _holder(path: Path, error: duckdb.Error) -> str:
    """Who has the file. Any other reason why it did not open is raised."""
    message = str(error)
    if match := re.search(
        r"(?:Conflicting lock is held|already open) in\s+(.*?\(PID \d+\))", message
    ):
        return match[1]
    if "Could not set lock" in message:
        return "another process"
    if "Unique file handle conflict" in message:
        raise EvalstoreError(
            f"{path} is open in another DuckDB connection of this process. "
            "Close that connection first."
        ) from error
    if "Permission denied" in message or "Read-only file system" in message:
        raise EvalstoreError(
            f"{path} is read-only, and this command has to write to it. Work on a copy, or name "
            "a stored run to report on; `evalstore info` lists them."
        ) from error
    raise EvalstoreError(
        f"{path} cannot be opened: {error}. Copy it again if it was cut short."
    ) from error
