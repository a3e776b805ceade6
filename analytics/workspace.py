"""An in-memory copy of the store's tables and views, in which one run is computed.

The store stays unlocked meanwhile, and a run that fails leaves nothing behind. The views are the
very ones that the store has, so querying them there later gives what the run stored.
"""

import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

import pyarrow as pa

from evalstore.analytics import udfs
from evalstore.analytics.queries import query
from evalstore.schema import relations
from evalstore.schema.connections import Connection, memory_connection
from evalstore.schema.rows import Row, column, insert, with_constants

_KEPT = "32MB"


class _Spool(Iterator[pa.Table]):
    """Parts of a table, which wait in a temporary file and are read back once."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="evalstore-")  # noqa: SIM115
        self._starts: list[int] = []
        weakref.finalize(self, self._file.close)

    def add(self, rows: pa.Table) -> None:
        self._starts.append(self._file.tell())
        with pa.ipc.new_stream(self._file, rows.schema) as stream:
            stream.write_table(rows)

    def __next__(self) -> pa.Table:
        if not self._starts:
            raise StopIteration
        self._file.seek(self._starts.pop(0))
        return pa.ipc.open_stream(self._file).read_all()


class Workspace:
    """Its one run has an empty name. Each table is created when it is first named."""

    def __init__(self, con: Connection) -> None:
        self.con = con
        self._filled: dict[str, None] = {}
        self._aside: dict[str, _Spool] = defaultdict(_Spool)

    def add(self, table: str, rows: pa.Table, **constants: object) -> None:
        """Append rows to one of the store's tables, with columns that are the same in all."""
        insert(self.con, self._target(table), with_constants(rows, **{"run": "", **constants}))

    def add_rows(self, table: str, rows: Sequence[Row]) -> None:
        if rows:
            self.add(table, as_table(rows))

    @contextmanager
    def frozen(self, view: str) -> Iterator[None]:
        """Compute a view once, for the several steps of this block that read it."""
        self.con.execute(f"create table frozen_{view} as from {view}")
        self.con.execute(f"create or replace temp view {view} as from frozen_{view}")
        yield
        self.con.execute(f"drop view temp.main.{view}; drop table frozen_{view}")
        self.con.execute(relations.code()[view].statement(view, temporary=True))

    def keep(self, table: str, view: str) -> None:
        """Fill one of the store's tables with what a view gives."""
        self.con.execute(f"insert into {self._target(table)} by name from {view} order by all")

    def compute(self, name: str, into: str | None = None) -> None:
        """Run a query into one of the store's tables, or else into a table for later queries."""
        table = into or name
        if table in relations.tables():
            self.con.execute(f"insert into {self._target(table)} by name\n{query(name)}")
        else:
            self.con.execute(f"create table {table} as\n{query(name)}")

    def set_aside(self, *tables: str) -> None:
        """Move the rows so far out of memory. They stay results, but no query sees them again."""
        for table in self._filled.keys() & tables:
            self._aside[table].add(self.con.table(table).to_arrow_table())
            self.con.execute(f"create or replace table {table} as from {table} limit 0")

    def spill(self) -> None:
        """Move the tables to the temporary folder. A query fetches only the columns it needs."""
        [limit] = column(self.con, "select current_setting('memory_limit')")
        self.con.execute(f"set memory_limit = '{_KEPT}'; set memory_limit = '{limit}'")

    def results(self) -> dict[str, pa.Table]:
        """The rows of every table that was filled. Those of the run's inputs are saved apart.

        A table that was set aside comes as an iterator over its parts.
        """
        names = (name for name in self._filled if name != "run_inputs")
        found = {name: self.con.table(name).to_arrow_table() for name in names}
        return found | {name: chain(parts, [found[name]]) for name, parts in self._aside.items()}

    def _target(self, table: str) -> str:
        self._filled[table] = None
        return table


def as_table(rows: Sequence[Row]) -> pa.Table:
    """A column that a row leaves out is null there."""
    blank = dict.fromkeys(key for row in rows for key in row)
    return pa.Table.from_pylist([blank | row for row in rows])


@contextmanager
def workspace() -> Iterator[Workspace]:
    with memory_connection() as con:
        # DuckDB gives each thread whole row groups, and most of these tables would fit in one.
        con.execute("attach ':memory:' as run (row_group_size 2048)")
        on_demand = relations.code() | relations.tables()
        del on_demand["embeddings"]
        con.use("run", on_demand)
        udfs.register(con, " ".join(udfs.SIGNATURES))
        yield Workspace(con)
