"""What every kind of run has: typed settings that own their defaults, and a way to be made."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import MISSING, asdict, dataclass, field, fields
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, ClassVar, Self

from evalstore.analytics.parsers import Parser
from evalstore.errors import EvalstoreError
from evalstore.options import flag
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.rows import Row

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Option:
    """How a setting is given. One with no ``help`` is no option, and comes from a file alone."""

    parser: Parser
    help: str | None = None
    name: str | None = None  # Where it is not the setting's.
    metavar: str | None = None
    spaced: bool = False  # True where a list may be typed with spaces too.


def setting(default: Any, parser: Parser, help: str | None = None, **how: Any) -> Any:
    """A field of a kind's settings. ``{}`` in the help stands for the default."""
    text = help and help.format(default)
    return field(default=default, metadata={"option": Option(parser, text, **how)})


REQUIRED: Any = MISSING


@dataclass(frozen=True)
class Prepared:
    """A run whose inputs have been read. The store is free while it computes."""

    settings: Settings  # With all that was left open filled in.
    protocol: str
    lineage: Lineage
    # The rows of each table, with no run named. Those of a large one may come in parts.
    compute: Callable[[], Mapping[str, pa.Table | Iterator[pa.Table]]]
    notes: Sequence[str] = ()
    stem: str | None = None  # What an unnamed run is called, if not after its protocol.


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A subclass is a kind of run. Its docstring is the help of its command."""

    kind: ClassVar[str]

    def prepare(self, con: Connection) -> Prepared:
        """Read all that the run needs, and record what that is."""
        raise NotImplementedError

    def would_take_more(self, con: Connection, run: str, made: Self) -> bool:
        """Whether these settings, which gave that run, would now take in data that it lacks."""
        return False

    @classmethod
    def options(cls) -> dict[str, tuple[str, Any, Option]]:
        """By the option's name: its setting, the default, and how it is given."""
        every = ((each.name, each.default, each.metadata["option"]) for each in fields(cls))
        return {row[2].name or row[0]: row for row in every if row[2].help}

    @classmethod
    def from_options(cls, options: Mapping[str, object]) -> Self:
        """The settings for what a user gave. None is an option that was left out."""
        given = cls._given(options)
        for name, (key, default, _) in cls.options().items():
            if default is REQUIRED and key not in given:
                raise EvalstoreError(f"A {cls.kind} run needs {flag(name)}.")
        return cls(**given)

    @classmethod
    def of_run(cls, run: Row, *, as_given: bool = False) -> Self:
        """Those of a row of ``runs``: with all filled in, or as its user gave them."""
        stored = json.loads(run["settings"]).items()
        left_out = run["filled_in"] if as_given else ()
        return cls(
            **{k: tuple(v) if isinstance(v, list) else v for k, v in stored if k not in left_out}
        )

    def as_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False)

    def filled_in(self, made: Self) -> list[str]:
        """The settings that were left at their defaults here, and filled in to make a run."""
        return [
            each.name
            for each in fields(self)
            if each.default == getattr(self, each.name) != getattr(made, each.name)
        ]

    @classmethod
    def _given(cls, options: Mapping[str, object]) -> dict[str, Any]:
        known, given = cls.options(), {}
        for name, value in options.items():
            if name not in known:
                raise unknown_setting("There is no option", name, list(known))
            if value is not None:
                key, _, option = known[name]
                try:
                    given[key] = option.parser.parse_option(value)
                except ValueError as error:
                    raise EvalstoreError(f"{flag(name)} {value}: {error}") from error
        return given


def unknown_setting(opening: str, name: str, known: list[str]) -> EvalstoreError:
    advice = get_close_matches(name, known, 1) or known
    return EvalstoreError(f"{opening} {name!r}. Use: {', '.join(advice)}.")
