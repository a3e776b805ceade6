"""What an open-set run reads. Its vectors are fetched for one model at one length at a time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import product

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.analytics.backends.base import Training
from evalstore.analytics.backends.training import outsiders
from evalstore.analytics.filters import USUAL_SLICES, attribute_names
from evalstore.analytics.open_set import selection
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.errors import EvalstoreError
from evalstore.etl.vectors.stored import Stored, load
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.rows import Row


@dataclass(frozen=True)
class Inputs:
    """A resolved protocol and its data. A model's vectors have one row per row of ``windows``."""

    protocol: Protocol
    notes: list[str]
    supply: Row  # How much audio there was to choose from.
    models: pa.Table  # Their rows of run_inputs.
    speakers: pa.Table
    windows: pa.Table
    vectors: dict[str, Stored]  # A row of zeros is a window that the model failed on.
    training: Callable[[str, float], Training]  # What a model's back ends learn from at a length.
    lineage: Lineage
    kinds: dict[str, str]  # Each model's kind.
    given_baseline: str | None = None

    def systems(self) -> list[tuple[str, str, str]]:
        """Each model with each of its back ends, and the name that the results are stored under."""
        protocol = self.protocol
        if not protocol.leave_one_out:
            return [(model, protocol.backend, model) for model in self.vectors]
        return [
            (model, backend, model if backend == "cosine" else f"{model}+{backend}")
            for model in self.vectors
            for backend in ("cosine", *protocol.fitted_backends)
        ]

    def cell_count(self) -> int:
        protocol = self.protocol
        return len(self.systems()) * len(protocol.seconds or ()) * len(protocol.enroll or ())

    def speaker_keys(self) -> NDArray[np.int64]:
        first = self.speakers.filter(self.speakers["split"].to_numpy() == 0)
        return keys_of(first["speaker"].to_pylist())


def keys_of(speakers: list[str]) -> NDArray[np.int64]:
    """A number from each speaker's name, so that nobody's draws depend on who else is there."""
    seen: Counter[str] = Counter()
    digests = []
    for name in speakers:
        digests.append(sha256(f"{seen[name]}:{name}".encode()).digest()[:8])
        seen[name] += 1
    return np.frombuffer(b"".join(digests), "<i8")


def gather(con: Connection, protocol: Protocol, notes: list[str], lineage: Lineage) -> Inputs:
    """Of a protocol whose open settings are filled in."""
    protocol = replace(protocol, slices=_slices(con, protocol))
    speakers, windows, supply = selection.choose(con, protocol, notes)
    by_model = Stored.of_models(con, lineage, protocol.models or (), windows["window_id"])
    for model, stored in by_model.items():
        if not stored.present.any():
            raise _failed_everywhere(model)
    lineage.add_models(by_model, protocol.baseline)
    lineage.add_windows(windows["window_id"])
    for corpus in protocol.corpus or ():
        # Any of its segments can change who takes part, and with which windows.
        lineage.add_corpus(corpus, whole=True)
        for seconds in protocol.lengths:
            lineage.add("plan", corpus=corpus, seconds=seconds, whole=protocol.leave_one_out)
        for model in by_model:
            lineage.add_vectors(model, corpus, whole=False)
    tested = windows["window_id"].to_numpy(), windows["speaker"].unique().to_pylist()
    training = {
        (model, s): outsiders(con, lineage, model, protocol.train or (), *tested, notes, s)
        for model, s in product(by_model, protocol.seconds or ())
        if protocol.fitted_backends
    }
    models = lineage.rows("model")
    kinds = dict(con.execute("select model, kind from models").fetchall())
    return Inputs(
        protocol,
        notes,
        supply,
        models,
        speakers,
        windows,
        by_model,
        lambda model, seconds: training[model, seconds](),
        lineage,
        kinds,
    )


def _slices(con: Connection, protocol: Protocol) -> tuple[str, ...]:
    wanted = {name.lower() for name in protocol.slices}
    known = {*USUAL_SLICES, "format", "session", *(attribute_names(con) if wanted else ())}
    for name in sorted(wanted - known):
        raise EvalstoreError(
            f"There is no column {name!r} to slice by: {', '.join(sorted(known))}."
        )
    return tuple(sorted({*USUAL_SLICES, *wanted}))


def model_vectors(con: Connection, model: str, windows: pa.Table) -> NDArray[np.float32]:
    matrix = load(con, model, windows["window_id"])
    if not matrix.any():
        raise _failed_everywhere(model)
    return matrix


def _failed_everywhere(model: str) -> EvalstoreError:
    return EvalstoreError(
        f"Model {model} failed on every window of the run; embedding_failures has the reasons. "
        f"Leave it out with --models, or run `evalstore drop model {model}`."
    )
