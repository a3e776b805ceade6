"""Galleries against the runs whose rules they apply."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import generated
import numpy as np
import pyarrow as pa
import pytest
import soundfile
from embed_support import rows, speech
from scipy.signal import lfilter, resample

from evalstore import Store
from evalstore.analytics.galleries.choice import Choice
from evalstore.analytics.galleries.matching import matcher
from evalstore.embed import Plugin
from evalstore.errors import EvalstoreError
from evalstore.etl import voices
from evalstore.etl.audio import read_spans
from evalstore.etl.clips import cut
from evalstore.etl.lengths import WHOLE
from evalstore.etl.presence import LEAST_S, changing_seconds
from evalstore.schema.rows import insert

RATE = 16000
TIME = np.arange(2 * RATE) / RATE


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """Synthetic voices, a run on them, and that run's own gallery enrolled from audio."""
    folder = tmp_path_factory.mktemp("galleries")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(voices, "SESSION_SECONDS", {"day1": 8, "day2": 20})
        voices.write_corpus(folder / "voices", speakers=12)
    store = Store(folder / "store.duckdb")
    store.ingest(folder / "voices")
    store.embed("ltas", "mfcc", seconds=2, costs="never")
    store.evaluate_open_set("run", splits=1, far=0.1, models="ltas")
    enrol_as_in_run(store, "ltas")
    return store


@pytest.fixture
def ready(evaluated, store):
    shutil.copy(evaluated.path, store.path)
    return store


def windows(store, where):
    """The audio of windows of the run, with their ids and speakers."""
    found = rows(
        store,
        "select window_id, r.speaker, path, start_s from run_windows as r "
        "join run_speakers using (run, speaker_no) join windows using (window_id) "
        f"where run = 'run' and split = 0 and {where} order by r.speaker, position",
    )
    return [(key, name, clip(path, start_s)) for key, name, path, start_s in found]


def clip(path, start_s, seconds=2):
    [samples] = read_spans(Path(path), [(start_s, seconds)])
    return samples, RATE


def enrol_as_in_run(store, model):
    clips = {}
    for _, name, audio in windows(store, "role = 'enroll' and enrolled"):
        clips.setdefault(name, []).append(audio)
    for name, audio in clips.items():
        store.enroll(name, *audio, model=model)


def voice(store, number, session="day2"):
    [(path,)] = rows(
        store,
        f"select path from segments where session = '{session}' order by speaker "
        f"limit 1 offset {number}",
    )
    return path


def assert_repeats_the_run(store, rule, probes, audio):
    answers = store.identify(*audio, run="run", rule=rule).to_pylist()
    decided = store.sql(
        "select window_id, if(accepted, match, null) as speaker, t.score, t.lead, runner_up "
        "from decisions join top_matches as t using (run, model, seconds, n_enroll, split, "
        "window_id) where n_enroll = 4 and split = 0 and rule = ?",
        [rule],
    ).to_pylist()
    expected = {row.pop("window_id"): row for row in decided}
    assert {row["speaker"] is None for row in decided} == {True, False}
    for (key, _, _), answer in zip(probes, answers, strict=True):
        if answer["reason"] == "no speech":
            assert expected[key]["speaker"] is None
        else:
            assert {name: answer[name] for name in expected[key]} == expected[key]
    return answers


@pytest.mark.parametrize("rule", ["strict", "grid"])
def test_identify_repeats_a_runs_decisions_to_the_last_bit(evaluated, tmp_path, rule):
    probes = windows(evaluated, "role = 'probe' and part = 'test'")
    for key, _, audio in probes:
        soundfile.write(tmp_path / f"{key}.wav", *audio, "FLOAT")
    files = [tmp_path / f"{key}.wav" for key, _, _ in probes]
    answers = assert_repeats_the_run(evaluated, rule, probes, files)
    assert all(answer["score"] for answer in answers)
    [summary] = evaluated.sql(
        "select threshold, margin, dir, far, far_high from open_set_summary "
        "where n_enroll = 4 and rule = ?",
        [rule],
    ).to_pylist()
    assert {name: answers[0][name] for name in summary} == summary


