"""The diff of open-set runs, against decisions that are made again from the vectors."""

import csv
import io
import json
import shutil
from collections import Counter, defaultdict

import generated
import numpy as np
import pytest
from calibration import diff as calibration

from evalstore import EvalstoreError, Store


def rows(store, sql, *parameters):
    return store.sql(sql, parameters).to_pylist()


def figures(found, system):
    return {r["metric"]: r for r in found.figures.to_pylist() if r["system_after"] == system}


def decide(store, run, model, far, n_enroll=4):
    """By window and role: whether rule combined is right, and the speaker. One probe at a time."""
    found = rows(store, "select window_id, vector from embeddings where model = ?", model)
    unit = {row["window_id"]: row["vector"] / np.linalg.norm(row["vector"]) for row in found}
    windows, sums = rows(store, "from run_windows where run = ?", run), defaultdict(float)
    for row in windows:
        if row["role"] == "enroll" and row["position"] <= n_enroll and row["window_id"] in unit:
            sums[row["speaker"]] += unit[row["window_id"]]
    gallery = {name: total / np.linalg.norm(total) for name, total in sums.items()}
    searches = {}
    for row in (row for row in windows if row["role"] == "probe"):
        window, speaker = row["window_id"], row["speaker"]
        if window not in unit:
            searches[window, "known"] = -9, None, speaker
            continue
        ranked = sorted(((unit[window] @ each, name) for name, each in gallery.items()))[::-1]
        others = [each for each in ranked if each[1] != speaker]
        for role, order in {"stranger": others, "known": ranked}.items():
            if role == "stranger" or speaker in gallery:
                searches[window, role] = 2 * order[0][0] - order[1][0], order[0][1], speaker
    strangers = sorted(each[0] for (_, role), each in searches.items() if role == "stranger")
    bar = strangers[-max(int(far * (len(strangers) + 1) + 1e-9), 1)]
    return {
        (window, role): (value > bar and name == own if role == "known" else value <= bar, own)
        for (window, role), (value, name, own) in searches.items()
    }


def assert_agrees(found, before, after):
    shared = before.keys() & after.keys()
    flips = {
        (*key, "now right" if after[key][0] else "now wrong", before[key][1], after[key][1])
        for key in shared
        if before[key][0] != after[key][0]
    }
    names = ("window_id", "role", "flip", "speaker_before", "speaker_after")
    assert flips
    assert sorted(tuple(map(row.get, names)) for row in found.flips.to_pylist()) == sorted(flips)
    kinds = Counter(each[1:3] for each in flips)
    assert found.counts.to_pylist() == [
        {
            "role": role,
            "shared": sum(key[1] == role for key in shared),
            "now_right": kinds[role, "now right"],
            "now_wrong": kinds[role, "now wrong"],
            "only_before": sum(key[1] == role for key in before.keys() - shared),
            "only_after": sum(key[1] == role for key in after.keys() - shared),
        }
        for role in ("known", "stranger")
    ]
    own = figures(found, found.flips["system_after"][0].as_py())
    for side, decided in {"before": before, "after": after}.items():
        for name, keys in {side: decided, f"shared_{side}": shared}.items():
            known, strangers = (
                np.mean([decided[key][0] for key in keys if key[1] == role])
                for role in ("known", "stranger")
            )
            assert (own["dir"][name], own["far"][name]) == pytest.approx((known, 1 - strangers))
    gap = own["dir"]["shared_after"] - own["dir"]["shared_before"]
    assert own["dir"]["difference"] == gap


@pytest.fixture(scope="module")
def common(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("diff") / "common.duckdb")
    generated.add_corpus(store, ["=1+1", *(f"s{i:02}" for i in range(63))], languages=("en", "ko"))
    windows = generated.planned(store)
    for seed, (model, noise) in enumerate({"poor": 1.3, "good": 1.0}.items()):
        matrix = generated.voices(windows, noise, seed=seed)
        matrix[np.random.default_rng(seed).random(len(matrix)) < 0.03] = 0
        generated.add_model(store, model, windows, matrix)
    usual = {"enroll": 4, "far": 0.05}
    store.evaluate_open_set("both", **usual)
    for model in ("poor", "good"):
        store.evaluate_open_set(model, models=model, **usual)
    # Its speakers have other numbers.
    store.evaluate_open_set("korean", where="language = 'ko'", enroll=2, far=0.1)
    store.evaluate_open_set("english", where="language = 'en'", gallery_size=4, **usual)
    store.evaluate_open_set("holdout", splits=2, **usual)
    return store


