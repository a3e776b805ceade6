"""The GPU path, with stand-ins for the GPU."""

import subprocess
import sys
import threading
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import checkpoints
import numpy as np
import pytest
from embed_support import (
    PLAN_WORDS,
    WINDOWS,
    embed,
    first_samples,
    load,
    plugin,
    vectors,
    with_shared_corpus,
    write_corpus,
)

from evalstore import EvalstoreError
from evalstore.embed import hardware
from evalstore.embed import model as loading
from evalstore.embed.batching import Batcher
from evalstore.embed.decoding import StaleAudio, Window
from evalstore.embed.feeding import feed
from evalstore.embed.spec import parse

NOISE = np.random.default_rng(0).normal(0, 0.1, (2000, 800)).astype(np.float32)


@pytest.fixture
def _two_gpus(monkeypatch):
    monkeypatch.setattr(hardware, "_nvidia_gpus", lambda: ["Stand-in"] * 2)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def on_gpu(worker, alone=first_samples):
    model = load(plugin(alone))
    return replace(model, encoder=replace(model.encoder, device="cuda:0", on_one_core=worker))


@pytest.mark.usefixtures("_two_gpus")
def test_each_model_takes_the_device_that_it_can_and_says_so(store, cli, tmp_path, monkeypatch):
    with_shared_corpus(store)
    words = ["embed", checkpoints.small_onnx(tmp_path), "mfcc", *PLAN_WORDS, "--costs=never"]
    for device in ([], ["--device=cuda:1"]):
        small, mfcc = cli(*words, *device).stderr.splitlines()[:2]
        assert "small runs on cpu" in small
        assert small.endswith(
            'Leave it installed, and run: pip install "onnxruntime-gpu[cuda,cudnn]"'
        )
        assert mfcc == f"mfcc runs on cpu ({hardware.cpu_name()})."
    assert "unused" not in cli(*words, "--device=cpu").stderr
    assert "as there is none" in cli(*words, "--device=cuda:2", ok=False).stderr
    done = embed(store, plugin(), plugin(name="gpu", device="cuda"), device="cuda")
    assert [row["device"] for row in done] == ["cpu", "cuda:0"]
    monkeypatch.setattr("evalstore.embed.adapters.onnx.versions", lambda names: names)
    assert "--force-reinstall --no-deps onnxruntime-gpu" in cli(*words).stderr
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "unused" not in cli(*words).stderr


def test_models_on_a_gpu_never_wait_for_one_on_the_cpu(store):
    with_shared_corpus(store)
    calls = []

    def noting(name):
        return lambda windows: (
            calls.extend([name] * (windows.shape[1] == 16000)) or first_samples(windows)
        )

    slow, fast = plugin(noting("cpu")), plugin(noting("gpu"), name="fast", device="cuda")
    embed(store, slow, fast, batch_size=2)
    assert calls == ["gpu"] * 12 + ["cpu"] * 12
    assert vectors(store, "fast") == vectors(store, "mine")
    assert len(vectors(store, "fast")) == WINDOWS


def test_changed_files_are_named_whichever_device_met_them(store):
    files = sorted(map(str, with_shared_corpus(store).glob("s0/*.wav")))
    batchers = {"cpu": Batcher(load(plugin())), "gpu": Batcher(on_gpu(first_samples))}
    windows = [
        Window(number, "another hash", file, None, 0, 1, [name])
        for number, (file, name) in enumerate(zip(files, batchers, strict=True))
    ]
    with pytest.raises(StaleAudio) as raised:
        list(feed(batchers, windows, {}))
    assert sorted(raised.value.faults) == files


def test_whole_utterances_of_one_length_meet_in_a_batch(store, tmp_path, monkeypatch):
    monkeypatch.setattr("evalstore.embed.batching._MAX_WAITING_S", 5)
    store.ingest(write_corpus(tmp_path / "voices", (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)))
    shapes = []
    fast = plugin(lambda w: shapes.append(w.shape) or first_samples(w), name="fast", device="cuda")
    embed(store, fast, plugin(), seconds="whole")
    assert shapes[2:] == [(4, 1600 * tenths) for tenths in range(10, 4, -1)]
    assert vectors(store, "fast") == vectors(store, "mine")


def test_utterances_of_unlike_lengths_overlap_and_full_batches_go_two_at_a_time():
    meeting, running, most = threading.Barrier(4, timeout=60), [], []

    def four_at_once(windows):
        meeting.wait()
        return first_samples(windows)

    clips = [NOISE[at, : 800 - at] for at in range(9)]
    found = Batcher(on_gpu(four_at_once)).embed_all(enumerate(clips))
    assert (np.array([found[at] for at in range(9)]) == first_samples(NOISE[:9])).all()

    def counting(windows):
        running.append(1)
        threading.Event().wait(0.02)
        most.append(len(running))
        running.pop()
        return first_samples(windows)

    Batcher(on_gpu(counting), 2).embed_all(enumerate(np.ones((20, 8 * 16000), np.float32)))
    assert max(most) <= 2


