"""Checkpoints as a series: which stands for it, and what runs and reports make of it."""

import re

import generated
import numpy as np
import pytest
from calibration import gate as calibration

from evalstore import EvalstoreError, Store
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate
from evalstore.analytics.series import findings
from evalstore.etl.windows import plan_windows


def curve(*values):
    """Each has a standard error of one point."""
    rng = np.random.default_rng(0)
    return {
        step: Estimate(value, rng.normal(value, 0.01, 2000), 500, 5000)
        for step, value in enumerate(values)
    }


@pytest.mark.parametrize(
    ("values", "chosen", "worse"),
    [
        ((0.5, 0.7, 0.8, 0.82, 0.8), 4, [0, 1]),
        ((0.5, 0.82, 0.8, 0.81, 0.6), 2, [0, 4]),
        ((0.5, 0.9, 0.5), 1, [0, 2]),
        ((0.8,), 0, []),
        # 2.8 standard errors of a difference are shown between two, and not among twenty.
        ((0.84, 0.8), 0, [1]),
        ((0.84, *[0.8] * 19), 0, []),
        ((0.82, *[0.8] * 19), 19, []),
    ],
)
def test_the_last_stands_for_a_series_unless_it_is_behind(values, chosen, worse):
    found = findings(curve(*values))
    assert [step for step in found if found[step] == "chosen"] == [chosen]
    assert [step for step in found if found[step] == "worse"] == worse


def test_the_luckiest_of_twenty_is_not_crowned():
    found = {row.statement: row.held for row in calibration.measure_series(60, 15, 20_000)}
    assert [held >= 0.9 for name, held in found.items() if "twenty" in name] == [True, True]


NOISES = {"exp@5": 1.8, "exp@20": 0.9, "exp@100": 0.9, "exp@300": 0.9, "exp@1000": 1.8, "old": 1.2}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    store = generated.fill(Store(tmp_path_factory.mktemp("series") / "s.duckdb"), 60, NOISES)
    store.evaluate_open_set(enroll=4, name="all")
    return store


@pytest.fixture
def store(filled, tmp_path):
    (tmp_path / "copy.duckdb").write_bytes(filled.path.read_bytes())
    return Store(tmp_path / "copy.duckdb")


def column(store, sql):
    return store.sql(sql).columns[0].to_pylist()


def test_a_run_has_one_model_for_a_series_and_the_curve_has_each_ones_own_figure(store):
    assert column(store, "select model from run_models order by position") == ["exp@100", "old"]
    points = store.sql("from internal.series_results order by step").to_pylist()
    assert [row["step"] for row in points] == [5, 20, 100, 300, 1000]
    assert [row["shown_worse"] for row in points] == [True, False, False, False, True]
    # Checkpoints that are named are models of their own.
    apart = store.metrics(store.evaluate_open_set(models=["exp@20", "exp@1000"], enroll=4))
    for row in (points[1], points[4]):
        own = [apart[f"exp_{row['step']}/2s/mean_dir{end}"] for end in ("", "_low", "_high")]
        assert [row["estimate"], row["low"], row["high"]] == own
    assert store.metrics("all")["exp/2s/mean_dir"] == points[2]["estimate"]


def test_the_report_gives_it_one_row_one_licence_and_a_curve(filled):
    report = filled.report("all", full=True)
    text = " ".join(report.split())
    assert "Recommended: exp@100." in text
    assert "exp@100 stands for the 5 checkpoints of exp. The last may be past its best" in text
    assert text.count("has no licence on record") == 1
    assert set(re.findall(r"exp@\d+", text)) == {"exp@100"}
    assert report.tables["checkpoints"]["step"].to_pylist() == [5, 20, 100, 300, 1000]
    assert "By training step" in filled.report("all", format="html")


def test_a_new_checkpoint_is_taken_in_and_a_dropped_one_takes_the_run(store):
    store.report()
    assert column(store, "select run from runs") == ["all"]
    windows = generated.planned(store)
    generated.add_model(store, "exp@2000", windows, generated.voices(windows, 0.8, seed=9))
    assert "as it is the last and none is shown" in " ".join(store.report().split())
    assert store.drop("model", "exp@5", with_runs=True) == ["all", "leave-one-out"]


def test_checkpoints_that_diverged_are_the_worst_and_stop_nothing(tmp_path):
    store = Store(tmp_path / "diverged.duckdb")
    generated.add_corpus(store, 20)
    with store.db.write() as con:
        con.execute("delete from planned_windows; delete from plans; delete from windows")
        plan_windows(con, ["generated"], [0], 1, 1)
    windows = generated.planned(store)
    voices = generated.voices(windows | {"seconds": windows["seconds"] + 2}, 0.5)
    for step in (1, 2, 3):
        generated.add_model(store, f"exp@{step}", windows, voices * (step == 2))
    store.trials("pairs")
    for run in (store.evaluate_open_set(), store.evaluate_verification()):
        sql = f"select step from internal.series_results where run = '{run}' and chosen"
        assert column(store, sql) == [2]
        assert "all the others are shown to be worse" in store.report(run, format="markdown")


