import json

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_curve

from evalstore import Store
from evalstore.errors import EvalstoreError

SPEAKERS, EACH = 50, 6
NUMBER = np.repeat(np.arange(SPEAKERS), EACH)
IDS = [f"s{speaker:02}-{row:03}" for row, speaker in enumerate(NUMBER)]


def vectors(noise, seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(SPEAKERS, 12))[NUMBER] + noise * rng.normal(size=(len(NUMBER), 12))


def filled(store, **matrices):
    for name, matrix in matrices.items():
        table = {"id": IDS, "speaker": [key[:3] for key in IDS], "gender": NUMBER % 2, "v": matrix}
        store.ingest(table, as_="embeddings", name=name, skip_bad=True)
    store.trials("test", where="speaker < 's20'", impostors=40)
    return store


def results(store, run):
    rows = store.sql(f"from verification_results where run = '{run}'").to_pylist()
    return {row["system"]: row for row in rows}


def scores(store, run, system):
    where = f"run = '{run}' and system = '{system}'"
    return store.sql(f"from trial_scores where {where} order by trial_no").to_pylist()


def test_the_published_voxceleb_figures(store, cli, shared_data):
    folder = shared_data / "verification"
    meta = folder / "voxceleb1/vox1_meta.csv"
    cli("ingest", folder / "voxceleb1/veri_test.txt.gz", "--as", "trials", "--speakers", meta)
    for name in ("cosine", "lda", "plda"):
        path = folder / f"voxceleb1-ivector/{name}_scores.gz"
        cli("ingest", path, "--as", "scores", "--name", name)
    assert "default settings, as no run was current: veri_test." in cli("report").stderr
    assert not cli("report").stderr
    found = results(store, "veri_test")
    assert [round(100 * row["eer"], 4) for row in found.values()] == [15.6045, 7.9374, 5.6522]
    assert [round(row["min_dcf"], 4) for row in found.values()] == [0.7417, 0.5770, 0.4888]
    text = " ".join(store.report("veri_test", full=True).split())
    assert "plda has an EER of 5.65%" in text
    assert "Every other system has a significantly higher EER" in text
    assert "gender f plda 5,512 1,524" in text


@pytest.fixture(scope="module")
def common(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("verification") / "common.duckdb")
    filled(store, good=vectors(0.6, 1), poor=vectors(1.2, 2))
    store.evaluate_verification("all", backends=["cosine", "plda", "snorm", "AS-norm"], top_n=10)
    return store


def test_cosines_slices_and_comparisons(common):
    matrix = vectors(0.6, 1).astype(np.float32).astype(float)
    unit = dict(zip(IDS, matrix / np.linalg.norm(matrix, axis=1, keepdims=True), strict=True))
    for row in scores(common, "all", "good"):
        assert row["score"] == pytest.approx(unit[row["enroll"]] @ unit[row["test"]], abs=1e-12)
    good = results(common, "all")["good"]
    assert good["eer_low"] < good["eer"] < good["eer_high"]
    assert good["cllr"] is None
    [pair] = common.sql(
        "from verification_comparisons where run = 'all' and metric = 'eer' "
        "and system = 'poor' and other = 'good'"
    ).to_pylist()
    assert pair["p_value"] < pair["p_holm"] < 0.05
    odd = [
        row["score"] >= good["eer_threshold"]
        for row in scores(common, "all", "good")
        if not row["target"] and int(row["enroll"][1:3]) % 2 and int(row["test"][1:3]) % 2
    ]
    [sliced] = common.sql(
        "from verification_slices where run = 'all' and system = 'good' and value = '1'"
    ).to_pylist()
    assert (sliced["n_nontargets"], sliced["false_match"]) == (len(odd), np.mean(odd))


def test_a_slices_interval_is_a_bootstrap_of_its_speakers(common):
    rows = [
        row
        for row in scores(common, "all", "poor")
        if int(row["enroll"][1:3]) % 2 and int(row["test"][1:3]) % 2
    ]
    left, right = (np.array([int(row[side][1:3]) for row in rows]) for side in ("enroll", "test"))
    target, values = left == right, [row["score"] for row in rows]
    random, rates = np.random.default_rng(0), []
    for _ in range(400):
        drawn = np.bincount(random.integers(20, size=20), minlength=20)
        weights = drawn[left] * np.where(target, 1, drawn[right])
        false_match, hit, _ = roc_curve(target, values, sample_weight=weights)
        rates.append(np.interp(0, false_match - (1 - hit), false_match))
    [sliced] = common.sql(
        "from verification_slices where run = 'all' and system = 'poor' and value = '1'"
    ).to_pylist()
    mean, student = np.nanmean(rates), stats.t.ppf(0.975, len(set(left[target])) - 1)
    trials = min(mean * (1 - mean) / np.nanvar(rates) * (1.96 / student) ** 2, target.sum())
    errors = sliced["eer"] * trials
    expected = [
        min(np.nanquantile(rates, 0.025), stats.beta.ppf(0.025, errors, trials - errors + 1)),
        max(np.nanquantile(rates, 0.975), stats.beta.ppf(0.975, errors + 3, trials - errors)),
    ]
    assert [sliced["eer_low"], sliced["eer_high"]] == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("format", ["text", "markdown", "html", "latex", "json"])
