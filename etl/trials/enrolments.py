"""The utterances behind each enrolment of a trial list."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.etl import keys
from evalstore.etl.faults import BadRow, BadRowsError, Place, some
from evalstore.etl.labels import read_utt2spk
from evalstore.etl.tables.columns import Columns, column_name
from evalstore.etl.tables.reading import NOT_DELIMITED, read_table
from evalstore.etl.text import plain_suffix, read_lines
from evalstore.etl.trials.dialects import HEADERS, looks_like, on_side

# How an id may begin with its speaker.
SPEAKER_OF: Sequence[Callable[[str], str]] = (
    lambda key: key.split("/")[0],
    keys.first_part,
    lambda key: key.split("_")[0],
)

_COLUMNS = Columns(HEADERS)

Rows = list[tuple[Place, list[str]]]


def read_enrolments(
    path: Path, wanted: Sequence[str], utt2spk: Path | None, encoding: str | None
) -> dict[str, list[str]]:
    """From a table, from lines of ``enrolment utterance...``, or from a bare list of utterances."""
    rows = _rows(path, set(wanted), encoding)
    if all(len(cells) == 1 for _, cells in rows):
        found = _by_speaker([keys.clean(key) for _, [key] in rows], wanted, utt2spk, encoding)
    else:
        remedy = "Write an enrolment, and then its utterances."
        if bad := [
            BadRow(place, f"{''.join(cells)} stands alone", remedy)
            for place, cells in rows
            if len(cells) < 2
        ]:
            raise BadRowsError(bad)
        sided = all(len(cells) == 3 and looks_like("side", cells[2]) for _, cells in rows)
        found = defaultdict(list)
        for _, (name, *own) in rows:
            found[keys.clean(name)] += map(keys.clean, [on_side(*own)] if sided else own)
    if lacking := sorted(set(wanted) - found.keys()):
        raise EvalstoreError(
            f"{path} lacks {some(lacking, 'enrolment')} of the trials. "
            "Give it a line `enrolment utterance...` for each."
        )
    return found


def _rows(path: Path, wanted: set[str], encoding: str | None) -> Rows:
    """A table's rows are cut down to the enrolment, the utterance and any side."""
    if plain_suffix(path) in NOT_DELIMITED:
        return _table(path, encoding)
    lines = [(Place(path, number), line) for number, line in read_lines(path, encoding)]
    for at, (_, line) in enumerate(lines[:10]):
        header = [column_name(cell.strip('" ')) for cell in re.split("[\t,;|]", line)]
        if len(header) > 1 and _is_header(header):
            return _table(path, encoding)
        header = list(map(column_name, line.split()))
        if _is_header(header) and line.split()[0] not in wanted:
            rows = [(p, dict(zip(header, row.split(), strict=False))) for p, row in lines[at + 1 :]]
            return _chosen(path, header, rows)
    # ASVspoof puts commas between an enrolment's utterances.
    split = [(place, line.split()) for place, line in lines]
    return [(p, c if c[2:] else [x for cell in c for x in cell.split(",") if x]) for p, c in split]


def _is_header(names: Sequence[str]) -> bool:
    return not _COLUMNS.lacking(names, "enroll", "test")


def _table(path: Path, encoding: str | None) -> Rows:
    table = read_table(path, _is_header, encoding)
    if table.bad:
        raise BadRowsError(table.bad)
    return _chosen(path, table.columns, table.rows)


def _chosen(path: Path, header: list[str], rows: list[tuple[Place, dict[str, str]]]) -> Rows:
    if not _is_header(header):
        raise EvalstoreError(f"{path} has no columns modelid and segmentid. Head them so.")
    name = _COLUMNS.find(header)
    found = []
    for place, row in rows:
        model, segment, side = (
            row.get(name.get(key, ""), "") for key in ("enroll", "test", "side")
        )
        found.append((place, list(filter(None, [model, segment and on_side(segment, side)]))))
    return found


def _by_speaker(
    utterances: list[str], wanted: Sequence[str], utt2spk: Path | None, encoding: str | None
) -> dict[str, list[str]]:
    """Each enrolment is a speaker's listed utterances."""
    if utt2spk:
        speakers = read_utt2spk(utt2spk, utterances, encoding)
    else:
        ways = (list(map(speaker_of, utterances)) for speaker_of in SPEAKER_OF)
        speakers = max(ways, key=lambda way: len(set(wanted).intersection(way)))
    found = defaultdict(list)
    for speaker, key in zip(speakers, utterances, strict=True):
        found[speaker].append(key)
    return found
