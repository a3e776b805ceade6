"""A table with a row per segment: plain manifests, NeMo, SpeechBrain, WeSpeaker, Common Voice."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.etl.corpora.entries import Entry, Listing
from evalstore.etl.corpora.layouts import label_by_paths
from evalstore.etl.corpora.pipes import audio_source
from evalstore.etl.faults import Place, RowError, noting
from evalstore.etl.numbers import Numbers
from evalstore.etl.paths import Resolver, tidy
from evalstore.etl.tables.columns import SEGMENT_HEADERS, Columns, bare
from evalstore.etl.tables.grids import Table
from evalstore.progress import log

_HEADERS = SEGMENT_HEADERS | {
    "start": "start starttime begin begintime onset offset wavstart",
    "end": "end endtime stop stoptime wavstop",
    "duration": "duration dur length",
    "channel": "channel",
    "gender": "gender",
}
_TIMES = ("start", "end", "duration")
_MILLISECONDS = ("ms", "msec", "millis", "milliseconds")
_UNITS = ("", "s", "sec", "secs", "seconds", *_MILLISECONDS, "sample", "samples")
_NEMO_PATHS = ("audiofilepath", "audiofilename")
_SIDES = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}
_CHANNEL = re.compile(rf"\d{{1,4}}(\.0)?|{'|'.join(_SIDES)}", re.IGNORECASE)
SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")
# What `write manifest` marks with: a column that is no field, and a row with cells in JSON.
ATTRIBUTE, QUOTED = "attribute:", "evalstore:quoted"

# For rows that hold their audio: its path, and the name that it is listed under.
Audio = Mapping[Place, tuple[Path, str]]


class ManifestColumns(Columns):
    def __init__(self, chosen: Mapping[str, str] | None) -> None:
        super().__init__(_HEADERS, chosen)

    def is_header(self, header: Sequence[str]) -> bool:
        return {"path", "speaker"} <= self.find(header).keys()

    def _headers(self, field: str, found: Mapping[str, str]) -> list[str]:
        names = super()._headers(field, found)
        # Outside NeMo, a label is as likely to be an emotion or a word.
        if field == "speaker" and bare(found.get("path", "")) in _NEMO_PATHS:
            names.append("label")
        # An offset is NeMo's start, but beside an onset it is the end.
        if field == "end" and bare(found.get("start", "")).startswith("onset"):
            names.append("offset")
        return [name + unit for name in names for unit in _UNITS] if field in _TIMES else names


def read_manifest(
    table: Table,
    columns: ManifestColumns,
    audio_root: Path | None,
    layout: str | None = None,
    *,
    audio: Audio | None = None,
    by_paths: bool = False,
) -> Listing:
    """An entry for each row. Columns that are no field become attributes.

    Without a speaker column, ``layout`` takes the speaker from the paths, as ``by_paths`` lets the
    usual layout do.
    """
    needed = ["path"] * (audio is None) + ["speaker"] * (not layout and not by_paths)
    try:
        found = columns.require(table.path, table.columns, *needed)
    except EvalstoreError as error:
        if (lacking := columns.lacking(table.columns, *needed)) == ["speaker"]:
            raise EvalstoreError(f"{error} Or take it from the paths, with --layout.") from None
        if audio or "path" not in lacking or columns.find(table.columns):
            raise
        other = "If it is no manifest, give --as trials, scores, embeddings, rttm or uem."
        raise EvalstoreError(f"{error} {other}") from None
    if layout and "speaker" in found:
        raise EvalstoreError(
            f"--layout does not apply to {table.path}, which has a speaker column. Leave it out, "
            "or pass --column speaker= to take speakers from the paths."
        )
    # A channel column of words alone, such as telephone, describes the audio and selects nothing.
    if "channel" in found and "channel" not in columns.chosen:
        cells = (row.get(found["channel"], "") for _, row in table.rows)
        if not any(map(_CHANNEL.fullmatch, cells)):
            del found["channel"]
    reader = _Rows(table, found, audio_root, audio)
    listing = Listing(bad=list(table.bad))
    for place, row in table.rows:
        with noting(listing.bad, place):
            listing.entries.append(reader.entry(place, row))
    bad, speaker = {row.place for row in listing.bad}, found.get("speaker", "")
    listing.speakers = {at: row[speaker] for at, row in table.rows if at in bad and speaker in row}
    if "speaker" not in found:
        label_by_paths(listing, table.path, layout)
        if not layout:
            log.info("Speakers and sessions come from the folders in the paths.")
    return listing


def parse_channel(cell: str) -> int:
    """A channel counted from 0, a call's side A or B, or left or right."""
    if not _CHANNEL.fullmatch(cell):
        raise RowError(
            f"the channel {cell!r} is not a number",
            "Count channels from 0. If that column is only a label, pass --column channel=",
        )
    return _SIDES[cell.lower()] if cell.isalpha() else int(float(cell))


