"""The error that users see, and reading those that libraries raise."""

from collections.abc import Iterable
from difflib import get_close_matches

from evalstore import terminal

_SHOWN = 30
_LONGEST = 240


class EvalstoreError(Exception):
    """A fault in the input or the request. The message says where, what, and what to do."""

    def __str__(self) -> str:
        return terminal.message(super().__str__())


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


def summary(error: BaseException) -> str:
    """A toolkit's error on one short line."""
    text = " ".join(str(error).split())
    return f"{type(error).__name__}: {text[:_LONGEST]}{'...' if len(text) > _LONGEST else ''}"


def chain(error: BaseException | None) -> list[BaseException]:
    """An error, then those that led to it. Libraries wrap the true cause in errors of their own."""
    found: list[BaseException] = []
    while error is not None and error not in found:
        found.append(error)
        error = error.__cause__ or error.__context__
    return found
