"""Files of turns and regions. As in dscore and pyannote, the channel field is not used."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from unicodedata import normalize

from evalstore.errors import EvalstoreError
from evalstore.etl import formats
from evalstore.etl.diarization import dialects
from evalstore.etl.diarization.dialects import Line, Lines, Reading
from evalstore.etl.diarization.files import one_word
from evalstore.etl.diarization.textgrid import textgrid
from evalstore.etl.diarization.turns import Turns
from evalstore.etl.faults import BadRow, BadRowsError, Place, RowError, noting, printable, some
from evalstore.etl.files import files_at
from evalstore.etl.numbers import Numbers
from evalstore.etl.tables.columns import Columns
from evalstore.etl.text import plain_suffix, read_lines
from evalstore.progress import log

Reader = Callable[[Path, Reading], Lines]

# The types of NIST's RT-09 evaluation plan that say nothing of who speaks when.
_OTHER_TYPES = {
    *("SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH"),
    *("FILLER", "EDIT", "IP", "SU", "CB", "A/P"),
}
_BLANK = re.compile(r"<?NA>?", re.IGNORECASE)
_CONFIDENCE = re.compile(r"[-+]?(\d*[.,]\d+(e[-+]?\d+)?|[01])|nan", re.IGNORECASE)
_NUMBERED = re.compile(r"(speaker|spk) \d+", re.IGNORECASE)
# Times in samples or milliseconds soon pass this, and no recording does.
_LONGEST_S = 1e6
_RTTM = "Write each turn on a line as: SPEAKER file 1 onset duration <NA> <NA> speaker <NA> <NA>"
_UEM = "Write each region on a line as: file 1 start end"
_TIMES = "Give times in seconds from the start of the recording."
_TIME = re.compile(r"[-+]?[\d:.,]*\d(e[-+]?\d+)?")

# Of several files that are named after one recording, the first of these is read.
_READERS: dict[str, Reader] = {
    ".stm": dialects.stm,
    ".textgrid": textgrid,
    **dict.fromkeys((".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".parquet"), dialects.table),
    **dict.fromkeys((".aud", ".lab", ".txt"), dialects.audacity),
}
_AS_TABLE = "Save its turns as CSV, with the columns file, start, end and speaker."
_UNREAD = {
    ".eaf": ("an ELAN file", "Export it from ELAN as a Praat TextGrid."),
    ".trs": ("a Transcriber file", "Export it from Transcriber as STM."),
    ".cha": ("a CHAT transcript", "Convert it to a TextGrid with CLAN's chat2praat."),
    ".ctm": ("a CTM file, which has words and no speakers", "Give the RTTM or STM beside it."),
    ".xml": ("XML", _AS_TABLE),
    ".mdtm": ("an MDTM file", _AS_TABLE),
    **dict.fromkeys((".srt", ".vtt"), ("a file of subtitles", f"{_AS_TABLE} Or give its JSON.")),
}


def read_annotations(
    path: Path,
    kind: str,
    encoding: str | None = None,
    column: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> dict[str, Turns]:
    """The turns or regions of each recording in a file or folder."""
    bad: list[BadRow] = []
    found: dict[str, Turns] = {}
    origin: dict[str, Path] = {}
    reading = Reading(encoding, Columns(dialects.HEADERS, column), sheet, bad)
    readers = _readers(path, reading) if kind == "rttm" else dict.fromkeys(files_at(path, [".uem"]))
    for file, reader in readers.items():
        lines = (reader or partial(_nist_lines, kind))(file, reading)
        for file_id, turns in _turns(lines, bad).items():
            first = origin.setdefault(file_id, file)
            if found.setdefault(file_id, turns) is not turns and [*found[file_id]] != [*turns]:
                cause = f"{first} also describes {file_id}, and differently"
                remedy = "Ingest each version under a name of its own, or join parts into one file."
                bad.append(BadRow(Place(file), cause, remedy))
    if bad:
        raise BadRowsError(bad)
    if not any(found.values()):
        what, remedy = ("SPEAKER turn", _RTTM) if kind == "rttm" else ("region", _UEM)
        if any(readers.values()):
            what, remedy = "turn", "Check the file."
        raise EvalstoreError(f"{path} holds no {what}. {remedy}")
    return found


def rttm_text(recordings: Mapping[str, Turns]) -> str:
    return "".join(
        f"SPEAKER {file_id} 1 {start:.3f} {end - start:.3f} <NA> <NA> {one_word(label)} <NA> <NA>\n"
        for file_id, turns in recordings.items()
        for label, start, end in turns
    )


def _readers(path: Path, reading: Reading) -> dict[Path, Reader | None]:
    """The files to read, each with its reader, or with None if it is RTTM.

    A folder with RTTM files gives only those, as other results often lie beside them.
    """
    order = [".rttm", *_READERS]
    files = files_at(path, order)
    if not path.is_dir():
        return {path: _reader(path, reading)}
    chosen: dict[Path, Reader | None] = {f: None for f in files if plain_suffix(f) == ".rttm"}
    has_rttm, others = bool(chosen), []
    taken = {(file.parent, dialects.recording_of(file)) for file in chosen}
    for file in sorted(files, key=lambda file: order.index(plain_suffix(file))):
        if (recording := (file.parent, dialects.recording_of(file))) not in taken:
            reader = None if has_rttm else _reader(file, reading)
            # Other text is a note or a transcript.
            if reader is _READERS[plain_suffix(file)]:
                chosen[file] = reader
                taken.add(recording)
            else:
                others.append(printable(file.relative_to(path)))
    if others:
        why = "the folder has RTTM files" if has_rttm else "they are no Audacity labels"
        log.warning("Passed over %s, as %s.", some(others, "file"), why)
    return chosen


def _reader(file: Path, reading: Reading) -> Reader | None:
    """By the file's ending, except that RTTM is read under any name."""
    suffix, start = plain_suffix(file), ""
    with suppress(LookupError):
        start = formats.head(file).decode(reading.encoding or "utf-8", "replace").lstrip("\ufeff")
    rows = (line.split() for line in start.splitlines() if not line.startswith((";", "#")))
    first = next(filter(None, rows), [""])
    times = [bool(_TIME.fullmatch(word)) for word in first]
    if suffix == ".rttm" or (first[0].upper() in ("SPEAKER", *_OTHER_TYPES) and any(times)):
        return None
    if suffix in _UNREAD:
        raise formats.unread(file, *_UNREAD[suffix])
    reader = _READERS.get(suffix)
    if reader in (None, dialects.audacity) and first[0]:
        return dialects.audacity if times[0] else dialects.table
    return reader


