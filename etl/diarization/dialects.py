"""Turns as other tools save them: STM, TextGrid, Audacity labels, tables and WhisperX JSON."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from evalstore.errors import EvalstoreError, counted
from evalstore.etl.diarization.files import one_word
from evalstore.etl.faults import BadRow, Place, RowError, noting, printable
from evalstore.etl.files import AUDIO_SUFFIXES
from evalstore.etl.tables.columns import SEGMENT_HEADERS, Columns, bare, column_name
from evalstore.etl.tables.grids import Table, cell_text
from evalstore.etl.tables.reading import read_table
from evalstore.etl.text import read_lines
from evalstore.progress import log

_STM = "Write each turn on a line as: file 1 speaker start end words"
_AUDACITY = "Write each turn on a line as: start end speaker"
_NO_SPEAKERS = ("inter_segment_gap", "intersegment_gap", "excluded_region")
_UNSCORED = "ignore_time_segment_in_scoring"
# WhisperX writes the speaker before the words in its Audacity labels.
_BEFORE_WORDS = re.compile(r"\[\[(.+?)\]\]")

_MILLISECONDS = ("ms", "msec", "millis", "milliseconds")
_TIMES = {
    "start": "start starttime begin begintime onset offset tmin",
    "end": "end endtime stop stoptime offset tmax",
    "duration": "duration dur",
}
HEADERS = {
    "file": f"fileid recording recordingid uri {SEGMENT_HEADERS['path']} meeting meetingid "
    f"{SEGMENT_HEADERS['session']}",
    "speaker": f"{SEGMENT_HEADERS['speaker']} label",
} | {
    field: " ".join(
        name + unit
        for name in names.split()
        for unit in ("", "s", "sec", "secs", "seconds", *_MILLISECONDS)
    )
    for field, names in _TIMES.items()
}
# Where WhisperX and pyannoteAI keep the list of turns.
_LISTS = ("segments", "diarization")
_WORDS = ("text", "words", "word", "transcript", "transcription")


class Line(NamedTuple):
    """A turn as it is written. One of no length only says that the set covers its recording."""

    file_id: str
    speaker: str = ""
    start: str = "0"
    until: str = "0"
    lasts: bool = False  # Whether ``until`` is a duration, and not the end.
    units: tuple[int, int] = (1, 1)  # How many of the two times' units make a second.


class Reading(NamedTuple):
    """The options of ``ingest``, and the list to which a reader adds bad rows."""

    encoding: str | None
    columns: Columns
    sheet: str | None
    bad: list[BadRow]


Lines = Iterator[tuple[Place, Line]]


def recording_of(file: Path) -> str:
    """The file id of the one recording that a file is named after, as call.wav.json is."""
    return _without_audio_suffix(printable(Path(re.sub(r"(?i)\.gz$", "", file.name)).stem))


def stm(file: Path, reading: Reading) -> Lines:
    for number, text in read_lines(file, reading.encoding):
        fields = normalize("NFC", text).split()
        if not fields[0].startswith((";", "#")):
            with noting(reading.bad, place := Place(file, number)):
                if len(fields) < 5:
                    raise RowError(f"the line has {len(fields)} fields, not 5 or more", _STM)
                speaker, start, end = fields[2:5]
                nobody = speaker.lower() in _NO_SPEAKERS or _UNSCORED in text.lower()
                yield place, Line(fields[0]) if nobody else Line(fields[0], speaker, start, end)


def audacity(file: Path, reading: Reading) -> Lines:
    yield Place(file), Line(file_id := recording_of(file))
    for number, text in read_lines(file, reading.encoding):
        # A line that starts with a backslash has the frequencies of the label above it.
        if not text.startswith("\\"):
            with noting(reading.bad, place := Place(file, number)):
                start, end, label = [*normalize("NFC", text).split(maxsplit=2), "", ""][:3]
                if not label and start != end:
                    raise RowError("the turn has no speaker", _AUDACITY)
                named = _BEFORE_WORDS.match(label)
                yield place, Line(file_id, named[1] if named else label.strip(), start, end)


def table(file: Path, reading: Reading) -> Lines:
    """A row for each turn, in CSV, xlsx, Parquet or JSON."""
    columns = reading.columns
    found = read_table(
        file, lambda row: not columns.lacking(row, "start"), reading.encoding, reading.sheet
    )
    reading.bad.extend(found.bad)
    if (segments := _segments(found)) is not None:
        yield Place(file), Line(recording_of(file))
        if not segments:
            return
        found = _from_segments(file, segments, columns)
    given = columns.find(found.columns)
    until = "duration" if "duration" in given and "end" not in given else "end"
    fields = columns.require(file, found.columns, "start", until, "speaker")
    if segments is None and "file" not in fields and "file" not in columns.chosen:
        _require_one_recording(found, fields)
    first, second = (
        1000 if bare(fields[key]).endswith(_MILLISECONDS) else 1 for key in ("start", until)
    )
    for place, row in found.rows:
        with noting(reading.bad, place):
            for name in (fields.get("file"), fields["speaker"], fields["start"], fields[until]):
                if name and name not in row:
                    raise RowError(f"the turn has no {name}", f"Fill in the {name} column.")
            file_id = _file_id(row[fields["file"]]) if "file" in fields else recording_of(file)
            speaker = normalize("NFC", row[fields["speaker"]])
            start, end = row[fields["start"]], row[fields[until]]
            yield place, Line(file_id, speaker, start, end, until == "duration", (first, second))


def _segments(found: Table) -> list[Any] | None:
    """The list of turns in a JSON file that is one object."""
    [record] = [record for _, record in found.records] if len(found.records) == 1 else [{}]
    return next((record[key] for key in _LISTS if isinstance(record.get(key), list)), None)


def _from_segments(file: Path, segments: list[Any], columns: Columns) -> Table:
    """WhisperX gives no speaker to a segment in which its diarization heard nobody."""
    rows = [
        {column_name(k): cell_text(v) for k, v in each.items() if not isinstance(v, list | dict)}
        for each in (segment if isinstance(segment, dict) else {} for segment in segments)
    ]
    names = list(dict.fromkeys(name for row in rows for name in row))
    if (speaker := columns.find(names).get("speaker")) is None:
        raise EvalstoreError(
            f"{file} is a transcript whose segments have no speaker. Make it with WhisperX's "
            "--diarize, or name their key with --column speaker=NAME."
        )
    kept = [
        (Place(file, number, "segment"), {name: cell for name, cell in row.items() if cell})
        for number, row in enumerate(rows, 1)
        if row.get(speaker)
    ]
    if nameless := len(rows) - len(kept):
        log.warning("%s has %s with no speaker: no turns.", file, counted(nameless, "segment"))
    return Table(file, names, kept)


def _require_one_recording(found: Table, fields: Mapping[str, str]) -> None:
    """A column of a few repeated values may name recordings, whose turns must not be mixed."""
    for name in found.columns:
        values = {row.get(name) for _, row in found.rows} - {None}
        repeats = 1 < len(values) < sum(name in row for _, row in found.rows)
        measured = any(re.fullmatch(r"-?\d*[.,]\d+", str(value)) for value in values)
        if repeats and not measured and name not in (*fields.values(), *_WORDS):
            raise EvalstoreError(
                f"{found.path} has no file column, and {name} may be one. Say so with --column "
                f"file={name}, or give --column file= if all turns are of one recording."
            )


def _file_id(cell: str) -> str:
    """The path of an audio file gives the id that the file itself would have."""
    is_audio = cell.lower().endswith(AUDIO_SUFFIXES)
    return _without_audio_suffix(re.split(r"[/\\]", cell)[-1] if is_audio else cell)


def _without_audio_suffix(name: str) -> str:
    return one_word(name.rpartition(".")[0] if name.lower().endswith(AUDIO_SUFFIXES) else name)
