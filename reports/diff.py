"""The diff of two runs: its tables, and a screen of text that sums them up."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import TYPE_CHECKING

from evalstore.analytics.diff.pairing import change
from evalstore.etl.outputs.escaping import plain
from evalstore.etl.outputs.grids import aligned
from evalstore.schema.rows import Row

if TYPE_CHECKING:
    import pyarrow as pa

_MOST_CHANGES, _MOST_OTHERS, _MOST_FLIPS = 6, 3, 6
_WIDTH, _LONGEST_CELL = 100, 40
_RATES = {
    "dir": "DIR",
    "far": "FAR",
    "top1": "top-1",
    "eer": "EER",
    "frr": "FRR",
    "der": "DER",
    "jer": "JER",
    "miss": "miss",
    "false_alarm": "false alarm",
    "confusion": "confusion",
}
_OTHERS = {"min_dcf": "minDCF", "threshold": "threshold", "gallery_size": "gallery size"}
_UNITS = {"open-set": "probes", "verification": "trials", "diarization": "recordings"}


@dataclass(frozen=True, repr=False)
class Diff:
    """Rates are fractions. ``counts`` and ``flips`` are about the first system of ``figures``."""

    before: str
    after: str
    kind: str
    scope: str
    changes: pa.Table
    figures: pa.Table
    counts: pa.Table
    flips: pa.Table
    notes: list[str]
    anonymized: bool = False

    def __repr__(self) -> str:
        title = ", ".join(filter(None, [self.kind, self.scope]))
        notes = [line for note in self.notes for line in textwrap.wrap(plain(note), _WIDTH)]
        parts = [
            [plain(f"From {self.before} to {self.after}: {title}"), *notes],
            self._changes(),
            self._figures(),
            self._counts(),
            self._flips(),
        ]
        return "\n\n".join("\n".join(part) for part in parts)

    def _changes(self) -> Iterator[str]:
        if not len(self.changes):
            yield "The runs have the same settings, inputs and corrections."
            return
        rows = [
            [f"{row['what']} {_cut(row['name'])}", _cut(row["before"]), _cut(row["after"])]
            for row in _some_of_each(self.changes, ["what"], _MOST_CHANGES)
        ]
        yield aligned([["What differs", "before", "after"], *rows], [False] * 3)
        yield from _more(len(self.changes) - len(rows), "changes")

    def _figures(self) -> Iterator[str]:
        first, *rest = rows = self.figures.to_pylist()
        own = [row for row in rows if row["label"] == first["label"]]
        others = [row for row in rest if row["metric"] == first["metric"]]
        header = ["Model", "figure", "before", "after", f"shared {_UNITS[self.kind]}", "difference"]
        shown = [row for row in own + others[:_MOST_OTHERS] if _has_value(row)]
        yield aligned(
            [[*header, "95% interval"], *map(figure_cells, shown)], [False, False, *[True] * 5]
        )
        yield from _more(len(others) - _MOST_OTHERS, "figures", " models")

    def _counts(self) -> Iterator[str]:
        _, *names = self.counts.column_names
        header = [self.figures["label"][0].as_py(), *(name.replace("_", " ") for name in names)]
        rows = [
            [row["role"], *("" if row[name] is None else _count(row[name]) for name in names)]
            for row in self.counts.to_pylist()
        ]
        yield aligned([header, *rows], [False, *[True] * len(names)])

    def _flips(self) -> Iterator[str]:
        if not len(self.flips):
            yield "The flips are left out, as they name people." if self.anonymized else "No flips."
            return
        kinds = [name for name in ("flip", "role") if name in self.flips.column_names]
        rows = [flip_cells(row) for row in _some_of_each(self.flips, kinds, _MOST_FLIPS)]
        yield aligned([["Flip", "speaker", "decision", "where"], *rows], [False] * 4)
        yield from _more(len(self.flips) - len(rows), "flips")


def _some_of_each(table: pa.Table, columns: list[str], most: int) -> list[Row]:
    """The first rows of each kind. Every kind gets a line before any gets a second."""
    kinds: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for number, kind in enumerate(zip(*(table[name].to_pylist() for name in columns), strict=True)):
        kinds[kind].append(number)
    turns = (row for rows in zip_longest(*kinds.values()) for row in rows if row is not None)
    rows: list[Row] = table.take(sorted(islice(turns, most))).to_pylist()
    return rows


def _has_value(row: Row) -> bool:
    return row["before"] is not None or row["after"] is not None


def figure_cells(row: Row) -> list[str]:
    metric = row["metric"]

    def shown(name: str, sign: str = "") -> str:
        if row[name] is None:
            return ""
        if metric in _RATES:
            return f"{100 * row[name]:{sign}.2f}{'' if sign else '%'}"
        return _count(row[name]) if metric == "gallery_size" else f"{row[name]:{sign}.4f}"

    def between(word: str, names: Sequence[str], sign: str = "") -> str:
        return word.join(filter(None, (shown(name, sign) for name in names)))

    return [
        row["label"],
        (_RATES | _OTHERS)[metric],
        shown("before"),
        shown("after"),
        between(" -> ", ("shared_before", "shared_after")),
        shown("difference", "+"),
        between(" to ", ("low", "high"), "+"),
    ]


def flip_cells(row: Row) -> list[str]:
    def decision(side: str) -> str:
        outcome = str(row[f"outcome_{side}"])
        named = outcome in ("wrong name", "false accept")
        return f"{outcome} ({row[f'match_{side}']})" if named else outcome

    where = row["path"] or row.get("segment") or row.get("test") or row.get("file_id") or ""
    if row["start_s"] is not None:
        where += f" {row['start_s']:.2f}-{row['end_s']:.2f} s"
    if "enroll" in row:
        where += f" against {row['enroll']}"
    return [
        ", ".join(filter(None, [row["flip"], row.get("role")])),
        change(row["speaker_before"] or "-", row["speaker_after"] or "-"),
        change(decision("before"), decision("after")),
        where,
    ]


def _count(number: float) -> str:
    return f"{number:,.2f}".removesuffix(".00")


def _cut(text: str | None) -> str:
    if text is None:
        return "-"
    return text if len(text) <= _LONGEST_CELL else f"{text[:18]}...{text[-19:]}"


def _more(count: int, table: str, unit: str = "") -> Iterator[str]:
    if count > 0:
        yield f"And {count:,} more{unit}: see --table {table}."
