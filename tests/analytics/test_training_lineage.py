import numpy as np

from evalstore import Store


def test_a_run_goes_out_of_date_when_a_training_corpus_gets_its_first_vectors(tmp_path):
    store, draw = Store(tmp_path / "store.duckdb"), np.random.default_rng(0)

    def add(model, corpus):
        speakers = [f"{corpus}{n // 4}" for n in range(32)]
        labels = {"ids": [f"{corpus}-{n}" for n in range(32)], "utt2spk": speakers}
        matrix = draw.normal(size=(32, 8))
        store.ingest(matrix, as_="embeddings", name=model, corpus=corpus, **labels)

    for model, corpus in (("m", "tested"), ("m", "early"), ("other", "late")):
        add(model, corpus)
    store.trials("pairs", corpus="tested", targets=3, impostors=6)
    options = {"system": "m", "backends": "s-norm", "train": ["early", "late"], "resamples": 100}
    run = store.evaluate_verification(**options)
    assert store.sql("from current_runs").to_pylist() == [{"run": run}]

    add("m", "late")
    changes = store.sql("select run, name, change from run_changes").to_pylist()
    assert changes == [{"run": run, "name": "m", "change": "has other vectors"}]
