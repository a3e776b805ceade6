"""What the tests of embedding share: a small corpus, simple models, and ways to look at both."""

import atexit
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from scipy.signal import lfilter

from evalstore import Store
from evalstore.embed import Plugin
from evalstore.embed.model import load_all
from evalstore.embed.resolving import resolve
from evalstore.etl.audio import read_spans

SPEAKERS, PER_SPEAKER = 4, 6
WINDOWS = SPEAKERS * PER_SPEAKER
PLAN = {"seconds": 1, "enroll": 2, "probes": 4}
PLAN_WORDS = [f"--{option}={value}" for option, value in PLAN.items()]


def write_corpus(folder, clip_seconds=(3, 3)):
    """Speakers of coloured noise. By default the plan takes every second of it."""
    random = np.random.default_rng(0)
    for speaker in range(SPEAKERS):
        (folder / f"s{speaker}").mkdir(parents=True)
        for clip, seconds in enumerate(clip_seconds):
            noise = random.normal(0, 0.02, round(16000 * seconds))
            voice = lfilter([1], [1, 0.4 * speaker - 0.8], noise)
            soundfile.write(folder / f"s{speaker}" / f"{clip}.wav", voice, 16000, "FLOAT")
    return folder


def with_corpus(store):
    """Ingest that corpus beside the store, and return its folder."""
    folder = write_corpus(store.path.parent / "voices")
    store.ingest(folder)
    return folder


def with_shared_corpus(store):
    """The same without the wait, for tests that leave the audio as it is."""
    folder = Path(_ingested().name)
    shutil.copyfile(folder / "store.duckdb", store.path)
    return folder / "voices"


@cache
def _ingested():
    folder = TemporaryDirectory(prefix="evalstore-test-")
    atexit.register(folder.cleanup)
    with_corpus(Store(Path(folder.name, "store.duckdb")))
    return folder


def embed(store, *models, **options):
    return store.embed(*models, **(PLAN | {"costs": "never"} | options)).to_pylist()


def first_samples(windows):
    """A model whose vector shows which audio it was given."""
    return windows[:, 100:108]


def plugin(function=first_samples, **fields):
    return Plugin(embed=function, **({"name": "mine", "version": "1"} | fields))


def vectors(store, model):
    rows = store.sql("select window_id, vector from embeddings where model = ?", [model])
    found = {row["window_id"]: row["vector"] for row in rows.to_pylist()}
    assert len(found) == len(rows), "a window was stored twice"
    return found


def rows(store, query):
    return [tuple(row.values()) for row in store.sql(query).to_pylist()]


def start(store, *words, **environment):
    """The command line in a process of its own."""
    return subprocess.Popen(
        [sys.executable, "-m", "evalstore", "--db", store.path, *words],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def shadow(monkeypatch, folder, name, code):
    """Put a package with this code before the installed one, for the length of a test."""
    (folder / "site" / name).mkdir(parents=True)
    (folder / "site" / name / "__init__.py").write_text(code)
    monkeypatch.syspath_prepend(folder / "site")
    monkeypatch.setitem(sys.modules, name, None)
    del sys.modules[name]


def load(text):
    [model] = load_all(resolve([text], {}), "cpu")
    return model


def speech(shared_data, index, seconds, start_s=0.5):
    """A stretch of the longest recording of the index-th real speaker."""
    speakers = sorted(path for path in (shared_data / "speech").iterdir() if path.is_dir())
    file = max(speakers[index].rglob("*.opus"), key=lambda path: (path.stat().st_size, path))
    [samples] = read_spans(file, [(start_s, seconds)])
    return samples


def cosines(first, second):
    first, second = (np.array(each, np.float64) for each in (first, second))
    norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return (first * second).sum(axis=1) / norms
