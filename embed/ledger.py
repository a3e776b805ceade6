"""What the job reads from the store and writes to it. Callers hold the transaction."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from evalstore.embed import trust
from evalstore.embed.batching import Output
from evalstore.embed.decoding import Window
from evalstore.embed.model import Model
from evalstore.embed.spec import Spec
from evalstore.errors import EvalstoreError
from evalstore.schema import series, vectors
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch, insert, registered

_CLEAN_AND_DEGRADED = """(
    select *, null::varchar as condition from windows
    union all by name
    select w.* replace (d.window_id as window_id), condition
    from degraded_windows as d join windows as w on w.window_id = d.clean_id
)"""
_LACKING = """
    from (select distinct window_id from asked)
    cross join (select unnest($models) as model)
    anti join embedding_attempts using (model, window_id)
"""
# One job can use several runtimes, and on a cluster several kinds of machine.
_AND = " + "
_IDENTITY = {"weights_sha256": "weights", "frontend": "front end", "precision": "precision"}


def stored_specs(con: Connection) -> dict[str, str | None]:
    return dict(con.execute("select model, spec from models order by added_at, model").fetchall())


def stored_weights(con: Connection, spec: Spec) -> str | None:
    """The hash of a model's weights, if the store has it under this very spec."""
    sql = "select weights_sha256 from models where model = $model and spec = $spec"
    return next(iter(column(con, sql, model=spec.name, spec=str(spec))), None)


def utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def insert_row(con: Connection, table: str, row: Row) -> None:
    insert(con, table, pa.Table.from_pylist([row]))


def describe(model: Model) -> Row:
    """A model's row. This hashes the weights, so call it before the store is opened."""
    spec, encoder = model.spec, model.encoder
    facts: Row
    if spec.published:
        facts = {
            "kind": spec.published.kind,
            "licence": spec.published.licence,
            "training_data": list(spec.published.training_data),
        }
    else:
        typed = spec.option("training_data")
        facts = {
            "kind": spec.option("kind") or encoder.declared.get("kind", "trained"),
            "licence": spec.option("licence") or encoder.declared.get("licence"),
            "training_data": typed.split("+") if typed else encoder.declared.get("training_data"),
        }
    return facts | {
        "model": spec.name,
        "fingerprint": model.fingerprint,
        "dim": model.dim,
        "source": "built in" if spec.toolkit == "builtin" else spec.source,
        "spec": None if spec.plugin else trust.remember(str(model.pinned)),
        "revision": encoder.revision,
        "weights_sha256": model.weights_sha256,
        "checkpoint_bytes": sum(file.stat().st_size for file in encoder.files) or None,
        "n_parameters": encoder.n_parameters,
        "frontend": model.frontend,
        "precision": spec.precision,
        "check_vector": model.check_vector.tolist(),
    }


def register(con: Connection, model: Model, row: Row) -> None:
    """Add a model, or make sure that it is the one that the store has under its name."""
    known = fetch(con, "select * from models where model = $name", name=model.name)
    if known:
        _update(con, model, row, known[0])
    else:
        insert_row(con, "models", row | {"added_at": utc_now()})
    if name := series.name_of(model.name):
        _share_labels(con, series.members(name, stored_specs(con)), row)


def _share_labels(con: Connection, checkpoints: list[str], row: Row) -> None:
    """A series has one licence and one list of training data: the last that was given."""
    con.execute(
        "update models set licence = coalesce($licence, old.licence), "
        "training_data = coalesce($training_data::varchar[], old.training_data) "
        "from (select max(licence) as licence, max(training_data) as training_data "
        "from models where model in $models) as old where model in $models",
        {"licence": row["licence"], "training_data": row["training_data"], "models": checkpoints},
    )


def _update(con: Connection, model: Model, row: Row, old: Row) -> None:
    if old["fingerprint"] != row["fingerprint"]:
        changed = [word for key, word in _IDENTITY.items() if old[key] != row[key]]
        raise _not_the_same(model, f"it differs in {' and '.join(changed) or 'origin'} from")
    if old["check_vector"] and not model.reproduces(old["check_vector"]):
        raise _not_the_same(
            model, "with today's code, libraries and device it gives other vectors than"
        )
    # The checkpoint may have moved. Weights once marked untrained stay so unless told otherwise.
    kept = old["kind"] == "untrained" and not model.spec.option("kind")
    con.execute(
        "update models set spec = $spec, source = $source, kind = $kind, "
        "licence = coalesce($licence, licence), "
        "training_data = coalesce($training_data::varchar[], training_data) where model = $model",
        {key: row[key] for key in ("model", "spec", "source", "licence", "training_data")}
        | {"kind": old["kind"] if kept else row["kind"]},
    )


