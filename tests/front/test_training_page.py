"""The examples of docs/training.md, run as they are written."""

import json
import os
import subprocess
import sys
from pathlib import Path

import checkpoints
import numpy as np
import onnx
import pytest
import soundfile
from test_docs import fenced

from evalstore import Store


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each speaker is three tones that beep over noise, which a tiny model can tell apart."""
    folder, rng, rows = tmp_path_factory.mktemp("training"), np.random.default_rng(0), []
    time = np.arange(16 * 16000) / 16000
    for number in range(24):
        tones = np.sin(2 * np.pi * rng.uniform(400, 3200, (3, 1)) * time).sum(axis=0)
        audio = 0.2 * tones * (time % 0.5 < 0.1) + rng.normal(0, 0.002, len(time))
        soundfile.write(folder / f"{number}.wav", audio, 16000)
        rows.append(f"{number}.wav,s{number},{('en', 'ko')[number % 2]}\n")
    (folder / "test-calls.csv").write_text("path,speaker,language\n" + "".join(rows))
    return folder


def save_model(file, deaf):
    """A deaf model gives every window nearly the same direction, and so names nobody."""
    file.parent.mkdir(exist_ok=True)
    checkpoints.small_onnx(file.parent)
    model = onnx.load(file.parent / "small.onnx")
    (file.parent / "small.onnx").unlink()
    for weight in model.graph.initializer if deaf else ():
        values = onnx.numpy_helper.to_array(weight)
        if values.ndim == 2:
            same = np.repeat(values[:, :1], values.shape[1], axis=1)
            weight.CopyFrom(onnx.numpy_helper.from_array(same, weight.name))
    onnx.save(model, file)


def shell(script, folder):
    start = f'evalstore() {{ "{sys.executable}" -m evalstore "$@"; }}\n'
    environment = {key: value for key, value in os.environ.items() if key != "EVALSTORE_DB"}
    return subprocess.run(
        ["sh", "-ec", start + script], cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.mark.slow
def test_the_ci_example_passes_a_better_model_and_stops_the_next_one(folder):
    once, each_candidate, series = fenced("training.md", "sh")
    save_model(folder / "production.onnx", deaf=True)
    assert (done := shell(once, folder)).returncode == 0, done.stderr

    save_model(folder / "build" / "model.onnx", deaf=True)
    assert (done := shell(each_candidate, folder)).returncode == 4, done.stderr
    assert (folder / "gate.md").read_text().startswith("# Gate: inconclusive")

    save_model(folder / "build" / "model.onnx", deaf=False)
    assert (done := shell(each_candidate, folder)).returncode == 0, done.stderr
    comment = (folder / "gate.md").read_text()
    for check in ("all", "language = en", "language = ko", "condition = telephone"):
        assert f"| {check} | pass |" in " ".join(comment.split())

    for step, deaf in {1: True, 2: False, 3: True}.items():
        save_model(folder / "checkpoints" / f"model_{step}.onnx", deaf)
    done = shell(f"export EVALSTORE_DB=baseline.duckdb\n{series}", folder)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout[done.stdout.index("{") :])["candidate"] == "exp@2"
    assert "exp@2 stands for the 3 checkpoints of exp" in (folder / "report.html").read_text()


@pytest.mark.toolkit
def test_the_training_loop_example(folder, monkeypatch):
    import torch

    class Network(torch.nn.Linear):
        def forward(self, audio):
            frames = audio.unfold(1, 256, 256)
            return super().forward(torch.fft.rfft(frames).abs().log1p().mean(dim=1))

    monkeypatch.chdir(folder)
    torch.manual_seed(0)
    [code], example, logged, network = fenced("training.md", "python"), {}, {}, Network(129, 16)
    exec(code, example)
    optimiser = torch.optim.SGD(network.parameters(), 0.1)
    for step in (1, 2):
        network(torch.randn(4, 4000)).square().mean().backward()
        optimiser.step()
        example["evaluate"](network, step, lambda figures, step: logged.update({step: figures}))
    assert network.training
    assert logged[1].keys() == logged[2].keys()
    assert logged[1] != logged[2]

    store = Store(Path("training.duckdb"))
    store.evaluate_open_set(models="exp")
    curve = store.sql("select estimate from internal.series_results order by step")["estimate"]
    assert curve.to_pylist() == [figures["exp/2s/mean_dir"] for figures in logged.values()]
