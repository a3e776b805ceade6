"""CSV and TSV text, with whichever delimiter shows a header."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import Place
from evalstore.etl.tables.grids import (
    HEADER_WITHIN,
    ROW_BYTES,
    IsHeader,
    Table,
    find_header,
    from_grid,
    from_headerless,
)
from evalstore.etl.text import check_lines, plain_suffix
from evalstore.schema import memory

DELIMITERS = "\t,;|"

_QUOTED = re.compile(r'\s*"((?:[^"]|"")*)"\s*')


def from_delimited(
    path: Path, text: str, is_header: IsHeader, is_row: IsHeader | None = None
) -> Table:
    check_lines(path, text)
    memory.require(path, 3 * len(text) + ROW_BYTES * text.count("\n"))
    lines = io.StringIO(text).readlines()
    heads = {
        mark: [(n, split_line(line, mark)) for n, line in enumerate(lines[:HEADER_WITHIN], 1)]
        for mark in DELIMITERS
    }
    found = {mark: find_header(head, is_header) for mark, head in heads.items()}
    delimiter = max(found, key=lambda mark: found[mark][0])
    (has_header, _), at = found[delimiter]
    if is_row and not has_header and (numbered := _headerless(path, lines, is_row)):
        return numbered
    grid = [*heads[delimiter][:at], *_rows(path, lines, delimiter, at)]
    table = from_grid(path, grid, at, "line")
    table.delimiter = delimiter
    return table


def _headerless(path: Path, lines: list[str], is_row: IsHeader) -> Table | None:
    """The delimiter is one that most lines have, else spaces, which a CSV does not use."""
    head = [line for line in lines[:HEADER_WITHIN] if line.strip()]
    common = (mark for mark in DELIMITERS if 2 * sum(mark in line for line in head) > len(head))
    mark = next(common, "\t" if plain_suffix(path) in (".csv", ".tsv") else None)
    grid = [
        (number, split_line(line, mark) if mark else line.split())
        for number, line in enumerate(lines, 1)
    ]
    if table := from_headerless(path, grid, is_row, "line"):
        table.delimiter = mark
    return table


def split_line(line: str, delimiter: str) -> list[str]:
    """The trimmed cells of one line, so that a stray quote cannot swallow those below it."""
    if '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(delimiter)
    return [cell.strip() for cell in cells]


def _rows(path: Path, lines: list[str], delimiter: str, at: int) -> Iterator[tuple[int, list[str]]]:
    tabs = lines[at].count("\t") if lines else 0
    while at < len(lines):
        if '"' not in lines[at] or (delimiter == "\t" and _is_whole(lines, at, tabs)):
            cells, used = [_unquoted(cell) for cell in lines[at].split(delimiter)], 1
        else:
            rest = (lines[i].rstrip(" \n") + "\n" for i in range(at, len(lines)))
            reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                cells, used = next(reader), reader.line_num
            except csv.Error as error:
                raise EvalstoreError(
                    f"{Place(path, at + 1)}: a quoted cell is not closed properly ({error}). "
                    'Close the quote, and write a quote inside it as "".'
                ) from error
        yield at + 1, cells
        at += used


def _is_whole(lines: list[str], at: int, tabs: int) -> bool:
    """Whether a line is a row by itself, as with the next it would be wider than the header.

    Common Voice leaves quotes unescaped, and one that is never closed would swallow rows.
    """
    later = (lines[i].count("\t") for i in range(at + 1, len(lines)) if lines[i].strip())
    own = lines[at].count("\t")
    return own <= tabs < own + next(later, tabs + 1)


def _unquoted(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell) if '"' in cell else None
    return quoted[1].replace('""', '"') if quoted else cell
