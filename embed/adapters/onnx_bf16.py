"""An ONNX file in bf16. onnxruntime has none, so OpenVINO takes every window of every job."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from evalstore.embed.encoder import Encoder, Floats
from evalstore.embed.hardware import cpu_name
from evalstore.embed.model import CHECK_S, check_signals, usable
from evalstore.embed.openvino_runtime import NEEDS, RUNTIME, SEVERAL, Network, has_bf16
from evalstore.embed.spec import Spec
from evalstore.embed.workers import side_by_side
from evalstore.errors import summary

ONLY_ON_A_CPU = "An ONNX file runs in bf16 only on a CPU. For a GPU, use --precision fp32."


def require(spec: Spec, device: str | None) -> None:
    if device not in (None, "cpu"):
        raise spec.error(ONLY_ON_A_CPU)
    who = f"Model {spec.name!r} in bf16"
    NEEDS.require(who)
    with NEEDS.importing(who):
        if not has_bf16():
            raise spec.error(f"{cpu_name()} has no bf16 arithmetic. Use --precision fp32.")


def encoder(
    spec: Spec, exact: Encoder, output: str, features: Callable[[Floats], Floats]
) -> Encoder:
    """``exact`` is the file on onnxruntime. It checks OpenVINO at each whole number of seconds."""
    signals, proven = check_signals(SEVERAL, CHECK_S, exact.rate), set()

    def refusal(error: Exception) -> Exception:
        return spec.error(f"OpenVINO cannot run it in bf16 ({summary(error)}). Use fp32.")

    expected = np.concatenate([exact.embed(signal) for signal in signals[:, None]])
    try:
        network = Network(_graph(exact.files[0], output), "bf16")
        good = usable(expected)
        network.check(features(signals)[good], expected[good])
    except Exception as error:  # The compiler refuses in many ways.
        raise refusal(error) from error

    def one(window: Floats) -> Floats:
        frames, seconds = features(window), window.shape[1] // exact.rate
        if seconds not in proven:
            vector: Floats = exact.embed(window)
            if not usable(vector).all():
                return vector
            try:
                network.check(frames, vector)
            except Exception as error:
                raise refusal(error) from error
            # Whether a window under a second is too short is for onnxruntime to say each time.
            if seconds:
                proven.add(seconds)
        return network.infer(frames)

    return replace(
        exact,
        embed=lambda windows: np.concatenate(side_by_side(one, windows[:, None])),
        on_one_core=lambda windows: np.concatenate([one(row) for row in windows[:, None]]),
        runtime=RUNTIME,
        in_fp32=exact.embed,
    )


def _graph(file: Path, output: str) -> bytes:
    """With its weights inside, and that output alone."""
    model = onnx.load(str(file), format="protobuf")
    [kept] = [each for each in model.graph.output if each.name == output]
    del model.graph.output[:]
    model.graph.output.append(kept)
    for node in model.graph.node:
        if node.op_type == "AveragePool":
            _pad_in_place_of_rounding_up(node)
    return bytes(model.SerializeToString())


def _pad_in_place_of_rounding_up(pool: onnx.NodeProto) -> None:
    """OpenVINO's ceil_mode gives nothing for an input shorter than the kernel: CAM++ up to 2 s."""
    given = {each.name: onnx.helper.get_attribute_value(each) for each in pool.attribute}
    kernel = given["kernel_shape"]
    if given.get("ceil_mode") and given.get("strides") == kernel and not any(given.get("pads", [])):
        pads = [0] * len(kernel) + [size - 1 for size in kernel]
        same = {"kernel_shape": kernel, "strides": kernel, "pads": pads, "count_include_pad": 0}
        del pool.attribute[:]
        pool.attribute.extend(onnx.helper.make_attribute(*each) for each in same.items())
