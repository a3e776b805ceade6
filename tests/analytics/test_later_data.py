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


def test_a_bare_report_takes_in_the_corpus_of_a_list_that_had_none(store, tmp_path):
    ids = [f"u{n}" for n in range(32)]
    pairs = [(a, b) for a in range(32) for b in range(a)]
    draw = np.random.default_rng(0)
    lines = [f"u{a} u{b} {int(a // 4 == b // 4)} {draw.normal():.4f}\n" for a, b in pairs]
    (tmp_path / "list.txt").write_text("".join(lines))
    store.ingest(tmp_path / "list.txt", as_="trials")
    store.evaluate_verification(system="list", resamples=100)
    limits = "select eer_low is not null from verification_results join runs using (run)"

    def ingest_and_report(corpus, ids):
        labels = {"ids": ids, "utt2spk": [f"s{n // 4}" for n in range(32)], "corpus": corpus}
        store.ingest(draw.normal(size=(32, 8)), as_="embeddings", name=corpus, **labels)
        store.report()
        return store.sql(f"{limits} order by created_at")[0].to_pylist()

    assert ingest_and_report("unrelated", [f"x{key}" for key in ids]) == [False]
    assert ingest_and_report("theirs", ids) == [False, True]
