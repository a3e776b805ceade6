"""The job: what reaches a model, in what batches, and what is stored when things go wrong."""

import shutil
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from embed_support import (
    PLAN_WORDS,
    WINDOWS,
    embed,
    first_samples,
    load,
    plugin,
    rows,
    start,
    vectors,
    with_corpus,
    with_shared_corpus,
    write_corpus,
)

from evalstore import EvalstoreError
from evalstore.embed import decoding, job
from evalstore.embed.batching import Batcher
from evalstore.etl.audio import AudioError


@pytest.fixture
def corpus(store):
    return with_shared_corpus(store)


@pytest.fixture
def own_corpus(store):
    return with_corpus(store)


def on_windows(action):
    """A model that calls ``action`` on each batch of the corpus, but not on the test signals."""

    def run(windows):
        result = action(windows) if windows.shape[1] != 32000 else None
        return first_samples(windows) if result is None else result

    return run


def test_each_vector_belongs_to_its_window(store, corpus):
    embed(store, plugin())
    stored = vectors(store, "mine")
    assert len(stored) == WINDOWS
    for window_id, path, start_s in rows(store, "select window_id, path, start_s from windows"):
        audio = soundfile.read(path, start=round(start_s * 16000), dtype="float32")[0]
        assert stored[window_id] == audio[100:108].tolist()


def test_only_missing_windows_are_embedded(store, corpus, cli):
    seen = []
    model = plugin(on_windows(seen.extend))
    counts = [embed(store, model, probes=probes)[0]["embedded"] for probes in (2, 4, 4)]
    assert counts == [16, 8, 0]
    assert len(seen) == WINDOWS
    jobs = rows(store, "select n_vectors, audio_s from embed_jobs order by started_at")
    assert jobs == [(16, 16), (8, 8)]
    words = ["embed", "mfcc", *PLAN_WORDS, "--costs=never"]
    assert cli(*words).stdout == "mfcc: 24 windows embedded on cpu.\n"
    assert "0 windows embedded on cpu, 24 already done" in cli(*words).stdout


def test_one_corpus_can_be_embedded_alone(store, corpus, tmp_path):
    store.ingest(write_corpus(tmp_path / "other", (2.5, 4)))
    embed(store, "mfcc", corpus="other")
    query = "select distinct corpus from embeddings join windows using (window_id)"
    assert rows(store, query) == [("other",)]
    with pytest.raises(EvalstoreError, match="no corpus named 'third'"):
        embed(store, "mfcc", corpus=["third"])


def test_a_job_takes_any_list_of_windows(store, corpus):
    embed(store, "mfcc")
    chosen = sorted(vectors(store, "mfcc"))[::5]
    work = job.Job(store.db, [load("ltas")])
    with store.db.write() as con:
        work.prepare(con, chosen + chosen[:2])
    work.run()
    assert sorted(vectors(store, "ltas")) == chosen


@pytest.mark.parametrize("model", ["mfcc", pytest.param("ge2e", marks=pytest.mark.toolkit)])
def test_batch_size_does_not_change_vectors(model, store, corpus):
    for size in (1, 7):
        embed(store, f"by{size}={model}", batch_size=size)
    one, seven = vectors(store, "by1"), vectors(store, "by7")
    np.testing.assert_allclose([seven[key] for key in one], list(one.values()), atol=1e-6)


def test_whole_segments_are_never_padded(store, tmp_path):
    store.ingest(write_corpus(tmp_path / "voices", (0.5, 1.25, 3.1)))
    lengths = plugin(lambda windows: np.tile([windows.shape[1], 1], (len(windows), 1)))
    embed(store, lengths, seconds="whole", enroll=1, probes=2, batch_size=64)
    query = "select distinct seconds, vector[1] from embeddings join windows using (window_id)"
    assert sorted(rows(store, query)) == [(0.5, 8000), (1.25, 20000), (3.1, 49600)]


def test_audio_is_decoded_once_per_rate(store, corpus, monkeypatch):
    calls, read_spans = [], decoding.read_spans
    monkeypatch.setattr(decoding, "read_spans", lambda *a: calls.append(a[2]) or read_spans(*a))
    narrow = plugin(lambda windows: np.tile([windows.shape[1], 1], (len(windows), 1)), rate=8000)
    embed(store, "mfcc", "ltas", narrow)
    assert sorted(calls) == [8000] * 8 + [16000] * 8
    assert list(vectors(store, "mine").values()) == [[8000, 1]] * WINDOWS


