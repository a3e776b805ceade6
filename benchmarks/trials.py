"""Ingesting four million trials and their scores, against a bare DuckDB read and another checkout.

python benchmarks/trials.py [--scale 0.1] [--rounds 1] [--against CHECKOUT]
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import hardware, peak_memory

TRIALS, UTTERANCES, SPEAKERS = 4_000_000, 150_000, 1251
HERE = Path(__file__).resolve().parent.parent
PRODUCT = "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); runpy.run_module('evalstore', run_name='__main__')"  # noqa: E501
BARE = (
    "import duckdb, sys; duckdb.connect(sys.argv[1]).execute("
    "\"create or replace table t as from read_csv(?, delim=' ', header=false)\", [sys.argv[2]])"
)


def write_files(folder, scale):
    """Distinct trials with VoxCeleb's ids, one in ten a target. The scores are in another order."""
    rng, count = np.random.default_rng(0), int(TRIALS * scale)
    size = max(int(UTTERANCES * scale) // SPEAKERS, 40) * SPEAKERS
    ids = [f"id{row % SPEAKERS:05}/{row * 7919:011x}/{row % 97:05}.wav" for row in range(size)]
    turn, enroll = np.divmod(np.arange(count), size)
    shift = SPEAKERS * (turn + 1) + rng.integers(1, SPEAKERS, count) * (rng.random(count) > 0.1)
    test = (enroll + shift) % size
    target = enroll % SPEAKERS == test % SPEAKERS
    score = rng.normal(size=count) + 4 * target
    for name, line in ("trials", "{2:d} {0} {1}\n"), ("scores", "{0} {1} {3:.5f}\n"):
        with (folder / f"{name}.txt").open("w") as file:
            for rows in np.array_split(rng.permutation(count), 100):
                cells = zip(*(c[rows].tolist() for c in (enroll, test, target, score)), strict=True)
                file.writelines(line.format(ids[e], ids[t], *rest) for e, t, *rest in cells)


def measured(*command):
    """Seconds on the clock and of the processor, and the peak in GB."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    peak = peak_memory(sys.executable, "-c", *command)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, sum(after[:2]) - sum(before[:2]), peak / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the full size")
    parser.add_argument("--rounds", type=int, default=1, help="interleaved; the best one counts")
    parser.add_argument("--against", type=Path, help="another checkout of evalstore")
    options = parser.parse_args()
    checkouts = {"evalstore": HERE, "the other checkout": options.against, "bare DuckDB": HERE}
    found = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, options.scale)
        for _ in range(options.rounds):
            for who, checkout in checkouts.items():
                store = folder / "store.duckdb"
                store.unlink(missing_ok=True)
                for kind in ("trials", "scores") if checkout else ():
                    file = folder / f"{kind}.txt"
                    ours = PRODUCT, checkout.resolve(), "--db", store, "ingest", file, "--as", kind
                    command = (BARE, store, file) if who == "bare DuckDB" else ours
                    found.setdefault((kind, who), []).append(measured(*command))
    print(f"{int(TRIALS * options.scale):,} trials. {hardware()}")
    for (kind, who), rounds in sorted(found.items()):
        (seconds, busy, _), peak = min(rounds), max(each[2] for each in rounds)
        ours = min(found[kind, "evalstore"])
        ratios = f"; evalstore takes {ours[0] / seconds:.2f} and {ours[1] / busy:.2f} times that"
        line = f"{kind}, {who}: {peak:.2f} GB, {seconds:.1f} s, {busy:.1f} processor s"
        print(line + ratios * (who != "evalstore"))


if __name__ == "__main__":
    main()
