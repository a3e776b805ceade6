"""Files of trials, scores and vectors for other tools."""

import gzip
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from evalstore.errors import EvalstoreError
from evalstore.etl.outputs import grids
from evalstore.etl.outputs.files import replacing
from evalstore.etl.trials.writing import lines, refuse_spaces
from evalstore.etl.vectors.writing import SUFFIXES, Vectors, write_vectors
from evalstore.schema.connections import memory_connection
from evalstore.schema.database import Database

Beside = Mapping[Path, Sequence[Sequence[str]]]


def write_pairs(
    db: Database, path: Path, rows: pa.Table, kind: str, format: str | None, beside: Beside
) -> int:
    suffix = path.suffix.lower()
    if format and suffix in (".csv", ".parquet"):
        raise EvalstoreError(f"--format is for plain text, and {path} has named columns. Drop it.")
    with ExitStack() as files:
        out = files.enter_context(replacing(path, db))
        if suffix == ".parquet":
            pq.write_table(rows, out.buffer)
        elif suffix == ".csv":
            with memory_connection() as con:
                grids.write(con.duckdb.from_arrow(rows), "csv", out)
        elif suffix == ".gz":
            out.buffer.write(gzip.compress("".join(lines(rows, kind, format)).encode()))
        else:
            out.writelines(lines(rows, kind, format))
        _write_beside(db, files, path, list(beside.items()))
    return len(rows)


def check_vector_file(path: Path, scp: Path | None) -> None:
    if (suffix := path.suffix.lower()) not in SUFFIXES or (scp and suffix != ".ark"):
        raise EvalstoreError(f"End {path} in {'.ark' if scp else ' or '.join(SUFFIXES)}.")


def write_matrix(
    db: Database, path: Path, vectors: Vectors, scp: Path | None, utt2spk: Path | None
) -> int:
    labels, ids = vectors.labels, vectors.labels["id"].to_pylist()
    with ExitStack() as files:
        out = files.enter_context(replacing(path, db)).buffer
        offsets = write_vectors(out, path.suffix.lower(), vectors)
        beside = []
        if scp:
            places = [f"{path.absolute()}:{offset}" for offset in offsets]
            beside.append((scp, list(zip(ids, places, strict=True))))
        if utt2spk:
            speakers = pc.coalesce(labels["speaker"], labels["id"]).to_pylist()
            refuse_spaces([*ids, *set(speakers)])
            beside.append((utt2spk, list(zip(ids, speakers, strict=True))))
        _write_beside(db, files, path, beside)
    return len(ids)


def _write_beside(
    db: Database,
    files: ExitStack,
    main: Path,
    beside: Sequence[tuple[Path, Sequence[Sequence[str]]]],
) -> None:
    if len({main.resolve(), *(path.resolve() for path, _ in beside)}) <= len(beside):
        raise EvalstoreError("Two outputs name the same file. Give each its own.")
    for path, rows in beside:
        files.enter_context(replacing(path, db)).writelines(" ".join(row) + "\n" for row in rows)
