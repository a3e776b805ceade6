"""`evaluate open-set` on the study's corpus, beside faiss's searches, and where its time goes.

python benchmarks/open_set.py [--scale 0.25] [--before CHECKOUT]

CHECKOUT is another version's source, such as release 0.1.0's. It gets a store of its own making.
"""

import argparse
import cProfile
import os
import pstats
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import faiss
import numpy as np
import timing
from threadpoolctl import threadpool_limits

from evalstore import Store
from evalstore.analytics.arrays import normalised
from evalstore.analytics.open_set import run  # noqa: F401  (so that no profile counts its import)

HERE = Path(__file__).parents[1]
SPEAKERS, ENROLL, CELLS = 4469, (1, 2, 4), 45

BUILD = """
import sys, numpy, generated
from evalstore import Store
store, speakers = Store(sys.argv[1]), int(sys.argv[2])
generated.add_corpus(store, speakers, languages=("de", "en", "fr", "ja", "ko"), seconds=(2, 4, 8))
windows = generated.planned(store)
for seed, dim in enumerate((192, 192, 192, 256, 256)):
    matrix = generated.voices(windows, 1.3 + 0.2 * seed, dim=dim, seed=seed).astype("float32")
    generated.add_model(store, f"model{seed}", windows, matrix)
    numpy.save(f"{sys.argv[3]}/model{seed}.npy", matrix.reshape(3, speakers, 14, dim))
"""

# Each is a file and a function in it. None of them calls another, but read_blocks calls READERS.
STAGES = {
    "choosing and recording the windows": [("run.py", "prepare"), ("lineage.py", "record")],
    "reading vectors; centroids": [("cells.py", "cells")],
    "searching the gallery": [("blocks.py", "read_blocks"), ("scoring.py", "best_candidates")],
    "EER over all pairs": [("pairs.py", "measure"), ("figures.py", "count_pairs")],
    "searching smaller galleries": [("sizes.py", name) for name in ("__init__", "read", "matches")],
    "thresholds and FAR limits": [("thresholds.py", "searches"), ("thresholds.py", "high")],
    "weighted counts of the resamples": [("resampling.py", "weighted_counts")],
    "SQL of the results": [("workspace.py", name) for name in ("add", "frozen", "keep", "compute")],
}
READERS = [("sizes.py", "read"), ("figures.py", "count_pairs")]


def build(checkout, path, speakers):
    paths = os.pathsep.join([str(checkout), str(checkout / "benchmarks")])
    command = [sys.executable, "-c", BUILD, path, str(speakers), path.parent]
    subprocess.run(command, check=True, cwd=checkout, env=os.environ | {"PYTHONPATH": paths})


def whole_command(checkout, fresh, *options):
    """Seconds, processor seconds and peak bytes, on a copy of the store."""
    used = shutil.copy(fresh, fresh.with_name("used.duckdb"))
    start = f"import sys; sys.path.insert(0, {str(checkout)!r}); "
    program = (sys.executable, "-c", start + "from evalstore.commands import main; main()")
    before = os.times()
    memory = timing.peak_memory(*program, "--db", used, "evaluate", "open-set", *options)
    spent = np.subtract(os.times(), before)
    return spent[4], spent[2] + spent[3], memory


def searches_alone(folder):
    """Seconds and processor seconds of faiss's top three, and of the float32 products alone."""

    def with_faiss(probes, gallery):
        index = faiss.IndexFlatIP(gallery.shape[1])
        index.add(gallery)
        index.search(probes, 3)

    def products(probes, gallery):
        scores = np.empty((1024, len(gallery)), np.float32)
        for block in np.split(probes, range(len(scores), len(probes), len(scores))):
            np.matmul(block, gallery.T, out=scores[: len(block)])

    spent = np.zeros((2, 2))
    for file in sorted(folder.glob("model*.npy")):
        for raw in np.load(file):
            unit = normalised(raw.reshape(-1, raw.shape[2])).astype(np.float32).reshape(raw.shape)
            probes = unit[:, 4:].reshape(-1, raw.shape[2])
            galleries = [normalised(unit[:, :n].mean(axis=1)).astype(np.float32) for n in ENROLL]
            for total, search in zip(spent, (with_faiss, products), strict=True):
                total -= time.perf_counter(), time.process_time()
                for gallery in galleries:
                    search(probes, gallery)
                total += time.perf_counter(), time.process_time()
    return spent


def profile(fresh, protocol):
    """Processor seconds per cell in each stage, on one thread, for two models at one length."""
    store = Store(shutil.copy(fresh, fresh.with_name("used.duckdb")))
    profiler, part = cProfile.Profile(time.process_time), {"models": ["model0", "model4"]}
    with threadpool_limits(1):
        profiler.runcall(store.evaluate_open_set, protocol=protocol, seconds=[2], **part)
    stats = pstats.Stats(profiler)

    def within(functions):
        return sum(
            row[3]
            for (file, _, name), row in stats.stats.items()
            if (Path(file).name, name) in functions and "site-packages" not in file
        )

    spent = {label: within(functions) for label, functions in STAGES.items()}
    spent["searching the gallery"] -= within(READERS)
    spent["the rest"] = stats.total_tt - sum(spent.values())
    return {label: seconds / (2 * len(ENROLL)) for label, seconds in spent.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the share of the speakers")
    parser.add_argument("--before", type=Path, metavar="CHECKOUT")
    options = parser.parse_args()
    speakers, holdout = round(SPEAKERS * options.scale), ("--protocol", "holdout")
    print(f"{timing.hardware()}; {speakers:,} speakers, 5 models, {CELLS} cells")

    def show(label, seconds, processor, memory=None):
        peak = f", {memory / 1e9:.2f} GB" if memory else ""
        print(f"{label}: {seconds:.1f} s ({processor:.1f} processor seconds){peak}", flush=True)
        return seconds

    with tempfile.TemporaryDirectory() as name:
        fresh = Path(name) / "fresh.duckdb"
        build(HERE, fresh, speakers)
        top_three, products = searches_alone(fresh.parent)
        theirs = show("faiss's top three", *top_three)
        show("The bare products", *products)
        ours = show("evaluate open-set", *whole_command(HERE, fresh))
        print(f"  over faiss: {ours / theirs:.2f} (target: at most 1, and under 2 GB)")
        ours = show("With --protocol holdout", *whole_command(HERE, fresh, *holdout))
        if options.before:
            old, checkout = fresh.with_name("old.duckdb"), options.before.resolve()
            build(checkout, old, speakers)
            # In release 0.1.0, holdout is the default. In later ones, --splits asks for it.
            theirs = show("The same before", *whole_command(checkout, old, "--splits", 50))
            print(f"  over that: {ours / theirs:.2f} (target: at most 0.5, and under 3 GB)")
        columns = [profile(fresh, protocol) for protocol in ("leave-one-out", "holdout")]
    print(f"\n{'Processor seconds per cell':36}{'leave-one-out':>14}{'holdout':>10}")
    for label in columns[0]:
        print(f"{label:36}{columns[0][label]:14.2f}{columns[1][label]:10.2f}")


if __name__ == "__main__":
    main()
