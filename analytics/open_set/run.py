"""An open-set run as a whole: clean speech, and then each condition."""

import pyarrow as pa

from evalstore.analytics.open_set import checkpoints, held_out, robustness
from evalstore.analytics.open_set.given import engine as given
from evalstore.analytics.open_set.leave_one_out import engine as leave_one_out
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.settings import Prepared
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage


def prepare(con: Connection, asked: Protocol) -> Prepared:
    if asked.trials is not None:
        return given.prepare(con, asked)
    lineage = Lineage(con)
    clean, curves = checkpoints.gather(con, asked, lineage)
    degraded = robustness.gather(con, clean)
    for each in degraded:
        lineage.add("condition", condition=each.condition)

    def compute() -> dict[str, pa.Table]:
        engine = leave_one_out if asked.leave_one_out else held_out
        results: dict[str, pa.Table] = engine.evaluate(clean)
        if degraded:
            results["robustness_results"] = robustness.evaluate(
                degraded, lambda each: engine.under_condition(each, results["run_rules"])
            )
        return curves.added_to(results)

    return Prepared(clean.protocol, asked.name, lineage, compute, clean.notes)
