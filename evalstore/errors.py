"""The error that users see."""

from collections.abc import Iterable
from difflib import get_close_matches

_SHOWN = 30


class EvalstoreError(Exception):
    """A fault in the input or the request. The message says where, what, and what to do."""


def not_found(kind: str, name: str, known: Iterable[str]) -> EvalstoreError:
    """The error for a name that the store lacks, with the names that it has."""
    names = sorted(known)
    if len(names) > _SHOWN:
        closest = ", ".join(get_close_matches(name, names, 5, 0))
        return EvalstoreError(f"There is no {kind} named {name!r}. The closest are: {closest}.")
    listed = ", ".join(names) or "none"
    return EvalstoreError(f"There is no {kind} named {name!r}. The store has: {listed}.")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
