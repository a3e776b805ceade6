"""A stored corpus as a manifest that ``ingest`` reads back to the same segments."""

import csv
import json
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from evalstore.errors import EvalstoreError
from evalstore.etl.corpora.manifests import ATTRIBUTE, QUOTED, SPREADSHEET_ERROR, ManifestColumns
from evalstore.etl.outputs.escaping import UNPRINTABLE, spreadsheet
from evalstore.etl.outputs.files import replacing
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.database import Database
from evalstore.schema.names import corpora
from evalstore.schema.rows import Row, fetch

_FIELDS = ("path", "speaker", "id", "session", "language", "channel", "start", "end")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def stored_segments(con: Connection, corpus: str | None) -> list[Row]:
    names = corpora(con, [] if corpus is None else [corpus])
    if len(names) > 1:
        raise EvalstoreError(f"Name a corpus with --corpus: {', '.join(names)}.")
    rows = fetch(
        con,
        "select s.*, duration_s, provisional, synthetic from segments as s "
        "join recordings using (recording) join corpora using (corpus) "
        "where corpus = $corpus order by speaker, name",
        corpus=names[0],
    )
    if not rows:
        raise EvalstoreError(
            f"{names[0]} has no audio for a manifest to list. Write its vectors and speakers with "
            "`evalstore write embeddings MODEL -o FILE --utt2spk FILE`."
        )
    if marks := [f"--{mark}" for mark in ("provisional", "synthetic") if rows[0][mark]]:
        log.warning("A manifest holds no marks, so ingest it with %s.", " ".join(marks))
    return rows


def write_manifest(db: Database, path: Path, segments: list[Row]) -> int:
    if (suffix := path.suffix.lower()) not in (".csv", ".parquet"):
        raise EvalstoreError(f"End {path} in .csv or .parquet.")
    headers = {key: _header(key) for key in sorted({k for s in segments for k in s["attributes"]})}
    folder = path.parent.resolve()
    rows = [
        _protected(
            _fields(row, folder) | {headers[key]: cell for key, cell in row["attributes"].items()},
            formulas=suffix == ".csv",
        )
        for row in segments
    ]
    used = {name for row in rows for name in row}
    columns = [name for name in (*_FIELDS, *headers.values(), QUOTED) if name in used]
    with replacing(path, db) as out:
        if suffix == ".csv":
            writer = csv.DictWriter(out, columns, lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
        else:
            schema = pa.schema(dict.fromkeys(columns, pa.string()))
            pq.write_table(pa.Table.from_pylist(rows, schema), out.buffer)
    return len(rows)


def _fields(segment: Row, folder: Path) -> dict[str, str | None]:
    """The end of a file is left empty, since no decimal gives it exactly."""
    audio, channel = Path(segment["path"]), segment["channel"]
    to_the_end = segment["end_s"] == segment["duration_s"]
    return {
        "path": (audio.relative_to(folder) if audio.is_relative_to(folder) else audio).as_posix(),
        "id": segment["name"],
        "channel": None if channel is None else str(channel),
        "start": None if to_the_end and not segment["start_s"] else _time(segment["start_s"]),
        "end": None if to_the_end else _time(segment["end_s"]),
    } | {field: segment[field] for field in ("speaker", "session", "language")}


def _time(seconds: float) -> str:
    return f"{seconds:.9f}".rstrip("0").rstrip(".")


def _header(key: str) -> str:
    """A column that would be read as a field, or run as a formula, is marked as an attribute."""
    taken = ManifestColumns(None).find([key]) not in ({}, {"gender": "gender"})
    odd = key.startswith((ATTRIBUTE, QUOTED)) or spreadsheet(key) != key
    return ATTRIBUTE + key if taken or odd else key


def _protected(row: dict[str, str | None], *, formulas: bool) -> dict[str, str]:
    """Text that a reader would trim or refuse, or a spreadsheet run, is written as JSON."""

    def at_risk(cell: str) -> bool:
        runs = formulas and spreadsheet(cell) != cell and not _NUMBER.fullmatch(cell)
        odd = UNPRINTABLE.search(cell) or SPREADSHEET_ERROR.fullmatch(cell)
        return bool(runs or odd or cell != cell.strip())

    cells = {name: cell for name, cell in row.items() if cell}
    if not any(map(at_risk, cells.values())):
        return cells
    return {
        name: json.dumps(cell, ensure_ascii=bool(UNPRINTABLE.search(cell)))
        if at_risk(cell) or cell.startswith('"')
        else cell
        for name, cell in cells.items()
    } | {QUOTED: "yes"}