def test_a_series_by_name_and_a_baseline_from_within_it(store):
    run = store.evaluate_open_set(models="exp", baseline="exp@5", enroll=4)
    sql = f"select model || ' ' || baseline from comparisons where run = '{run}' limit 1"
    assert column(store, sql) == ["exp@100 exp@5"]
    result = store.gate("exp", against="old")
    assert (result.candidate, result.outcome) == ("exp@100", "pass")
    assert store.gate("exp@1000", against="exp").against == "exp@300"
    for step in (5, 20, 100, 300):
        store.drop("model", f"exp@{step}", with_runs=True)
    with pytest.raises(EvalstoreError, match="none is left to stand for it"):
        store.gate("exp@1000", against="exp")


def test_holdout_chooses_too_and_an_export_of_the_run_keeps_the_curve(store, tmp_path):
    run = store.evaluate_open_set(protocol="holdout", splits=2, enroll=4)
    store.export(tmp_path / "sent.duckdb", run=[run], anonymize=True)
    sent = Store(tmp_path / "sent.duckdb")
    sent.check()
    assert column(sent, "select model from internal.series_results where chosen") == ["exp@100"]
    assert column(sent, "select run from current_runs") == [run]


def test_flat_figures_have_names_that_mlflow_takes(filled):
    figures = filled.metrics("all")
    assert all(re.fullmatch(r"[\w./ -]+", key) and type(figures[key]) is float for key in figures)
    [row] = filled.sql(
        "from open_set_summary where model = 'old' and rule = 'combined'"
    ).to_pylist()
    own = filled.metrics("all", model="old")
    assert own == {key[4:]: value for key, value in figures.items() if key.startswith("old/")}
    assert [own[f"2s/{name}"] for name in ("dir", "threshold", "far_high", "eer")] == [
        row[name] for name in ("dir", "threshold", "far_high", "eer")
    ]
    with pytest.raises(EvalstoreError, match="one of run all's: exp@100, old"):
        filled.metrics("all", model="new")


@pytest.fixture
def scored(tmp_path):
    """Scores of 40 speakers' trials, as a trainer's own script writes them at each step."""
    rng, store = np.random.default_rng(0), Store(tmp_path / "scored.duckdb")
    trials = [(a, b, n) for a in range(40) for b in range(40) for n in range(20 if a == b else 1)]
    pairs = [f"p{a}/a/0 p{b}/b/{n}" for a, b, n in trials]
    same = np.array([a == b for a, b, _ in trials])

    def ingest(name, as_, cells, **options):
        lines = (f"{pair} {cell}\n" for pair, cell in zip(pairs, cells, strict=True))
        (tmp_path / name).write_text("".join(lines))
        store.ingest(tmp_path / name, as_=as_, name=name, **options)

    (tmp_path / "teams.csv").write_text(
        "speaker,team\n" + "".join(f"p{n},{'red' if n % 2 else 'blue'}\n" for n in range(40))
    )
    ingest("list", "trials", np.where(same, "target", "nontarget"), speakers=tmp_path / "teams.csv")
    for name, apart in {"exp@1": 1, "exp@2": 4, "exp@3": 4, "old": 2.5}.items():
        ingest(name, "scores", rng.normal(size=len(same)) + apart * same)
    return store


def test_a_verification_run_and_its_gate_take_a_series_too(scored):
    run = scored.evaluate_verification(resamples=200, slices="team")
    assert column(scored, "select system from verification_results order by 1") == ["exp@3", "old"]
    alone = scored.evaluate_verification(system="exp@1", resamples=200)
    first = scored.sql("from internal.series_results where step = 1").to_pylist()[0]
    assert (first["estimate"], first["shown_worse"]) == (scored.metrics(alone)["exp/eer"], True)
    assert scored.report(run, full=True).tables["checkpoints"]["step"].to_pylist() == [1, 2, 3]

    figures = scored.metrics(run)
    for metric in ("eer", "min_dcf"):
        options = {"metric": metric, "margin": 0.01}
        [check] = scored.gate("exp", against="old", **options).checks
        assert check["outcome"] == "pass"
        own = [figures[f"{name}/{metric}"] for name in ("exp", "old")]
        assert [check["candidate"], check["against"]] == pytest.approx(own)
        assert scored.gate("exp@1", against="exp@3", **options).outcome == "fail"
    checks = scored.gate("exp", against="old", trials="list", margin=0, group="team").checks
    sql = f"select eer from verification_slices where run = '{run}' and system = 'exp@3' and "
    eers = column(scored, f"{sql} value in ('blue', 'red') order by value")
    assert [each["candidate"] for each in checks[1::3]] == pytest.approx(eers)
