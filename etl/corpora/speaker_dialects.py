"""Speaker tables that are no CSV, as their corpora publish them."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from evalstore.etl.faults import BadRow, Place
from evalstore.etl.tables.grids import Table


class _Dialect(NamedTuple):
    """A file is known by ``header``. The groups of ``row`` are its columns."""

    name: str
    header: str
    row: str
    # What the corpus's folders have before an id that the table gives bare.
    prefix: str = ""


_DIALECTS = (
    _Dialect(
        "LibriSpeech's SPEAKERS.TXT",
        r"^; *ID *\| *SEX *\| *SUBSET *\| *MINUTES *\| *NAME *$",
        r"(?P<id>[^|]*)\|(?P<sex>[^|]*)\|(?P<subset>[^|]*)\|(?P<minutes>[^|]*)\|(?P<name>.*)",
    ),
    _Dialect(
        "VCTK's speaker-info.txt",
        r"^ID +AGE +GENDER +ACCENTS +REGION( +COMMENTS)? *$",
        r"(?P<id>\S+)\s+(?P<age>\S+)\s+(?P<gender>[FM])\b\s*(?P<accents>[^\s(]*)"
        r"(?P<region>[^(]*)(?P<comments>.*)",
        prefix="p",
    ),
    _Dialect("Kaldi's spk2gender", r"\A\s*(?=\S+[ \t]+[fm] *$)", r"(?P<id>\S+)\s+(?P<gender>\S+)"),
)


def read_dialect(path: Path, text: str, speakers: Collection[str]) -> Table | None:
    """The table, if it is in one of the dialects."""
    for dialect in _DIALECTS:
        if header := re.search(
            dialect.header, text.replace("\xa0", " "), re.IGNORECASE | re.MULTILINE
        ):
            break
    else:
        return None
    pattern = re.compile(dialect.row, re.IGNORECASE)
    table = Table(path, list(pattern.groupindex))
    lines = text[header.end() :].split("\n")
    for number, line in enumerate(map(str.strip, lines), text.count("\n", 0, header.end()) + 1):
        if not line or line.startswith((";", "#")):
            continue
        if found := pattern.fullmatch(line):
            row = {name: " ".join(cell.split()) for name, cell in found.groupdict().items()}
            if row["id"] not in speakers and dialect.prefix + row["id"] in speakers:
                row["id"] = dialect.prefix + row["id"]
            table.rows.append((Place(path, number), {k: cell for k, cell in row.items() if cell}))
        else:
            remedy = f"Give each row these columns: {', '.join(table.columns)}."
            table.bad.append(BadRow(Place(path, number), f"is no row of {dialect.name}", remedy))
    return table
