"""From files to stored vectors, beside each toolkit's documented loop over the files.

Full-size networks with random weights. Both sides load the model, and evalstore starts with an
empty cache of graphs. Runs on the CPU, and in bf16 and on CUDA where the machine has them. The
toolkit runs in fp32, and its loop is timed on the first --loop seconds of the audio and scaled.

python benchmarks/embedding.py [--models ecapa] [--seconds 2] [--audio 3600] [--on cpu bf16]
"""

import argparse
import sys
import tempfile
import time
from functools import partial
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


def speechbrain(build, folder):
    """Each of these gives a spec, and a loader of the call on a file and the bare forward pass."""
    import checkpoints
    from speechbrain.inference.classifiers import EncoderClassifier

    spec = checkpoints.ecapa(folder, 1024) if build == "ecapa" else checkpoints.xvector(folder)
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


MODELS = {
    "ecapa": partial(speechbrain, "ecapa"),
    "titanet": titanet,
    "resnet34": resnet34,
    "xvector": partial(speechbrain, "xvector"),
}


def toolkit_loop(load, device, files, timed):
    """Seconds to load and to embed all files, by the first ``timed``, and their vectors."""
    import torch

    began = time.perf_counter()
    on_file, _ = load(device)
    loading_s = time.perf_counter() - began
    with torch.no_grad():
        for file in files[:4]:
            on_file(file)
        began = time.perf_counter()
        vectors = {str(file): on_file(file).flatten().cpu().numpy() for file in files[:timed]}
    return loading_s + (time.perf_counter() - began) / len(vectors) * len(files), vectors


def evalstore_job(corpus, spec, seconds, device, precision):
    """The seconds of each stage, the runtime, and the vectors by file."""
    checks, check = [], optimised.Optimised.check

    def timed_check(*arguments):
        began = time.perf_counter()
        check(*arguments)
        checks.append(time.perf_counter() - began)

    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(graph_cache, "folder", lambda: Path(folder, "graphs")),
        patch.object(optimised.Optimised, "check", timed_check),
    ):
        store, began = Store(Path(folder, "store.duckdb")), time.perf_counter()
        store.ingest(corpus)
        ingest_s = time.perf_counter() - began
        store.embed(spec, seconds=seconds, device=device, precision=precision, costs="never")
        all_s = time.perf_counter() - began
        rows = store.sql("select path, vector from embeddings join windows using (window_id)")
        [job] = store.sql("select runtime, inference_s from embed_jobs").to_pylist()
    stages = {
        "inference": job["inference_s"] - sum(checks),
        "export and check": sum(checks),
        "ingest": ingest_s,
        "loading and saving": all_s - ingest_s - job["inference_s"],
    }
    return stages, job["runtime"], dict(zip(*rows.to_pydict().values(), strict=True))


def compare(corpus, spec, load, seconds, settings, loop_s):
    """One model at one length, in settings of one device, which share the toolkit's loop."""
    files, device = sorted(corpus.rglob("*.wav")), SETTINGS[settings[0]][0]
    theirs, expected = toolkit_loop(load, device, files, max(2, round(loop_s / seconds)))
    wanted = _units(list(expected.values()))
    print(
        f"{parse(spec).name} at {seconds:g} s, {len(files):,} files, on {device}: the toolkit "
        f"takes {theirs:.1f} s (its loop timed on {len(expected):,} of the files); 1 - cosine "
        f"between files is {1 - (wanted * np.roll(wanted, 1, axis=0)).sum(axis=1).mean():.0e}"
    )
    for _, precision, target, _ in map(SETTINGS.get, settings):
        stages, runtime, vectors = evalstore_job(corpus, spec, seconds, device, precision)
        assert len(vectors) == len(files)
        ours, found = sum(stages.values()), _units([vectors[path] for path in expected])
        print(
            f"    {precision} on {runtime}: {ours:.1f} s, {theirs / ours:.2f} times as fast "
            f"(target: {target}); 1 - cosine at most {1 - (found * wanted).sum(axis=1).min():.0e}"
            "\n        " + ", ".join(f"{stage} {each:.1f} s" for stage, each in stages.items())
        )
        _print_limit(load(device)[1], files, device, precision, ours, theirs)


def _print_limit(bare, files, device, precision, ours, theirs):
    """What bounds the ratio: a CPU's arithmetic, or a GPU's bare forward pass."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    size = 1 if device == "cpu" else default_batch_size(device)
    audio = np.stack(
        [soundfile.read(files[n % len(files)], dtype="float32")[0] for n in range(size)]
    )
    forward = bare(torch.from_numpy(audio).to(device))
    with torch.no_grad():
        if device != "cpu":
            batch_s = timing.interleaved({"bare": lambda: forward().cpu()}, 10)["bare"]
            share = batch_s / size * len(files) / ours
            print(f"        {share:.0%} of the bare batched forward pass (target: at least 80%)")
            return
        with FlopCounterMode(display=False) as counter:
            forward()
    flops, peak = counter.get_total_flops() * len(files), _peak(precision)
    print(
        f"        ceiling {theirs * peak / flops:.2f}, of which this is {flops / peak / ours:.0%}"
        + (" (or target: 85%)" if precision == "fp32" else "")
        + f": {flops / 1e9:,.0f} GFLOP at the {peak / 1e9:.0f} GFLOP/s of a plain matrix product",
        flush=True,
    )


def _peak(precision):
    """The rate of the quicker of torch's and NumPy's products, on all cores."""
    import torch

    square = torch.rand(2048, 2048).to(torch.float32 if precision == "fp32" else torch.bfloat16)
    products = {"torch": lambda: square @ square}
    if precision == "fp32":
        array = square.numpy()
        other = array.copy()
        products["numpy"] = lambda: array @ other
    # One after the other, as each library's idle threads spin for a while.
    took = [timing.interleaved({name: each}, 5)[name] for name, each in products.items()]
    return 2 * 2048**3 / min(took)


def _units(vectors):
    matrix = np.array(vectors, np.float64)
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS)[:3])
    parser.add_argument("--seconds", nargs="+", type=float, default=[2, 4])
    parser.add_argument("--on", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--audio", type=float, help="seconds of audio for each model and length")
    parser.add_argument("--loop", type=float, default=400, help="seconds for the toolkit's loop")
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
        for setting in (each for each in options.on if not present[each]):
            print(f"On {setting}: not measured, as there is none")
        for device in ("cpu", "cuda:0"):
            settings = [s for s in options.on if present[s] and SETTINGS[s][0] == device]
            for seconds in options.seconds if settings else ():
                usual_s = SETTINGS[settings[0]][3] * (cores() if device == "cpu" else 1)
                files = 14 * max(2, round((options.audio or usual_s) / seconds / 14))
                with tempfile.TemporaryDirectory() as work:
                    corpus = recordings.corpus(Path(work, "corpus"), files, seconds)
                    for spec, load in models.values():
                        compare(corpus, spec, load, seconds, settings, options.loop)


if __name__ == "__main__":
    main(sys.argv[1:])
