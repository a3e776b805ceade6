"""Keeping what is written from a store as private as the store's own file."""

import os
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_GROUP, _OTHERS = 0o070, 0o007

_umask_lock = threading.Lock()
# The process's own umask, once for each block that is narrowing it.
_umasks: list[int] = []


def narrow(new: Path | int, *like: Path) -> None:
    """Take from a file or folder what any of these withholds. Call it before others can reach it.

    Its owner keeps all rights, as a read-only store is no reason for a read-only report.
    """
    if sys.platform == "win32":
        return
    for model in filter(os.path.exists, like):
        given, now = model.stat(), os.stat(new)  # noqa: PTH116
        if now.st_gid != given.st_gid and given.st_mode & _GROUP:
            with suppress(OSError):
                os.chown(new, -1, given.st_gid)
        allowed = _allowed(given, os.stat(new).st_gid)  # noqa: PTH116
        # FAT and some network drives have no rights to set.
        with suppress(PermissionError):
            os.chmod(new, stat.S_IMODE(now.st_mode) & allowed)  # noqa: PTH101


@contextmanager
def creating_like(store: Path) -> Iterator[None]:
    """Files that are created in this block are no more open than the store.

    DuckDB creates its log when it chooses, with the rights that the umask leaves.
    """
    if sys.platform == "win32" or not store.exists():
        yield
        return
    folder = store.resolve().parent.stat()
    inherits = folder.st_mode & stat.S_ISGID or sys.platform != "linux"
    withheld = 0o777 & ~_allowed(store.stat(), folder.st_gid if inherits else os.getegid())
    with _umask_lock:
        before = os.umask(_GROUP | _OTHERS)
        os.umask(before | withheld)
        _umasks.append(_umasks[0] if _umasks else before)
    try:
        yield
    finally:
        with _umask_lock:
            own = _umasks.pop()
            if not _umasks:
                os.umask(own)


def _allowed(given: os.stat_result, group: int) -> int:
    """The rights that a new file of that group may have. Who may read a folder may enter it."""
    shared = given.st_mode & (_GROUP | _OTHERS)
    if group != given.st_gid:
        both = shared >> 3 & shared & _OTHERS
        shared = both << 3 | both
    return 0o7700 | shared | (shared & 0o044) >> 2
