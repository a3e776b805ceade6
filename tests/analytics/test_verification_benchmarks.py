"""Spoofs, NIST's primary cost, several operating points and groups, each stated again plainly."""

import csv
import json
import math
import re
from typing import NamedTuple

import numpy as np
import pytest
from explorer_support import Visitor
from sklearn.metrics import roc_curve

from evalstore import Store
from evalstore.analytics.verification import primary, spoofing
from evalstore.analytics.verification.settings import Verification
from evalstore.errors import EvalstoreError
from evalstore.explorer.formatting import percent


class Trial(NamedTuple):
    enroll: str
    test: str
    label: str
    attack: str
    gender: str
    phone_num_match: str
    score: float
    rival: float


def drawn():
    """Partitions of unequal size and difficulty, with tied scores."""
    rng, trials = np.random.default_rng(0), []
    for row in range(2400):
        label = rng.choice(["target", "nontarget", "spoof"], p=[0.25, 0.55, 0.2])
        own = rng.integers(24)
        other = {"target": own, "nontarget": (own + rng.integers(1, 24)) % 24, "spoof": "x"}[label]
        attack = rng.choice(["A01", "A02"]) if label == "spoof" else "bonafide"
        gender, match = "fm"[int(own > 5)], "NY"[int(rng.random() < 0.2)]
        mean = {"target": 5 - 2 * (gender == "f"), "nontarget": -2}.get(
            label, 3 * (attack == "A01")
        )
        score = round(mean + (match == "Y") + 2.5 * rng.normal(), 1)
        rival = round(score + 2 * rng.normal() - 9 * (label == "spoof"), 1)
        trials.append(
            Trial(f"s{own}/e", f"s{other}/{row}", label, attack, gender, match, score, rival)
        )
    return trials


TRIALS = drawn()
PEOPLE = [each for each in TRIALS if each.label != "spoof"]
OPTIONS = {"p_target": [0.05, 0.01], "far": ["5%", "1%"], "resamples": 200, "calibrate": True}


def of(label, trials=TRIALS):
    return np.array([each.score for each in trials if each.label == label])


def eer(targets, others, weights=None):
    labels = np.arange(len(targets) + len(others)) < len(targets)
    far, hit, _ = roc_curve(labels, np.append(targets, others), sample_weight=weights)
    return np.interp(0, far + hit - 1, far)


def a_dcf(targets, others, spoofs, weights=(0.9, 0.5, 1.0)):
    costs = [
        np.dot(weights, [np.mean(targets < t), np.mean(others >= t), np.mean(spoofs >= t)])
        for t in {*targets, *others, *spoofs, math.inf} - {-math.inf}
    ]
    return min(costs) / min(weights[0], weights[1] + weights[2])


def one(store, relation, where, run="all"):
    [row] = store.sql(f"from {relation} where run = '{run}' and {where}").to_pylist()
    return row


@pytest.fixture(scope="module")
def common(tmp_path_factory):
    folder = tmp_path_factory.mktemp("benchmarks")
    store = Store(folder / "common.duckdb")
    for name, trials in ("all", TRIALS), ("people", PEOPLE):
        with (folder / name).open("w") as file:
            csv.writer(file).writerows([Trial._fields, *trials])
        store.ingest(folder / name, as_="trials", column={"score": ""})
        for system, column in ("mine", "score"), ("rival", "rival"):
            store.ingest(
                folder / name, as_="scores", trials=name, name=system, column={"score": column}
            )
        store.evaluate_verification(
            trials=name, partitions=["gender", "phone_num_match"], **OPTIONS
        )
    return store


def test_the_published_spoofing_figures(store, shared_data):
    path = shared_data / "verification/asvspoof-sasv/dev_scores_label.csv.gz"
    assert "7,252 trials (1,484 target, 5,768 non-target) and 22,296 spoof" in str(
        store.ingest(path, as_="trials")
    )
    row = one(store, "verification_results", "true", store.evaluate_verification())
    assert round(100 * row["eer"], 4) == 1.8551
    assert [round(100 * row[key], 3) for key in ("spoof_eer", "sasv_eer")] == [20.283, 17.371]
    assert round(row["a_dcf"], 5) == 0.37955
    fifth = store.evaluate_verification(
        spoof_priors=[0.9405, 0.0095, 0.05], spoof_costs=[1, 10, 10]
    )
    assert round(one(store, "verification_results", "true", fifth)["a_dcf"], 5) == 0.33364
    assert "0.3336" in store.report(fifth, full=True)


