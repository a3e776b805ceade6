"""A GPU against the CPU for parity, and against the toolkit's loop for speed.

Runs from a clone with only torch 2.11 or later, NumPy and joblib, and downloads nothing. The
networks are 3D-Speaker's at their published sizes, with random weights, through evalstore's own
loader and batches. Audio and vectors stay in memory; embedding.py adds the files and the store.
Exits with 1 where the vectors differ.

python benchmarks/gpu.py [--device cuda:0] [--audio 20000] [--models campplus]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import timing
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from evalstore import EvalstoreError
from evalstore.embed.adapters import campplus, eres2net
from evalstore.embed.adapters.three_d_speaker import features
from evalstore.embed.adapters.torch_runtime import Placement
from evalstore.embed.batching import Batcher
from evalstore.embed.encoder import RATE
from evalstore.embed.model import PARITY, check_signals, load_all
from evalstore.embed.spec import parse

NETWORKS = {
    "campplus": lambda: campplus.build({"xvector.dense.linear.weight": torch.empty(512)}, 80),
    "eres2net": lambda: eres2net.Network(80, stem=32, width=16, groups=2, size=64, dim=192),
}
# The loop's time for each window is steady, so it is timed on a sample.
LOOP_WINDOWS, CHECKED_WINDOWS = 200, 6


def clips(lengths):
    """Stretches of buzzes in noise, no two alike."""
    random = np.random.default_rng(0)
    sound = check_signals(4, 5, RATE).ravel()
    sound = np.tile(sound + random.normal(0, 0.01, len(sound)).astype(np.float32), 2)
    starts = random.integers(len(sound) // 2, size=len(lengths))
    return [sound[start : start + length] for start, length in zip(starts, lengths, strict=True)]


def build(name):
    """Fresh statistics would give every clip one vector, and then any parity check passes."""
    torch.manual_seed(0)
    network = NETWORKS[name]()
    for layer in network.modules():
        if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
            layer.momentum = None
    with torch.no_grad():
        network(features(torch.from_numpy(np.stack(clips([2 * RATE] * 8)))))
    return network.eval()


def compare(label, network, on_cpu, model, windows):
    """Prints parity and speed, and says whether the vectors agree."""
    placement = Placement(torch.device(model.encoder.device), "fp32")
    sample, found = windows[:: -(-len(windows) // LOOP_WINDOWS)], {}

    def ours():
        found.update(Batcher(model).embed_all(enumerate(windows)))

    def loop():
        """As in 3D-Speaker's infer_sv.py: features on the CPU, one clip at a time."""
        for clip in sample:
            network(features(torch.from_numpy(clip)[None]).to(placement.device)).cpu()

    size = min(len(windows), Batcher(model).size_for(4 * RATE))
    ready = features(placement.tensor(np.stack(clips([4 * RATE] * size))))

    def bare():
        with placement.computing():
            network(ready).cpu()

    with torch.no_grad():
        took = timing.interleaved({"ours": ours, "loop": loop, "bare": bare}, 1)
    rate = sum(map(len, windows)) / RATE / took["ours"]
    loops, bares = sum(map(len, sample)) / RATE / took["loop"], 4 * size / took["bare"]
    checked = np.unique(np.linspace(0, len(windows) - 1, CHECKED_WINDOWS, dtype=int))
    wanted = np.array([on_cpu.embed(windows[at][None].copy())[0] for at in checked])
    got, norms = np.array([found[at] for at in checked]), np.linalg.norm(wanted, axis=1)
    error = (np.linalg.norm(got - wanted, axis=1) / norms).max()
    apart = (np.linalg.norm(got - np.roll(wanted, 1, axis=0), axis=1) / norms).min()
    print(
        f"{model.name}, {len(windows):,} {label}: {rate:,.0f} s of audio a second, "
        f"{rate / loops:.1f} times the loop (target: 10), {rate / bares:.0%} of the bare forward "
        f"pass (target: 80%)\n    off the CPU's vectors by {error:.0e} of their length (limit: "
        f"{PARITY}), and off another clip's by {apart:.0e}",
        flush=True,
    )
    return error <= PARITY < apart


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0" if sys.platform != "darwin" else "mps")
    parser.add_argument("--audio", type=float, default=20_000, help="seconds for each row")
    parser.add_argument("--models", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    options = parser.parse_args(arguments)
    # As in VoxCeleb: 4 to 20 s and 8 s on average, in steps of a video frame. Longest first.
    seconds = 4 + np.random.default_rng(0).exponential(4, max(2, int(options.audio / 8))).clip(
        0, 16
    )
    work = {
        "windows of 4 s": clips([4 * RATE] * max(2, int(options.audio / 4))),
        "whole utterances": clips(sorted((seconds * 25).astype(int) * RATE // 25, reverse=True)),
    }
    agree = []
    for name in options.models:
        network = build(name)
        with tempfile.TemporaryDirectory() as folder:
            torch.save(network.state_dict(), Path(folder, "weights.pt"))
            spec = parse(f"{name}=3dspeaker:{Path(folder, 'weights.pt')}")
            [on_cpu], [model] = load_all([spec], "cpu"), load_all([spec], options.device)
        print(f"On {model.encoder.device} ({model.encoder.hardware}), torch {torch.__version__}")
        if model.encoder.why_no_gpu:
            return model.encoder.why_no_gpu
        network.to(model.encoder.device)
        agree += [compare(label, network, on_cpu, model, each) for label, each in work.items()]
    return 0 if all(agree) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EvalstoreError as error:
        sys.exit(str(error))
