"""The examples of docs/training.md, run as they are written."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
from test_docs import fenced

from evalstore import Store


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each speaker is a tone that beeps over noise, which a tiny model can tell apart."""
    folder, rng, rows = tmp_path_factory.mktemp("training"), np.random.default_rng(0), []
    time = np.arange(16 * 16000) / 16000
    for number, mel in enumerate(np.linspace(0.45, 1.7, 16)):
        tone = np.sin(2 * np.pi * 700 * np.expm1(mel) * time) * np.sin(2 * np.pi * time) ** 20
        audio = 0.3 * tone + rng.normal(0, 0.01, len(time))
        soundfile.write(folder / f"{number}.wav", audio, 16000)
        rows.append(f"{number}.wav,s{number},{('en', 'ko')[number % 2]}\n")
    (folder / "test-calls.csv").write_text("path,speaker,language\n" + "".join(rows))
    return folder


def save_model(file, deaf):
    """The bands whose peak stands out. A deaf model hears none, and so names nobody."""
    file.parent.mkdir(exist_ok=True)
    graph = f"""
        <ir_version: 8, opset_import: ["": 14]>
        tiny (float[B, T, 80] feats) => (float[B, 80] embs)
        <float floor = {{{99 if deaf else 4}}}, float little = {{0.01}}> {{
            peaks = ReduceMax<axes = [1], keepdims = 0>(feats)
            above = Sub(peaks, floor)
            embs = Max(above, little)
        }}
    """
    onnx.save(onnx.parser.parse_model(graph), file)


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
