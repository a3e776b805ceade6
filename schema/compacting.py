"""Writing the store's file again. DuckDB keeps the bytes of what is deleted, and never shrinks."""

import shutil
from pathlib import Path

from evalstore.schema import access
from evalstore.schema.connections import Connection, attach


def note_stale_bytes(con: Connection) -> None:
    """Have the file written again after this transaction or, after a kill, after the next."""
    con.execute("insert into stale_bytes default values")


def has_stale_bytes(con: Connection) -> bool:
    return bool(con.duckdb.execute("from store.internal.stale_bytes limit 1").fetchall())


def replace_file(con: Connection, catalog: str, target: Path, folder: Path) -> None:
    """Put a new file with the catalog's rows in the place of the attached store."""
    compact = folder / "compact.duckdb"
    attach(con, compact, "theirs")
    con.execute(f"copy from database {catalog} to theirs")
    con.execute("delete from theirs.internal.stale_bytes; checkpoint theirs; use memory")
    if catalog != "store":
        # It has the deleted bytes, and a kill would leave it beside a store that is clean.
        con.execute(f"detach {catalog}")
        (folder / "changed.duckdb").unlink()
    shutil.copymode(target, compact)
    access.narrow(compact, target)
    # Both files stay locked until the old one is closed, so nobody writes in between.
    compact.replace(target)
    con.execute("detach store")
