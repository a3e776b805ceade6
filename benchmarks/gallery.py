"""A very large gallery: the top two beside faiss's exact index, and the whole run beside that.

python benchmarks/gallery.py [--enrolled 100000] [--rounds 1]
"""

import argparse
import tempfile
import time
from pathlib import Path

import faiss
import generated
import numpy as np
import timing

from evalstore import Store
from evalstore.analytics.arrays import normalised
from evalstore.analytics.scoring import Vectors, best_candidates

DIM = 192


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--enrolled", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    # Every speaker gives one probe, and a run needs some unknown speakers too.
    known, unknown = options.enrolled, options.enrolled // 100 * 2
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder) / "gallery.duckdb")
        generated.add_corpus(store, known + unknown, enroll=1, probes=1)
        windows = generated.planned(store)
        matrix = generated.voices(windows, 1.0, dim=DIM).astype(np.float32)
        generated.add_model(store, "model", windows, matrix)
        gallery = Vectors(normalised(matrix[0::2][:known]), np.arange(known))
        probes, found = normalised(matrix[1::2]), {}

        def with_faiss():
            index = faiss.IndexFlatIP(DIM)
            index.add(gallery.unit.astype(np.float32))
            found["faiss"] = index.search(probes.astype(np.float32), 2)[0]

        def top_two():
            found["ours"] = best_candidates(probes, gallery, np.ones((known, 1), dtype=bool))[1]

        seconds = timing.interleaved(
            {"faiss": with_faiss, "ours": top_two}, options.rounds, warm=False
        )
        start = time.perf_counter()
        sizes = ("--protocol", "holdout", "--known", known, "--unknown", unknown, "--splits", 1)
        memory = timing.peak_memory(
            timing.EVALSTORE, "--db", store.path, "evaluate", "open-set", *sizes
        )
        seconds["run"] = time.perf_counter() - start
        [row] = store.sql("select eer, dir from open_set_summary where rule = 'strict'").to_pylist()

    gap = np.abs([scores[:2] for scores in found["ours"].to_pylist()] - found["faiss"]).max()
    print(f"{timing.hardware()}; {known:,} enrolled, {len(probes):,} probes, {DIM} dimensions")
    print(
        f"Top-2 scores are within {gap:.0e} of faiss's; EER {row['eer']:.2%}, DIR {row['dir']:.1%}"
    )
    for label, name, target in [("Top-2", "ours", 1), ("evalstore evaluate, one split", "run", 2)]:
        a, b = seconds[name], seconds["faiss"]
        print(
            f"{label} / faiss top-2: {a:.1f} s / {b:.1f} s = {a / b:.2f} (target: at most {target})"
        )
    print(f"Peak memory of the run: {memory / 1e9:.2f} GB (target: under 4)")


if __name__ == "__main__":
    main()
