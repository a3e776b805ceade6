"""Numbers as the pages show them."""

import shlex
from collections.abc import Callable
from typing import Any

from evalstore.etl.lengths import describe
from evalstore.reports.wording import FORMATS

_ABSENT = "–"


def percent(rate: float | None) -> str:
    """One decimal, and more where that would hide an error or pass for a round target."""
    if rate is None:
        return _ABSENT
    return FORMATS["pct2" if 0 < min(rate, 1 - rate) < 0.02 else "pct"](rate)


def threshold(value: float | None) -> str:
    """As in reports, so that a copy of it never accepts more. One typed by hand may be any size."""
    if value is None:
        return _ABSENT
    return FORMATS["threshold"](value) if abs(value) < 1e15 else f"{value:g}"


def _with(pattern: str) -> Callable[[Any], str]:
    return lambda value: _ABSENT if value is None else pattern.format(value)


def cell(value: object) -> str:
    """A name, or a count of probes or seconds."""
    if isinstance(value, float):
        return f"{value:,.2f}".removesuffix(".00")
    return _ABSENT if value is None else str(value)


FILTERS: dict[str, Callable[[Any], str]] = {
    "percent": percent,
    "target": FORMATS["target"],
    "score": _with("{:.3f}"),
    "threshold": threshold,
    "thousands": _with("{:,}"),
    "time": _with("{:,.2f} s"),
    "length_of": describe,
    "cell": cell,
    "shell": shlex.quote,
    "numeric": "{}#".format,
}
