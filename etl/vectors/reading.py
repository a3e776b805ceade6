"""Vectors with their ids and labels, from a file or from Python."""

import math
from collections import Counter
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from evalstore.errors import EvalstoreError
from evalstore.etl import keys
from evalstore.etl.faults import BadRowsError, some
from evalstore.etl.labels import Labels
from evalstore.etl.tables.columns import SEGMENT_HEADERS, Columns
from evalstore.etl.tables.reading import NOT_DELIMITED, read_table
from evalstore.etl.text import plain_suffix, read_lines
from evalstore.etl.vectors import arrays, files, tables
from evalstore.etl.vectors.delimited import read_delimited
from evalstore.etl.vectors.tables import Imported, texts

# A mapping with more names than this has an array for each id, and is read one at a time.
_MOST_COLUMNS = 64
_ID_COLUMN = Columns({"id": f"{SEGMENT_HEADERS['id']} {SEGMENT_HEADERS['path']}"})


def read_vectors(
    source: Any,
    where: str,
    *,
    ids: Path | Sequence[object] | None = None,
    column: Mapping[str, str] | None = None,
    encoding: str | None = None,
) -> Imported:
    """From a path, an array, an Arrow table, or a mapping of columns or of id to vector."""
    columns = Columns(tables.HEADERS, column)
    if not isinstance(source, Path):
        found = _from_source(source, where, columns, ids is not None)
    else:
        with files.opened(source, encoding) as content:
            if isinstance(content, files.Lines):
                found = read_delimited(source, where, columns, encoding)
            elif isinstance(content, Generator):
                found = _from_entries(content, where)
            else:
                found = _from_source(content, where, columns, ids is not None)
    found.ids = list(map(keys.clean, found.ids))
    if ids is not None:
        given = _read_ids(ids, encoding) if isinstance(ids, Path) else ids
        if len(given) != len(found.matrix):
            raise EvalstoreError(
                f"{where} has {len(found.matrix):,} vectors, and --ids has {len(given):,} ids. "
                "Give one for each row."
            )
        own, found.ids = found.ids, list(map(keys.clean, texts(given)))
        if own and own != found.ids:
            raise EvalstoreError(f"{where} has other ids of its own. Leave --ids out.")
    if "" in found.ids:
        raise EvalstoreError(f"{where}, row {found.ids.index('') + 1}: the id is empty. Give one.")
    if repeated := [key for key, count in Counter(found.ids).items() if count > 1]:
        raise EvalstoreError(f"{where} repeats {some(repeated, 'id')}. Keep one vector each.")
    if found.crops > 1:
        found.notes.append(f"Each is the mean of {found.crops} crops, taken at unit length.")
    return found


def _from_source(source: Any, where: str, columns: Columns, has_ids: bool) -> Imported:
    of_arrow = isinstance(source, dict) and any(map(_is_arrow_list, source.values()))
    if of_arrow or hasattr(source, "__arrow_c_stream__"):
        try:
            table = pa.table(source)
        except (pa.ArrowException, ValueError, TypeError) as error:
            message = f"{where} is no table of vectors ({error}). Give an array."
            raise EvalstoreError(message) from error
        source = tables.Batched(
            table.schema, len(table), lambda names: table.select(names).to_batches(tables.BATCH)
        )
    if isinstance(source, tables.Batched):
        return tables.from_batches(source, where, columns)
    if not isinstance(source, Mapping):
        matrix, crops = arrays.to_matrix(source, where)
        return replace(tables.labelled(matrix, {}, where, columns), crops=crops)
    if len(source) <= _MOST_COLUMNS:
        source = dict(source)
        if not _has_array_per_id(source, has_ids or bool(columns.chosen)):
            return tables.from_arrays(source, where, columns)
    return _from_entries(zip(texts(list(source)), source.values(), strict=True), where)


def _is_arrow_list(values: Any) -> bool:
    return isinstance(values, pa.Array | pa.ChunkedArray) and pa.types.is_nested(values.type)


def _has_array_per_id(source: Mapping[Any, Any], told_otherwise: bool) -> bool:
    """Whether all are single vectors, or else several matrices that can only be crops."""
    shapes = list(map(arrays.numbers_shape, source.values()))
    if not all(shapes):
        return False
    if all(math.prod(shape) == max(shape) for shape in shapes):
        return True
    few_rows = all(len(shape) > 1 and shape[-2] <= arrays.MOST_CROPS for shape in shapes)
    return few_rows and len(shapes) > 1 and not told_otherwise


def _from_entries(entries: Iterable[tuple[str, Any]], where: str) -> Imported:
    ids, matrix, crops = arrays.stack(entries, where)
    return Imported(texts(ids), [Labels() for _ in ids], matrix, crops)


def _read_ids(path: Path, encoding: str | None) -> Any:
    """From an array, from a table such as the list of windows, or from a line for each."""
    suffix = plain_suffix(path)
    if suffix == ".npy":
        if getattr(array := files.read_npy(path), "ndim", 0) != 1:
            raise EvalstoreError(f"--ids {path} is no list. Save one id for each vector in it.")
        return array
    if suffix in (".csv", ".tsv", *NOT_DELIMITED):
        table = read_table(path, lambda header: bool(_ID_COLUMN.find(header)), encoding)
        if _ID_COLUMN.find(table.columns) or len(table.columns) > 1 or suffix in NOT_DELIMITED:
            name = _ID_COLUMN.find(table.columns).get("id")
            if name is None:
                raise EvalstoreError(f"--ids {path} has no column of ids. Head one with id.")
            if table.bad:
                raise BadRowsError(table.bad)
            return [row.get(name, "") for _, row in table.rows]
    return [line for _, line in read_lines(path, encoding)]
