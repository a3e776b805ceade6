"""Knowing erased people by salted hashes of their names, ids and audio."""

import hashlib
import re
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import pyarrow as pa

from evalstore.errors import EvalstoreError, counted
from evalstore.etl import keys, whole
from evalstore.etl.diarization.files import one_word
from evalstore.etl.erasure.mentions import STAND_IN, Mentions, is_generic, words_of
from evalstore.etl.faults import printable
from evalstore.progress import log
from evalstore.schema.connections import Connection, memory_connection
from evalstore.schema.names import known
from evalstore.schema.rows import column, fetch, insert, registered

_ROW_NUMBER = re.compile(r"(row)?\d{1,5}")
# A window goes out under its key, or under its segment's name and its milliseconds.
_OWN_PART = (
    r"regexp_replace(regexp_replace(id, '^.*[/@](w[0-9a-f]{16})', '\1'), '(-\d{8}){2}$', '')"
)


class Mark(NamedTuple):
    """A row of ``erasures``."""

    erasure: str
    salt: str
    kind: str
    mark: str
    scope: str | None = None
    words: int | None = None
    channel: int | None = None
    start_s: float | None = None
    end_s: float | None = None


def stored_marks(con: Connection, catalog: str = "") -> list[Mark]:
    table = f"{catalog}.internal.erasures" if catalog else "erasures"
    return [Mark(**row) for row in fetch(con, f"from {table} order by all")]


def store_marks(con: Connection, marks: Iterable[Mark]) -> None:
    """Sorted by hash, since the order of finding would follow the ids."""
    if rows := [mark._asdict() for mark in sorted(set(marks), key=repr)]:
        insert(con, "erasures", pa.Table.from_pylist(rows))


def digest(salt: str, kind: str, value: str) -> str:
    text = f"{salt}\0{kind}\0{value}".encode(errors="backslashreplace")
    return hashlib.sha256(text).hexdigest()[:32]


def tell_left_out(count: int, noun: str) -> None:
    if count:
        log.warning("Left out %s of erased speakers.", counted(count, noun))


def nothing_left(source: object) -> EvalstoreError:
    return EvalstoreError(
        f"Too little of {source} is left without the erased speakers, so nothing was stored. "
        "Add other speakers, or let one in again with `evalstore readmit NAME`."
    )


def same_source(stored: str | None, source: str) -> bool:
    """A stand-in in the stored path fits any name."""
    pattern = "[^/]+".join(map(re.escape, STAND_IN.split(stored or "")))
    return bool(re.fullmatch(pattern, source))


class MarkMaker:
    """Makes the marks of one more erasure. A store keeps to one salt, so a look-up is one hash."""

    def __init__(self, others: Sequence[Mark]) -> None:
        self._erasure = secrets.token_hex(8)
        self._salt = min((mark.salt for mark in others), default=secrets.token_hex(16))

    def mark(self, kind: str, value: str, corpus: str | None = None) -> Mark:
        scope = corpus and digest(self._salt, "corpus", corpus)
        return Mark(self._erasure, self._salt, kind, digest(self._salt, kind, value), scope)

    def of_name(self, name: str, corpus: str | None) -> list[Mark]:
        marks = [self.mark("name", each, corpus) for each in {name, one_word(name)}]
        if words := words_of(name):
            marks.append(self.mark("words", " ".join(words))._replace(words=len(words)))
        return marks


