"""Decoding for a job: what it costs, how far it runs ahead, and what it blames on the audio."""

import errno
import os
import threading
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from evalstore.embed import decoding
from evalstore.etl.audio import AudioError, content_hash, read_spans
from evalstore.etl.decoders import unreadable

NOISE = np.random.default_rng(0).normal(0, 0.1, 16000 * 20)


def windows_of(file, count=20):
    soundfile.write(file, NOISE[: 16000 * count], 16000)
    recording = content_hash(file)
    return [decoding.Window(at, recording, str(file), None, at, 1, ["m"]) for at in range(count)]


def decode(windows):
    return decoding.decode(windows, {"m": 16000}, {})


def test_a_long_file_is_hashed_once_unless_it_is_touched(tmp_path, monkeypatch):
    file, hashed = tmp_path / "long.wav", []
    windows = windows_of(file)
    monkeypatch.setattr(decoding, "_TASK_S", 2)
    monkeypatch.setattr(decoding, "content_hash", lambda f: hashed.append(f) or content_hash(f))
    assert len(list(decode(windows))) == 20
    assert hashed == [file]

    def overwritten(*arguments):
        for number, samples in enumerate(read_spans(*arguments)):
            if number == 10:
                soundfile.write(file, -NOISE, 16000)
                os.utime(file, (1, 1))
            yield samples

    monkeypatch.setattr(decoding, "read_spans", overwritten)
    found = []
    with pytest.raises(decoding.StaleAudio, match="has changed"):
        found += decode(windows)
    assert [item.window.window_id for item in found] == list(range(10))


def test_short_files_are_decoded_more_than_a_gpu_s_batch_ahead(tmp_path, monkeypatch):
    [first] = windows_of(tmp_path / "short.wav", 1)
    windows = [replace(first, window_id=at, channel=[None, 0][at % 2]) for at in range(2000)]
    begun, reader = [], decoding._Reader
    monkeypatch.setenv("EVALSTORE_CORES", "1")
    monkeypatch.setattr(decoding, "_Reader", lambda *a: begun.extend(a[0]) or reader(*a))
    next(decode(windows))
    assert 64 * 8 < len(begun) < 1000


def test_long_files_are_decoded_side_by_side_on_any_number_of_cores(tmp_path, monkeypatch):
    files = [windows_of(tmp_path / f"{number}.wav", 6) for number in range(12)]
    all_there = threading.Barrier(12, timeout=20)

    def together(*arguments):
        for samples in read_spans(*arguments):
            all_there.wait()
            yield samples

    monkeypatch.setattr(decoding, "cores", lambda: 13)
    monkeypatch.setattr(decoding, "_TASK_S", 2)
    monkeypatch.setattr(decoding, "read_spans", together)
    found = list(decode([window for of_file in files for window in of_file]))
    assert len({(item.window.path, item.window.start_s) for item in found}) == len(found) == 72
    for item in found:
        wanted = NOISE[16000 * item.window.start_s :][:16000]
        np.testing.assert_allclose(item.audio, wanted, atol=1e-4)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_one_sample_that_is_not_finite_is_found(value):
    assert decoding._fault(np.insert(NOISE, 777, value).astype("f4")) == "non-finite samples"


def test_a_passing_fault_of_the_system_is_not_blamed_on_the_audio(tmp_path, monkeypatch):
    windows = windows_of(tmp_path / "remote.wav", 3)

    def stale(path, *_):
        raise unreadable(path, OSError(errno.ESTALE, "Stale file handle"))

    monkeypatch.setattr(decoding, "read_spans", stale)
    with pytest.raises(decoding.StaleAudio, match=r"remote\.wav cannot be read"):
        next(decode(windows))


@pytest.mark.parametrize(("suffix", "passes"), [("ogg", 1), ("mp3", 1), ("flac", 15)])
def test_damage_that_cannot_be_skipped_is_met_once(suffix, passes, tmp_path, monkeypatch):
    windows, tried = windows_of(tmp_path / f"cut.{suffix}"), []

    def cut_at_5_s(path, spans, *arguments):
        tried.append(spans)
        yield from read_spans(path, [span for span in spans if span[0] < 5], *arguments)
        raise AudioError(path, "is truncated", "Restore it.")

    monkeypatch.setattr(decoding, "read_spans", cut_at_5_s)
    assert [isinstance(item.audio, str) for item in decode(windows)] == [False] * 5 + [True] * 15
    assert len(tried) == passes
