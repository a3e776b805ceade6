"""Finding all that the store holds of erased people. Nothing is changed here."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.etl.erasure import lists, texts
from evalstore.etl.erasure.incoming import (
    is_named_after,
    is_their_fault,
    is_their_label,
    is_their_source,
)
from evalstore.etl.erasure.marks import Erased
from evalstore.schema.connections import Connection
from evalstore.schema.contents import Table, contents
from evalstore.schema.names import known
from evalstore.schema.rows import Row, column, fetch, registered

# Excluded segments too, each under its speaker after corrections and in its source.
SEGMENTS = """(
    select s.*, coalesce(o.speaker, s.speaker) as source_speaker
    from segments as s left join original_segments as o using (corpus, name)
    union all by name
    select * exclude (corrected_speaker, excluded) replace (corrected_speaker as speaker),
        speaker as source_speaker
    from original_segments where excluded
)"""
WINDOWS = """(
    select *, segment as name, speaker as source_speaker, null::varchar as listed_path,
        start_s + seconds as end_s
    from windows
)"""
_SPAN = ("recording", "channel", "start_s", "end_s")


@dataclass
class Speech:
    """Their segments and windows. ``alongside`` are others' segments that have to go with them."""

    segments: list[Row]
    windows: list[Row]
    alongside: list[Row]


@dataclass
class Found:
    speech: Speech
    segments: list[tuple[str, str]]  # Each with its corpus first.
    window_ids: list[int]  # Degraded ones too.
    corpora: list[str]  # Those of which nothing is left.
    conditions: list[str]
    sides: dict[str, NDArray[np.bool_]]  # By trial list, which of its sides are theirs.
    runs: list[str]


def speech(con: Connection, erased: Erased) -> Speech:
    rows, windows = (_candidates(con, erased, relation) for relation in (SEGMENTS, WINDOWS))
    source = dict(con.execute("select corpus, source from corpora").fetchall())
    relabelled = set(column(con, "select segment from corrections where kind = 'relabel'"))

    def is_tied_to_them(row: Row) -> bool:
        """A shared file that is named after them, or what only their source can have given."""
        if is_named_after(erased, row["listed_path"], source[row["corpus"]]):
            return row["listed_as_theirs"] or bool(erased.find("audio", row["recording"] or ""))
        unmoved = row["name"] not in relabelled
        return bool(row["listed_as_theirs"]) and (unmoved or erased.mentioned(row["name"]))

    return Speech(
        [row for row in rows if row["theirs"]],
        [row for row in windows if row["theirs"]],
        [row for row in rows if not row["theirs"] and is_tied_to_them(row)],
    )


def find(con: Connection, erased: Erased) -> Found:
    spoken = speech(con, erased)
    gone = [*spoken.segments, *spoken.alongside]
    names = {key: [row[key] for row in gone] for key in ("corpus", "name", "recording")}
    sources = fetch(con, "from condition_sources")
    conditions = sorted({row["condition"] for row in sources if is_their_source(erased, row)})
    with registered(con, "gone", pa.table(names, pa.schema(dict.fromkeys(names, pa.string())))):
        window_ids = [row["window_id"] for row in spoken.windows] + column(
            con,
            "select window_id from windows as w semi join gone as g on w.corpus = g.corpus "
            "and w.segment = g.name and w.recording is not distinct from g.recording",
        )
        corpora = column(
            con,
            "select corpus from gone except "
            "select corpus from source_segments anti join gone using (corpus, name) except "
            "select corpus from windows where window_id not in (select unnest($ids::bigint[]))",
            ids=window_ids,
        )
        window_ids += column(
            con,
            "select window_id from degraded_windows "
            "where clean_id in (select unnest($ids::bigint[]))",
            ids=window_ids,
        )
        runs = set(_runs_that_hold(con, erased, window_ids))
    every = {name: lists.stored_sides(con, erased, name)[1] for name in known(con, "trials")}
    sides = {name: theirs for name, theirs in every.items() if theirs.any()}
    for field, things in (("trial_list", sides), ("condition", conditions), ("corpus", corpora)):
        sql = f"select run from run_inputs where list_contains($things::text[], {field})"
        runs.update(column(con, sql, things=list(things)))
    for row in fetch(con, "select run, settings from runs"):
        if not texts.can_scrub_filter(erased, json.loads(row["settings"]).get("where")):
            runs.add(row["run"])
    keys = [(row["corpus"], row["name"]) for row in gone]
    return Found(
        spoken, keys, sorted(set(window_ids)), sorted(corpora), conditions, sides, sorted(runs)
    )


def skipped_rows(con: Connection, erased: Erased) -> list[Row]:
    fields = ("corpus", "speaker", "source", "line", "reason")
    return [
        row
        for row in fetch(con, "from skipped_rows")
        if is_their_fault(erased, *(row[key] for key in fields))
    ]


def corpus_column(table: Table, field: str) -> str | None:
    """The column with the corpus of a speaker or segment: other_corpus for other_speaker."""
    choices = (f"{field.partition('_')[0]}_corpus", "corpus")
    return next((each for each in choices if each in table.columns), None)


def _candidates(con: Connection, erased: Erased, relation: str) -> list[Row]:
    """Rows with a label, recording or id of theirs, marked ``theirs`` and ``listed_as_theirs``."""
    bare = "speaker[length(session) + 2 :]"
    every = f"select distinct unnest([speaker, source_speaker, {bare}]) from {relation}"
    labels = [*erased.marked(con, "name", every), *erased.stand_in_labels]
    recordings = erased.marked(con, "audio", f"select recording from {relation}")
    ids = set()
    sql = (
        "select corpus, list(name), coalesce(list(name) filter (name = speaker), []) "
        f"from {relation} where recording is null group by corpus"
    )
    for corpus, names, unlabelled in con.execute(sql).fetchall():
        own = erased.own_ids(names, set(unlabelled), [corpus]) | erased.named_ids(unlabelled)
        ids |= {(corpus, key) for key in own}
    rows = fetch(
        con,
        f"from {relation} where list_has_any([speaker, source_speaker, {bare}], $labels::text[]) "
        "or recording in (select unnest($recordings::text[])) "
        "or name in (select unnest($ids::text[]))",
        labels=labels,
        recordings=recordings,
        ids=[key for _, key in ids],
    )
    for row in rows:
        now, listed = (
            is_their_label(erased, row[field], row["session"], row["corpus"])
            for field in ("speaker", "source_speaker")
        )
        heard = erased.audio(*(row[key] for key in _SPAN))
        row["theirs"] = now or heard or (row["corpus"], row["name"]) in ids
        row["listed_as_theirs"] = listed
    return rows


def _runs_that_hold(con: Connection, erased: Erased, window_ids: list[int]) -> Iterator[str]:
    """By each column of a run's tables that holds a corpus's speakers, segments or windows."""
    for table in contents(con).values():
        if "run" not in table.columns:
            continue
        for field, kind in table.columns.items():
            corpus, rows = corpus_column(table, field), f"from {table.name} as t"
            if kind == "window":
                sql = f"select distinct run {rows} where {field} in (select unnest($ids::bigint[]))"
                yield from column(con, sql, ids=window_ids)
            elif kind == "segment" and corpus:
                same = f"gone.corpus = t.{corpus} and gone.name = t.{field}"
                yield from column(con, f"select distinct run {rows} semi join gone on {same}")
            elif kind == "speaker" and corpus:
                sql = f"select {field}, {corpus}, list(distinct run) {rows} group by all"
                for label, owner, runs in con.execute(sql).fetchall():
                    yield from runs if label and owner and erased.name(label, owner) else ()
