"""Leave-one-out as a stored run: who takes part, what it stores, and its verdict."""

import generated
import numpy as np
import pytest
import restated_leave_one_out as restated

from evalstore import EvalstoreError, Store
from evalstore.etl.windows import plan_windows


def rows(store, sql, *parameters):
    return store.sql(sql, parameters).to_pylist()


def values(store, sql):
    return store.sql(sql).columns[0].to_pylist()


def replan(store, change, seconds=(2,)):
    with store.db.write() as con:
        con.execute(change)
        con.execute("delete from plans")
        plan_windows(con, ["generated"], seconds, 4, 10)


def uneven(store, speakers):
    """Speaker i has room for 1 + i % 16 windows of 2 s."""
    generated.add_corpus(store, speakers)
    replan(
        store, "update segments set end_s = 1 + speaker[2:]::integer % 16 + (session = 'a')::int"
    )
    return generated.planned(store)


def one_model(store, noise=1.0):
    windows = generated.planned(store)
    generated.add_model(store, "model", windows, generated.voices(windows, noise))


def test_everybody_with_a_window_is_a_stranger_and_enrolled_with_more_than_four(store):
    windows = uneven(store, 48)
    one_model(store)
    assert store.evaluate_open_set() == "leave-one-out"

    room = np.bincount(windows["number"])
    assert len(room) == 48
    assert {1, 4, 5, 14} <= set(room)
    found = rows(
        store,
        "select count_if(role = 'enroll')::int as enrolments, count_if(role = 'probe')::int as "
        "probes from run_windows group by speaker order by speaker",
    )
    assert [tuple(row.values()) for row in found] == [(4, n - 4) if n > 4 else (0, n) for n in room]
    sql = "select distinct unknown_speakers, known_speakers, gallery_size from open_set_summary"
    assert list(rows(store, sql)[0].values()) == [48, sum(room > 4), sum(room > 4)]


@pytest.mark.parametrize("seed", range(4))
def test_ties_failures_and_any_target_agree_with_the_restatement(store, seed):
    rng, windows = np.random.default_rng(seed), uneven(store, 24 + 9 * seed)
    count = len(windows["number"])
    # Vectors of four halves have exact cosines, so that ties are ties for everybody.
    pool = np.array([rng.permutation([1, 1, 1, 1, 0, 0, 0]) for _ in range(30)])
    pool = pool * rng.choice([1, 1, -1], (30, 7))
    wanders = (windows["role"] == "probe") & (rng.random(count) < 0.5)
    tied = pool[np.where(wanders, rng.integers(30, size=count), windows["number"] % 30)]
    for model, matrix in {"tied": 1.0 * tied, "smooth": generated.voices(windows, 1.2)}.items():
        matrix[rng.random(count) < 0.1 * (seed % 2)] = 0
        generated.add_model(store, model, windows, matrix)
    target = [0.01, 0.05, 0.1, 0.003][seed]
    run = store.evaluate_open_set(far=target, enroll=[1, 4])
    assert restated.check(store, run, target) == 2 * 2 * 2 * 2
    assert rows(store, "from top_matches where model = 'tied' and lead = 0 and enrolled")


def test_a_filtered_enrolment_is_replaced_and_moves_nobody_else(store):
    generated.add_corpus(store, 12)
    one_model(store)
    store.evaluate_open_set("all", enroll=4)
    [clip] = values(
        store,
        "select distinct segment from run_windows as r join windows using (window_id) "
        "where r.speaker = 's0003' and role = 'enroll'",
    )
    store.evaluate_open_set("less", enroll=4, where=f"name <> '{clip}'")

    sql = "select speaker, role, position, window_id from run_windows where run = ? order by all"
    before, after = rows(store, sql, "all"), rows(store, sql, "less")
    assert {row["speaker"] for row in before + after if row not in before or row not in after} == {
        "s0003"
    }
    assert [row["role"] for row in after if row["speaker"] == "s0003"] == (
        4 * ["enroll"] + 6 * ["probe"]
    )


