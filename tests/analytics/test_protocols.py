"""The other protocols, users' own, and what a run adds: slices, gallery growth and errors."""

import itertools
import re
import shutil
from collections import Counter

import generated
import numpy as np
import pytest
import restatement

from evalstore import EvalstoreError, Store

LANGUAGES = ("de", "en", "fr", "ja", "ko")


@pytest.fixture(scope="module")
def five_languages(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("protocols") / "store.duckdb")
    return generated.fill(store, 215, {"model": 1.0}, languages=LANGUAGES, seconds=(2, 4, 8))


def measured_half(store, run, seconds=2, n_enroll=4, **options):
    scores = restatement.Scores(store, run, "model", seconds, n_enroll, **options)
    return restatement.Half(scores, restatement.roles_of(store, run), "test")


def summary(store, run, rule=None):
    [row] = store.sql(
        "from open_set_summary where run = ? and seconds = 2 and rule is not distinct from ? "
        "order by n_enroll desc limit 1",
        [run, rule],
    ).to_pylist()
    return row


def roles(store, run):
    dealt = store.sql("from run_speakers where run = ? and split = 0", [run]).to_pylist()
    return Counter((row["language"], row["part"], row["enrolled"]) for row in dealt)


def test_study_has_the_studys_sizes(five_languages):
    run = five_languages.evaluate_open_set(protocol="study", splits=2)
    assert roles(five_languages, run) == {
        (language, part, enrolled): 10 if enrolled else 5
        for language, part, enrolled in itertools.product(LANGUAGES, ("dev", "test"), (True, False))
    }
    row = summary(five_languages, run, "grid")
    assert (row["known_probes"], row["unknown_probes"]) == (500, 250)
    assert restatement.check_held_out(five_languages, run) == 9 * 2 * 2


def test_clean_counts_accepts_at_a_fixed_cosine(five_languages):
    run = five_languages.evaluate_open_set(protocol="clean")
    assert roles(five_languages, run) == {
        (language, "test", enrolled): 30 if enrolled else 10
        for language, enrolled in itertools.product(LANGUAGES, (True, False))
    }
    row, test = summary(five_languages, run, "fixed"), measured_half(five_languages, run)
    assert 0 < row["far"] == (test.score[test.unknown] >= 0.5).mean()
    assert (row["top1"], row["eer"]) == pytest.approx((test.top1(), test.eer()))


def test_large_gallery_sets_its_threshold_on_the_same_unknowns(store):
    generated.fill(store, 1010, {"model": 0.9})
    run = store.evaluate_open_set(protocol="large-gallery", enroll=4)
    assert roles(store, run) == {("en", "test", True): 900, ("en", "test", False): 100}
    row, test = summary(store, run, "same-set"), measured_half(store, run)
    eleventh = np.sort(test.score[test.unknown])[-11]
    assert (row["far"], row["dir"]) == (0.01, (test.right & (test.score > eleventh)).sum() / 9000)
    assert row["top1"] == test.top1()
    assert row["eer"] == pytest.approx(test.eer())
    assert "directional" in store.report(run)


def test_pilot_averages_raw_vectors_and_has_no_error_rates(store):
    generated.add_corpus(store, 9)
    windows = generated.planned(store)
    lengths = np.random.default_rng(0).lognormal(0, 1, (len(windows["number"]), 1))
    generated.add_model(store, "model", windows, generated.voices(windows, 3) * lengths)
    run = store.evaluate_open_set(protocol="pilot")

    row, test = summary(store, run), measured_half(store, run, n_enroll=3, raw_centroids=True)
    assert (row["known_probes"], row["top1"]) == (15, test.top1())
    assert (row["dir"], row["far"], row["eer"]) == (None, None, None)
    [[unknown]] = (
        store.sql("select scores from speaker_top1 where not enrolled").to_pydict().values()
    )
    assert unknown == pytest.approx(sorted(test.score[test.unknown], reverse=True))
    assert len(unknown) == 3
    sessions = store.sql("select count(distinct session) as n from run_windows group by speaker")
    assert sessions["n"].to_pylist() == [2] * 4
    text = store.report(run, format="markdown")
    assert "6.7 points" in text
    assert not any(word in text for word in ("FAR", "DIR", "EER"))


def test_pilot_refuses_speakers_with_one_session(store):
    generated.fill(store, 9, {"model": 1})
    store.sql("update windows set session = 'only'", write=True)
    with pytest.raises(EvalstoreError, match="from two sessions, but the corpus has 0"):
        store.evaluate_open_set(protocol="pilot")


