"""Rows of cells as a table: finding the header among titles, and the rows below it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import BadRow, Place
from evalstore.etl.tables.columns import column_name
from evalstore.etl.tables.records import Record

IsHeader = Callable[[Sequence[str]], bool]
Grid = Sequence[tuple[int, list[str]]]

HEADER_WITHIN = 50
# The least that a row of a table takes in Python, besides its text.
ROW_BYTES = 500
ABOVE_HEADER = ("stands above the header", "Move the header up, or remove this row.")


@dataclass
class Table:
    """Column names are trimmed and in lower case. A row holds its non-empty cells, trimmed."""

    path: Path
    columns: list[str]
    rows: list[tuple[Place, dict[str, str]]] = field(default_factory=list)
    bad: list[BadRow] = field(default_factory=list)
    delimiter: str | None = None
    records: list[Record] = field(default_factory=list)  # A JSON file's objects, still nested.
    is_numbered: bool = False  # It has no header, and its columns are 1, 2 and so on.


def cell_text(value: object) -> str:
    """A typed cell as it would stand in a CSV. Spreadsheets and pandas hold 7 as 7.0."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else str(value).strip()


def find_header(grid: Grid, is_header: IsHeader) -> tuple[tuple[bool, int], int]:
    """How well the rows read as a table, and the index of their header."""
    names = [[column_name(cell) for cell in cells] for _, cells in grid[:HEADER_WITHIN]]
    widths = [sum(map(bool, row)) for row in names]
    for index, row in enumerate(names):
        if widths[index] and is_header(row):
            return (True, widths[index]), index
    [(usual, rows)] = Counter(width for width in widths if width > 1).most_common(1) or [(1, 0)]
    return (False, rows), next((i for i, width in enumerate(widths) if width >= usual), 0)


def from_headerless(path: Path, grid: Grid, is_row: IsHeader, unit: str) -> Table | None:
    """A table with numbered columns, if the first row is already data."""
    rows = [
        (number, [cell.strip() for cell in cells])
        for number, cells in grid
        if "".join(cells).strip() and cells[0].partition(" ")[0] != "#"
    ]
    if not rows or not is_row(rows[0][1]):
        return None
    [(width, _)] = Counter(_width(cells) for _, cells in rows).most_common(1)
    width = max(width, _width(rows[0][1]))
    table = from_grid(path, [(0, [str(i + 1) for i in range(width)]), *rows], 0, unit)
    remedy = f"Give every row {width} columns. Paths with spaces need tabs or commas between."
    table.bad = [BadRow(row.place, f"has more than {width} columns", remedy) for row in table.bad]
    table.is_numbered = True
    return table


def _width(cells: Sequence[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)


def from_grid(path: Path, grid: Grid, header_at: int, unit: str) -> Table:
    above, grid = grid[:header_at], grid[header_at:]
    header = [column_name(cell) for cell in grid[0][1]] if grid else []
    table = Table(path, [name for name in header if name])
    if repeated := [name for name, count in Counter(table.columns).items() if count > 1]:
        raise EvalstoreError(
            f"{Place(path, grid[0][0], unit)}: the header has {repeated[0]!r} more than once. "
            "Give each column its own name."
        )
    width = _width(header)
    for number, raw in grid[1:]:
        cells = [cell.strip() for cell in raw]
        is_comment = cells[:1] != [] and cells[0].startswith("#") and not any(cells[1:])
        if not any(cells) or is_comment or [cell.lower() for cell in cells] == header:
            continue
        place = Place(path, number, unit)
        if any(cells[width:]):
            cause = f"has more cells than the header's {width} columns"
            table.bad.append(
                BadRow(place, cause, "Name every column, and quote cells that hold the separator.")
            )
        else:
            table.rows.append(
                (place, {k: v for k, v in zip(header, cells, strict=False) if k and v})
            )
    table.bad += [
        BadRow(Place(path, number, unit), *ABOVE_HEADER)
        for number, cells in above
        if _is_a_row(dict(zip(header, map(str.strip, cells), strict=False)), table)
    ]
    return table


def _is_a_row(cells: dict[str, str], table: Table) -> bool:
    """Sorting moves a header down. Unlike a title, a row shares a cell or an extension."""
    filled = {name: cell.rpartition(".")[2] for name, cell in cells.items() if name and cell}
    return len(filled) > 1 and any(
        len(row) <= len(filled)
        and any(filled.get(name) == cell.rpartition(".")[2] for name, cell in row.items())
        for _, row in table.rows
    )
