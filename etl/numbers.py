"""Numbers and times as people type them, with a decimal point or a decimal comma."""

import math
import re
import unicodedata
from collections.abc import Iterable

from evalstore.etl.faults import RowError

_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_GROUPING_GAP = re.compile(r"(?<=\d)[ '](?=\d{3}(?!\d))")
_CLOCK = re.compile(r"(?:(\d{1,9}):)?(\d{1,9}):([0-5]\d(?:[.,]\d+)?)")
_REMEDY = "Write numbers as 1234.5, with no unit and no thousands separator."


class Numbers:
    """Reads the numbers of one file, whose other cells show what 1,234 means."""

    def __init__(self, cells: Iterable[str] = (), delimiter: str | None = None) -> None:
        plain = map(_plain, cells)
        marks = {_decimal_mark(text) for text in plain if not _EITHER_WAY.fullmatch(text)} - {None}
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        self._marks = marks or ({",", "."} if delimiter == ";" else {"."})

    def number(self, cell: str, what: str) -> float:
        """A finite number, or a ``RowError`` that calls the cell ``what``."""
        text = _plain(cell)
        mark = _decimal_mark(text)
        if _EITHER_WAY.fullmatch(text) and mark not in self._marks:
            raise RowError(f"the {what} {cell!r} may have decimals or thousands", _REMEDY)
        if mark is None or _GROUPED[mark].fullmatch(text):
            text = re.sub({None: "[.,]", ".": ",", ",": r"\."}[mark], "", text)
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise RowError(f"the {what} {cell!r} is not a number", _REMEDY)
        return value

    def time(self, cell: str, what: str) -> float:
        """A number, or the seconds of ``m:ss`` or ``h:mm:ss``."""
        if clock := _CLOCK.fullmatch(_plain(cell)):
            return (
                int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
            )
        return self.number(cell, what)


def _plain(cell: str) -> str:
    """Full-width digits and a typeset minus in ASCII, and no spaces between thousands."""
    text = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    return _GROUPING_GAP.sub("", text)


def _decimal_mark(cell: str) -> str | None:
    """The last point or comma, unless the cell is a whole number in groups such as 1,234,567."""
    marks: list[str] = re.findall("[.,]", cell)
    grouped = (
        len(marks) > 1
        and len(set(marks)) == 1
        and any(p.fullmatch(cell) for p in _GROUPED.values())
    )
    return None if grouped or not marks else marks[-1]
