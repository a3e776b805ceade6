"""From audio files to figures: what must not change a result."""

import csv
import random
import shutil

from evalstore import Store
from evalstore.etl import voices


def test_row_order_folder_name_and_batch_size_change_no_result(tmp_path):
    voices.write_corpus(tmp_path / "voices", speakers=12)
    results = []
    for attempt, (name, batch_size) in enumerate([("here", None), ("moved", 3)]):
        folder = tmp_path / name
        shutil.copytree(tmp_path / "voices", folder)
        rows = [(p.relative_to(folder), p.parts[-3], p.parts[-2]) for p in folder.rglob("*.flac")]
        random.Random(attempt).shuffle(rows)
        with (folder / "manifest.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("path", "speaker", "session"), *rows])
        store = Store(tmp_path / f"{name}.duckdb")
        store.ingest(folder / "manifest.csv")
        store.embed("mfcc", "ltas", seconds=2, batch_size=batch_size, costs="never")
        store.evaluate_open_set()
        store.evaluate_open_set(protocol="holdout")
        tables = (
            "open_set_results",
            "open_set_summary",
            "comparisons",
            "operating_points",
            "run_breakdowns",
        )
        results.append([store.sql(f"from {table} order by all").to_pylist() for table in tables])
    assert len(results[0][0]) == 2 * 3 * (1 + 50) * 2
    assert results[0] == results[1]
