"""Keeping a GPU fed: quick filter banks, and saves that it does not wait for."""

import threading
from dataclasses import replace

import kaldi_native_fbank as knf
import numpy as np
import pytest
from embed_support import WINDOWS, embed, first_samples, load, plugin, vectors, with_shared_corpus

from evalstore import EvalstoreError
from evalstore.embed import job
from evalstore.embed.adapters import kaldi
from evalstore.embed.model import check_signals


@pytest.mark.parametrize("gain", [1, 32768])
@pytest.mark.parametrize(
    ("window", "mels", "rate", "seconds"),
    [
        ("povey", 80, 16000, 0.025),
        ("povey", 40, 16000, 4.015),
        ("hamming", 80, 16000, 8.025),
        ("hamming", 126, 16000, 1),
        ("hanning", 23, 8000, 1),
        ("blackman", 64, 22050, 1),
        ("rectangular", 80, 44100, 1),
        ("povey", 80, 48000, 1),
        ("povey", 3, 10240, 1),
    ],
)
def test_filter_banks_are_kaldi_s(window, mels, rate, seconds, gain):
    samples = check_signals(1, seconds, rate)[0] + 0.125
    samples[2000:4000], samples[5000:7000] = 0, 0.25
    options = knf.FbankOptions()
    options.mel_opts.num_bins, frames = mels, options.frame_opts
    frames.window_type, frames.dither, frames.samp_freq = window, 0, rate
    stream = knf.OnlineFbank(options)
    stream.accept_waveform(rate, (gain * samples).tolist())
    stream.input_finished()
    wanted = np.array([stream.get_frame(at) for at in range(stream.num_frames_ready)])
    found = kaldi.fbank(gain * samples, mels, window, rate)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, wanted, atol=5e-3)
    assert np.abs(found - wanted).mean() < 3e-5


def test_a_band_without_a_bin_is_refused_as_in_kaldi():
    with pytest.raises(ValueError, match="127 mel bands are too many for 16000 Hz"):
        kaldi.fbank(np.ones(400, np.float32), 127)


def job_on_a_gpu(store, function, monkeypatch):
    with_shared_corpus(store)
    embed(store, plugin(name="plain"))
    monkeypatch.setattr(job, "SAVE_EVERY_S", 0)
    model = load(plugin())
    encoder = replace(model.encoder, device="cuda:0", embed=function)
    work = job.Job(store.db, [replace(model, encoder=encoder)], 2)
    window_ids = list(vectors(store, "plain"))
    with store.db.write() as con:
        work.prepare(con, window_ids)
    return work


def test_a_gpu_goes_on_during_a_save(store, monkeypatch):
    seen, all_seen, saved, save = [], threading.Event(), [], job.Spool.save

    def counting(windows):
        seen.extend(windows)
        if len(seen) == WINDOWS:
            all_seen.set()
        return first_samples(windows)

    def slow(spool, batches, wait_s):
        assert all_seen.wait(20)
        saved.append(len(batches[0][1]))
        return save(spool, batches, wait_s)

    work = job_on_a_gpu(store, counting, monkeypatch)
    monkeypatch.setattr(job.Spool, "save", slow)
    work.run()
    assert saved[0] < sum(saved) == work.tallies["mine"].vectors == WINDOWS
    assert vectors(store, "mine") == vectors(store, "plain")


def test_a_save_that_fails_beside_a_gpu_ends_the_job_and_loses_nothing(store, monkeypatch):
    seen, failed, save = [], threading.Event(), job.Spool.save

    def counting(windows):
        assert len(seen) < 12 or failed.wait(20)
        seen.extend(windows)
        return first_samples(windows)

    def full_once(*arguments):
        if failed.is_set():
            return save(*arguments)
        failed.set()
        raise EvalstoreError("no space")

    work = job_on_a_gpu(store, counting, monkeypatch)
    monkeypatch.setattr(job.Spool, "save", full_once)
    with pytest.raises(EvalstoreError, match="no space"):
        work.run()
    assert len(vectors(store, "mine")) == len(seen)
