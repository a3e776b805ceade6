"""Ingest and `embed mfcc` of the same clips as files, in tar shards and in Parquet shards.

Each command is a process of its own, timed in processor seconds. The files are in the system's
cache. "hub" is Parquet as Hugging Face writes it, and "pandas" has PyArrow's defaults.

python benchmarks/shards.py [--files 4200] [--seconds 3] [--per-shard 2100] [--suffix flac]
"""

import argparse
import os
import sys
import tarfile
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import recordings
import timing

PARQUET = {
    "hub": {"use_content_defined_chunking": True, "compression": "none", "use_dictionary": False},
    "pandas": {},
}


def write_shards(top, files, per_shard):
    for kind in ("tar", *PARQUET):
        (top / kind).mkdir()
    for at in range(0, len(files), per_shard):
        part = {f.relative_to(top / "files").as_posix(): f for f in files[at : at + per_shard]}
        with tarfile.open(top / f"tar/{at}.tar", "w") as tar:
            for name, file in part.items():
                tar.add(file, name)
        columns = {
            "audio": [{"bytes": file.read_bytes(), "path": name} for name, file in part.items()],
            "speaker": [file.parent.parent.name for file in part.values()],
            "session": [file.parent.name for file in part.values()],
        }
        for kind, options in PARQUET.items():
            pq.write_table(pa.table(columns), top / f"{kind}/{at}.parquet", **options)


def measured(*words):
    before = sum(os.times()[2:4])
    peak = timing.peak_memory(sys.executable, "-m", "evalstore", *words)
    return f"{sum(os.times()[2:4]) - before:.1f} s, {peak / 1e6:.0f} MB"


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=4200)
    parser.add_argument("--seconds", type=float, default=3, help="the length of each clip")
    parser.add_argument("--per-shard", type=int, default=2100)
    parser.add_argument("--suffix", choices=["wav", "flac"], default="flac")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        folder = recordings.corpus(top / "files", options.files, options.seconds, options.suffix)
        files = sorted(folder.rglob(f"*.{options.suffix}"))
        write_shards(top, files, options.per_shard)
        size = sum(file.stat().st_size for file in files)
        print(f"{timing.hardware()}; {len(files):,} {options.suffix} clips, {size / 1e6:.0f} MB")
        for kind in ("files", "tar", *PARQUET):
            db = ("--db", top / f"{kind}.duckdb")
            ingest = measured("ingest", top / kind, *db)
            embed = measured("embed", "mfcc", "--costs", "never", *db)
            print(f"{kind}: ingest {ingest}; embed {embed}")


if __name__ == "__main__":
    main(sys.argv[1:])
