"""Processor time and peak memory of a run on a large given gallery.

python -m benchmarks.given_lists FOLDER [--enrolled 40000] [--probes 300000] [--dim 192]
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np


def write(folder, enrolled, probes, dim):
    """Three enrolments each. Half of the probes are known, and five of the others share a voice."""
    rng = np.random.default_rng(0)
    known, strangers = np.arange(probes // 2) % enrolled, enrolled + np.arange(probes // 2) // 5
    speaker = np.concatenate([np.arange(enrolled).repeat(3), known, strangers])
    vectors = rng.standard_normal((speaker.max() + 1, dim), np.float32)[speaker]
    vectors += 1.3 * rng.standard_normal(vectors.shape, np.float32)
    ids = [f"id{who}/video/{row}.wav" for row, who in enumerate(speaker)]
    lines = [f"{key} {min(who, enrolled)}" for key, who in zip(ids, speaker, strict=True)]
    np.save(folder / "vectors.npy", vectors)
    for name, rows in {"ids": ids, "gallery": lines[: 3 * enrolled]}.items():
        (folder / name).write_text("\n".join(rows))
    (folder / "probe").write_text("\n".join(lines[3 * enrolled :]))


def measure(folder, line):
    words = [sys.executable, "-m", "evalstore", *line.split(), "--db", "given.duckdb"]
    _, status, usage = os.wait4(subprocess.Popen(words, cwd=folder).pid, 0)
    assert status == 0
    print(f"{line}: {usage.ru_utime + usage.ru_stime:.0f} s, {usage.ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in {"enrolled": 40_000, "probes": 300_000, "dim": 192}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    options.folder.mkdir()
    write(**vars(options))
    measure(options.folder, "ingest vectors.npy --as embeddings --ids ids")
    measure(options.folder, "evaluate open-set --gallery gallery --probe-list probe")
    measure(options.folder, "report -o report.html")
