"""Fitted back ends in the store, so that a gallery scores as the run did whatever changes later.

The rows belong to the run, and so go with it when a speaker whom it read is dropped.
"""

import json
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from evalstore.analytics.backends.base import Backend, Cosine
from evalstore.analytics.backends.cohort import Normalised
from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.rows import column, with_constants
from evalstore.schema.vectors import as_matrix

_KEY = "run = $run and model = $model and seconds = $seconds and backend = $backend"


def tables(fitted: Iterable[tuple[str, float, Backend]]) -> dict[str, pa.Table]:
    """Rows for each model, length and back end."""
    found: dict[str, list[pa.Table]] = {}
    for model, seconds, backend in fitted:
        if not (parameters := backend.parameters()):
            continue
        key = {"model": model, "seconds": seconds, "backend": backend.name}
        if (cohort := parameters.pop("cohort", None)) is not None:
            vectors = pa.table({"vector": list(cohort)})
            found.setdefault("run_cohorts", []).append(with_constants(vectors, **key))
        row = key | {"parameters": json.dumps(parameters, default=np.ndarray.tolist)}
        found.setdefault("run_backends", []).append(pa.Table.from_pylist([row]))
    return {name: pa.concat_tables(parts) for name, parts in found.items()}


def is_kept(con: Connection, run: str, model: str, seconds: float, backend: str) -> bool:
    key = {"run": run, "model": model, "seconds": seconds, "backend": backend}
    return backend == "cosine" or bool(
        column(con, f"select 1 from run_backends where {_KEY}", **key)
    )


def lacking(run: str, model: str, backend: str) -> str:
    return (
        f"The store lacks the {backend} back end that run {run} fitted for {model}: evalstore "
        "0.1.0 did not keep it, and a copy without those speakers' vectors leaves it out. "
        "Evaluate again, in a store that has them."
    )


def load(con: Connection, run: str, model: str, seconds: float, backend: str) -> Backend:
    if backend == "cosine":
        return Cosine()
    key = {"run": run, "model": model, "seconds": seconds, "backend": backend}
    if not (found := column(con, f"select parameters from run_backends where {_KEY}", **key)):
        raise EvalstoreError(lacking(run, model, backend))
    parameters = json.loads(found[0])
    if backend == "plda":
        from evalstore.analytics.backends.plda import Plda

        return Plda(**{name: np.array(values) for name, values in parameters.items()})
    sql = f"select vector from run_cohorts where {_KEY} order by vector"
    cohort = con.sql(sql, params=key).to_arrow_table()["vector"]
    return Normalised(as_matrix(cohort, len(cohort[0])).astype(np.float64), **parameters)
