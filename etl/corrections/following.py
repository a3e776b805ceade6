"""Carrying corrections over to a source that has changed, and telling what became of them.

Both steps read the new source's rows as the relation ``incoming``.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evalstore.errors import counted
from evalstore.etl.corrections import overlay
from evalstore.etl.corrections.rules import AUDIO, People, audio_of, describe
from evalstore.etl.outputs.escaping import plain
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch

_SHOWN = 10
_BECAME = {
    "applied": "applies again",
    "in source": "is not needed now, as the source has made the same change",
    "covered": "is not needed now, as other corrections cover it",
    "gone": "is not applied, as the source no longer has what it names",
    "other audio": "is not applied, as that name is now other audio. Listen to it again",
}


def carried_over(con: Connection, corpus: str) -> list[Row]:
    """The corrections under the new source's names. Call it while the old source is stored."""
    if not (rows := overlay.stored(con, corpus)):
        return []
    segments = _renamed_segments(con, corpus, rows)
    became = _new_labels(con, corpus)
    present = set(column(con, "select distinct speaker from incoming"))
    named = {row[field] for row in rows for field in ("speaker", "other_speaker")}
    fresh = present - named - overlay.source_speakers(con, corpus)
    left = {label: now for label, now in became.items() if label in named - present}
    # Only a new label that took over one old label, and all of it, is a plain renaming.
    speakers = {
        label: min(now)
        for label, now in left.items()
        if len(now) == 1 and now <= fresh and sum(min(now) in own for own in became.values()) == 1
    }
    people = People(rows)
    for row in rows:
        if row["kind"] == "merge" and (now := left.get(row["speaker"])):
            same = all(people.same(label, row["speaker"]) for label in now)
            row["state"] = "in source" if same else row["state"]
        row["segment"] = segments.get((row["segment"], audio_of(row)), row["segment"])
        for field in ("speaker", "other_speaker"):
            row[field] = speakers.get(row[field], row[field])
    return rows


def lay_again(con: Connection, corpus: str, rows: list[Row], speakers_before: set[str]) -> None:
    """Lay what :func:`carried_over` gave over the new source, and tell what is different."""
    before = {row["number"]: row for row in overlay.stored(con, corpus)}
    listed = {(row["name"], audio_of(row)): row for row in overlay.near(con, corpus, rows)}
    given = [
        row | {"speaker": listed.get((row["segment"], audio_of(row)), row)["speaker"]}
        for row in rows
    ]
    left = speakers_before - overlay.source_speakers(con, corpus)
    laid = overlay.lay(con, corpus, given)
    lines = [
        f"Correction {now['number']} ({describe(now)}) {change}."
        for now, carried in zip(laid, rows, strict=True)
        for change in _changes(before[now["number"]], carried, now, left)
    ]
    for line in lines[:_SHOWN]:
        log.warning("%s", plain(line))
    if len(lines) > _SHOWN:
        log.warning("Likewise %s more. See `evalstore fix list`.", f"{len(lines) - _SHOWN:,}")
    applied = sum(row["state"] == "applied" for row in laid)
    log.info("Of %s, %s applied.", counted(len(laid), "correction"), f"{applied:,}")


def _changes(before: Row, carried: Row, now: Row, left: set[str]) -> Iterator[str]:
    if now["state"] != before["state"]:
        yield _BECAME[now["state"]]
    elif now["state"] == "applied" and now["kind"] in ("relabel", "merge"):
        if now["speaker"] != carried["speaker"]:
            yield f"still holds, though the source now says {now['speaker']}"
        if now["other_speaker"] in left:
            yield f"still holds, though the source no longer has {now['other_speaker']}"


def _renamed_segments(
    con: Connection, corpus: str, corrections: Sequence[Row]
) -> dict[tuple[str, tuple[object, ...]], str]:
    """The new name for an old name and its audio.

    Only a row that is new can be a renamed one: a copy that was always there is another segment.
    """
    rows = (
        f"select name, {', '.join(AUDIO)} from {{}} where corpus = $corpus "
        "and recording in (select recording from corrections where corpus = $corpus)"
    )
    old, new = (
        _names_by_audio(fetch(con, rows.format(side), corpus=corpus), "name")
        for side in ("source_segments", "incoming")
    )
    renamed: dict[tuple[str, tuple[object, ...]], str] = {}
    for audio, corrected in _names_by_audio(corrections, "segment").items():
        arrived = sorted(new[audio] - old[audio] - corrected)
        lost = sorted(old[audio] - new[audio] or corrected - new[audio])
        if len(arrived) == len(lost):
            renamed |= {(was, audio): name for was, name in zip(lost, arrived, strict=True)}
    return renamed


def _names_by_audio(rows: Sequence[Row], field: str) -> defaultdict[tuple[object, ...], set[str]]:
    names = defaultdict(set)
    for row in (row for row in rows if row["recording"]):
        names[audio_of(row)].add(row[field])
    return names


def _new_labels(con: Connection, corpus: str) -> dict[str, set[str]]:
    """For each label of the old source, those that the new one gives its audio."""
    rows = con.execute(
        "select s.speaker, list(distinct i.speaker) from source_segments as s "
        "join incoming as i using (corpus, recording, start_s, end_s) "
        "where corpus = ? and s.channel is not distinct from i.channel group by s.speaker",
        [corpus],
    ).fetchall()
    return {label: set(now) for label, now in rows}
