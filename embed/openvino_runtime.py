"""An ONNX graph on OpenVINO, with a stream for each core."""

import sys
from functools import cache
from typing import Any

import numpy as np

from evalstore.embed.encoder import Floats
from evalstore.embed.hardware import cores
from evalstore.embed.model import ROUNDING, close
from evalstore.packages import Needs

RUNTIME = "openvino"
NEEDS = Needs({"openvino": "openvino"})
HINTS = {"fp32": "f32", "bf16": "bf16"}
# Relative errors of bf16 beside fp32: cosines of 0.995 and 0.955. Real CAM++ has about 0.03 on
# speech, but 0.15 on one test signal, so the tighter bound is for the median of several.
BF16_USUAL, BF16_WORST = 0.1, 0.3
SEVERAL = 3


class Network:
    """Any number of threads can call ``infer``, once ``check`` has passed.

    A C++ binding sets up its statics on the first call, under a lock of its own, and two threads
    can deadlock between that lock and the GIL.
    """

    def __init__(self, graph: bytes, precision: str) -> None:
        network = core().read_model(graph)
        self._fast = _Compiled(network, precision)
        self._exact = self._fast if precision == "fp32" else _Compiled(network, "fp32")

    def infer(self, features: Floats) -> Floats:
        """Row by row, so that no vector depends on its batch."""
        return np.concatenate([self._fast.infer(row[None]) for row in features])

    def check(self, features: Floats, vectors: Floats) -> None:
        """Raises unless it gives these vectors, which another runtime made in fp32.

        bf16's rounding would hide a graph that is slightly wrong, so that is judged in fp32.
        """
        for row, wanted in zip(features, vectors, strict=True):
            if not close(wanted[None], self._exact.infer(row[None]), ROUNDING):
                raise ValueError("it gives other vectors")
        if self._fast is self._exact or not len(vectors):
            return
        errors = np.linalg.norm(self.infer(features) - vectors, axis=1)
        errors /= np.linalg.norm(vectors, axis=1)
        usual = np.median(errors) if len(errors) >= SEVERAL else 0
        if not (usual <= BF16_USUAL and errors.max() <= BF16_WORST):
            raise ValueError(f"bf16 moves a vector by {errors.max():.0%} of its length")


class _Compiled:
    def __init__(self, network: Any, precision: str) -> None:
        settings = {
            # Left alone, it computes in bf16 or fp16 wherever the processor can.
            "INFERENCE_PRECISION_HINT": HINTS[precision],
            # A stream of one thread for each worker. Pinned, two jobs would share the first cores.
            "NUM_STREAMS": str(cores()),
            "INFERENCE_NUM_THREADS": cores(),
            "ENABLE_HYPER_THREADING": True,
            "ENABLE_CPU_PINNING": False,
            # Kernels are made for each length. By default it keeps 5,000, which takes gigabytes.
            "CPU_RUNTIME_CACHE_CAPACITY": "100",
        }
        self._compiled = core().compile_model(network, "CPU", settings)
        self._idle: list[Any] = []

    def infer(self, features: Floats) -> Floats:
        try:
            request = self._idle.pop()
        except IndexError:
            request = self._compiled.create_infer_request()
        vectors = np.array(request.infer([features])[0], np.float32)
        self._idle.append(request)
        return vectors


def has_bf16() -> bool:
    """Without it, OpenVINO would emulate bf16 slowly, or compute in fp32 and not say so."""
    return "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


@cache
def core() -> Any:
    """One for the life of the process.

    Each core swaps in a signal stack of its own. Freed out of order, they leave a dangling one,
    and then Ctrl-C is a segmentation fault.
    """
    # OpenVINO reports its own import to Google Analytics, unless it lacks the means.
    if "openvino" not in sys.modules:
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino.Core()
