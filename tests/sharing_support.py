"""A small store with rows in nearly every table, and names that are easy to search for."""

import csv
import shutil
import subprocess
import sys
from contextlib import contextmanager
from itertools import combinations

import duckdb
import numpy as np
import soundfile
from scipy.signal import lfilter

from evalstore import Store
from evalstore.schema import connections

SPEAKERS = [
    *("Quillon", "Marzipane", "Oxblood", "Thistlewick", "Zanzibar", "Ferncastle", "김하늘보라"),
    *("Juniperus", "Wolfsbane", "Yarrowby", "Kestrelle", "Umberto"),
]
SYLLABLES = np.sin(3 * np.pi * np.arange(64000) / 16000) ** 2
OFFLINE = {"autoinstall_known_extensions": "false"}
SECRET = "scratch-secret"
CORPUS = "cardiology-ward"
PLAN = {"seconds": 1, "enroll": 2, "probes": 4, "costs": "never"}
PLAN_WORDS = [f"--{option}={value}" for option, value in PLAN.items()]
PLUGIN = """
import numpy as np
from evalstore.embed import Plugin

def bands(windows):
    power = np.abs(np.fft.rfft(windows)) ** 2
    return np.log(np.stack([p.sum(axis=1) for p in np.array_split(power, 12, axis=1)], axis=1))

def load(device):
    return Plugin(embed=bands, version="1")
"""


def write_corpus(folder, speakers=SPEAKERS):
    """Two sessions a speaker, and a manifest with a column that nobody should see."""
    random, rows = np.random.default_rng(0), []
    for number, speaker in enumerate(speakers):
        for session in ("tuesdayvisit", "fridayvisit"):
            path = folder / speaker / session / "utterance.wav"
            path.parent.mkdir(parents=True)
            pole = 0.1 * number - 0.6 + random.normal(0, 0.04)
            soundfile.write(
                path, lfilter([1], [1, pole], random.normal(0, 0.05, 64000)) * SYLLABLES, 16000
            )
            labels = [speaker, session, "fm"[number % 2], f"wardroom{number % 3}", "LibriSpeech"]
            rows.append([path.relative_to(folder).as_posix(), *labels])
    with (folder / "manifest.csv").open("w", encoding="utf-8", newline="") as file:
        header = ["path", "speaker", "session", "gender", "room", "dataset"]
        csv.writer(file).writerows([header, *rows])
    return folder / "manifest.csv", rows


def plugin_spec(folder, name="bands", source=PLUGIN):
    (folder / f"{name}_model.py").write_text(source)
    return f"{name}=python:{folder / f'{name}_model.py'}:load"


def basic(folder):
    """A corpus with one model's vectors."""
    store = Store(folder / "basic.duckdb")
    store.ingest(write_corpus(folder / CORPUS)[0], name=CORPUS)
    store.embed("mfcc", **PLAN)
    return store


