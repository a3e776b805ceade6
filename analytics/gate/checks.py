"""What each kind of run hands to a gate."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from evalstore.analytics.gate.decision import Loss
from evalstore.analytics.gate.settings import Gate
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate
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

    @classmethod
    def of(cls, where: Row, candidate: Estimate | None, other: Estimate | None) -> Self:
        """From the same resamples of a figure of which more is better."""
        if not (candidate and other and other.speakers):
            return cls(where, (None, None), Loss(0.0, np.empty(0), 0))
        resampled = other.resampled - candidate.resampled
        loss = Loss(other.value - candidate.value, resampled, other.speakers)
        return cls(where, (candidate.value, other.value), loss)

    @classmethod
    def of_errors(cls, where: Row, candidate: Estimate | None, other: Estimate | None) -> Self:
        """From those of one less an error rate."""
        check = cls.of(where, candidate, other)
        if check.figures[0] is None:
            return check
        return cls(where, (1 - check.figures[0], 1 - check.figures[1]), check.loss)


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