def test_other_speakers_and_settings(common):
    found = common.diff("korean", "both")
    assert_agrees(
        found, decide(common, "korean", "good", 0.1, 2), decide(common, "both", "good", 0.05)
    )
    assert found.figures["system_after"].unique().to_pylist() == ["good", "poor"]
    changes = {(r["what"], r["name"]): (r["before"], r["after"]) for r in found.changes.to_pylist()}
    assert changes == {
        ("setting", "where"): ("language = 'ko'", None),
        ("setting", "enroll"): ("2", "4"),
        ("setting", "far"): ("0.1", "0.05"),
        ("windows", "generated"): ("384 (0 only here)", "896 (512 only here)"),
    }
    own = figures(found, "good")["dir"]
    assert own["low"] < own["difference"] < own["high"]
    flip = found.flips.to_pylist()[0]
    [window] = rows(common, "from windows where window_id = ?", flip["window_id"])
    assert (flip["path"], flip["end_s"]) == (window["path"], window["start_s"] + 2)
    assert len(str(found).splitlines()) <= 40


def test_two_single_models_pair_and_have_the_interval_of_one_run_with_both(common):
    found = common.diff("poor", "good")
    assert_agrees(found, decide(common, "poor", "poor", 0.05), decide(common, "good", "good", 0.05))
    assert "failed" in found.flips["outcome_before"].to_pylist()
    sql = "from comparisons where run = 'both' and rule = 'combined' and metric = 'dir'"
    [stored], own = rows(common, sql), figures(found, "good")["dir"]
    assert stored["model"] == "good"
    for name in ("difference", "low", "high"):
        assert own[name] == pytest.approx(stored[name], abs=1e-6)
    assert common.diff("both", "both", model=["poor", "good"]).flips == found.flips


@pytest.mark.parametrize("run", ["both", "holdout"])
def test_a_run_with_itself(common, run):
    found = common.diff(run, run)
    assert (len(found.changes), len(found.flips)) == (0, 0)
    for name in ("dir", "far", "top1"):
        row = figures(found, "good")[name]
        assert row["before"] == row["after"] == pytest.approx(row["shared_after"])
        assert row["difference"] == 0


def test_a_run_with_splits_pairs_in_split_0_and_has_no_interval(common):
    found = common.diff("holdout", "both", model="poor", rule="strict")
    sql = (
        "select window_id from decisions where model = 'poor' and rule = 'strict' and split = 0 "
        "and counted and run in ('holdout', 'both') group by window_id, enrolled "
        "having count(distinct case when enrolled then identified else accepted end) = 2"
    )
    expected = sorted(row["window_id"] for row in rows(common, sql))
    assert sorted(found.flips["window_id"].to_pylist()) == expected != []
    assert found.figures["low"].null_count == len(found.figures)
    assert "rule strict -> combined" in str(common.diff("holdout", "both"))


def test_few_speakers_give_no_interval(common):
    few = common.evaluate_open_set(where="speaker < 's28'", enroll=4, far=0.1)
    found = common.diff(few, "both")
    assert found.counts["shared"][0].as_py() == 290
    assert found.figures["low"].null_count == len(found.figures)


def test_another_gallery_size_is_kept_apart_from_the_gallery_at_hand(common):
    found = common.diff("english", "both")
    own, decided = figures(found, "good"), decide(common, "english", "good", 0.05)
    at_hand = np.mean([right for (_, role), (right, _) in decided.items() if role == "known"])
    assert own["dir"]["before"] != own["dir"]["shared_before"] == pytest.approx(at_hand)
    assert own["gallery_size"]["before"] == 4
    assert "gallery at hand (32 -> 64)" in found.notes[0]


