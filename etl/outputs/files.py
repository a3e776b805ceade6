"""Writing a result to a file that the user named."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import printable
from evalstore.options import File
from evalstore.schema import access, sources
from evalstore.schema.database import Database
from evalstore.schema.files import DRAFT, is_duckdb_file, scratch_folder
from evalstore.schema.rows import column

_LONGEST_NAME, _LONGEST_PATH = 255, 3_500
_OPEN_FILES = Path("/proc/self/fd")

_cleared: set[Path] = set()


def protect_inputs(db: Database, *outputs: File | None) -> None:
    """Refuse to write over a file that the store was filled from, or to an impossible name."""
    for path in (Path(each).expanduser() for each in outputs if each is not None):
        check_name(path)
        if path.is_file() and db.exists():
            spellings = {path.absolute(), path.resolve()}
            with db.read() as con:
                found = sources.was_read(con, path) or column(
                    con,
                    Path(__file__).with_name("inputs_at.sql").read_text("utf-8"),
                    name=printable(path.name),
                    paths=[printable(each) for each in spellings],
                    folders=[printable(up) for each in spellings for up in each.parents],
                )
            if found:
                raise EvalstoreError(
                    f"{path} is among the store's inputs, and would be overwritten. Name another."
                )


def check_name(path: File) -> None:
    """Refuse a name that no file can have, before any work is done for it."""
    name = os.fsencode(path)
    longest = max(map(len, map(os.fsencode, Path(path).parts)), default=0)
    if b"\0" in name:
        raise EvalstoreError("An output's name holds a zero byte. Name another.")
    if longest > _LONGEST_NAME or len(name) > _LONGEST_PATH:
        raise EvalstoreError(
            f"{str(path)[:40]}... is too long: a name may have {_LONGEST_NAME} bytes, and a whole "
            f"path {_LONGEST_PATH:,}. Choose a shorter one."
        )


@contextmanager
def replacing(path: Path, db: Database | None = None) -> Iterator[TextIO]:
    """A text file that takes the path's place only once it is whole.

    It is no more open than the store, or than the file that it replaces. With no store to go by,
    it is for its owner alone.
    """
    check_name(path)
    if is_duckdb_file(path):
        raise EvalstoreError(f"{path} is a DuckDB file, and -o would overwrite it. Name another.")
    try:
        # A device or a pipe, such as /dev/stdout, cannot be replaced.
        if path.exists() and not path.is_file():
            with path.open("w", encoding="utf-8", newline="") as out:
                yield out
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with _draft(target, 0o666 if db else 0o600) as handle:
            access.narrow(handle, target, *([db.path] if db else []))
            with open(handle, "w", encoding="utf-8", newline="", closefd=False) as out:
                yield out
    except OSError as error:
        raise EvalstoreError(f"{path} cannot be written: {error.strerror}.") from error


@contextmanager
def _draft(target: Path, mode: int) -> Iterator[int]:
    """An open file that gets the name when the block ends. Where Linux can, it has none before."""
    with ExitStack() as stack:
        if (handle := _unnamed(target.parent, mode)) is None:
            draft = stack.enter_context(_scratch(target)) / DRAFT
            with draft.open("wb") as file:
                draft.chmod(draft.stat().st_mode & mode)
                yield file.fileno()
        else:
            stack.callback(os.close, handle)
            yield handle
            with suppress(FileExistsError):
                return _link(handle, target)
            _link(handle, draft := stack.enter_context(_scratch(target)) / DRAFT)
        draft.replace(target)


def _scratch(target: Path) -> AbstractContextManager[Path]:
    """A folder may be getting many thousands of clips, so it is searched for leftovers once."""
    first = target.parent not in _cleared
    _cleared.add(target.parent)
    return scratch_folder(target, clear=first)


def _unnamed(folder: Path, mode: int) -> int | None:
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        # NFS and some other file systems cannot.
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode)
    return None


def _link(handle: int, name: Path) -> None:
    # Python follows the link under /proc only if it is given a descriptor, which goes unused.
    os.link(_OPEN_FILES / str(handle), name, src_dir_fd=handle)
