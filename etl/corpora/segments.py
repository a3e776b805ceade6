"""Checking entries against their audio and each other, which makes them segments."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from evalstore.errors import counted
from evalstore.etl.containers import reading_order
from evalstore.etl.corpora.entries import Entry, Listing
from evalstore.etl.decoders import AudioError
from evalstore.etl.faults import BadRow, Place, RowError, noting
from evalstore.etl.lengths import GRID_RATE
from evalstore.etl.probe import Recording, probe_all
from evalstore.progress import bar, log

# A duration written with one decimal still means the whole file.
_ROUNDED_S = 0.05


class Segment(NamedTuple):
    """A row of ``segments``, less its corpus."""

    name: str
    speaker: str
    session: str | None
    language: str | None
    path: str
    listed_path: str
    recording: str
    channel: int | None
    start_s: float
    end_s: float
    attributes: tuple[tuple[str, str], ...]


Placed = tuple[Place, Segment]


@dataclass(frozen=True)
class Checked:
    """A source's good segments, their recordings, and its bad rows.

    ``speakers`` has those of bad rows, and ``left_out`` counts rows of erased speakers.
    """

    segments: list[Segment]
    recordings: list[Recording]
    bad: list[BadRow]
    speakers: dict[Place, str]
    left_out: int = 0


def check(listing: Listing) -> Checked:
    """Open every file once. The result does not depend on the order of the entries."""
    bad = list(listing.bad)
    paths = dict.fromkeys(entry.path for entry in listing.entries)
    audio = _probe_all(sorted(paths, key=reading_order))
    rows: list[Placed] = []
    for entry in listing.entries:
        with noting(bad, entry.place):
            rows.append((entry.place, _segment(entry, audio[entry.path])))
    for find in (_two_speakers, _repeated_ids):
        faults = dict(find(rows))
        bad += faults.values()
        rows = [row for index, row in enumerate(rows) if index not in faults]
    distinct = list(dict.fromkeys(segment for _, segment in rows))
    if repeats := len(rows) - len(distinct):
        log.info("Took %s only once.", counted(repeats, "repeated row"))
    _warn_of_spellings(distinct)
    found = {item.recording: item for item in audio.values() if isinstance(item, Recording)}
    used = dict.fromkeys(segment.recording for segment in distinct)
    places = {row.place for row in bad}
    given = {e.place: e.speaker for e in listing.entries if e.place in places} | listing.speakers
    speakers = {at: own for at in places if (own := _composed(given.get(at)))}
    return Checked(_named(distinct), [found[recording] for recording in used], bad, speakers)


def _warn_of_spellings(segments: Sequence[Segment]) -> None:
    """Such labels stay apart, because YouTube ids and hashes really do differ only in case."""
    for field in ("speaker", "language"):
        labels = sorted({getattr(segment, field) or "" for segment in segments})
        keys = (normalize("NFKC", label).casefold().rstrip(".") for label in labels)
        if group := next(_groups(keys), None):
            log.warning(
                "%s count as different %ss. If they are one, spell them alike and ingest again.",
                " and ".join(repr(labels[index]) for index in group),
                field,
            )


def _probe_all(paths: Sequence[Path]) -> dict[Path, Recording | AudioError]:
    results = {}
    with bar(len(paths), "Checking audio", "file") as progress:
        for path, result in zip(paths, probe_all(paths), strict=True):
            results[path] = result
            progress.update()
    return results


def _segment(entry: Entry, audio: Recording | AudioError) -> Segment:
    if isinstance(audio, AudioError):
        subject = f"{entry.listed_path} " if entry.place.number else ""
        raise RowError(subject + audio.cause, audio.remedy)
    if entry.channel is not None and not 0 <= entry.channel < audio.channels:
        raise RowError(
            f"{entry.listed_path} has no channel {entry.channel}, as it has only {audio.channels}",
            "Count channels from 0. If that column is only a label, pass --column channel=",
        )
    # Reading the file as it is would give the model a band that the listed audio lacks.
    if entry.resampled_to and entry.resampled_to < min(audio.sample_rate, GRID_RATE):
        raise RowError(
            f"{entry.listed_path} is resampled down to {entry.resampled_to:g} Hz as it is loaded",
            "Write the resampled audio to files, or list the files as they are and embed with "
            "--condition telephone.",
        )
    return Segment(
        _composed(entry.name) or "",
        _composed(entry.speaker) or entry.speaker,
        _composed(entry.session),
        _composed(entry.language),
        str(entry.path),
        normalize("NFC", entry.listed_path),
        audio.recording,
        entry.channel if audio.channels > 1 else None,
        *_span(entry, audio),
        tuple(sorted((key, normalize("NFC", value)) for key, value in entry.attributes.items())),
    )


def _composed(label: str | None) -> str | None:
    """Invisible padding, or the decomposed letters of macOS, would make two labels of one."""
    return normalize("NFC", label or "").strip("\0\u200b") or None


def _span(entry: Entry, audio: Recording) -> tuple[float, float]:
    per_second = audio.sample_rate if entry.in_samples else 1
    length = audio.duration_s
    start = round((entry.start or 0) / per_second, 9)
    end = length if entry.end is None else round(entry.end / per_second, 9)
    if entry.start is None and abs(end - length) <= _ROUNDED_S:
        end = length
    remedy = "Correct the times, which count from the start of the file."
    if start >= length or end > length + entry.overshoot_s:
        span = f"{start:g} to {end:g} s"
        raise RowError(f"{span} runs past the end of {entry.listed_path} at {length:g} s", remedy)
    if not 0 <= start < end:
        raise RowError(f"{start:g} to {end:g} s is no stretch of time", remedy)
    return start, min(end, length)


def _groups(keys: Iterable[str]) -> Iterator[list[int]]:
    """The indices of each key that occurs more than once."""
    indices = defaultdict(list)
    for index, key in enumerate(keys):
        indices[key].append(index)
    return (group for key, group in indices.items() if key and len(group) > 1)


def _two_speakers(rows: Sequence[Placed]) -> Iterator[tuple[int, BadRow]]:
    """Both rows of every overlap, since nothing tells which label is the wrong one."""
    remedy = "Audio can belong to one speaker only: correct the label or the times, or remove it."
    for group in _groups(segment.recording for _, segment in rows):
        if len({rows[index][1].speaker for index in group}) == 1:
            continue
        sounding: list[int] = []
        told = set()
        for index in sorted(group, key=lambda i: rows[i][1].start_s):
            new = rows[index][1]
            start = round(new.start_s * GRID_RATE)
            sounding = [i for i in sounding if round(rows[i][1].end_s * GRID_RATE) > start]
            for other in (i for i in sounding if _clash(rows[i][1], new)):
                for own, (place, rival) in ((index, rows[other]), (other, rows[index])):
                    if own not in told:
                        told.add(own)
                        cause = (
                            f"this audio of speaker {rows[own][1].speaker} is also "
                            f"speaker {rival.speaker}'s in {place}"
                        )
                        yield own, BadRow(rows[own][0], cause, remedy)
            sounding.append(index)


def _clash(a: Segment, b: Segment) -> bool:
    return a.speaker != b.speaker and (a.channel == b.channel or None in (a.channel, b.channel))


def _repeated_ids(rows: Sequence[Placed]) -> Iterator[tuple[int, BadRow]]:
    remedy = "Give each row its own id. If that column is no segment id, pass --column id="
    for group in _groups(segment.name for _, segment in rows):
        if len({rows[index][1] for index in group}) > 1:
            for index in group:
                place, segment = rows[index]
                other = rows[group[index == group[0]]][0]
                where = f"{other.unit} {other.number}" if other.file == place.file else other
                cause = f"the id {segment.name} is also that of {where}"
                yield index, BadRow(place, cause, remedy)


def _named(segments: list[Segment]) -> list[Segment]:
    """Name segments that have no id by their path, and by their span where they share a file."""
    shared = Counter(segment.name or segment.listed_path for segment in segments)
    taken = Counter(segment.name for segment in segments)
    named = []
    for segment in sorted(segments, key=repr):
        if not segment.name:
            name = segment.listed_path
            if shared[name] > 1:
                name += "" if segment.channel is None else f":{segment.channel}"
                name += f"@{segment.start_s:.10g}-{segment.end_s:.10g}"
            taken[name] += 1
            segment = segment._replace(name=name if taken[name] == 1 else f"{name}#{taken[name]}")
        named.append(segment)
    return named
