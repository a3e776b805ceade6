"""The ways that large runs save time and memory change none of their figures."""

import tracemalloc

import generated
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from evalstore import EvalstoreError, Store
from evalstore.analytics.arrays import normalised
from evalstore.analytics.open_set import cells, held_out
from evalstore.analytics.open_set.leave_one_out import engine, resampling, search
from evalstore.analytics.open_set.leave_one_out.cell import Cell
from evalstore.analytics.open_set.leave_one_out.figures import Figures
from evalstore.analytics.scoring import Vectors
from evalstore.etl.vectors import stored
from evalstore.schema import relations

QUICK = {"enroll": [4]}


def as_if_large(monkeypatch):
    monkeypatch.setattr(stored, "_FEW_VECTORS", 0)
    monkeypatch.setattr(cells, "_BATCH_PROBES", 1)


def tables(store, run):
    with store.db.read() as con:
        return {
            name: con.execute(
                f"select * exclude (run) from {name} where run = ? order by all", [run]
            ).fetchall()
            for name in relations.tables_with("run")
            if name.rpartition(".")[2] != "runs"
        }


def with_failures(store, speakers):
    generated.add_corpus(store, speakers, languages=("en", "ko"), seconds=(2, 4))
    windows = generated.planned(store)
    for seed, model in enumerate("ab"):
        matrix = generated.voices(windows, 1.5, seed=seed)
        matrix[seed::23] = 0
        generated.add_model(store, model, windows, matrix)


@pytest.mark.parametrize(
    "settings",
    [
        'extends = "leave-one-out"',
        'study_test = true\nsplits = 2\nrules = ["grid", "strict", "fixed"]',
    ],
)
def test_a_run_in_batches_stores_the_same_rows(store, monkeypatch, settings):
    with_failures(store, 18)
    (protocol := store.path.with_name("mine.toml")).write_text(settings)
    # A lone cell would get more BLAS threads, whose float32 sums differ in the last bit.
    with threadpool_limits(1, "blas"):
        whole = tables(store, store.evaluate_open_set("whole", protocol=protocol, **QUICK))
        as_if_large(monkeypatch)
        assert tables(store, store.evaluate_open_set("parts", protocol=protocol, **QUICK)) == whole
    assert len(store.sql("from probe_scores where run = 'parts'")) == 2 * 2 * 18 * 10


def test_memory_does_not_grow_with_models_or_lengths(store, monkeypatch):
    generated.fill(store, 24, {"a": 1, "b": 1}, dim=512, seconds=(2, 4))
    (protocol := store.path.with_name("top1.toml")).write_text("held_out = false\nrules = []")
    as_if_large(monkeypatch)

    def peak(**part):
        tracemalloc.start()
        store.evaluate_open_set(protocol=protocol, splits=1, **QUICK, **part)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    one = {"models": ["a"], "seconds": [2]}
    store.evaluate_open_set(protocol=protocol, splits=1, **QUICK, **one)  # For the imports.
    assert peak() < peak(**one) + 24 * 14 * 512 * 4


@pytest.mark.parametrize(
    ("kind", "name"), [("speaker", "s0003"), ("model", "b"), ("corpus", "generated")]
)
def test_vectors_that_are_dropped_before_their_turn_end_the_run(store, monkeypatch, kind, name):
    generated.fill(store, 12, {"a": 1, "b": 1})
    as_if_large(monkeypatch)
    points = engine._points
    monkeypatch.setattr(
        engine, "_points", lambda *given: [Store(store.path).drop(kind, name), points(*given)][1]
    )
    with pytest.raises(EvalstoreError, match="dropped vectors of b while the run was computed"):
        store.evaluate_open_set(**QUICK)
    assert not store.sql("from runs")


def test_the_ranking_from_the_splits_candidates_is_that_of_a_search(store, monkeypatch):
    with_failures(store, 30)
    agreed = []

    def compared(cell, candidates):
        found, searched = search.from_best_three(cell, candidates), search.search(cell)
        for name in ("own", "first_no", "first", "second_no", "second"):
            np.testing.assert_array_equal(getattr(found, name), getattr(searched, name))
        agreed.append(cell.size)
        return found

    monkeypatch.setattr(held_out, "from_best_three", compared)
    store.evaluate_open_set(splits=2, **QUICK)
    assert not agreed
    store.evaluate_open_set(splits=30, **QUICK)
    assert len(agreed) == 4


@pytest.mark.parametrize("twins", [0, 3])
@pytest.mark.parametrize("sparse", [False, True])
def test_a_rung_has_the_interval_that_its_size_has_as_the_headline(monkeypatch, twins, sparse):
    rng = np.random.default_rng(twins)
    voice, speaker = rng.normal(size=(90, 16)), np.arange(90).repeat(40)
    voice[:twins] = voice[twins : 2 * twins]  # Their false accepts come in large bunches.
    probes = Vectors(normalised(voice[speaker] + 0.6 * rng.normal(size=(3600, 16))), speaker)
    cell = Cell(probes, Vectors(normalised(voice), np.arange(90)), np.ones(90, bool), np.arange(90))
    targets, names = [0.001, 0.01, 0.1], ("threshold", "dir", "dir_low", "dir_high", "far_high")
    expected = Figures(cell, 50, 400).points(targets)
    if sparse:
        monkeypatch.setattr(resampling, "_FEWEST_SPARSE", 0)
        monkeypatch.setattr(resampling, "_SPARSE_COST", 0)
    rungs = Figures(cell, None, 400).points(targets, [50])
    np.testing.assert_allclose(
        [[row[name] for name in names] for row in rungs if row["gallery_size"] == 50],
        [[row[name] for name in names] for row in expected],
        atol=1e-5,
    )
