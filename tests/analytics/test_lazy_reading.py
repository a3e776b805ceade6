"""Runs read one model at a time, and leave the store free for writers while they compute."""

import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import generated
import numpy as np
import pytest
from test_large_runs import tables

from evalstore import EvalstoreError, Store
from evalstore.analytics.audit import labels as audit
from evalstore.analytics.open_set import checkpoints as open_set
from evalstore.analytics.verification import checkpoints as verification
from evalstore.analytics.verification import listing, systems
from evalstore.etl.vectors import stored
from evalstore.schema import lineage

SPEAKERS, EACH, DIM = 20, 8, 1024
KINDS = {"open-set": open_set, "verification": verification}
QUICK = {"resamples": 200}


def add(store, model, corpus="tested", seed=0):
    speaker = np.arange(SPEAKERS * EACH) % SPEAKERS
    rng = np.random.default_rng([seed, len(corpus)])
    vectors = rng.normal(size=(SPEAKERS, DIM))[speaker] + 4 * rng.normal(size=(len(speaker), DIM))
    labels = [f"{corpus}{number}" for number in speaker]
    ids = [f"{label}/{row}" for row, label in enumerate(labels)]
    store.ingest(vectors, as_="embeddings", name=model, corpus=corpus, ids=ids, utt2spk=labels)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("lazy") / "s.duckdb")
    for seed, model in enumerate(["exp@1", "exp@2", "exp@3", "a"]):
        add(store, model, seed=seed)
    generated.add_trials(store)
    return store


@pytest.fixture
def store(filled, tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "_FEW_VECTORS", 0)
    return Store(shutil.copy(filled.path, tmp_path))


def after_first(monkeypatch, module, name, action):
    """Have something happen once, after a function's first call."""
    function, waiting = getattr(module, name), [action]

    def watched(*arguments):
        result = function(*arguments)
        while waiting:
            waiting.pop()()
        return result

    monkeypatch.setattr(module, name, watched)
    return waiting


def test_vectors_read_in_turn_give_the_rows_of_those_read_at_once(store, monkeypatch):
    add(store, "a", "cohort1")
    options = QUICK | {"system": "a", "backends": ["cosine", "s-norm"], "fuse": True}
    in_turn = tables(store, store.evaluate_verification("turn", **options))
    monkeypatch.undo()
    assert tables(store, store.evaluate_verification("once", **options)) == in_turn
    assert len(store.sql("from run_scores where run = 'turn'")) == 3 * 2 * SPEAKERS * EACH


def test_verification_takes_no_more_memory_for_more_models(store):
    def peak(*models):
        tracemalloc.start()
        store.evaluate_verification(system=models, **QUICK)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    store.evaluate_verification(system=["a", "exp@1"], **QUICK)  # For the imports.
    assert peak("a", "exp@1", "exp@2", "exp@3") < peak("a") + SPEAKERS * EACH * DIM * 4


def test_a_model_that_is_dropped_before_its_turn_ends_the_run(store, monkeypatch):
    after_first(monkeypatch, systems, "scores_by", lambda: store.drop("model", "a"))
    with pytest.raises(EvalstoreError, match="dropped vectors of a while the run was computed"):
        store.evaluate_verification(system=["exp@1", "a"], **QUICK)
    assert not store.sql("from runs")


def test_others_can_write_while_an_audit_computes(store, monkeypatch):
    command = [sys.executable, "-c", "import duckdb, sys; duckdb.connect(sys.argv[1])", store.path]
    waiting = after_first(
        monkeypatch, audit, "label_gap", lambda: subprocess.run(command, check=True)
    )
    store.audit()
    assert not waiting
    assert len(store.sql("from label_audit")) == 4


def test_a_series_reads_its_trial_list_once(store, monkeypatch):
    calls, read = [], listing.read
    monkeypatch.setattr(listing, "read", lambda *given: [calls.append(given), read(*given)][1])
    store.evaluate_verification(**QUICK)
    assert len(calls) == 1
    assert len(store.sql("from series_results")) == 3


@pytest.mark.parametrize("kind", KINDS)
def test_others_can_write_while_checkpoints_are_measured(store, monkeypatch, kind):
    def write():
        code = "import duckdb, sys; duckdb.connect(sys.argv[1]).close()"
        subprocess.run([sys.executable, "-c", code, store.path], check=True)
        pool.submit(add, Store(store.path), "exp@4").result(timeout=60)

    with ThreadPoolExecutor() as pool:
        waiting = after_first(monkeypatch, KINDS[kind], "_point", write)
        run = store.evaluate(kind)
    assert not waiting
    assert store.sql("select step from series_results order by step")[0].to_pylist() == [1, 2, 3]
    assert store.sql("from current_runs")["run"].to_pylist() == [run]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("change", ["labels", "checkpoint"])
def test_a_choice_from_data_that_changed_meanwhile_is_not_saved(store, monkeypatch, kind, change):
    actions = {
        "labels": lambda: store.fix_merge("tested0", "tested1"),
        "checkpoint": lambda: [store.drop("model", "exp@1"), add(store, "exp@1", seed=9)],
    }
    after_first(monkeypatch, KINDS[kind], "_point", actions[change])
    with pytest.raises(EvalstoreError, match="Another command changed or dropped"):
        store.evaluate(kind)
    assert not store.sql("from runs")


def test_a_question_about_one_run_hashes_no_other(store):
    for model in ("a", "exp@1"):
        store.evaluate_verification(f"run_changes {model}", system=model, **QUICK)
    store.fix_merge("tested0", "tested1")
    with store.db.read() as con:
        for view in ("input_digests", "run_changes"):
            sql, run = f"from {view} order by all", "run_changes a"
            every = con.execute(sql).fetchall()
            own = con.execute(lineage.of_runs(sql), {"run": run}).fetchall()
            assert own == [row for row in every if row[0] == run]
            assert 0 < len(own) < len(every)
