import numpy as np
import pytest
import soundfile

from evalstore import Store
from evalstore.errors import EvalstoreError

SECONDS = {"a/x/1": 0.7, "a/y/1": 2.3, "b/x/1": 1.1, "b/y/1": 1.1, "c/x/1": 3}
TRIALS = "a-x-1 a-y-1 target\na-x-1 b-x-1 nontarget\nb-x-1 b-y-1 target\n"


def prepared(store, folder):
    for seed, (name, seconds) in enumerate(SECONDS.items()):
        path = folder / "audio" / f"{name}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(seed).normal(0, 0.1, round(16_000 * seconds))
        soundfile.write(path, noise, 16_000)
    (folder / "list").write_text(TRIALS)
    store.ingest(folder / "audio")
    store.ingest(folder / "list", as_="trials")
    return store


def stored(store):
    sql = "select seconds, vector from embeddings join windows using (window_id) order by segment"
    return store.sql(sql).to_pydict()


def test_a_list_is_embedded_whole_with_no_padding_effect(store, cli, tmp_path):
    prepared(store, tmp_path)
    assert (
        "4 windows embedded" in cli("embed", "mfcc", "--trials", "list", "--costs", "never").output
    )
    alone = prepared(Store(tmp_path / "alone.duckdb"), tmp_path)
    alone.embed("mfcc", trials="list", batch_size=1, costs="never")
    assert stored(store) == stored(alone)
    assert stored(store)["seconds"] == [0.7, 2.3, 1.1, 1.1]
    assert store.embed("mfcc", trials="list", costs="never")["embedded"].to_pylist() == [0]
    assert "run list" in store.report(full=True)
    assert len(store.sql("from trial_scores where system = 'mfcc' and score is not null")) == 3

    (tmp_path / "other").write_text(TRIALS.replace("b-y-1", "b-z-1"))
    store.ingest(tmp_path / "other", as_="trials")
    with pytest.raises(EvalstoreError, match=r"1 id \(b-z-1\)"):
        store.embed("mfcc", trials="other", costs="never")
