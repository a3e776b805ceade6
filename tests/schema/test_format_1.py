"""A store that release 0.1.0 wrote gives the answers that 0.1.0 gave, in place and once upgraded.

What may differ is listed at the top. Reports may be worded anew, but keep their figures.
"""

import json
import re
from collections import Counter

import format_1_questions as questions
import format_1_support as support
import pytest
from format_1_questions import plain, rows
from format_1_support import assert_same, files_of, format_of, given, opened

from evalstore import Store
from evalstore.schema import relations

RETIRED = {"audited_corpora", "data_stamps", "verification_sources"}
NEW_COLUMNS = {
    "runs": "filled_in",
    "comparisons": "detectable test",
    "enrolments": "audio_sha256",
    "leading_group": "mean_dir recommended",
    "open_set_settings": "leave_one_out enroll_seconds paired_backends",
    "open_set_summary": "gallery_size mean_dir mean_dir_low mean_dir_high eer_low eer_high "
    "top_s_eer top_s_eer_low top_s_eer_high top1_eer top1_eer_low top1_eer_high",
    "skipped_rows": "speaker",
    "slice_results": "finding",
    "suspect_segments": "closest_corpus",
    "trial_pairs": "group_no",
    "trials": "spoof attributes",
    "trial_scores": "spoof attributes",
    "verification_runs": "n_spoofs",
    "verification_slices": "far far_low far_high frr frr_low frr_high",
    "verification_results": "c_miss c_fa spoof_eer spoof_eer_low spoof_eer_high sasv_eer "
    "sasv_eer_low sasv_eer_high a_dcf a_dcf_low a_dcf_high a_dcf_threshold spoof_far "
    "spoof_far_low spoof_far_high primary_cost min_primary_cost equalised_eer "
    "deployed_threshold",
}
NEW_FIELDS = {"out_of_date", "changed", "test", "options", "can_enroll", "fill_plan"}
NEW_IN_RULES = {"backend", "calibration", "inputs", "test_vectors", "ties"}

STATES = ("in place", "upgraded")
COPIES = ("study", "anonymous", "no-vectors")
MADE_IN = "/srv"


def cases(names, *quick):
    """All but the quick ones are slow: each upgrades a store or makes a report."""
    return [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in names]


def without_additions(answer, new=NEW_FIELDS):
    if isinstance(answer, dict):
        return {k: without_additions(v, new) for k, v in answer.items() if k not in new}
    if isinstance(answer, list):
        return [without_additions(value, new) for value in answer]
    return answer.replace("internal.", "") if isinstance(answer, str) else answer


def assert_as_before(now, before, tolerance=1e-9):
    assert_same(without_additions(now), before, tolerance)


def assert_same_tables(now, before):
    """In two JSON reports, whatever the order of tables with different names."""

    def tables(report):
        found = {}
        for table in report["tables"]:
            found.setdefault(f"{table['run']}/{table['name']}", []).append(table["rows"])
        return found

    assert now["runs"] == before["runs"]
    assert_as_before(tables(now), tables(before))


def table_figures(text):
    """The decimals of each row of a report's tables: in text, Markdown, LaTeX, HTML or CSV."""
    text = re.sub(r' data-label="[^"]*"', "", text)
    rows = re.findall(r"(?m)^.*(?:\S  +\d| \| | & |<td).*|^[\w-]+,\S.*", text)
    return Counter(filter(None, (tuple(re.findall(r"\d+\.\d+", row)) for row in rows)))


def current(store):
    return store.sql("from current_runs order by run")["run"].to_pylist()


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    return support.audio(tmp_path_factory)


@pytest.fixture(params=STATES)
def read(request, tmp_path_factory):
    """Opens a frozen store, and checks afterwards that nothing in its folder has changed."""
    seen = []

    def open_store(name):
        store = opened(name, request.param, tmp_path_factory)
        seen.append((store, files_of(store)))
        return store

    yield open_store
    for store, before in seen:
        assert files_of(store) == before
        assert format_of(store) == (1 if request.param == "in place" else relations.FORMAT)


@pytest.mark.parametrize("name", cases([*COPIES, "logged"], "study"))
def test_every_relation_has_the_same_columns_and_rows(read, name):
    before = dict(given()["stores"][name]["relations"])
    assert {each for each in before if not relations.packaged(each)} - {"notes", "busy"} == RETIRED
    for each in (*RETIRED, "store_info", "migrations"):
        del before[each]
    with read(name).db.read() as con:
        now = {
            each: questions.contents(con, each, [column for column, _ in old["columns"]])
            for each, old in before.items()
        }
    for each, added in NEW_COLUMNS.items():
        old = len(before[each]["columns"])
        assert [column for column, _ in now[each]["columns"][old:]] == added.split()
        del now[each]["columns"][old:]
    assert_same(now, before, 1e-6)


def test_every_query_of_the_manual(read):
    store, before = read("study"), given()["sql"]
    assert len(before) == 20
    assert all(before.values())
    assert_same({sql: rows(store, re.sub(r"limit \d+$", "", sql)) for sql in before}, before)


@pytest.mark.parametrize("name", cases(COPIES, "study"))
def test_the_runs_of_a_bare_report_have_the_same_figures(read, name):
    store, before = read(name), given()["stores"][name]
    assert current(store) == before["current"]
    assert_same_tables(questions.json_report(store, *before["bare"]["runs"]), before["bare"])


@pytest.mark.slow
def test_a_bare_report_repeats_no_run_that_was_made_with_the_defaults(read):
    assert_same_tables(questions.json_report(read("small")), given()["stores"]["small"]["bare"])


