"""From files to stored vectors, beside each toolkit's documented loop over the files.

Full-size networks with random weights. Both sides load the model, and evalstore starts with an
empty cache of graphs. Runs on the CPU, and in bf16 and on CUDA where the machine has them.

python benchmarks/embedding.py [--models ecapa] [--seconds 2] [--audio 3600] [--on cuda]
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import recordings
import soundfile
import timing

from evalstore import Store
from evalstore.embed import graph_cache, optimised
from evalstore.embed.batching import default_batch_size
from evalstore.embed.hardware import cores
from evalstore.embed.spec import parse

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

# The device, the precision, the target, and the default seconds of audio for each core or GPU.
SETTINGS = {
    "cpu": ("cpu", "fp32", 2, 300),
    "bf16": ("cpu", "bf16", 3, 300),
    "cuda": ("cuda:0", "fp32", 10, 40_000),
}


def ecapa(folder):
    """Each of these gives a spec, and a loader of the call on a file and the bare forward pass."""
    import checkpoints
    from speechbrain.inference.classifiers import EncoderClassifier

    spec = checkpoints.ecapa(folder, 1024)
    source = parse(spec).source

    def load(device):
        model = EncoderClassifier.from_hparams(
            source, overrides={"pretrained_path": source}, run_opts={"device": device}
        )
        return (
            lambda file: model.encode_batch(model.load_audio(str(file))),
            lambda audio: lambda: model.encode_batch(audio),
        )

    return spec, load


def titanet(folder):
    import checkpoints
    import torch

    from evalstore.embed.adapters.nemo import model_class

    nemo, spec = model_class(), checkpoints.titanet(folder, 1024)

    def load(device):
        model = nemo.restore_from(parse(spec).source, map_location=device).eval()

        def bare(audio):
            lengths = torch.full((len(audio),), audio.shape[1], device=device)
            return lambda: model(input_signal=audio, input_signal_length=lengths)[1]

        return lambda file: model.get_embedding(str(file)), bare

    return spec, load


def resnet34(folder):
    import resnet
    import torch

    network, spec = resnet.build(folder)

    def load(device):
        network.to(device)

        def on_file(file):
            audio = torch.from_numpy(soundfile.read(file, dtype="float32")[0])
            return network(resnet.features(audio[None]).to(device))

        def bare(audio):
            feats = resnet.features(audio)
            return lambda: network(feats)

        return on_file, bare

    return spec, load


MODELS = {"ecapa": ecapa, "titanet": titanet, "resnet34": resnet34}


def compare(folder, spec, load, seconds, audio_s, setting, rounds):
    """One model at one length. The round that warms up gets a corpus of two speakers."""
    import torch

    device, precision, target, _ = SETTINGS[setting]
    small = recordings.corpus(folder / "small", 28, seconds)
    full = recordings.corpus(folder / "full", 14 * max(2, round(audio_s / seconds / 14)), seconds)
    files = sorted(full.rglob("*.wav"))
    turns = {side: iter([small] + [full] * rounds) for side in ("ours", "theirs")}
    store, expected, one_off = Store(folder / "store.duckdb"), {}, []
    check = optimised.Optimised.check

    def timed_check(*arguments):
        began = time.perf_counter()
        check(*arguments)
        one_off.append(time.perf_counter() - began)

    def ours():
        store.path.unlink(missing_ok=True)
        shutil.rmtree(folder / "graphs", ignore_errors=True)
        with (
            patch.object(graph_cache, "folder", lambda: folder / "graphs"),
            patch.object(optimised.Optimised, "check", timed_check),
        ):
            store.ingest(next(turns["ours"]))
            store.embed(spec, seconds=seconds, device=device, precision=precision, costs="never")

    def theirs():
        on_file, _ = load(device)
        with torch.no_grad():
            for file in sorted(next(turns["theirs"]).rglob("*.wav"))[: 4 if not expected else None]:
                expected[str(file)] = on_file(file).flatten().cpu().numpy()

    took = timing.interleaved({"ours": ours, "theirs": theirs}, rounds)
    rows = store.sql("select path, vector from embeddings join windows using (window_id)")
    assert len(rows) == len(files)
    found = _units(rows["vector"].to_pylist())
    wanted = _units([expected[path] for path in rows["path"].to_pylist()])
    [job] = store.sql("select runtime, inference_s from embed_jobs").to_pylist()
    once = one_off[-1] if one_off else 0.0
    print(
        f"{parse(spec).name} at {seconds:g} s, {len(files):,} files, {job['runtime']}: toolkit "
        f"{took['theirs']:.1f} s / evalstore {took['ours']:.1f} s = "
        f"{took['theirs'] / took['ours']:.2f} (target: at least {target}); 1 - cosine at most "
        f"{1 - (found * wanted).sum(axis=1).min():.0e}, and between files "
        f"{1 - (wanted * np.roll(wanted, 1, axis=0)).sum(axis=1).mean():.0e}\n"
        f"    evalstore: inference {job['inference_s'] - once:.1f} s, export and check {once:.1f} "
        f"s, ingest, loading and saving {took['ours'] - job['inference_s']:.1f} s"
    )
    _print_limit(load(device)[1], files, device, took)


def _print_limit(bare, files, device, took):
    """What bounds the ratio: a CPU's arithmetic, or a GPU's bare forward pass."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    size = default_batch_size(device)
    audio = np.stack(
        [soundfile.read(files[n % len(files)], dtype="float32")[0] for n in range(size)]
    )
    forward = bare(torch.from_numpy(audio).to(device))
    with torch.no_grad():
        if device != "cpu":
            batch_s = timing.interleaved({"bare": lambda: forward().cpu()}, 10)["bare"]
            share = batch_s / size * len(files) / took["ours"]
            print(f"    {share:.0%} of the bare batched forward pass (target: at least 80%)")
            return
        with FlopCounterMode(display=False) as counter:
            forward()
    flops, square = counter.get_total_flops() / size * len(files), np.ones((2048, 2048), "float32")
    peak = 2 * 2048**3 / timing.interleaved({"product": lambda: square @ square}, 5)["product"]
    print(
        f"    {flops / 1e9:,.0f} GFLOP take {flops / peak:.1f} s at the {peak / 1e9:.0f} GFLOP/s "
        f"of a plain fp32 matrix product: a ratio of {took['theirs'] * peak / flops:.2f}",
        flush=True,
    )


