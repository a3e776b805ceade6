"""Seconds and peak memory of each command on a large store, with or without a cap.

A store in `--folder` is generated once, and used again. `--cap` works as `ulimit -v`, which counts
address space. With `--resident` the cap is only declared, as Slurm declares a job's memory, and the
peak shows whether the command would have stayed within it.

Every window takes part in the open-set run. Each segment is one window of the longest length, and
the verification run has two trials for each. An option such as `--speakers` changes the shape.

python benchmarks/memory.py [--shape million] [--each 100] [--folder FOLDER] [--only STEP ...]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import generated

from evalstore import Store
from evalstore.etl.windows import plan_windows
from evalstore.schema import vectors

ENROLL = 4


class Shape(NamedTuple):
    speakers: int
    each: int  # Windows of each speaker at each length.
    lengths: int
    models: int
    dim: int = 192


# Each with its cap in GB. One length is the hardest case for a million windows.
SHAPES = {
    "million": (Shape(speakers=1000, each=1000, lengths=1, models=2), 4),
    "study": (Shape(speakers=4469, each=14, lengths=3, models=5), 1.5),
}

# A child's peak starts at its parent's, so a small go-between starts it.
WATCHER = """
import resource, subprocess, sys
if cap := int(sys.argv[1]):
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
command = [sys.executable, "-m", "evalstore", *sys.argv[2:]]
status = subprocess.call(command, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""

SEGMENTS = """
insert into segments by name
select
    'generated' as corpus,
    printf('s%06d', s) as speaker,
    printf('session%d', n % 3) as session,
    printf('%s/%s/%05d', speaker, session, n) as name,
    name || '.wav' as listed_path,
    '/audio/' || listed_path as path,
    sha256(name) as recording,
    0 as start_s,
    $length as end_s
from range($speakers) as speakers (s), range($segments) as segments (n)
order by s, n
"""


def generate(path, shape):
    store, lengths = Store(path), [2 * 2**number for number in range(shape.lengths)]
    sizes = {"speakers": shape.speakers, "segments": shape.each, "length": max(lengths)}
    with store.db.write(create=True) as con:
        con.execute("insert into corpora (corpus, source, synthetic) values ('generated', '', 1)")
        con.execute(SEGMENTS, sizes)
        plan_windows(con, ["generated"], lengths, ENROLL, shape.each - ENROLL)
    generated.add_trials(store)
    planned = generated.planned(store)
    for number in range(shape.models):
        with store.db.write() as con:
            sql = "insert into models (model, fingerprint, dim) values ($1, sha256($1), $2)"
            con.execute(sql, [f"model{number}", shape.dim])
            for start in range(0, len(planned["window_id"]), 100_000):
                part = {name: values[start : start + 100_000] for name, values in planned.items()}
                matrix = generated.voices(
                    part, 1.6 + number / 10, dim=shape.dim, seed=start + number
                )
                vectors.append(con, f"model{number}", part["window_id"], matrix)


def commands(folder, run="evaluated"):
    """In the order in which they run on one copy of the store. Later ones use what earlier made."""
    copy, out = folder / "copy.duckdb", folder / "out"
    return {
        "open-set": ["evaluate", "open-set", "--name", "evaluated"],
        "verification": ["evaluate", "verification", "--name", "verified"],
        "audit": ["audit", "--name", "audited"],
        "info": ["info"],
        "report": ["report", run],
        "check": ["check"],
        "export": ["export", copy],
        "export-run": ["export", f"{out}.duckdb", "--run", run],
        "export-anonymize": ["export", f"{out}.duckdb", "--anonymize"],
        "export-parquet": ["export", out, "--parquet"],
        "write-embeddings": ["write", "embeddings", "model0", "-o", f"{out}.parquet"],
        "drop-model": ["drop", "model", "model0", "--with-runs"],
        "merge": ["merge", copy],
        "drop-speaker": ["drop", "speaker", "s000000", "--with-runs"],
        "fix": ["fix", "merge", "s000001", "s000002"],
    }


def measure(store, words, cap=0, resident=False):
    """The exit status, processor seconds, peak resident bytes, and what went to stderr."""
    declared = {"SLURM_MEM_PER_NODE": str(cap // 10**6)} if cap and resident else {}
    done = subprocess.run(
        [sys.executable, "-c", WATCHER, *map(str, [0 if resident else cap, "--db", store, *words])],
        env=os.environ | declared,
        capture_output=True,
        text=True,
    )
    status, seconds, peak = done.stdout.split()
    unit = 1 if sys.platform == "darwin" else 1024
    return int(status), float(seconds), int(peak) * unit, done.stderr


def measure_all(folder, source, options):
    store, steps, failed = folder / "store.duckdb", commands(folder), []
    if options.enroll:
        steps["open-set"] += ["--enroll", options.enroll]
    shutil.copyfile(source, store)
    for step, words in steps.items():
        if options.only and step not in options.only:
            continue
        start = time.perf_counter()
        status, seconds, peak, said = measure(
            store, words, int(options.cap * 1e9), options.resident
        )
        failure = f"  FAILED ({status}): {' '.join(said.split())[-300:]}" if status else ""
        print(
            f"{step:17}{time.perf_counter() - start:7.1f} s{seconds:7.1f} processor s"
            f"{peak / 1e6:7,.0f} MB{failure}",
            flush=True,
        )
        failed += [step] * bool(status)
        for made in folder.glob("out*"):
            shutil.rmtree(made) if made.is_dir() else made.unlink()
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="million")
    for name in Shape._fields:
        parser.add_argument(f"--{name}", type=int)
    parser.add_argument("--cap", type=float, help="in GB, or 0 for none; default: the shape's")
    parser.add_argument("--resident", action="store_true")
    parser.add_argument("--enroll", help="the open-set run's enrolment counts; default: its own")
    parser.add_argument("--only", nargs="+", choices=commands(Path()))
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    shape, cap = SHAPES[options.shape]
    shape = shape._replace(**{n: given for n in Shape._fields if (given := getattr(options, n))})
    options.cap = cap if options.cap is None else options.cap
    if options.folder:
        options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        source = (options.folder or folder) / f"{'-'.join(map(str, shape))}.duckdb"
        if not source.exists():
            generate(folder / "new.duckdb", shape)
            (folder / "new.duckdb").replace(source)
        [windows] = Store(source).sql("select count(*) from windows")[0].to_pylist()
        size = source.stat().st_size / 1e6
        print(f"{shape}: {windows:,} windows, {size:,.0f} MB; cap {options.cap} GB", flush=True)
        failed = measure_all(folder, source, options)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