def rich(folder):
    store = Store(folder / "rich.duckdb")
    manifest, rows = write_corpus(folder / CORPUS)
    with manifest.open("a", encoding="utf-8") as file:
        file.write("Quillon/lostrecording.wav,Quillon,fridayvisit,f,wardroom0,LibriSpeech\n")
    store.ingest(manifest, name=CORPUS, skip_bad=True)
    bands = plugin_spec(folder) + ",training_data=LibriSpeech"
    store.embed("mfcc", bands, condition=["noise:10"], **PLAN)

    pairs = list(combinations(rows, 2))
    lines = [f"{int(a[1] == b[1])} {a[0]} {b[0]}\n" for a, b in pairs]
    (folder / "pairs.txt").write_text("".join(lines), "utf-8")
    store.ingest(folder / "pairs.txt", as_="trials", name="pairs")
    noise = np.random.default_rng(1).normal(size=len(pairs))
    lines = [
        f"{a[0]} {b[0]} {n + 2 * (a[1] == b[1])}\n" for (a, b), n in zip(pairs, noise, strict=True)
    ]
    (folder / "rival.txt").write_text("".join(lines), "utf-8")
    store.ingest(folder / "rival.txt", as_="scores", name="rival", trials="pairs")
    store.embed("mfcc", trials="pairs", costs="never")

    for name, shift in (("truth", 0), ("guess", 0.4), ("wild", 1)):
        lines = [
            f"SPEAKER boardmeeting{n} 1 {4 * i + shift} 3.5 <NA> <NA> {who} <NA> <NA>\n"
            for n in range(3)
            for i, who in enumerate(SPEAKERS[n : n + 3])
        ]
        (folder / f"{name}.rttm").write_text("".join(lines), "utf-8")
        store.ingest(folder / f"{name}.rttm", as_="rttm", name=name)
    (folder / "scored.uem").write_text("boardmeeting0 1 0 11\nboardmeeting1 1 0 11\n")
    store.ingest(folder / "scored.uem", as_="uem", name="scored")
    store.enroll("Quillon", folder / CORPUS / rows[0][0], model="mfcc", seconds=1)

    store.evaluate_open_set("not-Quillon", splits=2, where="speaker <> 'Quillon'", models="mfcc")
    store.evaluate_open_set(far=0.1, slices=["room", "session"])
    store.evaluate_verification("verify", system=["mfcc", "rival"], resamples=100, slices="gender")
    store.evaluate_diarization("turns", reference="truth", system=["guess", "wild"], uem="scored")
    store.audit()
    return store


_made = {}


def made_once(make, tmp_path_factory):
    """One template for all test files of a process. Copy it before changing it."""
    if make not in _made:
        _made[make] = make(tmp_path_factory.mktemp("privatefolder"))
    return _made[make]


def copy_of(store, path):
    shutil.copy(store.path, path)
    return Store(path)


def dump(path, skip=()):
    """Every table's rows as sorted text, past evalstore's guard, less the columns to skip."""
    with connections.memory_connection() as con:
        connections.attach(con, path, "store", "read_only")
        con.use("store", {})
        tables = con.execute(
            "select table_name, list(column_name order by column_index) from duckdb_columns() "
            "semi join duckdb_tables() using (table_oid) group by table_name"
        ).fetchall()
        found, parts = {table: [] for table, _ in tables}, []
        for table, columns in tables:
            kept = ", ".join(f'"{name}"' for name in columns if name not in skip)
            parts.append(f"select '{table}', row({kept})::varchar from {table}")
        for table, row in sorted(con.execute(" union all ".join(parts)).fetchall()):
            found[table].append(row)
        return found


def uncompressed(source, path, monkeypatch):
    """A copy whose values lie in the bytes as they are, as in all that the test writes."""
    connect = duckdb.connect

    def plainly(*arguments, **options):
        con = connect(*arguments, **options)
        con.execute("set force_compression = 'uncompressed'")
        return con

    monkeypatch.setattr(duckdb, "connect", plainly)
    return Store(source.export(path, overwrite=True))


def vector_bytes(store, where="true"):
    """A piece of each vector, as it lies in an uncompressed file."""
    found = store.sql(f"select vector from embeddings where {where}")["vector"].to_pylist()
    return [np.array(vector[1:5], np.float32).tobytes() for vector in found]


def doctor(store, sql):
    (scratch := store.path.with_name("scratch.txt")).write_text(SECRET)
    with connections.memory_connection() as con:
        connections.attach(con, store.path, "store")
        con.use("store", {})
        con.execute(sql.format(scratch=scratch))


@contextmanager
def notebook(store, *, read_only):
    """Another process that keeps the file open until the block ends."""
    script = (
        f"import duckdb, sys; con = duckdb.connect(sys.argv[1], {read_only}, {OFFLINE});"
        "print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    while True:
        with subprocess.Popen([sys.executable, "-c", script, store.path], **pipes) as holder:
            # It fails where a job is saving just then.
            if holder.stdout.readline():
                yield holder
                return