def test_longer_enrolments_never_hold_a_probe_and_do_better(store):
    generated.fill(store, 40, {"model": 1.3}, seconds=(1, 4))
    store.evaluate_open_set("short", seconds=1, enroll=[1, 4])
    store.evaluate_open_set("long", enroll_seconds=4, enroll=[1, 4])

    used = (
        "(select role, w.* from run_windows as r join windows as w using (window_id) "
        "where run = 'long')"
    )
    assert rows(store, f"select distinct role, seconds from {used} order by all") == [
        {"role": "enroll", "seconds": 4},
        {"role": "probe", "seconds": 1},
    ]
    assert not rows(
        store,
        f"from {used} as e join {used} as p using (recording) where e.role = 'enroll' "
        "and p.role = 'probe' and e.start_s < p.start_s + 1 and p.start_s < e.start_s + 4",
    )
    assert restated.check(store, "long") == 2 * 2 * 2
    sql = "select top1 from open_set_summary where n_enroll = 1 and rule = 'strict' order by run"
    long, short = values(store, sql)
    assert long > short + 0.05


def test_lengths_have_their_own_speakers_and_are_compared_on_the_shared_ones(store):
    generated.add_corpus(store, 30, seconds=(2, 4))
    replan(store, "update segments set end_s = 7 where speaker < 's0010'", (2, 4))
    one_model(store)
    run = store.evaluate_open_set(enroll=4)
    store.evaluate_open_set("shared", enroll=4, where="speaker >= 's0010'")

    assert restated.check(store, run) == 2 * 2 * 2
    summary = "from open_set_summary where rule = 'combined' and run = '{}' order by seconds"
    assert values(store, f"select gallery_size {summary.format(run)}") == [30, 20]
    assert values(store, f"select dir {summary.format('shared')}") == values(
        store,
        f"select estimate from run_breakdowns where run = '{run}' and breakdown = 'length' "
        "and metric = 'dir' order by seconds",
    )


@pytest.fixture(scope="module")
def rivals(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("rivals") / "store.duckdb")
    generated.fill(store, 60, {"weak": 1.6, "one": 1.0, "two": 1.0})
    windows = generated.planned(store)
    generated.add_model(
        store, "floor", windows, generated.voices(windows, 1.55, seed=7), "baseline"
    )
    return store


def verdict(store, **options):
    run = store.evaluate_open_set(enroll=4, **options)
    group = {row["model"]: row for row in rows(store, "from leading_group where run = ?", run)}
    return rows(store, "from verdicts where run = ?", run)[0], group


def test_the_best_by_mean_dir_is_recommended_unless_the_baseline_is_as_good(rivals):
    free, group = verdict(rivals)
    assert {model: row["leads"] for model, row in group.items()} == {
        "one": True,
        "two": True,
        "weak": False,
    }
    best, second = sorted(["one", "two"], key=lambda model: -group[model]["mean_dir"])
    assert (free["model"], free["rule"], free["gallery_size"]) == (best, "combined", 60)
    assert free["promised_threshold"] is None
    assert "FAR not shown" in free["reasons"]
    assert "no better than a floor" not in free["reasons"]
    assert verdict(rivals, baseline=second)[0]["model"] == second
    assert verdict(rivals, baseline="weak")[0]["model"] == best


def test_a_floor_is_no_contender_but_must_be_beaten(rivals):
    found, group = verdict(rivals, models=["weak", "floor"])
    assert list(group) == ["weak"]
    assert "no better than a floor" in found["reasons"]
    assert "only a baseline" in verdict(rivals, models="floor")[0]["reasons"]


def test_a_promised_threshold_is_in_the_verdict_where_strangers_are_enough(rivals):
    found, _ = verdict(rivals, far="15%", models="one")
    [point] = rows(
        rivals,
        "from operating_points where run = ? and promised and target_far = 0.15 "
        "and gallery_size = 60 and rule = 'combined'",
        found["run"],
    )
    assert found["promised_threshold"] == point["threshold"] > found["threshold"]
    assert point["far_high"] <= 0.15
    assert "FAR not shown" not in found["reasons"]


@pytest.mark.parametrize("size", [1, 13, 777])
def test_the_headline_is_the_operating_point_of_its_far_and_gallery_size(rivals, size):
    found, _ = verdict(rivals, models="one", gallery_size=size, far=["2%", "0.5%"])
    points = rows(
        rivals,
        "from operating_points where run = ? and rule = 'combined' and not promised",
        found["run"],
    )
    own = {row["target_far"]: row for row in points if row["gallery_size"] == size}
    assert sorted(own) == [0.001, 0.003, 0.005, 0.01, 0.02, 0.05, 0.1]
    assert (found["gallery_size"], found["threshold"]) == (size, own[0.02]["threshold"])
    assert all(row["extrapolated"] == (row["gallery_size"] > 60) for row in points)
    assert not own[0.001]["supported"]


