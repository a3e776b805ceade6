"""The leading group of simulated systems, as the product's own views decide it."""

from functools import cache

import duckdb
import pyarrow as pa

from evalstore.analytics.open_set.leave_one_out.comparisons import compare
from evalstore.schema import relations

# As much of a stored run as the views read: one cell, with trained models and no baseline.
RUN = """
create temp view cell as select '' as run, 2 as seconds, 4 as n_enroll;
create temp view run_cells as from cell;
create temp view given_runs as from cell;
create temp view runs as select run, ['baseline'] as filled_in from cell;
create temp view run_breakdowns as
    select * exclude (position), 'ranking' as breakdown from cell, systems;
create temp view run_systems as select *, system as label from cell, systems;
create temp view run_models as
    select *, system as model, false as is_baseline from cell, systems;
create temp view models as select model, 'trained' as kind from run_models;
create temp view open_set_summary as select
    cell.*, system as model, 'combined' as rule, estimate as dir, 0.01 as far from cell, systems;
create temp view open_set_results as select *, 0 as split from open_set_summary where false;
create temp view pairwise_comparisons as
    select *, system as model, detectable_gap as detectable from cell, pairs;
"""
NAMED_BY = {"leading_group": "model", "given_standing": "system"}


def leaders(view, estimates):
    """The names of those that are not shown worse than the best, from their ``mean_dir``."""
    systems = [
        {"system": name, "estimate": each.value, "position": position}
        for position, (name, each) in enumerate(estimates.items())
    ]
    sql = f"select {NAMED_BY[view]} from (\n{relations.code()[view].sql}\n) where leads"
    with _database().cursor() as con:
        con.register("systems", pa.Table.from_pylist(systems))
        con.register("pairs", pa.Table.from_pylist(compare(estimates)))
        con.execute(RUN)
        return {name for (name,) in con.execute(sql).fetchall()}


@cache
def _database():
    return duckdb.connect(config={"threads": 1})
