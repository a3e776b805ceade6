"""Galleries under leave-one-out runs: the run's own decisions, and a threshold for each size."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import generated
import numpy as np
import pyarrow as pa
import pytest
import report_support
from embed_support import rows

from evalstore import Store
from evalstore.analytics.galleries.choice import Choice
from evalstore.analytics.galleries.matching import Matcher, matcher
from evalstore.errors import EvalstoreError
from evalstore.etl import voices
from evalstore.etl.audio import read_spans
from evalstore.schema.rows import insert

RATE, DIM, NOISE = 16000, 6, 0.5
RULES = ("combined", "strict")
RUNS = {
    "plain": {"seconds": 2},
    "long": {"seconds": 1, "enroll_seconds": 2},
    "whole": {"seconds": "whole", "enroll": 1},
    "from-whole": {"seconds": 2, "enroll_seconds": "whole", "enroll": 1},
}


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voices")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(voices, "SESSION_SECONDS", {"day1": 8, "day2": 8})
        voices.write_corpus(folder / "voices", speakers=8)
    store = Store(folder / "store.duckdb")
    store.ingest(folder / "voices")
    store.embed("ltas", seconds=[1, 2], probes=4, costs="never")
    store.embed("ltas", seconds="whole", enroll=1, probes=1, costs="never")
    return store


@pytest.fixture
def spoken(embedded, store):
    shutil.copy(embedded.path, store.path)
    return store


def audio_of(store, role):
    """By speaker, the run's windows: their ids and their audio."""
    found = {}
    for speaker, key, path, start_s, length in rows(
        store,
        "select r.speaker, window_id, path, start_s, w.seconds from run_windows as r "
        f"join windows as w using (window_id) where run = 'run' and role = '{role}' "
        "order by position",
    ):
        [samples] = read_spans(Path(path), [(start_s, length)])
        found.setdefault(speaker, {})[key] = (samples, RATE)
    return found


def enrol_as_in_run(store):
    for speaker, clips in audio_of(store, "enroll").items():
        store.enroll(speaker, *clips.values())


def decisions(store):
    found = store.sql(
        "select rule, window_id, enrolled, accepted, identified, match, t.score, t.lead, "
        "threshold, rule_value(rule, t.score, t.lead) as value from decisions "
        "join top_matches as t using (run, model, seconds, n_enroll, split, window_id, enrolled) "
        "where run = 'run' and n_enroll = (select max(n_enroll) from run_cells where run = 'run')"
    ).to_pylist()
    return {(row["rule"], row["window_id"], row["enrolled"]): row for row in found}


def searches(found):
    """Each speaker as known, then as a stranger: turned around, so the gallery keeps its size."""
    held = found.centroids
    whole = held.factors
    for speaker in held.names:
        for known in (True, False):
            turned = (np.array(held.names) == speaker) & (not known)
            held.factors = np.where(turned[:, None], -whole, whole)
            held._single = held.factors.astype(np.float32)
            yield speaker, known


@pytest.mark.parametrize("options", RUNS.values(), ids=RUNS)
def test_identify_repeats_the_runs_decisions_with_no_length_typed(spoken, options):
    spoken.evaluate_open_set("run", far="20%", **options)
    enrol_as_in_run(spoken)
    expected, probes = decisions(spoken), audio_of(spoken, "probe")
    assert {row["accepted"] for row in expected.values()} == {True, False}

    for rule, asked in (("combined", None), ("strict", "strict")):
        kept, _ = spoken._loaded.to_match(Choice(rule=asked), None, None)
        for speaker, known in searches(kept):
            answers = spoken.identify(*probes[speaker].values(), rule=asked).to_pylist()
            for key, answer in zip(probes[speaker], answers, strict=True):
                row = expected.pop((rule, key, known))
                assert answer["speaker"] == (row["match"] if row["accepted"] else None)
                for name in ("match", "score", "lead", "value", "threshold"):
                    assert answer[name] == row[name]
    assert not expected