def _nist_lines(kind: str, file: Path, reading: Reading) -> Lines:
    split = _rttm_line if kind == "rttm" else _uem_line
    for number, text in read_lines(file, reading.encoding):
        fields = normalize("NFC", text).partition(";;")[0].split()
        if fields and not fields[0].startswith(("#", ";")):
            with noting(reading.bad, Place(file, number)):
                yield Place(file, number), split(fields)


def _turns(of_file: Lines, bad: list[BadRow]) -> dict[str, Turns]:
    lines = list(of_file)
    numbers = Numbers({cell for _, line in lines for cell in (line.start, line.until)})
    rows: dict[str, list[tuple[str, float, float]]] = defaultdict(list)
    for place, line in lines:
        with noting(bad, place):
            start, end = _span(line, numbers)
            # A line with no duration still says that the set covers its recording.
            rows[line.file_id] += [(line.speaker, start, end)] if end > start else []
    return {file_id: Turns.of(turns) for file_id, turns in rows.items()}


def _span(line: Line, numbers: Numbers) -> tuple[float, float]:
    start = numbers.time(line.start, "start") / line.units[0]
    until = numbers.time(line.until, "duration" if line.lasts else "end") / line.units[1]
    end = start + until if line.lasts else until
    start, end = round(start, 6), round(end, 6)
    if not 0 <= start <= end <= _LONGEST_S:
        raise RowError(f"{start:g} to {end:g} s is no stretch of a recording", _TIMES)
    return start, end


def _rttm_line(fields: list[str]) -> Line:
    if fields[0].upper() in _OTHER_TYPES and len(fields) > 1:
        return Line(fields[1])
    if fields[0].upper() != "SPEAKER":
        raise RowError(f"{fields[0][:40]!r} is no type of RTTM line", _RTTM)
    if len(fields) < 8:
        raise RowError(f"the line has {len(fields)} fields, and the speaker is the eighth", _RTTM)
    # Tools write names with spaces as they are, so the two blanks before the speaker are the guide.
    blank = [bool(_BLANK.fullmatch(field)) for field in fields]
    at = next((i for i in range(5, len(fields) - 2) if blank[i] and blank[i + 1]), 5)
    # The 1 of "Speaker 1" would pass for a confidence.
    after = at + (4 if _NUMBERED.fullmatch(" ".join(fields[at + 2 : at + 4])) else 3)
    name, rest = fields[at + 2 : after], fields[after:]
    stripped = 0
    while rest and stripped < 2 and (_BLANK.fullmatch(rest[-1]) or _CONFIDENCE.fullmatch(rest[-1])):
        rest.pop()
        stripped += 1
    if name[0].upper() == "<NA>":
        raise RowError("the turn has no speaker", _RTTM)
    if rest and (stripped < 2 or any("<NA>" in field.upper() for field in rest)):
        raise RowError(f"it is unclear where the speaker {' '.join(name + rest)!r} ends", _RTTM)
    file_id = "_".join(fields[1 : at - 3])
    return Line(file_id, " ".join(name + rest), fields[at - 2], fields[at - 1], lasts=True)


def _uem_line(fields: list[str]) -> Line:
    if fields[0].upper() in ("SPEAKER", "SPKR-INFO") and len(fields) > 7:
        raise RowError("this is an RTTM line", "Ingest turns with --as rttm.")
    # Further fields can only be a name with spaces, which a second region on the line is not.
    if len(fields) < 4 or any(re.match(r"\d+[.,]\d", field) for field in fields[2:-2]):
        raise RowError(f"the line has {len(fields)} fields, not 4", _UEM)
    return Line("_".join(fields[:-3]), "", fields[-2], fields[-1])
