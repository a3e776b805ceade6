"""A model's vectors, in the formats that ``ingest --as embeddings`` reads."""

import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.lib import format as npy
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError, counted
from evalstore.etl.faults import some
from evalstore.etl.lengths import WHOLE
from evalstore.etl.trials.writing import refuse_spaces
from evalstore.etl.vectors.kaldi import write_ark
from evalstore.etl.vectors.naming import KEY, PART_NAME, with_twins
from evalstore.etl.whole import WHOLE_WINDOWS
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.names import require
from evalstore.schema.relations import vector_table_name
from evalstore.schema.rows import column, registered

SUFFIXES = (".ark", ".npz", ".parquet")

_BATCH_BYTES = 8 * 2**20
_MARKED = (
    "(select *, window_id in (select window_id from unlisted_windows) as departed from windows)"
)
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
    condition,
    departed
from {with_twins(_MARKED)}
left join (select *, true as is_whole from whole) using (window_id)
semi join (from embeddings where model = $model) using (window_id)
where coalesce(corpus = $corpus, true)
    and coalesce(if($seconds = {WHOLE}, is_whole, seconds = $seconds), $seconds is null)
order by id
"""


@dataclass(frozen=True)
class Vectors:
    """Labels, and their vectors in the same order in a temporary file."""

    labels: pa.Table
    dim: int
    file: IO[bytes]

    def batches(self) -> Iterator[tuple[pa.Table, NDArray[np.float32]]]:
        self.file.seek(0)
        rows = _batch_rows(self.dim)
        for start in range(0, len(self.labels), rows):
            values = np.frombuffer(self.file.read(rows * self.dim * 4), np.float32)
            yield self.labels.slice(start, rows), values.reshape(-1, self.dim)


def chosen_vectors(
    con: Connection, model: str, corpus: str | None, seconds: float | None, *, conditions: bool
) -> pa.Table:
    """Their labels and windows. A clean window goes by its name, and a degraded one by its key."""
    require(con, "model", [model])
    require(con, "corpus", [corpus])
    chosen = {"model": model, "corpus": corpus, "seconds": seconds}
    rows = con.sql(_WINDOWS, params=chosen).to_arrow_table()
    if departed := pc.sum(rows["departed"]).as_py():
        log.warning(
            "Left out %s of audio that has left its corpus or is excluded.",
            counted(departed, "vector"),
        )
    rows = rows.filter(pc.invert(rows["departed"])).drop_columns("departed")
    if not conditions:
        if degraded := pc.count(rows["condition"]).as_py():
            log.warning(
                "Left out %s under conditions. Add --conditions.", counted(degraded, "vector")
            )
        rows = rows.filter(rows["condition"].is_null()).drop_columns("condition")
    if not len(rows):
        raise EvalstoreError(f"{model} has no such vectors. `evalstore info` shows what there is.")
    if repeated := [key for key, n in Counter(rows["id"].to_pylist()).items() if n > 1]:
        raise EvalstoreError(
            f"Several corpora have {some(repeated, 'id')}. Choose one with --corpus."
        )
    return rows


@contextmanager
def set_aside(con: Connection, model: str, labels: pa.Table) -> Iterator[Vectors]:
    """One pass over the store puts each vector in its place. A sort would hold them all."""
    [dim] = column(con, "select dim from models where model = $model", model=model)
    wanted = pa.table({"window_id": labels["window_id"], "place": np.arange(len(labels))})
    sql = (
        f"select place, vector from {vector_table_name(dim)} join wanted using (window_id) "
        "where model = ?"
    )
    with tempfile.TemporaryFile(prefix="evalstore-") as file:
        try:
            with registered(con, "wanted", wanted):
                for batch in con.sql(sql, params=[model]).to_arrow_reader(_batch_rows(dim)):
                    matrix = batch["vector"].flatten().to_numpy().reshape(-1, dim)
                    for place, vector in zip(batch["place"].to_pylist(), matrix, strict=True):
                        file.seek(place * dim * 4)
                        file.write(vector)
            file.flush()
        except OSError as error:
            raise EvalstoreError(
                f"The vectors cannot be sorted in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with room for them."
            ) from error
        yield Vectors(labels.drop_columns("window_id"), dim, file)


def write_vectors(out: BinaryIO, suffix: str, vectors: Vectors) -> list[int]:
    """Returns an ark's offsets, and nothing for the other formats."""
    labels, offsets = vectors.labels, []
    if suffix == ".ark":
        refuse_spaces(labels["id"].to_pylist())
        for part, matrix in vectors.batches():
            offsets += write_ark(out, part["id"].to_pylist(), matrix)
    elif suffix == ".parquet":
        field = pa.field("vector", pa.list_(pa.float32(), vectors.dim))
        with pq.ParquetWriter(out, labels.schema.append(field)) as writer:
            for part, matrix in vectors.batches():
                lists = pa.FixedSizeListArray.from_arrays(matrix.ravel(), vectors.dim)
                writer.write_table(part.append_column(field, lists))
    else:
        _write_npz(out, vectors)
    return offsets


def _write_npz(out: BinaryIO, vectors: Vectors) -> None:
    """As ``np.savez``, which takes whole arrays only."""
    labels = vectors.labels
    header = {"descr": np.dtype(np.float32).str, "fortran_order": False}
    with zipfile.ZipFile(out, "w") as archive:
        with archive.open("vector.npy", "w", force_zip64=True) as member:
            npy.write_array_header_1_0(member, header | {"shape": (len(labels), vectors.dim)})
            for _, matrix in vectors.batches():
                member.write(matrix.tobytes())
        for name in labels.column_names:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.array(labels[name].fill_null("").to_pylist(), str))


def _batch_rows(dim: int) -> int:
    return _BATCH_BYTES // (4 * dim)
