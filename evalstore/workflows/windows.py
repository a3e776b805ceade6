"""The steps of ``write windows``: choosing and decoding them as ``embed`` does."""

from collections import Counter
from pathlib import Path

import pyarrow as pa

from evalstore.embed.decoding import Degraders, Window, decode, in_reading_order, require_files
from evalstore.errors import EvalstoreError, counted
from evalstore.etl.lengths import GRID_RATE
from evalstore.etl.outputs import windows
from evalstore.progress import bar, log
from evalstore.schema.database import Database
from evalstore.schema.rows import column
from evalstore.workflows.choosing import Choice


def write_windows(db: Database, choice: Choice, output: Path, audio: Path | None) -> int:
    if output.suffix.lower() not in windows.SUFFIXES:
        raise EvalstoreError(f"End {output} in {' or '.join(windows.SUFFIXES)}.")
    if choice.conditions and audio is None:
        raise EvalstoreError(
            "Degraded windows are in no file yet. Name a folder for their audio with --audio."
        )
    chooser = choice.prepared(db)
    with db.write() as con:
        rows = windows.listed_windows(con, chooser.choose(con))
        if audio is not None:
            windows.check_folder(con, audio)
            require_files(_to_decode(rows))
        others = set(column(con, "select distinct condition from degraded_windows"))
    for note in chooser.notes:
        log.info("%s", note)
    if choice.trials is None and (others := others - {each.name for each in choice.conditions}):
        log.info(
            "A run takes a condition only if all of its models have it. For %s, add --condition.",
            " and ".join(sorted(others)),
        )
    if audio is not None:
        rows = _with_audio(db, rows, audio.absolute(), chooser.degraders())
    windows.write_list(db, output, rows)
    return len(rows)


def _to_decode(rows: pa.Table) -> list[Window]:
    names = ["window_id", "recording", "path", "channel", "start", "duration", "condition"]
    return [
        Window(number, recording, path, channel, start, seconds, ["file"], condition)
        for number, recording, path, channel, start, seconds, condition in zip(
            *rows.select(names).to_pydict().values(), strict=True
        )
    ]


def _with_audio(db: Database, rows: pa.Table, folder: Path, degraders: Degraders) -> pa.Table:
    """The rows whose audio a model would be given, each with its file."""
    ids = dict(zip(rows["window_id"].to_pylist(), rows["id"].to_pylist(), strict=True))
    files, faults = dict[int, str](), Counter[str]()
    with bar(len(rows), "Writing", "window") as progress:
        for each in decode(in_reading_order(_to_decode(rows)), {"file": GRID_RATE}, degraders):
            if isinstance(each.audio, str):
                faults[each.audio] += 1
            else:
                path = folder / f"{ids[each.window.window_id]}.wav"
                windows.write_clip(db, path, each.audio)
                files[each.window.window_id] = str(path)
            progress.update(1)
    for fault, count in faults.items():
        log.warning(
            "Left out %s of %s, which no model is given. Ingest the vectors with --skip-bad to "
            "count such windows as failures.",
            counted(count, "window"),
            fault,
        )
    paths = pa.array(map(files.get, ids), pa.string())
    return rows.add_column(1, "audio", paths).filter(paths.is_valid())
