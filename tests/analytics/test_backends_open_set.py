import numpy as np
import pytest

from evalstore import Store
from evalstore.analytics import backends
from evalstore.analytics.arrays import normalised
from evalstore.analytics.backends.base import Training
from evalstore.analytics.verification.figures import Scores
from evalstore.errors import EvalstoreError

EACH = 6


def voices(speakers, seed):
    rng, number = np.random.default_rng(seed), np.repeat(np.arange(speakers), EACH)
    noise = rng.normal(size=(len(number), 8)) * np.linspace(0.2, 1.5, 8)
    return (1 + rng.normal(size=(speakers, 8))[number] + noise).astype(np.float32), number


@pytest.fixture(scope="module")
def common(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("backends") / "common.duckdb")
    for seed, (corpus, speakers) in enumerate({"run": 30, "others": 40}.items()):
        matrix, number = voices(speakers, seed)
        if corpus == "run":
            matrix[::17] = 0
        labels = {"ids": range(len(number)), "utt2spk": [f"{corpus}{n:02}" for n in number]}
        store.ingest(matrix, as_="embeddings", name="m", corpus=corpus, skip_bad=True, **labels)
    return store


@pytest.mark.parametrize("name", ["plda", "s-norm", "as-norm"])
def test_open_set_scores_are_the_back_ends(common, name):
    top_n = 9 if name == "as-norm" else None
    common.evaluate_open_set(name, backend=name, train="others", top_n=top_n, enroll=4, splits=1)
    backend = backends.fit(name, Training(*voices(40, 1)), top_n=top_n, lda=None)
    matrix, number = voices(30, 0)
    matrix[::17] = 0
    unit = backend.project(matrix)
    windows = common.sql(
        "select segment::integer as row, role, enrolled, part, window_id from run_windows "
        "join (select window_id, segment from windows) using (window_id) "
        f"join run_speakers using (run, speaker_no) where run = '{name}'"
    ).to_pylist()
    rows = sorted(w["row"] for w in windows if w["role"] == "enroll" and w["enrolled"])
    gallery = number[rows[::4]]
    sides = backend.sides(
        np.vstack([unit, normalised(unit[rows].reshape(len(gallery), 4, -1).sum(1))])
    )
    found = {
        row["window_id"]: row
        for row in common.sql(f"from top_matches where run = '{name}'").to_pylist()
    }
    pairs = []
    for probe in (w for w in windows if w["role"] == "probe"):
        ours, row = found[probe["window_id"]], probe["row"]
        if row % 17 == 0:
            assert ours["score"] is None
            continue
        scores = sides.scores(np.full(len(gallery), row), len(unit) + np.arange(len(gallery)))
        assert ours["match"] == f"run{gallery[scores.argmax()]:02}"
        expected = pytest.approx(np.sort(scores)[-2:], abs=1e-4)
        assert [ours["runner_up_score"], ours["score"]] == expected
        if probe["part"] == "test":
            pairs.append((scores, gallery == number[row]))
    [eer] = common.sql(f"select eer from pair_curves where run = '{name}'")["eer"].to_pylist()
    assert eer == pytest.approx(Scores(*map(np.concatenate, zip(*pairs, strict=True))).roc.eer())
    text = " ".join(common.report(name, full=True).split())
    assert f"Thresholds are {name} scores" in text
    assert "nearly the same vector" not in text


def test_a_back_end_needs_speakers_outside_the_run(common):
    with pytest.raises(EvalstoreError, match="no vectors of speakers outside the run"):
        common.evaluate_open_set(backend="plda")
    with pytest.raises(EvalstoreError, match="rule fixed accepts at a cosine"):
        common.evaluate_open_set(protocol="clean", backend="as-norm")
