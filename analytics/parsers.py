"""Checking a setting's value, whether it was typed, passed from Python or read from a file."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from evalstore.options import MOST, comma_parts, parse_rate


@dataclass(frozen=True)
class Parser:
    """``parse`` raises ValueError with the end of a sentence. The rest tells the command line."""

    parse: Callable[[Any], Any]
    typed: type = str
    is_list: bool = False

    def parse_option(self, value: object) -> Any:
        """From Python too, a list may be written as the command takes it: ``"1,2"``."""
        if self.is_list and isinstance(value, str) and (parts := comma_parts(value)):
            # What cannot be converted is left to ``parse``, which says what it must be.
            with suppress(ValueError):
                value = [*map(self.typed, parts)]
        return self.parse(value)


def _checking(wanted: str, accepts: Callable[[Any], bool], typed: type) -> Parser:
    def parse(value: object) -> Any:
        if not accepts(value):
            raise ValueError(f"it must be {wanted}.")
        return typed(value)

    return Parser(parse, typed)


def _is(kind: type, value: object) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def whole(low: int, high: int = MOST) -> Parser:
    wanted = f"a whole number from {low} to {high:,}"
    return _checking(wanted, lambda value: _is(Integral, value) and low <= value <= high, int)


def number(what: str, low: float, high: float) -> Parser:
    wanted = f"{what} from {low:g} to {high:g}"
    return _checking(wanted, lambda value: _is(Real, value) and low <= value <= high, float)


def rate(option: str) -> Parser:
    return Parser(lambda value: parse_rate(value, option))


def one_of(*choices: str) -> Parser:
    return _checking(f"one of {', '.join(choices)}", lambda value: value in choices, str)


def several(item: Parser, *, may_be_empty: bool = False, in_order: bool = False) -> Parser:
    """One value or a list of them, each once. They are sorted, unless their order counts."""

    def parse(value: Any) -> tuple[Any, ...]:
        items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        found = list(dict.fromkeys(map(item.parse, items)))
        if not found and not may_be_empty:
            raise ValueError("the list is empty.")
        return tuple(found if in_order else sorted(found))

    return Parser(parse, item.typed, is_list=True)


TEXT = _checking("text", lambda value: isinstance(value, str) and bool(value.strip()), str)
FLAG = _checking("true or false", lambda value: value in (True, False), bool)
NAMES = several(TEXT, may_be_empty=True, in_order=True)
SEEDS = whole(0)
RESAMPLE_COUNTS = whole(100, 100_000)
