"""DER and JER against published figures and other implementations, and their report."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from report_support import HOSTILE
from scipy import stats
from statsmodels.stats.multitest import multipletests

from evalstore import Store
from evalstore.analytics.diarization.metrics import jaccard, score
from evalstore.errors import EvalstoreError
from evalstore.etl.diarization.turns import Turns
from evalstore.reports.wording import Wording

# DER, miss, false alarm and confusion, from the README of DOVER-Lap.
AMI = {
    "sys_vb": (21.50, 9.84, 2.06, 9.60),
    "sys_sc": (23.56, 11.48, 2.27, 9.81),
    "sys_rpn": (25.43, 9.49, 7.68, 8.25),
    "sys_doverlap": (19.86, 9.96, 2.16, 7.75),
}


def rows(store, sql):
    return store.sql(sql).to_pylist()


def add(store, name, *turns):
    """Each turn is (file, speaker, start, end)."""
    path = store.path.with_name(f"{len(name)}-{sum(name.encode())}.rttm")
    lines = (f"SPEAKER {f} 1 {a} {b - a} <NA> <NA> {who} <NA> <NA>\n" for f, who, a, b in turns)
    path.write_text("".join(lines), "utf-8")
    store.ingest(path, as_="rttm", name=name)


@pytest.fixture(scope="module")
def ami(shared_data, tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("ami") / "ami.duckdb")
    for name in ("ref", *AMI):
        path = shared_data / "diarization" / "ami-doverlap" / f"{name}.rttm.gz"
        store.ingest(path, as_="rttm", name=name)
    store.evaluate_diarization("ami", reference="ref", system=list(AMI))
    return store


def test_the_published_ami_figures(ami):
    parts = ("der", "miss", "false_alarm", "confusion")
    found = rows(ami, "from diarization_results")
    assert {r["system"]: tuple(round(100 * r[part], 2) for part in parts) for r in found} == AMI
    assert {round(row["speech_s"], 2) for row in found} == {33952.95}


@pytest.mark.parametrize(
    ("folder", "options", "published"),
    [
        ("vbx-es2005a", {"collar": 0.25, "skip_overlap": True}, {"der": "7.06", "jer": "29.99"}),
        ("speechbrain-es2014c", {"collar": 0.25, "skip_overlap": True}, {"der": "7.16923618"}),
        ("dscore", {}, {"der": "26.39309", "jer": "33.24631"}),
        ("dscore", {"uem": "u"}, {"der": "9.67"}),
    ],
)
def test_other_published_figures(store, shared_data, folder, options, published):
    data = shared_data / "diarization"
    for name in ("ref", "sys"):
        store.ingest(data / folder / f"{name}.rttm", as_="rttm", name=name)
    store.ingest(data / "dscore" / "spyder.uem", as_="uem", name="u")
    store.evaluate_diarization(reference="ref", system="sys", **options)
    [row] = rows(store, "from diarization_results")
    for metric, text in published.items():
        assert f"{100 * row[metric]:.{len(text.partition('.')[2])}f}" == text
    assert row["der_low"] is None


def spans(labels, least=0):
    turn = st.tuples(st.sampled_from(labels), st.integers(0, 400), st.integers(1, 120))
    return st.lists(turn, min_size=least, max_size=12).map(
        lambda found: [(who, at / 40, (at + length) / 40) for who, at, length in found]
    )


def annotation(turns):
    """One speaker's overlapping turns are joined first, which pyannote leaves to its caller."""
    joined = []
    for who, start, end in sorted(turns):
        if joined and joined[-1][0] == who and start < joined[-1][2]:
            joined[-1][2] = max(end, joined[-1][2])
        else:
            joined.append([who, start, end])
    result = Annotation()
    for track, (who, start, end) in enumerate(joined):
        result[Segment(start, end), track] = who
    return result


@settings(max_examples=400)
@given(
    spans("ABCD"),
    spans("wxyzA"),
    st.none() | spans([""], 1),
    st.sampled_from([0, 0.1, 0.25]),
    st.booleans(),
)
def test_der_agrees_with_pyannote(reference, system, uem, collar, skip_overlap):
    regions = Timeline([Segment(a, b) for _, a, b in uem or [("", 0, 20)]]).support()
    metric = DiarizationErrorRate(collar=2 * collar, skip_overlap=skip_overlap)
    theirs = metric(annotation(reference), annotation(system), uem=regions, detailed=True)
    ours = score(Turns.of(reference), Turns.of(system), uem and Turns.of(uem), collar, skip_overlap)
    parts = ("total", "missed detection", "false alarm", "confusion")
    assert (ours.speech_s, *ours.error_s) == pytest.approx([theirs[p] for p in parts], abs=1e-6)


