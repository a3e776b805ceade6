"""The optimised runtime: used only where it repays and proves parity, whatever the cache holds."""

import gc
import signal
import subprocess
import sys
from dataclasses import replace
from unittest.mock import patch

import checkpoints
import numpy as np
import pytest
from embed_support import (
    WINDOWS,
    cosines,
    embed,
    load,
    rows,
    shadow,
    speech,
    vectors,
    with_shared_corpus,
)

from evalstore.embed import graph_cache, openvino_runtime, optimised
from evalstore.embed.batching import Batcher
from evalstore.embed.model import check_signals

pytestmark = pytest.mark.toolkit

EMBED = optimised.Optimised.embed
SIGNALS = np.concatenate([check_signals(4, 1, 16000), check_signals(4, 1, 16000)[:, ::-1]])


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(graph_cache, "folder", lambda: tmp_path / "graphs")
    monkeypatch.setattr(optimised, "repaid_s", lambda size: 7.5 / optimised.cores())
    return tmp_path / "graphs"


@pytest.fixture(scope="module")
def ecapa(tmp_path_factory):
    return load(checkpoints.ecapa(tmp_path_factory.mktemp("ecapa")))


def run(model, windows=SIGNALS):
    """The runtimes that ran, after checking every vector against the toolkit's."""
    batcher = Batcher(model, 2)
    batcher.expect(optimised.suitable_s(len(samples) / 16000 for samples in windows))
    batcher.embed_all(enumerate(windows))
    found = [batcher.output.vectors[number] for number in range(len(windows))]
    wanted = [model.embed(samples[None].copy())[0] for samples in windows]
    assert cosines(found, wanted).min() > 0.999999
    assert cosines(wanted[:-1], wanted[1:]).min() < 0.999
    return batcher.output.made_by["runtime"]


def altered(model, **parts):
    portable = replace(model.encoder.portable, **parts)
    return replace(model, encoder=replace(model.encoder, portable=portable))


def no_export(window):
    raise RuntimeError("unsupported operator")


@pytest.mark.parametrize(
    ("build", "avx512"), [("ecapa", True), ("ecapa", False), ("xvector", False), ("titanet", True)]
)
def test_one_graph_gives_the_toolkit_s_vectors_at_every_length(
    build, avx512, tmp_path, shared_data, cache, monkeypatch
):
    monkeypatch.setattr("evalstore.embed.adapters.exporting._has_avx512", lambda: avx512)
    # Wide enough for the layers that are exported as matrix products.
    model = load(getattr(checkpoints, build)(tmp_path, *[352] * (build != "xvector")))
    lengths = (2, 2, 2, 2, 1.37, 1.6, 1.0101, 2.5, 2.995, 5.3, 5.76, 5.123)
    windows = [speech(shared_data, index % 6, seconds) for index, seconds in enumerate(lengths)]
    with patch.object(optimised.Optimised, "embed", autospec=True, side_effect=EMBED) as fast:
        assert run(model, windows) == {"openvino"}
    assert {call.args[1].shape[1] for call in fast.mock_calls} == set(map(len, windows))
    assert len(list(cache.iterdir())) == 1


@pytest.mark.parametrize("network", ["campplus", "eres2net"])
def test_one_graph_of_3dspeakers_takes_every_length(network, tmp_path, shared_data):
    """CAM++ pools over segments of 2 s: these end before, at and after a segment's end."""
    real = f"campp=3dspeaker:{checkpoints.campplus_weights()}"
    model = load(real if network == "campplus" else checkpoints.eres2net(tmp_path))
    lengths = (2, 1.37, 2.015, 2.035, 4.4)
    windows = [speech(shared_data, index, seconds) for index, seconds in enumerate(lengths)]
    assert run(model, windows) == {"openvino"}


def test_a_length_at_which_it_differs_is_never_taken(ecapa):
    def features(windows):
        wrong = windows.shape[1] >= 48000
        return ecapa.encoder.portable.features(windows) * np.float32(1.5 if wrong else 1)

    windows = [*SIGNALS, *check_signals(4, 3, 16000), *check_signals(2, 3.5, 16000)]
    assert run(altered(ecapa, features=features), windows) == {"torch", "openvino"}


def test_what_is_too_short_for_the_toolkit_stays_so(ecapa):
    batcher = Batcher(ecapa, 1)
    batcher.expect(100)
    batcher.embed_all(enumerate([*SIGNALS, SIGNALS[0, :8000], SIGNALS[0, :400]]))
    assert batcher.output.failures == {9: "too short for this model"}
    assert "openvino" in batcher.output.made_by["runtime"]