def test_before_and_after_a_fix(store):
    rng = np.random.default_rng(0)
    voice = np.repeat(np.arange(20), 12)
    matrix = rng.normal(size=(20, 16))[voice] + 0.6 * rng.normal(size=(len(voice), 16))
    ids = [f"clip{row:03}" for row in range(len(voice))]
    labels = [f"s{number:02}" for number in voice]
    # One speaker has two labels, and four clips have that of the next speaker.
    labels[6:12] = ["twin"] * 6
    moved = {ids[row]: labels[row] for row in (30, 55, 80, 105)}
    for row in (30, 55, 80, 105):
        labels[row] = labels[row + 12]
    store.ingest({"id": ids, "speaker": labels, "v": matrix}, as_="embeddings", name="model")
    store.evaluate_open_set("before", enroll=4, far=0.05)
    for segment, speaker in moved.items():
        store.fix_relabel(segment, speaker)
    store.fix_merge("twin", "s00")
    store.fix_exclude("clip200")
    store.evaluate_open_set("after", enroll=4, far=0.05)

    found = store.diff("before", "after")
    assert_agrees(found, *(decide(store, run, "model", 0.05) for run in ("before", "after")))
    mended = [
        row
        for row in found.flips.to_pylist()
        if (row["role"], row["flip"]) == ("known", "now right") and row["segment"] in moved
    ]
    assert mended
    for row in mended:
        assert row["speaker_before"] != row["speaker_after"] == moved[row["segment"]]
        assert (row["outcome_before"], row["match_before"]) == ("wrong name", row["speaker_after"])
    changes = defaultdict(list)
    for row in found.changes.to_pylist():
        changes[row["what"]].append((row["before"], row["after"]))
    done = ["s03 to s02", "s05 to s04", "s07 to s06", "s09 to s08", "twin to s00", "excluded"]
    assert changes["correction"] == [(None, each) for each in done]
    assert len(changes["speaker"]) == 4 + 6
    assert found.figures["low"].null_count == len(found.figures)
    text = str(found)
    assert "now right, known" in text
    assert "Run before is out of date" in text
    assert "has no interval" in found.notes[0]
    assert len(text.splitlines()) <= 40

    store.fix_undo()
    undone = store.diff("after", store.evaluate_open_set(enroll=4, far=0.05)).changes.to_pylist()
    assert [(r["before"], r["after"]) for r in undone if r["what"] == "correction"] == [
        ("excluded", None)
    ]


def test_it_only_reads_and_needs_no_vectors(common, tmp_path):
    before = common.path.read_bytes()
    expected = common.diff("korean", "both")
    assert common.path.read_bytes() == before
    common.export(tmp_path / "copy.duckdb", no_embeddings=True)
    copy = Store(tmp_path / "copy.duckdb")
    assert not rows(copy, "from embeddings")
    assert copy.diff("korean", "both") == expected


@pytest.mark.parametrize(
    ("runs", "options", "message"),
    [
        (("korean", "english"), {}, "share no probe"),
        (("both", "nope"), {}, "no run named 'nope'"),
        (("both", "good"), {"model": "poor"}, "Run good has no model 'poor'. It has: good"),
        (("both", "both"), {"model": ["a", "b", "c"]}, "one name for each"),
        (("both", "holdout"), {"rule": "combined"}, "holdout has no rule 'combined'. It has: grid"),
        (("both", "both"), {"seconds": 4}, "Run both has 2 s"),
        (("both", "both"), {"seconds": "2,4"}, "one length"),
    ],
)
def test_what_cannot_be_paired_is_refused(common, runs, options, message):
    with pytest.raises(EvalstoreError, match=message):
        common.diff(*runs, **options)


def test_files_hold_every_flip_safely(common, store, cli, tmp_path):
    shutil.copy(common.path, store.path)
    flips = store.diff("poor", "good").flips.to_pylist()
    assert json.loads(cli("diff", "poor", "good", "--format", "json").stdout) == flips
    cli("diff", "poor", "good", "-o", tmp_path / "flips.csv")
    written = list(csv.DictReader(io.StringIO((tmp_path / "flips.csv").read_text("utf-8"))))
    assert [int(row["window_id"]) for row in written] == [row["window_id"] for row in flips]
    assert "'=1+1" in {row["speaker_after"] for row in written}
    assert "End " in cli("diff", "poor", "good", "-o", tmp_path / "x.pdf", ok=False).stderr
    arguments = ("diff", "poor", "good", "--format", "csv", "-o", store.path)
    assert "would overwrite" in cli(*arguments, ok=False).stderr


def test_the_intervals_hold_in_simulation():
    found = calibration.open_set("unequal speakers", 60, runs=100, population=20_000)
    found += calibration.trials("unequal speakers", 40, runs=100, population=20_000)
    assert sum(row.must is not None for row in found) == 4
    assert [row for row in found if row.fails] == []
