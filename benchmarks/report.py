"""The HTML report's time beside the terminal's, and its size, at 1 and 10 times the study's size.

python benchmarks/report.py [--speakers 150 1500] [--rounds 5]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import study
import timing

from evalstore import Store


def measure(folder, speakers, rounds):
    store, page = Store(folder / f"{speakers}.duckdb"), folder / "report.html"
    study.build(store, speakers)
    store.sql(
        "insert into model_costs (model, hardware, device, ms_per_4s_window) "
        "select model, 'none: made-up costs', 'cpu', 10 * row_number() over () from models",
        write=True,
    )
    store.evaluate_open_set(protocol="holdout")
    report = (timing.EVALSTORE, "--db", store.path, "report")
    library = "import matplotlib.figure, matplotlib.backends.backend_svg"
    seconds = timing.interleaved(
        {
            "terminal": lambda: timing.quietly(*report),
            "html": lambda: timing.quietly(*report, "-o", page),
            "import": lambda: timing.quietly(sys.executable, "-c", library),
            "python": lambda: timing.quietly(sys.executable, "-c", "pass"),
        },
        rounds,
    )
    html, terminal = seconds["html"], seconds["terminal"]
    imported = seconds["import"] - seconds["python"]
    print(
        f"{speakers:,} speakers: (HTML {html:.2f} s - Matplotlib's import {imported:.2f} s) / "
        f"terminal {terminal:.2f} s = {(html - imported) / terminal:.2f} (target: under 3); "
        f"{page.stat().st_size / 1e6:.2f} MB (target: under 5) "
        f"with {page.read_text('utf-8').count('<figure')} charts"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speakers", type=int, nargs="+", default=[150, 1500])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print(f"{timing.hardware()}; a stored run of 5 models, 9 cells and 50 splits")
    with tempfile.TemporaryDirectory() as folder:
        for speakers in options.speakers:
            measure(Path(folder), speakers, options.rounds)


if __name__ == "__main__":
    main()
