"""Running a torch network on OpenVINO, for lengths of window at which it has proved parity."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress

from evalstore.embed import graph_cache
from evalstore.embed.encoder import Floats
from evalstore.embed.hardware import cores
from evalstore.embed.model import CHECK_S, Model, check_signals, usable
from evalstore.embed.openvino_runtime import HINTS, NEEDS, SEVERAL, Network, core, has_bf16
from evalstore.embed.workers import LONGEST_S, side_by_side
from evalstore.errors import EvalstoreError, summary
from evalstore.progress import log

# The saving grows with the network, and so does one part of the set-up; the other part is fixed.
# Measured on TitaNet and x-vector, which gain the least.
_REPAID_S, _REPAID_PARAMETER_S = 100.0, 3e9
# Whether a shorter window is too short is for the toolkit to say.
_SHORTEST_S = 1.0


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
        and model.spec.precision in HINTS
        and audio_s >= repaid_s(model.encoder.n_parameters or 1) * cores()
    )


class Optimised:
    """One graph for all lengths. Each whole number of seconds is checked before it is used."""

    def __init__(self, model: Model) -> None:
        assert model.encoder.portable
        self._model, self._portable = model, model.encoder.portable
        self._network: Network | None = None
        self._proven: set[int] = set()
        self._refused = False

    def takes(self, seconds: float) -> bool:
        return self._suits(seconds) and int(seconds) in self._proven

    def awaits_check(self, seconds: float) -> bool:
        return self._suits(seconds) and int(seconds) not in self._proven

    def check(self, windows: Floats) -> None:
        """Compare with the toolkit on some of the job's own windows. One miss ends its use."""
        model = self._model
        try:
            with NEEDS.importing("OpenVINO"):
                self._network = self._network or self._open()
                if not self._compare(self._network, windows):
                    return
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
        assert self._network
        return self._network.infer(self._portable.features(windows))

    def _suits(self, seconds: float) -> bool:
        return not self._refused and bool(suitable_s([seconds]))

    def _open(self) -> Network:
        NEEDS.require("OpenVINO")
        core()  # If it does not import, no time goes into an export.
        model = self._model
        if model.spec.precision == "bf16" and not has_bf16():
            raise EvalstoreError("OpenVINO has no bf16 on this processor.")
        # The graph is in fp32, so the precision is no part of its name.
        identity = f"{model.weights_sha256} {model.frontend} {model.versions}"
        key = hashlib.sha256(identity.encode()).hexdigest()[:32]
        if cached := graph_cache.read(key):
            with suppress(Exception):
                return self._load(cached)
        # Traced at another length than the test signal's, so a graph that is fixed to it fails.
        graph = self._portable.export(check_signals(1, _SHORTEST_S, model.encoder.rate))
        network = self._load(graph)
        graph_cache.write(key, graph)
        return network

    def _load(self, graph: bytes) -> Network:
        network = Network(graph, self._model.spec.precision)
        self._compare(network, check_signals(SEVERAL, CHECK_S, self._model.encoder.rate))
        return network

    def _compare(self, network: Network, windows: Floats) -> bool:
        """False where the toolkit has no vector for any of them, which proves nothing."""
        vectors = self._portable.in_fp32(windows)
        good = usable(vectors)
        # The front end keeps its thread to one core, so it runs on a worker.
        [features] = side_by_side(self._portable.features, windows[None])
        network.check(features[good], vectors[good])
        return bool(good.any())
