"""Runs on a given gallery and probe list: their figures, and their life in the store."""

import json
import re
import shutil

import given_support
import numpy as np
import pytest
import restated_given as restated
from calibration import given as calibration
from explorer_support import Visitor
from given_support import rows, save, values

from evalstore import EvalstoreError, Store
from evalstore.analytics.open_set.given import figures, matching
from evalstore.etl.voices import write_corpus
from evalstore.explorer.repeating import Repeater

FIGURES = (
    "select model, rule, round(threshold, 9), dir, far, top1, top_s_eer, top1_eer "
    "from open_set_summary where run = '{}' order by all"
)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Two models, one with failures, and results with the best match alone and with three."""
    lists = given_support.write(tmp_path_factory.mktemp("given") / "small")
    store = Store(lists.folder / "store.duckdb")
    files = [lists.results("good", "best"), lists.results("poor", "three", depth=3)]
    scores = {"best": cut(lists.scores("good"), 1), "three": cut(lists.scores("poor"), 3)}
    for key in ("000/a/0", "002/a/1", "003/b/0", "050/b/0"):
        lists.vectors["poor"][f"person{key}.wav"] *= 0
    lists.ingest(store)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "_PROBES", 100)
        patch.setattr(matching, "_SPEAKERS", 8)
        run = store.evaluate_open_set(**lists.files, results=files, far=[0.05, 0.2])
    assert run == "small"
    return store, lists, scores | {model: lists.scores(model) for model in lists.vectors}


@pytest.fixture
def own(made, tmp_path):
    return Store(shutil.copy(made[0].path, tmp_path / "own.duckdb"))


def cut(scores, depth):
    return {p: dict(sorted(own.items(), key=lambda x: -x[1])[:depth]) for p, own in scores.items()}


def searched(lists, scores, rule):
    return restated.searches(scores, lists.probes, set(lists.gallery.values()), rule)


def test_every_figure_agrees_with_the_restatement(made):
    store, lists, scores = made
    summary = rows(store, "from open_set_summary")
    assert len(summary) == 7
    assert ("best", "combined") not in {(row["model"], row["rule"]) for row in summary}
    for row in summary:
        known, unknown = searched(lists, scores[row["model"]], row["rule"])
        expected = restated.at_far(known, unknown, 0.05) | {
            "top1": restated.within(known, 1),
            "top_s_eer": restated.eer(known, unknown, top1=False),
            "top1_eer": restated.eer(known, unknown, top1=True),
            "mean_dir": np.mean(
                [restated.at_far(known, unknown, f)["dir"] for f in np.geomspace(0.05, 0.5, 6)]
            ),
            "known_probes": len(known),
            "unknown_probes": len(unknown),
            "gallery_size": 30,
            "known_speakers": 29,
            "unknown_speakers": 40,
        }
        assert {key: row[key] for key in expected} == pytest.approx(expected, abs=1e-9)
        assert 0 < row["top_s_eer_low"] < row["top_s_eer"] < row["top1_eer"] < row["top1_eer_high"]
    points = rows(store, "from operating_points where not promised")
    assert {row["target_far"] for row in points} == {0.001, 0.003, 0.01, 0.05, 0.1, 0.2}
    for row in points:
        found = searched(lists, scores[row["model"]], row["rule"])
        expected = restated.at_far(*found, row["target_far"])
        assert {key: row[key] for key in expected} == pytest.approx(expected, abs=1e-9)
    ranks = rows(store, "from run_breakdowns where breakdown = 'rank'")
    assert {r["system"]: r["value"] for r in ranks} == {
        "good": "20",
        "poor": "20",
        "best": "1",
        "three": "3",
    }
    for row in ranks:
        known, _ = searched(lists, scores[row["system"]], "strict")
        assert row["estimate"] == pytest.approx(restated.within(known, int(row["value"])))


def test_the_views_decide_as_the_run_did(made):
    counts = "model, rule, known_probes, identified, unknown_probes, false_accepts"
    stored = rows(made[0], f"select {counts} from open_set_summary order by all")
    assert rows(made[0], f"select {counts} from open_set_rates order by all") == stored
    assert rows(made[0], f"select {counts} from open_set_results order by all") == stored
    wrong = sum(r["known_probes"] - r["identified"] + r["false_accepts"] for r in stored)
    assert values(made[0], "select count(*) from errors") == [wrong]


def test_the_verdict_claims_what_the_comparisons_show(made):
    store = made[0]
    sql = "select model, difference, p_holm < 0.05 from comparisons where test = 'given' "
    found = values(store, sql + "and rule = 'strict' and metric = 'mean_dir' order by model")
    assert found[:3] == ["best", 0, False]
    assert found[3::3] == ["poor", "three"]
    assert max(found[4::3]) < -0.2
    verdict = json.loads(store.report("small", format="json"))["verdicts"]["small"]
    assert (verdict["model"], verdict["not_shown_worse"]) == ("good", ["best"])
    assert (verdict["ready"], verdict["reasons"]) == (False, ["threshold set on the same probes"])
    assert rows(store, "select run from verdicts union all select run from leading_group") == []


def test_centroids_of_unit_vectors_are_a_setting(made, own, tmp_path):
    file = save(tmp_path / "unit.toml", ['trials = "small"', "raw_centroids = false"])
    run = own.evaluate_open_set(protocol=str(file), models="good", far=0.05)
    found = values(own, f"select threshold from open_set_summary where run = '{run}' order by rule")
    for raw in (False, True):
        bar = restated.at_far(*searched(made[1], made[1].scores("good", raw), "strict"), 0.05)
        assert (found[1] == pytest.approx(bar["threshold"], abs=1e-9)) is not raw


def test_resampling_in_groups_changes_no_figure(own, monkeypatch):
    monkeypatch.setattr(figures, "MOST_GROUPS", 12)
    run = own.evaluate_open_set("grouped", trials="small", far=0.05)
    assert rows(own, FIGURES.format(run)) == rows(own, FIGURES.format("small"))
    assert values(own, f"select max(speakers) from run_comparisons where run = '{run}'") == [12]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("open_set_0", [1, 0]),
        ("open_set_1", [6 / 7, 0]),
        ("open_set_2", [6 / 7, 0.5]),
        ("cmc", [0.76, 0.89, 0.96, 0.98, 1.0]),
    ],
)
def test_the_values_that_bob_publishes(name, expected, shared_data, store, tmp_path):
    file = shared_data / "verification" / "bob-identification" / "probes.json"
    probes = json.loads(file.read_text())[name]
    # Its CMC is of a closed set. A stranger changes no rank.
    probes += [{"negatives": [0.0] * 20, "positives": None}] * (name == "cmc")
    scores = [(each["positives"] or []) + each["negatives"] for each in probes]
    save(tmp_path / "gallery", [f"s{n}" for n in range(len(scores[0]))])
    save(
        tmp_path / "probe",
        [f"p{n} {'s0' if each['positives'] else 'unknown'}" for n, each in enumerate(probes)],
    )
    save(
        tmp_path / "bob.txt",
        [f"p{n} s{m} {score}" for n, own in enumerate(scores) for m, score in enumerate(own)],
    )
    settings = ['gallery = "gallery"', 'results = ["bob.txt"]', 'rules = ["strict", "fixed"]']
    store.evaluate_open_set(protocol=str(save(tmp_path / "p.toml", settings)))
    sql = "select dir, far from open_set_summary where rule = 'fixed' and threshold = 0.5"
    if name == "cmc":
        sql = "select estimate from run_breakdowns where metric = 'cmc' order by value::int limit 5"
    assert values(store, sql) == pytest.approx(expected)


def test_the_shared_case(shared_data, store, cli):
    case = shared_data / "cases" / "23-given-gallery-probe"
    cli("ingest", case / "emb.npz", "--as", "embeddings")
    cli("evaluate", "open-set", "--protocol", case / "p.toml")
    cli("evaluate", "open-set", "--gallery", case / "gallery", "--probe-list", case / "probe")
    found = values(store, "select dir, far, known_probes, unknown_probes from open_set_summary")
    assert found == [1, 0, 2, 2] * 2
    assert "too few to place a threshold" in " ".join(cli("report", "p").stdout.split())


def test_strangers_whom_nobody_names_have_no_limit_of_far(made, store, tmp_path):
    lists = made[1]
    ids = {probe: f"clip{n}" for n, probe in enumerate(lists.probes)}
    probes = save(tmp_path / "p.txt", [f"{ids[p]} {s}" for p, s in lists.probes.items()])
    best = [f"{ids[p]} {s} {x}" for p, own in made[2]["best"].items() for s, x in own.items()]
    results = save(tmp_path / "best.txt", best)
    store.evaluate_open_set(
        gallery=lists.files["gallery"], probe_list=probes, results=results, far=0.05
    )
    same = [row for row in rows(made[0], FIGURES.format("small")) if row["model"] == "best"]
    assert rows(store, FIGURES.format("p")) == same
    assert values(
        made[0], "select bool_or(promised), count(*) - count(far_high) from operating_points"
    ) == [True, 0]
    assert values(store, "select bool_or(promised), count(far_high) from operating_points") == [
        False,
        0,
    ]
    assert "FAR has no upper limit" in store.report(format="markdown")
    assert "best has the best top-1" in Visitor(store).get("run", run="p").text
    store.check()


@pytest.mark.parametrize("format", ["text", "markdown", "html", "latex", "csv", "json"])
def test_the_report_in_every_format(made, format):
    [dir] = values(
        made[0], "select dir from open_set_summary where (model, rule) = ('three', 'strict')"
    )
    shown = repr(dir) if format in ("csv", "json") else f"{100 * dir:.1f}"
    assert shown in made[0].report(format=format, full=True)


def test_the_report_says_what_it_rests_on_in_both_languages(made):
    english, korean = (made[0].report(format="markdown", language=each) for each in ("en", "ko"))
    for text in ("same unknown probes", "poor failed on 4 of", "Those come from 40", "Top-S EER"):
        assert text in english
    assert re.search(r"\| three +\| wrong name", english)
    assert sorted(re.findall(r"\d+\.\d+", korean)) == sorted(re.findall(r"\d+\.\d+", english))
    assert "unknown probes" not in korean


def test_the_explorer_leads_from_each_rate_to_its_errors(made):
    store, visitor = made[0], Visitor(made[0])
    assert len(visitor.get("run", run="small").rows("models")) == 4
    for row in rows(
        store, "from open_set_summary where rule = 'strict' and model in ('poor', 'best')"
    ):
        at = {"run": "small", "model": row["model"]}
        page = visitor.get("open-set/errors", kind="false accept", **at)
        assert page.total == row["false_accepts"] > 0
        probe = visitor.get(page.links("/probe")[0][0]).text
        assert ("its lead" in probe) == (row["model"] == "poor")
        assert "Correct it" not in probe
    assert visitor.get("open-set/disagree", run="small", model="good", other="best").total == 0
    visitor.get("open-set/disagree", 400, run="small", model="good", other="best", rule="combined")
    assert "edit" in visitor.get("review", 400, run="small").text.lower()


def test_a_diff_pairs_two_runs_on_their_probes(own, cli):
    own.evaluate_open_set("loose", trials="small", far=0.2)
    sql = "select dir from open_set_summary where (model, rule) = ('best', 'strict') order by run"
    after, before = values(own, sql)
    [row] = [
        r
        for r in own.diff("small", "loose", model="best").figures.to_pylist()
        if r["metric"] == "dir"
    ]
    assert (row["shared_before"], row["shared_after"]) == pytest.approx((before, after))
    assert after > before
    assert row["low"] is None


@pytest.mark.parametrize("how", [{}, {"anonymize": True}, {"run": "small"}])
def test_a_copy_has_the_lists_and_gives_the_figures_again(made, how, tmp_path):
    made[0].export(tmp_path / "copy.duckdb", **how)
    copy = Store(tmp_path / "copy.duckdb")
    copy.check()
    [run] = values(copy, "from current_runs")
    [name] = values(copy, "select trial_list from given_runs")
    again = copy.evaluate_open_set("again", trials=name, far=0.05)
    assert rows(copy, FIGURES.format(again)) == rows(made[0], FIGURES.format("small"))
    count = "select count(*) from errors where run = '{}'"
    assert values(copy, count.format(run)) == values(made[0], count.format("small"))
    assert (b"person0" in copy.path.read_bytes()) != ("anonymize" in how)


def test_merging_and_dropping(made, store):
    made[1].ingest(store, "good")
    store.merge(made[0].path)
    store.merge(made[0].path)
    assert values(store, "from current_runs") == ["small"]
    assert rows(store, FIGURES.format("small")) == rows(made[0], FIGURES.format("small"))
    for kind, name in (("scores", "best"), ("trials", "small"), ("model", "good")):
        with pytest.raises(EvalstoreError, match="These runs rest on"):
            store.drop(kind, name)
    store.drop("trials", "small", with_runs=True)
    left = "from search_sides union all by name from imported_matches union all by name from runs"
    assert rows(store, left) == []


def test_the_same_files_are_the_same_run_and_others_are_another(made, own, tmp_path):
    lists = made[1]
    files = [lists.folder / "best.csv", lists.folder / "three.csv"]
    assert own.evaluate_open_set(**lists.files, results=files, far=[0.05, 0.2]) == "small"
    fewer = save(tmp_path / "small.txt", map(" ".join, list(lists.probes.items())[1:]))
    assert own.evaluate_open_set(gallery=lists.files["gallery"], probe_list=fewer) == "small-2"
    assert values(own, "select count(*) from current_runs") == [2]


def test_other_commands_refuse_what_cannot_apply(own):
    with pytest.raises(EvalstoreError, match="is a gallery with its probes"):
        own.evaluate_verification(trials="small")
    with pytest.raises(EvalstoreError, match="is of given lists"):
        own.power("small")


def test_audio_is_embedded_whole_and_can_be_heard(store, cli, tmp_path):
    write_corpus(tmp_path / "voices", speakers=4)
    cli("ingest", tmp_path / "voices")
    segments = rows(store, "select name, speaker, session from segments order by name")
    enrolled = sorted({row["speaker"] for row in segments})[:2]
    own = [r for r in segments if r["speaker"] in enrolled and r["session"] == "day1"]
    gallery = save(tmp_path / "g.txt", [f"{r['name']} {r['speaker']}" for r in own])
    labels = {
        r["name"]: r["speaker"] if r["speaker"] in enrolled else "-1"
        for r in segments
        if r not in own
    }
    probes = save(tmp_path / "test.txt", map(" ".join, labels.items()))
    said = cli("evaluate", "open-set", "--gallery", gallery, "--probe-list", probes, ok=False)
    assert "`evalstore embed MODEL --trials test`" in said.stderr
    cli("embed", "mfcc", "--trials", "test", "--costs", "never")
    assert "mfcc is the only contender" in cli("report").stdout
    assert values(store, "select known_speakers, unknown_speakers from open_set_summary") == [2] * 4

    visitor = Visitor(store)
    page = visitor.get("open-set/errors", run="test", threshold="-inf", kind="false accept")
    sounds = visitor.get(page.links("/probe")[0][0]).sounds()
    assert len(sounds) >= 2
    assert all(visitor.fetch(sound).data.startswith(b"RIFF") for sound in sounds)
    assert "chose no rule for a gallery" in cli("rule", "test", ok=False).stderr

    cli("fix", "relabel", segments[-1]["name"], enrolled[0])
    assert values(store, "from current_runs") == []
    said = cli("evaluate", "open-set", "--trials", "test").stderr
    assert "another speaker than the list for 1 probe" in said


def test_the_explorer_makes_a_run_again_without_its_files(own):
    own.fix_relabel("person004/b/0.wav", "somebody", new=True)
    repeater = Repeater(own.path)
    repeater.start(rows(own, "from runs")[0])
    assert repeater.job.ended.wait(120)
    assert (repeater.job.fault, repeater.job.made) == (None, "small-2")
    assert rows(own, FIGURES.format("small-2")) == rows(own, FIGURES.format("small"))


def test_a_report_takes_in_a_model_that_came_later(made, store):
    made[1].ingest(store, "good")
    store.evaluate_open_set(**made[1].files)
    made[1].ingest(store, "poor")
    assert "Highest mean DIR on these lists: good." in store.report()


@pytest.mark.parametrize("world", ["few strangers", "resampled in groups"])
def test_the_statements_hold_in_simulation(world):
    found = calibration.measure(world, 150, runs=40, population=30_000)
    assert [row for row in found if row.must and row.held < 0.9] == []
    assert sum(row.must is not None for row in found) >= 12
    assert found[-1].held > 0.05 or found[-1].must
