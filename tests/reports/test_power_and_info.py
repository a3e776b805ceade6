"""How many speakers it takes, and how many the store has."""

import generated
import pytest


def lines(text):
    return [line.split() for line in text.splitlines()]


@pytest.fixture
def uneven(store):
    """Of 30 speakers, 3 have two windows, 3 have six, and the rest fill the plan."""
    generated.fill(store, 30, {"a": 1.0, "b": 1.3})
    store.sql(
        "delete from planned_windows where role = 'probe' and speaker < 's0006' and position > 2 "
        "or role = 'enroll' and speaker < 's0003'",
        write=True,
    )
    return store


def test_power_needs_no_store_for_a_far_promise(cli):
    assert ["1%", "300"] in lines(cli("power").stdout)


def test_power_asks_for_as_many_more_speakers_as_the_run(uneven):
    run = uneven.evaluate_open_set(enroll=4)
    [more] = uneven.sql(
        "select distinct more_speakers from operating_points "
        "where target_far = 0.01 and gallery_size = 27"
    )[0].to_pylist()
    assert more > 300 - 30
    assert ["1%", str(30 + more), str(more)] in lines(uneven.power(run))


def test_the_gap_that_a_run_can_detect_takes_its_own_speakers(store):
    run = generated.fill(store, 30, {"a": 1.0, "b": 1.3}).evaluate_open_set(enroll=4)
    [gap] = store.sql("select detectable from pairwise_comparisons")[0].to_pylist()
    row = ["2", "s", "a,", "b", f"{100 * gap:.1f}", "30", "30"]
    assert row in lines(store.power(run, gap=gap + 1e-9))


def test_power_for_a_run_with_splits_counts_one_stranger_in_six(store):
    run = generated.fill(store, 12, {"a": 1.0}).evaluate_open_set(protocol="holdout", splits=1)
    assert ["1%", "0", "368", "2,208"] in lines(store.power(run))


def test_info_counts_who_can_take_which_part_and_shows_a_runs_options(uneven):
    uneven.evaluate_open_set(enroll=4, gallery_size=5)
    info = uneven.info()
    [plan] = info["windows"].to_pylist()
    assert (plan["speakers"], plan["can_enroll"], plan["fill_plan"]) == (30, 27, 24)
    assert info["runs"]["options"].to_pylist() == ["gallery of 5"]
