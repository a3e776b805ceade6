"""The statements of a leave-one-out report follow the data, and hold back where it is thin."""

import json
import re

import generated
import numpy as np
import pytest
from test_report_languages import entries, has_words

from evalstore import Store
from evalstore.etl.conditions import planning, recipes
from evalstore.reports.wording import Wording
from evalstore.schema import vectors


def evaluated(store, **options):
    return store.evaluate_open_set(**{"enroll": 4} | options)


def verdict(store, run):
    text = " ".join(store.report(run).split())
    return text[: text.index("Results ---")]


def table(store, run, name):
    tables = json.loads(store.report(run, format="json", table=name))["tables"]
    return [row for each in tables for row in each["rows"]]


def point(store, where):
    [row] = store.sql(f"from operating_points where rule = 'combined' and {where}").to_pylist()
    return row


def two_languages(store, speakers=80):
    generated.add_corpus(store, speakers, languages=("en", "ko"))
    windows = generated.planned(store)
    return windows, windows["language"] == "ko"


def test_the_verdict_gives_the_stored_figures_and_the_speakers_that_a_promise_takes(store):
    run = evaluated(generated.fill(store, 60, {"poor": 1.8, "good": 1.0}))
    text = verdict(store, run)
    row = point(store, "model = 'good' and gallery_size = 60 and target_far = 0.01")

    assert "Recommended: good with rule combined. In a gallery of 60 speakers" in text
    assert 0 <= float(re.search(r"at least (\d\.\d{6})", text)[1]) - row["threshold"] < 1e-6
    assert "{dir:.1%} of known probes".format(**row) in text
    assert "{dir_low:.1%} to {dir_high:.1%}; FNIR {:.1%}".format(1 - row["dir"], **row) in text
    assert "{far:.2%} of the probes of 60 strangers".format(**row) in text
    assert re.findall(r"upper limit of (\S+%)", text) == [f"{row['far_high']:.1%}"]
    assert "cannot promise a FAR of 1%. That takes at least 240 more speakers" in text
    assert "good leads alone" in text
    assert "The choice among the trained models matters." in text


def test_a_promise_has_its_threshold_and_cost(store):
    text = verdict(store, evaluated(generated.fill(store, 60, {"model": 1.2}), far=0.1))
    plain, promised = (
        point(store, f"gallery_size = 60 and target_far = 0.1 and promised = {promised}")
        for promised in (False, True)
    )

    assert 0 <= float(re.search(r"the threshold (\d\.\d+)", text)[1]) - promised["threshold"] < 1e-6
    assert promised["dir"] < plain["dir"]
    cost = 100 * (plain["dir"] - promised["dir"])
    assert f"DIR is then {promised['dir']:.1%}, a cost of {cost:.1f} points" in text
    assert "cannot promise" not in text


def test_a_planted_weak_group_is_named(store):
    windows, korean = two_languages(store)
    noisy = np.where(korean[:, None], generated.voices(windows, 2), generated.voices(windows, 0.8))
    generated.add_model(store, "model", windows, noisy)
    assert re.findall(r"weakest group by (\w+) is (\w+)", verdict(store, evaluated(store))) == [
        ("language", "ko")
    ]


def test_a_group_of_similar_voices_is_said_to_exceed_the_target(store):
    generated.add_corpus(store, 160, languages=("ko", "en", "en", "en"))
    windows = generated.planned(store)
    alike = generated.voices(windows, 1) + 3 * (windows["language"] == "ko")[:, None]
    generated.add_model(store, "model", windows, alike)
    text = verdict(store, evaluated(store, far=0.1))
    assert re.findall(r"language = (\w+), FAR is shown", text) == ["ko"]


def test_equal_groups_are_not_told_apart(store):
    run = evaluated(generated.fill(store, 80, {"model": 1.2}, languages=("en", "ko")))
    text = verdict(store, run)
    assert len({row["dir"] for row in table(store, run, "slices")}) == 2
    assert "No group is shown" in text
    assert not re.search("weakest|FAR is shown|DIR is shown", text)


def test_a_given_baseline_stays_until_it_is_beaten(store):
    generated.fill(store, 40, {"a": 1.2, "b": 1.2, "poor": 2.5})
    evaluated(store)
    [best] = store.sql("select distinct best from leading_group")[0].to_pylist()
    [second] = {"a", "b"} - {best}

    kept = verdict(store, evaluated(store, baseline=second))
    beaten = verdict(store, evaluated(store, baseline="poor"))

    assert f"Recommended: {second} " in kept
    assert f"Your baseline, {second}, stays the recommendation" in kept
    assert f"Recommended: {best} " in beaten
    assert f"Your baseline, poor, is shown to be worse than {best}, {second}." in beaten
    assert "Your baseline" not in verdict(store, "leave-one-out")


@pytest.mark.parametrize("options", [{}, {"baseline": "floor"}], ids=str)
def test_a_floor_does_not_make_the_choice_matter(store, options):
    generated.fill(store, 40, {"a": 1.2, "b": 1.2})
    windows = generated.planned(store)
    generated.add_model(store, "floor", windows, generated.voices(windows, 3), "baseline")

    text = verdict(store, evaluated(store, **options))

    [gap] = store.sql("select detectable from leading_group where leads and model <> best")[0]
    assert "does not show that the choice among the trained models matters" in text
    assert f"missed a gap of under {100 * gap.as_py():.1f} points" in text


