"""Moving rows between Python and a connection."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from evalstore.schema.connections import Connection

if TYPE_CHECKING:
    import pyarrow as pa

Row = dict[str, Any]
# Of a table that may not fit in memory.
BATCH_ROWS = 16_384


@contextmanager
def registered(con: Connection, name: str, rows: pa.Table) -> Iterator[None]:
    """Let SQL read an Arrow table under a name, for the length of the block."""
    con.duckdb.register(name, rows)
    yield
    # Not in a `finally`: an aborted transaction refuses it, which would hide the first error.
    con.duckdb.unregister(name)


def insert(con: Connection, table: str, rows: pa.Table) -> None:
    """Append Arrow rows, matching columns by name."""
    lent = SimpleNamespace(__arrow_c_stream__=rows.__arrow_c_stream__)
    with registered(con, "new_rows", lent):
        con.execute(f"insert into {table} by name select * from new_rows")
    # DuckDB keeps what was registered until the transaction ends, and would keep every batch.
    del lent.__arrow_c_stream__


def with_constants(rows: pa.Table, **constants: object) -> pa.Table:
    """The rows with columns that are the same in all of them."""
    import pyarrow as pa

    rows = rows.select([name for name in rows.column_names if name not in constants])
    for name, value in constants.items():
        rows = rows.append_column(name, pa.repeat(value, len(rows)))
    return rows


def fetch(con: Connection, sql: str, **parameters: object) -> list[Row]:
    """A small result as dictionaries. The query names its parameters as ``$name``."""
    result = con.execute(sql, parameters or None)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def column(con: Connection, sql: str, **parameters: object) -> list[Any]:
    """The first column of a small result."""
    return [row[0] for row in con.execute(sql, parameters or None).fetchall()]
