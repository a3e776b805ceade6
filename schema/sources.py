"""Remembering the lists and tables that a store was filled from, so that no output replaces one."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from evalstore.schema.connections import Connection
from evalstore.schema.rows import column

_read: ContextVar[set[str] | None] = ContextVar("read", default=None)


@contextmanager
def remembered() -> Iterator[None]:
    """A write in this block also stores which files have been read in it."""
    token = _read.set(set())
    try:
        yield
    finally:
        _read.reset(token)


def note(path: Path) -> None:
    """Every reader of users' lists, tables and vectors says so here."""
    if (read := _read.get()) is not None:
        read.add(_key(path))


def save(con: Connection) -> None:
    if read := _read.get():
        con.execute(
            "insert into source_files select unnest(?) except from source_files", [sorted(read)]
        )


def was_read(con: Connection, path: Path) -> bool:
    return bool(column(con, "from source_files where path_sha256 = $key", key=_key(path)))


def _key(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
