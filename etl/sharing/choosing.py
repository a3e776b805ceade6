"""The rows that some runs rest on."""

from collections.abc import Sequence

from evalstore.schema import lineage
from evalstore.schema.connections import Connection, literal
from evalstore.schema.contents import Table
from evalstore.schema.names import require


def behind_runs(con: Connection, tables: dict[str, Table], runs: Sequence[str]) -> dict[str, str]:
    """For each table, a condition for the rows of these runs and of the things that they read."""
    require(con, "run", runs)
    chosen = f"run in ({', '.join(map(literal, runs))})"
    things = {
        field: f"{field} in (select {field} from run_inputs where {chosen})"
        for field in lineage.THINGS
    }
    things["gallery"] = "false"
    things["window_id"] = (
        f"window_id in (select window_id from windows where {things['corpus']} union all select "
        f"window_id from degraded_windows where {things['corpus']} and {things['condition']})"
    )
    wanted = {
        name: " and ".join(test for field, test in things.items() if field in table.columns)
        for name, table in tables.items()
    }
    wanted["recordings"] = (
        f"recording in (select recording from source_segments where {things['corpus']} "
        f"union all select recording from windows where {things['corpus']})"
    )
    return {name: test or "false" for name, test in wanted.items()} | {
        name: chosen for name, table in tables.items() if "run" in table.columns
    }
