"""Every back end and kind of run, deployed: against the run's scores, and an outside service."""

import json
import re
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import outside_service as service
import pytest
from calibration import deploy
from embed_support import rows
from sharing_support import uncompressed

from evalstore import Store
from evalstore.errors import EvalstoreError
from evalstore.etl import voices
from evalstore.etl.audio import read_spans

BACKENDS = ("cosine", "plda", "s-norm", "as-norm")
TESTED = [f"s{n:02}" for n in range(1, 10)]
CELL = {"corpus": "calls", "models": "ltas", "enroll": 2, "far": "10%"}
PAIRS = {"trials": "pairs", "far": "10%", "resamples": 100}
# The run and the recipe differ where the run computes in float32.
CLOSE = {"rel": 1e-4, "abs": 1e-4}


def fitting(*names):
    return {"train": "others" if set(names) - {"cosine"} else None} | (
        {"top_n": 5} if "as-norm" in names else {}
    )


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Segments of 2 s, so that a whole utterance is also an open-set run's window."""
    folder = tmp_path_factory.mktemp("deploying")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(voices, "SESSION_SECONDS", {"day1": 4, "day2": 8})
        voices.write_corpus(folder, speakers=18)
    store = Store(folder / "store.duckdb")
    for corpus, numbers in (("calls", range(1, 10)), ("others", range(10, 19))):
        lines = [
            f"s{n:02}_{day}_{at},synthetic-{n:02}/day{day}/speech.flac,s{n:02},{day},{at},{at + 2}"
            for n in numbers
            for day in (1, 2)
            for at in range(0, 4 * day, 2)
        ]
        (folder / corpus).write_text("\n".join(["id,path,speaker,session,start,end", *lines]))
        store.ingest(shutil.move(folder / corpus, folder / f"{corpus}.csv"), name=corpus)
    store.embed("ltas", "mfcc", seconds=2, enroll=2, probes=4, costs="never")

    trials = [(a, f"{b}_2_{at}") for a, b, at in product(TESTED, TESTED, (0, 2, 4, 6))]
    labels = [f"{a} {b} {'target' if a in b else 'nontarget'}" for a, b in trials]
    (folder / "pairs.txt").write_text("\n".join(labels))
    (folder / "spk2utt").write_text("\n".join(f"{a} {a}_1_0 {a}_1_2" for a in TESTED))
    store.ingest(folder / "pairs.txt", as_="trials", name="pairs", enrolments=folder / "spk2utt")
    store.embed("ltas", "mfcc", trials="pairs", costs="never")
    noise = np.random.default_rng(0).normal(size=len(trials))
    lines = [f"{a} {b} {n + 2 * (a in b)}" for (a, b), n in zip(trials, noise, strict=True)]
    (folder / "theirs.txt").write_text("\n".join(lines))
    store.ingest(folder / "theirs.txt", as_="scores", name="theirs", trials="pairs")

    for name in BACKENDS:
        store.evaluate_open_set(name, splits=1, backend=name, **CELL, **fitting(name))
    (own := folder / "own.toml").write_text(
        'extends = "clean"\nrules = ["fixed", "same-set"]\nraw_centroids = true'
    )
    store.evaluate_open_set("clean", protocol=str(own), known=6, unknown=3, probes=4, **CELL)
    store.evaluate_open_set("all", backend=BACKENDS[1:], **CELL, **fitting(*BACKENDS))
    both = {"calibrate": True, "fuse": True}
    store.evaluate_verification("imported", system=["theirs", "ltas"], **both, **PAIRS)
    store.evaluate_verification(
        "pairs", system=["ltas", "mfcc"], backends=BACKENDS, **both, **PAIRS, **fitting(*BACKENDS)
    )

    clips = audio(store)
    for gallery, run in (("everybody", "all"), ("dealt", "cosine"), ("six", "clean")):
        for name, segments in rows(
            store,
            "select r.speaker, list(segment order by position) from run_windows as r "
            "join run_speakers using (run, speaker_no) join windows using (window_id) "
            f"where run = '{run}' and split = 0 and role = 'enroll' and enrolled group by all",
        ):
            store.enroll(name, *map(clips.get, segments), model="ltas", gallery=gallery, run=run)
    for model, name in product(("ltas", "mfcc"), TESTED[:3]):
        own = [clips[f"{name}_{part}"] for part in ("1_0", "1_2", "2_0")]
        store.enroll(name, *own, model=model, gallery=model, run="pairs")
    return store


