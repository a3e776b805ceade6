"""Making a stored corpus mirror its source, and saying what that changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from evalstore.errors import EvalstoreError, counted
from evalstore.etl.corpora.segments import Checked, Segment
from evalstore.etl.corrections import following, overlay
from evalstore.etl.erasure.incoming import corpus_without
from evalstore.etl.erasure.marks import Erased, same_source
from evalstore.etl.faults import printable
from evalstore.etl.lengths import DEFAULT_SECONDS, shortest_of
from evalstore.etl.names import default_name
from evalstore.etl.plans import follow_segments
from evalstore.etl.probe import Recording
from evalstore.etl.windows import Pool
from evalstore.options import flag
from evalstore.progress import log
from evalstore.schema.compacting import note_stale_bytes
from evalstore.schema.connections import Connection
from evalstore.schema.removal import forget_unused_recordings
from evalstore.schema.rows import Row, column, fetch, registered

_AUDIO = "recording, channel, start_s, end_s"
_TYPES = {
    "channel": pa.int32(),
    "start_s": pa.float64(),
    "end_s": pa.float64(),
    "attributes": pa.map_(pa.string(), pa.string()),
}


@dataclass(frozen=True)
class IngestSummary:
    """What a corpus holds after an ingest, and how many of its segments that changed."""

    corpus: str
    speakers: int
    segments: int
    recordings: int
    sessions: int
    languages: int
    duration_s: float
    n_enroll: int
    n_probes: int
    fillable: dict[float, int]  # By length that embed would try, the speakers who fill those.
    skipped: int
    added: int
    removed: int
    relabelled: int
    moved: int
    is_new: bool
    changed: bool


def corpus_name(con: Connection, source: Path, name: str | None) -> str:
    """A second copy under the default name would put each speaker in a run twice."""
    known = con.execute("select corpus, source from corpora").fetchall()
    names = [corpus for corpus, origin in known if same_source(origin, printable(source))]
    return name or (names[0] if len(names) == 1 else default_name(source))


def store_corpus(
    con: Connection,
    source: Path,
    name: str | None,
    checked: Checked,
    options: Sequence[str] = (),
    *,
    relabel: bool = False,
    **marks: bool | None,
) -> IngestSummary:
    """Write only what differs, inside a write transaction.

    ``options`` names those that the labels were read with. ``marks`` are ``provisional`` and
    ``synthetic``; one that is None stays as it was.
    """
    name, origin = corpus_name(con, source, name), printable(source)
    before = next(iter(fetch(con, "from corpora where corpus = $name", name=name)), None)
    if erased := Erased(con):
        checked = corpus_without(erased, name, origin, checked)
    if before and same_source(before["source"], origin):
        origin = before["source"]
    else:
        origin = erased.source(origin)
    with registered(con, "incoming", _segment_rows(name, checked.segments)):
        changes = _changes(con, name)
        if before and before["source"] != origin and (lacking := _lacking(con, name)):
            raise EvalstoreError(
                f"The corpus {name!r} came from {before['source']}, and {source} lacks "
                f"{lacking:,} of its segments. Give this one another name with --name, "
                f"or remove the old one first with `evalstore drop`."
            )
        if before and changes["relabelled"] and not relabel:
            _protect_labels(con, before, origin, options)
        if changed := _differs(con, "source_segments", name):
            _replace_segments(con, name)
            _store_recordings(con, checked.recordings)
            follow_segments(con, name)
            _warn_of_shared_audio(con, name)
    files = [erased.source(row.place.file) for row in checked.bad]
    skipped = {
        "corpus": pa.repeat(name, len(checked.bad)),
        "source": pa.array(files, pa.string()),
        "line": pa.array([row.place.number for row in checked.bad], pa.int32()),
        "reason": pa.array([printable(row.cause) for row in checked.bad], pa.string()),
        "speaker": pa.array([checked.speakers.get(row.place) for row in checked.bad], pa.string()),
    }
    given = {key: mark for key, mark in marks.items() if mark is not None}
    read_from = {"corpus": name, "source": origin, "options": list(options)}
    corpus = pa.Table.from_pylist([(before or {}) | read_from | given])
    for table, rows in (("skipped_rows", pa.table(skipped)), ("corpora", corpus)):
        with registered(con, "incoming", rows):
            if _differs(con, table, name):
                _replace(con, table, name)
                changed = True
    if before and before["provisional"] and given.get("provisional") is False:
        log.info("The labels of %s now count as confirmed.", name)
    return _summary(con, name, changes | {"skipped": len(checked.bad)}, not before, changed)


def _segment_rows(name: str, segments: list[Segment]) -> pa.Table:
    columns = zip(Segment._fields, zip(*segments, strict=True), strict=True)
    arrays = {key: pa.array(values, _TYPES.get(key, pa.string())) for key, values in columns}
    return pa.table({"corpus": pa.repeat(name, len(segments)), **arrays})


def _difference(con: Connection, table: str, name: str, columns: str, *, gone: bool = False) -> int:
    """How many incoming rows are not stored or, with ``gone``, the reverse."""
    sides = [f"select {columns} from {side} where corpus = $name" for side in ("incoming", table)]
    query = " except all ".join(sides[::-1] if gone else sides)
    return int(column(con, f"select count(*) from ({query})", name=name)[0])


def _changes(con: Connection, name: str) -> dict[str, int]:
    """Segments are matched by their audio, so a renamed file is neither added nor removed."""
    added = _difference(con, "source_segments", name, _AUDIO)
    labels = f"{_AUDIO}, speaker, session, language, attributes"
    places = f"{_AUDIO}, name, path, listed_path"
    return {
        "added": added,
        "removed": _difference(con, "source_segments", name, _AUDIO, gone=True),
        "relabelled": _difference(con, "source_segments", name, labels) - added,
        "moved": _difference(con, "source_segments", name, places) - added,
    }


def _lacking(con: Connection, name: str) -> int:
    """Segments that another source would lose. It may leave out those that are excluded."""
    return _difference(con, "segments", name, _AUDIO, gone=True)


def _protect_labels(con: Connection, before: Row, origin: str, options: Sequence[str]) -> None:
    """An edited source is followed. A forgotten option or manifest would lose labels unnoticed."""
    labels = (
        "select unnest(map_keys(attributes) || [if(session is null, null, 'session'), "
        "if(language is null, null, 'language')]) as label from {} where corpus = $name"
    )
    sql = f"{labels.format('segments')} except {labels.format('incoming')} order by label"
    lost = ", ".join(filter(None, column(con, sql, name=before["corpus"])))
    if omitted := " and ".join(flag(each) for each in before["options"] if each not in options):
        fault = f"was read with {omitted}, and would get other labels without. Give that again"
    elif lost and before["source"] != origin:
        fault = f"has {lost} from {before['source']}, which {origin} lacks. Ingest that instead"
    else:
        return
    raise EvalstoreError(
        f"The corpus {before['corpus']!r} {fault}, or pass --relabel to take the new labels."
    )


def _differs(con: Connection, table: str, name: str) -> bool:
    columns = ", ".join(con.table("incoming").columns)
    return any(_difference(con, table, name, columns, gone=gone) for gone in (False, True))


def _replace(con: Connection, table: str, name: str) -> None:
    """Replace the corpus's rows of a table with the incoming ones."""
    con.execute(f"delete from {table} where corpus = $name", {"name": name})
    con.execute(f"insert into {table} by name select * from incoming")