def test_identify_repeats_a_run_on_real_speech(store, shared_data):
    store.ingest(shared_data / "speech" / "manifest.csv")
    kept = "select distinct speaker from segments where language = 'de' or speaker like 'ls12%'"
    store.sql(f"delete from segments where speaker not in ({kept})", write=True)
    store.embed("mfcc", seconds=2, costs="never")
    store.evaluate_open_set("run", splits=1, far=0.1)
    enrol_as_in_run(store, "mfcc")
    probes = windows(store, "role = 'probe' and part = 'test'")
    assert_repeats_the_run(store, "strict", probes, [audio for _, _, audio in probes])


def test_verify_accepts_just_whom_identify_names(evaluated):
    audio = [each for _, _, each in windows(evaluated, "role = 'probe'")]
    named = evaluated.identify(*audio, run="run").to_pylist()
    name = next(row["speaker"] for row in named if row["speaker"])
    checked = evaluated.verify(name, *audio, run="run").to_pylist()
    assert [row["speaker"] for row in checked] == [
        name if row["speaker"] == name else None for row in named
    ]
    for own, best in zip(checked, named, strict=True):
        if best["match"] != name:
            assert (own["runner_up"], own["lead"]) == (best["match"], own["score"] - best["score"])
    with pytest.raises(EvalstoreError, match="nobody named 'Eve'"):
        evaluated.verify("Eve", audio[0], run="run")


def quiet_things():
    random = np.random.default_rng(0)
    white = random.normal(size=len(TIME))
    floor = 1e-3 * white
    yield from (np.zeros(len(TIME)), np.full(len(TIME), 0.2), np.round(0.4 * white) / 32768)
    for level in (1e-4, 1e-2, 0.2):
        for pole in (0, 0.9, 0.999):
            coloured = lfilter([1], [1, -pole], random.normal(size=len(TIME)))
            yield level * coloured / coloured.std()
        for hertz in ([50], [60, 120, 180], [350, 440], [1000], [7000]):
            yield level * sum(np.sin(2 * np.pi * each * TIME) for each in hertz)
    yield floor * (TIME > 0.7)
    yield floor + 0.5 * (np.arange(len(TIME)) == 9000)
    yield np.where(TIME < 1, np.nan, floor)


def test_silence_noise_floors_and_tones_are_nobody_at_any_threshold(ready):
    clips = [(samples, RATE) for samples in quiet_things()]
    answers = ready.identify(*clips, threshold=-1).to_pylist()
    assert {(row["speaker"], row["reason"]) for row in answers} == {(None, "no speech")}
    with pytest.raises(EvalstoreError, match="clip 2 cannot be enrolled: no speech"):
        ready.enroll("Ann", clips[0], clips[5])
    assert rows(ready, "from enrolments where speaker = 'Ann'") == []


def test_minutes_of_steady_noise_are_no_whole_clip_of_speech():
    rumble = lfilter([1], [1, -0.999], np.random.default_rng(0).normal(0, 1e-3, 180 * RATE))
    assert cut((rumble, RATE), 1, WHOLE, RATE, 1).fault == "no speech"


@pytest.mark.parametrize("gain", [1, 0.03])
def test_quiet_and_noisy_speech_is_speech(shared_data, gain):
    samples = gain * speech(shared_data, 0, 2)
    noise = np.random.default_rng(0).normal(0, samples.std(), len(samples)).astype(np.float32)
    assert changing_seconds(samples, RATE) > LEAST_S < changing_seconds(samples + noise, RATE)


