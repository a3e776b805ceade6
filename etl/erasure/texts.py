"""Their name in what stays: notes, filters, other people's labels, and the names of things."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from evalstore.etl.erasure.incoming import scrubbed_labels
from evalstore.etl.erasure.marks import Erased
from evalstore.schema.connections import Connection
from evalstore.schema.contents import Table, contents, kinds
from evalstore.schema.names import KINDS, known
from evalstore.schema.rows import column

_LITERAL = r"'(?:[^']|'')*'|\b\d+\b"
# A test of the speaker that holds for the same other speakers, whatever stands for the name.
_EQUALITY = re.compile(
    rf"""(?i)\bspeaker"?\s*(?:(?:==?|<>|!=)\s*(?:{_LITERAL})|(?:not\s+)?in\s*\((?:{_LITERAL}|[\s,])*\))"""
)
_COMPARISON = re.compile(
    rf"""(?i)\bspeaker"?\s*(?:[<>=!~]+|(?:not\s+)?(?:in|i?like|between))((?:{_LITERAL}|[\s,(]|and)+)"""
)
# What windows, vectors and results are known by, or what evalstore itself has named.
_FIXED_NAMES = """
select corpus from corpora union select model from models union select condition from conditions
union select protocol from runs where kind in ('open-set', 'audit', 'gate')
union select dimension from run_breakdowns
"""
# Loading a model or applying a condition reads these as they are.
_FIXED_COLUMNS = ("spec", "frontend", "versions", "licence", "language", "conditions.settings")
_NO_NAMES = (
    "plain",
    "hash",
    "host",
    "window",
    "speaker_no",
    "side_no",
    "trial_no",
    "size",
    "voice",
)


def can_scrub_filter(erased: Erased, where: str | None) -> bool:
    """A stand-in in `speaker < 'alice'` would choose other speakers than the run has."""
    return not is_in_sql(erased, _EQUALITY.sub("", where or ""))


def is_in_sql(erased: Erased, sql: str) -> bool:
    """A generic label counts only where the speaker is compared with it."""
    compared = (each for test in _COMPARISON.findall(sql) for each in re.findall(_LITERAL, test))
    return erased.mentioned(sql) or any(erased.name(_unquoted(x).strip("%")) for x in compared)


def _unquoted(literal: str) -> str:
    return literal.removeprefix("'").removesuffix("'").replace("''", "'")


def scrub(con: Connection, erased: Erased) -> None:
    """Put stand-ins in each column whose kind allows it. Not for trial lists, which have hashes."""
    name = partial(erased.scrubbed, protected=[*column(con, _FIXED_NAMES), *_clashing(con, erased)])
    prose = partial(erased.scrubbed, prose=True)
    changes: dict[str, Callable[[Any], Any]] = {
        "name": name,
        "text": prose,
        "notes": lambda notes: list(map(prose, notes)),
        "session": erased.scrubbed,
        "slice_value": erased.scrubbed,
        "labels": lambda labels: scrubbed_labels(erased, labels.items()),
        "settings": partial(_settings, erased, name),
    }
    for table, field, kind in _columns(con):
        if kind not in changes or {field, f"{table.name}.{field}"} & set(_FIXED_COLUMNS):
            continue
        sql = f'select distinct "{field}" from {table.name} where "{field}" is not null'
        pairs = [(old, new) for old in column(con, sql) if (new := changes[kind](old)) != old]
        value = "map(?::text[], ?::text[])" if kind == "labels" else "?"
        for pair in pairs:
            parts = [(list(m), list(m.values())) if kind == "labels" else (m,) for m in pair[::-1]]
            con.execute(
                f'update {table.name} set "{field}" = {value} where "{field}" = {value}',
                [part for own in parts for part in own],
            )


def mentions_in_labels(con: Connection, erased: Erased) -> list[str]:
    """The trial lists whose attributes mention them."""
    part = "select trial_list, attributes from"
    rows = con.execute(f"{part} trial_sides union {part} trial_groups").fetchall()
    return sorted({name for name, own in rows if scrubbed_labels(erased, own.items()) != own})


def still_named(con: Connection, erased: Erased, name: str) -> list[str]:
    """The columns in which the name is a part of what others need, such as their files' paths."""
    word = max(re.findall(r"[^\W_]+", name), key=len, default=name)
    found = []
    for table, field, _ in _columns(con):
        text = f'"{field}"::varchar'
        sql = (
            f"select distinct {text} from {table.name} where contains(lower({text}), lower($word))"
        )
        if any(map(erased.mentioned, column(con, sql, word=word))):
            found.append(f"{table.name}.{field}")
    return found


def _clashing(con: Connection, erased: Erased) -> Iterator[str]:
    """The names of things that a stand-in would make the same."""
    for kind in KINDS:
        new = {name: erased.scrubbed(name) for name in known(con, kind)}
        uses = Counter(new.values())
        yield from (name for name, now in new.items() if now != name and uses[now] > 1)


def _columns(con: Connection) -> Iterator[tuple[Table, str, str]]:
    for table in contents(con).values():
        if column(con, f"select 1 from {table.name} limit 1"):
            yield from (
                (table, *each) for each in table.columns.items() if each[1] not in _NO_NAMES
            )


def _settings(erased: Erased, name: Callable[[str], str], text: str) -> str:
    def literal(found: re.Match[str]) -> str:
        label = _unquoted(found[0])
        if erased.name(label):
            return f"'{erased.stand_in(label)}'"
        return erased.scrubbed(found[0])

    def turn(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {k: turn(k, each) for k, each in value.items()}
        if isinstance(value, list):
            return [turn(key, each) for each in value]
        if not isinstance(value, str) or kinds("settings").get(key) == "plain":
            return value
        if key == "where":
            return _EQUALITY.sub(lambda test: re.sub(_LITERAL, literal, test[0]), value)
        return name(value)

    before = json.loads(text)
    after = turn("", before)
    return text if after == before else json.dumps(after, ensure_ascii=False)
