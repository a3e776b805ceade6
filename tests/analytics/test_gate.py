"""The gate: its limits, its outcomes and exit codes, and what it stores."""

import json
import sys

import generated
import numpy as np
import pytest
from calibration import gate as calibration
from calibration import gate_parts
from explorer_support import Visitor
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evalstore import EvalstoreError, Store
from evalstore.analytics.gate import diarization
from evalstore.analytics.gate.decision import Loss, judge
from evalstore.commands import main


def mean_loss(gaps, unseen, resamples=20_000):
    weights = np.random.default_rng(0).exponential(size=(resamples, len(gaps)))
    return Loss(gaps.mean(), weights @ gaps / weights.sum(axis=1), len(gaps), unseen)


@pytest.mark.parametrize("side", [1, -1])
def test_the_limits_of_a_tiny_group_stay_within_100_points(side):
    row = judge(mean_loss(side * np.array([1, 1, 1, 1, 1, -1.0]), 1.0), 0.01)
    assert max(abs(row[key]) for key in ("loss_limit", "loss_low", "loss_high")) == 1


@pytest.mark.parametrize("speakers", [12, 200])
def test_with_no_unseen_speaker_the_limits_are_about_those_of_a_paired_t_test(speakers):
    gaps = np.random.default_rng(1).normal(0.01, 0.05, speakers)
    row, test = judge(mean_loss(gaps, 0.0), 0.5), stats.ttest_1samp(gaps, 0, alternative="less")
    error = stats.sem(gaps)
    assert row["loss_limit"] == pytest.approx(test.confidence_interval().high, abs=0.2 * error)
    both = stats.ttest_1samp(gaps, 0).confidence_interval()
    assert (row["loss_low"], row["loss_high"]) == pytest.approx(tuple(both), abs=0.5 * error)


@pytest.mark.parametrize(("speakers", "outcome"), [(290, "inconclusive"), (310, "pass")])
def test_with_no_difference_seen_the_limit_is_the_exact_binomial_one(speakers, outcome):
    row = judge(mean_loss(np.zeros(speakers), 1.0), 0.01)
    exact = stats.binomtest(0, speakers, alternative="less").proportion_ci().high
    assert row["loss_limit"] == pytest.approx(exact, rel=1e-3)
    assert (row["outcome"], row.get("units_needed")) == (outcome, 300 if speakers < 300 else None)


@given(st.integers(0, 1000), st.floats(0, 0.3), st.floats(0, 0.3))
def test_a_wider_margin_never_gives_a_worse_outcome(seed, margin, more):
    loss = mean_loss(np.random.default_rng(seed).normal(0.1, 0.1, 60), 1.0, 200)
    order = ["fail", "inconclusive", "pass"]
    narrow, wide = judge(loss, margin), judge(loss, margin + more)
    assert order.index(narrow["outcome"]) <= order.index(wide["outcome"])
    assert wide["loss_low"] <= wide["loss"] <= wide["loss_limit"] <= wide["loss_high"]


@pytest.mark.parametrize(("true", "settled"), [(0.0, "pass"), (0.04, "fail")])
def test_the_speakers_that_it_asks_for_settle_it_about_four_times_in_five(true, settled):
    rng = np.random.default_rng(2)
    pilot = stats.zscore(rng.normal(size=50)) * 0.12 + true
    needed = judge(mean_loss(pilot, 1.0), 0.02)["units_needed"]
    samples = (mean_loss(rng.normal(true, 0.12, needed), 1.0, 300) for _ in range(150))
    assert 0.7 < np.mean([judge(each, 0.02)["outcome"] == settled for each in samples]) < 0.92


def test_five_recordings_never_pass():
    loss = diarization.loss(np.zeros(5), np.full(5, 50.0), np.full(5, 100.0))
    assert judge(loss, 0.5) == {"loss": -0.5, "units": 5, "outcome": "inconclusive"}


@pytest.mark.parametrize(("lengths", "needed"), [((1, 1), 59), ((1, 3), 74)])
def test_the_recordings_that_the_same_turns_need_for_five_points(lengths, needed):
    speech = np.resize(lengths, 20) * 600.0
    row = judge(diarization.loss(speech / 5, speech / 5, speech), 0.05)
    assert (row["outcome"], row["units_needed"]) == ("inconclusive", needed)


