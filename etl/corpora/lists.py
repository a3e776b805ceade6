"""A list of audio files with no header, such as VoxCeleb's train_list.txt and iden_split.txt."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.etl.containers import SHARD_SUFFIXES
from evalstore.etl.corpora.entries import Listing
from evalstore.etl.corpora.folders import is_sound
from evalstore.etl.corpora.layouts import usual_speakers
from evalstore.etl.corpora.manifests import ManifestColumns, read_manifest
from evalstore.etl.paths import tidy
from evalstore.etl.tables.grids import Table


def is_row(cells: Sequence[str]) -> bool:
    """No header names an audio file or a shard."""
    return any(is_sound(cell) or is_shard(cell) for cell in cells)


def is_shard(name: str) -> bool:
    return name.lower().endswith(SHARD_SUFFIXES)


def read_list(
    table: Table, chosen: Mapping[str, str], audio_root: Path | None, layout: str | None
) -> Listing:
    """``table`` has numbered columns. Those that are no field become attributes: ``column3``."""
    if odd := [f"{key}={name}" for key, name in chosen.items() if name not in ("", *table.columns)]:
        raise EvalstoreError(
            f"{table.path} has no header, so --column {odd[0]} names nothing. Give a column's "
            f"number, from 1 to {len(table.columns)}."
        )
    fields = dict(chosen)
    if not fields.get("path"):
        fields["path"] = _path_column(table)
    others = [number for number in table.columns if number not in fields.values()]
    names = {number: f"column{number}" for number in table.columns}
    if others and not layout and not fields.get("speaker"):
        names[others[0]] = _meaning(table, others, fields["path"])
    table.columns = list(filter(None, names.values()))
    table.rows = [
        (place, {names[number]: cell for number, cell in row.items() if names[number]})
        for place, row in table.rows
    ]
    columns = ManifestColumns({field: names.get(number, "") for field, number in fields.items()})
    return read_manifest(table, columns, audio_root, layout, by_paths=True)


def _path_column(table: Table) -> str:
    first = table.rows[0][1]
    found = [number for number, cell in first.items() if is_sound(cell)]
    if len(found) != 1:
        raise EvalstoreError(
            f"{table.path} has no header, and {len(found) or 'none'} of its columns name audio "
            "files. For a trial list give --as trials, and for scores --as scores. Otherwise "
            "number the columns from 1, as in --column speaker=1 --column path=2."
        )
    return found[0]


def _meaning(table: Table, others: list[str], path: str) -> str:
    """A name for the one column beside the path, where the paths bear it out.

    It gets none if it repeats the speakers of the folders, which give the sessions too.
    """
    cells = [row.get(others[0], "") for _, row in table.rows if path in row]
    speakers = usual_speakers([tidy(row[path]) for _, row in table.rows if path in row])
    if len(others) == 1 and speakers:
        if cells == speakers:
            return ""
        if _is_voxceleb_split(cells, speakers, table.rows[0][1].get(path, "")):
            return "split"
    shown = ", ".join(f"{number} is {cell[:40]!r}" for number, cell in table.rows[0][1].items())
    raise EvalstoreError(
        f"{table.path} has no header, and it is unclear where the speaker is. In its first row, "
        f"column {shown}. Give the speaker's column, as in --column speaker={others[0]}, or take "
        "the speaker from the paths, as in --layout speaker/session. If it is no list of audio, "
        "give --as trials, scores, embeddings, rttm or uem."
    )


def _is_voxceleb_split(cells: list[str], speakers: list[str], first_path: str) -> bool:
    """``1 speaker/video/clip.wav``, where 1, 2 and 3 divide each speaker's clips into sets."""
    divided = 1 < len(set(speakers)) <= len(set(zip(cells, speakers, strict=True))) / 2
    return divided and set(cells) <= {"1", "2", "3"} and tidy(first_path).count("/") == 2
