"""A model's vectors, in the formats that ``ingest --as embeddings`` reads."""

from collections import Counter
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError, counted
from evalstore.etl.faults import some
from evalstore.etl.lengths import WHOLE
from evalstore.etl.trials.writing import refuse_spaces
from evalstore.etl.vectors.kaldi import write_ark
from evalstore.etl.vectors.naming import KEY, PART_NAME, with_twins
from evalstore.etl.vectors.stored import load
from evalstore.etl.whole import WHOLE_WINDOWS
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.names import require

SUFFIXES = (".ark", ".npz", ".parquet")

_WINDOWS = f"""
with whole as (
    select window_id, name from {WHOLE_WINDOWS}
    union all
    select d.window_id, null from degraded_windows as d
    semi join {WHOLE_WINDOWS} as clean on clean.window_id = d.clean_id
)
select
    window_id,
    case when condition is null then coalesce(name, {PART_NAME}) else {KEY} end as id,
    nullif(speaker, segment) as speaker,
    session,
    condition
from {with_twins("included_windows")}
left join (select *, true as is_whole from whole) using (window_id)
semi join (from embeddings where model = $model) using (window_id)
where coalesce(corpus = $corpus, true)
    and coalesce(if($seconds = {WHOLE}, is_whole, seconds = $seconds), $seconds is null)
order by id
"""


def stored_vectors(
    con: Connection, model: str, corpus: str | None, seconds: float | None, *, conditions: bool
) -> tuple[pa.Table, NDArray[np.float32]]:
    """Labels and vectors. A clean window goes by its name, and a degraded one by its key."""
    require(con, "model", [model])
    require(con, "corpus", [corpus])
    chosen = {"model": model, "corpus": corpus, "seconds": seconds}
    rows = con.sql(_WINDOWS, params=chosen).to_arrow_table()
    if not conditions:
        if degraded := pc.count(rows["condition"]).as_py():
            log.info("Left out %s under conditions. Add --conditions.", counted(degraded, "vector"))
        rows = rows.filter(rows["condition"].is_null()).drop_columns("condition")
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
        pq.write_table(labels.append_column("vector", vector), out, row_group_size=8192)
    else:
        texts: dict[str, Any] = {
            n: np.array(labels[n].fill_null("").to_pylist(), str) for n in labels.column_names
        }
        np.savez(out, vector=matrix, **texts)
    return []
