"""Reading the store's vectors into one matrix."""

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from evalstore.schema.connections import Connection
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
