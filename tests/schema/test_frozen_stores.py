"""The store that each release froze opens whole, in place and after a write."""

import json
import lzma

import pytest
from format_1_questions import FROZEN, contents, rows
from format_1_support import assert_same, upgrade

from evalstore import EvalstoreError
from evalstore.schema import relations

STORES = FROZEN.parent
FORMATS = range(1, relations.FORMAT + 1)


def thaw(store, number):
    store.path.write_bytes(lzma.decompress((STORES / f"format-{number}.duckdb.xz").read_bytes()))


@pytest.mark.slow
@pytest.mark.parametrize("number", FORMATS)
def test_its_runs_are_current_and_its_report_has_their_figures(store, number):
    thaw(store, number)
    runs = store.sql("select run from runs order by run")[0].to_pylist()
    report = store.report(*runs, full=True)
    assert rows(store, "from current_runs") == rows(store, "select run from runs")
    upgrade(store).check()
    assert store.report(*runs, full=True) == report
    for sql, decimals in [
        ("select dir from open_set_summary", 1),
        ("select eer from verification_results", 2),
        ("select der from diarization_results", 2),
    ]:
        rates = store.sql(sql)[0].to_pylist()
        assert rates
        assert all(f"{100 * rate:.{decimals}f}%" in report for rate in rates)
    held_out = "where run = 'holdout'"
    for view, table in (("rule_choice", "run_rules"), ("open_set_rates", "open_set_results")):
        assert_same(rows(store, f"from {view} {held_out}"), rows(store, f"from {table} {held_out}"))


# What format 1 held is in test_format_1.py.
@pytest.mark.parametrize("number", FORMATS[1:])
def test_every_relation_holds_what_it_held(store, number):
    thaw(store, number)
    before = json.loads(lzma.decompress((STORES / f"format-{number}.json.xz").read_bytes()))
    assert len(before) > 50
    for _ in ("in place", "after a write"):
        with store.db.read() as con:
            now = {
                name: contents(con, name, [column for column, _ in old["columns"]])
                for name, old in before.items()
            }
        for name, old in before.items():
            del now[name]["columns"][len(old["columns"]) :]
        assert_same(now, before, 1e-6)
        upgrade(store)


@pytest.mark.parametrize("number", FORMATS[1:])
def test_whom_it_erased_stays_out(store, number):
    thaw(store, number)
    with pytest.raises(EvalstoreError, match="was erased"):
        store.fix_relabel("synthetic-01/day1/speech.flac", "synthetic-20", new=True)
