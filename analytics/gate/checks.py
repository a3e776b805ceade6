"""What each kind of run hands to a gate."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from evalstore.analytics.gate.decision import Loss
from evalstore.analytics.gate.settings import Gate
from evalstore.analytics.settings import Settings
from evalstore.errors import EvalstoreError, not_found
from evalstore.schema.rows import Row

ALL: Row = {"breakdown": "all"}
_MOST_GROUPS = 100


@dataclass(frozen=True)
class Check:
    where: Row  # The columns of gate_checks that say what was checked.
    figures: tuple[float, float] | tuple[None, None]  # The candidate's, and the other's.
    loss: Loss


@dataclass(frozen=True)
class Measuring:
    """Inputs that have been read. ``names`` are the two sides, with a checkpoint for a series."""

    settings: Settings
    names: tuple[str, str]
    checks: Callable[[], Iterator[Check]]
    notes: Sequence[str]


def groups(gate: Gate, values: Mapping[str, Collection[str]]) -> list[Row]:
    """The groups that must pass, given each label's values in the data."""
    found = []
    for label, wanted in gate.wanted_groups():
        if not (known := values.get(label)):
            raise EvalstoreError(f"--group {label}: nothing that is tested has that label.")
        if wanted is not None and wanted not in known:
            raise not_found(label, wanted, known)
        found += [(label, value) for value in (sorted(known) if wanted is None else [wanted])]
    if len(found) > _MOST_GROUPS:
        raise EvalstoreError(
            f"--group makes {len(found):,} groups, and a gate takes {_MOST_GROUPS}. Name those "
            "that matter, as in --group language=en."
        )
    return [
        {"breakdown": "slice", "dimension": label, "value": value}
        for label, value in dict.fromkeys(found)
    ]