@pytest.fixture
def copy(made, store):
    shutil.copy(made.path, store.path)
    return store


def audio(store, where="true"):
    found = rows(
        store, f"select name, path, start_s from segments where corpus = 'calls' and {where}"
    )
    return {name: (*read_spans(Path(path), [(at, 2)]), 16000) for name, path, at in found}


@pytest.fixture(scope="module")
def clips(made):
    return audio(made, "session = '2'")


def scaled(rule):
    return isinstance(rule["threshold"], dict)


def written(store, tmp_path, run, **options):
    """The file, after the outside service has passed its test vectors."""
    store.rule(run, output=tmp_path / "rule.json", **options)
    rule = json.loads((tmp_path / "rule.json").read_text())
    enrolments, probes = rule["test_vectors"].values()
    for probe in probes:
        by_name = {"a": probe.get("scores")}
        if enrolments:
            by_name = {n: service.scores(rule, e, probe["vectors"]) for n, e in enrolments.items()}
        name, value = service.decide(rule, by_name)
        assert (name, value) == (probe["speaker"], pytest.approx(probe["value"], **CLOSE))
    least = max(rule["threshold"].values()) if scaled(rule) else rule["threshold"]
    assert min(abs(probe["value"] - least) for probe in probes) < 0.011 * max(abs(least), 1)
    assert {None, "below the threshold"} <= {probe["reason"] for probe in probes}
    return rule


def outside_scores(store, rule, galleries, clips):
    """For each clip and speaker, from the stored vectors of the enrolments and the probes."""
    enrolled, heard = {}, {}
    for each in rule["inputs"]:
        model = each["model"]["name"]
        for name, vectors in rows(
            store,
            "select speaker, list(vector order by place, clip_no) from enrolments where "
            f"model = '{model}' and list_contains({galleries.split(',')}, gallery) group by all",
        ):
            enrolled.setdefault(name, []).append(vectors)
        sql = "select segment, vector from embeddings join windows using (window_id) where model ="
        for segment, vector in dict(rows(store, f"{sql} '{model}'")).items():
            heard.setdefault(segment, []).append(vector)
    return [{n: service.scores(rule, e, heard[c]) for n, e in enrolled.items()} for c in clips]


def assert_alike(rule, answers, outside):
    """The run's own probes are among these, and one of them lies at the threshold."""
    least = answers[0]["threshold"]
    clear = []
    for answer, by_name in zip(answers, outside, strict=True):
        name, value = service.decide(rule, by_name)
        assert value == pytest.approx(answer.get("value", answer["score"]), **CLOSE)
        if abs(value - least) > (
            1e-12 if rule["backend"] == "cosine" else 1e-4 * max(abs(least), 1)
        ):
            assert name == answer["speaker"]
            clear.append(name)
    assert len(clear) >= len(answers) - 1
    assert {name is None for name in clear} == {True, False}


OPEN_SET = [
    *(("all", "everybody", b, rule) for b in BACKENDS for rule in ("combined", "strict")),
    *((b, "dealt", None, rule) for b in BACKENDS for rule in ("strict", "grid")),
    *(("clean", "six", None, rule) for rule in ("fixed", "same-set")),
]


