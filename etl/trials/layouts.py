"""Telling the columns of a trial list or a score file apart, with or without a header."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalstore.errors import EvalstoreError, counted
from evalstore.etl import keys
from evalstore.etl.faults import BadRow, BadRowsError, Place
from evalstore.etl.tables.columns import Columns, bare, column_name
from evalstore.etl.tables.grids import ABOVE_HEADER
from evalstore.etl.trials import dialects
from evalstore.etl.trials.dialects import HEADERS, IDS, is_number, is_value, looks_like
from evalstore.progress import log

Line = tuple[int, list[str]]
Fields = dict[str, int]

# These fields are also kept as columns of the trial.
_KEPT = ("side", "attack", "gender")


@dataclass(frozen=True)
class Layout:
    """Columns are counted from 0. ``kept`` are the trial's own, by name."""

    fields: Fields
    kept: dict[str, int]
    names: list[str]
    start: int  # The number of the first line that may hold a trial.
    header: int | None  # The number of the header's line.


class LayoutFinder:
    """``value`` is the field that the file must have: label or score.

    ``known`` are ids that the file is expected to hold, which tell numeric ids from scores.
    """

    def __init__(
        self, path: Path, value: str, chosen: Mapping[str, str] | None, known: Collection[str]
    ) -> None:
        self._path, self._value, self._known = path, value, known
        self._chosen = Columns(HEADERS, {k: str(v) for k, v in (chosen or {}).items()}).chosen

    def is_header(self, cells: Sequence[str]) -> bool:
        """Whether the row names both ids and the value. Numbers from --column prove nothing."""
        by_name = {field: name for field, name in self._chosen.items() if not name.isdigit()}
        found = Columns(HEADERS, by_name).find(list(map(column_name, cells)))
        return self._has_value(found) and _has_ids(found)

    def of_table(self, names: list[str], sample: list[list[str]]) -> Layout:
        if not self.is_header(names) and _starts_with_a_trial([names, *sample]):
            raise EvalstoreError(f"{self._path} has no header. Add a row that names its columns.")
        return self._headed(0, names, sample)

    def of_text(self, rows: list[Line]) -> Layout:
        for at, (number, cells) in enumerate(rows):
            if self.is_header(cells):
                layout = self._headed(number, cells, [row for _, row in rows[at + 1 :]])
                self._refuse_trials_above(rows[:at], layout)
                return layout
        widths = Counter(len(cells) for _, cells in rows if any(map(is_value, cells)))
        if not widths:
            raise EvalstoreError(
                f"{Place(self._path, rows[0][0])} is not two ids and a {self._value}. "
                f"Write `enroll test {self._value}` or `{self._value} enroll test` on each line."
            )
        width = widths.most_common(1)[0][0]
        first = _first_trial(rows, width)
        sample = [cells for _, cells in rows[first:] if len(cells) == width]
        headed = first > 0 and len(rows[first - 1][1]) >= width
        headed = headed and (
            len(rows[first - 1][1]) == width or self._names_any(rows[first - 1][1])
        )
        for number, cells in rows[: first - headed]:
            log.info("%s is taken as a title: %.60r", Place(self._path, number), " ".join(cells))
        if headed:
            return self._headed(*rows[first - 1], sample)
        return self._by_content(rows[first][0], sample)

    def _names_any(self, cells: Sequence[str]) -> bool:
        """A header is wider than rows whose last cells are empty. A title names no two fields."""
        return len(Columns(HEADERS).find(list(map(column_name, cells)))) > 1

    def _headed(self, number: int, header: list[str], sample: list[list[str]]) -> Layout:
        names = list(map(column_name, header))
        problem = f"has the columns {', '.join(name[:40] for name in names[:12])}"
        chosen = dict(self._chosen)
        for field, name in self._chosen.items():
            if name.isdigit() and name not in names:
                at = self._position(field, len(names))
                chosen[field] = names[at] = names[at] or f"column{at + 1}"
        if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
            raise EvalstoreError(
                f"{self._path} has the column {repeated[0]!r} twice. Give each its own name."
            )
        columns = Columns(HEADERS, chosen)
        if lacking := columns.lacking(names):
            raise self._unclear(f"{problem}, and no {chosen[lacking[0]]!r}")
        fields = {field: names.index(name) for field, name in columns.find(names).items()}
        for field in {"side", "pair"} & fields.keys() - chosen.keys():
            # A channel may as well be "telephone", and a pair a number.
            if _share(field, _column(sample, fields[field])) < 0.5:
                del fields[field]
        return self._layout(fields, names, sample, problem, number + 1, number)

    def _by_content(self, start: int, sample: list[list[str]]) -> Layout:
        width = len(sample[0])
        problem = f"has {counted(width, 'column')} and no header"
        if named := [name for name in self._chosen.values() if name and not name.isdigit()]:
            raise self._unclear(f"{problem} with {named[0]!r}")
        chosen = {key: self._position(key, width) for key, name in self._chosen.items() if name}
        orders = [each for each in dialects.LAYOUTS if len(each) == width and self._has_value(each)]
        fits = [(fit, each) for each in orders if (fit := self._fit(each, sample)) is not None]
        agreeing = [each for each in fits if all(each[1][at] == key for key, at in chosen.items())]
        fits = agreeing or fits
        best = [order for fit, order in fits if fit == max(fits)[0]]
        if len(best) > 1:
            problem = f"has several columns that could be the {self._value}"
        order = best[0] if len(best) == 1 else [""] * width
        names = [name or f"column{at + 1}" for at, name in enumerate(order)]
        for at, name in enumerate(order):
            if name == "-" or name in self._chosen or at in chosen.values():
                names[at] = ""
        fields = {name: at for at, name in enumerate(names) if name in HEADERS} | chosen
        return self._layout(fields, names, sample, problem, start, None)

    def _fit(self, order: list[str], sample: list[list[str]]) -> float | None:
        """How much speaks for that order of columns, or None where a column is of another kind."""
        total = 0.0
        for at, field in enumerate(order):
            if field in HEADERS:
                cells = _column(sample, at)
                known = sum(keys.clean(cell) in self._known for cell in cells) / len(cells)
                share = _share(field, cells)
                if max(share, known if field in IDS else 0) < 0.5:
                    return None
                total += {"real": 0, **dict.fromkeys(IDS[:3], known)}.get(field, share)
        return total

    def _layout(
        self,
        fields: Fields,
        names: list[str],
        sample: list[list[str]],
        problem: str,
        start: int,
        header: int | None,
    ) -> Layout:
        if not self._has_value(fields):
            unsure = "several" in problem
            raise self._unclear(
                problem + f", and none is known as the {self._value}" * (not unsure)
            )
        rest = {name: at for at, name in enumerate(names) if name and at not in fields.values()}
        # Only a file that has no ids is read without them.
        waived = self._chosen.get("enroll") == self._chosen.get("test") == ""
        could_be = (_share("test", _column(sample, at)) >= 0.5 for at in rest.values())
        if not _has_ids(fields) and ({"enroll", "test"} & fields.keys() or any(could_be) > waived):
            raise self._unclear(
                f"{problem}, and no two are known as the ids",
                " If it has none, give --column enroll= --column test=.",
            )
        kept = rest | {field: fields[field] for field in _KEPT if field in fields}
        return Layout(fields, kept, names, start, header)

    def _has_value(self, fields: Collection[str]) -> bool:
        by_speakers = self._value == "label" and "claimed" in fields and "real" in fields
        return self._value in fields or by_speakers

    def _position(self, field: str, width: int) -> int:
        number = self._chosen[field]
        if not (number.isdecimal() and 1 <= int(number) <= width):
            raise EvalstoreError(
                f"--column {field}={number}: the columns of {self._path} are 1 to {width}."
            )
        return int(number) - 1

    def _refuse_trials_above(self, above: list[Line], layout: Layout) -> None:
        at = layout.fields.get("label")
        if bad := [
            BadRow(Place(self._path, number), *ABOVE_HEADER)
            for number, cells in above
            if at is not None and len(cells) == len(layout.names) and looks_like("label", cells[at])
        ]:
            raise BadRowsError(bad)

    def _unclear(self, problem: str, more: str = "") -> EvalstoreError:
        return EvalstoreError(
            f"{self._path} {problem}. Head the columns enroll, test and {self._value}, or name "
            f"each by its header or number, as in --column enroll=1 --column test=2 "
            f"--column {self._value}=3.{more}"
        )


