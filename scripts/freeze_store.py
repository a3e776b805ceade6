"""Writes tests/stores/format-N.duckdb.xz: generated voices, with every kind of run on them.

Run it once, in the release that introduces a format. A frozen store is never made again.
"""

import csv
import lzma
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from evalstore import Store
from evalstore.etl import voices
from evalstore.schema.relations import FORMAT

TARGET = Path(__file__).parents[1] / "tests" / "stores" / f"format-{FORMAT}.duckdb.xz"
SPEAKERS = [f"synthetic-{number:02}" for number in range(1, 19)]
# The store must not name the folder that it was made in.
PLACES = {
    "path": ["segments", "windows", "suspect_segments", "rttm_files", "condition_sources"],
    "clip": ["enrolments"],
    "source": [
        *("corpora", "skipped_rows", "trial_lists", "score_sets", "rttms", "uems"),
        "run_inputs",
    ],
    "reason": ["skipped_rows"],
}


def open_set(store, folder):
    voices.write_corpus(folder, speakers=len(SPEAKERS))
    rows = [
        (f"{speaker}/{session}/speech.flac", speaker, session, "ab"[number % 2], "fm"[number < 9])
        for number, speaker in enumerate(SPEAKERS)
        for session in voices.SESSION_SECONDS
    ]
    with (folder / "manifest.csv").open("w", newline="") as file:
        header = ("path", "speaker", "session", "language", "gender")
        csv.writer(file).writerows([header, *rows, ("missing.flac", *rows[0][1:])])
    store.ingest(folder / "manifest.csv", name="voices", skip_bad=True, synthetic=True)
    store.embed("mfcc", "ltas", seconds=1, enroll=2, probes=4, condition="noise:10")
    store.evaluate_open_set("holdout", protocol="holdout", splits=3, far=0.05)
    for speaker in SPEAKERS[:3]:
        store.enroll(speaker, folder / speaker / "day1", model="mfcc")


def verification(store, folder):
    store.trials("pairs", impostors=10)
    store.embed("mfcc", "ltas", trials="pairs")
    random = np.random.default_rng(0)
    lines = [
        f"{row['enroll']} {row['test']} {random.normal(2 * row['target']):.4f}\n"
        for row in store.sql("from trials order by trial_no").to_pylist()
    ]
    (folder / "scores.txt").write_text("".join(lines))
    store.ingest(folder / "scores.txt", as_="scores", name="random")


def diarization(store, folder):
    lines = []
    for number in range(2):
        talkers = SPEAKERS[3 * number : 3 * number + 3]
        clips = [soundfile.read(folder / each / "day2" / "speech.flac")[0] for each in talkers]
        turns = [clips[turn % 3][4 * turn * voices.RATE :][: 4 * voices.RATE] for turn in range(6)]
        soundfile.write(folder / f"meeting{number}.wav", np.concatenate(turns), voices.RATE)
        lines += [
            f"SPEAKER meeting{number} 1 {4 * turn} 4 <NA> <NA> {talkers[turn % 3]} <NA> <NA>\n"
            for turn in range(6)
        ]
    (folder / "truth.rttm").write_text("".join(lines))
    (folder / "scored.uem").write_text("meeting1 1 1 23\n")
    store.ingest(folder / "truth.rttm", as_="rttm")
    store.ingest(folder / "scored.uem", as_="uem")
    given = {"model": "mfcc", "speech": "truth"}
    store.tune_diarization(folder / "meeting0.wav", reference="truth", **given)
    store.diarize(folder / "meeting1.wav", name="tuned", **given)
    store.diarize(folder / "meeting1.wav", name="two", speakers=2, **given)
    store.evaluate_diarization(reference="truth", system=["tuned", "two"], uem="scored")


def freeze(folder):
    store = Store(folder / "work.duckdb")
    for step in (open_set, verification, diarization):
        step(store, folder)
    store.audit()
    store.evaluate_verification(resamples=200, calibrate=True)
    for column, tables in PLACES.items():
        for table in tables:
            update = f"update {table} set {column} = replace({column}, ?, '/data')"
            store.sql(update, [str(folder)], write=True)
    store.sql("delete from source_files", write=True)
    TARGET.write_bytes(lzma.compress(store.export(folder / "copy.duckdb").read_bytes()))


if __name__ == "__main__":
    if TARGET.exists():
        sys.exit(f"{TARGET} exists, and stays as it is.")
    with tempfile.TemporaryDirectory() as scratch:
        freeze(Path(scratch).resolve())