def test_spoofs_change_no_other_figure(common):
    spoofs = "columns(lambda c: not regexp_matches(c, 'spoof|sasv|a_dcf|^run$|trial_list'))"
    for relation in "results", "points", "slices", "comparisons":
        sql = f"select {spoofs} from verification_{relation} where run = '{{}}' order by all"
        with_them, without = (common.sql(sql.format(run)) for run in ("all", "people"))
        assert len(with_them) > 1
        assert with_them.to_pylist() == without.to_pylist()


def test_calibration_on_a_development_list_leaves_its_spoofs_out(common, tmp_path):
    (tmp_path / "few").write_text("a/1 a/2 target 1.5\na/1 b/1 nontarget 0.5\n")
    common.ingest(tmp_path / "few", as_="trials", name="mine")
    runs = [common.evaluate_verification(trials="mine", development=n) for n in ("all", "people")]
    fitted = [one(common, "verification_results", "position = 2", run) for run in runs]
    assert fitted[0]["calibration"] == fitted[1]["calibration"]


@pytest.mark.parametrize("attack", ["A01", "A02", None])
def test_the_three_eers_and_a_dcf(common, attack):
    whole = one(common, "verification_results", "system = 'mine'")
    where = f"system = 'mine' and attack = '{attack}'"
    row = one(common, "verification_attacks", where) if attack else whole
    targets, others = of("target"), of("nontarget")
    spoofs = of("spoof", [each for each in TRIALS if attack in (None, each.attack)])
    expected = {
        "spoof_eer": eer(targets, spoofs),
        "sasv_eer": eer(targets, np.append(others, spoofs)),
        "a_dcf": a_dcf(targets, others, spoofs),
        "spoof_far": np.mean(spoofs >= whole["far_threshold"]),
    }
    for metric, value in expected.items():
        assert row[metric] == pytest.approx(value)
        assert value - 0.2 < row[f"{metric}_low"] < value < row[f"{metric}_high"] < value + 0.25


def restated_primary(trials, priors):
    parts = {(t.gender, t.phone_num_match) for t in trials}
    targets, others = (
        [
            own
            for part in parts
            if len(own := of(label, [t for t in trials if (t.gender, t.phone_num_match) == part]))
        ]
        for label in ("target", "nontarget")
    )

    def cost(threshold, prior):
        miss = np.mean([np.mean(each < threshold) for each in targets])
        return miss + (1 - prior) / prior * np.mean([np.mean(each >= threshold) for each in others])

    cuts = {*(t.score for t in trials), math.inf}
    weights = np.concatenate([np.full(len(each), 1 / len(each)) for each in targets + others])
    return [
        np.mean([cost(math.log((1 - p) / p), p) for p in priors]),
        np.mean([min(cost(t, p) for t in cuts) for p in priors]),
        eer(np.concatenate(targets), np.concatenate(others), weights),
    ]


def test_the_primary_cost(common):
    row = one(common, "verification_results", "system = 'mine'")
    used = [t for t in PEOPLE if (t.label, t.phone_num_match) != ("nontarget", "Y")]
    figures = [row["primary_cost"], row["min_primary_cost"], row["equalised_eer"]]
    assert figures == pytest.approx(restated_primary(used, (0.05, 0.01)))
    pooled = restated_primary(
        [t._replace(gender="", phone_num_match="") for t in used], (0.05, 0.01)
    )
    assert np.abs(np.subtract(figures, pooled)).min() > 0.002
    costs = Verification.from_options({"partitions": "gender"}).costs
    assert [cost.p_target for cost in costs] == [0.01, 0.005]


def test_a_failed_target_is_a_miss_and_a_failed_spoof_is_left_out():
    scores, target = np.array([np.nan, 9, 1, 2, np.nan]), np.arange(5) < 2
    spoof, settings = np.arange(5) > 2, Verification(p_target=0.9)
    row = spoofing.measure(scores, target, spoof, 1.5, settings, None, None)
    assert (row["a_dcf"], row["a_dcf_threshold"], row["spoof_far"]) == (0.5, 9, 1)
    row = primary.measure(scores, target, np.where(spoof, -1, 0), settings, llrs=False)
    assert (row["primary_cost"], row["min_primary_cost"]) == (None, pytest.approx(4.5))


def test_each_prior_cost_and_far_is_as_in_a_run_of_its_own(common):
    options = {"trials": "people", "system": "mine", "resamples": 200}
    run = common.evaluate_verification(p_target=0.01, c_miss=[10, 1], far=["1%", "5%"], **options)
    head, alone = (
        one(common, "verification_results", "true", each)
        for each in (run, common.evaluate_verification(far="5%", **options))
    )
    targets, others = of("target"), of("nontarget")
    costs = [0.1 * np.mean(targets < t) + 0.99 * np.mean(others >= t) for t in {*targets}]
    assert (head["c_miss"], head["target_far"]) == (10, 0.01)
    assert head["min_dcf"] == pytest.approx(min(costs) / 0.1)
    at = math.log(9.9)
    assert head["actual_dcf"] == pytest.approx(np.mean(targets < at) + 9.9 * np.mean(others >= at))
    for position, metric in (2, "min_dcf"), (4, "frr"):
        point = one(common, "verification_points", f"position = {position}", run)
        assert point[metric] == alone[metric]
        assert point[f"{metric}_high"] == pytest.approx(alone[f"{metric}_high"], abs=0.01)