def test_a_tone_keeps_its_pitch_whatever_the_rates_of_file_and_model(store, tmp_path):
    for speaker, rate in enumerate((8000, 16000, 22050, 48000)):
        (tmp_path / "tones" / f"s{speaker}").mkdir(parents=True)
        tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(6 * rate) / rate)
        soundfile.write(tmp_path / "tones" / f"s{speaker}" / "tone.wav", tone, rate)
    store.ingest(tmp_path / "tones")

    def cycles_and_samples(windows):
        cycles = np.abs(np.fft.rfft(windows)).argmax(axis=1)
        return np.stack([cycles, np.full(len(windows), windows.shape[1])], axis=1)

    rates = (8000, 16000, 24000)
    embed(store, *(plugin(cycles_and_samples, name=f"at{rate}", rate=rate) for rate in rates))
    for rate in rates:
        assert list(vectors(store, f"at{rate}").values()) == [[440, rate]] * WINDOWS


@pytest.mark.parametrize(("save_s", "saves"), [(0.1, 6), (60, 2)])
def test_slow_saves_become_rarer(save_s, saves, store, corpus, monkeypatch):
    clock, saved, save = SimpleNamespace(now=0.0), [], job.Spool.save

    def inference(windows):
        clock.now += 3.5

    def slow_save(spool, *arguments):
        clock.now += save_s
        saved.append(clock.now)
        return save(spool, *arguments)

    monkeypatch.setattr(job, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(job.Spool, "save", slow_save)
    assert embed(store, plugin(on_windows(inference)))[0]["embedded"] == WINDOWS
    assert len(saved) == saves


def test_failures_are_stored_with_their_reasons_and_not_tried_again(store, tmp_path):
    folder = write_corpus(tmp_path / "voices")
    audio = soundfile.read(folder / "s0/0.wav")[0]
    audio[:16000], audio[16000], audio[32000] = 0, 0.5, -0.5
    soundfile.write(folder / "s0/0.wav", audio, 16000, "FLOAT")
    store.ingest(folder)

    def spoil(windows):
        factor = np.select([windows[:, :1] == 0.5, windows[:, :1] == -0.5], [np.nan, 0], 1)
        return first_samples(windows) * factor

    [result] = embed(store, plugin(spoil))
    assert (result["embedded"], result["failed"]) == (WINDOWS - 3, 3)
    query = "select start_s, reason from embedding_failures join windows using (window_id)"
    reasons = ["digital silence", "non-finite output", "zero output"]
    assert sorted(rows(store, query)) == list(enumerate(reasons))
    assert embed(store, plugin(spoil))[0]["failed"] == 0


def test_damage_inside_a_file_costs_only_its_own_windows(store, tmp_path):
    folder = write_corpus(tmp_path / "voices", (6,))
    file = folder / "s0/0.flac"
    soundfile.write(file, soundfile.read(folder / "s0/0.wav")[0], 16000)
    (folder / "s0/0.wav").unlink()
    data = bytearray(file.read_bytes())
    at = len(data) * 5 // 12
    data[at : at + 200] = bytes(200)
    file.write_bytes(data)
    with pytest.raises(AudioError):
        list(decoding.read_spans(file, [(2, 1)]))
    store.ingest(folder)
    embed(store, "mfcc")
    query = "select start_s, reason from embedding_failures join windows using (window_id)"
    assert rows(store, query) == [(2, "undecodable audio")]
    assert len(vectors(store, "mfcc")) == WINDOWS - 1


def test_a_window_too_short_for_a_model_is_a_failure(store, corpus):
    embed(store, "mfcc", seconds=0.02)
    assert rows(store, "select distinct reason from embedding_failures") == [
        ("too short for this model",)
    ]


def test_a_model_that_breaks_down_is_an_error_and_no_stored_failure(store, corpus):
    batches = []

    def dying(windows):
        if windows.shape[1] == 16000:
            batches.append(windows)
        if len(batches) > 2:
            raise RuntimeError("device lost")
        return first_samples(windows)

    with pytest.raises(EvalstoreError, match="device lost"):
        embed(store, plugin(dying))
    assert len(vectors(store, "mine")) == 8
    assert rows(store, "from embedding_failures") == []


def test_missing_files_are_named_and_nothing_is_written(store, own_corpus):
    for name in ("s1/0.wav", "s2/1.wav"):
        (own_corpus / name).unlink()
    with pytest.raises(EvalstoreError, match="evalstore ingest") as caught:
        embed(store, "mfcc")
    assert str(caught.value).count("is missing") == 2
    assert rows(store, "from models") == rows(store, "from windows") == []


@pytest.mark.parametrize("cut", [False, True])
def test_a_changed_file_is_an_error_until_it_is_put_back(cut, store, own_corpus):
    file = own_corpus / "s1/0.wav"
    original = file.read_bytes()
    file.write_bytes(original[:1000] if cut else (own_corpus / "s2/0.wav").read_bytes())
    with pytest.raises(EvalstoreError, match=r"s1/0\.wav has changed since it was ingested"):
        embed(store, "mfcc")
    touched = rows(store, "select path from embeddings join windows using (window_id)")
    assert touched
    assert (str(file),) not in touched
    assert rows(store, "from embedding_failures") == []
    file.write_bytes(original)
    embed(store, "mfcc")
    assert len(vectors(store, "mfcc")) == WINDOWS


def test_a_moved_corpus_carries_on_after_ingest(store, own_corpus, tmp_path):
    embed(store, "mfcc", probes=2)
    store.ingest(shutil.move(own_corpus, tmp_path / "moved"), name="voices")
    assert embed(store, "mfcc")[0]["embedded"] == 8


@pytest.mark.parametrize("seconds", [1, 2])
def test_a_model_that_fails_on_one_window_is_an_error_and_not_too_short(seconds):
    windows = np.random.default_rng(0).normal(0, 0.1, (4, 16000 * seconds)).astype(np.float32)

    def choosy(batch):
        if windows[2, 0] in batch[:, 0]:
            raise ValueError("no pitch")
        return first_samples(batch)

    batcher = Batcher(load(plugin(choosy)))
    with pytest.raises(EvalstoreError, match="no pitch"):
        batcher.embed_all(enumerate(windows))
    assert (list(batcher.output.vectors), batcher.output.failures) == ([0, 1], {})


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (MemoryError(), "no memory for even one"),
        (RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB"), "no memory for even one"),
        (RuntimeError("BFCArena Failed to allocate memory for buffer"), "no memory for even one"),
        (RuntimeError("cuFFT error: CUFFT_INTERNAL_ERROR"), "CUFFT_INTERNAL_ERROR"),
    ],
)
def test_the_batch_size_backs_off_until_a_batch_runs(error, message):
    windows = np.random.default_rng(0).normal(0, 0.1, (24, 16000)).astype(np.float32)
    sizes, room = [], 3

    def cramped(batch):
        if batch[0, 0] in windows[:, 0]:
            sizes.append(len(batch))
            if len(batch) > room:
                raise error
        return first_samples(batch)

    model = load(plugin(cramped))
    found = Batcher(model, 12).embed_all(enumerate(windows))
    assert sizes == [12, 6] + [3] * 8
    assert (np.array([found[at] for at in range(24)]) == first_samples(windows)).all()
    room, batcher = 0, Batcher(model)
    with pytest.raises(EvalstoreError, match=message):
        batcher.embed_all(enumerate(windows))
    assert not batcher.output


