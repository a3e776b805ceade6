"""Reading the store's vectors into one matrix."""

from collections.abc import Callable, Collection
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.relations import vector_table_name
from evalstore.schema.rows import column, registered

# Makes rows of vectors into as many rows of the same length, each by itself. Zeros stay zeros.
Turn = Callable[[NDArray[np.float32]], NDArray[Any]]

_FEW_VECTORS = 40_000


def load(
    con: Connection, model: str, window_ids: ArrayLike, turn: Turn = np.asarray
) -> NDArray[Any]:
    """A row for each window, of zeros where the model has no vector.

    ``turn`` is applied as they come, so that memory never holds them all in both forms.
    """
    [dim] = column(con, "select dim from models where model = $model", model=model)
    ids = np.asarray(window_ids, np.int64)
    matrix = np.zeros((len(ids), dim), turn(np.zeros((0, dim), np.float32)).dtype)
    if (table := vector_table_name(dim)) in con.vector_tables():
        with registered(con, "wanted", pa.table({"window_id": ids, "place": np.arange(len(ids))})):
            sql = f"select place, vector from {table} join wanted using (window_id) where model = ?"
            for batch in con.sql(sql, params=[model]).to_arrow_reader(16_384):
                values = batch["vector"].flatten().to_numpy()
                matrix[batch["place"].to_numpy()] = turn(values.reshape(-1, dim))
    return matrix


class Stored:
    """The vectors that a model has now for some windows. They stay in the store until needed."""

    def __init__(
        self, con: Connection, lineage: Lineage, model: str, window_ids: ArrayLike
    ) -> None:
        self._lineage, self._model, self._ids = lineage, model, np.asarray(window_ids, np.int64)
        self.present = _present(con, model, self._ids)
        self._held: NDArray[np.float32] | None = None

    @classmethod
    def of_models(
        cls, con: Connection, lineage: Lineage, models: Collection[str], window_ids: ArrayLike
    ) -> dict[str, Self]:
        """They are read now where they are too few to be worth opening the store again."""
        ids = np.asarray(window_ids, np.int64)
        found = {model: cls(con, lineage, model, ids) for model in models}
        if len(models) * len(ids) <= _FEW_VECTORS:
            for model, each in found.items():
                each._held = load(con, model, ids)
        return found

    def read(
        self, *parts: NDArray[np.integer] | slice, turn: Turn = np.asarray
    ) -> list[NDArray[Any]]:
        """As :func:`load`, for each list of places among the windows, or else for all of them."""
        parts = parts or (slice(None),)
        if self._held is not None:
            return [turn(self._held[places]) for places in parts]
        with self._lineage.reading() as con:
            lost = self.present & ~_present(con, self._model, self._ids)
            if lost.any() or self._model not in column(con, "select model from models"):
                raise EvalstoreError(
                    f"Another command dropped vectors of {self._model} while the run was "
                    "computed, so it is not saved. Run this again."
                )
            ids = np.where(self.present, self._ids, -1)
            return [load(con, self._model, ids[places], turn) for places in parts]


def _present(con: Connection, model: str, ids: NDArray[np.int64]) -> NDArray[np.bool_]:
    found = con.sql("select window_id from embeddings where model = ?", params=[model])
    return np.isin(ids, found.to_arrow_table()["window_id"].to_numpy())
