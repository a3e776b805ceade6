"""An xlsx workbook's sheet, as it is shown."""

import warnings
from pathlib import Path
from typing import Any

import openpyxl  # type: ignore[import-untyped]

from evalstore.caps import telling_of_caps
from evalstore.errors import EvalstoreError
from evalstore.etl.tables.grids import (
    Grid,
    IsHeader,
    Table,
    cell_text,
    find_header,
    from_grid,
    from_headerless,
)
from evalstore.schema import limits, memory

# The least that openpyxl takes for a cell, even an empty one, and for a byte of the file's XML.
_CELL_BYTES, _XML_BYTES = 200, 4


def from_workbook(
    path: Path, is_header: IsHeader, sheet: str | None, is_row: IsHeader | None = None
) -> Table:
    memory.require(path, _XML_BYTES * limits.admit(path, limits.WORKBOOK_BYTES))
    book = _load(path, data_only=False)
    for page in book.worksheets:
        what = f"the cells {page.dimensions} of {path}"
        memory.require(what, _CELL_BYTES * page.max_row * page.max_column)
    formulas = {page.title: _formulas(page) for page in book.worksheets}
    if any(formulas.values()):
        book = _load(path, data_only=True)
    grids = {
        page.title: _grid(page)
        for page in book.worksheets
        if (page.title == sheet if sheet else page.sheet_state == "visible")
    }
    if not grids:
        raise EvalstoreError(
            f"{path} has no sheet {sheet!r}. It has: {', '.join(book.sheetnames)}."
        )
    found = {title: find_header(grid, is_header) for title, grid in grids.items()}
    if len(fitting := [title for title, ((accepted, _), _) in found.items() if accepted]) > 1:
        raise EvalstoreError(
            f"{path} has several sheets that could be meant: {', '.join(fitting)}. "
            "Name one with --sheet, or save it by itself."
        )
    title = max(found, key=lambda title: found[title][0])
    # A script stores formulas without their results, which would read as empty cells.
    for cell in (book[title][address] for address in formulas[title]):
        if cell.value is None and cell.data_type == "n":
            raise EvalstoreError(
                f"{path}: the formula in {cell.coordinate} was never calculated. Open the file in "
                "a spreadsheet program, and save it."
            )
    numbered = is_row and not fitting and from_headerless(path, grids[title], is_row, "row")
    return numbered or from_grid(path, grids[title], found[title][1], "row")


def _load(path: Path, *, data_only: bool) -> Any:
    try:
        with telling_of_caps(path), warnings.catch_warnings(action="ignore"):
            return openpyxl.load_workbook(path, data_only=data_only)
    except EvalstoreError:
        raise
    except Exception as error:  # openpyxl lets zip, XML and key errors through alike.
        raise EvalstoreError(f"{path} cannot be read as xlsx ({error}). Save it again.") from error


def _formulas(page: Any) -> list[str]:
    return [cell.coordinate for row in page.iter_rows() for cell in row if cell.data_type == "f"]


def _grid(page: Any) -> Grid:
    cells = [[_shown(cell) for cell in row] for row in page.iter_rows()]
    # A label merged down several rows belongs to each of them.
    for merged in page.merged_cells.ranges:
        for row in cells[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = cells[merged.min_row - 1][merged.min_col - 1]
    return list(enumerate(cells, 1))


def _shown(cell: Any) -> str:
    """A cell as the sheet shows it: 7 in the format 000 is the id 007."""
    text = cell_text(cell.value)
    padded = cell.data_type == "n" and text.isdigit() and set(cell.number_format) == {"0"}
    return text.zfill(len(cell.number_format)) if padded else text
