"""What every kind of run is asked for in a diff, what it answers, and which systems pair up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import pyarrow as pa

from evalstore.errors import EvalstoreError
from evalstore.schema.rows import Row

T = TypeVar("T")

_NUMBERS = ("before", "after", "shared_before", "shared_after", "difference", "low", "high")
FIGURES = pa.schema(
    [(name, pa.string()) for name in ("system_before", "system_after", "label", "metric")]
    + [(name, pa.float64()) for name in _NUMBERS]
)


class Both(NamedTuple, Generic[T]):
    before: T
    after: T


@dataclass(frozen=True)
class Choice:
    """What the user chose. ``models`` is empty, one name for both runs, or a name for each."""

    models: Sequence[str] = ()
    seconds: float | None = None
    rule: str | None = None


@dataclass(frozen=True)
class Paired:
    """``figures`` begins with the pair of systems that ``counts`` and ``flips`` are about."""

    scope: str
    figures: list[Row]
    counts: pa.Table
    flips: pa.Table
    notes: list[str]


def pair_systems(runs: Both[str], found: Both[list[Row]], wanted: Sequence[str]) -> list[Both[Row]]:
    """Each run's rows have a ``system``, its ``label`` and its ``source``, the verdict's first.

    Systems pair by name. Where that leaves one model in each run, those two pair too.
    """
    before, after = ({row["system"]: row for row in rows} for rows in found)
    if wanted:
        names = Both(wanted[0], wanted[-1])
        for run, name, has in zip(runs, names, (before, after), strict=True):
            if name not in has:
                raise EvalstoreError(f"Run {run} has no model {name!r}. It has: {', '.join(has)}.")
        return [Both(before[names.before], after[names.after])]
    pairs = [Both(before[name], row) for name, row in after.items() if name in before]
    sources = {row["source"] for pair in pairs for row in pair}
    left = [[row for row in rows if row["source"] not in sources] for rows in found]
    if all(len({row["source"] for row in rows}) == 1 for rows in left):
        pairs.append(Both(left[0][0], left[1][0]))
    if not pairs:
        raise EvalstoreError(
            f"Runs {runs.before} ({', '.join(before)}) and {runs.after} ({', '.join(after)}) share "
            f"no model. Name one of each, as in --model {next(iter(before))},{next(iter(after))}."
        )
    return sorted(pairs, key=lambda pair: found.after.index(pair.after))


def named(pair: Both[Row]) -> Row:
    return {"system_before": pair.before["system"], "system_after": pair.after["system"]}


def figure(
    pair: Both[Row],
    metric: str,
    shared: Sequence[float | None] = (None, None),
    limits: Sequence[float | None] | None = None,
) -> Row:
    """A row of FIGURES. The systems' rows hold the runs' own figures."""
    before, after = shared
    low, high = limits or (None, None)
    return named(pair) | {
        "label": change(*(row["label"] for row in pair)),
        "metric": metric,
        "before": pair.before[metric],
        "after": pair.after[metric],
        "shared_before": before,
        "shared_after": after,
        "difference": None if before is None or after is None else after - before,
        "low": low,
        "high": high,
    }


def change(before: object, after: object) -> str:
    return str(after) if before == after else f"{before} -> {after}"


def nothing_shared(runs: Both[str], what: str, why: str) -> EvalstoreError:
    return EvalstoreError(
        f"Runs {runs.before} and {runs.after} share no {what}, so nothing can be paired. {why} "
        f"To read them side by side, run `evalstore report {runs.before} {runs.after}`."
    )


def refuse(kind: str, **options: object) -> None:
    """Options that mean nothing for this kind of run."""
    if given := [name for name, value in options.items() if value is not None]:
        raise EvalstoreError(f"A {kind} run has no choice of --{given[0]}. Leave it out.")
