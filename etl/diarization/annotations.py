"""Named sets of turns (kind rttm) and of regions to score (kind uem) in the store."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

import numpy as np
import pyarrow as pa

from evalstore.errors import EvalstoreError, counted, not_found
from evalstore.etl.diarization.formats import read_annotations
from evalstore.etl.diarization.turns import NO_TURNS, SECOND, Turns, ticks
from evalstore.etl.erasure.incoming import file_ids, turns_without
from evalstore.etl.erasure.marks import Erased, same_source
from evalstore.etl.erasure.mentions import STAND_IN
from evalstore.etl.faults import printable
from evalstore.progress import log
from evalstore.schema.compacting import note_stale_bytes
from evalstore.schema.connections import Connection
from evalstore.schema.database import Database
from evalstore.schema.rows import Row, column, fetch, insert

_ROWS = {"rttm": "turns", "uem": "uem_regions"}


@dataclass(frozen=True)
class AnnotationSummary:
    """What a set holds after an ingest. ``speakers`` counts each recording's separately."""

    kind: str
    name: str
    recordings: int
    lines: int
    speakers: int
    duration_s: float
    state: str

    def __str__(self) -> str:
        parts = [counted(self.recordings, "recording")]
        if self.kind == "rttm":
            parts += [counted(self.speakers, "speaker"), counted(self.lines, "turn")]
        else:
            parts.append(counted(self.lines, "region"))
        return (
            f"{self.kind.upper()} {self.name} ({self.state}): {', '.join(parts)}, "
            f"{self.duration_s:,.1f} s."
        )


