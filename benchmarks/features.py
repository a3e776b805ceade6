"""Seconds for each feature at two sizes: as a command, in Python, and in plain DuckDB.

A command is a process of its own, and its peak memory is that at the larger size. Python runs in
this process, on a copy of the store. The queries are those of the cookbook in docs/sql.md. The
slowest steps run as commands alone, as the fronts differ only by the start-up.

python benchmarks/features.py [--speakers 150 3000] [--processor] [--folder FOLDER]
"""

import argparse
import io
import logging
import re
import shlex
import shutil
import tempfile
import time
from collections import defaultdict
from contextlib import chdir
from pathlib import Path

import duckdb
import generated
import memory
import numpy as np
import soundfile
import timing

from evalstore import Store
from evalstore.analytics.verification.listing import windows_to_embed

RATE, SECONDS, CHECKPOINTS = 16_000, 0.5, 20
RUN, CLIP = "leave-one-out", "audio/s0/day0/0.wav"
FRONTS = ("command", "Python", "DuckDB")

# Each is a command, and what does the same in Python.
FROM_AUDIO = {
    "ingest": ("ingest audio", None),
    "embed": (f"embed mfcc --seconds {SECONDS} --enroll 4 --costs never", None),
    "trials": ("trials list --targets 10 --impostors 40", None),
}
RUNS = {
    "evaluate open-set": (f"evaluate open-set --models mfcc,new --enroll 4 --name {RUN}", None),
    "evaluate open-set, holdout": (
        "evaluate open-set --protocol holdout --models mfcc --enroll 4 --splits 10",
        None,
    ),
    "evaluate open-set, series": ("evaluate open-set --models exp --enroll 4 --name series", None),
    "evaluate verification": ("evaluate verification --system old,new --name pair", None),
    "evaluate verification, series": ("evaluate verification --system exp --name steps", None),
    "enroll": (f"enroll somebody audio/s0 --model mfcc --seconds {SECONDS}", None),
}
FEATURES = {
    "gate": ("gate new --against old", lambda s: s.gate("new", against="old")),
    "gate --trials": (
        "gate new --against old --trials list --margin 1%",
        lambda s: s.gate("new", against="old", trials="list", margin="1%"),
    ),
    "diff, open-set": (
        f"diff {RUN} {RUN} --model mfcc,new",
        lambda s: s.diff(RUN, RUN, model=["mfcc", "new"]),
    ),
    "diff, verification": (
        "diff pair pair --model old,new",
        lambda s: s.diff("pair", "pair", model=["old", "new"]),
    ),
    "metrics": (f"metrics {RUN}", lambda s: s.metrics(RUN)),
    "power": (f"power {RUN}", lambda s: s.power(RUN)),
    "report": (f"report {RUN}", lambda s: s.report(RUN)),
    "report, HTML": (f"report {RUN} -o page.html", lambda s: s.report(RUN, output="page.html")),
    "report, series": ("report series", lambda s: s.report("series")),
    "report, verification": ("report pair", lambda s: s.report("pair")),
    "info": ("info", lambda s: s.info()),
    "rule": (f"rule {RUN} --model mfcc", lambda s: s.rule(RUN, model="mfcc")),
    "identify": (f"identify {CLIP} --run {RUN}", lambda s: s.identify(CLIP, run=RUN)),
    "write windows": ("write windows -o windows.csv", lambda s: s.write_windows("windows.csv")),
    "write manifest": ("write manifest -o corpus.csv", lambda s: s.write_manifest("corpus.csv")),
    "fix relabel": (f"fix relabel {CLIP[6:]} s1", lambda s: s.fix_relabel(CLIP[6:], "s1")),
    "fix merge": ("fix merge s2 s3", lambda s: s.fix_merge("s2", "s3")),
    "fix undo": ("fix undo", lambda s: s.fix_undo()),
    "fix list": ("fix list", lambda s: s.fix_list()),
}
UPKEEP = {
    "audit": ("audit", None),
    "check": ("check", None),
    "export": ("export copy.duckdb", None),
    "merge": ("merge copy.duckdb", None),
    "drop": ("drop model old --with-runs", None),
}


