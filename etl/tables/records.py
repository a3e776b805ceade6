"""JSON and JSON Lines files as records. Numbers stay as they were written."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import BadRow, Place
from evalstore.schema import limits, memory

Record = tuple[Place, dict[str, Any]]

_REMEDY = "Write one complete JSON object for each row."
_BYTES_PER_CHARACTER = 3


def parse_records(path: Path, text: str) -> tuple[list[Record], list[BadRow]]:
    """The objects of JSON Lines, of an array, or of an object keyed by id as SpeechBrain writes."""
    memory.require(path, _BYTES_PER_CHARACTER * len(text))
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    records: list[Record] = []
    bad: list[BadRow] = []
    values: list[tuple[Place, Any]] = []
    try:
        values = _items(path, DECODER.decode(text)) if lines else []
    except ValueError as whole:
        if not any(line.startswith("{") and line.rstrip().endswith("}") for _, line in lines[:9]):
            place = Place(path, getattr(whole, "lineno", None))
            raise EvalstoreError(f"{place}: {_cause(whole)}. Correct it there.") from whole
        for number, line in lines:
            try:
                values.append((Place(path, number), DECODER.decode(line)))
            except ValueError as error:
                bad.append(BadRow(Place(path, number), _cause(error), _REMEDY))
    for place, value in values:
        if isinstance(value, dict):
            records.append((place, value))
        else:
            bad.append(BadRow(place, "is not a JSON object", _REMEDY))
    return records, bad


def flatten(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Nested objects under dotted names, such as ``wav.file``, and lists as JSON text."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield prefix + key, json.dumps(value, ensure_ascii=False, default=str)
        else:
            yield prefix + key, value


def _items(path: Path, value: Any) -> list[tuple[Place, Any]]:
    if isinstance(value, dict) and all(isinstance(item, dict) for item in value.values()):
        value = [{"id": key} | item for key, item in value.items()]
    if not isinstance(value, list):
        return [(Place(path, 1), value)]
    return [(Place(path, number, "record"), item) for number, item in enumerate(value, 1)]


def _cause(error: ValueError) -> str:
    return f"is not valid JSON ({getattr(error, 'msg', error)})"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is repeated")
    return record


class _Decoder(json.JSONDecoder):
    def decode(self, s: str, *args: Any) -> Any:
        """Python's own limit on depth would be met later, and by whatever walks the value."""
        with suppress(RecursionError):
            value = super().decode(s, *args)
            if s.count("{") + s.count("[") <= limits.JSON_LEVELS or not _is_deep(value):
                return value
        raise ValueError(f"it is nested more than {limits.JSON_LEVELS} levels deep")


def _is_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.JSON_LEVELS):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
    return bool(level)


DECODER = _Decoder(parse_float=str, parse_int=str, object_pairs_hook=_without_repeats)
