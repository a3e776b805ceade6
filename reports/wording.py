"""Sentences from rows: ``"{model} reaches {dir:pct}"``, in the report's language."""

import math
import tomllib
from collections.abc import Callable, Mapping, Sequence
from decimal import ROUND_CEILING, Decimal
from pathlib import Path
from string import Formatter
from typing import Any

from evalstore.errors import EvalstoreError
from evalstore.etl.lengths import WHOLE

CATALOGUES = Path(__file__).with_name("languages")
MISSING = "–"


def languages() -> list[str]:
    return ["en", *sorted({file.parent.name for file in CATALOGUES.glob("*/*.toml")})]


def _per_cent(rate: float, decimals: int) -> str:
    """Takes more decimals sooner than show some errors as none, or most as all."""
    while decimals < 6 and 0 < rate < 1 and round(100 * rate, decimals) in (0, 100):
        decimals += 1
    return f"{100 * rate:.{decimals}f}"


def _threshold(value: float) -> str:
    """Rounded up, so that a threshold copied from the page never accepts more than the rule."""
    return f"{Decimal(repr(value)).quantize(Decimal('1e-6'), ROUND_CEILING):f}"


def _figures(value: float) -> str:
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"


# What may follow the colon in a placeholder, besides Python's own formats.
FORMATS: dict[str, Callable[[Any], str]] = {
    "pct": lambda rate: f"{_per_cent(rate, 1)}%",
    "pct2": lambda rate: f"{_per_cent(rate, 2)}%",
    "pc": lambda rate: _per_cent(rate, 1),
    "pc2": lambda rate: _per_cent(rate, 2),
    "low2": lambda rate: f"{100 * rate:.2f}",  # A lower limit may round to nothing.
    "target": lambda rate: f"{100 * rate:g}%",
    "points": lambda difference: f"{100 * difference + 0.0:+.1f}",
    "points2": lambda difference: f"{100 * difference + 0.0:+.2f}",
    "p": lambda p: f"{p:.3f}" if p >= 0.001 else "<0.001",
    "threshold": _threshold,
    "figures": _figures,
    "n": lambda count: f"{count:,}",
    "clock": lambda seconds: f"{round(seconds, 1) // 60:.0f}:{round(seconds, 1) % 60:04.1f}",
    "hash": lambda digest: digest[:12],
}


class Wording(Formatter):
    """Fills in sentences. The English text is the key into another language's catalogue."""

    def __init__(self, language: str) -> None:
        if language not in languages():
            raise EvalstoreError(f"There is no language {language!r}: {', '.join(languages())}.")
        self.language = language
        self._catalogue: dict[str, str] = {}
        for file in sorted((CATALOGUES / language).glob("*.toml")):
            self._catalogue |= tomllib.loads(file.read_text("utf-8"))

    def say(self, text: str, *rows: Mapping[str, Any], **values: object) -> str:
        """The sentence with placeholders filled from the rows, later ones winning."""
        merged = {key: value for row in (*rows, values) for key, value in row.items()}
        return self.vformat(self.translate(text), (), merged)

    def has(self, text: str, row: Mapping[str, Any]) -> bool:
        """False where the row has a null for the first placeholder."""
        first = next((name for _, name, _, _ in self.parse(text) if name), None)
        return first is None or row[first] is not None

    def translate(self, text: str) -> str:
        text = " ".join(text.split())
        return self._catalogue.get(text, text)

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        # Plain names only: Python's own lookup would follow attributes out of the sandbox.
        return kwargs[field_name], field_name

    def format_field(self, value: Any, format_spec: str) -> str:
        if value is None or value == "":
            return MISSING
        if isinstance(value, list):
            return ", ".join(self.format_field(item, format_spec) for item in value) or MISSING
        if format_spec == "word":
            return self.translate(value)
        if format_spec == "length":
            return self.say("whole segments") if value == WHOLE else self.say("{n:g} s", n=value)
        return FORMATS[format_spec](value) if format_spec in FORMATS else format(value, format_spec)