def test_a_candidate_that_is_the_margin_worse_seldom_passes():
    found = [
        *calibration.measure_dir("unequal probes", 150, 40, 30_000),
        *calibration.measure_eer("unequal probes", 150, 20, 15_000),
        *calibration.measure_der("one system breaks down", 16, 100),
        *calibration.measure_der("very unequal", 300, 300),
        *gate_parts.measure(150, 25, 6000),
    ]
    assert len(found) >= 28
    barred = [row for row in found if row.must]
    chances = {row: stats.binom.cdf(round(row.held * row.runs), row.runs, 0.95) for row in barred}
    assert [row for row, chance in chances.items() if chance < 0.02] == []


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """patchy is old, but much worse on the tenth of the speakers who speak ko."""
    store = Store(tmp_path_factory.mktemp("gate") / "store.duckdb")
    generated.add_corpus(store, 200, languages=("ko", *["en"] * 9))
    windows = generated.planned(store)
    old, poor = generated.voices(windows, 0.9), generated.voices(windows, 1.8, seed=1)
    for name, matrix in {
        "old": old,
        "better": generated.voices(windows, 0.7, seed=2),
        "equal": generated.voices(windows, 0.9, seed=3),
        "poor": poor,
        "patchy": np.where(windows["language"][:, None] == "ko", poor, old),
    }.items():
        generated.add_model(store, name, windows, matrix)
    return store


@pytest.fixture
def store(filled, tmp_path):
    (tmp_path / "copy.duckdb").write_bytes(filled.path.read_bytes())
    return Store(tmp_path / "copy.duckdb")


@pytest.mark.parametrize(
    ("candidate", "outcome", "code"),
    [("better", "pass", 0), ("poor", "fail", 3), ("equal", "inconclusive", 4)],
)
def test_outcomes_and_exit_codes(cli, store, candidate, outcome, code):
    done = cli("gate", candidate, "--against", "old", "--format", "json", ok=not code)
    found = json.loads(done.stdout)
    assert (found["outcome"], found["margin"], done.exit_code) == (outcome, 0.01, code)
    result = store.gate(candidate, against="old", margin="1%")
    assert (result.checks, bool(result)) == (found["checks"], code == 0)
    assert str(result).startswith(f"# Gate: {outcome}\n")
    assert ("speakers like these would settle it" in str(result)) == (code == 4)
    # Asking again made no second run.
    assert store.sql("select run from runs").to_pylist() == [{"run": f"gate-{candidate}"}]


def test_its_figures_are_those_of_a_whole_run(store):
    run = store.evaluate_open_set(models=["old", "patchy"], enroll=4)
    for metric in ("mean_dir", "dir"):
        whole, *groups = store.gate("patchy", against="old", metric=metric, group="language").checks
        figures = store.metrics(run)
        assert whole["candidate"] == figures[f"patchy/2s/{metric}"]
        assert whole["loss"] == figures[f"old/2s/{metric}"] - whole["candidate"]
    rates = store.sql(
        "select rate from slice_results where model = 'patchy' and metric in ('dir', 'far') "
        "and rule = 'combined' and slice = 'language' order by value, metric"
    )["rate"].to_pylist()
    assert [group["candidate"] for group in groups] == pytest.approx(rates, abs=1e-12)


def test_a_group_that_fails_fails_a_gate_that_would_pass(store):
    assert store.gate("patchy", against="old", margin="20%").outcome == "pass"
    result = store.gate("patchy", against="old", margin="20%", group=["language"])
    assert result.outcome == "fail"
    assert [(each["check"], each["outcome"], each["units"]) for each in result.checks] == [
        ("all", "pass", 200),
        ("language = en", "pass", 180),
        ("language = en, FAR", "pass", 180),
        ("language = ko", "fail", 20),
        ("language = ko, FAR", "pass", 20),
    ]
    assert store.metrics(result.run, model="patchy")["language_ko/passed"] == 0