def test_a_preset_says_what_is_short_and_its_sizes_can_be_overridden(store):
    generated.fill(store, 60, {"model": 1}, languages=("en", "en", "en", "en", "ko"))
    with pytest.raises(EvalstoreError, match=r"30 known and 10 unknown .* but ko has 12\."):
        store.evaluate_open_set(protocol="clean")
    run = store.evaluate_open_set(protocol="clean", known=9, unknown=3)
    assert sorted(roles(store, run).values()) == [3, 3, 9, 9]
    run = store.evaluate_open_set(protocol="clean", where="language = 'en'")
    assert roles(store, run) == {("en", "test", True): 30, ("en", "test", False): 10}


def test_a_protocol_file_as_windows_saves_it(five_languages, tmp_path):
    path = tmp_path / "mine.toml"
    text = 'extends = "study"\nknown = 4\nunknown = 4\nfar = "5%"\nseconds = 2\nsplits = 1\n'
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert five_languages.evaluate_open_set(protocol=path) == "mine"
    assert set(roles(five_languages, "mine").values()) == {2}
    [row] = five_languages.sql("from open_set_settings where run = 'mine'").to_pylist()
    assert (row["target_far"], row["splits"]) == (0.05, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("split = 3", "no setting 'split'. Use: splits"),
        ("far = 1", "no rate"),
        ("splits = 1000000", "from 1 to 1,000"),
        ("enroll = []", "empty"),
        ("known = 10", "both known and unknown"),
        ("known = 9\nunknown = 4", "even"),
        ('held_out = false\nrules = ["strict"]', "development speakers"),
        ("far = ", "TOML"),
        ("leave_one_out = true\nsplits = 2", "no splits"),
        ('leave_one_out = true\nrules = ["grid"]', "its rules are combined"),
        ("leave_one_out = true\nstudy_test = true", "use --protocol holdout"),
        ('rules = ["combined"]', "needs --protocol leave-one-out"),
        ('where = "1 = 1; drop table runs"', "one condition"),
        ('where = "gendre = 1"', "no column 'gendre'"),
        ('slices = ["age"]', "no column 'age'"),
        ('models = ["nobody"]', "no model named 'nobody'"),
        ("probes = 20", "--probes 20"),
        ("seconds = 3", "evalstore embed model --seconds 3"),
    ],
)
def test_a_faulty_protocol_is_named(five_languages, tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(EvalstoreError, match=message):
        five_languages.evaluate_open_set(protocol=tmp_path / "bad.toml")


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({}, "leave-one-out"),
        ({"far": 0.05}, "leave-one-out"),
        ({"splits": 2}, "holdout"),
        ({"known": 4, "unknown": 4}, "holdout"),
    ],
)
def test_only_options_of_splits_change_the_default_protocol(store, options, name):
    generated.fill(store, 12, {"model": 1})
    assert store.evaluate_open_set(enroll=4, **options) == name
    [row] = store.sql("from open_set_settings").to_pylist()
    assert (row["leave_one_out"], row["held_out"]) == (name != "holdout", name == "holdout")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--gallery-size 0", "--gallery-size.* whole number from 1"),
        ("--gallery-size 2.5", "--gallery-size"),
        ("--gallery-size 100000000", "too far from the 215 speakers.* at most"),
        ("--gallery-size 5 --splits 2", "--gallery-size needs --protocol leave-one-out"),
        ("--enroll-seconds 2,4", "--enroll-seconds"),
        ("--enroll-seconds 0", "--enroll-seconds"),
        ("--enroll-seconds long", "--enroll-seconds"),
        ("--enroll-seconds 3", "evalstore embed model --seconds 3"),
        ("--enroll-seconds 4 --protocol holdout", "--enroll-seconds needs --protocol leave-one"),
        ("--far 1%,1", "--far 1 "),
        ("--far 1%,5% --protocol study", "a second --far needs --protocol leave-one-out"),
        ("--far " + ",".join(f"{n}%" for n in range(1, 12)), "at most 10 values of --far"),
        ("--backend plda,s-norm --splits 2", "a second --backend needs --protocol leave-one-out"),
        ("--backend plda,other", "no back end 'other'"),
        ("--protocol leave-one-out --splits 2", "use --protocol holdout"),
        ("--protocol leave-one-out --known 4 --unknown 4", "use --protocol holdout"),
    ],
)
def test_a_faulty_option_is_named_and_stores_nothing(five_languages, store, cli, words, message):
    shutil.copy(five_languages.path, store.path)
    assert re.search(message, cli("evaluate", "open-set", *words.split(), ok=False).stderr)
    assert store.path.read_bytes() == five_languages.path.read_bytes()


