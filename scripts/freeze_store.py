"""Writes tests/stores/format-N.duckdb.xz: generated voices, with every kind of run on them.

format-N.json.xz beside it says what each relation held, for later versions to be held to. Run this
once, in the release that introduces a format. A frozen store is never made again.
"""

import csv
import json
import lzma
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from evalstore import Store
from evalstore.etl import voices
from evalstore.schema.relations import FORMAT

TESTS = Path(__file__).parents[1] / "tests"
TARGET = TESTS / "stores" / f"format-{FORMAT}.duckdb.xz"
SPEAKERS = [f"synthetic-{number:02}" for number in range(1, 21)]
QUICK = {"resamples": 200}
ABOUT_THE_FILE = ("store_info", "migrations")


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def corpus(store, folder):
    voices.write_corpus(folder, speakers=len(SPEAKERS) + 1)
    rows = [
        (f"{speaker}/{session}/speech.flac", speaker, session, "ab"[number % 2], "fm"[number < 9])
        for number, speaker in enumerate(SPEAKERS)
        for session in voices.SESSION_SECONDS
    ]
    with (folder / "manifest.csv").open("w", newline="") as file:
        header = ("path", "speaker", "session", "language", "gender")
        csv.writer(file).writerows([header, *rows, ("missing.flac", *rows[0][1:])])
    store.ingest(folder / "manifest.csv", name="voices", skip_bad=True, synthetic=True)
    store.drop("speaker", SPEAKERS[-1])
    store.fix_merge(SPEAKERS[-2], SPEAKERS[-3], note="one voice")
    store.fix_undo(store.fix_exclude(f"{SPEAKERS[0]}/day1/speech.flac"))
    overlap = f"overlap:10,from={folder}/synthetic-{len(SPEAKERS) + 1}"
    store.embed("mfcc", "ltas", seconds=1, enroll=2, probes=4, condition=overlap)
    for speaker in SPEAKERS[:3]:
        store.enroll(speaker, folder / speaker / "day1", model="mfcc")


def lists(store, folder):
    store.trials("pairs", impostors=10)
    store.embed("mfcc", "ltas", trials="pairs")
    random = np.random.default_rng(0)
    trials = store.sql("from trials order by trial_no").to_pylist()
    scores = [f"{t['enroll']} {t['test']} {random.normal(2 * t['target']):.4f}" for t in trials]
    store.ingest(write_lines(folder / "scores.txt", scores), as_="scores", name="random")
    spoofed = [
        f"{who} {who}-{take} {attack} {label} {random.normal(mean):.4f}"
        for who in SPEAKERS[:8]
        for take, (attack, label, mean) in enumerate(
            [("bonafide", "target", 2), ("bonafide", "nontarget", 0), ("A01", "spoof", 1)] * 4
        )
    ]
    store.ingest(write_lines(folder / "spoofed.txt", spoofed), as_="trials")


def open_set(store, folder):
    store.evaluate_open_set(seconds=1, far=0.05)
    store.evaluate_open_set("holdout", protocol="holdout", seconds=1, splits=3, far=0.05)
    normed = {"where": "gender = 'f'", "backend": "s-norm", "models": "mfcc"}
    store.evaluate_open_set("normed", seconds=1, far=0.05, **normed)
    store.gate("ltas", against="mfcc", seconds=1, margin="20%")
    people = SPEAKERS[:12]
    files = {
        "gallery": [f"{who}/day1/speech.flac {who}" for who in people[:6]],
        "probe_list": [f"{who}/day2/speech.flac {who}" for who in people],
        "results": [
            f"{who}/day2/speech.flac {people[min(number, 4)]} {1 / (1 + number):.3f}"
            for number, who in enumerate(people)
        ],
    }
    given = {key: write_lines(folder / f"{key}.txt", lines) for key, lines in files.items()}
    store.evaluate_open_set("given", **given)


def verification(store, folder):
    store.evaluate_verification(trials="pairs", calibrate=True, **QUICK)
    store.evaluate_verification(trials="spoofed", **QUICK)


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


def forget_folder(store, folder):
    """The store must not name the folder that it was made in."""
    texts = store.sql(
        "select table_name, column_name from duckdb_columns() semi join duckdb_tables() "
        "using (table_oid) where data_type = 'VARCHAR' and table_name <> 'store_info'"
    )
    with store.db.write() as con:
        for table, column in zip(*texts.to_pydict().values(), strict=True):
            con.execute(
                f'update {table} set "{column}" = replace("{column}", $folder, \'/data\') '
                f'where contains("{column}", $folder)',
                {"folder": str(folder)},
            )


def freeze(folder):
    store = Store(folder / "work.duckdb")
    for step in (corpus, lists, open_set, verification, diarization):
        step(store, folder)
    store.audit()
    forget_folder(store, folder)
    copy = Store(store.export(folder / "copy.duckdb"))
    contents = runpy.run_path(TESTS / "schema" / "format_1_questions.py")["contents"]
    names = copy.sql(
        "select table_name from information_schema.tables "
        "where table_catalog = 'store' and table_schema = 'main' order by all"
    )[0].to_pylist()
    with copy.db.read() as con:
        held = {name: contents(con, name) for name in names if name not in ABOUT_THE_FILE}
    TARGET.write_bytes(lzma.compress(copy.path.read_bytes()))
    TARGET.with_name(f"format-{FORMAT}.json.xz").write_bytes(
        lzma.compress(json.dumps(held).encode())
    )


if __name__ == "__main__":
    if TARGET.exists():
        sys.exit(f"{TARGET} exists, and stays as it is.")
    with tempfile.TemporaryDirectory() as scratch:
        freeze(Path(scratch).resolve())
