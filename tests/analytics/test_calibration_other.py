"""A seeded slice of the calibration benchmark for verification and diarization."""

import numpy as np
import pytest
from calibration import diarization, spoofs, verification

from evalstore.analytics import statistics
from evalstore.analytics.verification import engine


def held(rows):
    return {row.statement.partition(": ")[2]: row.held for row in rows}


def test_the_statements_of_verification_hold():
    rows = verification.measure("unequal speakers", 150, runs=150, population=30_000)
    assert [row for row in rows if row.fails] == []
    assert sum(row.must is not None for row in rows) == 10
    assert held(rows)["Worse system is left out of it"] > 0.05


def test_the_intervals_of_spoofs_and_groups_hold():
    rows = spoofs.measure("hubs", 150, runs=50, population=15_000)
    assert [row for row in rows if row.held < 0.9] == []
    assert len(rows) == 12


@pytest.mark.parametrize(("world", "count"), [("very unequal", 6), ("rare breakdowns", 40)])
def test_the_statements_of_diarization_hold(world, count):
    rows = diarization.measure(world, count, runs=400)
    assert [row for row in rows if row.fails] == []
    assert sum(row.must is not None for row in rows) == 7


def test_sixteen_meetings_show_a_worse_system():
    assert held(diarization.measure("meetings", 16, 100))["Worse system is left out of it"] > 0.7


def test_recordings_without_an_error_give_the_exact_limit():
    found = statistics.pooled_interval([0] * 16, [60] * 16, resamples=50_000)
    assert found == pytest.approx(statistics.clopper_pearson(0, 16), abs=0.005)


def test_a_der_above_one_lies_in_its_interval():
    low, high = statistics.pooled_interval(np.linspace(170, 190, 40), [60] * 40)
    assert low < 3 < high


def test_six_recordings_give_the_range_of_their_differences_and_five_nothing():
    gaps, totals = np.array([-1, 4, 6, 2, 9, 30]), np.array([10, 10, 20, 20, 30, 50])
    assert statistics.sign_flip_interval(gaps, totals) == pytest.approx((-0.1, 0.6))
    assert statistics.sign_flip_interval(gaps[:5], totals[:5], 20_000) is None


def test_a_recording_without_speech_counts_with_its_false_alarms():
    low, high = statistics.sign_flip_interval([1] * 8 + [4], [10] * 8 + [0])
    assert low == pytest.approx(0.1)
    assert high > 0.15


def test_a_gap_in_min_dcf_that_many_resamples_lack_is_not_significant():
    draws = np.repeat([0.0, 0.1], [10, 90])
    systems = [
        engine._Measured(
            {"system": gap, "eer": gap, "min_dcf": gap}, dict.fromkeys(("eer", "min_dcf"), each)
        )
        for gap, each in ((0.0, 0 * draws), (0.1, draws))
    ]
    eer, min_dcf = engine._compare(systems, 150)
    assert eer["p_value"] < 0.01
    assert min_dcf["p_value"] == pytest.approx(0.2)