def _units(vectors):
    matrix = np.array(vectors, np.float64)
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seconds", nargs="+", type=float, default=[2, 4])
    parser.add_argument("--on", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--audio", type=float, help="seconds of audio for each model and length")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args(arguments)

    import torch
    from threadpoolctl import threadpool_limits

    from evalstore.embed.adapters.torch_runtime import has_precision

    present = {
        "cpu": True,
        "bf16": has_precision(torch.device("cpu"), "bf16"),
        "cuda": torch.cuda.is_available(),
    }
    print(timing.hardware() + (f"; {torch.cuda.get_device_name()}" if present["cuda"] else ""))
    # The toolkit gets every core, whatever the environment says.
    torch.set_num_threads(cores())
    with tempfile.TemporaryDirectory() as name, threadpool_limits(cores(), "blas"):
        models = {model: MODELS[model](Path(name)) for model in options.models}
        for setting in options.on:
            print(
                f"On {setting}:" + ("" if present[setting] else " not measured, as there is none")
            )
            audio_s = options.audio or SETTINGS[setting][3] * (1 if setting == "cuda" else cores())
            for model in options.models if present[setting] else ():
                if (model, setting) == ("resnet34", "bf16"):
                    print("resnet34: not measured, as an ONNX file cannot be switched to bf16")
                    continue
                for seconds in options.seconds:
                    with tempfile.TemporaryDirectory() as work:
                        cell = (seconds, audio_s, setting, options.rounds)
                        compare(Path(work), *models[model], *cell)


if __name__ == "__main__":
    main(sys.argv[1:])
