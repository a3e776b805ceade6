"""Storing vectors, in a table for each size."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalstore.schema import install, limits
from evalstore.schema.connections import Connection
from evalstore.schema.relations import vector_table_name
from evalstore.schema.rows import insert

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray


def require_table(con: Connection, name: str) -> None:
    """Create a table of vectors, unless the store has it."""
    if name not in con.vector_tables():
        install.create_tables(con, [name])
        install.store_embeddings_view(con)


def append(
    con: Connection, model: str, window_ids: NDArray[np.int64], vectors: NDArray[np.float32]
) -> None:
    """Store one vector per window. The caller leaves out windows that the model already has."""
    import numpy as np
    import pyarrow as pa

    count, dim = vectors.shape
    name = vector_table_name(dim)
    if name not in con.vector_tables():
        limits.check_dimensions(f"Model {model!r}", dim)
    require_table(con, name)
    values = pa.array(np.ascontiguousarray(vectors, dtype=np.float32).ravel())
    rows = {
        "model": pa.repeat(model, count),
        "window_id": window_ids,
        "vector": pa.FixedSizeListArray.from_arrays(values, dim),
    }
    insert(con, name, pa.table(rows))


def as_matrix(column: pa.ChunkedArray, dim: int) -> NDArray[np.floating]:
    """An Arrow column of vectors as one row each."""
    values: NDArray[np.floating] = column.combine_chunks().flatten().to_numpy()
    return values.reshape(-1, dim)
