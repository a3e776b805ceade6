"""The segment or the speakers that a user means."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from evalstore.errors import EvalstoreError, counted, not_found
from evalstore.etl import keys
from evalstore.etl.faults import printable
from evalstore.schema.connections import Connection
from evalstore.schema.names import corpora
from evalstore.schema.rows import Row, column, fetch

_TIMED = re.compile(r"(.+)@(\d+(?:\.\d+)?)")
_PATH = r"nfc_normalize(replace(path, '\', '/'))"
_SHOWN = 5


def find_segment(con: Connection, typed: str, corpus: str | None) -> Row:
    """The source's row, by its name, its path or the end of that, or ``PATH@SECONDS``."""
    among, typed = corpora(con, [] if corpus is None else [corpus]), printable(typed)
    found = _segments(con, among, typed)
    if not found and (timed := _TIMED.fullmatch(typed)):
        # Reports round times, so a window at a segment's start may seem to lie just before it.
        at, rows = float(timed[2]), _segments(con, among, timed[1])
        rows = [row for row in rows if row["recording"]]
        found = [row for row in rows if row["start_s"] - 0.05 <= at < row["end_s"] - 0.05]
        if rows and not found:
            raise EvalstoreError(f"No segment of {timed[1]} lies at {at:g} s. {_listed(rows)}")
    if not found:
        closest = column(
            con,
            "select name from source_segments where corpus in $among order by least("
            "levenshtein(name, $key), levenshtein(right(path, length($key)), $key)), name "
            f"limit {_SHOWN}",
            among=among,
            key=keys.clean(typed),
        )
        raise EvalstoreError(
            f"There is no segment named {typed!r}. The closest are: {', '.join(closest)}."
        )
    _one_corpus({row["corpus"] for row in found}, f"a segment {typed!r}")
    if len(found) > 1:
        timed_too = len({row["path"] for row in found}) == 1
        raise EvalstoreError(
            f"{typed!r} fits {counted(len(found), 'segment')}. {_listed(found)} Give one's name"
            + (f", or a time in it, as in {typed}@{found[0]['start_s']:g}." if timed_too else ".")
        )
    return found[0]


def find_speakers(con: Connection, labels: Sequence[str], corpus: str | None) -> str:
    """The one corpus that has all of these labels, in its source or through a correction."""
    among = corpora(con, [] if corpus is None else [corpus])
    known = {name: speakers(con, name) for name in among}
    for label in labels:
        if not any(label in own for own in known.values()):
            raise not_found("speaker", label, set().union(*known.values()))
    if not (holders := {name for name, own in known.items() if own.issuperset(labels)}):
        raise EvalstoreError(
            f"{' and '.join(labels)} are in different corpora, and a correction stays within one. "
            "Ingest both as one corpus first."
        )
    return _one_corpus(holders, " and ".join(map(repr, labels)))


def speakers(con: Connection, corpus: str) -> set[str]:
    sql = (
        "select speaker from source_segments where corpus = $corpus "
        "union select corrected_speaker from original_segments where corpus = $corpus"
    )
    return set(column(con, sql, corpus=corpus))


def _segments(con: Connection, among: Sequence[str], typed: str) -> list[Row]:
    """The best matches of each corpus. A name counts before a path, and that before its end."""
    key = keys.clean(typed)
    places = [Path(typed).absolute(), os.path.realpath(Path(typed).expanduser())]
    return fetch(
        con,
        f"""
        select *, case
            when name in ($typed, $key) then 1
            when listed_path = $key or {_PATH} in $places then 2
            when ends_with({_PATH}, $tail) then 3
        end as fit
        from source_segments
        where corpus in $among and fit is not null
        qualify fit = min(fit) over (partition by corpus)
        order by corpus, path, start_s, name
        """,
        among=list(among),
        typed=typed,
        key=key,
        places=[key, *(keys.clean(printable(place)) for place in places)],
        tail="/" + re.sub(r"^(…|\.\.\.)/", "", typed if typed.startswith(".../") else key),
    )


def _listed(rows: Sequence[Row]) -> str:
    names = ", ".join(row["name"] for row in rows[:_SHOWN])
    return f"There are: {names}{' and more' if len(rows) > _SHOWN else ''}."


def _one_corpus(names: set[str], what: str) -> str:
    if len(names) > 1:
        raise EvalstoreError(
            f"These corpora each have {what}: {', '.join(sorted(names))}. Choose one with --corpus."
        )
    return next(iter(names))
