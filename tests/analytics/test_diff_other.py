"""The diff of verification and diarization runs against brute force, and of format 1 runs."""

import numpy as np
import pytest
from sklearn.metrics import roc_curve

from evalstore import EvalstoreError, Store

SIDES = [f"s{speaker:02}-{clip}" for speaker in range(20) for clip in range(4)]


def rows(store, sql, *parameters):
    return store.sql(sql, parameters).to_pylist()


def figures(found):
    return {row["metric"]: row for row in found.figures.to_pylist()[::-1]}


def eer(labels, scores):
    false_match, hits, _ = roc_curve(labels, scores, drop_intermediate=False)
    return np.interp(1, false_match + hits, false_match)


def add_list(store, name, trials, **systems):
    path = store.path.with_name(f"{name}.txt")
    path.write_text("".join(f"{label:d} {a} {b}\n" for (a, b), label in trials.items()))
    store.ingest(path, as_="trials", name=name, utt2spk=utt2spk(store, trials))
    for system, scores in systems.items():
        path = store.path.with_name(f"{name}-{system}.txt")
        path.write_text("".join(f"{a} {b} {scores[a, b]}\n" for a, b in trials))
        store.ingest(path, as_="scores", name=system, trials=name)


def utt2spk(store, trials):
    """None where the labels contradict the ids."""
    if all(label == (a[:3] == b[:3]) for (a, b), label in trials.items()):
        path = store.path.with_name("utt2spk")
        path.write_text("".join(f"{side} {side[:3]}\n" for side in SIDES))
        return path
    return None


@pytest.fixture(scope="module")
def verified(tmp_path_factory):
    store, rng = Store(tmp_path_factory.mktemp("diff") / "trials.duckdb"), np.random.default_rng(0)
    every = {(a, b): a[:3] == b[:3] for a in SIDES for b in SIDES if a < b}
    every = {key: label for key, label in every.items() if label or rng.random() < 0.2}
    poor, good = ({k: gap * y + rng.normal() for k, y in every.items()} for gap in (1.5, 2.5))
    keys = list(every)
    part = {keys[i]: every[keys[i]] for i in rng.permutation(len(keys))[:500]}
    wrong = {key: label ^ (i % 25 == 0) for i, (key, label) in enumerate(part.items())}
    add_list(store, "all", dict(list(every.items())[40:]), poor=poor, good=good)
    add_list(store, "part", part, poor=poor)
    add_list(store, "wrong", wrong, poor=poor)
    add_list(store, "first", dict(list(every.items())[:40]), poor=poor)
    for name in ("all", "part", "wrong", "first"):
        store.evaluate_verification(name, trials=name, resamples=200)
    for name in ("poor", "good"):
        store.evaluate_verification(name, trials="all", system=name, resamples=200)
    return store


@pytest.mark.parametrize(
    ("runs", "rule", "column"),
    [
        (("part", "good"), None, "eer_threshold"),
        (("wrong", "poor"), "far", "far_threshold"),
        (("good", "part"), "min-dcf", "min_dcf_threshold"),
    ],
)
def test_trials_pair_by_their_sides(verified, runs, rule, column):
    found, decided, results = verified.diff(*runs, rule=rule), [], []
    for run in runs:
        [result] = rows(verified, "from verification_results where run = ?", run)
        sql = "from trial_scores where trial_list = ? and system = ?"
        decided.append(
            {
                (r["enroll"], r["test"]): (r["target"], r["score"], r["score"] >= result[column])
                for r in rows(verified, sql, result["trial_list"], result["system"])
            }
        )
        results.append(result)
    before, after = decided
    shared = sorted(before.keys() & after.keys())
    right = [{key: each[key][0] == each[key][2] for key in shared} for each in decided]
    flips = {key: right[1][key] for key in shared if right[0][key] != right[1][key]}
    assert flips
    assert {
        (row["enroll"], row["test"]): row["flip"] == "now right" for row in found.flips.to_pylist()
    } == flips
    totals = [sum(column.to_pylist()) for column in found.counts.columns[1:]]
    now_right, both = sum(flips.values()), len(shared)
    assert totals == [
        both,
        now_right,
        len(flips) - now_right,
        len(before) - both,
        len(after) - both,
    ]
    own = figures(found)["eer"]
    for side, each, result in zip(("before", "after"), decided, results, strict=True):
        labels, scores, _ = zip(*(each[key] for key in shared), strict=True)
        assert own[f"shared_{side}"] == pytest.approx(eer(labels, scores))
        assert own[side] == result["eer"]
    assert (own["low"] is None) == ("wrong" in runs)


