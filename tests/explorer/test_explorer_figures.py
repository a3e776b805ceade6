"""The pages' figures and errors are those of the store's tables and views."""

import math
from collections import Counter

import numpy as np
import pytest

from evalstore.explorer.formatting import percent

ERRORS = "open-set/errors"
CELL = ("run", "model", "seconds", "n_enroll", "rule")


def rows(visitor, sql, *values):
    found = visitor.store.sql(sql, values).to_pylist()
    assert found, sql
    return found


def cell(row, *more):
    return {key: row[key] for key in (*CELL, *more)}


def test_each_protocols_rates_and_errors_are_the_stored_ones(vectors):
    for r in rows(vectors, "from open_set_results where model = 'weak'"):
        page = vectors.get(ERRORS, **cell(r, "split"))
        assert f"{r['identified']} of {r['known_probes']} known" in page.text
        assert f"{r['false_accepts']} of {r['unknown_probes']} strangers" in page.text
        assert page["misnamed"] == percent(r["misidentification"])
        assert page.total == r["known_probes"] - r["identified"] + r["false_accepts"]


def test_paging_through_each_kind_gives_the_errors_view(vectors):
    at = {"run": "leave-one-out", "model": "weak", "rule": "combined"}
    sql = "from errors where run = ? and model = ? and rule = ?"
    stored = rows(vectors, sql, *at.values())
    shown = []
    for kind in ("false accept", "rejected", "wrong name", "failed"):
        page = vectors.get(ERRORS, kind=kind, **at)
        shown += page.rows("errors")
        while following := [to for to, text in page.links() if text == "Next"]:
            page = vectors.get(following[0])
            shown += page.rows("errors")
    assert max(Counter(row["error"] for row in stored).values()) > 50
    expected = [[row["error"], row["speaker"], row["taken_for"] or ""] for row in stored]
    assert sorted(row[:3] for row in shown) == sorted(expected)
    speaker = stored[0]["speaker"]
    theirs = sum(row["speaker"] == speaker for row in stored)
    assert vectors.get(ERRORS, speaker=speaker, **at).total == theirs


@pytest.mark.parametrize("run", ["leave-one-out", "smaller", "holdout", "pilot"])
def test_every_figure_leads_to_a_page_that_has_it(vectors, run):
    links = vectors.get("run", run=run).links("kind=")
    figures = [(to, text) for to, text in links if text.endswith("%")]
    assert len(figures) >= 2
    for to, text in figures:
        page = vectors.get(to)
        if run == "smaller" and "size=" in to:
            assert "For a gallery of 10," in page["stored"]
            assert "at hand, with 40 enrolled" in page.text
            assert text in page["stored"], to
        else:
            tile = "far-now" if "false" in to else "misnamed" if "wrong" in to else "dir"
            assert page[tile] == text, to


def test_a_target_far_gives_the_stored_operating_point(vectors):
    sql = "from operating_points where run = 'leave-one-out' and model = 'weak' and not promised"
    for p in rows(vectors, f"{sql} and gallery_size = 40"):
        page = vectors.get(ERRORS, far=p["target_far"], **cell(p))
        assert (page["dir"], page["far-now"]) == (percent(p["dir"]), percent(p["far"]))
        assert f"'{p['threshold']!r}'::double" in page.queries()[-2]
    for p in rows(vectors, f"{sql} and gallery_size in (5, 200) and target_far = 0.05"):
        page = vectors.get(ERRORS, size=p["gallery_size"], **cell(p))
        verb = "predicts" if p["extrapolated"] else "measured"
        assert f"{verb} DIR {percent(p['dir'])}" in page["stored"]
        by_hand = vectors.get(ERRORS, threshold=p["threshold"], **cell(p))
        assert page.rows("errors") == by_hand.rows("errors")
    assert "stored nothing" in vectors.get(ERRORS, far=0.02, size=5, **cell(p))["stored"]


@pytest.mark.parametrize(("run", "rule"), [("holdout", "strict"), ("large-gallery", "same-set")])
def test_with_splits_another_target_is_chosen_as_the_run_would(vectors, run, rule):
    sql = "from open_set_results where run = ? and rule = ? and model = 'good' and split = 0"
    [r] = rows(vectors, sql, run, rule)
    near = vectors.get(ERRORS, far=0.050001, **cell(r))
    assert any("The lowest threshold" in query for query in near.queries())
    assert f"'{r['threshold']!r}'::double" in near.queries()[-2]