def test_audio_is_cut_to_the_first_window_with_speech(evaluated):
    samples, _ = clip(voice(evaluated, 0), 0, 7)
    late = np.concatenate([np.zeros(4 * RATE), samples])
    clips = [(each, RATE) for each in (samples[: 2 * RATE], samples, late, samples[:31999])]
    exact, long, paused, short = evaluated.identify(*clips, run="run").to_pylist()
    assert exact["score"] == long["score"] == paused["score"]
    assert (long["start_s"], paused["start_s"]) == (0, 4)
    assert (short["speaker"], short["reason"]) == (None, "shorter than 2 s")


def test_another_rate_and_two_channels_give_the_same_answer(evaluated, tmp_path):
    samples, _ = clip(voice(evaluated, 0), 0)
    fast = resample(samples, 96000)
    soundfile.write(tmp_path / "a.wav", np.column_stack([fast, fast]), 48000)
    answers = evaluated.identify((samples, RATE), (fast, 48000), tmp_path / "a.wav", run="run")
    assert len(set(answers["match"].to_pylist())) == 1
    assert np.ptp(answers["score"].to_numpy()) < 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"far": "5%"}, "need a leave-one-out run"),
        ({"promised": True}, "need a leave-one-out run"),
        ({"threshold": 0.5, "far": 0.1}, "either --run"),
        ({"run": "run", "threshold": 0.5}, "either --run"),
        ({"threshold": float("nan")}, "from -1 to 1"),
        ({"run": "run", "margin": 0.1}, "--margin with --threshold"),
        ({"run": "other"}, "no run named"),
        ({"run": "run", "rule": "fixed"}, "no rule 'fixed'"),
        ({"run": "run", "model": "mfcc"}, "do not compare with those of mfcc"),
        ({"run": "run", "seconds": 4}, "do not compare with those at 4 s"),
    ],
)
def test_a_rule_must_be_named_and_fit(evaluated, options, message):
    with pytest.raises(EvalstoreError, match=message):
        evaluated.identify(voice(evaluated, 0), **options)


def test_a_rule_is_refused_for_another_model_length_or_back_end(ready):
    path = voice(ready, 0)
    ready.enroll("Ann", path, model="mfcc", gallery="cepstral")
    ready.enroll("Ann", path, model="ltas", seconds=4, gallery="long")
    for gallery, message in [
        (None, "several galleries"),
        ("cepstral", "none of the models of run run"),
        ("long", "has rules for 2 s"),
    ]:
        with pytest.raises(EvalstoreError, match=message):
            ready.identify(path, run="run", gallery=gallery)
    with pytest.raises(EvalstoreError, match=r"no back end plda.*one of: cosine"):
        ready.identify(path, run="run", gallery="default", backend="plda")


def test_other_weights_under_the_gallerys_name_are_refused(evaluated, store):
    path = voice(evaluated, 0)
    mine = Plugin(name="mine", version="1", embed=lambda windows: windows[:, 500:508])
    store.enroll("Ann", path, model=mine, seconds=2)
    [answer] = store.identify(path, threshold=-1).to_pylist()
    assert (answer["speaker"], answer["runner_up"], answer["far"]) == ("Ann", None, None)
    for other in (replace(mine, version="2"), replace(mine, embed=lambda w: w[:, 900:908])):
        with pytest.raises(EvalstoreError, match="is not the one that gallery"):
            store.identify(path, threshold=-1, model=other)


def test_a_speaker_with_few_windows_gets_the_rule_for_that_many(ready):
    [(name,)] = rows(ready, "select min(speaker) from enrolments")
    ready.enroll(name, clip(voice(ready, 0), 0, 6), replace=True)
    [answer] = ready.identify(voice(ready, 0), run="run").to_pylist()
    sql = "select threshold from run_rules where n_enroll = 2 and rule = 'strict'"
    assert rows(ready, sql) == [(answer["threshold"],)]
    assert name in ready.rule("run", gallery="default")["notes"][0]