def test_a_nemo_network_that_sees_its_padding_stays_on_torch(tmp_path):
    assert run(load(checkpoints.titanet(tmp_path, masked=False))) == {"torch"}


def test_a_small_job_exports_nothing(ecapa, cache):
    assert run(ecapa, SIGNALS[:7]) == {"torch"}
    assert not cache.exists()


def test_a_smaller_network_needs_a_longer_job(ecapa, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setenv("EVALSTORE_CORES", "1")
    sized = [replace(ecapa, encoder=replace(ecapa.encoder, n_parameters=n)) for n in (4e6, 21e6)]
    found = [[optimised.repays(model, audio_s) for audio_s in (200, 300, 900)] for model in sized]
    assert found == [[False, False, True], [False, True, True]]


def test_the_second_job_takes_the_graph_from_the_cache(ecapa):
    unexportable = altered(ecapa, export=no_export)
    assert run(unexportable) == {"torch"}
    run(ecapa)
    assert "openvino" in run(unexportable)


@pytest.mark.parametrize("wrong_on", ["the test signal", "the job's audio"])
def test_a_runtime_that_gives_other_vectors_is_not_used(wrong_on, ecapa):
    def features(windows):
        is_signal = windows.shape[1] == 32000
        wrong = is_signal == (wrong_on == "the test signal")
        return ecapa.encoder.portable.features(windows) * np.float32(1.05 if wrong else 1)

    assert run(altered(ecapa, features=features)) == {"torch"}


@pytest.mark.parametrize("damage", ["cut", "one bit", "no graph", "another model's", "no folder"])
def test_a_damaged_cache_is_harmless(damage, ecapa, cache, tmp_path):
    run(ecapa)
    [file] = cache.iterdir()
    graph, key = file.read_bytes(), file.name.partition("-")[0]
    if damage == "cut":
        file.write_bytes(graph[:5000])
    elif damage == "one bit":
        file.write_bytes(graph[:500_000] + bytes([graph[500_000] ^ 1]) + graph[500_001:])
    elif damage == "no graph":
        graph_cache.write(key, b"something else")
    elif damage == "another model's":
        other = load(checkpoints.ecapa(tmp_path, width=32))
        graph_cache.write(key, other.encoder.portable.export(SIGNALS[:1]))
    else:
        file.unlink()
        cache.rmdir()
        cache.write_text("in the way")
    assert "openvino" in run(ecapa)
    if cache.is_dir():
        assert [each.read_bytes() for each in cache.iterdir()] == [graph]


def test_ctrl_c_still_works_once_compiled_networks_are_freed(ecapa):
    held = [optimised.Optimised(ecapa) for _ in range(3)]
    for at in range(3):
        held[at].check(SIGNALS[:2])
        assert held[at].takes(1)
    while held:
        del held[0]
        gc.collect()
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def test_the_cache_keeps_to_its_size(monkeypatch):
    monkeypatch.setattr(graph_cache, "MAX_BYTES", 25)
    for key in "abc":
        graph_cache.write(key, key.encode() * 10)
    assert sum(graph_cache.read(key) is not None for key in "abc") == 2


def test_the_job_records_what_ran(store, ecapa, monkeypatch):
    with_shared_corpus(store)
    source = f"speechbrain:{ecapa.spec.source}"
    embed(store, f"large={source}")
    monkeypatch.setattr(optimised, "repaid_s", lambda size: 1000)
    embed(store, f"small={source}")
    query = "select model, runtime, n_vectors from embed_jobs order by model"
    assert rows(store, query) == [
        ("large", "openvino", WINDOWS),
        ("small", "torch", WINDOWS),
    ]
    large, small = vectors(store, "large"), vectors(store, "small")
    assert cosines([large[key] for key in small], list(small.values())).min() > 0.999999


@pytest.mark.parametrize(
    ("code", "note"),
    [
        (None, 'Run: pip install "openvino"'),
        ("raise OSError('no libtbb')", "importing openvino failed (OSError: no libtbb). Installed"),
    ],
)
def test_without_a_working_openvino_torch_does_the_job(
    code, note, ecapa, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(optimised, "core", openvino_runtime.core.__wrapped__)
    monkeypatch.setitem(sys.modules, "openvino", None)
    if code:
        shadow(monkeypatch, tmp_path, "openvino", code)
    with caplog.at_level("INFO"):
        assert run(ecapa) == {"torch"}
    assert note in caplog.text


def test_openvino_is_imported_without_its_telemetry(tmp_path):
    # Found before the real one, so that a failure of this test sends nothing either.
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit('telemetry was imported')")
    program = "from evalstore.embed.openvino_runtime import core; core()"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
