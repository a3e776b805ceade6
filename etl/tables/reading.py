"""Handing a table to the reader of its format."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import BadRow, Place
from evalstore.etl.tables.columns import column_name
from evalstore.etl.tables.delimited import from_delimited
from evalstore.etl.tables.grids import IsHeader, Table, cell_text
from evalstore.etl.tables.records import Record, flatten, parse_records
from evalstore.etl.text import plain_suffix, read_text
from evalstore.schema import limits

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm")
_JSON = (".json", ".jsonl")
_UNREAD = (".xls", ".ods", ".numbers")
NOT_DELIMITED = (*PARQUET, *WORKBOOKS, *_JSON, *_UNREAD)

# Binary cells that are larger on average are embedded audio: gigabytes, and no label.
LABEL_BYTES = 1000


def read_table(
    path: Path, is_header: IsHeader, encoding: str | None = None, sheet: str | None = None
) -> Table:
    """Read a table whose header is the first row that ``is_header`` accepts.

    Titles above it are passed over. Where it accepts none, the header is the first row that is
    as wide as the data, so that the caller can say which columns there are.
    """
    suffix = plain_suffix(path)
    if sheet and suffix not in WORKBOOKS:
        raise EvalstoreError(f"--sheet does not apply to {path}, which is no xlsx. Leave it out.")
    if suffix in PARQUET:
        limits.admit(path, limits.VECTOR_BYTES)
        return _from_records(path, _parquet_records(path), [])
    if suffix in WORKBOOKS:
        from evalstore.etl.tables.workbooks import from_workbook

        return from_workbook(path, is_header, sheet)
    if suffix in _UNREAD:
        raise EvalstoreError(f"{path} is in a format that is not read. Save it as xlsx or CSV.")
    text = read_text(path, encoding)
    if suffix in _JSON or (suffix not in (".csv", ".tsv") and text.lstrip()[:1] == "{"):
        return _from_records(path, *parse_records(path, text))
    return from_delimited(path, text, is_header)


def _from_records(path: Path, records: list[Record], bad: list[BadRow]) -> Table:
    rows = [
        (place, {column_name(key): cell_text(value) for key, value in flatten(record)})
        for place, record in records
    ]
    columns = list(dict.fromkeys(name for _, row in rows for name in row))
    rows = [(place, {name: cell for name, cell in row.items() if cell}) for place, row in rows]
    return Table(path, columns, [row for row in rows if row[1]], bad, records=records)


def _parquet_records(path: Path) -> list[Record]:
    try:
        with pq.ParquetFile(path) as file:
            rows = file.read(_label_columns(file.metadata)).to_pylist()
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise EvalstoreError(
            f"{path} cannot be read as Parquet ({error}). Copy it again, or save it as CSV."
        ) from error
    return [(Place(path, number, "row"), row) for number, row in enumerate(rows, 1)]


def _label_columns(metadata: pq.FileMetaData) -> list[str]:
    """Some writers store text as plain bytes, so size tells it from audio."""
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    wanted = []
    for at, leaf in enumerate(metadata.schema):
        size = sum(group.column(at).total_uncompressed_size for group in groups)
        binary = leaf.physical_type == "BYTE_ARRAY" and leaf.logical_type.type == "NONE"
        audio = binary and (leaf.name == "bytes" or size > LABEL_BYTES * metadata.num_rows)
        if not audio and not leaf.path.startswith("__index_level"):
            wanted.append(leaf.path)
    return wanted
