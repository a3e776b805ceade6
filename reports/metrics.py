"""A run's headline figures under flat names that every experiment tracker takes."""

import math
import re
from collections import Counter

from evalstore.errors import EvalstoreError
from evalstore.etl.names import numbered
from evalstore.progress import log
from evalstore.reports import QUERIES
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import notice
from evalstore.schema.rows import fetch
from evalstore.schema.series import name_of


def flat(con: Connection, run: str, model: str | None) -> dict[str, float]:
    rows = fetch(con, (QUERIES / "metrics.sql").read_text("utf-8"), run=run)
    if stale := notice(con, run):
        log.warning("%s", stale)
    systems = list(dict.fromkeys(row["system"] for row in rows))
    if not systems:
        raise EvalstoreError(
            f"Run {run} has no figures. Name a run that `evaluate` or `gate` made."
        )
    names = _short_names(systems)
    if model is not None:
        chosen = [system for system in systems if model in (system, _without_step(system))]
        if len(chosen) != 1:
            raise EvalstoreError(f"Give --model one of run {run}'s: {', '.join(systems)}.")
        names = {chosen[0]: ""}
    return {
        "/".join(
            filter(None, [names[row["system"]], _typable(row["part"] or ""), row["metric"]])
        ): row["figure"]
        for row in rows
        if row["system"] in names and math.isfinite(row["figure"])
    }


def _without_step(system: str) -> str:
    model, plus, backend = system.partition("+")
    return (name_of(model) or model) + plus + backend


def _short_names(systems: list[str]) -> dict[str, str]:
    """No two systems get the same name."""
    uses = Counter(map(_without_step, systems))
    names: dict[str, str] = {}
    for system in systems:
        stem = _typable(_without_step(system) if uses[_without_step(system)] == 1 else system)
        names[system] = next(name for name in numbered(stem) if name not in names.values())
    return names


def _typable(name: str) -> str:
    """MLflow is the strictest: it takes letters, digits and a few signs."""
    return re.sub(r"[^\w.-]+|^\.+", "_", name)
