"""A model's vectors, in the formats that ``ingest --as embeddings`` reads."""

from collections import Counter
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import some
from evalstore.etl.lengths import WHOLE
from evalstore.etl.trials.writing import refuse_spaces
from evalstore.etl.vectors.kaldi import write_ark
from evalstore.etl.vectors.stored import load
from evalstore.etl.whole import WHOLE_WINDOWS
from evalstore.schema.connections import Connection
from evalstore.schema.names import require

SUFFIXES = (".ark", ".npz", ".parquet")

_WINDOWS = f"""
select
    window_id,
    coalesce(
        name,
        printf('%s-%08.0f-%08.0f', segment, 1000 * start_s, 1000 * (start_s + seconds))
    ) as id,
    nullif(speaker, segment) as speaker,
    session
from included_windows
left join (select window_id, name from {WHOLE_WINDOWS}) using (window_id)
semi join (from embeddings where model = $model) using (window_id)
where coalesce(corpus = $corpus, true)
    and coalesce(if($seconds = {WHOLE}, name is not null, seconds = $seconds), $seconds is null)
order by id
"""


def stored_vectors(
    con: Connection, model: str, corpus: str | None, seconds: float | None
) -> tuple[pa.Table, NDArray[np.float32]]:
    """Labels and vectors. A whole segment goes by its name, and a part adds its milliseconds."""
    require(con, "model", [model])
    require(con, "corpus", [corpus])
    chosen = {"model": model, "corpus": corpus, "seconds": seconds}
    rows = con.sql(_WINDOWS, params=chosen).to_arrow_table()
    if not len(rows):
        raise EvalstoreError(f"{model} has no such vectors. `evalstore info` shows what there is.")
    if repeated := [key for key, n in Counter(rows["id"].to_pylist()).items() if n > 1]:
        raise EvalstoreError(
            f"Several corpora have {some(repeated, 'id')}. Choose one with --corpus."
        )
    return rows.drop_columns("window_id"), load(con, model, rows["window_id"])


def write_vectors(
    out: BinaryIO, suffix: str, labels: pa.Table, matrix: NDArray[np.float32]
) -> list[int]:
    """Returns an ark's offsets, and nothing for the other formats."""
    if suffix == ".ark":
        refuse_spaces(ids := labels["id"].to_pylist())
        return write_ark(out, ids, matrix)
    if suffix == ".parquet":
        vector = pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
        pq.write_table(labels.append_column("vector", vector), out)
    else:
        texts = {n: np.array(labels[n].fill_null("").to_pylist(), str) for n in labels.column_names}
        np.savez(
            out, vector=matrix, id=texts["id"], speaker=texts["speaker"], session=texts["session"]
        )
    return []