def test_the_default_run_and_length_and_a_gallery_that_does_not_fit(spoken, caplog):
    [(path,)] = rows(spoken, "select min(path) from segments")
    spoken.evaluate_open_set("both", seconds=[1, 2])
    spoken.enroll("Ann", path, gallery="short")
    assert "With --seconds, run both also has 2 s" in caplog.text
    spoken.evaluate_open_set("long", seconds=[1, 2], enroll_seconds=2)
    spoken.evaluate_open_set("split", seconds=2, splits=1)
    with pytest.raises(EvalstoreError, match=r"long at 2 s; both at 1 s, 2 s.*--run or --seconds"):
        spoken.enroll("Ann", path, gallery="new")
    spoken.enroll("Ann", path, gallery="new", run="long")
    assert rows(spoken, "select gallery, seconds from galleries order by all") == [
        ("new", 2),
        ("short", 1),
    ]

    def follows(**options):
        [answer] = spoken.identify(path, **options).to_pylist()
        return answer["run"], answer["rule"], answer.get("seconds")

    assert follows(gallery="new") == ("long", "combined", 1)
    assert follows(gallery="new", seconds=2) == ("long", "combined", 2)
    assert follows(gallery="short") == ("both", "combined", 1)
    assert follows(gallery="new", run="split") == ("split", "strict", None)
    for call in (spoken.identify, lambda *audio, **o: spoken.enroll("Bob", *audio, **o)):
        with pytest.raises(EvalstoreError, match="enrols at 1 s, and run long has rules for 2 s"):
            call(path, gallery="short", run="long")
    with pytest.raises(EvalstoreError, match="no rule for probes of 4 s"):
        follows(gallery="new", run="long", seconds=4)
    rule = spoken.rule(gallery="new")
    assert (rule["run"], rule["seconds"], rule["enroll_seconds"]) == ("long", 1, 2)


def test_named_diarization_takes_the_rule_and_probe_length_of_identify(spoken, cli, monkeypatch):
    spoken.evaluate_open_set("run", **RUNS["long"])
    enrol_as_in_run(spoken)
    [(speaker, path)] = rows(
        spoken, "select speaker, path from segments where session = 'day2' order by all limit 1"
    )
    labels = spoken.path.with_name("ref.rttm")
    labels.write_text(f"SPEAKER {Path(path).stem} 1 0 8 <NA> <NA> somebody <NA> <NA>\n")
    spoken.ingest(labels, as_="rttm", name="ref")
    heard, identify = [], Matcher.identify
    monkeypatch.setattr(
        Matcher, "identify", lambda self, raw: heard.append(len(raw)) or identify(self, raw)
    )
    result = spoken.diarize(path, speech="ref", speakers=1, far="10%")
    assert (result.turns["speaker"].to_pylist(), heard) == ([speaker], [8])
    [(settings,)] = rows(spoken, f"select settings from rttms where rttm = '{result.name}'")
    [answer] = spoken.identify(path, far=0.1).to_pylist()
    assert json.loads(settings)["rule"] == "combined of run run"
    assert json.loads(settings)["rule_threshold"] == answer["threshold"]
    assert "more speakers" in cli("diarize", path, "--promised", ok=False).stderr

    assert "target FAR of 10%: score + lead must reach" in cli("identify", path, "--far=10%").stdout
    assert "gallery of 1 and" in cli("verify", speaker, path).stdout
    printed = json.loads(cli("rule", "--gallery=default", "--far=10%").stdout)
    assert printed["threshold"] == {"score_plus_lead": answer["threshold"]}


def enrol_vectors(store, speakers, vectors):
    """A gallery with four of the vectors for each speaker, in place of any other."""
    constants = {"gallery": "g", "model": "m", "clip": "", "clip_no": 1, "start_s": 0}
    table = [
        constants | {"speaker": speaker, "place": i % 4 + 1, "vector": vector, "samples_sha256": ""}
        for i, (speaker, vector) in enumerate(zip(np.repeat(speakers, 4), vectors, strict=True))
    ]
    with store.db.write() as con:
        con.execute("delete from enrolments; delete from galleries")
        con.execute(
            "insert into galleries select 'g', model, 2, fingerprint, null, null, '', '', "
            "range(dim) from models"
        )
        insert(con, "enrolments", pa.Table.from_pylist(table))


def matching(store, **options):
    with store.db.read() as con:
        return matcher(con, Choice(**options))


def test_a_tie_has_the_runs_value_and_is_nobody(store):
    generated.add_corpus(store, 12)
    windows = generated.planned(store)
    vectors = generated.voices(windows, NOISE, dim=DIM).astype(np.float32)
    enrols, number = windows["role"] == "enroll", windows["number"]
    vectors[enrols & (number < 3)] = np.tile(vectors[enrols & (number == 0)], (3, 1))
    generated.add_model(store, "m", windows, vectors)
    store.evaluate_open_set("run", far="20%", enroll=4)
    enrol_vectors(store, windows["speaker"][enrols][::4], vectors[enrols])
    expected, ties = decisions(store), set()
    for rule in RULES:
        found = matching(store, rule=rule)
        for speaker, known in searches(found):
            own = ~enrols & (windows["speaker"] == speaker)
            matches = found.identify(vectors[own])
            for key, match in zip(windows["window_id"][own], matches, strict=True):
                row = expected[rule, key, known]
                assert (match.value, match.lead) == (row["value"], row["lead"])
                assert (match.reason != "below the threshold") == row["accepted"]
                assert (match.speaker == speaker) == row["identified"]
                assert (match.reason == "a tie") == (row["accepted"] and row["lead"] == 0)
                ties |= {known} if match.reason == "a tie" else set()
    assert ties == {True, False}