@pytest.mark.parametrize(("run", "gallery", "backend", "name"), OPEN_SET)
def test_an_open_set_rule_scores_as_the_run_and_decides_as_the_outside_service(
    made, clips, tmp_path, run, gallery, backend, name
):
    options = {"gallery": gallery, "backend": backend, "rule": name}
    answers = made.identify(*clips.values(), run=run, **options).to_pylist()
    system = "ltas" if backend in (None, "cosine") else f"ltas+{backend}"
    in_run = rows(
        made,
        "select segment, match, score, lead, threshold from top_matches "
        "join run_rules using (run, model, seconds, n_enroll, split) "
        f"join windows using (window_id) where run = '{run}' and model = '{system}' and split = 0 "
        f"and rule = '{name}' and (enrolled or run <> 'all') and session = '2'",
    )
    assert len(in_run) >= 18
    by_clip = dict(zip(clips, answers, strict=True))
    for segment, match, score, lead, threshold in in_run:
        answer = by_clip[segment]
        assert (answer["match"], answer["threshold"]) == (match, threshold)
        assert (answer["score"], answer["lead"]) == pytest.approx((score, lead), **CLOSE)

    rule = written(made, tmp_path, run, **options)
    assert "a tie" in {probe["reason"] for probe in rule["test_vectors"]["probes"]} or (
        name == "combined"
    )
    assert scaled(rule) == (rule["backend"] != "cosine" or name == "combined")
    outside = outside_scores(made, rule, gallery, clips)
    if run != "all" and name != "fixed":
        assert_alike(rule, answers, outside)
    else:
        decided = [service.decide(rule, each)[0] for each in outside]
        assert decided == [answer["speaker"] for answer in answers]

    claimed = next(answer["speaker"] for answer in answers if answer["speaker"])
    checked = made.verify(claimed, *clips.values(), run=run, **options).to_pylist()
    if run == "all":
        rule = written(made, tmp_path, run, **options | {"gallery": None, "gallery_size": 1})
        assert_alike(rule, checked, [{claimed: each[claimed]} for each in outside])
    else:
        named = [answer["speaker"] == claimed for answer in answers]
        assert [answer["speaker"] == claimed for answer in checked] == named


SYSTEMS = [f"ltas{b}{c}" for b in ("", "+plda", "+s-norm", "+as-norm") for c in ("", "+calibrated")]


@pytest.mark.parametrize("system", [*SYSTEMS, "mfcc+plda", "fusion"])
def test_a_verification_system_scores_as_the_run_and_decides_as_the_outside_service(
    made, clips, tmp_path, system
):
    gallery = "ltas,mfcc" if system == "fusion" else system[:4]
    rule = written(made, tmp_path, "pairs", system=system)
    outside = outside_scores(made, rule, gallery, clips)
    sql = "select system, enroll, test, score from trial_scores where run = 'pairs'"
    in_run = {tuple(key): score for *key, score in rows(made, sql)}
    sql = (
        f"select calibration from verification_results where run = 'pairs' and system = '{system}'"
    )
    [(weights,)] = rows(made, sql)
    options = {"run": "pairs", "system": system, "gallery": gallery}
    answers = made.verify("s02", *clips.values(), **options).to_pylist()
    assert_alike(rule, answers, [{"s02": each["s02"]} for each in outside])

    def of_trial(claimed, clip):
        return [in_run[each["system"], claimed, clip] for each in rule["inputs"]]

    *slopes, offset = *rule["calibration"]["weights"], rule["calibration"]["offset"]
    for clip, answer in zip(clips, answers, strict=True):
        llr = np.dot(slopes, of_trial("s02", clip)) + offset
        assert answer["llr"] == pytest.approx(llr, **CLOSE)
        assert answer["score"] == pytest.approx(
            llr if weights else of_trial("s02", clip)[0], **CLOSE
        )
    if weights:
        assert [*slopes, offset] == weights
    logged = made.metrics("pairs", model=system)
    assert (answers[0]["threshold"], rule["frr"]) == (logged["threshold"], logged["frr"])
    # The threshold is the lowest that lets 28 of the 288 false claims pass.
    false = [(a, c) for a, c in product(TESTED, clips) if a not in c]
    values = sorted(service.decide(rule, {a: of_trial(a, c)})[1] for a, c in false)
    assert answers[0]["threshold"] == pytest.approx(values[-29], rel=1e-9)
    assert rule["far"] == 28 / 288 < rule["far_high"]


def test_the_report_gives_the_threshold_that_is_deployed(copy):
    options = PAIRS | {"far": "10%,20%", "system": "theirs,ltas", "fuse": True}
    run = copy.evaluate_verification(**options)
    tables, rule = copy.report(run, full=True).tables, copy.rule(run, system="fusion")
    loose = copy.rule(run, system="fusion", far="20%")
    shown = [
        row["far_threshold"]
        for name in ("thresholds", "fars")
        for row in tables[name].to_pylist()
        if row["system"] == "fusion"
    ]
    assert shown == [each["threshold"]["llr"] for each in (rule, rule, loose)]
    assert rule["frr_low"] <= rule["frr"] < rule["frr_high"]


