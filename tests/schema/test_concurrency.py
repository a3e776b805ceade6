"""Several processes on one file."""

import time
from subprocess import TimeoutExpired

import pytest
import sharing_support as support
from embed_support import start, vectors
from sharing_support import PLAN, PLAN_WORDS, notebook

from evalstore import Store

pytestmark = pytest.mark.slow

# Stops at its 8th batch until the test lets it go on, and notes every batch of real windows.
GATED = (
    support.PLUGIN
    + """
import os, pathlib, time
from evalstore.embed import job

job.SAVE_EVERY_S = 0
plain = bands

def bands(windows):
    if "GATE" in os.environ and windows.shape == (4, 16000):
        gate = pathlib.Path(os.environ["GATE"])
        with gate.open("a") as file:
            file.write(".")
        while gate.stat().st_size == 8 and not gate.with_suffix(".open").exists():
            time.sleep(0.02)
    return plain(windows)
"""
)
BATCHES = 72 // 4


class Job:
    def __init__(self, store, name="bands"):
        self.gate = store.path.with_name(f"{name}-gate")
        self.spec = support.plugin_spec(store.path.parent, name, GATED)
        self.process = start(store, "embed", self.spec, *PLAN_WORDS, GATE=str(self.gate))

    def batches(self):
        return self.gate.stat().st_size if self.gate.exists() else 0

    def until(self, reached):
        deadline = time.monotonic() + 120
        while not reached():
            assert self.process.poll() is None, self.process.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def at_gate(self):
        self.until(lambda: self.batches() >= 8)

    def go_on(self):
        self.gate.with_suffix(".open").touch()

    def end(self):
        out, err = self.process.communicate(timeout=120)
        assert self.process.returncode == 0, err
        return out, err


@pytest.fixture
def job(store, tmp_path_factory):
    support.copy_of(support.made_once(support.basic, tmp_path_factory), store.path)
    started = []
    yield lambda *name: started.append(Job(store, *name)) or started[-1]
    for each in started:
        each.process.kill()
        each.process.communicate()


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("expected")
    store = support.copy_of(support.made_once(support.basic, tmp_path_factory), folder / "x.duckdb")
    store.embed(support.plugin_spec(folder), **PLAN)
    return vectors(store, "bands")


def spooled(store):
    return list(store.path.parent.glob("*.spool/*.npz"))


def test_two_jobs_fill_one_store_while_it_answers(store, job, expected):
    store.evaluate_open_set()
    first, second = job("bands"), job("again")
    first.at_gate()
    second.at_gate()
    assert "mfcc" in store.report("leave-one-out")
    first.go_on()
    second.go_on()
    while first.process.poll() is None:
        assert vectors(store, "bands").items() <= expected.items()
        time.sleep(0.1)
    assert all("72 windows embedded" in each.end()[0] for each in (first, second))
    assert vectors(store, "bands") == vectors(store, "again") == expected
    store.check()


@pytest.mark.parametrize("read_only", [True, False])
def test_a_notebook_neither_stalls_a_job_nor_costs_it_vectors(store, job, expected, read_only):
    running = job()
    running.at_gate()
    with notebook(store, read_only=read_only) as holder:
        running.go_on()
        running.until(lambda: len(spooled(store)) == BATCHES - 7)
        with pytest.raises(TimeoutExpired):
            running.process.wait(0.7)
    out, err = running.end()
    assert f"PID {holder.pid}" in err
    assert "72 windows embedded" in out
    assert running.batches() == BATCHES
    assert vectors(store, "bands") == expected
    assert not list(store.path.parent.glob("test.duckdb.*"))


def test_a_job_waits_for_a_store_that_is_held_when_it_starts(store, job, expected):
    with notebook(store, read_only=True) as holder:
        running = job()
        while f"PID {holder.pid}" not in (line := running.process.stderr.readline()):
            assert line
        running.go_on()
    running.end()
    assert vectors(store, "bands") == expected


def test_what_a_killed_job_had_spooled_is_not_embedded_again(store, job, expected, cli, tmp_path):
    killed = job()
    killed.at_gate()
    with notebook(store, read_only=True):
        killed.go_on()
        killed.until(lambda: len(spooled(store)) == BATCHES - 7)
        killed.process.kill()
        killed.process.wait()
    assert "unfinished embed" in cli("export", tmp_path / "copy.duckdb").stderr
    again = job()
    again.end()
    assert again.batches() == BATCHES
    assert vectors(Store(store.path), "bands") == expected
    assert not spooled(store)