def _has_ids(fields: Collection[str]) -> bool:
    return "pair" in fields or ("test" in fields and ("enroll" in fields or "claimed" in fields))


def _column(sample: list[list[str]], at: int) -> list[str]:
    """Each value once, as a sorted list may open with hundreds of lines of speaker 1."""
    return list({cell for cells in sample for cell in cells[at : at + 1] if cell})


def _share(field: str, cells: list[str]) -> float:
    return sum(looks_like(field, cell) for cell in cells) / max(len(cells), 1)


def _starts_with_a_trial(rows: list[list[str]]) -> bool:
    """The word target is a label, except above a column of 1 and 0 or of true and false."""
    for at, cell in enumerate(rows[0]):
        if bare(cell.lower()) in HEADERS["label"].split():
            below = _column(rows[1:], at)
            if below and all(is_number(c) or c.lower() in ("true", "false") for c in below):
                return False
    return any(map(is_value, rows[0]))


def _first_trial(rows: list[Line], width: int) -> int:
    """Lines above it are titles or a header. One that has an id of the trials is a faulty trial."""
    cells = [row for _, row in rows]
    full = (at for at, row in enumerate(cells) if len(row) == width)
    first = next((at for at in full if _starts_with_a_trial(cells[at:])), 0)
    used = {cell for row in cells[first:] for cell in row if not is_value(cell)}
    return next((at for at in range(first) if used.intersection(cells[at])), first)