def _unquoted(cells: dict[str, str]) -> dict[str, str]:
    try:
        return {
            name: json.loads(cell).encode().decode() if cell.startswith('"') else cell
            for name, cell in cells.items()
            if name != QUOTED
        }
    except ValueError:
        raise RowError(
            "has a cell that starts with a quote and is no JSON string",
            f"Close the quote, or empty the row's {QUOTED} cell.",
        ) from None


class _Rows:
    def __init__(
        self, table: Table, columns: dict[str, str], audio_root: Path | None, audio: Audio | None
    ) -> None:
        self._columns, self._audio = columns, audio
        self._folder = f"{tidy(str(table.path.parent))}/"
        self._used = {name for field, name in columns.items() if field != "duration"}
        names = dict.fromkeys(_HEADERS, "") | {field: bare(name) for field, name in columns.items()}
        self._is_nemo = names["path"] in _NEMO_PATHS
        self._is_speechbrain = columns.get("path") == "wav.file" or (
            (names["path"], names["end"]) == ("wav", "stop")
            and bool(names["id"])
            and (bool(names["duration"]) or names["speaker"] == "spkid")
        )
        self._in_ms = {field for field in _TIMES if names[field].endswith(_MILLISECONDS)}
        self._in_samples = {field for field in _TIMES if "sample" in names[field]}
        if self._is_speechbrain:
            self._in_samples |= {"start", "end"}
        clips = "clips" if names["speaker"] == "clientid" else ""
        self._resolver = Resolver(table.path.parent, audio_root, clips)
        times = [columns[field] for field in _TIMES if field in columns]
        cells = (row[name] for _, row in table.rows for name in times if name in row)
        self._numbers = Numbers(cells, table.delimiter)

    def entry(self, place: Place, row: dict[str, str]) -> Entry:
        cells = {field: row[name] for field, name in self._columns.items() if name in row}
        for field in ("path", "speaker"):
            if field in self._columns and field not in cells:
                raise RowError(f"has no {field}", f"Fill in the {self._columns[field]} column.")
        for field, cell in cells.items():
            if SPREADSHEET_ERROR.fullmatch(cell):
                raise RowError(f"its {field} is {cell}", "Correct the spreadsheet's formula.")
        if QUOTED in row:
            row, cells = _unquoted(row), _unquoted(cells)
        if self._audio:
            (path, listed), channel, rate = self._audio[place], None, None
        else:
            listed, channel, rate = audio_source(cells["path"])
            path = self._resolver.find(listed)
        if channel is None and "channel" in cells:
            channel = parse_channel(cells["channel"])
        times = self._times(cells)
        start, end = times.get("start"), times.get("end")
        return Entry(
            place,
            path,
            tidy(listed).removeprefix(self._folder),
            cells.get("speaker", ""),
            name=cells.get("id"),
            session=cells.get("session"),
            language=cells.get("language"),
            channel=channel,
            resampled_to=rate,
            start=start,
            end=(start or 0) + times["duration"] if "duration" in times else end,
            in_samples=self._are_samples(times),
            attributes={
                name.removeprefix(ATTRIBUTE): cell
                for name, cell in row.items()
                if name not in self._used
            }
            | {field: cell for field, cell in cells.items() if field == "gender"},
        )

    def _times(self, cells: dict[str, str]) -> dict[str, float]:
        """Those of the start, end and duration that place the segment."""
        times: dict[str, float] = {
            field: self._time(cells, field) for field in ("start", "end") if field in cells
        }
        if self._is_speechbrain:
            # SpeechBrain reads to the end of the file where the two are equal.
            if times.get("end") == times.get("start", 0):
                del times["end"]
        # Beside no start, a duration only describes the file, except that NeMo reads that much.
        elif "duration" in cells and "end" not in times and (times or self._is_nemo):
            times["duration"] = self._time(cells, "duration")
            # NeMo takes 0 for all the rest.
            if self._is_nemo and not times["duration"]:
                del times["duration"]
        return times

    def _time(self, cells: dict[str, str], field: str) -> float:
        return self._numbers.time(cells[field], field) / (1000 if field in self._in_ms else 1)

    def _are_samples(self, times: dict[str, float]) -> bool:
        if not (counted := times.keys() & self._in_samples):
            return False
        if others := times.keys() - counted:
            raise RowError(
                f"its {min(counted)} is in samples, and its {min(others)} is not",
                "Give both in one unit.",
            )
        if any(time % 1 for time in times.values()):
            raise RowError(
                "its times are read as samples, but are not whole numbers",
                "For seconds, name the columns start and end.",
            )
        return True