def _replace_segments(con: Connection, name: str) -> None:
    corrections, speakers = following.carried_over(con, name), overlay.source_speakers(con, name)
    overlay.lift(con, name)
    _replace(con, "segments", name)
    # `drop speaker` could not find a name that is only in the file's old bytes.
    if speakers - set(column(con, "select distinct speaker from incoming")):
        note_stale_bytes(con)
    if corrections:
        following.lay_again(con, name, corrections, speakers)


def _store_recordings(con: Connection, recordings: list[Recording]) -> None:
    rows = pa.table({key: [getattr(r, key) for r in recordings] for key in Recording.__slots__})
    with registered(con, "probed", rows):
        con.execute(
            "insert into recordings by name "
            "select * from probed anti join recordings using (recording)"
        )
    forget_unused_recordings(con)


def _warn_of_shared_audio(con: Connection, name: str) -> None:
    for row in fetch(
        con,
        "select corpus, count(distinct recording) as shared from segments where corpus <> $name "
        "and recording in (select recording from incoming) group by corpus order by corpus",
        name=name,
    ):
        log.warning(
            "%s and %s share %s, so a run can take only one of them: choose it with --corpus.",
            name,
            row["corpus"],
            counted(row["shared"], "recording"),
        )


def _summary(
    con: Connection, name: str, changes: dict[str, int], is_new: bool, changed: bool
) -> IngestSummary:
    [totals] = fetch(
        con,
        """
        select
            count(distinct speaker) as speakers,
            count(*) as segments,
            count(distinct recording) as recordings,
            count(distinct (speaker, session)) filter (session is not null) as sessions,
            count(distinct language) as languages,
            coalesce(sum((end_s - start_s)::decimal(18, 6)), 0)::double as duration_s
        from segments
        where corpus = $name
        """,
        name=name,
    )
    pool = Pool(con, [name])
    lengths = pool.short_lengths(None, None) or DEFAULT_SECONDS
    shortest = shortest_of(lengths)
    counts = pool.counts(shortest, shortest, None, None)
    return IngestSummary(
        corpus=name,
        n_enroll=counts.n_enroll,
        n_probes=counts.n_probes,
        fillable={seconds: pool.filled(seconds, counts.total) for seconds in lengths},
        is_new=is_new,
        changed=changed,
        **(totals | changes),
    )
