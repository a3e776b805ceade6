"""Taking erased people out of a store, so that what is left is still right."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from evalstore.errors import counted
from evalstore.etl.corrections import overlay
from evalstore.etl.diarization import annotations
from evalstore.etl.erasure import finding, lists, own, person, texts
from evalstore.etl.erasure.finding import Found
from evalstore.etl.erasure.incoming import file_ids, turn_label
from evalstore.etl.erasure.marks import Erased, store_marks, stored_marks
from evalstore.etl.erasure.mentions import is_anonymous, is_generic, words_of
from evalstore.progress import log
from evalstore.schema import lineage, removal
from evalstore.schema.connections import Connection
from evalstore.schema.contents import contents
from evalstore.schema.database import Database
from evalstore.schema.names import known
from evalstore.schema.relations import tables_with
from evalstore.schema.rows import column, fetch, registered


def erase(
    db: Database, asked: removal.Removal, before_saving: Callable[[Connection], None]
) -> list[str]:
    """``drop speaker``, all or nothing. Returns the runs that went too."""

    def look(con: Connection) -> tuple[Erased, Found]:
        erased = Erased(con, [*stored_marks(con), *person.marks_of(con, asked.name, asked.corpus)])
        found = finding.find(con, erased)
        asked.allow(found.runs)
        return erased, found

    # A refusal should not wait for a copy of the file.
    with db.read() as con:
        seen, state = look(con), db.state()
        own.refuse_definitions(con, seen[0], db.catalog.own)

    def carry_out(con: Connection) -> tuple[list[str], list[str]]:
        erased, found = seen if db.state() == state else look(con)
        own.erase_rows(con, erased, found)
        _tell(found)
        sweep(con, erased, found)
        store_marks(con, {*erased.marks} - {*stored_marks(con)})
        before_saving(con)
        _tell_of_namesakes(con, erased, asked.name)
        return found.runs, texts.still_named(con, erased, asked.name)

    runs, columns = db.rewrite(carry_out)
    if columns:
        log.warning(
            "The name is also a part of other people's paths or labels, or of the name of a "
            "corpus, model or condition, and stands in: %s. Rename those files and ingest them "
            "again, or drop what has the name.",
            ", ".join(columns),
        )
    return runs


def sweep(con: Connection, erased: Erased, found: Found) -> None:
    for run in found.runs:
        lineage.delete_run(con, run)
    _unenrol(con, erased)
    _remove_speech(con, erased, found)
    for kind, names in (("condition", found.conditions), ("corpus", found.corpora)):
        for name in names:
            removal.Removal(kind, name).carry_out(con)
    for name in sorted({*found.sides, *texts.mentions_in_labels(con, erased)}):
        [count] = column(con, "select count(*) from trial_sides where trial_list = $n", n=name)
        lists.shrink(con, erased, name, found.sides.get(name, np.zeros(count, bool)))
    _rename_turns(con, erased)
    texts.scrub(con, erased)


def _tell(found: Found) -> None:
    """What goes beyond the person's own rows, by the names that things have before the drop."""
    if others := len(found.speech.alongside):
        log.warning(
            "Also removing %s of other speakers, whose files or source have the name.",
            counted(others, "segment"),
        )
    for sentence, names in (
        ("Their speech is in these corpora: %s.", sorted({key[0] for key in found.segments})),
        ("Nothing is left of these corpora, which go too: %s.", found.corpora),
        ("These conditions mix in their voice, and go with their vectors: %s.", found.conditions),
        ("These lists lose their trials, with the scores of those: %s.", list(found.sides)),
    ):
        if names:
            log.info(sentence, ", ".join(names))


def _tell_of_namesakes(con: Connection, erased: Erased, name: str) -> None:
    """Labels that were taken for other people's, of which the user knows better."""
    drop_it = "If it is the same person, drop that one too."
    if is_generic(name):
        log.info("This label can mean other things, so file ids and others' paths are unchanged.")
    if corpora := person.corpora_with(con, name):
        sentence = (
            "The speaker of that name in %s is taken for somebody else, so the name stays. %s"
        )
        log.warning(sentence, ", ".join(corpora), drop_it)
    if is_anonymous(name) and (turns := person.anonymous_turns(con, name)):
        sentence = "The label stays in %s, where it is taken for somebody else, such as %s. %s"
        log.warning(sentence, counted(len(turns), "recording"), turns[0], drop_it)
    labels = Erased(con).other_labels - {name} if erased.other_labels else set()
    if alike := sorted(each for each in labels if set(words_of(name)) <= set(words_of(each))):
        sentence = "A label that has the name in it is taken for somebody else, and stays: %s. %s"
        log.warning(sentence, ", ".join(alike[:10] + ["..."] * (len(alike) > 10)), drop_it)


