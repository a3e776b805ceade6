"""From the name that a user types to the marks of that person."""

import re
from collections.abc import Iterable, Iterator
from unicodedata import normalize

import pyarrow as pa

from evalstore.errors import EvalstoreError
from evalstore.etl import keys
from evalstore.etl.diarization.files import one_word
from evalstore.etl.erasure import finding, lists
from evalstore.etl.erasure.finding import SEGMENTS, WINDOWS, Speech
from evalstore.etl.erasure.marks import Erased, Mark, MarkMaker, store_marks, stored_marks
from evalstore.etl.erasure.mentions import STAND_IN, is_anonymous, is_generic
from evalstore.etl.vectors.naming import key_of
from evalstore.schema import corrected
from evalstore.schema.connections import Connection
from evalstore.schema.contents import contents
from evalstore.schema.names import known, require
from evalstore.schema.rows import Row, column, registered

_HELD = f"""(
    select corpus, name, path, speaker from {SEGMENTS}
    union select corpus, name, path, speaker from {WINDOWS}
)"""
# Each spelling by which the store would find one of their utterances, and nobody else's.
_SPELLINGS = f"""
with forms as (
    select
        corpus,
        unnest({keys.TAILS.format("name")} || {keys.TAILS.format("coalesce(path, name)")}) as form,
        (corpus, name) in (select corpus, name from theirs) as own
    from (select corpus, name, path from {_HELD} union select corpus, name, path from theirs)
    where corpus in (select corpus from theirs)
)
select corpus, form from forms group by corpus, form having bool_and(own)
union
select corpus, {keys.LOOSE.format("id")}
from (select corpus, unnest([name, path]) as id from theirs)
where id is not null and id not in (
    select path from {_HELD} anti join theirs using (corpus, name) where path is not null
)
"""
# The files that they were enrolled from, unless a corpus has other people in them too. Format 1
# kept no hash, so a corpus's recording at the same path counts as well.
_ENROLLED = """
select audio_sha256 from enrolments where speaker = $name and audio_sha256 is not null
union
select recording from source_segments
where path in (select clip from enrolments where speaker = $name and audio_sha256 is null)
except
select recording from source_segments
group by recording having count(distinct (corpus, speaker)) > count(distinct corpus)
"""
_OTHER_LABELS = f"""
select speaker, corpus from (
    select corpus, speaker, (corpus, name) in (from theirs) as own, true as now from {_HELD}
    union all
    select corpus, speaker, (corpus, segment) in (from theirs)
        or coalesce(window_id in (select unnest($ids::bigint[])), false), false
    from run_audio
    union all
    -- The source's speaker of a segment that was relabelled to them is somebody else.
    select corpus, speaker, false, false from original_segments
)
group by corpus, speaker
having bool_and(own) or (bool_or(own and now) and list_contains($names, speaker))
"""


def marks_of(con: Connection, name: str, corpus: str | None) -> list[Mark]:
    """Their labels lead to their audio, and that to their labels elsewhere and in older runs."""
    require(con, "corpus", [corpus])
    name, maker = normalize("NFC", name), MarkMaker(stored_marks(con))
    holders = [each for each in corpora_with(con, name) if corpus in (None, each)]
    labels: set[tuple[str, str | None]] = {(name, corpus)}
    labels |= {(each, own) for own in holders for each in corrected.labels_of(con, own, name)}
    by_name = Erased(con, maker.of_name(name, corpus))
    if STAND_IN.fullmatch(name) or not (holders or _is_elsewhere(con, by_name, name, corpus)):
        raise EvalstoreError(
            f"There is no speaker named {name!r} in {corpus or 'the store'}. "
            'List them with `evalstore sql "select distinct corpus, speaker from segments"`.'
        )
    if len(holders) > 1:
        _require_one_person(con, maker, name, holders)
    marks = {mark for label in labels for mark in maker.of_name(*label)}
    enrolled = column(con, "select samples_sha256 from enrolments where speaker = $name", name=name)
    if enrolled and by_name.name(name):
        heard = column(con, _ENROLLED, name=name)
        marks |= {maker.mark("audio", each) for each in (*heard, *enrolled)}
    names = {label for label, _ in labels}
    marks, spoken = _follow_marks(con, maker, marks, names)
    # An anonymous label in turns is theirs only in the recordings that are their sessions.
    in_turns = {f"{row['session']}/{label}" for row in spoken.segments for label in names}
    in_turns.intersection_update(anonymous_turns(con))
    if not (holders or enrolled or _is_in_a_list(con, by_name)):
        in_turns.update(_only_turns_of(con, name))
    marks |= {maker.mark("name", label) for label in in_turns}
    erased = Erased(con, marks)
    for trial_list in known(con, "trials"):
        sides, theirs = lists.stored_sides(con, erased, trial_list)
        ids = {key for at in theirs.nonzero()[0] for key in (sides[at][0], *sides[at][1])}
        # An enrolment that is partly theirs also has other people's utterances.
        ids -= {key for at in (~theirs).nonzero()[0] for key in sides[at][1]}
        marks |= {maker.mark("id", form) for form in _loose(con, ids) if not is_generic(form)}
    return sorted(marks, key=repr)


