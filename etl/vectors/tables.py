"""Vectors in a table: a column of lists, or a column for each number."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalstore.errors import EvalstoreError
from evalstore.etl.labels import Labels
from evalstore.etl.tables.columns import SEGMENT_HEADERS, Columns, column_name
from evalstore.etl.tables.grids import cell_text
from evalstore.etl.tables.reading import LABEL_BYTES
from evalstore.etl.vectors.arrays import Matrix, Streamed, check_room, check_size, floats, to_matrix
from evalstore.schema import limits

HEADERS = {
    "id": f"{SEGMENT_HEADERS['id']} ids keys utts segment utterance name names segset "
    f"{SEGMENT_HEADERS['path']} paths indexlevel0",
    "speaker": f"{SEGMENT_HEADERS['speaker']} speakers speakerids spkids spks label labels",
    "session": f"{SEGMENT_HEADERS['session']} sessions",
    "language": f"{SEGMENT_HEADERS['language']} languages",
    "vector": "",
}
INDEX = "__index_level_0__"
BATCH = 4096
# Parquet holds some megabytes for each column that it is reading.
_COLUMNS_AT_ONCE = 8

_NUMBERED = re.compile(r"(.*?)\[?(\d{1,6})\]?")


@dataclass
class Imported:
    """A row of ``matrix`` for each id. ``notes`` are for the user."""

    ids: list[str]
    labels: list[Labels]
    matrix: Matrix | Streamed
    crops: int = 1
    notes: list[str] = field(default_factory=list)


class Batched(NamedTuple):
    """An Arrow table, of which ``read`` gives some columns a batch at a time."""

    schema: pa.Schema
    rows: int
    read: Callable[[list[str]], Iterable[pa.RecordBatch]]


def texts(values: Any) -> list[str]:
    """Ids or labels from a list, an array, a tensor, or a column of Arrow or pandas."""
    if hasattr(values, "isna"):
        values = values.astype(object).where(values.notna(), None)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        values = (
            values.cast(pa.string()) if pa.types.is_timestamp(values.type) else values
        ).to_pylist()
    items = values.tolist() if hasattr(values, "tolist") else values
    return [normalize("NFC", cell_text(item)) for item in items]


def series(names: Iterable[str]) -> dict[str, list[str]]:
    """By prefix, the columns such as v1, v2, v3 that count up from 0 or 1, in that order."""
    found: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for name in names:
        if numbered := _NUMBERED.fullmatch(name):
            found[numbered[1]][int(numbered[2])] = name
    return {
        prefix: [own[number] for number in sorted(own)]
        for prefix, own in found.items()
        if len(own) > 1 and min(own) < 2 and max(own) - min(own) + 1 == len(own)
    }


def choose_vectors(
    where: str, offered: Mapping[str, list[str]], names: Sequence[str], columns: Columns
) -> list[str]:
    """The columns of the vectors, of those that are offered by their name or prefix."""
    named = columns.chosen.get("vector")
    if named is not None and named in offered:
        return offered[named]
    if not named and len(offered) == 1:
        return next(iter(offered.values()))
    raise EvalstoreError(
        f"{where} has {len(offered)} columns of vectors among {', '.join(names[:12])}. It needs "
        "one that holds a list of numbers per row, or columns that count up, such as v1, v2, v3. "
        f"Choose with --column vector={' or '.join(list(offered)[:5]) or 'NAME'}."
    )


def from_arrays(source: Mapping[str, Any], where: str, columns: Columns) -> Imported:
    """Named arrays or lists, of which one has the vectors."""
    table = {column_name(str(name)): values for name, values in source.items()}
    table = {name: values for name, values in table.items() if _is_column(values)}
    widths = {name: _width(values) for name, values in table.items()}
    # SIDEKIT keeps a column of counts beside the vectors.
    least = min(2, max([1, *widths.values()]))
    wide = {name: [name] for name, width in widths.items() if width >= least}
    [name] = choose_vectors(where, wide, list(table), columns)
    matrix, crops = to_matrix(table[name], where)
    cells = {name: values for name, values in table.items() if not widths[name]}
    return replace(labelled(matrix, cells, where, columns), crops=crops)


def from_batches(table: Batched, where: str, columns: Columns) -> Imported:
    """Audio and structures are no labels."""
    headers = {column_name(name): name for name in table.schema.names}
    if len(headers) < len(table.schema):
        raise EvalstoreError(f"{where} has two columns of one name. Give each its own.")
    if not table.rows:
        raise EvalstoreError(f"{where} holds no vectors. Check the file.")
    kinds = {
        name: getattr(kind, "storage_type", kind)
        for name, kind in zip(headers, table.schema.types, strict=True)
    }
    lists = {name: [name] for name, kind in kinds.items() if _is_list(kind)}
    numbered = series(name for name, kind in kinds.items() if _is_number(kind))
    offered = lists if lists and not columns.chosen.get("vector") else numbered | lists
    chosen = choose_vectors(where, offered, list(kinds), columns)
    own = [headers[name] for name in chosen]
    limits.check_dimensions(where, len(own))
    check_room(where, table.rows, len(own))
    matrix = _from_numbers(table, own) if own[1:] else _from_lists(table, own[0], where)
    cells: dict[str, list[str]] = {}
    for name, kind in kinds.items():
        # pandas saves an unnamed index of row numbers too, which names nothing.
        if name in chosen or pa.types.is_nested(kind) or (name == INDEX and _is_number(kind)):
            continue
        for values in _column(table, headers[name]):
            if "binary" in str(kind) and values.nbytes > LABEL_BYTES * len(values):
                cells.pop(name, None)
                break
            cells.setdefault(name, []).extend(texts(values))
    return labelled(to_matrix(matrix, where)[0], cells, where, columns)


def labelled(
    matrix: Matrix | Streamed, cells: Mapping[str, Any], where: str, columns: Columns
) -> Imported:
    """The matrix with the ids and labels that these columns give. The others are attributes."""
    chosen = {key: name for key, name in columns.chosen.items() if key != "vector"}
    fields = Columns(HEADERS, chosen).require(where, list(cells))
    for name in fields.values():
        if len(cells[name]) != len(matrix):
            raise EvalstoreError(
                f"{where} has {len(matrix):,} vectors and {len(cells[name]):,} of {name}. "
                "Give one for each row."
            )
    text = {name: texts(values) for name, values in cells.items() if len(values) == len(matrix)}
    speaker, session, language = (
        text[fields[field]] if field in fields else [""] * len(matrix)
        for field in ("speaker", "session", "language")
    )
    others = {name: values for name, values in text.items() if name not in fields.values()}
    labels = [
        Labels(
            speaker[row],
            session[row] or None,
            language[row] or None,
            {name: values[row] for name, values in others.items() if values[row]},
        )
        for row in range(len(matrix))
    ]
    return Imported(text[fields["id"]] if "id" in fields else [], labels, matrix)


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def _is_list(kind: pa.DataType) -> bool:
    return pa.types.is_nested(kind) and _is_number(getattr(kind, "value_type", pa.null()))


def _is_column(values: Any) -> bool:
    text = isinstance(values, str | bytes | Mapping)
    return hasattr(values, "__len__") and not text and getattr(values, "ndim", 1) > 0


def _width(values: Any) -> int:
    """How many numbers a column has in its first row, or 0 if that is no array."""
    if getattr(values, "ndim", 1) > 1:
        return int(np.prod(values.shape[1:]))
    first = next(iter(values), 0)
    return int(np.prod(np.shape(first))) if np.ndim(first) else 0


def _column(table: Batched, name: str) -> Iterator[pa.Array]:
    return (getattr(batch[name], "storage", batch[name]) for batch in table.read([name]))


def _from_numbers(table: Batched, names: list[str]) -> Matrix:
    matrix = np.empty((table.rows, len(names)), np.float32)
    for first in range(0, len(names), _COLUMNS_AT_ONCE):
        group, at = names[first : first + _COLUMNS_AT_ONCE], 0
        for batch in table.read(group):
            block = np.column_stack([batch[name].to_numpy(zero_copy_only=False) for name in group])
            matrix[at : at + len(batch), first : first + len(group)] = floats(block)
            at += len(batch)
    return matrix


def _from_lists(table: Batched, name: str, where: str) -> Matrix:
    """A null is a vector that the model failed on."""
    matrix, at = np.empty((table.rows, 0), np.float32), 0
    for lists in _column(table, name):
        given = at + np.flatnonzero(lists.is_valid())
        sizes = pc.list_value_length(lists.drop_null()).to_numpy()
        if len(sizes) and not matrix.size:
            check_size(where, 4 * table.rows * int(sizes[0]))
            check_room(where, table.rows, int(sizes[0]))
            matrix = np.full((table.rows, sizes[0]), np.nan, np.float32)
        if len(odd := np.flatnonzero((sizes != matrix.shape[1]) | (sizes == 0))):
            raise EvalstoreError(
                f"{where}, row {given[odd[0]] + 1}: the vector has {sizes[odd[0]]} numbers, and "
                f"the first has {matrix.shape[1]}. Give every row a vector of one length."
            )
        flat = pc.list_flatten(lists).to_numpy(zero_copy_only=False)
        matrix[given] = floats(flat).reshape(len(given), matrix.shape[1])
        at += len(lists)
    return matrix
