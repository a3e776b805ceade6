"""Writing a result to a file that the user named."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import printable
from evalstore.options import File
from evalstore.schema import sources
from evalstore.schema.database import Database
from evalstore.schema.files import is_duckdb_file
from evalstore.schema.rows import column


def protect_inputs(db: Database, *outputs: File | None) -> None:
    """Refuse to write over a file that the store was filled from."""
    for path in (Path(each).expanduser() for each in outputs if each is not None):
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


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A text file that takes the path's place only once it is whole."""
    if is_duckdb_file(path):
        raise EvalstoreError(f"{path} is a DuckDB file, and -o would overwrite it. Name another.")
    # A device or a pipe, such as /dev/stdout, cannot be replaced.
    in_place = path.exists() and not path.is_file()
    target = path.resolve()
    draft = path if in_place else target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("w", encoding="utf-8", newline="") as out:
            yield out
        if not in_place:
            draft.replace(target)
    except OSError as error:
        raise EvalstoreError(f"{path} cannot be written: {error.strerror}.") from error
    finally:
        if not in_place and draft.is_file():
            draft.unlink()