@pytest.mark.parametrize("with_workers", [False, True])
@pytest.mark.parametrize("comes_free", [False, True])
def test_the_batch_grows_back_and_tries_ever_more_rarely(comes_free, with_workers):
    sizes, windows = [], np.lib.stride_tricks.sliding_window_view(NOISE.ravel(), 128_000)[:600]

    def cramped(batch):
        if batch.shape[1] == 128_000:
            sizes.append(len(batch))
            if len(batch) > 2 and not (comes_free and len(sizes) > 1):
                threading.Event().wait(0.05)  # So that the next batch fails beside it.
                raise MemoryError
        return first_samples(batch)

    model = on_gpu(cramped if with_workers else None, cramped)
    found = Batcher(model, 4).embed_all(enumerate(windows))
    assert (np.array([found[at] for at in range(600)]) == first_samples(windows)).all()
    if comes_free:
        assert sizes.count(4) > 120
    else:
        assert 3 <= sum(size > 2 for size in sizes) <= 9
        assert sizes.count(2) > 280


def test_a_model_that_fails_on_a_macs_gpu_takes_the_cpu(monkeypatch, caplog):
    encoder = load(plugin()).encoder

    def lacking(windows):
        raise NotImplementedError("aten::fold is not implemented for the MPS device")

    on_mps = replace(encoder, device="mps", embed=lacking)
    monkeypatch.setattr(loading, "open_encoder", lambda _, device: encoder if device else on_mps)
    [model] = loading.load_all([parse("mfcc")])
    assert model.encoder.device == "cpu"
    assert "It fails on mps (NotImplementedError: aten::fold" in caplog.text


@pytest.mark.toolkit
@pytest.mark.parametrize(
    ("present", "n_cuda", "mps", "text", "wanted", "device", "why"),
    [
        ("cuda:0 cuda:1", 2, False, "ge2e", None, "cuda:0", None),
        ("cuda:0 cuda:1", 2, False, "ge2e", "cuda:1", "cuda:1", None),
        ("cuda:0", 0, False, "ge2e", None, "cpu", "CUDA"),
        ("cuda:0", 0, False, "ge2e", "cuda:0", "cpu", "CUDA"),
        ("cuda:0", 0, False, "ge2e", "cpu", "cpu", None),
        ("cuda:0", 1, False, "ge2e", "cuda:1", None, None),
        ("", 0, False, "ge2e", "cuda:0", None, None),
        ("", 0, False, "ge2e", None, "cpu", None),
        ("mps", 0, True, "ge2e", None, "mps", None),
        ("mps", 0, True, "ge2e,precision=bf16", None, "cpu", "no bf16"),
    ],
)
def test_torchs_device(present, n_cuda, mps, text, wanted, device, why, monkeypatch):
    from evalstore.embed.adapters import torch_runtime

    monkeypatch.setattr(torch_runtime, "gpus", present.split)
    monkeypatch.setattr(torch_runtime, "_cuda_count", lambda: n_cuda)
    monkeypatch.setattr("torch.mps.is_available", lambda: mps)
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"bf16": True})
    with nullcontext() if device else pytest.raises(EvalstoreError, match="finds no device"):
        chosen = torch_runtime.Placement.choose(parse(text), wanted)
        assert str(chosen.device) == device
        assert why in chosen.why_no_gpu if why else chosen.why_no_gpu is None


@pytest.mark.toolkit
def test_each_worker_has_a_stream_and_none_of_them_rounds_to_tf32(monkeypatch):
    import torch

    from evalstore.embed.adapters import torch_runtime

    streams, seen, meeting = [], [], threading.Barrier(4, timeout=60)

    @contextmanager
    def entering(stream):
        streams.append(stream)
        yield

    monkeypatch.setattr(torch.cuda, "Stream", lambda device: object())
    monkeypatch.setattr(torch.cuda, "stream", entering)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "get_device_name", str)
    monkeypatch.setattr(
        torch_runtime, "_stream", torch_runtime.cache(torch_runtime._stream.__wrapped__)
    )
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)

    def forward(windows):
        if windows.shape[1] < 800:
            threading.Event().wait(0.01 * meeting.wait())
            seen.append(torch.backends.cudnn.conv.fp32_precision)
        return torch.from_numpy(first_samples(windows))

    placement = torch_runtime.Placement(torch.device("cuda:0"), "fp32")
    encoder = placement.encoder(torch.nn.Identity(), forward, frontend={}, files=[], revision=None)
    clips = [NOISE[at, : 800 - at] for at in range(9)]
    assert len(Batcher(loading.verified(parse("ge2e"), encoder)).embed_all(enumerate(clips))) == 9
    assert (len(streams), len(set(streams)), set(seen)) == (8, 4, {"ieee"})
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.toolkit
@pytest.mark.parametrize("n_samples", [560, 16000, 16160])
def test_batched_features_are_those_of_the_toolkits(n_samples):
    import torch
    from transformers import SeamlessM4TFeatureExtractor

    from evalstore.embed.adapters import kaldi, torch_fbank

    audio = loading.check_signals(3, n_samples / 16000, 16000)
    audio[0, 2000:6000] = 0
    ours = torch_fbank.fbank(torch.from_numpy(audio), 80)
    np.testing.assert_allclose(ours, [kaldi.fbank(row, 80) for row in audio], atol=2e-3)
    theirs = SeamlessM4TFeatureExtractor()(list(audio), sampling_rate=16000, padding=False)
    ours = torch_fbank.w2v_bert_features(torch.from_numpy(audio), 80, 2)
    np.testing.assert_allclose(ours, theirs["input_features"], atol=1e-3)


@pytest.mark.toolkit
def test_the_gpu_script_needs_few_packages():
    absent = "av click duckdb kaldi_native_fbank platformdirs pyarrow scipy soundfile soxr"
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({absent.split()})); import gpu;"
        "sys.exit(gpu.main('--device cpu --audio 8 --models campplus'.split()))"
    )
    folder = Path(__file__).parents[2] / "benchmarks"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("times the loop") == 2
