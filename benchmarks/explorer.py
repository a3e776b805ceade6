"""How long the explorer's pages take on a large store of generated vectors.

python benchmarks/explorer.py [--speakers 4469] [--rounds 5] [--store FILE]
"""

import argparse
import html
import re
import statistics
import tempfile
import time
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import ProxyHandler, build_opener

import generated
import timing

from evalstore import Store

ERRORS = "open-set/errors?run=leave-one-out"
PAGES = {
    "runs": "",
    "figures": "run?run=leave-one-out",
    "errors": ERRORS,
    "errors of a group": f"{ERRORS}&group=language%3Dko&kind=false+accept",
    "another threshold": f"{ERRORS}&threshold=0.9&page=3",
    "another FAR": f"{ERRORS}&far=0.02",
    "another gallery size": f"{ERRORS}&size=100",
    "two models": "open-set/disagree?run=leave-one-out",
    "review queue": "review",
    "corrections": "corrections",
}


def build(store, speakers):
    generated.fill(store, speakers, {"one": 1.6, "two": 1.8}, dim=192, languages=("en", "ko"))
    store.evaluate_open_set(enroll=4)
    store.audit()


def measure(store, rounds):
    opener = build_opener(ProxyHandler({}))

    def timed(address):
        cpu, wall = time.process_time(), time.perf_counter()
        text = opener.open(urljoin(explorer.url, address)).read().decode()
        return time.perf_counter() - wall, time.process_time() - cpu, text

    print("page                   first wall   first CPU   later wall   later CPU (target: 0.5 s)")
    with store.explore(no_browser=True) as explorer:
        pages = dict(PAGES)
        for name in (*PAGES, "one error"):
            first, *later = (timed(pages[name]) for _ in range(1 + rounds))
            medians = [statistics.median(row[column] for row in later) for column in (0, 1)]
            print(f"{name:21}", *(f"{seconds:10.2f} s" for seconds in (*first[:2], *medians)))
            if name == "errors":
                pages["one error"] = html.unescape(
                    re.search(r'"([^"]*/probe\?[^"]*)"', first[2])[1]
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speakers", type=int, default=4469)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--store", type=Path, help="Keep the store here, and use it again.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store = Store(options.store or Path(folder) / "large.duckdb")
        if not store.db.exists():
            build(store, options.speakers)
        [size] = store.sql("select count(*) as n from run_speakers")["n"].to_pylist()
        print(f"{timing.hardware()}; {size:,} speakers, 10 probes each, 2 models of 192 numbers")
        measure(store, options.rounds)


if __name__ == "__main__":
    main()
