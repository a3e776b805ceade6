"""The decision comes first and in plain words, in the terminal, in JSON and in a notebook."""

import html
import json
import pickle
import re

import generated
import pyarrow as pa
import pytest
import report_support


@pytest.fixture(scope="module")
def protocols(tmp_path_factory):
    return report_support.every_protocol(tmp_path_factory.getbasetemp())


@pytest.fixture(autouse=True)
def terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def first_screen(store, run):
    return store.report(run, format="markdown").split("\n## ")[1]


def headings(store, run):
    return re.findall(r"(?m)^##+ (.*)", store.report(run, format="markdown"))


def as_json(store, *runs):
    return json.loads(store.report(*runs, format="json"))


@pytest.mark.parametrize("run", ["leave-one-out", "holdout"])
def test_the_first_screen_and_json_have_the_views_verdict(protocols, run):
    [row] = protocols.sql("from verdicts where run = ? and seconds = 4", [run]).to_pylist()
    text, fields = first_screen(protocols, run), as_json(protocols, run)["verdicts"][run]

    for key in ("model", "rule", "threshold", "gallery_size", "seconds", "ready", "reasons"):
        assert fields[key] == row[key]
    [threshold] = re.findall(r"\d\.\d{6}", text)
    assert 0 <= float(threshold) - row["threshold"] < 1e-6
    assert re.findall(r"as high as (\S+%)", text) == [f"{fields['far_limit']:.1%}"]
    assert "It is not ready to deploy yet" in text
    assert set(re.findall(r"\b[A-Z]{3,}\b", text)) == {"DIR", "FAR"}
    for term, explained in [
        ("DIR", "of their probes (DIR"),
        ("FAR", "false-accept rate, FAR"),
        ("gallery", "gallery (the enrolled speakers)"),
        ("probes", "probes (clips to identify)"),
    ]:
        assert text.index(term) == text.index(explained) + explained.index(term)


def test_a_ready_run_gives_the_promised_threshold_alone(store):
    generated.fill(store, 60, {"model": 1.2})
    report_support.add_costs(store)
    store.sql("update models set licence = 'MIT'; update corpora set synthetic = false", write=True)
    run = store.evaluate_open_set(enroll=4, far=0.1)
    [row] = store.sql("from verdicts").to_pylist()

    text, fields = first_screen(store, run), as_json(store)["verdicts"][run]

    assert "It is ready to deploy" in text
    [threshold] = re.findall(r"\d\.\d{6}", text)
    assert 0 <= float(threshold) - row["promised_threshold"] < 1e-6
    assert fields["threshold"] == row["promised_threshold"] > fields["average_threshold"]
    assert fields["far"] < fields["far_limit"] <= 0.1


@pytest.mark.parametrize(
    ("lack", "reason", "remedy"),
    [
        ("update models set licence = null", "no licence", ",licence=… adds it"),
        ("update models set frontend = '\"imported\"'", "imported vectors", "were imported"),
        ("update model_costs set busy = true", "no cost", "--costs again"),
    ],
)
def test_a_close_rivals_licence_and_cost_do_not_make_a_model_ready(store, lack, reason, remedy):
    generated.fill(store, 60, {"one": 1.2, "two": 1.2})
    report_support.add_costs(store)
    store.sql("update models set licence = 'MIT'; update corpora set synthetic = false", write=True)
    run = store.evaluate_open_set(enroll=4, far=0.1)
    assert store.sql("select bool_and(leads) from leading_group")[0].to_pylist() == [True]
    [before] = store.sql("from verdicts").to_pylist()
    assert before["ready"]

    store.sql(f"{lack} where model = ?", [before["model"]], write=True)

    assert store.sql("select reasons from verdicts")[0].to_pylist() == [[reason]]
    assert remedy in first_screen(store, run)


def test_after_a_correction_a_bare_report_keeps_the_users_settings(store, caplog):
    caplog.set_level("INFO")
    generated.fill(store, 24, {"model": 1.2})
    store.evaluate_open_set("mine", enroll=2, far=0.1, gallery_size=5)
    [name] = store.sql("select min(speaker) from segments")[0].to_pylist()
    store.sql("update segments set language = 'xx' where speaker = ?", [name], write=True)

    [verdict] = as_json(store)["verdicts"].values()

    assert (verdict["target_far"], verdict["gallery_size"], verdict["n_enroll"]) == (0.1, 5, 2)
    assert "`evalstore diff mine leave-one-out` shows what changed" in caplog.text
    assert len(store.diff("mine", "leave-one-out").changes) == 1


def test_a_run_that_cannot_be_repeated_gives_way_to_the_default(store, caplog):
    generated.fill(store, 24, {"model": 1.2}, languages=("en", "ko"))
    store.evaluate_open_set("korean", where="language = 'ko'")
    store.sql("update segments set language = 'en'", write=True)
    assert list(as_json(store)["verdicts"]) == ["leave-one-out"]
    assert "Run korean is out of date, and cannot be made again" in caplog.text


