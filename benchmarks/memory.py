"""Seconds and peak memory of each command on a large store, with or without a cap.

The store is generated once in the folder, and used again. `--cap` works as `ulimit -v`, which
counts address space. With `--resident` the cap is only declared, as Slurm declares a job's memory,
and the peak shows whether the command would have stayed within it.

python benchmarks/memory.py FOLDER [--windows 1000000] [--models 2] [--cap 4] [--no-evaluate]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import generated

from evalstore import Store
from evalstore.etl.windows import plan_windows
from evalstore.schema import vectors

LENGTHS, ENROLL, PROBES = (2, 4, 8), 5, 55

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


def generate(path, windows, models, dim, segments):
    """Each speaker has 60 windows of each of three lengths, in that many segments."""
    store, each = Store(path), ENROLL + PROBES
    speakers = -(-windows // (each * len(LENGTHS)))
    length = max(LENGTHS) * -(-each // segments)
    with store.db.write(create=True) as con:
        con.execute("insert into corpora (corpus, source, synthetic) values ('generated', '', 1)")
        con.execute(SEGMENTS, {"speakers": speakers, "segments": segments, "length": length})
        plan_windows(con, ["generated"], LENGTHS, ENROLL, PROBES)
    planned = generated.planned(store)
    for number in range(models):
        with store.db.write() as con:
            sql = "insert into models (model, fingerprint, dim) values ($1, sha256($1), $2)"
            con.execute(sql, [f"model{number}", dim])
            for start in range(0, len(planned["window_id"]), 100_000):
                part = {name: values[start : start + 100_000] for name, values in planned.items()}
                matrix = generated.voices(part, 1.6 + number / 10, dim=dim, seed=start + number)
                vectors.append(con, f"model{number}", part["window_id"], matrix)


def commands(folder, evaluate):
    """In the order in which they run on one copy of the store. Later ones use what earlier made."""
    run, copy, out = "evaluated" if evaluate else "audited", folder / "copy.duckdb", folder / "out"
    steps = {
        "evaluate": ["evaluate", "open-set", "--name", "evaluated"],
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
    return {name: words for name, words in steps.items() if evaluate or name != "evaluate"}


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


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--windows", type=int, default=1_000_000)
    parser.add_argument("--models", type=int, default=2)
    parser.add_argument("--dim", type=int, default=192)
    parser.add_argument("--segments", type=int, default=6, help="of each speaker; at most 60")
    parser.add_argument("--cap", type=float, default=0, help="in GB")
    parser.add_argument("--resident", action="store_true")
    parser.add_argument("--no-evaluate", action="store_true")
    parser.add_argument("--only", nargs="+", choices=commands(Path(), True))
    options = parser.parse_args(arguments)
    shape = options.windows, options.models, options.dim, options.segments
    source = options.folder / f"{'-'.join(map(str, shape))}.duckdb"
    options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder, store = Path(name), Path(name, "store.duckdb")
        if not source.exists():
            generate(store, *shape)
            store.replace(source)
        shutil.copyfile(source, store)
        [windows] = Store(store).sql("select count(*) from windows")[0].to_pylist()
        print(f"{source}: {windows:,} windows, {source.stat().st_size / 1e6:,.0f} MB", flush=True)
        for step, words in commands(folder, not options.no_evaluate).items():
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
            for made in folder.glob("out*"):
                shutil.rmtree(made) if made.is_dir() else made.unlink()


if __name__ == "__main__":
    main(sys.argv[1:])