def test_the_interval_of_two_runs_is_a_little_wider_than_that_of_one_with_both_systems(verified):
    own = figures(verified.diff("good", "poor"))
    [row] = rows(verified, "from verification_comparisons where run = 'all' and metric = 'eer'")
    assert own["eer"]["difference"] == pytest.approx(row["difference"])
    assert row["low"] - 0.04 < own["eer"]["low"] < row["low"]
    assert row["high"] < own["eer"]["high"] < row["high"] + 0.04
    assert own["min_dcf"]["low"] is None


def test_trials_with_themselves_and_with_none_shared(verified):
    found = verified.diff("all", "all")
    assert (len(found.changes), len(found.flips)) == (0, 0)
    assert figures(found)["eer"]["label"] == "good"
    assert set(found.figures["difference"].to_pylist()) == {0, None}
    with pytest.raises(EvalstoreError, match="share no trial"):
        verified.diff("first", "all")
    with pytest.raises(EvalstoreError, match="no choice of --seconds"):
        verified.diff("all", "all", seconds=2)
    with pytest.raises(EvalstoreError, match="Use: eer, far, min-dcf"):
        verified.diff("all", "all", rule="strict")


# Every boundary lies on a tenth of a second, so frames of that length are exact.
FRAMES = 400


def talk(rng, files):
    """By file and speaker, whether they speak in each frame."""
    return {
        (f"f{file}", speaker): np.repeat(rng.random(FRAMES // 10) < 0.4, 10)
        for file in files
        for speaker in "ABC"
    }


def spoilt(turns, rng):
    return {
        key: heard ^ np.repeat(rng.random(FRAMES // 4) < 0.1, 4) for key, heard in turns.items()
    }


def add_turns(store, name, turns):
    path = store.path.with_name(f"{name}.rttm")
    path.write_text(
        "".join(
            f"SPEAKER {file} 1 {a / 10} {(b - a) / 10} <NA> <NA> {speaker} <NA> <NA>\n"
            for (file, speaker), heard in turns.items()
            for a, b in np.flatnonzero(np.diff(np.r_[0, heard, 0])).reshape(-1, 2)
        )
    )
    store.ingest(path, as_="rttm", name=name)


def frames(reference, system, file, collar=0.0, skip_overlap=False, uem=None):
    """Per frame: whether it is scored, its errors and its speech. Equal names are the mapping."""
    ours, theirs = (np.array([each[file, s] for s in "ABC"]) for each in (reference, system))
    scored = (np.arange(FRAMES) < (250 if uem else FRAMES)) & (ours.sum(0) < 4 - 2 * skip_overlap)
    for edge in np.nonzero(np.diff(np.pad(ours, ((0, 0), (1, 1)))))[1]:
        scored[max(edge - round(10 * collar), 0) : edge + round(10 * collar)] = False
    errors = np.maximum(ours.sum(0), theirs.sum(0)) - (ours & theirs).sum(0)
    return scored, errors * scored, ours.sum(0) * scored


@pytest.fixture(scope="module")
def meetings(tmp_path_factory):
    store, rng = Store(tmp_path_factory.mktemp("diff") / "turns.duckdb"), np.random.default_rng(1)
    truth = talk(rng, range(8))
    sets = {"truth": truth, "one": spoilt(truth, rng), "two": spoilt(truth, rng)}
    sets["mended"] = {key: heard for key, heard in spoilt(truth, rng).items() if key[0] != "f7"}
    for name, turns in sets.items():
        add_turns(store, name, turns)
    path = store.path.with_name("start.uem")
    path.write_text("".join(f"f{file} 1 0 25\n" for file in range(8)))
    store.ingest(path, as_="uem", name="start")
    return store, sets


@pytest.mark.parametrize(
    "asked",
    [
        ({"system": "one"}, {"system": "two"}),
        ({"system": "one", "collar": 0.2}, {"system": "one", "collar": 0.2, "reference": "mended"}),
        ({"system": "one", "uem": "start"}, {"system": "two", "skip_overlap": True}),
        ({"system": "two", "uem": "start"}, {"system": "one", "uem": "start", "collar": 0.1}),
    ],
)
def test_stretches_flip_only_in_time_that_both_runs_scored(meetings, asked):
    store, sets = meetings
    asked = [{"reference": "truth"} | each for each in asked]
    found = store.diff(*(store.evaluate_diarization(**each) for each in asked))
    files = [f"f{file}" for file in range(7 if asked[1]["reference"] == "mended" else 8)]
    sums, seconds = np.zeros((2, 2)), {"now right": 0, "now wrong": 0}
    for file in files:
        before, after = both = [
            frames(sets[own.pop("reference")], sets[own.pop("system")], file, **own)
            for own in map(dict, asked)
        ]
        sums += [[errors.sum(), speech.sum()] for _, errors, speech in both]
        for flip, (wrong, right) in {"now right": both, "now wrong": both[::-1]}.items():
            expected = before[0] & after[0] & (wrong[1] > 0) & (right[1] == 0)
            listed = np.zeros(FRAMES, int)
            for row in found.flips.to_pylist():
                if (row["file_id"], row["flip"]) == (file, flip):
                    listed[round(10 * row["start_s"]) : round(10 * row["end_s"])] += 1
            assert listed.tolist() == expected.tolist()
            seconds[flip] += expected.sum() / 10
    recordings, time = found.counts.to_pylist()
    assert (recordings["shared"], recordings["only_before"]) == (len(files), 8 - len(files))
    assert [time["now_right"], time["now_wrong"]] == pytest.approx(list(seconds.values()))
    assert min(seconds.values()) > 0
    der = figures(found)["der"]
    assert [der["shared_before"], der["shared_after"]] == pytest.approx(sums[:, 0] / sums[:, 1])
    assert (der["low"] is not None) == (sums[0, 1] == sums[1, 1])
    assert len(str(found).splitlines()) <= 40


def test_the_interval_of_two_diarization_runs_is_that_of_one_with_both(meetings):
    store, _ = meetings
    one, two, both = (
        store.evaluate_diarization(reference="truth", system=names)
        for names in ("one", "two", ["one", "two"])
    )
    own = figures(store.diff(one, two))
    stored = rows(store, "from diarization_comparisons where run = ?", both)
    assert len(stored) == 2
    for row in stored:
        for name in ("difference", "low", "high"):
            assert own[row["metric"]][name] == pytest.approx(row[name])
    same = store.diff(both, both)
    assert (len(same.changes), len(same.flips)) == (0, 0)


def test_a_run_outlives_its_reference_but_its_flips_need_its_regions(store):
    rng = np.random.default_rng(2)
    truth, path = talk(rng, range(2)), store.path.with_name("part.uem")
    add_turns(store, "truth", truth)
    add_turns(store, "one", spoilt(truth, rng))
    runs = []
    for end in (20, 30):
        path.write_text(f"f0 1 0 {end}\nf1 1 0 {end}\n")
        store.ingest(path, as_="uem", name="part")
        runs.append(store.evaluate_diarization(reference="truth", system="one", uem="part"))
    found = store.diff(*runs)
    assert found.changes["what"].to_pylist() == ["uem"]
    assert found.counts["role"].to_pylist() == ["recordings"]
    assert f"regions that run {runs[0]} scored were replaced" in found.notes[0]

    add_turns(store, "truth", spoilt(truth, rng))
    found = store.diff(
        runs[1], store.evaluate_diarization(reference="truth", system="one", uem="part")
    )
    assert found.changes.select(["what", "name"]).to_pylist() == [{"what": "rttm", "name": "truth"}]
    assert len(found.flips) > 0
    assert found.notes == [f"Run {runs[1]} is out of date: RTTM set truth has other content."]
