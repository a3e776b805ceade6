"""Vectors that come back to windows which the store already has."""

import numpy as np
import pyarrow as pa

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import some
from evalstore.etl.vectors.corpus import IMPORTED
from evalstore.etl.vectors.naming import with_twins
from evalstore.etl.vectors.tables import Imported
from evalstore.schema.connections import Connection
from evalstore.schema.rows import column, registered


def known_rows(found: Imported, named: list[int | None], where: str, skip_bad: bool) -> np.ndarray:
    """A row for each window that is named. Two ids may name one, but then with one vector."""
    if unknown := [key for key, each in zip(found.ids, named, strict=True) if each is None]:
        if not skip_bad:
            raise EvalstoreError(
                f"{where} has vectors of the store's windows, but no window answers to "
                f"{some(unknown, 'id')}. Correct the ids, or pass --skip-bad to leave them out."
            )
        found.notes.append(f"Left out {some(unknown, 'unknown id')}.")
    first: dict[int, int] = {}
    for row, window_id in enumerate(named):
        other = row if window_id is None else first.setdefault(window_id, row)
        if other != row and found.matrix[other].tobytes() != found.matrix[row].tobytes():
            raise EvalstoreError(
                f"{where} has two vectors for one window, as {found.ids[other]} and "
                f"{found.ids[row]}. Keep one."
            )
    return np.array(list(first.values()))


def corpora_of(con: Connection, window_ids: np.ndarray) -> list[str]:
    sql = f"select distinct corpus from {with_twins('windows')} semi join offered using (window_id)"
    with registered(con, "offered", pa.table({"window_id": window_ids})):
        return sorted(column(con, sql))


def embedded_here(con: Connection, window_ids: np.ndarray) -> bool:
    """Whether evalstore has run some model on each of the windows."""
    with registered(con, "offered", pa.table({"window_id": window_ids})):
        return not column(
            con,
            "from offered anti join (from embedding_attempts semi join "
            f"""(from models where frontend is distinct from '"{IMPORTED}"') using (model)"""
            ") using (window_id) limit 1",
        )
