"""Random stand-ins for names. None is computed from its name, so no dictionary reverses one."""

import json
import re
import secrets
from collections.abc import Iterable
from typing import Any

from evalstore.schema.contents import WITHHELD, kinds

# A path, a URL, or the folder in a condition's name.
_PLACE = re.compile(r"(?<![\w.)])(?:~?/|[A-Za-z]:\\|\\\\)[\w.]|://|\bfrom=")
_WORD = re.compile(r"[^\W_]+")
# A shorter name, such as speaker 2, cannot be told from the 2 of holdout-2.
_SHORTEST = 3
# What slices show for no value and for two.
_NO_LABEL = ("", "(mixed)")


class Aliases:
    """One table of stand-ins, which is never stored."""

    def __init__(self, private: Iterable[str]) -> None:
        """``private`` are the names that no kept text may mention."""
        self._private = {_words(name) for name in private if len(name) >= _SHORTEST}
        self._longest = max(map(len, self._private), default=0)
        self._given: dict[tuple[str, str], str] = {}
        self._taken: set[str] = set()

    def of(self, kind: str, value: str) -> str:
        """What stands for a value of that kind."""
        if (kind, value) in self._given:
            return self._given[kind, value]
        if kind == "plain" or (kind == "name" and not self._mentions(value)):
            return self._given.setdefault((kind, value), value)
        if kind == "text":
            return WITHHELD
        if kind == "settings":
            return json.dumps(self._settings("", json.loads(value)), ensure_ascii=False)
        while (kind, value) not in self._given:
            alias = secrets.token_hex(32) if kind == "hash" else f"{kind}-{secrets.token_hex(4)}"
            if alias not in self._taken:
                self._taken.add(alias)
                self._given[kind, value] = alias
        return self._given[kind, value]

    def label(self, key: str, value: str | None) -> str | None:
        """A manifest column may hold anything, so only its grouping is kept."""
        if value is None or value in _NO_LABEL:
            return value
        return self.of(kinds("labels").get(key, "label"), value)

    def _settings(self, key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {k: self._settings(k, each) for k, each in value.items()}
        if isinstance(value, list):
            return [self._settings(key, each) for each in value]
        if isinstance(value, str):
            return self.of(kinds("settings").get(key, "text"), value)
        return value

    def _mentions(self, text: str) -> bool:
        """Every store has labels such as corpus, so replacing one would only give a name away."""
        if text in kinds("labels"):
            return False
        words = _words(text)
        return bool(_PLACE.search(text)) or any(
            words[start:stop] in self._private
            for start in range(len(words))
            for stop in range(start + 1, min(len(words), start + self._longest) + 1)
        )


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))
