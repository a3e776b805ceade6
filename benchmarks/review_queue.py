"""Whether the review queue finds planted faults, and whether fixing them restores the figures.

python benchmarks/review_queue.py MANIFEST MODEL [--seeds 1 2 3] [--store FILE]

MANIFEST is a CSV file with the columns path and speaker. Each seed gives ten clips to a wrong
speaker, and splits two speakers in two. --store names a store of that manifest whose vectors
are used again; it is not changed.
"""

import argparse
import csv
import random
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from evalstore import Store
from evalstore.explorer import queue
from evalstore.explorer.reading import Reader

CLIPS, SPLITS, FIRST, NEEDED = 10, 2, 20, 10
FIGURES = "select * exclude (run) from open_set_summary where run = ? order by all"


def spoil(rows, seed):
    """The rows with faults, the wrong clips' true speakers, and the new halves' true speakers."""
    rng, rows, clips = random.Random(seed), [dict(row) for row in rows], defaultdict(list)
    for row in rows:
        clips[row["speaker"]].append(row)
    halves = {}
    for speaker in rng.sample(sorted(name for name in clips if len(clips[name]) >= 4), SPLITS):
        own = sorted(clips.pop(speaker), key=lambda row: row["path"])
        halves[f"{speaker}-b"] = speaker
        for row in own[len(own) // 2 :]:
            row["speaker"] = f"{speaker}-b"
    # A speaker's only clip under another name leaves nothing to compare it with.
    movable = [row for own in clips.values() if len(own) > 1 for row in own]
    moved = {}
    for row in rng.sample(movable, CLIPS):
        moved[row["path"]] = row["speaker"]
        row["speaker"] = rng.choice(sorted(clips.keys() - {row["speaker"]}))
    return rows, moved, halves


def evaluate(store, model, name):
    store.embed(model, seconds=2, costs="never")
    return store.evaluate_open_set(name, models=model.partition("=")[0], seconds=2)


def first_items(store, run):
    with store.db.read() as con:
        reader = Reader(con)
        reader.values["run"] = run
        cell = reader.row("open_set/cells")
        reader.values |= cell
        queue.prepare(reader, cell)
        return reader.rows("review/items", limit=FIRST, offset=0)


def trial(clean, manifest, model, seed, folder):
    store = Store(shutil.copy(clean.path, folder / f"{seed}.duckdb"))
    with manifest.open(encoding="utf-8", newline="") as file:
        rows, moved, halves = spoil(list(csv.DictReader(file)), seed)
    with (spoiled := folder / "spoiled.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    [corpus] = store.sql("from corpora")["corpus"].to_pylist()
    store.ingest(spoiled, name=corpus, audio_root=manifest.parent)
    run = evaluate(store, model, "spoiled")
    store.audit(model)

    items = first_items(store, run)
    pairs = [{item["speaker"], item["other_speaker"]} for item in items if item["kind"] == "pair"]
    clips = len(moved.keys() & {item["segment"] for item in items})
    splits = sum(set(pair) in pairs for pair in halves.items())

    for segment, speaker in moved.items():
        store.fix_relabel(segment, speaker)
    for half, speaker in halves.items():
        store.fix_merge(half, speaker)
    evaluate(store, model, "fixed")
    restored = store.sql(FIGURES, ["fixed"]).equals(store.sql(FIGURES, ["original"]))
    sql = "select arg_max(dir, n_enroll) from open_set_summary where run = ? and rule = 'combined'"
    rates = (f"{r} {store.sql(sql, [r])[0][0].as_py():.1%}" for r in ("original", run, "fixed"))
    print(
        f"seed {seed}: the first {FIRST} hold {clips} of {CLIPS} clips and {splits} of {SPLITS} "
        f"splits; DIR {', '.join(rates)}; figures {'' if restored else 'NOT '}restored",
        flush=True,
    )
    return restored and clips + splits >= NEEDED


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("model")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--store", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, manifest = Path(name), options.manifest.absolute()
        clean = Store(folder / "clean.duckdb")
        if options.store:
            shutil.copy(options.store, clean.path)
        else:
            clean.ingest(manifest)
        evaluate(clean, options.model, "original")
        clean.audit(options.model)
        passed = [trial(clean, manifest, options.model, seed, folder) for seed in options.seeds]
    sys.exit(0 if all(passed) else f"Under {NEEDED} faults were found, or figures differ.")


if __name__ == "__main__":
    main()