def readmit(con: Connection, name: str, corpus: str | None) -> None:
    """Forget an erasure or, with ``corpus``, let somebody else of that label into that corpus."""
    name, erased = normalize("NFC", name), Erased(con)
    found = erased.find("name", name)
    if not (erased.name(name, corpus) if corpus else found):
        raise EvalstoreError(
            f"No speaker {name!r} is kept out of {corpus or 'this store'}. Spell the name as it "
            "was dropped: the store does not keep it, and so cannot list it."
        )
    if corpus is None:
        sql = "delete from erasures where list_contains(?, erasure)"
        con.execute(sql, [[mark.erasure for mark in found]])
        return
    allowed = ((MarkMaker([mark]).mark("namesake", name, corpus), mark) for mark in found)
    store_marks(con, (new._replace(erasure=old.erasure) for new, old in allowed))


def _follow_marks(
    con: Connection, maker: MarkMaker, marks: set[Mark], names: set[str]
) -> tuple[set[Mark], Speech]:
    """Adds the marks of what the marks find, until that is nothing more."""
    size = -1
    while True:
        spoken = finding.speech(con, Erased(con, marks))
        rows = [*spoken.segments, *spoken.windows]
        if len(rows) == size:
            return marks, spoken
        size = len(rows)
        marks |= {*_of_audio(con, maker, spoken), *_of_ids(con, maker, rows)}
        for label, corpus in _other_labels(con, rows, names):
            marks.update(maker.of_name(label, corpus))


def _of_audio(con: Connection, maker: MarkMaker, spoken: Speech) -> Iterator[Mark]:
    """Times are kept only for a part of a recording, whose rest may be other people's."""
    listed = {(row["corpus"], row["name"], row["recording"]) for row in spoken.segments}
    loose = [w for w in spoken.windows if (w["corpus"], w["name"], w["recording"]) not in listed]
    rows = [row for row in (*spoken.segments, *loose) if row["recording"]]
    sql = "select recording, duration_s from recordings where recording in (from unnest(?::text[]))"
    lengths = dict(con.execute(sql, [[row["recording"] for row in rows]]).fetchall())
    for row in rows:
        mark = maker.mark("audio", row["recording"])._replace(channel=row["channel"])
        if row["end_s"] - row["start_s"] < lengths.get(row["recording"], 0) - 0.05:
            mark = mark._replace(start_s=round(row["start_s"], 2), end_s=round(row["end_s"], 2))
        yield mark


def _of_ids(con: Connection, maker: MarkMaker, rows: list[Row]) -> Iterator[Mark]:
    windows = [row["window_id"] for row in rows if "window_id" in row]
    own = "in (select unnest($ids::bigint[]))"
    sql = f"select distinct corpus, segment, null from run_audio where window_id {own}"
    named = {(row["corpus"], row["name"], row["path"]) for row in rows}
    named |= set(con.execute(sql, {"ids": windows}).fetchall())
    with registered(con, "theirs", _table(named, "corpus", "name", "path")):
        for corpus, form in con.execute(_SPELLINGS).fetchall():
            # Vectors that came without ids are numbered anew in every file.
            if not re.fullmatch(r"row\d+", form):
                yield maker.mark("id", form, corpus)
    sql = f"select window_id, corpus from degraded_windows where clean_id {own}"
    twins = con.execute(sql, {"ids": windows}).fetchall()
    for window_id, corpus in [
        *twins,
        *((r["window_id"], r["corpus"]) for r in rows if "window_id" in r),
    ]:
        yield maker.mark("id", key_of(window_id), corpus)


