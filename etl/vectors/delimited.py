"""Vectors as lines of numbers: CSV, TSV, or what ``numpy.savetxt`` writes."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import BadRow, BadRowsError, Place, RowError, noting
from evalstore.etl.tables.columns import Columns, column_name
from evalstore.etl.tables.delimited import split_line
from evalstore.etl.tables.grids import HEADER_WITHIN
from evalstore.etl.text import line_blocks, open_text
from evalstore.etl.vectors.arrays import Matrix, Rows, check_room
from evalstore.etl.vectors.tables import INDEX, Imported, choose_vectors, labelled, series
from evalstore.schema import limits

# A comma comes after those beside which it may be a decimal mark. A space stands for any run.
_DELIMITERS = "\t;|, "
_NUMBER = re.compile(
    r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE
)
_HEADER = "Head the columns as in id,v1,v2,v3, and give each row a cell for each."
_PLAIN = "Write numbers as -0.125, and put labels in columns under a header."
# Every row of a wrong file is bad, and there may be millions.
_MOST_BAD = 1000
_BLOCK_CHARACTERS = 1 << 16


def read_delimited(path: Path, where: str, columns: Columns, encoding: str | None) -> Imported:
    rows, bad = Rows(where), list[BadRow]()
    with open_text(path, encoding, limits.VECTOR_BYTES) as (file, size):
        lines = _lines(path, file)
        head = list(islice(lines, HEADER_WITHIN))
        at, delimiter, header, is_headed = _layout(path, [line for _, line in head])
        chosen = choose_vectors(where, series(header), header, columns)
        limits.check_dimensions(where, len(chosen))
        longest = max(len(line.encode(encoding or "utf-8")) for _, line in head)
        check_room(where, size // (longest + 1), len(chosen))
        place_of = {name: place for place, name in enumerate(header)}
        numbers = [place_of[name] for name in chosen]
        cells: dict[str, list[str]] = {name: [] for name in place_of.keys() - set(chosen)}
        for number, line in chain(head[at:], lines):
            row = _split(line, delimiter)
            # Files that were joined repeat their header.
            if is_headed and line == head[at - 1][1]:
                continue
            if len(bad) == _MOST_BAD:
                break
            with noting(bad, Place(path, number)):
                # Sorting moves a header down, and one of 0, 1, 2 would pass for a vector.
                if not is_headed and row[-1].isdigit() and _is_header(_names(row)):
                    raise RowError("is a header below the first row", "Move it to the top.")
                if len(row) < len(header) or any(row[len(header) :]):
                    raise RowError(f"has {len(row)} cells, not {len(header)}", _HEADER)
                rows.add(_vector([row[place] for place in numbers]))
                for name, column in cells.items():
                    column.append(row[place_of[name]])
    if bad:
        raise BadRowsError(bad)
    matrix = rows.matrix()
    if not is_headed:
        _refuse_labels(where, matrix)
    # pandas and R write row numbers under no header, and those name nothing.
    if all(map(str.isdigit, cells.get(INDEX, "-"))):
        del cells[INDEX]
    return labelled(matrix, {name: cells[name] for name in header if name in cells}, where, columns)


def _lines(path: Path, file: IO[str]) -> Iterator[tuple[int, str]]:
    for first, text in line_blocks(path, file, _BLOCK_CHARACTERS):
        for number, line in enumerate(text.split("\n"), first):
            if line.strip(f'{_DELIMITERS}"'):
                yield number, line


def _split(line: str, delimiter: str) -> list[str]:
    return line.split() if delimiter == " " else split_line(line, delimiter)


def _names(cells: Sequence[str]) -> list[str]:
    """NumPy puts a # before a header."""
    names = [column_name(cell) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return [names[0].removeprefix("#").strip() or INDEX, *names[1:]] if names else []


def _layout(path: Path, lines: list[str]) -> tuple[int, str, list[str], bool]:
    """Where the rows begin, their delimiter and their header, and whether the file has that.

    Lines above that are neither a header nor numbers are titles.
    """
    for at, line in enumerate(lines):
        for delimiter in (mark for mark in _DELIMITERS if mark in line):
            names = _names(_split(line.removeprefix("# "), delimiter))
            if _is_header(names):
                if len(set(names)) < len(names):
                    raise EvalstoreError(f"{path} has two columns of one name. Give each its own.")
                return at + 1, delimiter, names, True
            if len(names) > 1 and all(map(_NUMBER.fullmatch, names[-2:])):
                if at and len(_names(_split(lines[at - 1], delimiter))) >= len(names):
                    raise EvalstoreError(
                        f"{path}: the header does not show which columns are the vector. {_HEADER}"
                    )
                firsts = (_split(each, delimiter)[0] or "nan" for each in lines[at:])
                ids = [] if all(map(_NUMBER.fullmatch, firsts)) else ["id"]
                made_up = [*ids, *(f"v{n}" for n in range(len(names) - len(ids)))]
                return at, delimiter, made_up, False
    raise EvalstoreError(
        f"{path} holds no vectors as rows of numbers. {_HEADER} Save a column of lists as Parquet."
    )


def _is_header(names: list[str]) -> bool:
    """pandas heads the columns 0, 1, 2, so a header may be numbers if they count up."""
    numbered = {name for own in series(names).values() for name in own}
    return bool(numbered) and numbered >= set(filter(_NUMBER.fullmatch, names))


def _vector(cells: list[str]) -> Matrix:
    """No vector groups its thousands, so a comma is a decimal mark unless the row has points."""
    try:
        values = list(map(float, cells))
    except ValueError:
        mark = "," if any("." in cell for cell in cells) else "."
        values = [_number(cell, mark) for cell in cells]
    with np.errstate(over="ignore"):
        return np.array([values], np.float32)


def _number(cell: str, mark: str) -> float:
    """pandas writes NaN as an empty cell, and R as NA."""
    try:
        return (
            np.nan if cell in ("", "NA") else float(cell.replace(",", mark).replace("\u2212", "-"))
        )
    except ValueError:
        raise RowError(f"the value {cell[:40]!r} is not a number", _PLAIN) from None


def _refuse_labels(where: str, matrix: Matrix) -> None:
    """A number that names the utterance or the speaker would become a part of the vector."""
    top = np.nan_to_num(matrix[:1000])
    whole = (top == top.round()).all(axis=0)
    if (whole & top.any(axis=0)).any() and not whole.all():
        raise EvalstoreError(
            f"{where} has no header, and a column of whole numbers that may be labels. {_HEADER}"
        )
