"""The rows of ``evalstore models``: what can be embedded here."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

import pyarrow as pa

from evalstore.embed.registry import PUBLISHED, install_command, plugins
from evalstore.embed.spec import parse
from evalstore.errors import EvalstoreError
from evalstore.schema import series
from evalstore.schema.rows import Row

_TEXT = pa.string()
_COLUMNS = pa.schema(
    {
        "model": _TEXT,
        "kind": _TEXT,
        "toolkit": _TEXT,
        "source": _TEXT,
        "licence": _TEXT,
        "training_data": pa.list_(_TEXT),
        "installed": pa.bool_(),
        "install": _TEXT,
        "in_store": pa.bool_(),
        "checkpoints": pa.int64(),
    }
)


def listing(stored: Sequence[Row]) -> pa.Table:
    """Published models, then plug-ins, then the other rows of the store's ``models`` table."""
    rows: dict[str, Row] = {name: asdict(published) for name, published in PUBLISHED.items()}
    rows |= {name: {"toolkit": "python", "source": target} for name, target in plugins().items()}
    names = [row["model"] for row in stored]
    for row in stored:
        name = series.name_of(row["model"]) or row["model"]
        # Imported vectors can give a model the name of a series.
        name = row["model"] if name in names else name
        count = len(series.members(name, names)) if name != row["model"] else None
        rows[name] = row | {"toolkit": None, "in_store": True, "checkpoints": count}
        # Imported vectors have no spec, and a later release may know more models.
        with suppress(EvalstoreError):
            spec = parse(row["spec"] or "")
            rows[name]["toolkit"] = spec.toolkit
            if count:
                rows[name]["source"] = spec.checkpoint or spec.source
    for name, row in rows.items():
        row.update(model=name, in_store=row.get("in_store", False))
        if row["toolkit"]:
            row["install"] = install_command(row["toolkit"], row["source"])
            row["installed"] = row["install"] is None
    return pa.Table.from_pylist(list(rows.values()), _COLUMNS)