def test_a_figure_carries_its_recipe_its_prior_and_the_hash_of_its_trials(common, format):
    [digest] = common.sql("from trial_lists where trial_list = 'test'")["trials_sha256"].to_pylist()
    text = " ".join(common.report("all", format=format, full=True).split())
    for fact in (digest[:12], "prior of 0.01", "AS-norm against the top 10"):
        assert fact in text


def test_back_ends_never_see_a_tested_speaker(common, store):
    filled(store, good=vectors(0.6, 1))
    again = [f"{key}-again" for key in IDS[:60]]
    labels = [key[:3] for key in again]
    store.ingest(vectors(1, 5)[:60], as_="embeddings", name="good", ids=again, utt2spk=labels)
    run = store.evaluate_verification(backends=["plda", "as-norm"], top_n=10)
    for system, row in results(store, run).items():
        assert row["recipe"].endswith("of 30 speakers")
        expected = [each["score"] for each in scores(common, "all", system)]
        assert [each["score"] for each in scores(store, run, system)] == pytest.approx(expected)
    with pytest.raises(EvalstoreError, match="no vectors of speakers outside"):
        store.evaluate_verification(backends="plda", train="good-2")


def test_fusion_on_a_development_list_drops_shared_speakers(common):
    common.trials("dev", where="speaker >= 's15'")
    run = common.evaluate_verification(trials="test", development="dev", fuse=True, calibrate=True)
    found = results(common, run)
    [free] = common.sql(
        "select count(*) as n from trials "
        "where trial_list = 'dev' and least(enroll_speaker, test_speaker) >= 's20'"
    )["n"].to_pylist()
    assert found["fusion"]["recipe"].endswith(f"on {free:,} trials of dev")
    assert found["fusion"]["cllr"] < found["good+calibrated"]["cllr"] < 0.5
    assert found["good+calibrated"]["eer"] == found["good"]["eer"]
    with pytest.raises(EvalstoreError, match="Too few trials of other speakers"):
        common.evaluate_verification(trials="test", development="test")


@pytest.mark.parametrize("format", ["text", "markdown", "html", "latex", "csv", "json"])
def test_every_report_format(common, format):
    text = common.report("all", format=format, full=True)
    assert "good+as-norm" in text
    if format == "json":
        tables = {table["name"]: table["rows"] for table in json.loads(text)["tables"]}
        assert tables["results"][0]["eer"] == results(common, "all")["good"]["eer"]
    assert ("DET curves" in text) == (format in ("html", "latex"))


def test_enrolment_on_several_utterances_averages_unit_vectors(store, tmp_path):
    store.ingest(
        {"a1": [10, 0], "a2": [0, 1], "t": [1, 1], "u": [-1, -1]}, as_="embeddings", name="m"
    )
    (tmp_path / "list").write_text("A t target\nA u nontarget\n")
    (tmp_path / "spk2utt").write_text("A a1 a2\n")
    store.ingest(tmp_path / "list", as_="trials", enrolments=tmp_path / "spk2utt")
    run = store.evaluate_verification()
    assert [row["score"] for row in scores(store, run, "m")] == pytest.approx([1, -1])
    assert "speakers are unknown" in " ".join(store.report(run).split())
    store.write_trials("list", tmp_path / "out", enrolments=tmp_path / "enrolled")
    assert (tmp_path / "enrolled").read_text() == "A a1 a2\n"
    store.write_scores("m", tmp_path / "scores")
    store.ingest(tmp_path / "scores", as_="scores", name="m")
    assert set(results(store, store.evaluate_verification())) == {"m", "m (computed)"}


def test_a_failed_target_is_a_miss_and_no_errors_still_have_an_interval(store):
    broken = vectors(0.01, 1)
    broken[:EACH] = 0
    filled(store, perfect=vectors(0.01, 1), broken=broken)
    run = store.evaluate_verification()
    perfect, broken = results(store, run).values()
    assert perfect["eer"] == 0
    assert perfect["eer_high"] == pytest.approx(1 - 0.025 ** (1 / 300))
    assert broken["frr"] == broken["min_dcf"] == pytest.approx(1 / 20)
    assert broken["n_failed"] == sum(row["score"] is None for row in scores(store, run, "broken"))
    assert "could not score" in store.report(run)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backends": "svm"}, "no back end 'svm'"),
        ({"lda": 5}, "--lda is for plda"),
        ({"system": "nobody"}, "named 'nobody'"),
        ({"slices": "accent"}, "no column 'accent'"),
        ({"p_target": 2}, "no rate"),
        ({"system": "good", "fuse": True}, "needs two systems"),
    ],
)
def test_bad_requests(common, options, message):
    with pytest.raises(EvalstoreError, match=message):
        common.evaluate_verification(trials="test", **options)