@settings(max_examples=150)
@given(spans("ABC"), spans("wxyz"), st.none() | spans([""], 1))
def test_jer_is_the_best_of_all_pairings_of_frames(reference, system, uem):
    # A third of a frame away from any frame's start, so that rounding decides nothing.
    reference, system, uem = (
        turns and [(who, a + 0.003, b + 0.003) for who, a, b in turns]
        for turns in (reference, system, uem)
    )

    def frames(turns):
        found = {}
        for who, a, b in turns:
            found.setdefault(who, set()).update(range(int(a * 100) + 1, int(b * 100) + 1))
        return list(found.values())

    [scored] = frames(uem or [("", -1, 20)])
    truth, guess = ([f & scored for f in frames(t) if f & scored] for t in (reference, system))
    best = min(
        sum(1 - len(a & b) / len(a | b) for a, b in zip(truth, order, strict=True))
        for order in itertools.permutations(guess + [set()] * len(truth), len(truth))
    )
    errors, speakers = jaccard(Turns.of(reference), Turns.of(system), uem and Turns.of(uem))
    assert (len(errors), speakers) == (len(truth), len(guess))
    assert errors.sum() == pytest.approx(best)


def test_intervals_and_tests_agree_with_scipy(ami):
    times = {
        row["system"]: (np.array(row["errors"]), np.array(row["speech"]))
        for row in rows(
            ami,
            "select system, list(miss_s + false_alarm_s + confusion_s order by file_id) as errors, "
            "list(speech_s order by file_id) as speech from diarization_times group by system",
        )
    }

    def interval(errors, speech):
        weights, unseen = stats.dirichlet.rvs(np.ones(17), 50_000, random_state=1), speech.mean()
        total = weights @ [*speech, unseen]
        return (
            np.quantile(weights @ [*errors, 0] / total, 0.025),
            np.quantile(weights @ [*errors, unseen] / total, 0.975),
        )

    def exact(gaps):
        return (np.abs(signs @ gaps) >= abs(gaps.sum()) - 1e-6).mean()

    for row in rows(ami, "from diarization_results"):
        expected = interval(*times[row["system"]])
        assert (row["der_low"], row["der_high"]) == pytest.approx(expected, rel=0.03)
    pairs = rows(ami, "from diarization_comparisons where metric = 'der'")
    signs = np.array(list(itertools.product((1, -1), repeat=16)))
    assert len(pairs) == 6
    for row in pairs:
        (errors, speech), (others, _) = times[row["system"]], times[row["other"]]
        gaps = errors - others
        assert row["difference"] == pytest.approx(gaps.sum() / speech.sum())
        assert row["low"] < row["difference"] < row["high"]
        for end in ("low", "high"):
            assert exact(gaps - row[end] * speech) == pytest.approx(0.05, abs=0.005)
        assert (row["low"] <= 0 <= row["high"]) == (row["p_value"] > 0.05)
        assert row["p_value"] == pytest.approx(exact(gaps), rel=0.1, abs=0.002)
    corrected = multipletests([row["p_value"] for row in pairs], method="holm")[1]
    assert [row["p_holm"] for row in pairs] == pytest.approx(corrected)


def test_the_marked_errors_add_up_to_the_figures(ami):
    marked = rows(
        ami,
        "select system, replace(error, ' ', '_') as part, sum((end_s - start_s) * speakers) as s "
        "from diarization_errors group by all",
    )
    results = {row["system"]: row for row in rows(ami, "from diarization_results")}
    assert len(marked) == 12
    for row in marked:
        result = results[row["system"]]
        assert row["s"] == pytest.approx(result[row["part"]] * result["speech_s"])


