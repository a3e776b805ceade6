"""What the verdict of a run with splits says, and the cautions of every run."""

import json
import re

import generated
import numpy as np
import pytest
import restatement

from evalstore import EvalstoreError
from evalstore.reports.wording import FORMATS


def said(store, *runs):
    return " ".join(store.report(*runs).split())


def held_out(store):
    return said(store, store.evaluate_open_set(protocol="holdout", splits=3))


def test_the_verdict_comes_first_and_gives_the_stored_figures(store):
    generated.fill(store, 90, {"poor": 1.8, "good": 0.8})
    text = held_out(store)
    [row] = store.sql(
        "from open_set_summary where model = 'good' and n_enroll = 4 and rule = 'strict'"
    ).to_pylist()
    verdict = text[: text.index("Results")]
    assert "good leads alone" in verdict
    printed = float(re.search(r"at least (0\.\d{6})", verdict)[1])
    assert 0 <= printed - row["threshold"] < 1e-6
    for figure in ("dir", "far", "far_high", "far_speaker_high"):
        assert f"{100 * row[figure]:.1f}%" in verdict
    assert "takes 368 unknown test speakers" in store.report(format="markdown")
    assert "cannot promise" in verdict


def test_one_model_gets_a_rule_and_no_comparison(store):
    text = held_out(generated.fill(store, 30, {"only": 1.0}))
    assert "nothing to choose" in text
    assert "at least 0." in text


def test_six_speakers_name_no_leading_group(store):
    text = held_out(generated.fill(store, 6, {"good": 0.3, "fair": 1.0, "poor": 3.0}, probes=2))
    assert "too few speakers to compare" in text
    assert not re.search("leads alone|leading group is", text)
    assert "cannot show a FAR of 1%" in text
    assert store.sql("select distinct leads from leading_group")["leads"].to_pylist() == [None]


def test_a_tie_is_not_called_equal(store):
    text = held_out(generated.fill(store, 60, {"a": 0.05, "b": 0.05}))
    assert "the leading group is a, b" in text
    assert "a gap of under 1.0 points" in text  # Six speakers, a probe each, of 600 probes.


@pytest.mark.parametrize(("protocol", "tests"), [("holdout", []), ("study", ["study"])])
def test_only_the_study_prints_the_studys_test_and_no_slice_is_called_worst(store, protocol, tests):
    generated.fill(store, 24, {"poor": 1.8, "good": 0.8}, languages=("en", "ko"))
    sizes = {"known": 8, "unknown": 4, "seconds": 2, "enroll": 4, "splits": 2}
    run = store.evaluate_open_set(protocol=protocol, **sizes)
    tables = json.loads(store.report(run, format="json", table="comparisons"))["tables"]
    assert [[row["test"] for row in table["rows"]] for table in tables] == [
        ["leave-one-out"],
        *([test, test] for test in tests),
    ]
    assert ("This is the study's test" in said(store, run)) == bool(tests)
    assert "worst" not in store.report(run, format="markdown")


def test_random_weights_never_stand_as_a_models_accuracy(store):
    generated.fill(store, 48, {"real": 1.5})
    windows = generated.planned(store)
    generated.add_model(store, "fresh", windows, generated.voices(windows, 0.1), kind="untrained")
    assert "fresh (random weights) is untrained" in said(store)
    assert store.sql("select model from leading_group")["model"].to_pylist() == ["real"]
    figures = [
        line
        for line in store.report(format="markdown").splitlines()
        if line.startswith("|") and "%" in line
    ]
    named = [line for line in figures if "fresh" in line]
    assert named
    assert all("fresh (random weights)" in line for line in named)


def test_collapse_chance_and_failures_are_called_out(store):
    generated.add_corpus(store, 30)
    windows = generated.planned(store)
    matrix = generated.voices(windows, 1)
    generated.add_model(store, "flat", windows, 1 + 1e-6 * matrix)
    generated.add_model(store, "noise", windows, np.random.default_rng(0).normal(size=matrix.shape))
    matrix[::60] = 0
    generated.add_model(store, "patchy", windows, matrix)
    text = said(store)
    assert "flat gives nearly the same vector" in text
    assert "noise is near chance" in text
    assert "patchy failed on 7 of 420 windows" in text


def test_the_share_of_same_session_probes_and_provisional_labels_are_given(store):
    generated.fill(store, 24, {"model": 1})
    assert "0.0% of probes share a session" in said(store)
    store.sql(
        "update windows set session = 'a' where speaker < "
        "'s0006'; update corpora set provisional = true",
        write=True,
    )
    text = said(store, store.evaluate_open_set("again"))
    assert "25.0% of probes share a session with their enrolment, and 0.0% share a file" in text
    assert "labels are provisional" in text


def test_overlap_with_a_models_training_data_is_a_stated_limit(store):
    generated.fill(store, 12, {"seen": 1, "unseen": 1}, name="librispeech-dev")
    store.sql("update models set training_data = ['LibriSpeech'] where model = 'seen'", write=True)
    assert re.findall(r"(\w+) was trained on LibriSpeech", said(store)) == ["seen"]


@pytest.mark.parametrize(
    ("rate", "shown"), [(0, "0.0%"), (0.0002, "0.02%"), (0.9998, "99.98%"), (1, "100.0%")]
)
def test_rounding_never_hides_a_rare_error(rate, shown):
    assert FORMATS["pct"](rate) == shown


def test_a_best_model_with_no_unknown_probe_left_still_gets_a_report(store):
    generated.add_corpus(store, 6)
    windows = generated.planned(store)
    matrix = generated.voices(windows, 0.3)
    roles = restatement.deal(dict.fromkeys(windows["speaker"], "en"), 0)
    matrix[np.array([roles[s] == ("test", False) for s in windows["speaker"]])] = 0
    generated.add_model(store, "model", windows, matrix)
    run = store.evaluate_open_set(splits=1)
    assert "its FAR could not be measured" in said(store, run)
    assert "too few for that" in store.report(run, format="html")


def test_a_run_on_provisional_labels_says_so_after_they_are_confirmed(store):
    generated.fill(store, 6, {"model": 1})
    store.sql("update corpora set provisional = true", write=True)
    assert "labels are provisional" in said(store)
    store.sql("update corpora set provisional = false", write=True)
    assert "labels are provisional" in said(store, "leave-one-out")
    assert "labels are provisional" not in said(store)


def test_a_filter_stands_in_the_verdict_and_one_that_matches_nothing_says_so(store):
    generated.fill(store, 12, {"model": 1})
    text = said(store, store.evaluate_open_set(where="speaker > 's0002'", splits=1))
    assert text.index("speaker > 's0002'") < text.index("The rule to deploy")
    with pytest.raises(EvalstoreError, match="no segment meets it"):
        store.evaluate_open_set(where="language = 'english'")


@pytest.mark.parametrize("busy", [False, True])
def test_a_timing_from_a_busy_machine_never_stands_as_a_models_cost(store, busy):
    generated.fill(store, 6, {"model": 1})
    store.sql(
        "insert into model_costs (model, hardware, device, ms_per_4s_window, busy) "
        "values ('model', 'a CPU', 'cpu', 100, ?)",
        [busy],
        write=True,
    )
    text = said(store)
    assert ("It takes 100 ms" not in text, "timings are too slow" in text) == (busy, busy)
