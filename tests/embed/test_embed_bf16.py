"""bf16 on OpenVINO: judged loosely itself, on a graph that is judged tightly in fp32."""

from dataclasses import replace

import checkpoints
import numpy as np
import pytest
from embed_support import WINDOWS, cosines, embed, load, rows, speech, with_shared_corpus

from evalstore import EvalstoreError
from evalstore.embed import graph_cache, openvino_runtime, optimised
from evalstore.embed.adapters import onnx_bf16
from evalstore.embed.batching import Batcher
from evalstore.embed.model import check_signals

pytestmark = pytest.mark.toolkit

SIGNALS = check_signals(4, 1.5, 16000)


@pytest.fixture
def bf16(tmp_path, monkeypatch):
    if not openvino_runtime.has_bf16():
        pytest.skip("this processor has no bf16 arithmetic")
    monkeypatch.setattr(graph_cache, "folder", lambda: tmp_path / "graphs")
    monkeypatch.setattr(optimised, "repaid_s", lambda size: 0)


def run(model, windows, batch_size=None):
    batcher = Batcher(model, batch_size)
    batcher.expect(1)
    found = batcher.embed_all(enumerate(windows))
    return np.array([found[at] for at in sorted(found)]), batcher.output.made_by["runtime"]


def assert_is_bf16_of(spec, windows, lowest):
    model, exact = load(f"{spec},precision=bf16"), load(spec)
    found, runtimes = run(model, windows)
    assert runtimes == {"openvino"}
    wanted = [exact.embed(window[None].copy())[0] for window in windows]
    assert lowest < cosines(found, wanted).min() < 0.9999999
    assert cosines(wanted[:-1], wanted[1:]).min() < lowest
    assert (run(model, windows, 1)[0] == found).all()


@pytest.mark.parametrize("build", [checkpoints.ecapa, checkpoints.titanet])
def test_an_exported_network_runs_in_bf16_whatever_the_batches(build, bf16, tmp_path):
    assert_is_bf16_of(build(tmp_path), SIGNALS, 0.999)


def test_real_weights_in_an_onnx_file_run_in_bf16(bf16, tmp_path, shared_data):
    # CAM++ pools segments of 2 s, so these end before, at and after the end of one.
    lengths = (0.6, 2, 2, 2.015, 2.04, 4.5)
    windows = [speech(shared_data, index, seconds) for index, seconds in enumerate(lengths)]
    assert_is_bf16_of(checkpoints.campplus_onnx(tmp_path), windows, 0.99)


def test_a_fault_that_is_smaller_than_the_bound_of_bf16_is_caught(bf16, tmp_path):
    model = load(f"{checkpoints.ecapa(tmp_path)},precision=bf16")
    right = model.encoder.portable
    wrong = replace(right, features=lambda windows: right.features(windows) * np.float32(1.02))
    model = replace(model, encoder=replace(model.encoder, portable=wrong))
    assert run(model, SIGNALS)[1] == {"torch"}


def test_an_onnx_file_is_checked_at_each_length(bf16, tmp_path, monkeypatch):
    model = load(f"{checkpoints.small_onnx(tmp_path)},precision=bf16")
    infer = openvino_runtime._Compiled.infer
    monkeypatch.setattr(openvino_runtime._Compiled, "infer", lambda *a: 1.01 * infer(*a))
    with pytest.raises(EvalstoreError, match="it gives other vectors"):
        run(model, SIGNALS)


@pytest.mark.parametrize("bound", ["BF16_USUAL", "BF16_WORST"])
def test_a_network_that_bf16_moves_too_far_is_refused(bound, bf16, tmp_path, monkeypatch):
    monkeypatch.setattr(openvino_runtime, bound, 1e-5)
    with pytest.raises(EvalstoreError, match="bf16 moves a vector"):
        load(f"{checkpoints.small_onnx(tmp_path)},precision=bf16")


def test_an_onnx_file_keeps_its_precision(bf16, store, tmp_path):
    with_shared_corpus(store)
    embed(store, checkpoints.small_onnx(tmp_path, external=True), precision="bf16", probes=1)
    embed(store, "small")
    query = "select precision, runtime, sum(n_vectors) from models join embed_jobs using (model)"
    assert rows(store, f"{query} group by all") == [("bf16", "openvino", WINDOWS)]
    # So another processor's rounding cannot make it another model.
    in_fp32 = load(f"small=onnx:{tmp_path}/small.onnx").check_vector
    assert rows(store, "select check_vector from models") == [(in_fp32.tolist(),)]
    with pytest.raises(EvalstoreError, match="differs in precision"):
        embed(store, "small", precision="fp32")


@pytest.mark.parametrize(
    ("device", "message"), [(None, "has no bf16 arithmetic"), ("cuda", "only on a CPU")]
)
def test_an_onnx_file_is_refused_where_it_has_no_bf16(
    device, message, store, tmp_path, monkeypatch
):
    monkeypatch.setattr(onnx_bf16, "has_bf16", lambda: False)
    with_shared_corpus(store)
    with pytest.raises(EvalstoreError, match=message):
        embed(store, checkpoints.small_onnx(tmp_path), precision="bf16", device=device)
