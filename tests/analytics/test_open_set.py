"""The held-out protocol against a brute-force restatement, and the properties it must have."""

import json
import tracemalloc

import generated
import numpy as np
import pyarrow as pa
import pytest
import restatement
from statsmodels.stats.multitest import multipletests
from threadpoolctl import threadpool_limits

from evalstore import EvalstoreError, Store
from evalstore.analytics import arrays, statistics
from evalstore.analytics.arrays import normalised
from evalstore.analytics.open_set import pairs
from evalstore.analytics.scoring import Vectors, best_candidates
from evalstore.analytics.workspace import workspace


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("open-set") / "store.duckdb")
    noises = {"weak": 1.6, "titanet": 1.0, "near": 1.02}
    generated.fill(store, 66, noises, languages=("en", "ko", "de"), seconds=(2, 4))
    (protocol := store.path.with_name("tested.toml")).write_text("study_test = true")
    store.evaluate_open_set("run", protocol=protocol, splits=4)
    return store


def rows(store, sql, *parameters):
    return store.sql(sql, parameters).to_pylist()


def test_every_split_has_the_restatements_rule_and_rates(evaluated):
    assert restatement.check_held_out(evaluated, "run") == 3 * 6 * 4 * 2


def tied_vectors(windows, rng):
    """Vectors of four halves, whose cosines are exact, so that ties are ties for everybody."""
    count = len(windows["number"])
    pool = np.array([rng.permutation([1, 1, 1, 1, 0, 0, 0]) for _ in range(30)]) * rng.choice(
        [1, 1, -1], (30, 7)
    )
    own = rng.integers(30, size=windows["number"].max() + 1)[windows["number"]]
    wanders = (windows["role"] == "probe") & (rng.random(count) < 0.5)
    return pool[np.where(wanders, rng.integers(30, size=count), own)] * 2.0 ** rng.integers(
        3, size=(count, 1)
    )


