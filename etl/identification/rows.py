"""The rows of a gallery, a probe list or a file of results, with or without a header."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalstore.errors import EvalstoreError, counted
from evalstore.etl import keys
from evalstore.etl.faults import BadRow, BadRowsError, Place
from evalstore.etl.tables.columns import SEGMENT_HEADERS, Columns
from evalstore.etl.tables.delimited import split_line
from evalstore.etl.tables.grids import HEADER_WITHIN, find_header, from_grid
from evalstore.etl.tables.reading import NOT_DELIMITED, read_table
from evalstore.etl.text import plain_suffix, read_lines

_COLUMNS = Columns(
    {
        "utterance": f"utterance probe probeid {SEGMENT_HEADERS['id']} {SEGMENT_HEADERS['path']}",
        "match": "match bestmatch matchid closest candidate predicted prediction",
        "speaker": f"{SEGMENT_HEADERS['speaker']} label subjectid subject identity",
        "score": "score similarity llr",
    }
)


@dataclass(frozen=True)
class Rows:
    """``header`` is empty where the file has none."""

    path: Path
    header: list[str]
    numbers: list[int | None]
    cells: list[list[str]]
    unit: str = "line"
    delimiter: str | None = None

    def place(self, row: int) -> Place:
        return Place(self.path, self.numbers[row], self.unit)

    @property
    def width(self) -> int:
        return len(self.header) or Counter(map(len, self.cells)).most_common(1)[0][0]

    def fields(self, layouts: Mapping[int, Sequence[str]]) -> dict[str, list[str]]:
        """The cells of each field: by the header, or else by the layout for that many columns."""
        width, form = self.width, " ".join(next(iter(layouts.values())))
        remedy = (
            f"Write `{form}` on each line, with commas or tabs between them if a name has spaces, "
            "or add a header with those words."
        )
        if self.header:
            at = {field: self.header.index(n) for field, n in _COLUMNS.find(self.header).items()}
        elif width in layouts:
            at = {field: place for place, field in enumerate(layouts[width])}
        else:
            raise EvalstoreError(f"{self.path} has {counted(width, 'column')}. {remedy}")
        self.refuse(
            {
                row: f"has {counted(sum(map(bool, cells)), 'value')}, and needs {width}"
                for row, cells in enumerate(self.cells)
                if len(cells) != width or not all(cells[place] for place in at.values())
            },
            remedy,
        )
        return {field: [keys.clean(cells[i]) for cells in self.cells] for field, i in at.items()}

    def refuse(self, causes: Mapping[int, str], remedy: str) -> None:
        """Report these rows as bad, if there are any."""
        if causes:
            raise BadRowsError([BadRow(self.place(r), why, remedy) for r, why in causes.items()])


def read_rows(path: Path, encoding: str | None, *needed: str) -> Rows:
    """A row is the header if it names the needed fields."""

    def is_header(names: Sequence[str]) -> bool:
        return not _COLUMNS.lacking(names, *needed)

    if not path.is_file():
        raise EvalstoreError(f"{path} is no file. Check its name.")
    delimiter = None
    if plain_suffix(path) in NOT_DELIMITED:
        table = read_table(path, is_header, encoding)
        if not is_header(table.columns):
            raise EvalstoreError(f"{path} needs columns named {' and '.join(needed)}.")
    else:
        delimiter, grid = _split(read_lines(path, encoding))
        (has_header, _), at = find_header(grid, is_header)
        if grid and not has_header:
            return Rows(path, [], [n for n, _ in grid], [c for _, c in grid], "line", delimiter)
        table = from_grid(path, grid, at, "line")
    if table.bad:
        raise BadRowsError(table.bad)
    if not table.rows:
        raise EvalstoreError(f"{path} lists nothing. Check the file.")
    numbers = [place.number for place, _ in table.rows]
    cells = [[row.get(name, "") for name in table.columns] for _, row in table.rows]
    return Rows(path, table.columns, numbers, cells, table.rows[0][0].unit, delimiter)


def _split(lines: list[tuple[int, str]]) -> tuple[str | None, list[tuple[int, list[str]]]]:
    """By the first mark that most lines have, or else at spaces."""
    sample = [line.strip() for _, line in lines[: 4 * HEADER_WITHIN]]
    usual = (mark for mark in "\t;|," if 2 * sum(mark in line for line in sample) > len(sample))
    delimiter, grid = next(usual, None), []
    for number, line in lines:
        cells = split_line(line, delimiter) if delimiter else line.split()
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            grid.append((number, cells))
    return delimiter, grid