def test_look_alikes_are_named_with_the_dir_if_they_are_one_person(store):
    generated.add_corpus(store, 40)
    windows = generated.planned(store)
    centres = generated.voices(windows, 0)
    matrix = generated.voices(windows, 0.9)
    second = windows["number"] == 1
    matrix[second] += centres[0] - centres[second]
    generated.add_model(store, "model", windows, matrix)
    run = evaluated(store)

    pair = table(store, run, "look_alikes")[0]

    assert pair["dir_if_one"] > pair["dir"]
    assert "Listen to s0000 and s0001" in verdict(store, run)
    assert "is {dir_if_one:.1%} and not {dir:.1%}".format(**pair) in verdict(store, run)


def test_extrapolation_and_thin_data_are_marked(store):
    run = evaluated(generated.fill(store, 40, {"model": 1.2}), gallery_size=250)
    text = verdict(store, run)

    assert "In a gallery of 250 speakers" in text
    assert "This is extrapolated from 40 enrolled speakers" in text
    assert "It gave" not in text
    assert {row["gallery_size"]: row["basis"] for row in table(store, run, "growth")} == (
        dict.fromkeys([1, 5, 10, 40], "measured")
        | dict.fromkeys([50, 100, 250, 500, 1000], "extrapolated")
    )
    bases = [row["basis"] for row in table(store, run, "operating_points")]
    assert bases == 2 * ["too few speakers"] + 3 * ["extrapolated"]


def test_back_ends_are_set_against_their_own_cosine(store):
    generated.add_corpus(store, [f"other {number}" for number in range(20)], name="others")
    generated.fill(store, 20, {"a": 1.2, "b": 1.5})
    run = evaluated(store, corpus="generated", backend=["cosine", "as-norm"], top_n=5)
    assert [(row["model"], row["baseline"]) for row in table(store, run, "comparisons")] == [
        ("b", "a"),
        ("a+as-norm", "a"),
        ("b+as-norm", "b"),
    ]
    assert {row["model"] for row in table(store, run, "deploy")} == {"a", "b"}


def test_clean_speech_beside_a_condition_is_of_the_gallery_at_hand(store):
    generated.fill(store, 20, {"model": 1.2})
    with store.db.write() as con:
        planning.define(con, recipes.parse("noise:0"), [])
        planning.plan(con, "noise:0", ["generated"], [2])
        ids = con.sql("select window_id from degraded_windows").fetchnumpy()["window_id"]
        noise = np.random.default_rng(0).normal(size=(len(ids), 32))
        vectors.append(con, "model", ids, noise.astype(np.float32))
    run = evaluated(store, gallery_size=2)

    clean, noisy = table(store, run, "robustness")

    [at_hand] = store.sql("from open_set_results where rule = 'combined'").to_pylist()
    assert (clean["dir"], clean["new_threshold"]) == (at_hand["dir"], at_hand["threshold"])
    expected = f"lowest DIR under noise:0: {noisy['dir']:.1%}, against {at_hand['dir']:.1%} on"
    assert expected in " ".join(store.report(run).split())


def test_a_model_that_names_nobody_is_not_recommended(store):
    generated.add_corpus(store, 8)
    windows = generated.planned(store)
    generated.add_model(store, "constant", windows, generated.voices(windows, 0) * 0 + 1)
    text = verdict(store, evaluated(store))
    assert "no rule worth deploying" in text
    assert "Recommended" not in text


def test_an_anonymized_copy_names_no_speaker(store, tmp_path):
    run = evaluated(generated.fill(store, 20, {"model": 1.5}))
    copy = Store(store.export(tmp_path / "copy.duckdb", anonymize=True))
    [shared] = copy.sql("select run from runs")[0].to_pylist()

    assert re.search(r"\bs00\d\d\b", store.report(run, format="markdown"))
    assert not re.search(r"\bs00\d\d\b", copy.report(shared, format="markdown"))
    assert [row["share"] for row in table(copy, shared, "error_sources")] == [
        row["share"] for row in table(store, run, "error_sources")
    ]


EDGES = {
    "six speakers": (6, {}, "too few speakers to compare the models: 6 are enrolled"),
    "one model": (6, {"models": "a"}, "do not rely on this threshold"),
    "one enrolled": (12, {"gallery_size": 1}, "With one enrolled speaker, accept when"),
    "beyond": (12, {"gallery_size": 100}, "in a gallery larger than its own"),
    "long enrolment": (12, {"seconds": 2, "enroll_seconds": 4}, "4 × 4 s and probes of 2 s"),
}


@pytest.mark.parametrize("edge", EDGES)
def test_an_edge_run_is_whole_in_korean_with_its_charts(store, edge, monkeypatch):
    speakers, options, expected = EDGES[edge]
    generated.fill(store, speakers, {"a": 0.8, "b": 1.5, "c": 2}, seconds=(2, 4), languages="xy")
    run = evaluated(store, **options)
    assert expected in verdict(store, run)
    asked, translate = set(), Wording.translate
    monkeypatch.setattr(Wording, "translate", lambda w, t: asked.add(t) or translate(w, t))

    source = store.report(run, format="latex", language="ko")

    assert r"\begin{axis}" in source
    assert not re.search(r"\b(nan|inf|None)\b", source)
    assert {text for text in asked if has_words(text)} <= set(dict(entries("ko")))