def test_a_warm_store_does_not_open_the_file_yet_notices_a_change(ready, monkeypatch):
    path, other = voice(ready, 0), Store(ready.path)
    [name] = ready.identify(path, threshold=-1)["speaker"].to_pylist()
    with monkeypatch.context() as patch:
        patch.setattr(ready.db, "read", None)
        assert ready.identify(path, threshold=-1)["speaker"].to_pylist() == [name]
    other.unenroll(name)
    assert ready.identify(path, threshold=-1)["speaker"].to_pylist() != [name]


def test_the_same_audio_counts_once_and_under_two_names_is_a_tie(evaluated, store):
    path = voice(evaluated, 0)
    added = store.enroll("Zoe\u0308", path, path, model="ltas", seconds=2)
    assert added["windows"].to_pylist() == [10, 0]
    assert store.enroll(" Zo\u00eb", path)["windows"].to_pylist() == [0]
    store.enroll("Ann", path)
    [answer] = store.identify(path, threshold=-1).to_pylist()
    assert (answer["speaker"], answer["reason"]) == (None, "a tie")


@pytest.mark.parametrize("with_corpus", [True, False])
def test_a_clip_of_somebody_else_is_pointed_out(ready, tmp_path, with_corpus):
    store = ready if with_corpus else Store(tmp_path / "new.duckdb")
    own = [clip(voice(ready, 0), start_s, 6) for start_s in (0, 6, 12)]
    options = {"model": "ltas", "seconds": 2}
    assert store.enroll("Ann", *own, **options)["disagrees"].to_pylist() == [False] * 3
    added = store.enroll("Ann", own[0], voice(ready, 1), own[1], replace=True, **options)
    assert added["disagrees"].to_pylist() == [False, True, False]


def crowd(store, centres, noise, random):
    """A gallery of generated people, in place of any other."""
    count, dim = centres.shape
    vectors = np.repeat(centres, 4, axis=0) + noise * random.normal(size=(4 * count, dim))
    table = pa.table(
        {
            "speaker": np.repeat([f"p{i}" for i in range(count)], 4),
            "place": np.tile([1, 2, 3, 4], count),
            "vector": list(vectors),
        }
    )
    constants = {"gallery": "g", "model": "m", "clip": "", "clip_no": 1, "start_s": 0}
    for name, value in (constants | {"samples_sha256": ""}).items():
        table = table.append_column(name, pa.repeat(value, len(table)))
    with store.db.write() as con:
        con.execute("delete from enrolments; delete from galleries")
        con.execute(
            "insert into galleries select 'g', model, 2, fingerprint, null, null, '', '', "
            "range(dim) from models"
        )
        insert(con, "enrolments", table)


def test_a_larger_gallery_gets_a_threshold_that_holds_its_far_or_a_refusal(store):
    generated.fill(store, 150, {"m": 0.8})
    store.evaluate_open_set("run", splits=1, far=0.05, enroll=4)
    random = np.random.default_rng(1)
    crowd(store, random.normal(size=(1000, 32)), 0.8, random)
    with store.db.read() as con:
        large = matcher(con, Choice(run="run"))
        naive = matcher(con, Choice(threshold=store.rule("run")["threshold"]))
        with pytest.raises(EvalstoreError, match="rule grid does not hold at that size"):
            matcher(con, Choice(run="run", rule="grid"))
    strangers = random.normal(size=(1500, 32))
    far = [np.mean([bool(m.speaker) for m in each.identify(strangers)]) for each in (large, naive)]
    assert 0 < far[0] < 0.05 * 1.5
    assert far[1] > 0.2
    assert large.rule.far_high > far[0]
    assert store.rule("run", gallery_size=1000)["threshold"] == large.rule.threshold
    # 750 impostor scores against 99 rivals: 0.05 * 751 * 99.
    assert store.rule("run", gallery_size=3717)["threshold"] > large.rule.threshold
    with pytest.raises(EvalstoreError, match=r"at most 3,717\. Evaluate a corpus with about"):
        store.rule("run", gallery_size=3718)
    store.sql("update open_set_summary set margin = 0.1 where rule = 'grid'", write=True)
    with pytest.raises(EvalstoreError, match="does not hold at that size"):
        store.rule("run", rule="grid", gallery_size=5)