def test_imported_scores_have_a_rule_but_verify_nobody(made, clips, tmp_path):
    [clip, *_] = clips.values()
    for system in ("theirs", "theirs+calibrated", "fusion"):
        rule = written(made, tmp_path, "imported", system=system)
        assert (rule["model"], rule["inputs"][0]["model"]) == (None, None)
        assert rule["calibration"]["weights"][0] > 0
        with pytest.raises(EvalstoreError, match="rests on imported scores"):
            made.verify("s01", clip, run="imported", system=system, gallery="ltas")
    sql = "select far_threshold from verification_results where system = 'theirs'"
    assert [(made.rule(system="theirs")["threshold"]["score"],)] == rows(made, sql)


def test_the_default_is_the_newest_verification_run_and_its_best_system_that_fits(copy, clips):
    [clip, *_] = clips.values()

    def follows(**options):
        [answer] = copy.verify("s01", clip, **options).to_pylist()
        return answer["run"], answer.get("system")

    def best(where):
        sql = f"select run, system from verification_results where run = 'pairs' and {where}"
        return rows(copy, f"{sql} order by eer, position")[0]

    assert follows(gallery="mfcc") == best("model = 'mfcc'")
    assert follows(gallery="ltas", backend="s-norm") == best("system like 'ltas+s-norm%'")
    assert follows(gallery="mfcc,ltas") == ("pairs", "fusion")
    assert follows(gallery="everybody") == ("all", None)
    assert copy.rule("pairs")["system"] == best("true")[1]
    assert copy.rule()["run"] == "all"
    assert copy.rule(gallery="mfcc")["run"] == "pairs"
    assert "later clips do not count" in " ".join(copy.rule(gallery="mfcc")["notes"])
    copy.sql(
        "delete from enrolments where (gallery, speaker, clip_no > 1) = ('ltas', 's01', true)",
        write=True,
    )
    with pytest.raises(EvalstoreError, match=r"at least 2 utterances.*s01 has 1"):
        follows(gallery="ltas")
    assert copy.verify("s02", clip, gallery="ltas")["score"][0].is_valid
    for run in ("all", "clean", *BACKENDS):
        copy.drop("run", run)
    assert copy.rule()["run"] == "pairs"
    copy.enroll("Ann", clip, model="mfcc", gallery="new")
    assert rows(copy, "select seconds from galleries where gallery = 'new'") == [(0,)]


@pytest.mark.parametrize(
    ("verb", "options", "message"),
    [
        ("identify", {"run": "pairs"}, "is a verification run.*`evalstore verify`"),
        ("identify", {"gallery": "dealt", "run": "plda", "backend": "cosine"}, "one of: plda"),
        ("identify", {"gallery": "dealt", "backend": "pdla"}, "no back end 'pdla'"),
        ("identify", {"gallery": "dealt", "backend": "plda", "threshold": 0.5}, "either --run"),
        ("verify", {"run": "pairs", "gallery": "dealt"}, "whole clips.*--run pairs --model ltas"),
        ("verify", {"run": "pairs", "gallery": "mfcc", "system": "ltas"}, "--model ltas"),
        ("verify", {"system": "fusion", "gallery": "ltas"}, "ltas, mfcc.*--gallery A,B"),
        ("verify", {"run": "pairs"}, "several galleries"),
        ("verify", {"run": "pairs", "gallery": "ltas", "system": "x"}, "--system: .*ltas\\+plda"),
        ("verify", {"run": "pairs", "gallery": "ltas", "rule": "strict"}, "Leave out --rule"),
        ("verify", {"run": "pairs", "gallery": "ltas", "promised": True}, "21 more speakers"),
        ("verify", {"run": "all", "gallery": "dealt", "system": "ltas"}, "for verification runs"),
        ("rule", {"run": "pairs", "gallery_size": 5}, "one claimed speaker"),
    ],
)
def test_what_does_not_fit_is_refused(made, clips, verb, options, message):
    [clip, *_] = clips.values()
    arguments = {"identify": [clip], "verify": ["s01", clip], "rule": []}[verb]
    with pytest.raises(EvalstoreError, match=message):
        getattr(made, verb)(*arguments, **options)