def _remove_speech(con: Connection, erased: Erased, found: Found) -> None:
    keys = [pa.array([key[at] for key in found.segments], pa.string()) for at in (0, 1)]
    theirs = "(corpus, {}) in (select corpus, name from gone)"
    with registered(con, "gone", pa.table(keys, ["corpus", "name"])):
        sql = f"select distinct corpus, speaker from segments where {theirs.format('name')}"
        touched = con.execute(sql).fetchall()
        for table, field in (
            ("corrections", "segment"),
            ("original_segments", "name"),
            ("segments", "name"),
        ):
            con.execute(f"delete from {table} where {theirs.format(field)}")
    for name, held in contents(con).items():
        if "window_id" in held.columns and "run" not in held.columns:
            sql = f"delete from {name} where window_id in (select unnest(?::bigint[]))"
            con.execute(sql, [found.window_ids])
    _forget_corrections(con, erased)
    for row in finding.skipped_rows(con, erased):
        con.execute(
            "delete from skipped_rows where (corpus, source, line, reason, speaker) is not "
            "distinct from ($corpus, $source, $line::integer, $reason, $speaker::text)",
            row,
        )
    removal.forget_unused_recordings(con)
    # Somebody else has lost segments, and may have room for other windows.
    left = set(con.execute("select distinct corpus, speaker from segments").fetchall())
    for corpus in sorted({corpus for corpus, _ in left.intersection(touched)}):
        overlay.follow(con, corpus)


def _forget_corrections(con: Connection, erased: Erased) -> None:
    """A segment that a correction took from them stays with its corrected speaker."""
    for row in fetch(con, "from corrections"):
        labels = filter(None, (row["speaker"], row["other_speaker"]))
        span = (row[key] for key in ("recording", "channel", "start_s", "end_s"))
        if any(erased.name(label, row["corpus"]) for label in labels) or erased.audio(*span):
            con.execute("delete from corrections where number = ?", [row["number"]])
    kept = 0
    for corpus, label in con.execute(
        "select distinct corpus, speaker from original_segments"
    ).fetchall():
        if erased.name(label, corpus):
            sql = "delete from original_segments where corpus = $corpus and speaker = $label"
            kept += column(con, sql, corpus=corpus, label=label)[0]
    if kept:
        log.warning(
            "Kept, with the corrected speaker: %s that the source gives to this one. Change the "
            "source too, or the next ingest leaves them out.",
            counted(kept, "segment"),
        )


def _unenrol(con: Connection, erased: Erased) -> None:
    """By name, and where their clips are enrolled under another."""
    rows = fetch(con, "select distinct * exclude (vector) from enrolments")
    clips = erased.ids([row["clip"] for row in rows])
    theirs = [
        row
        for row in rows
        if erased.name(row["speaker"])
        or erased.audio(row["samples_sha256"])
        or any(mark.start_s is None for mark in erased.find("audio", row["audio_sha256"] or ""))
        or ("/" in row["clip"] and row["clip"] in clips)
    ]
    for key in {(row["gallery"], row["speaker"], row["clip"]) for row in theirs}:
        con.execute("delete from enrolments where gallery = ? and speaker = ? and clip = ?", key)
    for clip in {row["clip"] for row in rows if erased.mentioned(row["clip"])}:
        con.execute("update enrolments set clip = ? where clip = ?", [erased.scrubbed(clip), clip])
    if theirs:
        con.execute("delete from galleries where gallery not in (select gallery from enrolments)")
        log.info(
            "Removed from these galleries: %s.",
            ", ".join(sorted({row["gallery"] for row in theirs})),
        )


def _rename_turns(con: Connection, erased: Erased) -> None:
    """Stand-ins change no error rate, so runs stay. New file ids are resampled in another order."""
    changed = set()
    for table, field in (
        ("turns", "speaker"),
        ("diarization_turns", "speaker"),
        ("diarization_turns", "mapped_to"),
    ):
        sql = f"select distinct rttm, file_id, {field} from {table} where {field} is not null"
        for name, file_id, label in con.execute(sql).fetchall():
            if (new := turn_label(erased, file_id, label)) != label:
                changed.add(name)
                con.execute(
                    f"update {table} set {field} = ? "
                    f"where rttm = ? and file_id = ? and {field} = ?",
                    [new, name, file_id, label],
                )
    for name in changed.intersection(known(con, "rttm")):
        before, now = annotations.hash_again(con, "rttm", name)
        sql = "update run_inputs set digest = ? where rttm = ? and digest = ?"
        con.execute(sql, [now, name, before])
    for row in fetch(con, "select distinct path, audio_sha256 from rttm_files where path not null"):
        if annotations.is_their_file(erased, row):
            con.execute("update rttm_files set path = null where path = ?", [row["path"]])
    holders = tables_with("file_id")
    every = column(con, " union ".join(f"select file_id from {table}" for table in holders))
    renamed = [(new, old) for old, new in file_ids(erased, every).items() if new != old]
    for table in holders:
        for pair in renamed:
            con.execute(f"update {table} set file_id = ? where file_id = ?", pair)
    for kind in ("rttm", "uem") if renamed else ():
        for name in known(con, kind):
            annotations.hash_again(con, kind, name)