def test_the_commands(ready, cli, tmp_path):
    path, silent = voice(ready, 0), tmp_path / "silent.wav"
    soundfile.write(silent, np.zeros(3 * RATE), RATE)
    assert (
        "10 new windows of Ann" in cli("enroll", "Ann", path, "--gallery=g", "--model=ltas").stdout
    )
    chosen = ["--run=run", "--gallery=g"]
    answers = json.loads(cli("identify", path, silent, *chosen, "--format=json").stdout)
    assert [row["speaker"] for row in answers] == ["Ann", None]
    text = cli("verify", "Ann", silent, *chosen).stdout
    assert all(word in text for word in ("rejected", "no speech", "FAR"))
    assert "accepted" in cli("verify", "Ann", path, *chosen).stdout
    assert (answers[0]["lead"], answers[0]["runner_up"]) == (None, None)
    assert f"{path},Ann," in cli("identify", path, *chosen, "--format=csv").stdout
    assert "The closest are: Ann." in cli("verify", "Anne", path, *chosen, ok=False).stderr
    assert "Ann" in cli("info").stdout
    assert "cannot be read" in cli("identify", tmp_path / "no.wav", *chosen, ok=False).stderr

    cli("rule", "run", "-o", tmp_path / "rule.json")
    rule = json.loads((tmp_path / "rule.json").read_text())
    [(fingerprint,)] = rows(ready, "select fingerprint from models where model = 'ltas'")
    assert (rule["threshold"], rule["seconds"]) == (answers[0]["threshold"], 2)
    assert (rule["model"]["fingerprint"], rule["model"]["frontend"]["rate"]) == (fingerprint, RATE)

    cli("enroll", "Ann", "--remove", "--gallery=g")
    assert rows(ready, "select gallery from galleries") == [("default",)]


@pytest.mark.parametrize("name", ["unknown", "Unknown ", "first.WAV"])
def test_a_name_that_would_mislead_is_refused(evaluated, store, name):
    with pytest.raises(EvalstoreError, match="Give the"):
        store.enroll(name, voice(evaluated, 0), model="mfcc", seconds=2)
    assert not store.path.exists()


def test_a_folder_stands_for_its_clips_and_the_unusable_are_named(evaluated, store, cli, tmp_path):
    folder = tmp_path / "ann"
    folder.mkdir()
    soundfile.write(folder / "a.wav", np.zeros(100), RATE)
    (folder / "z.wav").write_text("no audio")
    options = {"model": "mfcc", "seconds": 2}
    with pytest.raises(EvalstoreError, match=r"(?s)a\.wav.*z\.wav.*Nothing was enrolled"):
        store.enroll("Ann", folder, **options)
    assert not store.path.exists()

    shutil.copy(voice(evaluated, 0), folder / "m.flac")
    added = store.enroll("Ann", folder, **options).to_pylist()
    assert [(Path(row["clip"]).name, row["windows"], bool(row["skipped"])) for row in added] == [
        ("a.wav", 0, True),
        ("m.flac", 10, False),
        ("z.wav", 0, True),
    ]
    said = cli("enroll", "Ann", folder)
    assert "Skipped 2 of 3 clips" in said.stdout
    assert "a.wav cannot be enrolled: shorter than 2 s" in said.stderr
    assert "z.wav cannot be enrolled" in said.stderr
    with pytest.raises(EvalstoreError, match="Nothing was enrolled"):
        store.enroll("Ann", folder / "z.wav", replace=True)
    (folder / "z.wav").unlink()
    assert store.identify(folder, threshold=0)["speaker"].to_pylist() == [None, "Ann"]
    with pytest.raises(EvalstoreError, match="no built-in threshold"):
        store.identify(folder)
