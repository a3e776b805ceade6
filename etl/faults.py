"""Bad rows of an input file, gathered so that one message reports them all."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from evalstore import terminal
from evalstore.errors import EvalstoreError, counted

_SHOWN_PER_KIND = 20


class Place(NamedTuple):
    """A file, and a line, row or record in it, counted from 1."""

    file: Path
    number: int | None = None
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.number}" if self.number else str(self.file)


class BadRow(NamedTuple):
    """What is wrong at one place. Rows of one kind share their remedy, word for word."""

    place: Place
    cause: str
    remedy: str


class RowError(Exception):
    """Raised with a cause and a remedy while reading one row, for :func:`noting` to place."""


@contextmanager
def noting(bad: list[BadRow], place: Place) -> Iterator[None]:
    """Record a ``RowError`` against the place, and carry on after the block."""
    try:
        yield
    except RowError as error:
        bad.append(BadRow(place, *error.args))


class BadRowsError(EvalstoreError):
    """Every bad row of an input. The message shows the first of each kind; ``rows`` has all."""

    def __init__(self, rows: Sequence[BadRow], advice: str = "") -> None:
        super().__init__(rows, advice)
        self.rows = sorted(rows, key=lambda row: (row.place.file, row.place.number or 0))
        self._advice = advice

    def __str__(self) -> str:
        kinds = defaultdict(list)
        for row in self.rows:
            kinds[row.remedy].append(row)
        lines = [f"Found {counted(len(self.rows), 'bad row')}, so nothing was stored."]
        for remedy, rows in kinds.items():
            lines += [f"  {row.place}: {row.cause}." for row in rows[:_SHOWN_PER_KIND]]
            if len(rows) > _SHOWN_PER_KIND:
                lines.append(f"  ... and {len(rows) - _SHOWN_PER_KIND:,} more of this kind.")
            lines.append(remedy)
        return terminal.message("\n".join([*lines, self._advice]).rstrip())


def some(names: Sequence[str], noun: str) -> str:
    """A count with its first few names."""
    return f"{counted(len(names), noun)} ({', '.join(names[:3])}{', ...' if names[3:] else ''})"


def printable(text: object) -> str:
    """Text with the bytes of a file name that is not UTF-8 written as escapes."""
    return str(text).encode(errors="backslashreplace").decode()
