"""Numbers as the pages show them."""

import shlex
from collections.abc import Callable
from typing import Any

_ABSENT = "–"


def percent(rate: float | None) -> str:
    """One decimal, and more where that would hide an error or pass for a round target."""
    if rate is None:
        return _ABSENT
    away = min(rate, 1 - rate)
    return f"{rate:.{3 if 0 < away < 0.001 else 2 if 0 < away < 0.02 else 1}%}"


def _with(pattern: str) -> Callable[[Any], str]:
    return lambda value: _ABSENT if value is None else pattern.format(value)


def length(seconds: float) -> str:
    return f"{seconds:g} s" if seconds else "whole segments"


def cell(value: object) -> str:
    """A name, or a count of probes or seconds."""
    if isinstance(value, float):
        return f"{value:,.2f}".removesuffix(".00")
    return _ABSENT if value is None else str(value)


FILTERS: dict[str, Callable[[Any], str]] = {
    "percent": percent,
    "target": lambda rate: f"{100 * rate:g}%",
    "score": _with("{:.3f}"),
    "threshold": _with("{:.4f}"),
    "thousands": _with("{:,}"),
    "time": _with("{:,.2f} s"),
    "length_of": length,
    "cell": cell,
    "shell": shlex.quote,
    "numeric": "{}#".format,
}
