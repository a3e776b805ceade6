"""The store's file and the folders beside it, before any connection is made."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from evalstore.errors import EvalstoreError
from evalstore.schema import access, install, relations
from evalstore.schema.connections import attach, memory_connection

FILE_ERRORS = (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException)

# In a scratch folder, the file that will take a name.
DRAFT = "draft"

_MAGIC = b"DUCK"
_SWEEPER = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


def has_content(path: Path) -> bool:
    """An empty file, as mktemp leaves it, counts as none."""
    return path.exists() and path.stat().st_size > 0


def is_duckdb_file(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return file.read(12)[8:] == _MAGIC
    except OSError as error:
        raise EvalstoreError(f"{path} cannot be read: {error.strerror}.") from error


def create_store(path: Path) -> None:
    """Build the empty store beside its place and move it in, so none is ever half made."""
    target = path.resolve()
    try:
        with scratch_folder(target) as folder:
            write_empty_store(folder / "draft.duckdb")
            move_in(folder / "draft.duckdb", target)
    except (EvalstoreError, *FILE_ERRORS) as error:
        cause = error.__cause__ or error
        raise EvalstoreError(
            f"{path} cannot be created: {cause}. Name another place with --db."
        ) from error


def move_in(draft: Path, target: Path) -> bool:
    """Unless a store is there by now. An empty file that is there passes its rights on."""
    if has_content(target):
        return False
    access.narrow(draft, target)
    draft.replace(target)
    return True


def remove_store(path: Path, *, leave_empty: bool) -> None:
    """Undo :func:`create_store`. Without its empty file, the next try would lose those rights."""
    target = path.resolve()
    if not leave_empty:
        target.unlink()
        return
    with scratch_folder(target) as folder:
        (empty := folder / DRAFT).touch()
        access.narrow(empty, target)
        empty.replace(target)


def write_empty_store(path: Path) -> None:
    with memory_connection() as con:
        attach(con, path, "store")
        con.use("store")
        con.execute("begin")
        install.create_tables(con, relations.tables())
        install.store_code(con)
        con.execute("commit; checkpoint")


def is_scratch(path: Path) -> bool:
    """Whether the file lies in a scratch folder."""
    return path.parent.name.startswith(".") and ".part-" in path.parent.name


def _prefix(beside: Path) -> str:
    """A name has room for 255 bytes, and a letter takes up to four."""
    return f".{beside.name[:50]}.part-"


def clear_scratch(beside: Path) -> None:
    """Remove the scratch folders that killed commands left beside a file, whatever they made."""
    for other in list(beside.parent.glob(".*.part-*/lock")):
        from filelock import FileLock

        folder = other.parent
        with suppress(OSError):
            # Another command's folder is empty until it is locked, and locked as long as it lives.
            if folder.name.startswith(_prefix(beside)) or _is_ours_and_used(folder):
                with FileLock(other, blocking=False):
                    shutil.rmtree(folder, ignore_errors=True)


def _is_ours_and_used(folder: Path) -> bool:
    """By what an output, an export or a rewrite makes first."""
    return any((folder / name).exists() for name in (DRAFT, "copy.duckdb", "changed.duckdb"))


@contextmanager
def scratch_folder(beside: Path, *, clear: bool = True) -> Iterator[Path]:
    """A private folder beside a file that is being made. It clears those of killed commands."""
    from filelock import FileLock

    try:
        beside.parent.mkdir(parents=True, exist_ok=True)
        if clear:
            clear_scratch(beside)
        with (
            tempfile.TemporaryDirectory(dir=beside.parent, prefix=_prefix(beside)) as folder,
            FileLock(Path(folder, "lock")),
        ):
            yield Path(folder)
    except OSError as error:
        raise EvalstoreError(f"{beside.parent} cannot be written: {error.strerror}.") from error


@contextmanager
def swept(folder: Path) -> Iterator[None]:
    """The folder goes at once if this process is killed in the block, even by kill -9.

    DuckDB cannot write a file that has no name, so another process waits for this one's end.
    """
    import subprocess

    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _SWEEPER, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as sweeper:
        try:
            yield
        finally:
            sweeper.kill()
