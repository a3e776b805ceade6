"""Intervals and tests against published values, other libraries and known truths."""

import generated
import numpy as np
import pytest
import restatement
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from evalstore import EvalstoreError
from evalstore.analytics import statistics
from evalstore.analytics.roc import RocCounter


@pytest.mark.parametrize(("trials", "per_cent"), [(250, "1.46"), (25, "13.72")])
def test_no_errors_still_have_an_upper_limit(trials, per_cent):
    assert f"{100 * statistics.clopper_pearson(0, trials).high:.2f}" == per_cent


def test_a_bootstrap_of_no_errors_is_widened_to_the_exact_limit():
    assert statistics.bootstrap_interval([0] * 25, [10] * 25) == (0, 0)
    assert statistics.rate_interval([0] * 25, [10] * 25) == pytest.approx((0, 0.0146), abs=5e-5)
    same = statistics.bootstrap_difference([0] * 25, [10] * 25, [0] * 25, [10] * 25)
    assert same == pytest.approx((-0.0146, 0.0146), abs=5e-5)


@given(st.integers(1, 5000).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))))
def test_exact_limits_agree_with_statsmodels(counts):
    expected = proportion_confint(*counts, method="beta")
    assert statistics.clopper_pearson(*counts) == pytest.approx(expected, abs=1e-12)


def test_holm_agrees_with_statsmodels():
    rng = np.random.default_rng(0)
    for size in range(1, 13):
        p_values = (rng.random(size) ** 3).round(2)
        assert statistics.holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_the_bootstrap_covers_a_known_rate_where_counting_probes_does_not():
    rng, covered = np.random.default_rng(1), []
    for seed in range(1000):
        hits = rng.binomial(10, rng.beta(1.4, 0.6, 50))  # Speakers differ; the mean is 0.7.
        intervals = (
            statistics.bootstrap_interval(hits, [10] * 50, seed=seed % 20),
            statistics.clopper_pearson(hits.sum(), 500),
        )
        covered.append([low <= 0.7 <= high for low, high in intervals])
    by_speaker, by_probe = np.mean(covered, axis=0)
    assert 0.925 <= by_speaker <= 0.965
    assert by_probe < 0.8


def test_the_paired_bootstrap_agrees_with_scipy():
    rng = np.random.default_rng(2)
    skill = rng.beta(2, 1, 60)
    a, b = rng.binomial(10, skill), rng.binomial(10, 0.9 * skill)
    theirs = stats.bootstrap([(a - b) / 10], np.mean, method="percentile", rng=rng)
    ours = statistics.bootstrap_difference(a, [10] * 60, b, [10] * 60, resamples=10_000)
    assert ours == pytest.approx(tuple(theirs.confidence_interval), abs=0.004)


@pytest.mark.parametrize("seed", range(5))
def test_sign_flips_approach_the_exact_test_ties_included(seed):
    tenths = np.random.default_rng(seed).integers(-2, 4, 11)
    exact = stats.permutation_test([tenths], np.sum, permutation_type="samples").pvalue
    assert statistics.sign_flip(tenths / 10, resamples=50_000) == pytest.approx(exact, abs=0.008)


def test_sign_flips_hold_their_level_and_never_give_zero():
    rng = np.random.default_rng(3)
    null = [
        statistics.sign_flip(np.diff(rng.binomial(10, 0.8, (2, 30)), axis=0)[0])
        for _ in range(1000)
    ]
    assert 0.02 < np.mean(np.array(null) <= 0.05) < 0.06
    assert statistics.sign_flip(np.ones(60)) == 1 / 2001
    assert statistics.sign_flip(np.zeros(60)) == 1


def test_the_detectable_gap_is_found_four_times_in_five():
    gap, rng = statistics.detectable_gap(0.2, 50, 10), np.random.default_rng(4)
    found = [statistics.sign_flip(rng.normal(gap, 0.2, 50)) <= 0.05 for _ in range(600)]
    assert np.mean(found) == pytest.approx(0.8, abs=0.05)
    assert statistics.speakers_for_gap(gap, 0.2, 10) == 50
    assert statistics.detectable_gap(0.2, 5, 10) is None
    assert statistics.detectable_gap(0, 50, 10) == 6 / 500


def test_promises_need_speakers():
    assert [statistics.speakers_for_far(0.01, accepts) for accepts in (0, 1)] == [368, 555]


def eer(targets, non_targets):
    counter = RocCounter(np.array(targets, dtype=float))
    for block in np.array_split(np.array(non_targets, dtype=float), 3):
        counter.add(block)
    return counter.roc().eer()


@given(*[st.lists(st.integers(0, 9), min_size=1, max_size=30)] * 2)
def test_eer_agrees_with_scikit_learn_on_tied_scores(targets, non_targets):
    assert eer(targets, non_targets) == pytest.approx(restatement.eer(targets, non_targets))


def test_eer_of_separated_and_constant_scores():
    assert (eer([2, 3], [0, 1]), eer([1, 1], [1, 1, 1]), eer([0], [1])) == (0, 0.5, 1)


def test_users_call_the_statistics_from_sql(store):
    generated.add_corpus(store, 1)
    [row] = store.sql(
        "select clopper_pearson(0, 250).high as high, HOLM([0.01, 0.04]) as holm, "
        "bootstrap_interval(list(h), list(10), seed := 5) as limits, holm(null) as nothing "
        "from (values (3), (9), (10), (7)) as _ (h)"
    ).to_pylist()
    assert row["high"] == pytest.approx(0.01465, abs=1e-5)
    assert (row["holm"], row["nothing"]) == ([0.02, 0.04], None)
    assert tuple(row["limits"].values()) == statistics.bootstrap_interval(
        [3, 9, 10, 7], [10] * 4, seed=5
    )
    with pytest.raises(EvalstoreError, match="one entry per speaker"):
        store.sql("select bootstrap_interval([1, 2], [3])")
