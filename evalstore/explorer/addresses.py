"""What an address asks for, and making addresses. Names go in the query, as they may hold a /."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import urlencode

from flask import request, url_for

from evalstore.errors import EvalstoreError
from evalstore.schema.rows import Row

PER_PAGE = 50
_LARGEST = 2**63 - 1

Number = TypeVar("Number", int, float)


def to(endpoint: str, base: Mapping[str, Any] | None = None, /, **changes: Any) -> str:
    """A page's address, with the values of ``base`` and these changes. None leaves one out."""
    values = {key: value for key, value in {**(base or {}), **changes}.items() if value is not None}
    return url_for(endpoint) + (f"?{urlencode(values)}" if values else "")


def text(name: str) -> str | None:
    """A field that was left empty is one that was not given."""
    return request.values.get(name) or None


def needed(name: str) -> str:
    if (value := text(name)) is None:
        raise EvalstoreError(f"No {name} was given. Go back, and give one.")
    return value


def number(
    name: str, kind: type[Number], low: float = -math.inf, high: float = math.inf
) -> Number | None:
    if (given := text(name)) is None:
        return None
    try:
        value = kind(given)
    except ValueError:
        raise EvalstoreError(f"{name} is {given!r}. Give a number.") from None
    if not low <= value <= high or (kind is int and abs(value) > _LARGEST):
        raise EvalstoreError(f"{name} is {given}. Give a number from {low:g} to {high:g}.")
    return value


def far() -> float | None:
    if (rate := number("far", float, 0, 1)) in (0, 1):
        raise EvalstoreError(f"far is {rate:g}. Give a rate between 0 and 1, such as 0.01.")
    return rate


def one_of(name: str, known: Sequence[str]) -> str | None:
    if (value := text(name)) is not None and value not in known:
        raise EvalstoreError(f"{name} is {value!r}. Use one of: {', '.join(known)}.")
    return value


def other(own: str, names: Iterable[str]) -> tuple[str | None, list[str]]:
    """The model to compare with, and the choices. It is unset once it is chosen as ``own``."""
    choices = [name for name in dict.fromkeys(names) if name != own]
    return None if text("other") == own else one_of("other", choices), choices


def paging() -> dict[str, int]:
    page = number("page", int, 1, 10**9) or 1
    return {"limit": PER_PAGE, "offset": (page - 1) * PER_PAGE}


def group() -> dict[str, str | None]:
    """``language=en`` is the slice ``language`` with the value ``en``."""
    name, _, value = (text("group") or "").partition("=")
    return {"slice": name or None, "value": value}


def chosen(rows: Sequence[Row], *keys: str) -> Row:
    """The first row that has the address's values in these columns."""
    for key in keys:
        if (value := text(key)) is not None:
            known = dict.fromkeys(str(row[key]) for row in rows)
            if not (rows := [row for row in rows if str(row[key]) == value]):
                raise EvalstoreError(f"There is no {key} {value!r} here. Use: {', '.join(known)}.")
    if not rows:
        raise EvalstoreError("The store has no such results. Start again from the list of runs.")
    return rows[0]