def test_groups_at_the_threshold_of_the_far(common):
    threshold, rates = one(common, "verification_results", "system = 'mine'")["far_threshold"], []
    for gender in "fm":
        row = one(common, "verification_slices", f"system = 'mine' and value = '{gender}'")
        own = [each for each in PEOPLE if each.gender == gender]
        far, frr = (
            np.mean(of("nontarget", own) >= threshold),
            np.mean(of("target", own) < threshold),
        )
        assert (row["far"], row["frr"]) == (far, frr)
        assert row["far_low"] < far < row["far_high"]
        assert row["frr_low"] < frr < row["frr_high"]
        rates.append((far, frr))
    garbe = np.mean(np.abs(np.subtract(*rates)) / np.add(*rates))
    where = "system = 'mine' and dimension = 'gender' and metric = 'garbe'"
    assert one(common, "run_breakdowns", where)["estimate"] == pytest.approx(garbe)


def test_a_diff_leaves_spoofs_out_and_uses_each_runs_costs(common):
    costly = common.evaluate_verification(trials="all", system="mine", c_miss=10, resamples=100)
    found = common.diff("people", costly, model="mine")
    assert [tuple(row.values())[1:] for row in found.counts.to_pylist()] == [
        (len(of(label)), 0, 0, 0, 0) for label in ("target", "nontarget")
    ]
    [row] = [row for row in found.figures.to_pylist() if row["metric"] == "min_dcf"]
    assert row["shared_after"] == row["after"] != row["before"]


def test_a_gate_checks_spoofs_apart(common):
    options = {"against": "rival", "margin": "20%", "metric": "eer"}
    gates = [common.gate("mine", trials=name, **options) for name in ("all", "people")]
    assert gates[1].outcome == "pass"
    assert gates[0].checks[:-1] == gates[1].checks
    assert gates[0].checks[-1]["check"] == "spoofs"


def test_the_explorer_shows_spoofs_apart(common):
    visitor, at = Visitor(common), {"run": "all", "system": "mine"}
    whole = one(common, "verification_results", "system = 'mine'")
    page = visitor.get("trials/errors", far=0.05, **at)
    assert f"of {len(of('nontarget')):,} non-targets" in page.text
    assert page["spoofs-now"] == percent(whole["spoof_far"])
    links = visitor.get("run", **at).links("group=")
    assert len(links) == 2 + 2 * 4
    for to, text in links:
        page = visitor.get(to)
        tile = "spoofs-now" if "attack" in to else "frr" if "miss" in to else "far-now"
        assert page[tile] == text
    spoof = 1 + [each.label for each in TRIALS].index("spoof")
    assert "listed as a spoof" in visitor.get("trials/trial", trial=spoof, **at).text
    pages = [visitor.get("trials/disagree", **at | {"run": run}) for run in ("all", "people")]
    assert pages[0].total == pages[1].total > 0


def test_the_report(common):
    row = one(common, "verification_results", "system = 'mine'")
    brief = " ".join(common.report("all").split())
    assert f"It accepts {row['spoof_far']:.1%} of the spoofs" in brief
    assert "The attack A01 got past most often" in brief
    assert re.search(r"rival\S* has the lowest a-DCF", brief)
    assert f"primary cost of mine is {row['primary_cost']:.4f}" in brief
    tables = {
        t["name"] for t in json.loads(common.report("all", format="json", full=True))["tables"]
    }
    assert {"spoofs", "attacks", "primary", "priors", "fars", "groups", "fairness"} <= tables
    assert "spoof" not in common.report("people", full=True).lower()
    assert "Spoofs" not in common.report("all", full=True, language="ko")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p_target": [0.1, 0.2], "c_fa": [1, 2, 3]}, "one value or 3"),
        ({"c_miss": 0}, "a cost from"),
        ({"spoof_costs": [1, 10]}, "give three"),
        ({"spoof_priors": [0.9, 0.5, 0.5]}, "add up to 1.9"),
        ({"partitions": "room"}, "no column 'room'"),
    ],
)
def test_bad_requests(common, options, message):
    with pytest.raises(EvalstoreError, match=message):
        common.evaluate_verification(trials="all", **options)