def test_runs_with_splits_compare_models_in_the_same_way(rivals):
    sql = (
        "select model, rule, metric, difference, low, high, p_holm, test from comparisons "
        "where run = ? order by all"
    )
    whole, split = (
        rows(rivals, sql, rivals.evaluate_open_set(enroll=4, **how)) for how in ({}, {"splits": 2})
    )
    assert split == [pytest.approx(row, abs=1e-4) for row in whole]
    assert {row["metric"] for row in whole} == {"dir", "mean_dir"}


def test_back_ends_are_paired_with_the_cosine_and_leave_it_as_it_was(store):
    rng = np.random.default_rng(0)
    for corpus, speakers in {"run": 40, "others": 80}.items():
        number = np.repeat(np.arange(speakers), 10)
        noise = rng.normal(size=(len(number), 12)) * np.repeat([0.1, 3], [10, 2])
        labels = {"ids": range(len(number)), "utt2spk": [f"{corpus}{n:02}" for n in number]}
        matrix = rng.normal(size=(speakers, 12))[number] + noise
        store.ingest(matrix, as_="embeddings", name="m", corpus=corpus, **labels)
    store.evaluate_open_set("plain", corpus="run", enroll=4)
    store.evaluate_open_set("paired", backend=["plda", "as-norm"], train="others", enroll=4)

    sql = "select * exclude (run) from open_set_summary where model = 'm' and run = ? order by rule"
    assert rows(store, sql, "plain") == rows(store, sql, "paired")
    found = rows(
        store, "from comparisons where rule = 'combined' and metric = 'mean_dir' order by model"
    )
    assert [(row["model"], row["baseline"]) for row in found] == [
        ("m+as-norm", "m"),
        ("m+plda", "m"),
    ]
    # PLDA learns which two dimensions are noise.
    assert found[1]["low"] > 0.1
    assert values(store, "select model from verdicts") == ["m", "m"]
    assert values(
        store,
        "select count(*) from open_set_summary join open_set_results "
        "using (run, model, rule, threshold, identified, false_accepts) where run = 'paired'",
    ) == [6]


def test_a_planted_weak_group_and_planted_twins_are_named(store):
    generated.add_corpus(store, 90, languages=("en", "ko", "de"))
    windows = generated.planned(store)
    matrix = np.where(
        (windows["language"] == "de")[:, None],
        generated.voices(windows, 1.5),
        generated.voices(windows, 0.6),
    )
    one, twin = windows["number"] == 0, windows["number"] == 3
    matrix[twin] = matrix[one] + 0.05
    generated.add_model(store, "model", windows, matrix)
    store.evaluate_open_set(enroll=4, far="5%")

    sql = "select value from slice_results where finding = 'weakest' and rule = 'combined'"
    assert values(store, sql) == ["de"]
    [pair] = rows(store, "from error_sources where kind = 'look-alike' and position = 1")
    assert (pair["speaker"], pair["other_speaker"], pair["errors"]) == ("s0000", "s0003", 20)
    missed = rows(
        store,
        "select speaker, count(*) as errors from errors where rule = 'combined' "
        "and error <> 'false accept' group by speaker order by errors desc, speaker limit 20",
    )
    sql = "select speaker, errors from error_sources where kind = 'missed' order by position"
    assert rows(store, sql) == missed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "leave-one-out", "splits": 5}, "use --protocol holdout"),
        ({"protocol": "holdout", "gallery_size": 5}, "--gallery-size needs --protocol leave"),
        ({"protocol": "holdout", "far": [0.01, 0.1]}, "a second --far needs"),
        ({"gallery_size": 10**6}, "too far from the 60 speakers"),
        ({"enroll_seconds": 8}, "Nothing is embedded at --seconds 8"),
        ({"where": "speaker < 's0005'"}, "there are 5 and 5"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(rivals, options, message):
    with pytest.raises(EvalstoreError, match=message):
        rivals.evaluate_open_set(**options)