@pytest.mark.parametrize("backend", ["cosine", "plda", "as-norm"])
def test_ties_leave_the_runs_dir_as_deployed_and_its_errors_no_lower(store, backend):
    generated.add_corpus(store, 13)
    generated.add_corpus(store, [f"t{i}" for i in range(30)], name="cohort")
    windows = generated.planned(store)
    vectors = generated.voices(windows, NOISE, dim=DIM).astype(np.float32)
    tested, number = windows["corpus"] == "generated", windows["number"]
    enrols = tested & (windows["role"] == "enroll")
    vectors[enrols & (number % 6 == 0)] = np.tile(vectors[enrols & (number == 0)], (3, 1))
    generated.add_model(store, "m", windows, vectors)
    top_n = 9 if backend == "as-norm" else None
    store.evaluate_open_set(
        "run", corpus="generated", far="20%", enroll=4, backend=backend, top_n=top_n
    )
    enrol_vectors(store, windows["speaker"][enrols][::4], vectors[enrols])
    probes = tested & ~enrols
    found = matching(store, rule="strict", backend=backend)
    # The probe that set the threshold lies just under it, and rounding may lift it over.
    found.rule = replace(found.rule, threshold=found.rule.threshold + 1e-5)
    matches = found.identify(vectors[probes])
    named = np.array([match.speaker for match in matches])
    right = named == windows["speaker"][probes]
    [(identified, misnamed)] = rows(
        store,
        "select identified, misidentified from open_set_results where rule = 'strict' "
        f"and model = '{'m' if backend == 'cosine' else f'm+{backend}'}'",
    )
    ties = sum(match.reason == "a tie" for match in matches)
    assert ties > 0
    assert (right.sum(), np.count_nonzero(named[~right])) == (identified, misnamed - ties)


def test_the_default_threshold_is_the_one_that_the_report_gives(store):
    generated.fill(store, 60, {"m": 1.2})
    store.evaluate_open_set("run", enroll=4, far=0.1)

    def told_and_deployed():
        told = json.loads(store.report("run", format="json"))["verdicts"]["run"]
        assert store.rule("run")["threshold"] == {"score_plus_lead": told["threshold"]}
        return told["threshold"], told["ready"], store.rule("run")["promised"]

    average, *flags = told_and_deployed()
    assert flags == [False, False]
    report_support.add_costs(store)
    store.sql("update models set licence = 'MIT'; update corpora set synthetic = false", write=True)
    promised, *flags = told_and_deployed()
    assert (promised > average, flags) == (True, [True, True])
    assert store.rule(promised=False)["threshold"] == {"score_plus_lead": average}
    enrol_vectors(store, [f"p{i}" for i in range(60)], np.random.default_rng(0).random((240, 32)))
    assert matching(store).rule.threshold == promised
    beyond = store.rule(gallery_size=61)
    assert not beyond["promised"]
    assert "only on average" in beyond["notes"][0]
    store.sql("update segments set session = 'other' where speaker = 's0000'", write=True)
    assert told_and_deployed() == (promised, False, True)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("simulated") / "store.duckdb")
    generated.fill(store, 150, {"m": NOISE}, dim=DIM)
    store.evaluate_open_set("run", far="5%", enroll=[1, 4])
    return store


def people(random, count, windows):
    """Fresh speakers of the simulated kind."""
    spread = NOISE * random.lognormal(0, 0.2, (count, 1, 1))
    noise = spread * random.normal(size=(count, windows, DIM))
    return random.normal(size=(count, 1, DIM)) + noise


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def values(centroids, probes):
    """Score plus lead, as the JSON says in words."""
    scores = np.sort(unit(probes) @ centroids.T)
    return scores[:, -1] if len(centroids) == 1 else 2 * scores[:, -1] - scores[:, -2]


@pytest.mark.parametrize("size", [1, 2, 4, 12, 20])
def test_each_size_gets_the_threshold_that_holds_its_far(simulated, store, size):
    random = np.random.default_rng(size)
    own, whole, promised = (
        simulated.rule(**options)
        for options in ({"gallery_size": size}, {}, {"gallery_size": size, "promised": True})
    )
    seen = np.concatenate(
        [
            values(unit(unit(people(random, size, 4)).mean(axis=1)), people(random, 100, 1)[:, 0])
            for _ in range(300)
        ]
    )
    far, naive, safe = (
        np.mean(seen >= rule["threshold"]["score_plus_lead"]) for rule in (own, whole, promised)
    )
    assert 0.04 < far < min(0.06, own["far_high"])
    assert not 0.025 < naive < 0.1
    assert safe < promised["far_high"] <= 0.05

    shutil.copy(simulated.path, store.path)
    enrolled, strangers = people(random, size, 4), people(random, 500, 1)[:, 0]
    enrol_vectors(store, [f"p{i}" for i in range(size)], enrolled.reshape(-1, DIM))
    outside = values(unit(unit(enrolled).mean(axis=1)), strangers)
    named = [match.speaker is not None for match in matching(store).identify(strangers)]
    assert any(named)
    assert named == list(outside >= own["threshold"]["score_plus_lead"])


