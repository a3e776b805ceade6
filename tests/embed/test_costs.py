"""The cost table, on models whose time and memory are known because the test sets them."""

import sys
from itertools import count

import numpy as np
import pytest
from embed_support import (
    PLAN_WORDS,
    WINDOWS,
    embed,
    load,
    plugin,
    rows,
    vectors,
    with_shared_corpus,
)

from evalstore.embed import costs as measuring
from evalstore.embed import hardware, stopwatch
from evalstore.embed.hardware import cpu_name

_KNOWN = """
import sys, time
import numpy as np
from evalstore.embed import Plugin

def heavy(device):
    weights = np.ones(100_000_000, np.uint8)
    clock, now = [0.0], time.time
    if "pytest" not in sys.modules:
        # In the process that measures it, loading takes ages and every batch exactly 40 ms.
        time.time, time.perf_counter = lambda: now() + 10**6, lambda: clock[0]

    def embed(windows):
        clock[0] += 0.04
        return windows[:, :8] + weights[0]

    return Plugin(embed=embed, version="1")

def light(device):
    return Plugin(embed=lambda windows: windows[:, :8], version="1")

def homebound(device):
    if "pytest" not in sys.modules:
        raise RuntimeError("no licence server")
    return light(device)
"""


@pytest.fixture
def known(store, tmp_path):
    with_shared_corpus(store)
    (tmp_path / "known.py").write_text(_KNOWN)
    return lambda name: f"{name}=python:{tmp_path}/known.py:{name}"


def costs(store):
    return {row["model"]: row for row in store.sql("from model_costs").to_pylist()}


def test_each_model_is_charged_its_own_time_and_memory(store, known):
    embed(store, known("heavy"), known("light"), costs="once")
    heavy, light = costs(store)["heavy"], costs(store)["light"]
    for column in ("latency_median_ms", "latency_p95_ms", "ms_per_4s_window"):
        assert heavy[column] == pytest.approx(40) != light[column]
    assert heavy["real_time_factor"] == pytest.approx(0.01)
    # Two windows of 4 s in each 40 ms.
    assert heavy["throughput_audio_s_per_s"] == pytest.approx(200)
    assert heavy["cold_start_s"] > 10**6 > light["cold_start_s"] > 0
    assert (heavy["hardware"], heavy["device"], heavy["peak_gpu_mb"]) == (cpu_name(), "cpu", None)
    if sys.platform != "win32":
        assert heavy["peak_host_mb"] - light["peak_host_mb"] == pytest.approx(100, abs=25)


def test_a_plain_embed_measures_once_per_hardware(store, known, cli, monkeypatch):
    turns, figures = count(1), stopwatch.speed(load(plugin()), None)
    monkeypatch.setattr(
        measuring, "_in_fresh_process", lambda *_: figures | {"n_timings": next(turns)}
    )
    query = "select hardware, n_timings from model_costs order by n_timings"
    for _ in range(2):
        cli("embed", known("light"), *PLAN_WORDS)
    assert rows(store, query) == [(cpu_name(), 1)]
    cli("embed", "light", *PLAN_WORDS, "--costs=again")
    store.sql("update model_costs set hardware = 'another machine'", write=True)
    cli("embed", "light", *PLAN_WORDS)
    assert rows(store, query) == [("another machine", 2), (cpu_name(), 3)]


def test_an_object_gets_no_figure_that_would_include_its_host_process(store, known):
    def cramped(windows):
        if len(windows) > 2:
            raise MemoryError
        return np.ones((len(windows), 2)) + windows[:, :2]

    embed(store, plugin(cramped), costs="once", batch_size=8)
    row = costs(store)["mine"]
    assert row["batch_size"] == 2
    assert row["throughput_audio_s_per_s"] > 0
    assert row["cold_start_s"] is row["peak_host_mb"] is None


def test_a_failed_measurement_loses_no_vectors(store, known, cli):
    assert "no licence server" in cli("embed", known("homebound"), *PLAN_WORDS).stderr
    assert len(vectors(store, "homebound")) == WINDOWS
    assert costs(store) == {}


@pytest.mark.parametrize("others_s", [0, 10**6])
def test_timings_on_a_busy_machine_are_called_out(others_s, monkeypatch):
    warned = []
    monkeypatch.setattr(measuring, "others_cpu_s", iter([5, 5 + others_s]).__next__)
    monkeypatch.setattr(measuring.log, "warning", lambda text, *_: warned.append(text))
    assert measuring._measure(measuring.Subject.of(load(plugin())), None)["busy"] == bool(others_s)
    assert ["are too slow" in text for text in warned] == [True] * bool(others_s)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/stat")
def test_other_programs_time_leaves_out_ours_and_other_cores(monkeypatch):
    stat = "cpu 9 9 9 9\ncpu0 100 200 300 5000\ncpu1 7000 0 0 0\nintr 1 2 3"
    monkeypatch.setattr(hardware.Path, "read_text", lambda path: stat)
    monkeypatch.setattr(hardware.os, "sched_getaffinity", lambda process: {0})
    monkeypatch.setattr(hardware.os, "sysconf", lambda name: 100)
    monkeypatch.setattr(hardware.os, "times", lambda: (1, 0.5, 0.25, 0.25, 99))
    found = hardware.others_cpu_s()
    monkeypatch.undo()
    assert found == 4
