"""The study's size, from stored vectors to the report, beside a NumPy harness; and start-up time.

python benchmarks/study.py [--speakers 150] [--rounds 5]
"""

import argparse
import os
import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import generated
import numpy_harness
import timing

from evalstore import Store

LANGUAGES = ("de", "en", "fr", "ja", "ko")
SECONDS = (2, 4, 8)

HARNESS = """
import pickle, sys
sys.path.insert(0, sys.argv[2])
import numpy_harness
print(numpy_harness.evaluate(*pickle.load(open(sys.argv[1], "rb"))))
"""


def build(store, speakers):
    """Five models of 192 dimensions in the store, and the same vectors for the harness."""
    generated.add_corpus(store, speakers, languages=LANGUAGES, seconds=SECONDS)
    windows, arrays = generated.planned(store), {}
    for seed in range(5):
        matrix = generated.voices(windows, 1.3 + 0.2 * seed, dim=192, seed=seed).astype("float32")
        generated.add_model(store, f"model{seed}", windows, matrix)
        for seconds, part in zip(SECONDS, matrix.reshape(3, speakers, 14, -1), strict=True):
            arrays[f"model{seed}", seconds] = part
    first = slice(0, 14 * speakers, 14)
    return arrays, windows["speaker"][first].tolist(), windows["language"][first].tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speakers", type=int, default=150)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        # An installed package has its bytecode, as DuckDB and NumPy do here.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(Path(name) / "bytecode")
        fresh, used, pickled = (Path(name) / file for file in ("a.duckdb", "b.duckdb", "arrays"))
        inputs = build(Store(fresh), options.speakers)
        pickled.write_bytes(pickle.dumps(inputs))
        command = (timing.EVALSTORE, "--db", used)
        steps = [(*command, "evaluate", "open-set", "--protocol", "holdout"), (*command, "report")]

        def in_python():
            store = Store(used)
            store.report(store.evaluate_open_set(protocol="holdout"))

        def from_vectors(action):
            shutil.copy(fresh, used)
            return action()

        memory = from_vectors(lambda: max(timing.peak_memory(*step) for step in steps))
        expected, _ = numpy_harness.evaluate(*inputs)
        for row in Store(used).sql("from open_set_results").to_pylist():
            theirs = expected[
                tuple(row[k] for k in ("model", "seconds", "n_enroll", "split", "rule"))
            ]
            assert (row["dir"], row["far"]) == (theirs["dir"], theirs["far"]), row

        seconds = timing.interleaved(
            {
                "python": lambda: from_vectors(in_python),
                "harness": lambda: numpy_harness.evaluate(*inputs),
                "command": lambda: from_vectors(lambda: [timing.quietly(*step) for step in steps]),
                "script": lambda: timing.quietly(
                    sys.executable, "-c", HARNESS, pickled, Path(__file__).parent
                ),
            },
            options.rounds,
        )
        seconds |= timing.interleaved(
            {
                "sql": lambda: timing.quietly(timing.EVALSTORE, "--db", used, "sql", "select 1"),
                "import": lambda: timing.quietly(sys.executable, "-c", "import duckdb"),
            },
            5 * options.rounds,
        )

    print(f"{timing.hardware()}; 5 models, {options.speakers} speakers, 9 cells, 50 splits")
    print(f"DIR and FAR equal the harness's in all {len(expected):,} results")
    for label, ours, theirs, target in [
        ("evaluate and report in Python / NumPy harness", "python", "harness", 2),
        ("evalstore evaluate, then report / the harness as a script", "command", "script", 2),
        ('evalstore sql "select 1" / import duckdb', "sql", "import", 2.5),
    ]:
        a, b = seconds[ours], seconds[theirs]
        print(f"{label}: {a:.3f} s / {b:.3f} s = {a / b:.2f} (target: at most {target})")
    print(f"Peak memory of either command: {memory / 1e9:.2f} GB (target: under 2)")


if __name__ == "__main__":
    main()
