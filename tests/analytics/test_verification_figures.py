import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llreval.cllr import cllr, min_cllr
from llreval.pav_rocch import PAV, ROCCH
from scipy.optimize import brentq
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from evalstore.analytics.verification import calibration, resampling
from evalstore.analytics.verification.figures import Scores
from evalstore.analytics.verification.resampling import Trials


@st.composite
def tied_scores(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    target = rng.permutation(np.repeat([True, False], [draw(st.integers(1, 80)) for _ in "tn"]))
    scores = rng.normal(size=len(target)) + draw(st.sampled_from([-1, 0, 1, 3, 20])) * target
    return scores.round(draw(st.integers(-1, 3))), target


def sklearn_figures(scores, target, weight=None, prior=0.05):
    far, hit, _ = roc_curve(target, scores, sample_weight=weight, drop_intermediate=False)
    along = np.arange(len(far))
    at = brentq(lambda t: np.interp(t, along, far + hit - 1), 0, along[-1], xtol=1e-13)
    return np.interp(at, along, far), (1 - hit + far * (1 - prior) / prior).min(), far, hit


@given(tied_scores())
def test_roc_figures_agree_with_scikit_learn(case):
    eer, min_dcf, far, hit = sklearn_figures(*case)
    ours = Scores(*case)
    assert ours.roc.eer() == pytest.approx(eer, abs=1e-9)
    assert ours.min_dcf(0.05)[0] == pytest.approx(min_dcf)
    assert ours.frr(0.1) == pytest.approx(1 - hit[far <= 0.1 + 1e-12].max())


@given(tied_scores())
def test_thresholds_give_their_figures(case):
    scores, target = case
    ours = Scores(scores, target)

    def rates(threshold):
        return np.mean(scores[target] < threshold), np.mean(scores[~target] >= threshold)

    cost, threshold = ours.min_dcf(0.05)
    assert np.dot(rates(threshold), [1, 19]) == pytest.approx(cost)
    assert np.dot(rates(np.log(19)), [1, 19]) == pytest.approx(ours.actual_dcf(0.05))
    at_eer, at_far = ours.eer_threshold(), ours.far_threshold(0.1)
    assert np.subtract(*rates(at_eer)) >= 0
    assert all(np.subtract(*rates(lower)) < 0 for lower in scores[scores < at_eer])
    assert rates(at_far)[1] <= 0.1 < rates(np.nextafter(at_far, -np.inf))[1]


@given(tied_scores())
@settings(max_examples=60)
def test_cllr_and_the_hull_agree_with_llreval(case):
    scores, target = case
    ours, pav = Scores(scores, target), PAV(scores, target.astype(int))
    assert ours.cllr() == pytest.approx(cllr(scores[target], scores[~target]))
    assert ours.roc.hull().cllr() == pytest.approx(min_cllr(pav), abs=1e-9)
    assert ours.roc.hull().eer() == pytest.approx(ROCCH(pav).EER(), abs=1e-4)


def test_constant_and_separated_scores():
    target = np.array([True, False, True, False, False])
    constant, apart = Scores(np.ones(5), target), Scores(target * 1.0, target)
    assert (constant.roc.eer(), constant.min_dcf(0.01)[0]) == (0.5, 1)
    assert (apart.roc.eer(), apart.min_dcf(0.01), apart.eer_threshold()) == (0, (0, 1), 1)


def speaker_trials(rng, speakers=40, size=4000):
    left = rng.integers(speakers, size=size)
    target = rng.random(size) < 0.5
    right = np.where(target, left, (left + rng.integers(1, speakers, size)) % speakers)
    return Trials(left, right, target)


def speaker_scores(rng, trials):
    """Some speakers are hard to recognise, and some easy to mistake for others."""
    goat, lamb = rng.normal(0, 0.5, (2, trials.left.max() + 1))
    mean = np.where(trials.target, 2.5 + goat[trials.left], lamb[trials.left] + lamb[trials.right])
    return mean + rng.normal(size=len(mean))


def resample(scores, trials, weights):
    ordered = Scores(scores, trials.target)
    return resampling.resampled_figures(scores, ordered, trials, weights, 0.05, 0.05)


def test_resampled_figures_are_those_of_the_weighted_trials():
    rng = np.random.default_rng(0)
    trials, weights = speaker_trials(rng), resampling.draw(40, 40, 1)
    scores = speaker_scores(rng, trials)
    ours = resample(scores, trials, weights)
    for i, drawn in enumerate(weights.T):
        weight = drawn[trials.left] * np.where(trials.target, 1, drawn[trials.right])
        eer, min_dcf, far, hit = sklearn_figures(scores, trials.target, weight)
        assert ours["eer"][i] == pytest.approx(eer, abs=0.004)
        assert ours["min_dcf"][i] == pytest.approx(min_dcf, abs=0.025)
        assert ours["frr"][i] == pytest.approx(1 - hit[far <= 0.05].max(), abs=0.025)


def test_intervals_cover_and_a_true_null_is_rarely_rejected():
    rng, weights = np.random.default_rng(1), resampling.draw(30, 200, 1)
    everyone = speaker_trials(rng, 20_000, 400_000)
    truth = Scores(speaker_scores(rng, everyone), everyone.target).roc.eer()
    covered, rejected = [], []
    for _ in range(100):
        trials = speaker_trials(rng, 30, 1500)
        pair = [speaker_scores(rng, trials) for _ in "ab"]
        draws = [resample(scores, trials, weights)["eer"] for scores in pair]
        difference = np.subtract(*(Scores(scores, trials.target).roc.eer() for scores in pair))
        low, high = np.quantile(draws[0], [0.025, 0.975])
        covered.append(low <= truth <= high)
        rejected.append(resampling.p_value(difference, np.subtract(*draws), 30) < 0.05)
    assert np.mean(covered) >= 0.9
    assert np.mean(rejected) <= 0.06


def test_fusion_agrees_with_scikit_learn():
    rng = np.random.default_rng(2)
    target = rng.random(5000) < 0.2
    scores = (rng.normal(size=(5000, 2)) + target[:, None] * [2, 1]) * [30, 0.1] + [5, 0.5]
    theirs = LogisticRegression(C=1e9, class_weight="balanced", solver="newton-cholesky", tol=1e-9)
    theirs.fit(scores, target)
    expected = [*theirs.coef_[0], *theirs.intercept_]
    assert calibration.fit(scores, target) == pytest.approx(expected, rel=1e-3)


def test_a_trial_is_calibrated_without_its_own_speakers():
    rng = np.random.default_rng(3)
    trials = speaker_trials(rng)
    scores = speaker_scores(rng, trials)[:, None]
    own = (trials.left == 0) | (trials.right == 0)
    changed = own & (np.arange(len(own)) % 2 == 0)
    before = calibration.cross_validated(scores, trials, 1)
    after = calibration.cross_validated(scores + 5 * changed[:, None], trials, 1)
    assert np.array_equal(before[own & ~changed], after[own & ~changed])
    assert not np.allclose(before[~own], after[~own])
