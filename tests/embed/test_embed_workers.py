"""A worker per core: what runs side by side, what runs alone, and that no vector shows which."""

import threading
import time
from dataclasses import replace

import checkpoints
import numpy as np
import pytest
from embed_support import first_samples, load, plugin

from evalstore import EvalstoreError
from evalstore.embed import hardware, stopwatch, workers
from evalstore.embed.batching import Batcher
from evalstore.embed.model import check_signals

NOISE = np.random.default_rng(0).normal(0, 0.1, (40, 8000)).astype(np.float32)


@pytest.fixture(autouse=True)
def _three_cores(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 3)


def shared(on_one_core, alone=first_samples):
    model = load(plugin(alone))
    return replace(model, encoder=replace(model.encoder, on_one_core=on_one_core))


def run(model, windows, batch_size=None):
    batcher = Batcher(model, batch_size)
    batcher.embed_all(enumerate(windows))
    assert batcher.finished == len(windows)
    return np.array([batcher.output.vectors[number] for number in range(len(windows))])


def test_every_core_has_a_batch_at_once_and_each_vector_keeps_its_window():
    meeting, met = threading.Barrier(3, timeout=600), []

    def together(windows):
        met.append(meeting.wait())
        time.sleep(0.01 * met[-1])
        return first_samples(windows)

    assert (run(shared(together), NOISE) == first_samples(NOISE)).all()
    assert len(met) == 9


def test_one_clip_and_any_plugin_stay_on_the_calling_thread():
    threads = set()

    def noting(windows):
        threads.add(threading.current_thread())
        return first_samples(windows)

    run(shared(noting, noting), NOISE[:3])
    run(load(plugin(noting)), NOISE)
    assert threads == {threading.current_thread()}


def test_a_long_window_and_one_longer_than_any_before_run_alone():
    beside = []
    model = shared(lambda windows: beside.append(windows.shape[1]) or first_samples(windows))
    run(model, [np.ones(n, np.float32) for n in (900, 800, 1000, 950, 600_000, 600_000)], 1)
    assert sorted(beside) == [800, 950]


def test_a_batch_that_fails_among_others_is_run_again_alone():
    def cramped(windows):
        raise MemoryError

    assert (run(shared(cramped), NOISE) == first_samples(NOISE)).all()


def test_a_model_that_breaks_down_on_a_worker_is_an_error():
    calls = []

    def dying(windows):
        calls.append(windows.shape[1])
        if calls.count(8000) > 2:
            raise RuntimeError("device lost")
        return first_samples(windows)

    with pytest.raises(EvalstoreError, match="device lost"):
        run(shared(dying, dying), NOISE)


def test_the_cores_can_be_cut_down(monkeypatch):
    monkeypatch.setenv("EVALSTORE_CORES", "1")
    assert hardware.cores() == 1
    monkeypatch.setenv("EVALSTORE_CORES", "half")
    with pytest.raises(EvalstoreError, match="EVALSTORE_CORES is 'half'"):
        hardware.cores()


def test_a_container_s_quota_counts(monkeypatch):
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda *_: 1)
    assert hardware.cores() == 1


def test_a_cpu_s_default_batch_holds_little_audio():
    model = load(plugin())
    sizes = [Batcher(model).size_for(16000 * seconds) for seconds in (1, 2, 4, 8, 60)]
    assert sizes == [4, 4, 2, 1, 1]
    assert Batcher(model, 16).size_for(16000 * 4) == 16


def test_a_slow_model_is_timed_on_few_windows(monkeypatch):
    clock, seen = [0.0], []

    def slow(windows):
        seen.append(len(windows))
        clock[0] += 6 * len(windows)
        return first_samples(windows)

    model = load(plugin(slow))
    seen.clear()
    monkeypatch.setattr(stopwatch.time, "perf_counter", lambda: clock[0])
    figures = stopwatch.speed(model, None)
    assert sum(seen) == 6
    assert (figures["latency_median_ms"], figures["latency_p95_ms"]) == (6000, None)
    assert figures["throughput_audio_s_per_s"] == pytest.approx(4 / 6)


@pytest.mark.parametrize(
    "build",
    [
        "small_onnx",
        *(
            pytest.param(name, marks=pytest.mark.toolkit)
            for name in ("ecapa", "titanet", "wavlm_sv", "w2v_bert_sv", "hub_folder")
        ),
    ],
)
def test_workers_give_the_vectors_of_single_calls(build, tmp_path):
    model = load(getattr(checkpoints, build)(tmp_path))
    assert model.encoder.on_one_core
    lengths = [16000, *np.random.default_rng(0).choice([8000, 12000, 16000, 20000], 15)]
    signals = check_signals(16, 1.25, 16000)
    windows = [np.roll(signals[at], 999 * at)[:length] for at, length in enumerate(lengths)]
    singly = np.array([model.embed(samples[None])[0] for samples in windows])
    size = np.linalg.norm(singly, axis=1)
    assert np.linalg.norm(singly[0] - singly[1]) > 1e-2 * size[0]
    for batch_size in (1, 2):
        assert (
            np.linalg.norm(run(model, windows, batch_size) - singly, axis=1) < 1e-4 * size
        ).all()


@pytest.mark.toolkit
def test_workers_leave_torch_its_threads(tmp_path):
    import torch

    before, later = torch.get_num_threads(), []
    torch.set_num_threads(2)
    try:
        run(load(checkpoints.hub_folder(tmp_path)), NOISE)
        thread = threading.Thread(target=lambda: later.append(torch.get_num_threads()))
        thread.start()
        thread.join()
        assert [torch.get_num_threads(), *later] == [2, 2]
    finally:
        torch.set_num_threads(before)


@pytest.mark.toolkit
def test_a_batch_that_runs_alone_keeps_to_the_allowed_cores(monkeypatch):
    import torch

    from evalstore.embed.adapters.torch_runtime import Placement

    monkeypatch.setenv("EVALSTORE_CORES", "1")
    encoder = Placement(torch.device("cpu"), "fp32").encoder(
        torch.nn.Identity(),
        lambda windows: torch.tensor(torch.get_num_threads()),
        frontend={},
        files=[],
        revision=None,
    )
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert (encoder.embed(NOISE), torch.get_num_threads()) == (1, 2)
    finally:
        torch.set_num_threads(before)
