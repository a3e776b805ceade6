"""Running a torch network on OpenVINO, for lengths of window at which it has proved parity."""

import hashlib
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from evalstore.embed import graph_cache
from evalstore.embed.encoder import Floats
from evalstore.embed.hardware import cores
from evalstore.embed.model import CHECK_S, PARITY, ROUNDING, Model, check_signals, close
from evalstore.embed.workers import LONGEST_S, side_by_side
from evalstore.errors import EvalstoreError, summary
from evalstore.packages import Needs
from evalstore.progress import log

RUNTIME = "openvino"
_NEEDS = Needs({"openvino": "openvino"})
# The saving grows with the network, and so does one part of the set-up; the other part is fixed.
# Measured on TitaNet and x-vector, which gain the least.
_REPAID_S, _REPAID_PARAMETER_S = 100.0, 3e9
# Whether a shorter window is too short is for the toolkit to say.
_SHORTEST_S = 1.0
_HINTS = {"fp32": "f32", "bf16": "bf16"}


def suitable_s(lengths: Iterable[float]) -> float:
    """How many seconds of these windows OpenVINO could take."""
    return sum(seconds for seconds in lengths if _SHORTEST_S <= seconds <= LONGEST_S)


def repaid_s(n_parameters: int) -> float:
    """Seconds of audio for each core that repay the set-up, during which all but one core wait."""
    return _REPAID_S + _REPAID_PARAMETER_S / n_parameters


def repays(model: Model, audio_s: float) -> bool:
    """Neither the cache nor a clock has a say, so one job always takes one runtime."""
    return (
        model.encoder.portable is not None
        and model.spec.precision in _HINTS
        and audio_s >= repaid_s(model.encoder.n_parameters or 1) * cores()
    )


class Optimised:
    """One graph for all lengths. Each whole number of seconds is checked before it is used."""

    def __init__(self, model: Model) -> None:
        assert model.encoder.portable
        self._model, self._portable = model, model.encoder.portable
        self._requests: _Requests | None = None
        self._proven: set[int] = set()
        self._refused = False

    def takes(self, seconds: float) -> bool:
        return self._suits(seconds) and int(seconds) in self._proven

    def awaits_check(self, seconds: float) -> bool:
        return self._suits(seconds) and int(seconds) not in self._proven

    def check(self, windows: Floats, vectors: Floats) -> None:
        """``vectors`` are the toolkit's for the job's own ``windows``. One miss ends its use."""
        model = self._model
        try:
            with _NEEDS.importing("OpenVINO"):
                if self._requests is None:
                    self._open()
                self._compare(windows, vectors)
        except EvalstoreError as error:
            self._refused = True
            log.info("%s stays on %s. %s", model.name, model.encoder.runtime, error)
        except Exception as error:  # The exporter and the compiler each refuse in many ways.
            self._refused = True
            log.info(
                "%s stays on %s, as OpenVINO failed its check (%s).",
                *(model.name, model.encoder.runtime, summary(error)),
            )
        self._proven.add(windows.shape[1] // model.encoder.rate)

    def embed(self, windows: Floats) -> Floats:
        """For the workers, like ``Model.embed_on_one_core``."""
        assert self._requests
        rows = self._portable.features(windows)
        return np.concatenate([self._requests.infer(row[None]) for row in rows])

    def _suits(self, seconds: float) -> bool:
        return not self._refused and bool(suitable_s([seconds]))

    def _open(self) -> None:
        _NEEDS.require("OpenVINO")
        _core()  # If it does not import, no time goes into an export.
        model = self._model
        key = hashlib.sha256(f"{model.fingerprint} {model.versions}".encode()).hexdigest()[:32]
        if cached := graph_cache.read(key):
            with suppress(Exception):
                return self._load(cached)
        # Traced at another length than the test signal's, so a graph that is fixed to it fails.
        graph = self._portable.export(check_signals(1, _SHORTEST_S, model.encoder.rate))
        self._load(graph)
        graph_cache.write(key, graph)

    def _load(self, graph: bytes) -> None:
        model = self._model
        self._requests = _compile(graph, model.spec.precision)
        # One window alone. A C++ binding sets up its statics on the first call, under a lock of
        # its own, and two threads can deadlock between that lock and the GIL.
        self._compare(check_signals(1, CHECK_S, model.encoder.rate), model.check_vector[None])

    def _compare(self, windows: Floats, vectors: Floats) -> None:
        tolerance = ROUNDING if self._model.spec.precision == "fp32" else PARITY
        found = side_by_side(self.embed, windows[:, None])
        if not all(close(a, b, tolerance) for a, [b] in zip(vectors, found, strict=True)):
            raise ValueError("it gives other vectors")


class _Requests:
    """A compiled network that any number of threads can call."""

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled
        self._idle: list[Any] = []

    def infer(self, features: Floats) -> Floats:
        try:
            request = self._idle.pop()
        except IndexError:
            request = self._compiled.create_infer_request()
        vectors = np.array(request.infer([features])[0], np.float32)
        self._idle.append(request)
        return vectors


def _compile(graph: bytes, precision: str) -> _Requests:
    core = _core()
    settings = {
        # Left alone, it computes in bf16 or fp16 wherever the processor can.
        "INFERENCE_PRECISION_HINT": _HINTS[precision],
        # A stream of one thread for each worker. Pinned, two jobs would share the first cores.
        "NUM_STREAMS": str(cores()),
        "INFERENCE_NUM_THREADS": cores(),
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,
        # Kernels are made for each length. By default it keeps 5,000, which takes gigabytes.
        "CPU_RUNTIME_CACHE_CAPACITY": "100",
    }
    return _Requests(core.compile_model(core.read_model(graph), "CPU", settings))


@cache
def _core() -> Any:
    """One for the life of the process.

    Each core swaps in a signal stack of its own. Freed out of order, they leave a dangling one,
    and then Ctrl-C is a segmentation fault.
    """
    # OpenVINO reports its own import to Google Analytics, unless it lacks the means.
    if "openvino" not in sys.modules:
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino.Core()