@pytest.mark.parametrize("run", cases(["phone", "normed", "back-ends"]))
def test_a_run_that_a_bare_report_leaves_out(read, run):
    before = given()["stores"]["study"]["reports"][run]
    assert_same_tables(questions.json_report(read("study"), run), before)


@pytest.mark.parametrize("format", cases(questions.FORMATS))
def test_each_format_of_report(read, format):
    now = questions.report(read("study"), *questions.HEADLINES, format=format, full=True)
    before = table_figures(given()["formats"][format])
    assert len(before) > 10
    assert before - table_figures(now) == Counter()


@pytest.mark.parametrize("name", cases(questions.READING, "info", "identify", "rule"))
def test_a_command_that_reads(read, audio, tmp_path, name):
    answer = questions.READING[name](read("study"), audio, tmp_path)
    if name == "korean":
        assert Counter() < table_figures(given()["reading"][name]) <= table_figures(answer)
    else:
        answer = plain(answer, tmp_path, audio, MADE_IN)
        if name.startswith(("identify", "verify", "rule")):
            answer = without_additions(answer, NEW_IN_RULES)
        if name.startswith("rule"):
            answer["evalstore_version"] = "0.1.0"
        assert_as_before(answer, given()["reading"][name], 1e-5)


@pytest.mark.parametrize("run", cases(["early", "early-pairs", "early-audit"], "early-pairs"))
def test_a_run_that_was_not_current_says_so_and_keeps_its_figures(read, run):
    before = given()["stores"]["study"]
    assert run not in before["current"]
    now = questions.json_report(read("study"), run)
    assert "was changed before its upgrade" in json.dumps(now["out_of_date"])
    assert_same_tables(now, before["reports"][run])


def test_runs_on_audio_that_was_replaced_are_out_of_date(read):
    assert given()["stores"]["replaced"]["current"] == ["audit", "pairs"]
    store = read("replaced")
    assert current(store) == []
    assert "corpus few has other audio" in " ".join(store.report("pairs").split())


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"run": "pairs", "no_embeddings": True}, {"anonymize": True}], ids=str
)
def test_an_export_is_of_the_new_format(read, tmp_path, options):
    copy = Store(read("small").export(tmp_path / "copy.duckdb", **options))
    before = given()["stores"]["small"]
    assert format_of(copy) == relations.FORMAT
    assert current(copy) == (["pairs"] if "run" in options else before["current"])
    assert_same(rows(copy, questions.FIGURES[1]), before["checked"][1])


@pytest.mark.slow
def test_an_export_to_parquet(read, tmp_path):
    store = read("small")
    folder = store.export(tmp_path / "tables", parquet=True)
    for table in ("segments", "probe_scores", "open_set_summary"):
        found = store.sql(f"from '{folder}/{table}.parquet'", allow=[folder])
        assert len(found) == given()["stores"]["small"]["relations"][table]["values"][0] > 0


@pytest.mark.parametrize("name", cases(questions.WRITING, "drop trials"))
def test_a_command_that_writes_upgrades_and_does_the_same(audio, tmp_path_factory, name):
    store, other = (opened(each, "in place", tmp_path_factory) for each in ("small", "theirs"))
    untouched = files_of(other)
    answer = questions.WRITING[name](store, audio, other)
    assert_same(plain([answer, questions.figures(store)]), given()["writing"][name])
    assert (format_of(store), files_of(other)) == (relations.FORMAT, untouched)
    assert list(files_of(store)) == [store.path]
    store.check()


@pytest.mark.slow
@pytest.mark.parametrize("states", [STATES, STATES[::-1]], ids=" takes ".join)
def test_a_merge_between_formats(tmp_path_factory, states):
    store = opened("small", states[0], tmp_path_factory)
    other = opened("theirs", states[1], tmp_path_factory)
    untouched = files_of(other)
    store.merge(other.path)
    assert_same(questions.figures(store), given()["writing"]["merge"][1])
    assert "both" in current(store)
    assert files_of(other) == untouched
    store.check()


@pytest.mark.parametrize("run", cases(questions.RUNS))
def test_evaluating_again_replaces_the_run_with_the_same_figures(tmp_path_factory, run):
    store, (method, options) = opened("study", "upgraded", tmp_path_factory), questions.RUNS[run]
    assert getattr(store, method)(name=run, **options) == run
    before = given()["stores"]["study"]
    assert_same(questions.figures(store), before["checked"], 1e-5)
    assert current(store) == before["current"]


@pytest.mark.slow
def test_dropping_a_run(tmp_path_factory):
    store = opened("small", "in place", tmp_path_factory)
    assert store.drop("run", "holdout") == ["holdout"]
    assert (current(store), len(store.sql("from probe_scores"))) == (["audit", "pairs"], 0)
    store.check()


def test_evaluating_again_with_no_name_replaces_the_equal_run(tmp_path_factory):
    store = opened("small", "in place", tmp_path_factory)
    assert store.evaluate_open_set(protocol="holdout", splits=1, enroll=4) == "holdout"
    assert store.evaluate_verification(resamples=100) == "pairs"
    assert store.audit() == "audit"
    assert_same(questions.figures(store), given()["stores"]["small"]["checked"], 1e-5)


@pytest.mark.slow
def test_an_upgraded_run_notices_a_later_change(tmp_path_factory):
    store = opened("small", "in place", tmp_path_factory)
    store.sql("update segments set language = 'c' where speaker = 'synthetic-61'", write=True)
    assert current(store) == []
