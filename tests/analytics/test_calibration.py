"""A seeded slice of the calibration benchmark. It has few runs, so its marks allow for chance."""

import pytest
from calibration import open_set, worlds
from calibration.table import Row, markdown
from scipy.stats import binom

RUNS = 40


@pytest.fixture(scope="module")
def rows():
    cases = [*((world, 150, RUNS) for world in worlds.WORLDS), ("hubs", 600, 10)]
    return [row for case in cases for row in open_set.measure(*case, 60_000, times=(4,))]


def test_no_statement_is_shown_to_miss_its_mark(rows):
    shares = [row for row in rows if row.must and not row.ratio]
    assert len({row.statement for row in shares}) >= 30
    chances = {row: binom.cdf(round(row.held * row.runs), row.runs, row.must) for row in shares}
    assert [row for row, chance in chances.items() if chance < 0.005] == []


def test_over_all_worlds_each_statement_is_near_its_mark(rows):
    marked = [row for row in rows if row.must and row.size == 150 and row.world != "look-alikes"]
    for statement in {row.statement for row in marked}:
        each = [row for row in marked if row.statement == statement]
        held = sum(row.held * row.runs for row in each) / sum(row.runs for row in each)
        if each[0].ratio:
            assert 0.6 < held <= each[0].must, statement
        else:
            assert held >= each[0].must - 0.02, statement


def test_real_differences_are_found(rows):
    found = {(row.statement, row.world, row.size): row.held for row in rows}
    assert found["Worse model is left out of it", "hubs", 600] >= 0.8
    assert found["Weakest group is named", "groups", 150] >= 0.4


def test_the_table_marks_what_fails():
    rows = [
        Row("Interval", "hubs", 40, 10, 0.5, None),
        Row("Interval", "hubs", 150, 10, 0.9, 0.92),
        Row("FAR", "hubs", 150, 10, 1.1, 1.15, ratio=True),
    ]
    assert markdown(rows).splitlines()[2:] == [
        "| Interval | hubs | 50.0% (10) | **90.0% (10), fails** | 92% |",
        "| FAR | hubs |  | 1.10 (10) | at most 1.15 |",
    ]