def test_a_recording_that_the_system_lacks_is_all_missed(store):
    # m1  reference  A 0-------4 B 4---6         m2  reference  A 0----4
    #     system       x 1-----------5  y 7-8
    add(store, "ref", ("m1", "A", 0, 4), ("m1", "B", 4, 6), ("m2", "A", 0, 4))
    add(store, "sys", ("m1", "x", 1, 5), ("m1", "y", 7, 8), ("m3", "x", 0, 9))
    run = store.evaluate_diarization(reference="ref", system=["sys", "ref"])
    same, row = rows(store, "from diarization_results order by system")
    assert (same["der"], same["jer"]) == (0, 0)
    assert [row[key] for key in ("miss", "false_alarm", "confusion")] == [0.6, 0.1, 0.1]
    assert row["jer"] == pytest.approx((0.4 + 1 + 1) / 3)
    errors = "select error, start_s, end_s from diarization_errors where file_id = 'm1' order by 2"
    assert [tuple(row.values()) for row in rows(store, errors)] == [
        ("miss", 0, 1),
        ("confusion", 4, 5),
        ("miss", 5, 6),
        ("false alarm", 7, 8),
    ]
    partners = "select speaker, mapped_to from diarization_turns where rttm = 'sys' order by 1"
    assert [tuple(row.values()) for row in rows(store, partners)] == [("x", "A"), ("y", None)]
    text = " ".join(store.report(run).split())
    assert "counted as all missed: 1 recording (m2)" in text
    assert "not scored: 1 recording (m3)" in text
    assert "too few recordings to compare" in text


def test_a_run_keeps_its_figures_and_says_when_its_turns_have_changed(store):
    add(store, "ref", ("m1", "A", 0, 4))
    add(store, "sys", ("m1", "x", 0, 3))
    run = store.evaluate_diarization(reference="ref", system="sys")
    assert store.evaluate_diarization(reference="ref", system="sys") == run
    assert rows(store, "from current_diarization_runs") == [{"run": run}]

    add(store, "sys", ("m1", "x", 0, 2))
    assert rows(store, "from current_diarization_runs") == []
    text = " ".join(store.report(run).split())
    assert "DER of 25.00%" in text
    assert "out of date: RTTM set sys has other content" in text
    assert store.evaluate_diarization(reference="ref", system="sys") == f"{run}-2"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"system": "none"}, "no RTTM set named 'none'. The store has: other, ref"),
        ({"system": "other"}, r"No recording of the system 'other' \(m1.wav\)"),
        ({"system": []}, "the list is empty"),
        ({"uem": "ref"}, "no UEM set named"),
        ({"collar": -1}, "from 0 to 10"),
        ({"collar": 250}, "from 0 to 10"),
        ({"collar": float("nan")}, "from 0 to 10"),
        ({"collar": 3}, "No reference speech is left"),
    ],
)
def test_a_bad_request_makes_no_run(store, options, cause):
    add(store, "ref", ("m1", "A", 0, 4))
    add(store, "other", ("m1.wav", "A", 0, 4))
    with pytest.raises(EvalstoreError, match=cause):
        store.evaluate_diarization(**{"reference": "ref", "system": "ref"} | options)
    assert rows(store, "from runs") == []


def test_the_command_takes_several_systems(store, cli):
    for name in ("ref", "a", "b", "c"):
        add(store, name, ("m1", "A", 0, 4))
    words = "evaluate diarization --reference ref --system a b --system c --collar 0.25 --name r"
    assert cli(*words.split()).stdout == "r\n"
    found = rows(store, "select system, speech_s from diarization_results order by system")
    assert found == [{"system": name, "speech_s": 3.5} for name in "abc"]


def test_the_report_gives_the_settings_the_verdict_and_timelines(ami, monkeypatch):
    text = " ".join(ami.report("ami").split())
    assert (
        "sys_doverlap has a DER of 19.86% against ref, with a collar of 0 s on each side, "
        "overlap scored." in text
    )
    assert "Shown to be worse: sys_rpn, sys_sc, sys_vb." in text
    tables = {t["name"]: t["rows"] for t in json.loads(ami.report("ami", format="json"))["tables"]}
    assert len(tables["recordings"]) == 64

    words, translate = set(), Wording.translate
    monkeypatch.setattr(Wording, "translate", lambda w, t: words.add(t) or translate(w, t))
    page = ami.report("ami", format="html", language="ko")
    assert page.count("sys_vb ×<") == 3
    assert {"miss", "false alarm", "confusion", "reference", "scored"} <= words
    assert all(
        translate(Wording("ko"), word) != word
        for word in words
        if word.islower() and "{" not in word and len(word) > 1
    )


def test_names_stay_text_in_a_page(store):
    names = [name.replace(" ", "_") for name in HOSTILE]
    turns = [(names[0], name, at, at + 1) for at, name in enumerate(names)]
    add(store, "<b>ref</b> $run", *turns)
    add(store, "it's $file_id", *turns[1:])
    run = store.evaluate_diarization(reference="<b>ref</b> $run", system="it's $file_id")
    page = store.report(run, format="html")
    assert "<script>alert" not in page
    assert "<b>" not in page
    assert "&lt;b&gt;ref&lt;/b&gt; $run: =1+1" in page