@pytest.mark.parametrize("seed", range(8))
def test_ties_failures_and_any_target_agree_with_the_restatement(store, seed):
    rng = np.random.default_rng(seed)
    languages = ("en", "fr", None)[: 1 + seed % 3]
    generated.add_corpus(
        store, int(rng.integers(9, 50)), languages=languages, probes=int(rng.integers(3, 11))
    )
    windows = generated.planned(store)
    for model, matrix in [
        ("tied", tied_vectors(windows, rng)),
        ("smooth", generated.voices(windows, 1.5, seed=seed)),
    ]:
        matrix[rng.random(len(matrix)) < 0.08 * (seed % 2)] = 0
        generated.add_model(store, model, windows, matrix)
    target = [0.01, 0.05, 0.1, 0.29][seed // 2]
    run = store.evaluate_open_set(far=target, splits=6, enroll=[1, 4])
    assert restatement.check_held_out(store, run, target) == 2 * 2 * 6 * 2
    assert rows(store, "from top_matches where model = 'tied' and lead = 0 and enrolled")
    if seed % 4 == 3:
        (path := store.path.with_name("all.toml")).write_text(
            'held_out = false\nrules = ["same-set", "fixed"]'
        )
        store.evaluate_open_set(protocol=path, far=target, splits=3, enroll=[1])
        test_the_stored_views_give_what_the_run_stored(store)


@pytest.mark.parametrize("seed", range(6))
def test_candidates_hold_the_top_two_of_every_split_even_past_float32(seed):
    rng = np.random.default_rng(seed)
    base = rng.normal(size=24)
    count = [300, 5003][seed // 3]  # A wide gallery is searched in stripes.
    spread = 10.0 ** -rng.integers(0, 9, (count, 1))
    centroids = normalised(base + rng.normal(size=(count, 24)) * spread)
    probes = normalised(base + 0.3 * rng.normal(size=(40, 24)))
    enrolled = rng.random((count, 70)) < [0.03, 0.67][seed % 2]
    speakers, scores = best_candidates(probes, Vectors(centroids, np.arange(count)), enrolled)
    for probe, kept, values in zip(probes, speakers.to_pylist(), scores.to_pylist(), strict=True):
        exact = (centroids * probe).sum(axis=1)
        for gallery in enrolled.T:
            ours = np.array(values)[gallery[kept]][:2]
            np.testing.assert_allclose(ours, -np.sort(-exact[gallery])[:2], rtol=0, atol=1e-14)


def test_test_speakers_probes_never_move_a_rule(store):
    generated.add_corpus(store, 48)
    windows = generated.planned(store)
    matrix = generated.voices(windows, 1.2)
    roles = restatement.deal(dict.fromkeys(windows["speaker"], "en"), 0)
    tested = np.array([roles[s][0] == "test" for s in windows["speaker"]]) & (
        windows["role"] == "probe"
    )
    other = generated.voices(windows, 3, seed=1)
    generated.add_model(store, "original", windows, matrix)
    generated.add_model(store, "test-changed", windows, np.where(tested[:, None], other, matrix))
    dev = ~tested & (windows["role"] == "probe")
    generated.add_model(store, "dev-changed", windows, np.where(dev[:, None], other, matrix))
    store.evaluate_open_set(splits=1)

    def of(model, columns):
        return rows(
            store,
            f"select {columns} from open_set_results where model = ? order by n_enroll, rule",
            model,
        )

    assert of("original", "threshold, margin") == of("test-changed", "threshold, margin")
    assert of("original", "dir") != of("test-changed", "dir")
    assert of("original", "threshold, margin") != of("dev-changed", "threshold, margin")


def test_the_route_for_huge_runs_gives_the_same_figures(store, monkeypatch):
    generated.fill(store, 120, {"model": 1.3})
    store.evaluate_open_set("small", splits=2, far=0.1)
    monkeypatch.setattr(pairs, "FLOAT64_PAIRS", 0)
    monkeypatch.setattr(arrays, "_BLOCK_SCORES", 5_000)
    store.evaluate_open_set("huge", splits=2, far=0.1)
    for table in ("open_set_summary", "gallery_growth", "probe_scores"):
        sql = f"select * exclude (run) from {table} where run = ? order by all"
        assert rows(store, sql, "huge") == rows(store, sql, "small")


def test_memory_over_all_pairs_is_far_less_than_their_number(monkeypatch):
    monkeypatch.setattr(arrays, "_BLOCK_SCORES", 20_000)
    vectors = Vectors(normalised(np.random.default_rng(0).normal(size=(4000, 8))), np.arange(4000))
    tracemalloc.start()
    with threadpool_limits(1):
        roc, _ = pairs.measure(vectors, np.ones(4000, dtype=bool), vectors, 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert roc.eer() == 0
    assert peak < 8 * 4000**2 / 20


def test_the_stored_views_give_what_the_run_stored(evaluated):
    for view, table in [("rule_choice", "run_rules"), ("open_set_rates", "open_set_results")]:
        assert rows(evaluated, f"from {view} order by all") == rows(
            evaluated, f"from {table} order by all"
        )


def test_the_rule_is_the_best_pair_of_the_whole_sweep(evaluated):
    where = "where model = 'weak' and seconds = 2 and n_enroll = 2"
    best = rows(
        evaluated,
        f"select split, threshold, margin from threshold_sweep {where} and far <= 0.01 qualify "
        "row_number() over (partition by split order by dir desc, "
        "far, threshold, margin) = 1 order by split",
    )
    assert len(best) == 4
    assert best == rows(
        evaluated,
        f"select split, threshold, margin from run_rules {where} and rule = 'grid' order by split",
    )


def test_top_matches_name_the_closest_centroids(evaluated):
    scores = restatement.Scores(evaluated, "run", "weak", 2, 4)
    roles = restatement.roles_of(evaluated, "run", 2)
    gallery = np.array([roles[name][1] for name in scores.names])
    expected = scores.names[gallery][np.argsort(-scores.all[:, gallery])[:, :2]]
    found = rows(
        evaluated,
        "select match, runner_up from top_matches join run_windows "
        "using (run, seconds, window_id, speaker) "
        "where model = 'weak' and seconds = 2 and n_enroll = 4 "
        "and split = 2 order by speaker, position",
    )
    assert [list(row.values()) for row in found] == expected.tolist()


def by_speaker(store, model, rule, metric):
    [chosen] = rows(
        store,
        "from run_rules where model = ? and rule = ? and "
        "seconds = 2 and n_enroll = 4 and split = 0",
        model,
        rule,
    )
    test = restatement.Half(
        restatement.Scores(store, "run", model, 2, 4), restatement.roles_of(store, "run"), "test"
    )
    accepted = test.accepts(chosen["threshold"], chosen["margin"])
    hits = (accepted & test.right)[test.known] if metric == "dir" else accepted[test.unknown]
    return hits.reshape(-1, 10).sum(axis=1)


@pytest.mark.parametrize("metric", ["dir", "far"])
def test_intervals_and_comparisons_rest_on_each_speakers_counts(evaluated, metric):
    hits = {
        model: by_speaker(evaluated, model, "grid", metric) for model in ("weak", "titanet", "near")
    }
    tens = [10] * len(hits["weak"])
    where = "where seconds = 2 and n_enroll = 4 and rule = 'grid'"
    for row in rows(evaluated, f"from open_set_summary {where}"):
        own = hits[row["model"]]
        assert (row[f"{metric}_low"], row[f"{metric}_high"]) == statistics.rate_interval(own, tens)
        if metric == "far":
            assert (
                row["far_speaker_high"]
                == statistics.clopper_pearson((own > 0).sum(), len(own)).high
            )

    studys = f"from comparisons {where} and test = 'study' and metric = ? order by model"
    compared = rows(evaluated, studys, metric)
    assert [(row["model"], row["baseline"]) for row in compared] == [
        ("near", "titanet"),
        ("weak", "titanet"),
    ]
    for row in compared:
        own, base = hits[row["model"]], hits["titanet"]
        assert row["difference"] == pytest.approx((own - base).mean() / 10)
        assert row["p_value"] == statistics.sign_flip(own - base)
        assert (row["low"], row["high"]) == statistics.bootstrap_difference(own, tens, base, tens)
    adjusted = multipletests([row["p_value"] for row in compared], method="holm")[1]
    assert [row["p_holm"] for row in compared] == pytest.approx(adjusted)


def test_the_spread_is_over_the_splits(evaluated):
    where = "where model = 'weak' and seconds = 2 and n_enroll = 1 and rule = 'strict'"
    dirs = [row["dir"] for row in rows(evaluated, f"from open_set_results {where}")]
    [row] = rows(evaluated, f"select dir_p05, dir_median, dir_p95 from open_set_summary {where}")
    assert list(row.values()) == pytest.approx(np.percentile(dirs, [5, 50, 95]))


@pytest.mark.parametrize("protocol", ["leave-one-out", "holdout"])
def test_the_leading_group_keeps_equally_good_models_and_drops_a_weak_one(store, protocol):
    generated.fill(store, 150, {"weak": 1.4} | {f"equal-{i}": 1.0 for i in range(6)})
    store.evaluate_open_set(protocol=protocol, enroll=4)
    group = rows(store, "from leading_group")
    assert [row["model"] for row in group if not row["leads"]] == ["weak"]
    assert [row["model"] for row in group if (row["p_holm"] or 1) <= 0.05] == ["weak"]


@pytest.mark.parametrize("protocol", ["leave-one-out", "holdout"])
def test_two_copies_of_one_model_are_never_called_different(store, protocol):
    generated.add_corpus(store, 60)
    windows = generated.planned(store)
    for model in ("one", "copy"):
        generated.add_model(store, model, windows, generated.voices(windows, 1.3))
    store.evaluate_open_set(protocol=protocol)
    assert rows(store, "select distinct difference, p_holm from comparisons") == [
        {"difference": 0, "p_holm": 1}
    ]
    assert rows(store, "select distinct leads from leading_group") == [{"leads": True}]


def test_rule_strict_meets_its_target_on_average(store):
    generated.fill(store, 240, {"model": 1.2})
    store.evaluate_open_set(protocol="holdout", enroll=4, far="5%")
    far = {row["rule"]: row["far_mean"] for row in rows(store, "from open_set_summary")}
    assert 0.04 < far["strict"] < 0.058


def bob_rates(probes, threshold, settings):
    """Feeds given scores to the views: speaker 0 is enrolled and speaker 1 is not."""
    others = max(len(probe["negatives"]) for probe in probes)
    scored = []
    for number, probe in enumerate(probes):
        given = [(score, 0) for score in probe["positives"] or ()]
        given += [(score, 2 + i) for i, score in enumerate(probe["negatives"])]
        scores, candidates = zip(*sorted(given, reverse=True), strict=True)
        scored.append(
            {
                "window_id": number,
                "speaker_no": 0 if probe["positives"] else 1,
                "candidates": candidates,
                "scores": scores,
            }
        )
    speakers = [{"speaker_no": i, "speaker": str(i), "enrolled": i != 1} for i in range(2 + others)]
    key = {"run": "bob", "model": "given", "seconds": 0, "n_enroll": 1}
    with workspace() as space:
        space.add("open_set_settings", settings, run="bob")
        space.add("probe_scores", pa.Table.from_pylist(scored), **key)
        space.add(
            "run_speakers",
            pa.Table.from_pylist(speakers),
            run="bob",
            split=0,
            corpus="",
            part="test",
        )
        space.add(
            "run_rules",
            pa.table({"threshold": [threshold]}),
            **key,
            split=0,
            rule="fixed",
            margin=0,
            too_few=False,
        )
        rates = space.con.sql("select dir, far from open_set_rates").fetchall()
        top1 = space.con.sql("select top1 from speaker_top1 where enrolled").fetchall()
    return (*rates[0], *top1[0])


def test_bobs_published_values(shared_data, evaluated):
    settings = evaluated.sql("select * exclude (run) from open_set_settings")
    cases = json.loads((shared_data / "verification/bob-identification/probes.json").read_text())
    assert [bob_rates(cases[f"open_set_{i}"], 0.5, settings)[:2] for i in range(3)] == [
        (1, 0),
        (6 / 7, 0),
        (6 / 7, 0.5),
    ]
    assert bob_rates(cases["cmc"], 0.5, settings)[2] == 0.76


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        ("leave-one-out", "needs 6 speakers, 3 of them .* there are 5 and 5"),
        ("holdout", "needs 6 speakers, and 5 have"),
    ],
)
def test_too_few_speakers_leave_the_store_as_it_was(store, protocol, message):
    generated.fill(store, 5, {"model": 1})
    before = store.path.read_bytes()
    with pytest.raises(EvalstoreError, match=message):
        store.evaluate_open_set(protocol=protocol)
    assert store.path.read_bytes() == before
