"""A file's rows in blocks of Arrow columns, so that millions never become Python objects."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from evalstore.caps import telling_of_memory
from evalstore.errors import EvalstoreError
from evalstore.etl.faults import BadRowsError
from evalstore.etl.tables.delimited import split_line
from evalstore.etl.tables.grids import cell_text
from evalstore.etl.tables.reading import NOT_DELIMITED, PARQUET, read_table
from evalstore.etl.text import line_blocks, open_text, plain_suffix
from evalstore.etl.trials.dialects import is_value
from evalstore.etl.trials.layouts import Layout, LayoutFinder, Line
from evalstore.schema import limits, memory

BLOCK_CHARACTERS = 16_000_000
_BLOCK_ROWS = 250_000
_SAMPLE = 200
# The least that a trial takes until it is stored.
_TRIAL_BYTES = 60


@dataclass(frozen=True)
class Block:
    """Each row's number in its file and count of cells, and the cells by column."""

    numbers: NDArray[np.int32]
    widths: NDArray[np.int32]
    columns: Sequence[pa.Array]


@dataclass(frozen=True)
class Cells:
    layout: Layout
    blocks: Iterator[Block]
    unit: str = "row"
    delimiter: str | None = None


def read_cells(path: Path, finder: LayoutFinder, encoding: str | None, sheet: str | None) -> Cells:
    suffix = plain_suffix(path)
    if not sheet and suffix not in NOT_DELIMITED:
        return _text(path, finder, encoding)
    table = _flat_parquet(path) if suffix in PARQUET and not sheet else None
    if table is None:
        found = read_table(path, finder.is_header, encoding, sheet)
        if found.bad:
            raise BadRowsError(found.bad)
        table = pa.table(
            {key: [row.get(key, "") for _, row in found.rows] for key in found.columns}
        )
        numbers = np.array([place.number or 0 for place, _ in found.rows], np.int32)
    else:
        numbers = np.arange(1, len(table) + 1, dtype=np.int32)
    if not len(table):
        raise no_trials(path)
    sample = zip(*(map(cell_text, each[:_SAMPLE].to_pylist()) for each in table), strict=True)
    layout = finder.of_table(table.column_names, list(map(list, sample)))
    return Cells(layout, _table_blocks(table, numbers))


def no_trials(path: Path) -> EvalstoreError:
    return EvalstoreError(f"{path} lists no trials. Give it a line for each.")


def _flat_parquet(path: Path) -> pa.Table | None:
    """None for one that is nested, binary or broken, which ``read_table`` reads or describes."""
    limits.admit(path, limits.VECTOR_BYTES)
    try:
        schema = pq.read_schema(path)
        if any(each.num_fields or "binary" in str(each) for each in schema.types):
            return None
        names = [name for name in schema.names if not name.startswith("__index_level")]
        with telling_of_memory(), pq.ParquetFile(path) as file:
            memory.require(path, _TRIAL_BYTES * file.metadata.num_rows)
            return file.read(names)
    except (pa.ArrowException, OSError):
        return None


def _table_blocks(table: pa.Table, numbers: NDArray[np.int32]) -> Iterator[Block]:
    for at in range(0, len(table), _BLOCK_ROWS):
        columns = [each[at : at + _BLOCK_ROWS].combine_chunks() for each in table]
        plain = [c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in columns]
        own = numbers[at : at + _BLOCK_ROWS]
        yield Block(own, np.full(len(own), len(columns), np.int32), plain)


def _text(path: Path, finder: LayoutFinder, encoding: str | None) -> Cells:
    blocks = _lines(path, encoding)
    if (first := next(blocks, None)) is None:
        raise no_trials(path)
    numbers, lines = first
    # The opening lines of a sorted list may all be of one class or speaker.
    spread = np.linspace(0, len(lines) - 1, _SAMPLE).astype(int)
    places = np.union1d(np.arange(min(_SAMPLE, len(lines))), spread)
    sample = dict(zip(numbers[places].tolist(), lines.take(places).to_pylist(), strict=True))
    delimiter = _delimiter(path, list(sample.values()), finder)
    rows: list[Line] = [(number, _cells(line, delimiter)) for number, line in sample.items()]
    layout = finder.of_text(rows)
    header = "" if layout.header is None else sample[layout.header]
    split = (_split(*each, layout, header, delimiter) for each in chain([first], blocks))
    return Cells(layout, split, "line", delimiter)


def _lines(path: Path, encoding: str | None) -> Iterator[tuple[NDArray[np.int32], pa.Array]]:
    """Lines with their numbers, less blank ones and comments."""
    with open_text(path, encoding, limits.TEXT_BYTES) as (file, size):
        for start, text in line_blocks(path, file, BLOCK_CHARACTERS):
            lines = pc.split_pattern(pa.array([text]), "\n").flatten()
            filled = pc.match_substring_regex(lines, '[^\\s,;"\xa0]')
            kept = pc.and_not(filled, pc.starts_with(lines, "# "))
            if kept.true_count:
                if start == 1:
                    blocks = size / len(text.encode(encoding or "utf-8"))
                    memory.require(path, _TRIAL_BYTES * kept.true_count * blocks)
                yield (start + np.flatnonzero(kept)).astype(np.int32), lines.filter(kept)


def _delimiter(path: Path, lines: list[str], finder: LayoutFinder) -> str | None:
    """The one that shows most lines of ids and a value, else most values, else a header."""
    commas = [line for line in lines if "," in line]
    if len(commas) > len(lines) / 2 and all(re.fullmatch(r"\s*-?\d+,\d+\s*", c) for c in commas):
        raise EvalstoreError(
            f"{path}: {commas[0].strip()} could be one number or two. Write decimal points, or "
            "add a header that names both columns."
        )

    def shown(mark: str | None) -> tuple[int, int, bool]:
        rows = [_cells(line, mark) for line in lines]
        values = [sum(map(is_value, cells)) for cells in rows]
        wide = sum(len(cells) >= 3 and count > 0 for cells, count in zip(rows, values, strict=True))
        narrow = wide < len(rows) / 2
        return wide * (not narrow), sum(values) * narrow, any(map(finder.is_header, rows[:10]))

    return max(("\t", ";", ",", "|", None), key=shown)


def _cells(line: str, delimiter: str | None) -> list[str]:
    cells = split_line(line, delimiter) if delimiter else line.split()
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _split(
    numbers: NDArray[np.int32], lines: pa.Array, layout: Layout, header: str, delimiter: str | None
) -> Block:
    """Files that were joined repeat their header. Below a header, a short line has empty cells."""
    kept = (numbers >= layout.start) & np.asarray(pc.not_equal(lines, header))
    if not kept.all():
        numbers, lines = numbers[kept], lines.filter(kept)
    if delimiter is None:
        rows = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines))
    elif pc.match_substring(lines, '"').true_count:
        rows = pa.array([_cells(line, delimiter) for line in lines.to_pylist()])
    else:
        rows = pc.split_pattern(pc.utf8_rtrim(lines, f"{delimiter} \t\xa0"), delimiter)
    starts, cells = rows.offsets.to_numpy(), rows.values
    widths, width = np.diff(starts), len(layout.names)
    columns = [cells.take(pa.array(starts[:-1] + at, mask=widths <= at)) for at in range(width)]
    return Block(numbers, np.maximum(widths, width) if header else widths, columns)