def test_a_threshold_by_hand_is_counted_as_numpy_counts_it(vectors):
    at = {"run": "leave-one-out", "model": "good", "rule": "combined"}
    found = vectors.store.sql("from top_matches where run = 'leave-one-out' and model = 'good'")
    known, correct = (np.array(found[name].to_pylist()) for name in ("enrolled", "correct"))
    value = found["score"].to_numpy() + found["lead"].to_numpy()
    for threshold in (0.3, float(np.sort(value)[500]), math.inf):
        page, passed = vectors.get(ERRORS, threshold=threshold, **at), value >= threshold
        assert page["dir"] == percent((passed & correct)[known].mean())
        assert page["far-now"] == percent(passed[~known].mean())


def test_a_threshold_that_is_copied_from_a_page_accepts_no_more_than_the_rule(vectors):
    sql = "from open_set_summary where run = 'leave-one-out'"
    for r in rows(vectors, sql):
        shown = {row[0]: row[5] for row in vectors.get("run", **cell(r)).rows("models")}
        assert 0 <= float(shown[r["model"]]) - r["threshold"] <= 1e-6
    vectors.get(ERRORS, threshold=1e30, **cell(r))


def test_a_rare_error_is_never_shown_as_none():
    shown = [percent(rate) for rate in (0, 1e-6, 0.0123, 0.5, 1 - 1e-6, 1.5)]
    assert shown == ["0.0%", "0.0001%", "1.23%", "50.0%", "99.9999%", "150.0%"]


def test_disagreements_are_the_difference_of_two_models_errors(vectors):
    sql = "select window_id, error = 'false accept' as stranger from errors "
    sql += "where run = 'holdout' and rule = 'grid' and split = 0 and model = ?"
    good, weak = ({tuple(r.values()) for r in rows(vectors, sql, m)} for m in ("good", "weak"))
    failed = {(r["window_id"], True) for r in rows(vectors, "from embedding_failures")}
    page = vectors.get("open-set/disagree", run="holdout", rule="grid", model="good", other="weak")
    counts = len(weak - good), len(good - weak - failed)
    assert (int(page["only-first"]), int(page["only-other"])) == counts
    assert page.total == sum(counts)


def test_trial_errors_are_those_of_the_stored_thresholds_and_groups(voices):
    for r in rows(voices, "from verification_results"):
        at = {"run": r["run"], "system": r["system"]}
        assert voices.get("trials/errors", far=r["target_far"], **at)["frr"] == percent(r["frr"])
        sql = "from trial_scores where run = ? and system = ? and target <> (score >= ?)"
        wrong = rows(voices, sql, *at.values(), r["eer_threshold"])
        assert voices.get("trials/errors", **at).total == len(wrong)
    groups = rows(voices, "from verification_slices where system = 'mfcc'")
    assert "(mixed)" in [g["value"] for g in groups]
    for g in groups:
        page = voices.get(
            "trials/errors", run=g["run"], system="mfcc", group=f"{g['slice']}={g['value']}"
        )
        assert (page["frr"], page["far-now"]) == (percent(g["miss"]), percent(g["false_match"]))


def test_trial_disagreements(voices):
    sql = "select trial_no from trial_scores join verification_results using (run, system) "
    sql += "where system = ? and target <> (score >= eer_threshold)"
    one, other = ({r["trial_no"] for r in rows(voices, sql, name)} for name in ("mfcc", "ltas"))
    page = voices.get("trials/disagree", run="pairs", system="mfcc")
    assert (int(page["only-first"]), page.total) == (len(other - one), len(one ^ other))


def test_diarization_errors_add_up_to_der(voices):
    [r] = rows(voices, "from diarization_results where system = 'as-1'")
    page = voices.get("diarization/errors", run="talk", system="as-1")
    assert page["der"] == percent(r["der"])
    seconds = sum(float(row[-1].removesuffix(" s")) for row in page.rows("errors"))
    assert seconds == pytest.approx(r["der"] * r["speech_s"], abs=0.05)
    page = voices.get("diarization/errors", run="talk", system="as-1", kind="confusion")
    assert {row[0] for row in page.rows("errors")} == {"confusion"}
    sql = "from diarization_errors where system = ?"
    theirs = voices.store.sql(sql, ["as-2"]).to_pylist()
    alone = [
        e
        for e in rows(voices, sql, "as-1")
        if not any(t["start_s"] < e["end_s"] and t["end_s"] > e["start_s"] for t in theirs)
    ]
    page = voices.get("diarization/errors", run="talk", system="as-1", other="as-2")
    assert page.total == len(alone)


def test_the_sql_that_pages_show_runs_as_it_stands(voices):
    queries = {query for page in voices.crawl() for query in page.queries()}
    assert len({query.partition("\n")[0] for query in queries}) > 30
    for query in {query.partition("\n")[0]: query for query in sorted(queries)}.values():
        voices.store.sql(query)
    page = voices.get(ERRORS, run="leave-one-out", far=0.1)
    again = voices.store.sql(page.queries()[-2]).to_pylist()
    assert [[r["error"], r["speaker"]] for r in again] == [r[:2] for r in page.rows("errors")]