def test_another_far_and_a_promise(made):
    usual, rare, loose = (made.rule("pairs", system="ltas", far=f) for f in (None, 0.001, "50%"))
    assert rare["threshold"] > usual["threshold"] > loose["threshold"]
    assert (rare["far"], loose["far"], rare["frr_low"]) == (0, 0.5, None)
    assert "too few to place" in rare["notes"][0]
    promised = made.rule("pairs", system="ltas", far="50%", promised=True)
    assert promised["far_high"] <= 0.5 < loose["far_high"]


def test_what_was_fitted_outlasts_changes_and_travels_as_vectors_do(copy, tmp_path, caplog):
    def fitted(store, pairs="pairs"):
        asked = product(("all", pairs), BACKENDS[1:])
        return [store.rule(r, model="ltas", backend=b)["inputs"][0]["backend"] for r, b in asked]

    before = fitted(copy)
    assert "people's voices" in caplog.text
    assert all("people's voices" in each["warning"] for each in before)
    assert before[1]["cohort"] == sorted(before[1]["cohort"])
    copy.fix_merge("s10", "s11")
    assert copy.rule("all", backend="plda")["out_of_date"]
    assert fitted(copy) == before
    anonymous = Store(copy.export(tmp_path / "anonymous.duckdb", anonymize=True))
    # The run has the name of its list, which has that of its file.
    [(stand_in,)] = rows(anonymous, "select run from runs where run like 'name-%'")
    assert fitted(anonymous, stand_in) == before

    bare = Store(copy.export(tmp_path / "bare.duckdb", no_embeddings=True))
    assert rows(bare, "select run from run_cohorts union select run from run_backends") == []
    for run in ("all", "pairs"):
        with pytest.raises(EvalstoreError, match="lacks the as-norm back end"):
            bare.rule(run, backend="as-norm")
    assert bare.rule("pairs")["backend"] == "cosine"
    for run in ("all", "pairs"):
        bare.drop("run", run)
    bare.merge(copy.path)
    assert fitted(bare) == before


def test_a_dropped_speaker_stays_in_no_cohort(made, tmp_path, monkeypatch):
    store = uncompressed(made, tmp_path / "plain.duckdb", monkeypatch)
    pieces = [np.array(v[1:5]).tobytes() for (v,) in rows(store, "select vector from run_cohorts")]
    assert any(piece in store.path.read_bytes() for piece in pieces)
    with pytest.raises(EvalstoreError, match="all, as-norm, pairs, plda, s-norm"):
        store.drop("speaker", "s10")
    store.drop("speaker", "s10", with_runs=True)
    assert rows(store, "select run from run_cohorts union select run from run_backends") == []
    left = store.path.read_bytes()
    assert not any(piece in left for piece in pieces)


@pytest.mark.parametrize("options", [{}, {"run": "all"}])
def test_a_copy_has_no_cohort_with_a_speaker_who_left_the_corpus(copy, tmp_path, options):
    copy.sql("delete from segments where speaker = 's10'", write=True)
    assert copy.rule("all", backend="s-norm")["inputs"][0]["backend"]["cohort"]
    other = Store(copy.export(tmp_path / "copy.duckdb", **options))
    assert rows(other, "select run from run_cohorts union select run from run_backends") == []


def test_deployed_thresholds_hold_for_fresh_speakers():
    found = [*deploy.back_end("hubs", "as-norm", runs=8), *deploy.claims("hubs", 150, runs=40)]
    assert [row for row in found if row.fails] == []
    assert all(row.held > 0.6 for row in found)


def test_the_manual_shows_the_outside_service_which_is_plain_numpy():
    code = Path(service.__file__).read_text("utf-8").split("\n", 2)[2]
    assert code in (Path(__file__).parents[2] / "docs" / "identify.md").read_text("utf-8")
    assert re.findall(r"(?m)^.*\bimport .*", code) == ["import numpy as np"]