def test_a_gate_is_a_run_that_a_bare_report_passes_over(store, tmp_path):
    result = store.gate("better", against="old", group="language=ko")
    assert store.report(result.run, format="markdown") == str(result)
    assert "language = ko" in Visitor(store).get("run", run=result.run).text
    store.check()
    store.export(tmp_path / "anonymous.duckdb", anonymize=True)
    sent = Store(tmp_path / "anonymous.duckdb").report(result.run).tables["checks"]
    assert sent["loss"].to_pylist() == [each["loss"] for each in result.checks]
    for model in ("equal", "poor", "patchy"):
        store.drop("model", model)
    assert store.report().startswith("Open-set identification: run leave-one-out")
    assert store.drop("model", "better", with_runs=True) == sorted([result.run, "leave-one-out"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"margin": "0.5"}, r"could be 0.5% or 50%"),
        ({"margin": "1"}, "no rate between 0 and 1"),
        ({"margin": "-1%"}, "no rate between 0 and 1"),
        ({"margin": "%"}, "no rate between 0 and 1"),
        ({"metric": "eer"}, "as in --margin 0.5%"),
        ({"metric": "EER"}, "one of mean_dir, dir, eer"),
        ({"metric": "der", "margin": 0.01}, "needs --reference"),
        ({"metric": "dir", "trials": "x"}, "--trials does not go with --metric dir"),
        ({"trials": "x", "condition": "y"}, "--condition does not go with --metric eer"),
        ({"against": "better"}, "on both sides"),
        ({"against": "olde"}, "no model named 'olde'"),
        ({"group": "language=fr"}, "no language named 'fr'.*en, ko"),
        ({"group": "gender"}, "nothing that is tested has that label"),
        ({"condition": "noise:5"}, "no condition named"),
        ({"seconds": "2,4"}, "takes one --seconds"),
        ({"far": ["1%", "2%"]}, "takes one --far"),
        ({"seconds": 4}, "evalstore embed"),
        ({"gallery_size": 500}, "does not extrapolate"),
        ({"marjin": 0.1}, "Use: margin"),
        ({"format": "csv"}, "markdown, json or text"),
    ],
)
def test_mistakes_get_a_message_and_no_run(filled, options, message):
    with pytest.raises(EvalstoreError, match=message):
        filled.gate("better", **{"against": "old"} | options)
    assert not len(filled.sql("from runs"))


def test_a_margin_of_nothing_asks_for_a_better_model(store):
    outcomes = [store.gate(name, against="old", margin=0).outcome for name in ("better", "equal")]
    assert outcomes == ["pass", "inconclusive"]


@pytest.mark.parametrize(
    ("rise", "outcome"), [(0, "no rise shown"), (0.06, "inconclusive"), (0.2, "fail")]
)
def test_a_far_that_cannot_pass_holds_the_gate_back_once_it_is_shown_to_rise(rise, outcome):
    assert judge(mean_loss(np.full(70, rise), 1.0), 0.02, of_far=True)["outcome"] == outcome


def test_a_better_model_passes_in_a_group_too_small_to_show_its_far(store):
    result = store.gate("better", against="poor", group="language=ko")
    assert [each["outcome"] for each in result.checks] == ["pass", "pass", "no rise shown"]
    assert result.outcome == "pass"
    assert store.metrics(result.run)["better/language_ko_far/passed"] == 1


def test_a_group_whose_strangers_get_in_fails_though_its_dir_is_no_worse(store):
    """To twinned, the speakers of ko come in pairs of like voices."""
    windows = generated.planned(store)
    matrix = generated.voices(windows, 0.3)
    ko = np.unique(windows["speaker"][windows["language"] == "ko"])
    for one, twin in ko.reshape(-1, 2):
        own, twins = (windows["speaker"] == each for each in (one, twin))
        shared = (matrix[own].mean(axis=0) + matrix[twins].mean(axis=0)) / 2
        for rows in (own, twins):
            matrix[rows] = matrix[rows] + 1.5 * shared
    generated.add_model(store, "twinned", windows, matrix)
    result = store.gate("twinned", against="old", margin="5%", far="10%", group="language=ko")
    assert [(each["check"], each["outcome"]) for each in result.checks] == [
        ("all", "pass"),
        ("language = ko", "pass"),
        ("language = ko, FAR", "fail"),
    ]
    assert "in FAR, by more than the margin of 5 points. The check that decides: l" in str(result)


