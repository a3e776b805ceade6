"""Stores of generated vectors, with no audio behind them, for benchmarks and tests."""

from hashlib import sha256

import numpy as np
import pyarrow as pa

from evalstore.etl.trials.lists import store_trials
from evalstore.etl.trials.pairs import Coded
from evalstore.etl.trials.reading import TrialList
from evalstore.etl.windows import plan_windows
from evalstore.schema import vectors
from evalstore.schema.rows import insert


def add_corpus(
    store, speakers, *, languages=("en",), seconds=(2,), enroll=4, probes=10, name="generated"
):
    """Speakers with two sessions each, and their planned windows."""
    length = (enroll + probes) * max(seconds)
    rows = [
        {
            "corpus": name,
            "name": f"{speaker}/{session}",
            "speaker": speaker,
            "session": session,
            "language": languages[number % len(languages)],
            "path": f"/audio/{speaker}/{session}.wav",
            "recording": sha256(f"{name}{speaker}{session}".encode()).hexdigest(),
            "start_s": 0.0,
            "end_s": float(length),
        }
        for number, speaker in enumerate(
            [f"s{i:04}" for i in range(speakers)] if isinstance(speakers, int) else speakers
        )
        for session in "ab"
    ]
    with store.db.write(create=True) as con:
        con.execute("insert into corpora (corpus, source, synthetic) values (?, '', true)", [name])
        insert(con, "segments", pa.Table.from_pylist(rows))
        plan_windows(con, [name], seconds, enroll, probes)


def planned(store):
    """Every planned window, as columns of NumPy arrays, with speakers numbered from 0."""
    table = store.sql(
        "select *, dense_rank() over (order by speaker, corpus) - 1 as number "
        "from planned_windows "
        "join (select window_id, segment as name from windows) using (window_id) "
        "join (select corpus, name, language from segments) using (corpus, name) "
        "order by seconds, number, role, position"
    )
    return {name: table[name].to_numpy() for name in table.column_names}


def voices(windows, noise, *, dim=32, seed=0):
    """A point per speaker, plus noise that falls with length and varies between speakers."""
    rng = np.random.default_rng(seed)
    count = windows["number"].max() + 1
    centres = np.random.default_rng(99).normal(size=(count, dim))
    spread = noise * np.random.default_rng(98).lognormal(0, 0.2, count)[windows["number"]]
    spread = spread * (2 / windows["seconds"]) ** 0.25
    return centres[windows["number"]] + spread[:, None] * rng.normal(size=(len(spread), dim))


def add_model(store, model, windows, matrix, kind="trained"):
    """Store one vector per window. A row of zeros is stored as a failure."""
    good = matrix.any(axis=1)
    failures = {"window_id": windows["window_id"][~good]}
    failures |= {
        key: pa.repeat(text, (~good).sum()) for key, text in [("model", model), ("reason", "zero")]
    }
    with store.db.write() as con:
        con.execute(
            "insert into models (model, fingerprint, dim, kind) values (?, ?, ?, ?)",
            [model, sha256(matrix.tobytes()).hexdigest(), matrix.shape[1], kind],
        )
        vectors.append(con, model, windows["window_id"][good], matrix[good].astype(np.float32))
        insert(con, "embedding_failures", pa.table(failures))


def fill(store, speakers, noises, *, dim=32, **corpus):
    """A corpus and one model for each name in ``noises``."""
    add_corpus(store, speakers, **corpus)
    windows = planned(store)
    for seed, (model, noise) in enumerate(noises.items()):
        add_model(store, model, windows, voices(windows, noise, dim=dim, seed=seed))
    return store


def add_trials(store, name="list"):
    """Each segment against the next of its speaker's, and against one of another speaker's."""
    rows = store.sql(
        "select name, dense_rank() over (order by speaker) - 1 as number from segments "
        "order by number, name"
    )
    ids, speaker = Coded.of(rows["name"].to_pylist()), rows["number"].to_numpy()
    place, counts = np.arange(len(rows)), np.bincount(speaker)
    first, count = (counts.cumsum() - counts)[speaker], counts[speaker]
    same = first + (place - first + 1) % count
    other = (first + np.random.default_rng(0).integers(count, len(rows))) % len(rows)
    enroll, test = (
        Coded(ids.values, ids.codes[np.append(*sides)]) for sides in ((place, place), (same, other))
    )
    trials = TrialList.of(enroll, test, np.repeat(np.int8([1, 0]), len(rows)))
    with store.db.write() as con:
        store_trials(con, name, trials, "generated")
