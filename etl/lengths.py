"""Window lengths as users type them. Commands import this, so it stays free of NumPy."""

from collections.abc import Iterable

from evalstore.errors import EvalstoreError

WHOLE = 0.0
DEFAULT_SECONDS = (2.0, 4.0, 8.0)
# Tried in this order where the segments are too short for any of the default lengths.
SHORTER_SECONDS = tuple(tenths / 10 for tenths in range(19, 4, -1))

# A run needs one for each role in a split.
MIN_SPEAKERS = 6

# Window positions are whole samples at this rate, whatever the rate of the file or the model.
GRID_RATE = 16000

_SHORTEST_S, _LONGEST_S = 0.01, 86400.0


def parse_seconds(
    values: float | str | Iterable[float | str], option: str = "seconds"
) -> list[float]:
    """Distinct lengths in rising order, from numbers, numeric strings or ``"whole"``."""
    if isinstance(values, str):
        values = [part for part in values.split(",") if part.strip()]
    given = values if isinstance(values, Iterable) else [values]
    lengths = {_length(value, option) for value in given}
    if not lengths:
        raise EvalstoreError(f"--{option} is empty. Give lengths such as 2,4,8, or whole.")
    return sorted(lengths)


def describe(seconds: float) -> str:
    """A length as it stands in a sentence."""
    return "whole segments" if seconds == WHOLE else f"{seconds:g} s"


def shortest_of(lengths: Iterable[float]) -> float:
    """The length that decides the counts. It is whole segments only if there is no other."""
    return min(set(lengths) - {WHOLE}, default=WHOLE)


def too_short(lengths: Iterable[float]) -> str:
    """Why embed takes these lengths and not the default ones."""
    return (
        f"Too few speakers have enough windows of {describe(DEFAULT_SECONDS[0])}, so embed takes "
        f"{' and '.join(map(describe, lengths))}."
    )


def _length(value: float | str, option: str) -> float:
    if str(value).strip().lower() == "whole":
        return WHOLE
    try:
        seconds = float(value)
    except (TypeError, ValueError, OverflowError):
        seconds = -1.0
    # A typed 0 is a mistake, but the number is how Python callers pass WHOLE on.
    if seconds == WHOLE and not isinstance(value, str):
        return WHOLE
    if not _SHORTEST_S <= seconds <= _LONGEST_S:
        raise EvalstoreError(
            f"--{option} {value} is no window length. Give seconds from {_SHORTEST_S:g} to "
            f"{_LONGEST_S:g}, such as 2,4,8, or whole."
        )
    return round(seconds * GRID_RATE) / GRID_RATE
