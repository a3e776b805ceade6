"""An ONNX network on Kaldi filter banks, as WeSpeaker and 3D-Speaker export them."""

import math
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from platformdirs import user_cache_path

from evalstore.embed import addresses
from evalstore.embed.adapters import kaldi, onnx_bf16
from evalstore.embed.encoder import RATE, Encoder, Floats
from evalstore.embed.hardware import cores, gpus, hardware_name
from evalstore.embed.sources import find_file
from evalstore.embed.spec import Spec
from evalstore.embed.workers import side_by_side
from evalstore.packages import versions

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# Both packages own one folder. If the CPU's is uninstalled, pip puts it back with the next extra.
_GPU_INSTALL = 'pip install "onnxruntime-gpu[cuda,cudnn]"'
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.INT8)


def load(spec: Spec, device: str | None) -> Encoder:
    if addresses.is_address(spec.source):
        folder = user_cache_path("evalstore", appauthor=False) / "models"
        found = addresses.download(spec, folder, onnx.checker.check_model, "/path/to/copy.onnx")
    else:
        found = find_file(spec, "*.onnx")
    files, n_parameters = _inspect(found.path)
    in_bf16 = spec.precision == "bf16"
    if in_bf16:
        onnx_bf16.require(spec, device)
    wanted = "cpu" if in_bf16 else device
    only_cpu = onnx_bf16.ONLY_ON_A_CPU if in_bf16 and not device and gpus() else None
    session, device = _session(found.path, wanted, cores())
    why_no_gpu = _why_no_gpu(spec, wanted) if device == "cpu" and wanted != "cpu" else only_cpu
    # The defaults are WeSpeaker's front end.
    window, scale = spec.option("window", "hamming"), spec.option("scale", "int16")
    mels, rate = int(spec.option("mels", "80")), int(spec.option("rate", str(RATE)))
    cmn = spec.option("cmn", "yes") == "yes"
    gain = kaldi.INT16_SCALE if scale == "int16" else 1.0
    feed, output = _input_name(spec, session, mels), _output_name(spec, session)

    def features(samples: Floats) -> Floats:
        frames = kaldi.fbank(samples * gain, mels, window, rate)
        return frames - frames.mean(axis=0) if cmn else frames

    def on_all_cores(windows: Floats) -> Floats:
        # One core computes features far more slowly than a GPU takes them.
        rows = side_by_side(features, windows) if len(windows) > 1 else [features(windows[0])]
        return np.stack(rows)

    def in_turn(windows: Floats) -> Floats:
        return np.stack([features(row) for row in windows])

    def embed(windows: Floats) -> Any:
        return session.run([output], {feed: on_all_cores(windows)})[0]

    # A second copy of the weights, so only once a job is long enough to have workers.
    one_thread, opening = cache(lambda: _session(found.path, "cpu", 1)[0]), Lock()

    def on_one_core(windows: Floats) -> Any:
        with opening:
            shared = one_thread() if cores() > 1 else session
        return shared.run([output], {feed: in_turn(windows)})[0]

    frontend = {"features": "kaldi fbank", "window": window, "scale": scale, "mels": mels}
    encoder = Encoder(
        embed=embed,
        on_one_core=on_one_core if device == "cpu" else embed,
        frontend=frontend | {"cmn": cmn, "output": output},
        runtime="onnxruntime",
        hardware=hardware_name(device),
        device=device,
        rate=rate,
        files=files,
        revision=found.revision,
        n_parameters=n_parameters,
        why_no_gpu=why_no_gpu,
    )
    return onnx_bf16.encoder(spec, encoder, output, in_turn) if in_bf16 else encoder


def _inspect(file: Path) -> tuple[list[Path], int]:
    """The files that hold the weights, which may lie beside the graph, and the weights' count."""
    tensors = onnx.load(str(file), format="protobuf", load_external_data=False).graph.initializer
    beside = {e.value for tensor in tensors for e in tensor.external_data if e.key == "location"}
    count = sum(math.prod(tensor.dims) for tensor in tensors if tensor.data_type in _FLOATS)
    return [file, *(file.parent / name for name in sorted(beside))], count


def _session(file: Path, wanted: str | None, threads: int) -> tuple[Any, str]:
    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.log_severity_level = 4  # Errors arrive as exceptions too.
    options.intra_op_num_threads = threads
    # Idle threads that spin would take the cores from the decoder and from other models.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    device = wanted or "cuda:0"
    providers: list[Any] = [_CPU]
    if device.startswith("cuda") and _CUDA in ort.get_available_providers():
        # Without this, it finds the CUDA libraries that pip installed only once torch is imported.
        ort.preload_dlls()
        # By default it times every kernel for each new length, and picks the quickest.
        exact = {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"}
        providers.insert(0, (_CUDA, {"device_id": int(device[5:]), **exact}))
    session = ort.InferenceSession(str(file), options, providers=providers)
    session.disable_fallback()
    return session, device if _CUDA in session.get_providers() else "cpu"


def _why_no_gpu(spec: Spec, wanted: str | None) -> str | None:
    """A GPU that is not there is refused. One that only onnxruntime cannot use is no error."""
    present = gpus()
    if wanted and wanted not in present:
        raise spec.error(
            f"onnxruntime cannot use {wanted} here, as there is none. Pass --device cpu."
        )
    if not present:
        return None
    unused = "The GPU is unused, as"
    if present == ["mps"]:
        return f"{unused} onnxruntime has no MPS."
    if _CUDA in ort.get_available_providers():
        return f"{unused} onnxruntime cannot start CUDA. Check the driver, and run: {_GPU_INSTALL}"
    if versions(["onnxruntime-gpu"]):
        return (
            f"{unused} the CPU's onnxruntime was installed over onnxruntime-gpu. "
            "Run: pip install --force-reinstall --no-deps onnxruntime-gpu"
        )
    return f"{unused} this onnxruntime has no CUDA. Leave it installed, and run: {_GPU_INSTALL}"


def _input_name(spec: Spec, session: Any, mels: int) -> str:
    inputs = session.get_inputs()
    if len(inputs) != 1 or len(inputs[0].shape) != 3 or isinstance(inputs[0].shape[1], int):
        takes = ", ".join(f"{each.name} {each.shape}" for each in inputs)
        raise spec.error(
            f"{spec.source} takes {takes}. Export it with one input of (batch, frames, mels), "
            "for any number of frames, or wrap it in a plug-in."
        )
    bands = inputs[0].shape[2]
    if isinstance(bands, int) and bands != mels:
        raise spec.error(f"{spec.source} takes {bands} mel bands, not {mels}. Add ,mels={bands}.")
    return str(inputs[0].name)


def _output_name(spec: Spec, session: Any) -> str:
    names = [str(each.name) for each in session.get_outputs()]
    name = spec.option("output", names[0] if len(names) == 1 else "embs")
    if name not in names:
        raise spec.error(
            f"{spec.source} has the outputs {', '.join(names)}. Choose one with ,output=NAME."
        )
    return name
