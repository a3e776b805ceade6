"""What dialects.toml says: headers, orders of columns, and what the cells of each look like."""

import re
import tomllib
from pathlib import Path

from evalstore.etl.tables.columns import bare

_DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
HEADERS: dict[str, str] = _DATA["headers"]
LAYOUTS: list[list[str]] = [layout.split() for layout in _DATA["layouts"]]

CLASSES = ("nontarget", "target", "spoof")
NONTARGET, TARGET, SPOOF = range(3)
IDS = ("enroll", "test", "claimed", "real")
NO_ID = "?"  # Both ids of a trial that came without any.

# As NumPy and spreadsheets write small whole numbers.
_WHOLE = re.compile(r"\+?(-?\d)([.,]0*)?(e[-+]?0+)?")
_NUMBER = re.compile(r"(?i)[-+\u2212]?(\d[\d.,' ]*|[.,]\d+|nan|inf)(e[-+]?\d+)?")
_FRACTION = re.compile(r"(?i)[-+\u2212]?(\d*[.,]\d+(e[-+]?\d+)?|\d+e-\d+)")
_EXTENSION = re.compile(r"(?i)(-b)?(\.[a-z]\w{1,3})?$")


def _spellings(labels: dict[str, str]) -> dict[str, int]:
    return {word: CLASSES.index(name) for name, words in labels.items() for word in words.split()}


_LABELS = _spellings(_DATA["labels"])
_LABELS_UNDER = {name: _LABELS | _spellings(own) for name, own in _DATA["labels_under"].items()}


def label(cell: str, header: str = "") -> int | None:
    """The trial's class, or None for a cell that is no label."""
    text = cell.lower()
    number = _WHOLE.fullmatch(text)
    return _LABELS_UNDER.get(bare(header), _LABELS).get(number[1] if number else text)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_value(cell: str) -> bool:
    return is_number(cell) or label(cell) is not None


def looks_like(field: str, cell: str) -> bool:
    """A number with decimals is a score, and no id."""
    if field in IDS:
        word = label(cell) is not None and not is_number(cell)
        return not (word or _FRACTION.fullmatch(cell) or looks_like("pair", cell))
    if field == "label":
        return label(cell) is not None
    if field == "score":
        return is_number(cell)
    return bool(re.fullmatch(_DATA["cells"][field], cell.lower()))


def on_side(segment: str, side: str) -> str:
    """Side a of call.sph keeps that id, and side b is call-b.sph."""
    return _EXTENSION.sub(r"-b\2", segment, count=1) if side.lower() == "b" else segment
