"""Windows for outside code to embed: their list, and a file of audio for each."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import printable
from evalstore.etl.lengths import GRID_RATE
from evalstore.etl.outputs import grids
from evalstore.etl.outputs.files import replacing
from evalstore.etl.vectors.naming import KEY, with_twins
from evalstore.schema.connections import Connection, memory_connection
from evalstore.schema.database import Database
from evalstore.schema.rows import column, registered

SUFFIXES = (".csv", ".json", ".parquet")

_LISTED = f"""
select
    {KEY} as id, path, channel, start_s as start, seconds as duration,
    round(start_s * {GRID_RATE})::bigint as start_16k,
    round(seconds * {GRID_RATE})::bigint as length_16k,
    corpus, speaker, session, segment, condition, window_id, recording
from {with_twins("windows")} semi join asked using (window_id)
where path is not null
order by recording, path, channel, start_s, seconds, window_id
"""


def listed_windows(con: Connection, window_ids: Sequence[int]) -> pa.Table:
    """By file and start, so that a reader opens each file once."""
    with registered(con, "asked", pa.table({"window_id": pa.array(window_ids, pa.int64())})):
        return con.sql(_LISTED).to_arrow_table()


def write_list(db: Database, path: Path, rows: pa.Table) -> None:
    """A degraded window has no path, from which outside code would embed the clean audio."""
    with replacing(path, db) as out, memory_connection() as con:
        shown = con.duckdb.from_arrow(rows).project(
            "* exclude (window_id, recording) "
            "replace (case when condition is null then path end as path)"
        )
        grids.write(shown, path.suffix.lower()[1:], out)


def check_folder(con: Connection, folder: Path) -> None:
    sql = "select corpus from corpora where source in $folders"
    real = folder.resolve()
    if inside := column(con, sql, folders=[printable(each) for each in (real, *real.parents)]):
        raise EvalstoreError(
            f"{folder} is in the folder of the corpus {inside[0]}, whose next ingest would take "
            "the windows for new speech. Name a folder outside it."
        )
    if folder.exists() and not folder.is_dir():
        raise EvalstoreError(f"{folder} is a file. Name a folder with --audio.")


def write_clip(db: Database, path: Path, samples: NDArray[np.float32]) -> None:
    """A WAV file of floats, which keeps every sample. No other file is ever replaced."""
    # Unlike libsndfile, SciPy writes no time into the file.
    from scipy.io import wavfile

    wavfile.write(content := io.BytesIO(), GRID_RATE, samples)
    if not path.exists():
        with replacing(path, db) as out:
            out.buffer.write(content.getvalue())
    elif not path.is_file() or path.read_bytes() != content.getvalue():
        raise EvalstoreError(f"{path} exists, and is not this window's audio. Name another folder.")