def test_verify_lets_in_the_target_share_of_false_claims_whoever_else_is_enrolled(simulated, store):
    shutil.copy(simulated.path, store.path)
    random, names = np.random.default_rng(0), [f"p{i}" for i in range(40)]
    enrol_vectors(store, names, people(random, 40, 4).reshape(-1, DIM))
    found = matching(store, verifying=True)
    claims = [match for name in names for match in found.verify(name, people(random, 200, 1)[:, 0])]
    assert 0.04 < np.mean([match.speaker is not None for match in claims]) < 0.06
    alone = store.rule(gallery_size=1)["threshold"]["score_plus_lead"]
    assert all((match.speaker is not None) == (match.score >= alone) for match in claims)


def test_rates_between_two_sizes_are_the_worse_and_beyond_the_data_are_marked(simulated):
    small, between, large = (simulated.rule(rule="strict", gallery_size=n) for n in (20, 25, 30))
    assert small["threshold"] < between["threshold"] < large["threshold"]
    assert between["dir"] == min(small["dir"], large["dir"])
    assert between["far_high"] == max(small["far_high"], large["far_high"])
    assert (between["extrapolated"], between["supported"]) == (False, True)
    assert [(simulated.rule(rule="strict", far="1%")["threshold"],)] == rows(
        simulated,
        "select threshold from operating_points "
        "where rule = 'strict' and gallery_size = 150 and target_far = 0.01 and not promised",
    )
    beyond, rare = simulated.rule(gallery_size=151), simulated.rule(far="0.1%")
    assert (beyond["far"], beyond["extrapolated"], rare["supported"]) == (None, True, False)
    assert "extrapolated" in beyond["notes"][0]
    assert "too few speakers" in rare["notes"][0]
    assert simulated.rule(gallery_size=15_000)["extrapolated"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gallery_size": 15_001}, "threshold for at most 15,000"),
        ({"far": "2%"}, "Choose one of: 0.1%, 0.3%, 1%, 5%, 10%"),
        ({"far": "1%", "enroll": 1}, "with --enroll 1. Choose one of: 5%,"),
        # With no stranger accepted, a limit of 1% takes 300 of them.
        ({"far": "1%", "promised": True}, "at least 150 more speakers"),
        ({"gallery_size": 170, "promised": True}, "at least 20 more speakers"),
        ({"rule": "grid"}, "Choose with --rule: combined, strict"),
    ],
)
def test_what_the_run_cannot_give_is_refused(simulated, options, message):
    with pytest.raises(EvalstoreError, match=message):
        simulated.rule(**options)


def test_code_for_a_bare_score_cannot_take_a_combined_threshold(simulated):
    def accepts(rule):
        return rule["threshold"] <= 0.99 and rule["margin"] <= 0.5

    assert accepts(simulated.rule("run", rule="strict"))
    with pytest.raises(TypeError):
        accepts(simulated.rule("run"))


def test_a_run_with_a_back_end_deploys_the_cosine_of_its_verdict_by_default(store):
    generated.add_corpus(store, 12)
    generated.add_corpus(store, [f"t{i}" for i in range(12)], name="cohort")
    windows = generated.planned(store)
    generated.add_model(store, "m", windows, generated.voices(windows, NOISE, dim=DIM))
    options = {"corpus": "generated", "enroll": 4}
    store.evaluate_open_set("cosine", **options)
    store.evaluate_open_set("paired", backend="s-norm", train="cohort", **options)
    assert store.rule() | {"run": "", "notes": []} == store.rule("cosine") | {
        "run": "",
        "notes": [],
    }
    assert store.rule()["run"] == "paired"
    store.evaluate_open_set("newer", **options | {"enroll": 2})
    assert (store.rule()["run"], store.rule(backend="snorm")["run"]) == ("newer", "paired")
    for size in (1, 5, 100):
        sql = (
            "select threshold from operating_points where model = 'm+s-norm' and rule = 'strict' "
            f"and target_far = 0.01 and gallery_size = {size}"
        )
        rule = store.rule(backend="s-norm", rule="strict", gallery_size=size)
        assert [(rule["threshold"]["score"],)] == rows(store, sql)
