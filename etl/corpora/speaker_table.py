"""Joining a table with a row per speaker, such as vox1_meta.csv, onto a corpus."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol
from unicodedata import normalize

from evalstore.errors import EvalstoreError
from evalstore.etl.corpora.speaker_dialects import read_dialect
from evalstore.etl.faults import BadRow, some
from evalstore.etl.labels import sex_as_gender
from evalstore.etl.tables.columns import SEGMENT_HEADERS, Columns, column_name
from evalstore.etl.tables.grids import Table, from_grid
from evalstore.etl.tables.reading import NOT_DELIMITED, read_table
from evalstore.etl.text import plain_suffix, read_lines, read_text
from evalstore.progress import log

_COLUMNS = Columns(SEGMENT_HEADERS)
# pandas writes the id 71 as 71.0 once its column has had a gap.
_AS_FLOAT = re.compile(r"(\d+)[.,]0{1,2}")


class Spoken(Protocol):
    speaker: str
    language: str | None
    attributes: dict[str, str]


def join_speakers(entries: Sequence[Spoken], path: Path, encoding: str | None) -> list[BadRow]:
    """Add the table's columns to each entry's attributes and language. Its own values stay.

    Returns the table's bad rows, whose speakers get nothing.
    """
    speakers = {normalize("NFC", entry.speaker) for entry in entries}
    if "" in speakers:
        raise EvalstoreError(f"There are no speaker labels to join {path} on. Give --utt2spk too.")
    table = _read(path, encoding, speakers)
    sex_as_gender(row for _, row in table.rows)
    spellings = _spellings(table, speakers)
    key = _key_column(table, speakers, spellings)
    rows: dict[str, dict[str, str]] = {}
    bad, clashing = list(table.bad), set()
    for place, row in table.rows:
        speaker = spellings.get(row.pop(key, ""))
        if speaker and rows.setdefault(speaker, row) != row:
            clashing.add(speaker)
            cause = f"the speaker {speaker} has other values further up"
            bad.append(BadRow(place, cause, "Keep one row for each speaker."))
    if missing := sorted(speakers - rows.keys()):
        log.warning("%s has no row for %s.", path, some(missing, "speaker"))
    language = _COLUMNS.find(table.columns).get("language", "")
    for entry in entries:
        if (speaker := normalize("NFC", entry.speaker)) not in clashing:
            row = dict(rows.get(speaker, {}))
            spoken = row.pop(language, None)
            entry.language = entry.language or spoken
            entry.attributes = row | entry.attributes
    return bad


def _read(path: Path, encoding: str | None, speakers: set[str]) -> Table:
    text = "" if plain_suffix(path) in NOT_DELIMITED else read_text(path, encoding)
    table = read_dialect(path, text, speakers) or read_table(path, _is_header, encoding)
    if text and len(table.columns) == 1 and " " in table.columns[0]:
        grid = [(number, line.split()) for number, line in read_lines(path, encoding)]
        return from_grid(path, grid, 0, "line")
    return table


def _spellings(table: Table, speakers: set[str]) -> dict[str, str]:
    """The speaker that each cell names, for the cells that name one."""
    whole = {_whole(speaker): speaker for speaker in sorted(speakers, reverse=True)}
    cells = {cell: normalize("NFC", cell) for _, row in table.rows for cell in row.values()}
    exact = {cell: label for cell, label in cells.items() if label in speakers}
    return {cell: whole[_whole(cell)] for cell in cells if _whole(cell) in whole} | exact


def _whole(label: str) -> str:
    return found[1] if (found := _AS_FLOAT.fullmatch(label)) else label


def _is_header(names: Sequence[str]) -> bool:
    """A sheet with paths is the manifest, which may be in the same workbook."""
    found = _COLUMNS.find(names)
    return len(names) > 1 and "speaker" in found and "path" not in found


def _key_column(table: Table, speakers: set[str], spellings: dict[str, str]) -> str:
    """The column headed as the speaker or id, else the one that holds the most of the labels."""
    cells = {
        name: [spellings.get(row.get(name, "")) for _, row in table.rows] for name in table.columns
    }
    matches = {name: len(speakers.intersection(own)) for name, own in cells.items()}
    most = max(matches.values(), default=0)
    best = [name for name in matches if matches[name] == most]
    if {*best} & {*map(column_name, speakers)}:
        raise EvalstoreError(f"{table.path} has no header. Add a first row that names its columns.")
    if not most:
        raise EvalstoreError(
            f"No column of {table.path} holds the corpus's speaker labels, such as "
            f"{min(speakers)}. Add one, spelled as in the corpus, with any leading zeros."
        )
    headed = _COLUMNS.find(table.columns)
    if matches.get(headed.get("speaker", "")):
        return headed["speaker"]
    if headed.get("id") in best:
        return headed["id"]
    if any(cells[name] != cells[best[0]] for name in best):
        raise EvalstoreError(
            f"The columns {' and '.join(best)} of {table.path} could each hold the speaker labels. "
            "Head the right one speaker."
        )
    return best[0]