def ingest_annotations(
    db: Database,
    source: Path,
    kind: str,
    name: str,
    *,
    encoding: str | None = None,
    column: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> AnnotationSummary:
    """Add a file or folder as a set, or bring the set up to date with it."""
    recordings = read_annotations(source, kind, encoding, column, sheet)
    with db.write(create=True) as con:
        if erased := Erased(con):
            recordings, name = turns_without(erased, recordings), erased.scrubbed(name)
            hidden = (label for turns in recordings.values() for label, _, _ in turns)
            if number := sum(bool(STAND_IN.fullmatch(label)) for label in hidden):
                log.warning(
                    "Gave a stand-in label to %s of erased speakers.", counted(number, "turn")
                )
        row = {kind: name, "source": erased.source(source.resolve()), "digest": _digest(recordings)}
        [before] = fetch(con, f"from {kind}s where {kind} = $name", name=name) or [{}]
        same = before.get("digest") == row["digest"]
        if before and not same and not same_source(before["source"], printable(source.resolve())):
            raise EvalstoreError(
                f"The {kind.upper()} set {name!r} came from {before['source'] or 'diarize'}, and "
                f"{source} differs from it. Choose another --name, or remove the old one with "
                f"`evalstore drop {kind}`."
            )
        if before and not same:
            note_stale_bytes(con)
        if not same:
            _replace(con, kind, row, recordings, [{"file_id": key} for key in recordings])
        elif before["source"]:
            con.execute(f"update {kind}s set source = ? where {kind} = ?", [row["source"], name])
    return AnnotationSummary(
        kind,
        name,
        len(recordings),
        sum(map(len, recordings.values())),
        sum(len(turns.labels) for turns in recordings.values()),
        sum(int((m.end - m.start).sum()) for m in map(Turns.merged, recordings.values())) / SECOND,
        "unchanged" if same else "updated" if before else "new",
    )


def describe(con: Connection, kind: str, name: str) -> Row:
    """The set's row in ``rttms`` or ``uems``."""
    rows = {row[kind]: row for row in fetch(con, f"from {kind}s")}
    if name not in rows:
        raise not_found(f"{kind.upper()} set", name, rows)
    return rows[name]


def load(con: Connection, kind: str, name: str) -> dict[str, Turns]:
    """Each recording that the set covers, in order of name."""
    describe(con, kind, name)
    label = "speaker" if kind == "rttm" else "''"
    grouped = con.execute(
        f"""
        with numbered as (
            select file_id, start_s, end_s, {label} as label,
                dense_rank() over (partition by file_id order by label) - 1 as number
            from {_ROWS[kind]} where {kind} = ?
        )
        select file_id, list(start_s) as starts, list(end_s) as ends, list(number) as numbers,
            list_sort(list(distinct label)) as labels
        from numbered group by file_id
        """,
        [name],
    ).fetchnumpy()
    found = {
        file_id: Turns(ticks(start), ticks(end), np.asarray(numbers, np.int64), tuple(labels))
        for file_id, start, end, numbers, labels in zip(*grouped.values(), strict=True)
    }
    if kind == "rttm":
        covered = column(con, "select file_id from rttm_files where rttm = $name", name=name)
        found = dict.fromkeys(covered, NO_TURNS) | found
    return dict(sorted(found.items()))


def covering(con: Connection, kind: str, name: str, file_ids: Collection[str]) -> dict[str, Turns]:
    """A set that must cover the recordings of some audio files."""
    found = load(con, kind, name)
    if lacking := [file_id for file_id in file_ids if file_id not in found]:
        raise EvalstoreError(
            f"The {kind.upper()} set {name!r} lacks {listed(lacking)}. It has {listed(found)}. "
            "Name each audio file after its recording, or leave it out."
        )
    return found


def listed(file_ids: Collection[str]) -> str:
    return ", ".join(sorted(file_ids)[:5]) + (", ..." if len(file_ids) > 5 else "")


def name_for_output(
    con: Connection, name: str | None, default: str, settings: Mapping[str, object]
) -> str:
    """Where diarize stores its turns. A set only ever holds what one recipe made."""
    rows = fetch(con, "select rttm, settings from rttms")
    fits = {row["rttm"]: row["settings"] == _as_json(settings) for row in rows}
    if name is None:
        names = chain([default], (f"{default}-{number}" for number in count(2)))
        return next(candidate for candidate in names if fits.get(candidate, True))
    if not fits.get(name, True):
        raise EvalstoreError(
            f"The RTTM set {name!r} exists, and was not made with these settings. Choose another "
            "--name, or remove it with `evalstore drop rttm`."
        )
    return name


def save_output(
    con: Connection,
    name: str,
    settings: Mapping[str, object],
    recordings: Mapping[str, Turns],
    files: Sequence[Row],
) -> None:
    """Add recordings to a set that diarize makes. ``files`` are their rows of ``rttm_files``."""
    earlier = fetch(con, "select * exclude (rttm) from rttm_files where rttm = $name", name=name)
    if erased := Erased(con):
        ids, recordings = file_ids(erased, recordings), turns_without(erased, recordings)
        files = [
            row
            | {"file_id": ids[row["file_id"]]}
            | ({"path": None} if is_their_file(erased, row) else {})
            for row in files
        ]
    before = load(con, "rttm", name) if earlier else {}
    if any(list(before[key]) != list(recordings[key]) for key in before.keys() & recordings.keys()):
        note_stale_bytes(con)
    every = {**before, **recordings}
    rows = {row["file_id"]: row for row in (*earlier, *files)}
    for old in earlier:
        new = rows[old["file_id"]]
        if old["audio_sha256"] != new["audio_sha256"] and old["path"] != new["path"]:
            raise EvalstoreError(
                f"The RTTM set {name!r} has a recording {old['file_id']} from {old['path']}, and "
                f"{new['path']} is another. Rename the file, or choose another --name."
            )
    row = {"rttm": name, "settings": _as_json(settings), "digest": _digest(every)}
    _replace(con, "rttm", row, every, list(rows.values()))


def is_their_file(erased: Erased, row: Row) -> bool:
    """Whether the path in a row of ``rttm_files`` leads to an erased person."""
    marks = erased.find("audio", row["audio_sha256"] or "")
    return erased.mentioned(row["path"]) or any(mark.start_s is None for mark in marks)


def hash_again(con: Connection, kind: str, name: str) -> tuple[str, str]:
    """After its rows were changed in place. Gives the digest as it was, and as it is."""
    before, now = describe(con, kind, name)["digest"], _digest(load(con, kind, name))
    con.execute(f"update {kind}s set digest = ? where {kind} = ?", [now, name])
    return before, now


def turn_rows(recordings: Mapping[str, Turns]) -> pa.Table:
    """``file_id``, ``speaker``, ``start_s`` and ``end_s`` of every turn."""
    return pa.concat_tables(
        pa.table(
            {
                "file_id": pa.repeat(file_id, len(turns)),
                "speaker": pa.array(turns.labels, pa.string()).take(turns.speaker),
                "start_s": turns.start / SECOND,
                "end_s": turns.end / SECOND,
            }
        )
        for file_id, turns in recordings.items()
    )


def _replace(
    con: Connection, kind: str, row: Row, recordings: Mapping[str, Turns], files: list[Row]
) -> None:
    tables = {f"{kind}s": pa.Table.from_pylist([row]).drop_columns(kind)}
    if kind == "rttm":
        tables |= {"turns": turn_rows(recordings), "rttm_files": pa.Table.from_pylist(files)}
    else:
        tables["uem_regions"] = turn_rows(recordings).drop_columns("speaker")
    for table, rows in tables.items():
        con.execute(f"delete from {table} where {kind} = ?", [row[kind]])
        insert(con, table, rows.append_column(kind, pa.repeat(row[kind], len(rows))))


def _digest(recordings: Mapping[str, Turns]) -> str:
    content = {file_id: sorted(turns) for file_id, turns in sorted(recordings.items())}
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _as_json(settings: Mapping[str, object]) -> str:
    return json.dumps(settings, ensure_ascii=False, sort_keys=True)
