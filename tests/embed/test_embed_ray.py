"""Embedding on Ray. Ray starts only inside a network namespace that has nothing but loopback.

Run as a program, this file is what happens in there.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import checkpoints
import numpy as np
import pytest
from embed_support import (
    PLAN_WORDS,
    WINDOWS,
    embed,
    rows,
    start,
    vectors,
    with_corpus,
    with_shared_corpus,
)
from needs import offline

from evalstore import Store, packages
from evalstore.embed import cluster

_MODEL = """
import os, pathlib, time
from evalstore.embed import Plugin, job

job.SAVE_EVERY_S = 0
here = pathlib.Path(__file__).parent

def embed(windows):
    if windows.shape[1] == 16000 and (node := os.environ.get("RAY_RAYLET_PID")):
        (here / "nodes" / node).touch()
        while len(list(here.glob("nodes/*"))) < 2:
            time.sleep(0.05)
        (here / "batches" / f"{os.getpid()}-{time.time()}").touch()
        if len(list(here.glob("batches/*"))) > 4 and (here / "stall").exists():
            (here / "stalled" / str(os.getpid())).touch()
            while (here / "stall").exists():
                time.sleep(0.05)
    return windows[:, 100:108]

model = Plugin(embed=embed, version="1")
elsewhere = Plugin(embed=embed, version=os.environ.get("RAY_RAYLET_PID", "driver"))
"""


def test_without_the_flag_ray_is_never_imported(store, tmp_path):
    with_shared_corpus(store)
    (tmp_path / "ray.py").write_text("raise SystemExit('Ray was imported')")
    job = start(store, "embed", "mfcc", *PLAN_WORDS, "--costs=never", PYTHONPATH=str(tmp_path))
    assert job.communicate()[0] == "mfcc: 24 windows embedded on cpu.\n"


def test_requests_that_cannot_work_are_refused_before_ray_starts(store, cli, monkeypatch):
    with_shared_corpus(store)
    monkeypatch.setattr(cluster, "connect", None)
    monkeypatch.setattr(packages, "find_spec", lambda name: True)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for words, message in [
            (["--ray", "ltas"], "put --ray after the models"),
            (["--ray", "--device=cuda:1"], "--device is cpu or cuda"),
            ([f"--ray=127.0.0.1:{deaf.getsockname()[1]}"], "No Ray cluster answers"),
        ]:
            assert message in cli("embed", "mfcc", *words, ok=False).stderr
    monkeypatch.setattr(packages, "find_spec", lambda name: None)
    assert 'Run: pip install "ray>=' in cli("embed", "mfcc", "--ray", ok=False).stderr
    assert rows(store, "from models") == []


@pytest.mark.slow
@pytest.mark.toolkit
@pytest.mark.parametrize("scene", ["two_nodes", "this_machine"])
def test_on_a_cluster(scene, tmp_path):
    paths = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.getenv("PYTHONPATH")]))
    command = [*offline(), sys.executable, __file__, scene, tmp_path]
    subprocess.run(command, check=True, timeout=600, env=os.environ | {"PYTHONPATH": paths})


def until(condition, job):
    while not condition():
        assert job.poll() is None, job.communicate()
        time.sleep(0.05)


def finished(job):
    output, errors = job.communicate()
    assert job.returncode == 0, errors
    return output


def two_nodes(store, folder):
    from ray.cluster_utils import Cluster

    small = {"num_cpus": 1, "object_store_memory": 80 << 20, "include_dashboard": False}
    nodes = Cluster(initialize_head=True, head_node_args=small)
    nodes.add_node(**small)
    (folder / "model.py").write_text(_MODEL)
    for name in ("nodes", "batches", "stalled"):
        (folder / name).mkdir()
    (folder / "stall").touch()
    models = [f"mine=python:{folder}/model.py:model", "mfcc", checkpoints.small_onnx(folder)]
    options = [*PLAN_WORDS, "--costs=never", "--ray", nodes.address]

    def stalled():
        return sorted(int(file.name) for file in folder.glob("stalled/*"))

    # A killed worker's task starts again in another process. Then the job itself is killed.
    with start(store, "embed", *models, *options) as job:
        until(lambda: len(stalled()) == 2 and vectors(store, "mine"), job)
        os.kill(stalled()[0], signal.SIGKILL)
        until(lambda: len(stalled()) == 3, job)
        job.kill()
    saved = len(vectors(store, "mine"))
    assert 0 < saved < WINDOWS
    assert len(list(folder.glob("nodes/*"))) == 2

    # The same command carries on, loses a worker too, and finishes.
    with start(store, "embed", *models, *options) as job:
        before = set(stalled())
        until(lambda: set(stalled()) - before, job)
        os.kill(min(set(stalled()) - before), signal.SIGKILL)
        (folder / "stall").unlink()
        assert f"mine: {WINDOWS - saved} windows embedded on Ray's CPUs, {saved} al" in finished(
            job
        )

    alone = Store(folder / "alone.duckdb")
    alone.ingest(folder / "voices")
    embed(alone, *models)
    for model in ("mine", "mfcc"):
        assert vectors(store, model) == vectors(alone, model)
    ours, theirs = vectors(store, "small"), vectors(alone, "small")
    np.testing.assert_allclose([ours[key] for key in theirs], list(theirs.values()), atol=1e-4)
    assert rows(store, "select sum(n_vectors) from embed_jobs") == [(3 * WINDOWS,)]

    errors = start(
        store, "embed", f"other=python:{folder}/model.py:elsewhere", *options
    ).communicate()
    assert "not those of the machine that started the job" in errors[1], errors
    assert vectors(store, "other") == {}

    shutil.copy(folder / "voices/s0/0.wav", folder / "voices/s1/0.wav")
    errors = start(store, "embed", "ltas", *options).communicate()
    assert "s1/0.wav has changed since it was ingested on" in errors[1], errors
    assert len(vectors(store, "ltas")) == WINDOWS - 3


def this_machine(store, folder):
    degraded = [*PLAN_WORDS, "--costs=never", "--condition=noise:10"]
    assert "on Ray's CPUs" in finished(start(store, "embed", "mfcc", *degraded, "--ray"))
    finished(start(store, "embed", "here=mfcc", *degraded))
    assert len(vectors(store, "mfcc")) > WINDOWS
    assert vectors(store, "mfcc") == vectors(store, "here")


if __name__ == "__main__":
    outside = ["ip", "route", "show", "table", "main"]
    assert not subprocess.check_output(outside), "not isolated"
    inside = Store(Path(sys.argv[2], "test.duckdb"))
    with_corpus(inside)
    globals()[sys.argv[1]](inside, Path(sys.argv[2]))