def test_ctrl_c_saves_what_is_done(store, corpus):
    batches = []

    def interrupted(windows):
        batches.append(windows)
        if len(batches) == 4:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        embed(store, plugin(on_windows(interrupted)))
    assert len(vectors(store, "mine")) == 12
    assert embed(store, plugin())[0]["embedded"] == 12


def test_another_process_can_fill_the_store_during_inference(store, corpus, tmp_path):
    (tmp_path / "same.py").write_text(
        "from embed_support import plugin\nmodel = plugin()", encoding="utf-8"
    )
    others = []

    def let_another_finish(windows):
        if not others:
            words = ["embed", f"mine=python:{tmp_path}/same.py:model", *PLAN_WORDS, "--costs=never"]
            others.append(start(store, *words, PYTHONPATH=str(Path(__file__).parents[1])))
            assert "24 windows embedded" in others[0].communicate()[0]

    assert embed(store, plugin(on_windows(let_another_finish)))[0]["embedded"] == 0
    assert len(vectors(store, "mine")) == WINDOWS


def test_a_model_dropped_meanwhile_gets_no_vectors(store, corpus):
    def drop(windows):
        store.sql("delete from models", write=True)

    with pytest.raises(EvalstoreError, match="dropped from the store"):
        embed(store, plugin(on_windows(drop)))
    assert vectors(store, "mine") == {}


_STALLING = """
import os, threading
from evalstore.embed import Plugin, job

job.SAVE_EVERY_S = 0
calls = []

def embed(windows):
    calls.append(windows)
    if len(calls) == 6 and "STALL" in os.environ:
        open(os.environ["STALL"], "w").close()
        threading.Event().wait()
    return windows[:, 100:108]

model = Plugin(embed=embed, version="1")
"""


def test_a_killed_job_resumes(store, corpus, tmp_path):
    (tmp_path / "stalling.py").write_text(_STALLING)
    stalled = tmp_path / "stalled"
    spec = f"mine=python:{tmp_path}/stalling.py:model"
    with start(store, "embed", spec, *PLAN_WORDS, STALL=str(stalled)) as process:
        while not stalled.exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        process.kill()
    assert len(vectors(store, "mine")) == 12
    assert embed(store, plugin(), plugin(name="undisturbed"))[0]["embedded"] == 12
    assert vectors(store, "mine") == vectors(store, "undisturbed")


def test_collapsed_vectors_are_called_out(store, corpus, monkeypatch):
    warned = []
    monkeypatch.setattr(job.log, "warning", lambda text, name: warned.append(name))
    embed(store, "mfcc", plugin(lambda windows: 1 + 1e-3 * first_samples(windows), name="flat"))
    assert warned == ["flat"]
