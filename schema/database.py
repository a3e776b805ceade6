"""Opening a store, and its transactions."""

import math
import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

import duckdb

from evalstore.caps import is_out_of_memory
from evalstore.errors import EvalstoreError
from evalstore.progress import log
from evalstore.schema import access, files, format_1, guard, install, sources, vetting
from evalstore.schema.compacting import has_stale_bytes, replace_file
from evalstore.schema.connections import Connection, Reading, attach, confine, memory_connection
from evalstore.schema.files import FILE_ERRORS
from evalstore.schema.guard import Catalog
from evalstore.schema.locks import attach_when_free
from evalstore.schema.relations import FORMAT, Relation, code

# The operating system's lock keeps processes apart, but not the threads of one process.
_thread_locks: defaultdict[Path, threading.RLock] = defaultdict(threading.RLock)
# What each file defined when this process last held it, and its state then. Reading the
# definitions is half the cost of opening a store.
_known: dict[Path, tuple[object, Catalog]] = {}

_LEFT_LOG = (
    "%s holds changes of a killed command. Run `evalstore check` before you copy or send the store."
)
_STALE = "The change is saved, but old bytes stay in the file until the next write or `check`: %s"

T = TypeVar("T")


class Database:
    """The store's file. A writer locks out all other processes, so hold it only briefly."""

    def __init__(self, path: Path, wait_s: float | None = None) -> None:
        self.path = path
        self.wait_s = wait_s

    def exists(self) -> bool:
        return files.has_content(self.path)

    @property
    def log_file(self) -> Path:
        """Where DuckDB keeps what is committed and not yet in the file itself."""
        return Path(f"{self.path.resolve()}.wal")

    def state(self) -> tuple[object, ...]:
        """Changes with every write. By stat alone: closing the file would drop a lock on it."""
        states = []
        for file in (self.path, self.log_file):
            with suppress(OSError):
                found = file.stat()
                states.append((found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))
        return tuple(states)

    def waiting(self, seconds: float = math.inf) -> "Database":
        """The same file, with another patience for its lock."""
        return Database(self.path, seconds)

    @property
    def catalog(self) -> Catalog:
        """What the file defines. Ask while it is open."""
        return _known[self.path][1]

    @contextmanager
    def read(self, allow: Sequence[Path] = ()) -> Iterator[Connection]:
        """A connection that changes nothing, and reaches no file beyond the store and ``allow``."""
        with self._open("read_only", allow) as con:
            con.let_go = partial(self._let_go, con)
            yield con

    @contextmanager
    def write(
        self, *, create: bool = False, allow: Sequence[Path] = (), inspect: bool = False
    ) -> Iterator[Connection]:
        """One transaction: committed when the block ends, rolled back if it raises.

        With ``inspect``, a change to what evalstore defines is rolled back too.
        """
        had_file = self.path.exists()
        if new := create and not self.exists():
            files.create_store(self.path)
        # A command may have been killed after its new file took this one's place.
        files.clear_scratch(self.path.resolve())
        while True:
            with self._open("read_write", allow) as con:
                if (catalog := self.catalog).version == FORMAT:
                    con.execute("begin")
                    if not catalog.has_current_code:
                        install.store_code(con)
                    with self._removed_on_error(con, had_file) if new else nullcontext():
                        yield con
                    sources.save(con)
                    if inspect or not catalog.has_current_code:
                        catalog = vetting.require_unaltered(con)
                    stale = has_stale_bytes(con)
                    self._commit(con)
                    _known[self.path] = self.state(), catalog
                    break
            self.rewrite(lambda con: None)
        if stale and not files.is_scratch(self.path):
            try:
                self.compact()
            except EvalstoreError as error:
                log.warning(_STALE, error)

    def compact(self) -> None:
        """Write the file again if it has stale bytes. That is one copy, where a rewrite is two."""
        target = self.path.resolve()
        with files.scratch_folder(target) as folder, self._open("read_write", [folder]) as con:
            if has_stale_bytes(con):
                con.execute("checkpoint store")
                replace_file(con, "store", target, folder)

    def rewrite(self, change: Callable[[Connection], T]) -> T:
        """Make a change in a new file that takes the old one's place, so no deleted byte stays.

        A file of an older format is upgraded on the way.
        """
        target = self.path.resolve()
        with files.scratch_folder(target) as folder, self._open("read_write", [folder]) as con:
            changed = folder / "changed.duckdb"
            catalog = self.catalog
            con.execute("checkpoint store")
            attach(con, changed, "copy")
            con.execute("copy from database store to copy")
            if catalog.version == 1:
                from evalstore.schema.format_1.upgrade import upgrade

                upgrade(con, catalog)
            con.use("copy")
            con.execute("begin")
            if not catalog.has_current_code:
                install.store_code(con)
            result = change(con)
            con.execute("commit")
            replace_file(con, "copy", target, folder)
        if catalog.version == 1 and not files.is_scratch(target):
            log.info(
                "%s now has store format %d, which evalstore 0.1 cannot open.", self.path, FORMAT
            )
        return result

    def fold_in_log(self) -> None:
        """Finish what a killed command left in its log or as stale bytes, if the file allows."""
        if self.log_file.exists() and os.access(self.path, os.W_OK):
            with self._open("read_write") as con:
                con.execute("checkpoint store")
        with self.read() as con:
            stale = self.catalog.version == FORMAT and has_stale_bytes(con)
        if stale and os.access(self.path, os.W_OK):
            self.compact()

    def copy_from(self, con: Connection) -> None:
        """Become a copy of the connection's store, with all that it holds."""
        attach(con, self.path, "copy")
        con.execute("copy from database store to copy; checkpoint copy; detach copy")

    def attach_to(self, con: Connection, name: str) -> None:
        """Attach this store, read-only, to another's connection that is allowed to reach it."""
        self._attach(con, name, "read_only")
        vetting.require_sound(self.path, Catalog(con, name))
        con.use("store")

    def repair(self) -> list[str]:
        """Drop what shadows a built-in, and add the tables that are missing. Says what it did."""
        with self._open("read_write", trusting=True) as con:
            catalog = vetting.of_known_format(self.path, con)
            if kept := [each for each in catalog.faults if each.may_hold_data]:
                raise EvalstoreError(
                    f"{self.path} cannot be repaired, since data may depend on "
                    f"{guard.describe(kept)}. Ask for another copy of the file."
                )
            con.execute("begin")
            guard.discard(con, catalog.faults)
            added = catalog.missing if catalog.version == FORMAT else []
            if catalog.version == FORMAT:
                con.use("store")
                install.create_tables(con, added)
                install.store_code(con)
            self._commit(con)
        done = [f"Removed the {each.kind} {each.name!r}." for each in catalog.faults]
        return done + [f"Added the missing {name}." for name in added]

    @contextmanager
    def _open(
        self, mode: str, allow: Sequence[Path] = (), *, trusting: bool = False
    ) -> Iterator[Connection]:
        lock = _thread_locks[self.path.resolve()]
        with lock, access.creating_like(self.path), memory_connection() as con:
            try:
                self._attach(con, "store", mode)
                confine(con, allow)
                if not trusting:
                    self._use(con, mode)
                yield con
            except duckdb.Error as error:
                # A failed checksum has no class of its own.
                of_file = isinstance(error, FILE_ERRORS) or "Corrupt database" in str(error)
                if not of_file or is_out_of_memory(error):
                    raise
                raise EvalstoreError(f"{self.path}: {error}\n{_remedy(error)}") from error

    @contextmanager
    def _removed_on_error(self, con: Connection, had_file: bool) -> Iterator[None]:
        """A first write that fails leaves no store, unless another command has filled it."""
        sql = "from duckdb_tables() where estimated_size > 0 and table_name <> 'store_info'"
        filled = con.execute(sql).fetchall()
        try:
            yield
        except BaseException:
            if not filled:
                with suppress(OSError, EvalstoreError):
                    files.remove_store(self.path, leave_empty=had_file)
            raise

    def _use(self, con: Connection, mode: str) -> None:
        if _known.get(self.path, (None,))[0] != (state := self.state()):
            catalog = vetting.of_known_format(self.path, con)
            _known[self.path] = state, vetting.require_sound(self.path, catalog)
            if mode == "read_only" and self.log_file.exists():
                log.warning(_LEFT_LOG, self.log_file)
        con.use("store", _on_demand(self.catalog.version, mode))

    @contextmanager
    def _let_go(self, con: Connection) -> Iterator[Reading]:
        con.forget()
        con.duckdb.execute("use memory; detach store")
        (lock := _thread_locks[self.path.resolve()]).release()
        try:
            yield self.read
        finally:
            lock.acquire()
        self._attach(con, "store", "read_only")
        self._use(con, "read_only")

    def _commit(self, con: Connection) -> None:
        con.execute("commit")
        try:
            # Closing would do this too, but says nothing when it fails.
            con.execute("checkpoint store")
        except (*FILE_ERRORS, duckdb.OutOfMemoryException) as error:
            why, lacking = (
                ("out of memory", "memory") if is_out_of_memory(error) else (error, "space")
            )
            raise EvalstoreError(
                f"{self.path} could not be brought up to date: {why}\nThe latest changes are in "
                f"{self.log_file.name}. Keep that file, free some {lacking}, and run this again."
            ) from error

    def _attach(self, con: Connection, name: str, mode: str) -> None:
        if not self.exists():
            raise EvalstoreError(
                f"There is no store at {self.path}. Make one with `evalstore ingest PATH`, "
                "or name another with --db."
            )
        # DuckDB would attach a CSV or Parquet file as if it were a database.
        if not files.is_duckdb_file(self.path):
            raise vetting.not_a_store(self.path, "it is not a DuckDB file")
        try:
            attach_when_free(con, self.path, name, mode, self.wait_s)
        except FileNotFoundError as error:
            raise EvalstoreError(f"{self.path} was removed meanwhile. Run this again.") from error


@cache
def _on_demand(version: int, mode: str) -> dict[str, Relation]:
    """What a connection defines. A reader hashes the runs' inputs once, however often it asks."""
    found = dict(format_1.code() if version == 1 else code())
    if mode == "read_only":
        view = found["changed_inputs"]
        found[view.name] = replace(
            view, kind="table", sql=f"create table {view.name} as\n{view.sql}"
        )
    return found


def _remedy(error: Exception) -> str:
    if re.search("No space|too large|quota", str(error)):
        return "Free some space and run this again. Nothing that was saved before is lost."
    return "If the file was cut short or damaged on its way here, copy it again."
