"""The audio behind a store: whether it is what was ingested, and finding it somewhere else."""

import os
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import pyarrow as pa

from evalstore.errors import EvalstoreError, counted
from evalstore.etl import containers
from evalstore.etl.audio import AudioError, content_hash
from evalstore.etl.corpora.sources import locate
from evalstore.etl.faults import printable
from evalstore.progress import bar
from evalstore.schema.database import Database
from evalstore.schema.names import require
from evalstore.schema.rows import Row, column, fetch, registered

_SHOWN = 10


def audio_faults(db: Database) -> list[str]:
    """Hash every file that a segment or a condition names, with the store unlocked."""
    with db.read() as con:
        files = con.execute(
            "select distinct path, recording from (select path, recording from segments union all "
            "select path, recording from condition_sources) where path is not null order by path"
        ).fetchall()
    hashes = _hashes(path for path, _ in files)
    found = [
        f"{path} {'has changed since it was ingested' if hashes[path] else 'is missing'}."
        for path, recording in files
        if hashes[path] != recording
    ]
    if len(found) > _SHOWN:
        found[_SHOWN:] = [f"Likewise {counted(len(found) - _SHOWN, 'more file')}."]
    return found and [*found, "If the audio has moved, run `evalstore relocate FOLDER`."]


def relocate(db: Database, folder: Path, corpus: str | None) -> int:
    """Point segments at the files under a folder that have their bytes. Counts the recordings."""
    if not folder.is_dir():
        raise EvalstoreError(f"{folder} is no folder. Name the one that holds the audio now.")
    with db.read() as con:
        known = require(con, "corpus", [corpus])
        segments = fetch(
            con,
            "select corpus, name, recording, coalesce(listed_path, name) as listed, "
            "path as before, "
            "(corpus, name) in (select corpus, name from segments) as needed from source_segments "
            "where recording is not null and corpus = coalesce($corpus, corpus) order by all",
            corpus=corpus,
        )
        sources = dict(con.execute("select corpus, source from corpora").fetchall())
        sizes = set(column(con, "select size_bytes from recordings"))
    if not segments:
        raise EvalstoreError("The store has no audio to find. Add some with `evalstore ingest`.")
    places: defaultdict[str | None, list[str]] = defaultdict(list)
    for path, content in _hashes(_files(folder, sizes)).items():
        places[content].append(path)
    # A bad clip may have been deleted since it was excluded.
    segments = [row for row in segments if row["needed"] or row["recording"] in places]
    if lacking := {row["recording"]: row for row in segments if row["recording"] not in places}:
        first, several = next(iter(lacking.values())), corpus is None and len(known) > 1
        raise EvalstoreError(
            f"{folder} has no file with the bytes of {counted(len(lacking), 'recording')}, such as "
            f"{first['listed']} of {first['corpus']}. Nothing was changed. Name the folder with "
            f"the very files that were ingested{', or choose one --corpus' if several else ''}."
        )
    for row in segments:
        # Of several copies, trial lists expect the one that keeps its name.
        copies, listed = places[row["recording"]], row["listed"]
        row["path"] = next((path for path in copies if path.endswith(listed)), copies[0])
    with db.write() as con, registered(con, "found", pa.Table.from_pylist(segments)):
        for table, same in {
            "segments": "t.corpus = f.corpus and t.name = f.name",
            "original_segments": "t.corpus = f.corpus and t.name = f.name",
            "windows": "t.corpus = f.corpus and t.segment = f.name",
            "condition_sources": "true",
        }.items():
            con.execute(
                f"update {table} as t set path = f.path from found as f "
                f"where t.recording = f.recording and {same}"
            )
        for name, rows in groupby(segments, key=lambda row: row["corpus"]):
            if source := _moved_source(Path(sources[name]), list(rows), folder):
                con.execute(
                    "update corpora set source = ? where corpus = ?", [printable(source), name]
                )
    return len({row["recording"] for row in segments})


def _moved_source(source: Path, segments: list[Row], folder: Path) -> Path | None:
    """Where a corpus's manifest or folder lies now, if it went along with the audio."""
    before, now = Path(segments[0]["before"] or ""), Path(segments[0]["path"])
    for old, new in zip(before.parents, now.parents, strict=False):
        if source.is_relative_to(old) and (moved := new / source.relative_to(old)).exists():
            return locate(moved)
    if before == source / segments[0]["listed"]:
        return locate(folder)
    return locate(folder / source.name) if (folder / source.name).is_file() else None


def _files(folder: Path, sizes: set[int]) -> list[str]:
    """Only a file of the right size can have the right bytes."""
    found: list[str] = []
    seen = set()
    for parent, folders, names in os.walk(folder.absolute(), followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        for path in (Path(parent, name) for name in names):
            if path.is_file() and path.suffix.lower() in containers.SHARD_SUFFIXES:
                with suppress(OSError):
                    inside = containers.contents(path)
                    found += [str(each) for each, size in inside if size is None or size in sizes]
            elif path.is_file() and path.stat().st_size in sizes:
                found.append(str(path))
    return sorted(path for path in found if printable(path) == path)


def _hashes(paths: Iterable[str]) -> dict[str, str | None]:
    def hashed(path: str) -> str | None:
        try:
            return content_hash(Path(path)) if containers.is_at_hand(path) else None
        except AudioError:
            return None

    distinct, hashes = sorted(dict.fromkeys(paths), key=containers.reading_order), {}
    pool = ThreadPoolExecutor(containers.most_readers(distinct, 4))
    try:
        with bar(len(distinct), "Hashing", "file") as progress:
            for path, content in zip(distinct, pool.map(hashed, distinct), strict=True):
                hashes[path] = content
                progress.update()
    finally:
        pool.shutdown(cancel_futures=True)
    return hashes