def _not_the_same(model: Model, how: str) -> EvalstoreError:
    return model.spec.error(
        f"{how} the model that the store has under this name, and their vectors must not mix. "
        "Embed it under a new name (NAME=...), or remove the old one with "
        f"`evalstore drop model {model.name}`."
    )


def missing_windows(
    con: Connection, models: Sequence[str], window_ids: Sequence[int]
) -> list[Window]:
    """Those of the windows that some of the models lack, by file and start.

    Files are ordered by content, so batches are the same wherever the corpus lies.
    """
    with registered(con, "asked", _ids(window_ids)):
        rows = con.execute(
            f"""
            with lacking as (select window_id, list(model) as models {_LACKING} group by window_id)
            select window_id, recording, path, channel, start_s, seconds, models, condition
            from lacking join {_CLEAN_AND_DEGRADED} using (window_id)
            where path is not null
            order by recording, path, channel, start_s, seconds, window_id
            """,
            {"models": list(models)},
        ).fetchall()
    return [Window(*row) for row in rows]


def all_windows(con: Connection, window_ids: Sequence[int]) -> list[Window]:
    """In the order of :func:`missing_windows`, as no model has an empty name."""
    return missing_windows(con, [""], window_ids)


def lack_any(con: Connection, models: Sequence[str], window_ids: Sequence[int]) -> bool:
    with registered(con, "asked", _ids(window_ids)):
        return bool(column(con, f"select 1 {_LACKING} limit 1", models=list(models)))


def origin(model: Model, job: Row, output: Output) -> Row:
    """Who made some results: the model's fingerprint, and its row of ``embed_jobs``."""
    made_by = model.made_by | {k: _AND.join(sorted(v)) for k, v in output.made_by.items()}
    return job | made_by | {"model": model.name, "fingerprint": model.fingerprint}


def expects(con: Connection, origin: Row, output: Output) -> bool:
    """Whether the store has the batch's model and all of its windows."""
    with registered(con, "offered", _ids([*output.vectors, *output.failures])):
        unknown = column(con, f"from offered anti join {_CLEAN_AND_DEGRADED} using (window_id)")
    return not unknown and _has_model(con, origin)


def save(con: Connection, origin: Row, output: Output) -> tuple[int, int]:
    """Store results, except those that another job stored meanwhile. Counts vectors, failures."""
    model = origin["model"]
    if not _has_model(con, origin):
        raise EvalstoreError(
            f"Model {model!r}: it was dropped from the store while it ran. Run embed again."
        )
    with registered(con, "offered", _ids([*output.vectors, *output.failures])):
        new = column(
            con,
            f"select window_id from offered semi join {_CLEAN_AND_DEGRADED} using (window_id) "
            "anti join (from embedding_attempts where model = $m) using (window_id) "
            "order by window_id",
            m=model,
        )
    good = [window_id for window_id in new if window_id in output.vectors]
    failed = [window_id for window_id in new if window_id in output.failures]
    if good:
        matrix = np.stack([output.vectors[window_id] for window_id in good])
        vectors.append(con, model, np.array(good, np.int64), matrix)
    if failed:
        rows = [{"model": model, "window_id": w, "reason": output.failures[w]} for w in failed]
        insert(con, "embedding_failures", pa.Table.from_pylist(rows))
    if new:
        _count(con, origin, [len(good), len(failed), output.audio_s, output.inference_s])
    return len(good), len(failed)


def _has_model(con: Connection, origin: Row) -> bool:
    known = column(con, "select fingerprint from models where model = $m", m=origin["model"])
    return known == [origin["fingerprint"]]


def _count(con: Connection, origin: Row, amounts: list[float]) -> None:
    key = [origin["job_id"], origin["model"]]
    if not con.execute("from embed_jobs where job_id = ? and model = ?", key).fetchall():
        insert_row(con, "embed_jobs", {k: v for k, v in origin.items() if k != "fingerprint"})
    for name in ("runtime", "device", "hardware", "versions"):
        con.execute(
            f"update embed_jobs set {name} = list_distinct(split({name} || $1 || $2, $1))"
            f".list_sort().array_to_string($1) where job_id = $3 and model = $4 and {name} <> $2",
            [_AND, origin[name], *key],
        )
    con.execute(
        "update embed_jobs set n_vectors = n_vectors + ?, n_failures = n_failures + ?, "
        "audio_s = audio_s + ?, inference_s = inference_s + ? where job_id = ? and model = ?",
        [*amounts, *key],
    )


def _ids(window_ids: Sequence[int]) -> pa.Table:
    return pa.table({"window_id": pa.array(window_ids, pa.int64())})
