"""The store's file and the folders beside it, before any connection is made."""

import glob
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from evalstore.errors import EvalstoreError
from evalstore.schema import install, relations
from evalstore.schema.connections import attach, memory_connection

FILE_ERRORS = (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException)

_MAGIC = b"DUCK"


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
            if not has_content(target):
                (folder / "draft.duckdb").replace(target)
    except (EvalstoreError, *FILE_ERRORS) as error:
        cause = error.__cause__ or error
        raise EvalstoreError(
            f"{path} cannot be created: {cause}. Name another place with --db."
        ) from error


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
    return f".{beside.name[:50]}.part-"


def clear_scratch(beside: Path) -> None:
    """Remove the scratch folders that killed commands left beside a file."""
    for other in list(beside.parent.glob(f"{glob.escape(_prefix(beside))}*/lock")):
        from filelock import FileLock

        # A command holds the lock in its folder for as long as it lives.
        with suppress(OSError), FileLock(other, blocking=False):
            shutil.rmtree(other.parent, ignore_errors=True)


@contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """A private folder beside a file that is being made. It clears those of killed commands."""
    from filelock import FileLock

    try:
        beside.parent.mkdir(parents=True, exist_ok=True)
        clear_scratch(beside)
        with (
            tempfile.TemporaryDirectory(dir=beside.parent, prefix=_prefix(beside)) as folder,
            FileLock(Path(folder, "lock")),
        ):
            yield Path(folder)
    except OSError as error:
        raise EvalstoreError(f"{beside.parent} cannot be written: {error.strerror}.") from error
