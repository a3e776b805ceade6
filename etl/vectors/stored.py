"""Reading the store's vectors into one matrix."""

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.relations import vector_table_name
from evalstore.schema.rows import column, registered


def load(con: Connection, model: str, window_ids: ArrayLike) -> NDArray[np.float32]:
    """A row for each window, of zeros where the model has no vector."""
    [dim] = column(con, "select dim from models where model = $model", model=model)
    ids = np.asarray(window_ids, np.int64)
    matrix = np.zeros((len(ids), dim), dtype=np.float32)
    if (table := vector_table_name(dim)) in con.vector_tables():
        with registered(con, "wanted", pa.table({"window_id": ids, "place": np.arange(len(ids))})):
            sql = f"select place, vector from {table} join wanted using (window_id) where model = ?"
            for batch in con.sql(sql, params=[model]).to_arrow_reader(16_384):
                values = batch["vector"].flatten().to_numpy()
                matrix[batch["place"].to_numpy()] = values.reshape(-1, dim)
    return matrix


class Stored:
    """The vectors that a model has now for some windows. They stay in the store until needed."""

    def __init__(
        self, con: Connection, lineage: Lineage, model: str, window_ids: ArrayLike
    ) -> None:
        self._lineage, self._model, self._ids = lineage, model, np.asarray(window_ids, np.int64)
        self.present = _present(con, model, self._ids)
        self._held: NDArray[np.float32] | None = None

    def hold(self, con: Connection) -> None:
        """Read them now, where they are too few to be worth opening the store again."""
        self._held = load(con, self._model, self._ids)

    def read(self, *parts: NDArray[np.integer]) -> list[NDArray[np.float32]]:
        """As :func:`load`, for each list of places among the windows."""
        if self._held is not None:
            return [self._held[places] for places in parts]
        with self._lineage.reading() as con:
            lost = self.present & ~_present(con, self._model, self._ids)
            if lost.any() or self._model not in column(con, "select model from models"):
                raise EvalstoreError(
                    f"Another command dropped vectors of {self._model} while the run was "
                    "computed, so it is not saved. Run this again."
                )
            ids = np.where(self.present, self._ids, -1)
            return [load(con, self._model, ids[places]) for places in parts]


def _present(con: Connection, model: str, ids: NDArray[np.int64]) -> NDArray[np.bool_]:
    found = con.sql("select window_id from embeddings where model = ?", params=[model])
    return np.isin(ids, found.to_arrow_table()["window_id"].to_numpy())