def _other_labels(con: Connection, rows: list[Row], names: set[str]) -> list[tuple[str, str]]:
    """Labels that only ever stood for their speech, and their own wherever it has some of that."""
    ids = [row["window_id"] for row in rows if "window_id" in row]
    theirs = _table({(row["corpus"], row["name"]) for row in rows}, "corpus", "name")
    with registered(con, "theirs", theirs):
        return con.execute(_OTHER_LABELS, {"ids": ids, "names": list(names)}).fetchall()


def _table(rows: Iterable[tuple[str | None, ...]], *fields: str) -> pa.Table:
    records = [dict(zip(fields, row, strict=True)) for row in rows]
    return pa.Table.from_pylist(records, pa.schema(dict.fromkeys(fields, pa.string())))


def _loose(con: Connection, ids: Iterable[str]) -> list[str]:
    sql = f"select {keys.LOOSE.format('id')} from (select unnest($ids::text[]) as id)"
    return column(con, sql, ids=list(ids))


def corpora_with(con: Connection, name: str) -> list[str]:
    """By every column of speakers that has a corpus beside it."""
    parts = [
        f"select {corpus} from {table.name} where {field} = $name and {corpus} is not null"
        for table in contents(con).values()
        for field in table.of_kind("speaker")
        if (corpus := finding.corpus_column(table, field))
    ]
    return column(
        con, f"select distinct * from ({' union all '.join(parts)}) order by all", name=name
    )


def anonymous_turns(con: Connection, label: str | None = None) -> list[str]:
    """As FILE/LABEL, each recording's speakers that have an anonymous label, or this one."""
    pairs = con.execute("select distinct file_id, speaker from turns order by all").fetchall()
    return [f"{file}/{own}" for file, own in pairs if label in (None, own) and is_anonymous(own)]


def _only_turns_of(con: Connection, label: str) -> list[str]:
    if len(found := anonymous_turns(con, label)) > 1:
        raise EvalstoreError(
            f"The label {label!r} is in {len(found):,} recordings, and may be another person in "
            f"each. Put the recording before it, such as {found[0]}."
        )
    return found


def _is_elsewhere(con: Connection, erased: Erased, name: str, corpus: str | None) -> bool:
    """Whether a bad row, a bare id, a list, a gallery, a condition or turns have the name."""
    rows = [*finding.skipped_rows(con, erased), *finding.speech(con, erased).segments]
    if corpus is not None or rows:
        return any(corpus in (None, row["corpus"]) for row in rows)
    parts = [
        f"select 1 from {table.name} where {field} in ($name, $word)"
        for table in contents(con).values()
        for field in table.of_kind("speaker")
    ]
    parts.append("select 1 from turns where file_id || '/' || speaker = $name")
    sql = f"{' union all '.join(parts)} limit 1"
    return bool(column(con, sql, name=name, word=one_word(name))) or _is_in_a_list(con, erased)


def _is_in_a_list(con: Connection, erased: Erased) -> bool:
    return any(lists.stored_sides(con, erased, each)[1].any() for each in known(con, "trials"))


def _require_one_person(con: Connection, maker: MarkMaker, name: str, corpora: list[str]) -> None:
    """One label in two corpora is two people, unless both have some of the same audio."""
    _, spoken = _follow_marks(con, maker, {*maker.of_name(name, corpora[0])}, {name})
    rows = (*spoken.segments, *spoken.windows)
    if not {row["corpus"] for row in rows if row["speaker"] == name} >= set(corpora):
        raise EvalstoreError(
            f"These corpora each have a speaker {name!r}: {', '.join(corpora)}. "
            "Choose one with --corpus. If they are one person, drop each in turn."
        )
