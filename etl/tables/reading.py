"""Handing a table to the reader of its format."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from evalstore.caps import telling_of_caps
from evalstore.errors import EvalstoreError
from evalstore.etl.faults import BadRow, Place
from evalstore.etl.tables.columns import column_name
from evalstore.etl.tables.delimited import from_delimited
from evalstore.etl.tables.grids import ROW_BYTES, IsHeader, Table, cell_text
from evalstore.etl.tables.records import Record, flatten, parse_records
from evalstore.etl.text import plain_suffix, read_text
from evalstore.schema import limits, memory

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm")
_JSON = (".json", ".jsonl")
_UNREAD = (".xls", ".ods", ".numbers")
NOT_DELIMITED = (*PARQUET, *WORKBOOKS, *_JSON, *_UNREAD)

# Binary cells that are larger on average are embedded audio: gigabytes, and no label.
LABEL_BYTES = 1000
# The leaf in which Hugging Face keeps decoded audio.
SAMPLES = re.compile(r"\.array\.list\.")
_BATCH_BYTES = 1 << 20


def read_table(
    path: Path,
    is_header: IsHeader,
    encoding: str | None = None,
    sheet: str | None = None,
    is_row: IsHeader | None = None,
) -> Table:
    """Read a table whose header is the first row that ``is_header`` accepts.

    Titles above it are passed over. Where it accepts none, the header is the first row that is
    as wide as the data, so that the caller can say which columns there are. But if
    ``is_row`` accepts the first row, there is no header, and the columns are numbered from 1.
    """
    suffix = plain_suffix(path)
    if sheet and suffix not in WORKBOOKS:
        raise EvalstoreError(f"--sheet does not apply to {path}, which is no xlsx. Leave it out.")
    if suffix in PARQUET:
        with reading_parquet(path) as file:
            return from_records(path, parquet_records(path, file), [])
    if suffix in WORKBOOKS:
        from evalstore.etl.tables.workbooks import from_workbook

        return from_workbook(path, is_header, sheet, is_row)
    if suffix in _UNREAD:
        raise EvalstoreError(f"{path} is in a format that is not read. Save it as xlsx or CSV.")
    text = read_text(path, encoding)
    if suffix in _JSON or (suffix not in (".csv", ".tsv") and text.lstrip()[:1] == "{"):
        return from_records(path, *parse_records(path, text))
    return from_delimited(path, text, is_header, is_row)


def from_records(path: Path, records: list[Record], bad: list[BadRow]) -> Table:
    table = from_cells(path, [(place, cells_of(record)) for place, record in records], bad)
    table.rows, table.records = [row for row in table.rows if row[1]], records
    return table


def from_cells(path: Path, rows: list[tuple[Place, dict[str, str]]], bad: list[BadRow]) -> Table:
    columns = list(dict.fromkeys(name for _, row in rows for name in row))
    rows = [(place, {name: cell for name, cell in row.items() if cell}) for place, row in rows]
    return Table(path, columns, rows, bad)


def cells_of(record: dict[str, Any]) -> dict[str, str]:
    return {column_name(key): cell_text(value) for key, value in flatten(record)}


def open_parquet(path: Path | str) -> pq.ParquetFile:
    # Without a buffer, a row group's whole column is read at once.
    return pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False)


@contextmanager
def reading_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    limits.admit(path, limits.VECTOR_BYTES)
    try:
        with telling_of_caps(path), open_parquet(path) as file:
            yield file
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise EvalstoreError(
            f"{path} cannot be read as Parquet ({error}). Copy it again, or save it as CSV."
        ) from error


def parquet_records(path: Path, file: pq.ParquetFile) -> list[Record]:
    """The rows, less audio: its bytes, or the samples that Hugging Face decodes it to."""
    memory.require(path, ROW_BYTES * file.metadata.num_rows)
    binary = binary_columns(file.metadata).values()
    wanted = [
        leaf.path
        for leaf in file.metadata.schema
        if leaf.path not in binary and not SAMPLES.search(leaf.path)
        if not leaf.path.startswith("__index_level")
    ]
    rows = file.read(wanted).to_pylist() if wanted else [{}] * file.metadata.num_rows
    return [(Place(path, number, "row"), row) for number, row in enumerate(rows, 1)]


def binary_columns(metadata: pq.FileMetaData) -> dict[str, str]:
    """The leaf of each column that holds files. Size tells them from text stored as bytes."""
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    return {
        leaf.path.removesuffix(".bytes"): leaf.path
        for at, leaf in enumerate(metadata.schema)
        if leaf.physical_type == "BYTE_ARRAY" and leaf.logical_type.type == "NONE"
        if leaf.name == "bytes"
        or sum(group.column(at).total_uncompressed_size for group in groups)
        > LABEL_BYTES * metadata.num_rows
    }


def column_batches(file: pq.ParquetFile, leaf: str, group: int) -> Iterator[pa.Array]:
    """One leaf of one row group, a little at a time."""
    about = file.metadata.row_group(group)
    size = max(1, _BATCH_BYTES * about.num_rows // max(1, about.total_byte_size))
    for batch in file.iter_batches(size, [group], [leaf], use_threads=False):
        cells = batch.column(0)
        while pa.types.is_struct(cells.type):
            [cells] = cells.flatten()
        yield cells