def test_a_planted_weak_slice_is_found(store):
    generated.add_corpus(store, 150, languages=LANGUAGES)
    store.sql(
        "update segments set attributes = map {'phone': "
        "if(speaker[-1] in ('1', '2'), 'old', 'new')}",
        write=True,
    )
    windows = generated.planned(store)
    weak = np.array([speaker[-1] in "12" for speaker in windows["speaker"]])
    matrix = np.where(weak[:, None], generated.voices(windows, 1.6), generated.voices(windows, 0.5))
    generated.add_model(store, "model", windows, matrix)
    run = store.evaluate_open_set(slices="phone", splits=1)

    assert "phone = old" in " ".join(store.report(run).split())
    row, test = summary(store, run, "strict"), measured_half(store, run)
    old = test.known & np.array([owner[-1] in "12" for owner in test.owners])
    [found] = store.sql(
        "from slice_results where value = 'old' and metric = 'dir' and rule = 'strict'"
    ).to_pylist()
    assert found["rate"] == (test.accepts(row["threshold"], 0) & test.right)[old].mean()
    assert found["high"] < row["dir"]


def growth(store, sample):
    found = store.sql("from gallery_growth where sample = ?", [sample]).to_pylist()
    return {row["gallery_size"]: row for row in found}


def test_measured_growth_is_the_mean_over_every_smaller_gallery(store):
    generated.fill(store, 18, {"model": 1.5}, dim=8)
    run = store.evaluate_open_set(far=0.3, splits=1)
    row, test, found = (
        summary(store, run, "strict"),
        measured_half(store, run),
        growth(store, "full"),
    )
    dirs, fars = [], []
    for chosen in map(list, itertools.combinations(range(12), 5)):
        scores, own = test.matrix[:, chosen], test.own[:, chosen]
        accepted = scores.max(axis=1) >= row["threshold"]
        right = own[np.arange(len(own)), scores.argmax(axis=1)]
        dirs += list((accepted & right)[own.any(axis=1)])
        fars += list(accepted[test.unknown])
    assert (found[5]["dir"], found[5]["far"]) == pytest.approx((np.mean(dirs), np.mean(fars)))
    assert (found[12]["dir"], found[12]["far"]) == pytest.approx((row["dir"], row["far"]))
    assert [size for size in found if not found[size]["extrapolated"]] == [1, 2, 5, 6, 10, 12]


def test_a_quarter_of_the_gallery_predicts_the_whole(store):
    generated.fill(store, 1200, {"model": 1.0})
    store.evaluate_open_set(far=0.1, splits=1, enroll=4)
    predicted, measured = growth(store, "quarter")[800], growth(store, "full")[800]
    assert (predicted["extrapolated"], measured["extrapolated"]) == (True, False)
    assert predicted["far"] == pytest.approx(measured["far"], rel=0.25)
    assert predicted["far_low"] < measured["far"] < predicted["far_high"]
    assert predicted["dir"] == pytest.approx(measured["dir"], abs=0.02)


def test_errors_are_the_wrong_decisions_with_their_audio(five_languages):
    run = five_languages.evaluate_open_set(far=0.1, splits=1, seconds=2, enroll=1)
    [row] = five_languages.sql(
        "from open_set_results where run = ? and rule = 'strict'", [run]
    ).to_pylist()
    errors = five_languages.sql("from errors where run = ? and rule = 'strict'", [run]).to_pylist()
    assert Counter(error["error"] for error in errors) == {
        "false accept": row["false_accepts"],
        "wrong name": row["misidentified"],
        "rejected": row["known_probes"] - row["identified"] - row["misidentified"],
    }
    for error in errors:
        assert error["speaker"] in error["path"]
        assert error["end_s"] - error["start_s"] == 2
        assert (error["score"] < error["threshold"]) == (error["error"] == "rejected")


def test_a_rate_that_never_moved_is_not_extrapolated(store):
    generated.fill(store, 18, {"model": 0.01}).evaluate_open_set(splits=1)
    found = growth(store, "full")
    assert (found[12]["dir"], found[1000]["dir"]) == (1, None)