def write_audio(speakers):
    """Clips of 1 s, of bursts of noise in the speaker's colour. Each has from 1 to 40."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=60 * RATE) * (1.1 + np.sin(30 * np.arange(60 * RATE) / RATE))
    counts = [8, *rng.lognormal(1.3, 0.7, speakers - 1).round().clip(1, 40).astype(int)]
    for speaker, count in enumerate(counts):
        colour = rng.normal(size=12)
        for clip, start in enumerate(rng.integers(len(noise) - RATE, size=count)):
            path = Path("audio", f"s{speaker}", f"day{clip % 3}", f"{clip}.wav")
            path.parent.mkdir(parents=True, exist_ok=True)
            sound = np.convolve(noise[start : start + RATE], rng.normal(colour, 0.3), "same")
            # Given a path, soundfile waits for the disk after every file.
            soundfile.write(data := io.BytesIO(), 0.01 * sound, RATE, format="wav")
            path.write_bytes(data.getvalue())


def add_models(store):
    """Generated vectors of the plan and the trials: two models, and a series that improves."""
    with store.db.write() as con:
        windows_to_embed(con, "list", ())
    rows = store.sql(
        "select window_id, seconds, dense_rank() over (order by speaker) - 1 as number "
        "from windows order by window_id"
    )
    windows = {name: rows[name].to_numpy() for name in rows.column_names}
    steps = {f"exp@{step}": 0.6 + 1 / (1 + step) for step in range(CHECKPOINTS)}
    for seed, (model, noise) in enumerate(({"old": 0.8, "new": 0.7} | steps).items()):
        matrix = generated.voices(windows, noise, dim=64, seed=seed)
        generated.add_model(store, model, windows, matrix)


def cookbook():
    """Each question, with its query set to this corpus's length."""
    page = (Path(__file__).parents[1] / "docs" / "sql.md").read_text("utf-8")
    found = re.findall(r"^\*\*(.*?)\*\*.*?```sql\n(.*?)```", page, re.MULTILINE | re.DOTALL)
    return {name: re.sub(r"seconds = \d", f"seconds = {SECONDS}", sql) for name, sql in found}


class Timer:
    """``found`` has each feature's seconds by front, and its command's peak memory in MB."""

    def __init__(self, processor):
        self.processor = processor
        self.found = defaultdict(dict)

    def command(self, name, words):
        start = time.perf_counter()
        status, seconds, peak, said = memory.measure("store.duckdb", words)
        # A gate exits with 3 or 4 where it does not pass.
        if status not in (0, 3, 4):
            raise RuntimeError(f"{name}: {said}")
        seconds = seconds if self.processor else time.perf_counter() - start
        self.found[name] |= {"command": seconds, "MB": peak / 1e6}

    def call(self, name, front, function, *arguments):
        clock = time.process_time if self.processor else time.perf_counter
        start = clock()
        function(*arguments)
        self.found[name][front] = clock() - start

    def steps(self, steps, copy=None):
        for name, (line, function) in steps.items():
            self.command(name, shlex.split(line))
            if function:
                self.call(name, "Python", function, copy)


def plain(sql):
    with duckdb.connect("store.duckdb", read_only=True) as con:
        return con.sql(sql).to_arrow_table()


def measure(speakers, processor):
    """In the current folder."""
    timer = Timer(processor)
    write_audio(speakers)
    timer.steps(FROM_AUDIO)
    add_models(Store("store.duckdb"))
    timer.steps(RUNS)
    copy = Store(shutil.copy("store.duckdb", "python.duckdb"))
    timer.steps(FEATURES, copy)
    for name, sql in cookbook().items():
        timer.command(name, ["sql", sql])
        timer.call(name, "Python", copy.sql, sql)
        if "rate_interval" not in sql:
            timer.call(name, "DuckDB", plain, sql)
    timer.steps(UPKEEP)
    return timer.found


def show(small, large):
    print(f"{'':44}{''.join(f'{front:>16}' for front in FRONTS)}  growth  peak MB")
    for name, found in large.items():
        times = (f"{small[name][f]:8.2f}{found[f]:8.2f}" if f in found else "" for f in FRONTS)
        growth = found["command"] / small[name]["command"]
        print(f"{name:44.43}{''.join(f'{t:16}' for t in times)}{growth:8.1f}{found['MB']:9,.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speakers", type=int, nargs=2, default=(150, 3000))
    parser.add_argument("--processor", action="store_true", help="its seconds, not the clock's")
    parser.add_argument("--folder", type=Path, help="a new one, in which to keep the stores")
    options = parser.parse_args()
    logging.getLogger("evalstore").setLevel(logging.ERROR)
    found = []
    with tempfile.TemporaryDirectory() as name:
        for speakers in options.speakers:
            (folder := Path(options.folder or name, str(speakers))).mkdir(parents=True)
            with chdir(folder):
                found.append(measure(speakers, options.processor))
    unit = "Processor seconds" if options.processor else "Seconds"
    print("{} at {:,} and {:,} speakers; {}".format(unit, *options.speakers, timing.hardware()))
    show(*found)


if __name__ == "__main__":
    main()
