"""Checks on the options that several verbs share."""

import os
from collections.abc import Iterable
from numbers import Integral

from evalstore.errors import EvalstoreError

# Of every choice that is drawn: windows, splits, trials, noise and resamples.
SEED = 1337
RESAMPLES = 2000
# The largest count that the store's columns hold, and the nearest that a rate comes to 0 or 1.
MOST = 2**31 - 1
LEAST_RATE = 1e-7

File = str | os.PathLike[str]
Names = str | Iterable[str] | None


def comma_parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def listed(names: Names, *, commas: bool = True) -> list[str]:
    """One name or several, each once. A string is read as the command reads it: ``"a,b"``."""
    if isinstance(names, str):
        names = (commas and comma_parts(names)) or [names]
    found = list(names or ())
    for odd in (name for name in found if not isinstance(name, str)):
        raise EvalstoreError(f"{odd!r} is no name. Give each name as a string of its own.")
    return list(dict.fromkeys(found))


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def at_least(least: int, **options: object) -> None:
    """Refuse each option that is given and is no whole number in its range."""
    for option, value in options.items():
        most = 2**64 if option == "seed" else MOST
        if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
            raise EvalstoreError(
                f"{flag(option)} {value} will not do. Give a whole number from {least} to {most:,}."
            )


def parse_rate(value: object, option: str) -> float:
    """A rate given as a fraction (0.01) or in per cent ("1%")."""
    text = str(value).strip()
    try:
        rate = float(text[:-1].strip() + "e-2") if text.endswith("%") else float(text)
    except ValueError:
        rate = 0.0
    if not 0 < rate < 1:
        raise EvalstoreError(
            f"{flag(option)} {text} is no rate between 0 and 1. Give a fraction such as 0.01, "
            "or write 1%."
        )
    if not LEAST_RATE <= rate <= 1 - LEAST_RATE:
        raise EvalstoreError(
            f"{flag(option)} {text} is too near {round(rate)} to be measured. Give a rate such "
            "as 0.01."
        )
    # Whoever types --far 0.5 more likely means half a per cent than every second stranger.
    if option == "far" and isinstance(value, str) and not text.endswith("%") and rate > 0.2:
        raise EvalstoreError(
            f"--far {text} could be {text}% or {rate:.0%}. Write the one you mean."
        )
    return rate
