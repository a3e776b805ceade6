"""What stands for a series of checkpoints. The highest of many figures owes much to luck."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from evalstore.analytics.open_set.leave_one_out.comparisons import difference
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate
from evalstore.analytics.statistics import ALPHA
from evalstore.analytics.workspace import as_table
from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.rows import Row
from evalstore.schema.series import series_of, step_of


@dataclass(frozen=True)
class Point:
    """A checkpoint's row of ``run_breakdowns``, and its figure in a form where higher is better."""

    row: Row
    estimate: Estimate | None  # None where the speakers are too few or unknown.


@contextmanager
def store_free(con: Connection, lineage: Lineage) -> Iterator[None]:
    """Let others write while checkpoints are measured. ``lineage`` has all that those read.

    After the block the connection reads again, and none of that has changed.
    """
    before = lineage.record()["run_inputs"]
    with con.let_go() as reading:
        lineage.reading = reading
        yield
    if lineage.record()["run_inputs"] != before:
        raise changed_meanwhile()


def changed_meanwhile() -> EvalstoreError:
    return EvalstoreError(
        "Another command changed or dropped the data of the checkpoints while they were measured, "
        "so the run is not saved. Run this again."
    )


def findings(curve: Mapping[str, Estimate | None]) -> dict[str, str | None]:
    """Which checkpoints lie ``behind`` the highest or are shown ``worse``, and which is ``chosen``.

    They come in the order of their steps. The last is chosen, unless it is behind. Then it is the
    middle one of those that are not.
    """
    tested = {name: each for name, each in curve.items() if each is not None}
    best = max(tested.values(), key=lambda each: each.value, default=None)
    # Any of them could have been the highest, so a claim must allow for all pairs. A choice need
    # not: among equals it does no harm, and with few speakers even a poor last one would stay.
    pairs = max(math.comb(len(curve), 2), 1)
    found: dict[str, str | None] = dict.fromkeys(curve)
    for name, each in tested.items():
        if best and (p_value := difference(best, each)["p_value"]) <= ALPHA:
            found[name] = "worse" if p_value * pairs <= ALPHA else "behind"
    close, last = [name for name in curve if not found[name]], [*curve][-1]
    return found | {close[len(close) // 2] if found[last] else last: "chosen"}


class Curves:
    """Every series of a run, from a point for each of its checkpoints."""

    def __init__(self, points: Mapping[str, Point]) -> None:
        self.rows: list[Row] = []
        self._chosen: dict[str, str] = {}
        for series, names in series_of(points).items():
            for name, finding in findings({name: points[name].estimate for name in names}).items():
                key = {"breakdown": "checkpoint", "dimension": "step", "value": str(step_of(name))}
                self.rows.append(key | points[name].row | {"system": name, "finding": finding})
                if finding == "chosen":
                    self._chosen |= dict.fromkeys([series, *names], name)

    def chosen(self, name: str) -> str:
        """What stands for a series or for any of its checkpoints. Other models stay as they are."""
        return self._chosen.get(name, name)

    def require_chosen(self, name: str, models: Collection[str]) -> None:
        if self.chosen(name) not in models:
            raise EvalstoreError(
                f"Every checkpoint of {name} is named by itself, so none is left to stand for it. "
                "Name the one that you mean."
            )

    def narrowed(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self.chosen, names)))

    def added_to(self, results: dict[str, pa.Table]) -> dict[str, pa.Table]:
        if not self.rows:
            return results
        parts = [each for each in (results.get("run_breakdowns"), as_table(self.rows)) if each]
        return results | {"run_breakdowns": pa.concat_tables(parts, promote_options="permissive")}

    @property
    def passed_over(self) -> list[str]:
        return [row["system"] for row in self.rows if row["finding"] != "chosen"]
