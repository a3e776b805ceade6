"""A gate as a run: it reads what its metric's kind of run reads, and stores its checks."""

from dataclasses import asdict, replace
from importlib import import_module

import pyarrow as pa

from evalstore.analytics.gate.checks import Measuring
from evalstore.analytics.gate.decision import judge
from evalstore.analytics.gate.settings import METRICS, Gate
from evalstore.analytics.settings import Prepared
from evalstore.analytics.workspace import as_table
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage


def prepare(con: Connection, gate: Gate) -> Prepared:
    lineage = Lineage(con)
    kind = import_module(f"{__package__}.{METRICS[gate.metric].replace('-', '_')}")
    measuring: Measuring = kind.read(con, gate, lineage)
    shared = dict(zip(("system", "other"), measuring.names, strict=True))
    shared |= {"metric": gate.metric}

    def compute() -> dict[str, pa.Table]:
        rows = [
            {"position": position, "margin": gate.margin, **shared, **check.where}
            | dict(zip(("estimate", "other_estimate"), check.figures, strict=True))
            | judge(check.loss, gate.margin, of_far=check.where.get("metric") == "far")
            for position, check in enumerate(measuring.checks(), 1)
        ]
        return {"gate_checks": as_table(rows)}

    settings = replace(gate, measured=asdict(measuring.settings))
    stem = f"gate-{measuring.names[0]}"
    return Prepared(settings, gate.metric, lineage, compute, measuring.notes, stem)