def scored(path, rows):
    """A store with the scores new and old, from rows of a pair, its label, group and scores."""
    store, file = Store(path), path.with_name("list.csv")
    lines = [f"{pair.replace(' ', ',')},{label},{group}\n" for pair, label, group, _ in rows]
    file.write_text("enroll,test,label,room\n" + "".join(lines))
    store.ingest(file, as_="trials")
    for place, name in enumerate(["new", "old"]):
        file = path.with_name(f"{name}.txt")
        file.write_text("".join(f"{pair} {scores[place]}\n" for pair, *_, scores in rows))
        store.ingest(file, as_="scores")
    return store


def trials(shift=0):
    """The two systems agree, but that new adds the shift to all scores in the hall."""
    rng, rows = np.random.default_rng(0), []
    for a, n in np.ndindex(100, 30):
        b, room = (a + max(n - 9, 0)) % 100, "hall" if n % 5 == 0 else "booth"
        score = rng.normal(6 * (a == b))
        label = "target" if a == b else "nontarget"
        scores = score + shift * (room == "hall"), score
        rows.append((f"p{a}/a/0 p{b}/b/{n}", label, room, scores))
    return rows


def test_a_candidate_that_takes_spoofs_fails_and_they_move_no_other_figure(tmp_path):
    spoofs = [(f"p{a}/a/0 p{a}/fake/0", "spoof", "booth", (6, -9)) for a in range(100)]
    stores = [scored(tmp_path / f"{len(more)}.duckdb", more + trials()) for more in ([], spoofs)]
    plain, spoofed = (each.gate("new", against="old", metric="eer", margin="5%") for each in stores)
    assert (plain.outcome, spoofed.outcome) == ("pass", "fail")
    assert spoofed.checks[:1] == plain.checks
    runs = [each.evaluate_verification(resamples=100) for each in stores]
    [check] = spoofed.checks[1:]
    assert check["check"] == "spoofs"
    assert check["candidate"] == pytest.approx(stores[1].metrics(runs[1])["new/spoof_eer"])
    assert stores[1].metrics(spoofed.run)["new/spoof_eer/passed"] == 0
    assert "판정을 좌우한 검사: 스푸핑" in stores[1].report(spoofed.run, language="ko")
    one, other = (each.rule(run, system="new") for each, run in zip(stores, runs, strict=True))
    assert (one["threshold"], one["far_high"]) == (other["threshold"], other["far_high"])


@pytest.mark.parametrize(("shift", "metric"), [(2.5, "far"), (-3.5, "frr")])
def test_a_group_of_trials_whose_scores_have_moved_fails_with_the_same_eer(tmp_path, shift, metric):
    store = scored(tmp_path / "store.duckdb", trials(shift))
    result = store.gate(
        "new", against="old", metric="eer", margin="8%", far="5%", group="room=hall"
    )
    assert [each["metric"] for each in result.checks if each["outcome"] != "pass"] == [metric]
    assert (result.outcome, result.checks[1]["loss"]) == ("fail", 0)
    store.evaluate_verification(far="5%", slices="room", resamples=100)
    sql = "select far, frr from verification_slices where system = 'new' and value = 'hall'"
    [rates] = store.sql(sql).to_pylist()
    assert {each["metric"]: each["candidate"] for each in result.checks[2:]} == pytest.approx(rates)


@pytest.mark.parametrize(
    ("terminal", "opening"), [(True, "Gate: pass\n="), (False, "# Gate: pass")]
)
def test_a_terminal_gets_text_and_a_pipe_markdown(store, capsys, monkeypatch, terminal, opening):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    words = ["gate", "better", "--against", "old", "--db", str(store.path)]
    assert main(words, standalone_mode=False) == 0
    assert capsys.readouterr().out.startswith(opening)