def test_verification_and_diarization_have_verdicts_of_their_own(store, tmp_path):
    (tmp_path / "trials").write_text("1 a b\n0 a c\n1 c d\n0 b d\n")
    (tmp_path / "scores").write_text("a b 0.9\na c 0.5\nc d 0.3\nb d 0.2\n")
    store.ingest(tmp_path / "trials", as_="trials", name="pairs")
    store.ingest(tmp_path / "scores", as_="scores", name="system")
    for name, seconds in [("ref", 4), ("sys", 3)]:
        (tmp_path / f"{name}.rttm").write_text(f"SPEAKER m 1 0 {seconds} <NA> <NA> A <NA> <NA>\n")
        store.ingest(tmp_path / f"{name}.rttm", as_="rttm", name=name)
    runs = store.evaluate_verification(), store.evaluate_diarization(reference="ref", system="sys")

    pairs, turns = as_json(store, *runs)["verdicts"].values()

    assert (pairs["system"], pairs["frr"], pairs["ready"]) == ("system", 0.5, False)
    assert 0.5 < pairs["threshold"] <= 0.9
    assert (turns["system"], turns["der"]) == ("sys", 0.25)
    assert "rejected 50.00% of target trials" in first_screen(store, runs[0])
    assert "gets 25.0% of the speech time wrong" in first_screen(store, runs[1])
    assert max(len(store.report(run).splitlines()) for run in runs) <= 50


def test_other_points_failures_and_groups_follow_and_the_studys_headings_do_not(protocols):
    for run in ("leave-one-out", "holdout"):
        found = headings(protocols, run)
        sections = [each for each in found if each != "Errors to listen to"]
        assert sections[:4] == ["Verdict", "Other operating points", "Who fails", "Groups"]
        assert [each for each in found if "?" in each] == ["How many speakers does it take?"]
    assert headings(protocols, "pilot") == ["Verdict", "Results", "Cost", "Limits", "Method"]


def test_the_study_asks_only_what_its_run_can_answer(store):
    generated.fill(store, 24, {"poor": 1.8, "good": 0.8})
    sizes = {"known": 8, "unknown": 4, "seconds": 2, "enroll": 4, "splits": 2}
    found = headings(store, store.evaluate_open_set(protocol="study", **sizes))
    assert "Which models hold up on short speech?" in found
    assert "Does the choice matter at 4 s?" not in found
    assert "Groups" not in found


def test_figures_of_another_rule_say_that_it_is_not_the_one_to_deploy(protocols):
    tables = as_json(protocols, "holdout", "leave-one-out")["tables"]
    deployed = {"holdout": "strict", "leave-one-out": "combined"}
    captions = [
        table["caption"]
        for table in tables
        if {row.get("rule") for row in table["rows"]}
        & {"grid", "strict"} - {deployed[table["run"]]}
    ]
    assert len(captions) == 3
    assert all("not the one to deploy" in caption for caption in captions)


def test_the_terminal_is_short_and_a_file_is_whole(protocols, tmp_path):
    full = protocols.report(full=True)
    protocols.report(output=tmp_path / "report.txt")

    assert (tmp_path / "report.txt").read_text("utf-8") == full
    assert full.count("\nMethod\n") == 5
    assert "Other current runs: holdout, clean, large-gallery, pilot." in protocols.report()
    for runs in [(), ("holdout",), ("clean",)]:
        assert len(protocols.report(*runs).splitlines()) <= 56


def test_thirty_models_leave_the_terminal_short(tmp_path_factory):
    store = report_support.thirty_models(tmp_path_factory.getbasetemp())
    text = store.report()
    assert len(text.splitlines()) <= 56
    assert "The first 5 of 30 rows." in " ".join(text.split())
    assert "There are 5 warnings about single models" in text
    assert store.report(format="markdown").count("is near chance") == 5


def test_a_bare_report_shows_the_main_comparison_and_names_the_experiments(store):
    generated.fill(store, 12, {"a": 1, "b": 1.5}, seconds=(2, 4))
    store.evaluate_open_set("main", enroll=4)
    store.evaluate_open_set("one-model", enroll=4, models="b")
    store.evaluate_open_set("filtered", enroll=4, where="speaker > 's0002'")
    store.evaluate_open_set("short", enroll=4, seconds=2)

    report = as_json(store)

    assert (report["runs"], report["other_runs"]) == (["main"], ["short", "filtered", "one-model"])
    assert "Other current runs: short, filtered, one-model." in store.report()
    assert "Other current runs" not in store.report("short")


def test_python_gets_text_with_arrow_tables_and_a_page_for_notebooks(protocols):
    report = protocols.report("leave-one-out")
    [deploy] = [t for t in as_json(protocols, "leave-one-out")["tables"] if t["name"] == "deploy"]

    assert isinstance(report, str)
    assert pickle.loads(pickle.dumps(report)) == report
    assert isinstance(report.tables["deploy"], pa.Table)
    assert report.tables["deploy"].drop_columns("run").to_pylist() == deploy["rows"]
    page = html.unescape(re.search('srcdoc="([^"]*)"', report._repr_html_())[1])
    assert "<svg" in page
    assert "Recommended: good." in page
    assert protocols.report("pilot", format="csv")._repr_html_() is None


def test_power_has_tables_too(store):
    needs = store.power(far=0.01)
    assert {"far": 0.01, "all_speakers": 300}.items() <= next(
        row for row in needs.tables["speakers_for_far"].to_pylist() if row["far"] == 0.01
    ).items()
    assert "&lt;table" in needs._repr_html_()
