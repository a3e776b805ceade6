"""Stand-ins for names. Each is random or under a random key, so no dictionary reverses one."""

import hashlib
import json
import re
import secrets
from collections.abc import Iterable
from typing import Any

import numpy as np

from evalstore.progress import log
from evalstore.schema.contents import WITHHELD, kinds

# A path, a URL, or the folder in a condition's name.
_PLACE = re.compile(r"(?<![\w.)])(?:~?/|[A-Za-z]:\\|\\\\)[\w.]|://|\bfrom=")
_WORD = re.compile(r"[^\W_]+")
# A shorter name, such as speaker 2, cannot be told from the 2 of holdout-2.
_SHORTEST = 3
# What slices show for no value and for two.
_NO_LABEL = ("", "(mixed)", WITHHELD)
# A name that evalstore reads as a model's with an ending, which must go on matching that model's.
_MADE_FROM = re.compile(
    r"(.+)(@\d+|\+(?:plda|s-norm|as-norm|calibrated)| \((?:random weights|computed)\))", re.DOTALL
)
# A store has one of these for each clip, too many for a table. At this many bytes none collide.
_KEYED = {"hash": 32, "segment": 9, "path": 9}


class Aliases:
    """One table of stand-ins and one key, which are never stored."""

    def __init__(self, private: Iterable[str]) -> None:
        """``private`` are the names that no kept text may mention."""
        phrases = (_words(name) for name in private if len(name) >= _SHORTEST)
        found = np.fromiter(((hash(words), len(words)) for words in phrases), (np.int64, 2))
        self._private, self._longest = np.sort(found[:, 0]), int(found[:, 1].max(initial=0))
        self._key = secrets.token_bytes(32)
        self._given: dict[tuple[str, str], str] = {}
        self._taken: set[str] = set()

    def of(self, kind: str, value: str) -> str:
        """What stands for a value of that kind."""
        if (kind, value) in self._given:
            return self._given[kind, value]
        if self._stays(kind, value):
            return self._given.setdefault((kind, value), value)
        if size := _KEYED.get(kind):
            keyed = hashlib.blake2b(f"{kind} {value}".encode(), digest_size=size, key=self._key)
            return keyed.hexdigest() if kind == "hash" else f"{kind}-{keyed.hexdigest()}"
        # A speaker may be called ann@2, and then the ending is part of what must go.
        made = kind == "name" and _MADE_FROM.fullmatch(value)
        if made and not self._is_private(_words(value)):
            return self.of(kind, made[1]) + made[2]
        if kind == "text":
            return WITHHELD
        if kind in ("settings", "answers"):
            return json.dumps(self._by_key(kinds(kind), "", json.loads(value)), ensure_ascii=False)
        while (kind, value) not in self._given:
            alias = f"{kind}-{secrets.token_hex(4)}"
            if alias not in self._taken:
                self._taken.add(alias)
                self._given[kind, value] = alias
        return self._given[kind, value]

    def label(self, key: str, value: str | None) -> str | None:
        """A manifest column may hold anything, so only its grouping is kept."""
        if value is None or value in _NO_LABEL:
            return value
        if kind := kinds("labels").get(key):
            return self.of(kind, value)
        return self.of("label", f"{key}={value}")

    def within(self, text: str) -> str:
        """A sentence, with the stand-ins of the corpora and other names that were asked for."""
        renamed = self._renamed("corpus") | self._renamed("name")
        names = "|".join(map(re.escape, sorted(renamed, key=len, reverse=True)))
        return re.sub(rf"(?<!\w)(?:{names})(?!\w)", lambda m: renamed.get(m[0], m[0]), text)

    def tell(self) -> None:
        """The sender needs these to answer questions. Those of people are told to nobody."""
        names = {k: v for k, v in self._renamed("name").items() if not re.search(r"[\s/\\]", k)}
        told = [*self._renamed("column").items(), *self._renamed("corpus").items(), *names.items()]
        if told:
            pairs = ", ".join(f"{alias} is {name!r}" for name, alias in told)
            log.warning("For you alone, as the output does not say: %s.", pairs)

    def _renamed(self, kind: str) -> dict[str, str]:
        given = sorted(self._given.items())
        return {name: alias for (held, name), alias in given if held == kind and alias != name}

    def _stays(self, kind: str, value: str) -> bool:
        if kind == "name":
            return not self._mentions(value)
        if kind == "column":
            return value in kinds("labels")
        return kind == "plain" or value == WITHHELD or (kind, value) == ("hash", "other")

    def _by_key(self, held: dict[str, str], key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {k: self._by_key(held, k, each) for k, each in value.items()}
        if isinstance(value, list):
            return [self._by_key(held, key, each) for each in value]
        if isinstance(value, str):
            return self.of(held.get(key, "text"), value)
        return value

    def _is_private(self, words: tuple[str, ...]) -> bool:
        place = np.searchsorted(self._private, hash(words))
        return hash(words) in self._private[place : place + 1]

    def _mentions(self, text: str) -> bool:
        """Every store has words such as corpus, so replacing one would only give a name away."""
        if text in kinds("labels") or text in kinds("words"):
            return False
        words = _words(text)
        return bool(_PLACE.search(text)) or any(
            self._is_private(words[start:stop])
            for start in range(len(words))
            for stop in range(start + 1, min(len(words), start + self._longest) + 1)
        )


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))
