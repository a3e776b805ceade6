"""A small corpus whose manifest a test can spoil, and what to compare stores by."""

import csv

import numpy as np
import soundfile

from evalstore import Store

NAMES = ["Anselm", "Brigid", "Casimir", "Delphine", "Evander", "Fionnula", "Gaspard"]
PLAN = {"seconds": 1, "enroll": 2, "probes": 3, "costs": "never"}
SEGMENTS = "select * exclude (corpus) from segments order by name"
WINDOWS = (
    "select p.*, session, segment, path, w.speaker as label from internal.planned_windows as p "
    "join windows as w using (window_id) order by all"
)


def write_audio(folder, names=NAMES, clips=4):
    """Two windows a clip, under names that say nothing. Returns the manifest's true rows."""
    random, rows = np.random.default_rng(0), []
    (folder / "audio").mkdir(parents=True)
    for number, speaker in enumerate(names):
        colour = random.normal(size=12)
        for clip in range(clips):
            path = f"audio/{number}{clip}.wav"
            own = colour + 0.5 * random.normal(size=12)
            noise = np.convolve(random.normal(size=32000), own, "same")
            soundfile.write(folder / path, 0.02 * noise, 16000)
            labels = {"speaker": speaker, "session": f"day{clip % 2}", "gender": "fm"[number % 2]}
            rows.append({"path": path} | labels)
    return rows


def write_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def changed(rows, changes):
    """``changes`` has new cells, or None to remove the row, by the two digits of the clip."""
    keys = (row["path"][-6:-4] for row in rows)
    cells = [changes.get(key, {}) for key in keys]
    return [row | new for row, new in zip(rows, cells, strict=True) if new is not None]


def filled(folder, name, rows, *, embed=True):
    store = Store(folder / f"{name}.duckdb")
    store.ingest(write_rows(folder / f"{name}.csv", rows), name="ward")
    if embed:
        store.embed("ltas", **PLAN)
    return store


def table(store, sql):
    return store.sql(sql).to_pylist()


def column(store, sql):
    return store.sql(sql).column(0).to_pylist()


def speakers(store):
    return {row["name"]: row["speaker"] for row in table(store, SEGMENTS)}


def states(store):
    return store.fix_list()["state"].to_pylist()
