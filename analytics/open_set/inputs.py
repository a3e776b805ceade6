"""Reading everything that an open-set run needs, so that the store is free while it computes."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.analytics.backends.base import Training
from evalstore.analytics.backends.training import outsiders
from evalstore.analytics.filters import USUAL_SLICES, attribute_names, segment_filter
from evalstore.analytics.open_set import coverage, splits
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.queries import query
from evalstore.errors import EvalstoreError
from evalstore.etl.vectors.stored import load
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.rows import Row, fetch, registered


@dataclass(frozen=True)
class Inputs:
    """A resolved protocol and its data. A model's vectors have one row per row of ``windows``."""

    protocol: Protocol
    notes: list[str]
    supply: Row  # How much audio there was to choose from.
    models: pa.Table  # Their rows of run_inputs.
    speakers: pa.Table
    windows: pa.Table
    vectors: dict[str, NDArray[np.float32]]  # A row of zeros is a window that the model failed on.
    training: dict[tuple[str, float], Training]  # By model and length; empty for the cosine.


def gather(con: Connection, asked: Protocol, lineage: Lineage) -> Inputs:
    protocol, notes = coverage.resolve(con, asked)
    protocol = replace(protocol, slices=_slices(con, protocol))
    speakers, windows, supply = _speakers_and_windows(con, protocol)
    by_model = {model: _vectors(con, model, windows) for model in protocol.models or ()}
    lineage.add_models(by_model, protocol.baseline)
    lineage.add_windows(windows["window_id"])
    for corpus in protocol.corpus or ():
        # Any of its segments can change who takes part, and with which windows.
        lineage.add_corpus(corpus, whole=True)
        for seconds in protocol.seconds or ():
            lineage.add("plan", corpus=corpus, seconds=seconds, whole=False)
        for model in by_model:
            lineage.add_vectors(model, corpus, whole=False)
    tested = windows["window_id"].to_numpy(), windows["speaker"].unique().to_pylist()
    training = {
        (model, seconds): outsiders(
            con, lineage, model, protocol.train or (), *tested, notes, seconds
        )
        for model in by_model
        for seconds in protocol.seconds or ()
        if protocol.backend != "cosine"
    }
    models = lineage.rows("model")
    return Inputs(protocol, notes, supply, models, speakers, windows, by_model, training)


def _slices(con: Connection, protocol: Protocol) -> tuple[str, ...]:
    wanted = {name.lower() for name in protocol.slices}
    known = {*USUAL_SLICES, "format", "session", *(attribute_names(con) if wanted else ())}
    for name in sorted(wanted - known):
        raise EvalstoreError(
            f"There is no column {name!r} to slice by: {', '.join(sorted(known))}."
        )
    return tuple(sorted({*USUAL_SLICES, *wanted}))


def _speakers_and_windows(con: Connection, protocol: Protocol) -> tuple[pa.Table, pa.Table, Row]:
    condition = segment_filter(con, protocol.where)
    corpora, seconds = list(protocol.corpus or ()), list(protocol.seconds or ())
    n_enroll = max(protocol.enroll or ())
    parameters = {
        "corpora": corpora,
        "seconds": seconds,
        "n_enroll": n_enroll,
        "n_probes": protocol.probes,
        "cross_session": protocol.cross_session,
        "slices": list(protocol.slices),
    }
    sql = query("usable_windows").replace("{where}", condition)
    usable = con.sql(sql, params=parameters).to_arrow_table()
    needs = (
        f"{n_enroll} enrolment and {protocol.probes} probe windows at --seconds "
        f"{coverage.option(seconds)}{' from two sessions' if protocol.cross_session else ''}"
    )
    with registered(con, "usable", usable):
        sql = query("speaker_languages").replace("{where}", condition)
        able = [splits.Speaker(*row) for row in con.execute(sql, {"corpora": corpora}).fetchall()]
        dealt = splits.deal(splits.choose(able, protocol, needs), protocol)
        with registered(con, "dealt", dealt):
            limit = {"unknown_probes": protocol.unknown_probes or protocol.probes}
            windows = con.sql(query("run_windows"), params=limit).to_arrow_table()

    sql = query("supply").replace("{where}", condition)
    [supply] = fetch(con, sql, corpora=corpora, seconds=seconds)
    return dealt, windows, supply | {"usable_speakers": len(able)}


def _vectors(con: Connection, model: str, windows: pa.Table) -> NDArray[np.float32]:
    matrix = load(con, model, windows["window_id"])
    if not matrix.any():
        raise EvalstoreError(
            f"Model {model} failed on every window of the run; embedding_failures has the reasons. "
            f"Leave it out with --models, or run `evalstore drop model {model}`."
        )
    return matrix
