import numpy as np
import pytest
from scipy.stats import multivariate_normal, spearmanr

from evalstore.analytics import backends
from evalstore.analytics.backends.base import Training
from evalstore.analytics.backends.plda import Plda, TwoCovariance
from evalstore.analytics.verification.figures import Scores
from evalstore.errors import EvalstoreError


def world(dim=6, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, dim, 2 * dim))
    return TwoCovariance(rng.normal(size=dim), a @ a.T / dim, b @ b.T / dim)


def sample(model, counts, seed):
    rng = np.random.default_rng(seed)
    number = np.repeat(np.arange(len(counts)), counts)
    voices = rng.multivariate_normal(model.mean, model.between, len(counts))
    noise = rng.multivariate_normal(0 * model.mean, model.within, len(number))
    return Training(voices[number] + noise, number)


def all_scores(name, training, vectors, **options):
    backend = backends.fit(name, training, **{"top_n": 300, "lda": None} | options)
    return backend.sides(backend.project(vectors)).scores(*np.triu_indices(len(vectors), 1))


def test_plda_recovers_a_known_model():
    true = world()
    data = sample(true, np.tile([1, 2, 2, 5], 5000), 1)
    fitted = TwoCovariance.fit(data.vectors, data.speaker_no)
    assert fitted.mean == pytest.approx(true.mean, abs=0.05)
    for ours, theirs in ((fitted.between, true.between), (fitted.within, true.within)):
        assert np.linalg.norm(ours - theirs) < 0.04 * np.linalg.norm(theirs)


def test_plda_scores_are_the_log_likelihood_ratio():
    model = world()
    x = sample(model, [2] * 10, 2).vectors
    left, right = np.triu_indices(len(x), 1)
    total = model.between + model.within
    joint = np.block([[total, model.between], [model.between, total]])
    alone = multivariate_normal(model.mean, total).logpdf(x)
    same = multivariate_normal(np.tile(model.mean, 2), joint).logpdf(np.c_[x[left], x[right]])
    expected = same - alone[left] - alone[right]
    psi, axes = model.diagonal()
    plda = Plda(np.zeros(6), np.eye(6), model.mean, axes, psi)
    assert plda.sides(x).scores(left, right) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("lda", [None, 12])
def test_plda_beats_the_cosine_where_noise_has_a_direction(lda):
    model = world(16)
    training, test = sample(model, [6] * 300, 1), sample(model, [4] * 60, 2)
    target = np.equal(*(test.speaker_no[side] for side in np.triu_indices(240, 1)))
    cosine, plda = (
        Scores(all_scores(name, training, test.vectors, lda=lda), target).roc.eer()
        for name in ("cosine", "plda")
    )
    assert plda < 0.8 * cosine


@pytest.mark.parametrize(("name", "top"), [("s-norm", 40), ("as-norm", 7), ("as-norm", 300)])
def test_normalisation_is_the_mean_of_two_z_scores(name, top):
    training, x = sample(world(), [3] * 40, 1), sample(world(), [2] * 8, 2).vectors

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    cohort = unit(unit(training.vectors).reshape(40, 3, -1).mean(axis=1))
    best = np.sort(unit(x) @ cohort.T, axis=1)[:, -top:]
    z = (unit(x) @ unit(x).T - best.mean(axis=1, keepdims=True)) / best.std(axis=1, keepdims=True)
    expected = ((z + z.T) / 2)[np.triu_indices(len(x), 1)]
    assert all_scores(name, training, x, top_n=top) == pytest.approx(expected, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "counts", "options", "message"),
    [
        ("plda", [1] * 50, {}, "several vectors each"),
        ("plda", [9] * 9, {"lda": 7}, "Give 6 or less"),
        ("as-norm", [9] * 3, {}, "needs 5 speakers"),
    ],
)
def test_too_little_training_data_is_refused(name, counts, options, message):
    training = sample(world(), counts, 1)
    with pytest.raises(EvalstoreError, match=message):
        all_scores(name, training, training.vectors, **options)


@pytest.mark.toolkit
def test_plda_ranks_real_trials_as_speechbrain_does(shared_data):
    from speechbrain.processing import PLDA_LDA as theirs

    data = np.load(shared_data / "verification/speechbrain-plda/xvectors.npz")
    number = np.unique(data["train_model"], return_inverse=True)[1]
    ours = backends.fit("plda", Training(data["train_x"], number), top_n=0, lda=None)
    train, test = ours.project(data["train_x"]), ours.project(data["train_x"][:60])

    def statistics(rows, models):
        ids = np.array([f"u{i:04}" for i in range(len(rows))], dtype=object)
        empty = np.array([None] * len(rows))
        models = ids if models is None else models.astype(object)
        return theirs.StatObject_SB(models, ids, empty, empty, np.ones((len(rows), 1)), rows.copy())

    plda = theirs.PLDA(rank_f=train.shape[1], nb_iter=30)
    plda.plda(statistics(train, data["train_model"]))
    enroll, probe = statistics(test, None), statistics(test, None)
    index = theirs.Ndx(models=enroll.modelset, testsegs=probe.modelset)
    matrix = theirs.fast_PLDA_scoring(enroll, probe, index, plda.mean, plda.F, plda.Sigma).scoremat
    pairs = np.triu_indices(len(test), 1)
    assert spearmanr(ours.sides(test).scores(*pairs), matrix[pairs]).statistic > 0.99