class Erased(Mentions):
    """Says what is an erased person's. It is false where nobody has been erased.

    ``met`` gathers the erasures whose names, ids or audio it has been shown.
    """

    def __init__(self, con: Connection, marks: Collection[Mark] | None = None) -> None:
        self.marks = list(stored_marks(con) if marks is None else marks)
        self.met: set[str] = set()
        self._by_hash: defaultdict[str, list[Mark]] = defaultdict(list)
        for mark in self.marks:
            self._by_hash[mark.mark].append(mark)
        self._salts = sorted({mark.salt for mark in self.marks})
        super().__init__(cache(self._stand_in_for), (m.words for m in self.marks if m.words))
        self.stand_in_labels = {_stand_in([mark]) for mark in self.marks if mark.kind == "name"}
        self._held_by_others: set[str] = set()
        if self.marks:
            pairs = con.execute(
                "select distinct corpus, speaker from segments "
                "where speaker <> name or recording is not null"
            ).fetchall()
            self._held_by_others = {
                label for corpus, label in pairs if not self.name(label, corpus)
            }
            others = "select speaker from turns union select speaker from enrolments"
            listed = column(con, f"{others} union select speaker from trial_sides")
            self.protect(self._held_by_others)
            self.protect(each for each in listed if each and not self.name(each))

    def __bool__(self) -> bool:
        return bool(self.marks)

    def find(self, kind: str, value: str) -> list[Mark]:
        hashes = (digest(salt, kind, value) for salt in self._salts)
        return [mark for each in hashes for mark in self._by_hash.get(each, ())]

    def marked(self, con: Connection, kind: str, values: str) -> list[str]:
        """As :meth:`find`, but for all that a query gives, which DuckDB hashes far sooner."""
        sql = (
            f"select distinct value from ({values}) as given(value), "
            "unnest($salts::text[]) as salts(salt) "
            "where sha256(salt || chr(0) || $kind || chr(0) || value)[:32] "
            "in (select unnest($marks::text[]))"
        )
        return column(con, sql, salts=self._salts, kind=kind, marks=list(self._by_hash))

    def name(self, label: str, corpus: str | None = None) -> bool:
        """Whether it is their label: in that corpus, or else in a list, a gallery or turns."""
        if not (marks := self.find("name", label)):
            return False
        if corpus is not None:
            readmitted = {m.erasure for m in self.find("namesake", label) if _is_about(m, [corpus])}
            marks = [m for m in marks if not m.scope or _is_about(m, [corpus])]
            marks = [m for m in marks if m.erasure not in readmitted]
        elif label in self._held_by_others:
            return False
        elif is_generic(label):
            marks = [m for m in marks if not m.scope]
        self.met.update(mark.erasure for mark in marks)
        return bool(marks)

    def refuse(self, label: str, corpus: str | None = None) -> None:
        if self.name(label, corpus):
            raise EvalstoreError(
                f"{label!r} was erased from this store, and stays out. Choose another name, or "
                "let that person in again with `evalstore readmit`."
            )

    def audio(
        self,
        recording: str | None,
        channel: int | None = None,
        start_s: float | None = None,
        end_s: float | None = None,
    ) -> bool:
        """Whether it is their audio. Neighbours whose boundaries differ a little are not."""
        for mark in self.find("audio", recording) if recording else ():
            if None not in (channel, mark.channel) and channel != mark.channel:
                continue
            if not (start_s is None or end_s is None or mark.start_s is None or mark.end_s is None):
                shared = min(end_s, mark.end_s) - max(start_s, mark.start_s)
                if 2 * shared <= min(end_s - start_s, mark.end_s - mark.start_s):
                    continue
            self.met.add(mark.erasure)
            return True
        return False

    def ids(self, ids: Iterable[str]) -> dict[str, list[Mark]]:
        """The ids that are spelled like one of theirs, each with its marks."""
        if not self.marks:
            return {}
        asked = pa.table({"id": pa.array(ids, pa.string())})
        with memory_connection() as con, registered(con, "asked", asked):
            forms = con.execute(f"select id, {keys.LOOSE.format(_OWN_PART)} from asked").fetchall()
        return {key: marks for key, form in forms if (marks := self.find("id", form))}

    def own_ids(
        self, ids: Collection[str], unlabelled: Collection[str], corpora: Collection[str]
    ) -> set[str]:
        """Other corpora may use the same ids, so there a speaker's label is believed."""
        found = {
            key: marks
            for key, marks in self.ids(ids).items()
            if any(_is_about(mark, corpora) for mark in marks)
            or (key in unlabelled and not _ROW_NUMBER.fullmatch(key))
        }
        self.met.update(mark.erasure for marks in found.values() for mark in marks)
        return set(found)

    def named_ids(self, unlabelled: Collection[str]) -> set[str]:
        """Ids with their name in them, unless it is that of a folder above them all."""
        found = set(filter(self._is_named_id, unlabelled))
        if len(found) < len(unlabelled):
            return found
        return {key for key in found if self.mentioned(key.partition("/")[0])}

    def _is_named_id(self, key: str) -> bool:
        """A folder with more than the name, such as ann-marie, is another speaker's."""
        if not self.mentioned(key):
            return False
        folders = [each for each in key.split("/")[:-1] if self.mentioned(each)]
        return not folders or any(STAND_IN.fullmatch(self.scrubbed(each)) for each in folders)

    def utterances(
        self, con: Connection, speakers: dict[str, str | None], corpus: str | None = None
    ) -> set[str]:
        """Theirs among the ids of a list or of vectors, each given with any speaker that it has."""
        named = {label for label in set(speakers.values()) if label and self.name(label, corpus)}
        found = {key for key, label in speakers.items() if label in named}
        unlabelled = {key for key, label in speakers.items() if not label}
        found |= self.named_ids(unlabelled)
        if not (hits := self.ids(list(speakers))):
            return found
        among = [corpus] if corpus in known(con, "corpus") else []
        matches = whole.matching_segments(con, list(speakers), among)
        marks = [mark for own in hits.values() for mark in own]
        for other in whole.complete_corpora(matches, len(speakers)):
            if not any(_is_about(mark, [other]) for mark in marks):
                return found
        corpora = [corpus] if corpus else matches["corpus"].unique().to_pylist()
        return found | self.own_ids(hits, unlabelled, corpora)

    def stand_in(self, label: str) -> str:
        """What an erased label becomes where others' figures need it. No two get the same."""
        return _stand_in(self.find("name", label))

    def source(self, path: object) -> str:
        """Where something was read from, as the store may keep it."""
        return self.scrubbed(printable(path), prose=True)

    def _stand_in_for(self, words: str) -> str | None:
        marks = self.find("words", words)
        return _stand_in(marks) if marks else None


def _stand_in(marks: list[Mark]) -> str:
    return f"erased-{min(mark.mark for mark in marks)[:8]}"


def _is_about(mark: Mark, corpora: Collection[str]) -> bool:
    return any(mark.scope == digest(mark.salt, "corpus", corpus) for corpus in corpora)
