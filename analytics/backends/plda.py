"""Two-covariance PLDA, fitted by EM."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh, svd

from evalstore.analytics.arrays import Doubles, Numbers, blocks, normalised
from evalstore.analytics.backends.base import Backend, Sides, Training, sums
from evalstore.errors import EvalstoreError

_ITERATIONS = 200
_TOLERANCE = 1e-6
_FEWEST = 5
# A covariance from fewer repeats than this per dimension is too near singular to invert.
_REPEATS_PER_DIMENSION = 4


@dataclass(frozen=True)
class TwoCovariance:
    """A speaker is drawn from N(mean, between), and their vectors from N(speaker, within)."""

    mean: Doubles
    between: Doubles
    within: Doubles

    @classmethod
    def fit(cls, vectors: Doubles, speaker_no: Numbers) -> "TwoCovariance":
        counts, means, scatter = _statistics(vectors, speaker_no)
        model = cls(means.mean(axis=0), _covariance(means), scatter / (len(vectors) - len(means)))
        for _ in range(_ITERATIONS):
            # Where within is the identity and between is diagonal, each axis has its own posterior.
            psi, axes = model.diagonal()
            back = model.within @ axes
            variance = psi / (1 + counts * psi)
            seen = (means - model.mean) @ axes
            speakers = counts * variance * seen
            apart = seen - speakers
            between = _covariance(speakers) + np.diag(variance.mean(axis=0))
            within = (counts * apart).T @ apart + np.diag((counts * variance).sum(axis=0))
            model = cls(
                model.mean + back @ speakers.mean(axis=0),
                back @ between @ back.T,
                (back @ within @ back.T + scatter) / len(vectors),
            )
            if np.abs(np.diag(between) - psi).max() < _TOLERANCE * (1 + psi.max()):
                break
        return model

    def diagonal(self) -> tuple[Doubles, Doubles]:
        """Between-speaker variances, and the axes on which within-speaker ones are 1."""
        psi, axes = eigh(self.between, _invertible(self.within))
        return psi.clip(0), axes


class Plda(Backend):
    """Centres, reduces, length-normalises, and scores with the two-covariance model.

    That model has its ``mean``, and on its ``axes`` the variances 1 within and ``psi`` between.
    """

    name = recipe = "plda"
    rests_on_cosines = False

    def __init__(
        self, centre: Doubles, projection: Doubles, mean: Doubles, axes: Doubles, psi: Doubles
    ) -> None:
        self._centre, self._projection = centre, projection
        self._mean, self._axes, self._psi = mean, axes, psi

    @classmethod
    def fit(cls, training: Training, lda: int | None) -> "Plda":
        speakers, repeats = training.speakers, len(training.vectors) - training.speakers
        if speakers < _FEWEST or repeats < 2 * _REPEATS_PER_DIMENSION:
            raise EvalstoreError(
                f"PLDA needs {_FEWEST} labelled speakers from outside the run, with several "
                f"vectors each; there are {len(training.vectors):,} vectors of {speakers:,}. "
                "Add a corpus of other speakers, and name it with --train."
            )
        centred = training.vectors.astype(np.float64)
        centre = centred.mean(axis=0)
        centred -= centre
        variances, axes = _principal_axes(centred)
        rank = int((variances > 1e-10 * variances[-1]).sum())
        if rank < 2:
            raise EvalstoreError("The training vectors hardly differ, so no PLDA fits. Check them.")
        # With fewer speakers than dimensions, the rest would be taken to tell no speakers apart.
        axes = axes[:, -min(rank, repeats // _REPEATS_PER_DIMENSION, speakers - 1) :]
        steps = [f"PCA to {axes.shape[1]}"] if axes.shape[1] < len(centre) else []
        if lda is not None:
            if lda > axes.shape[1]:
                raise EvalstoreError(
                    f"--lda {lda} is more than these training vectors allow. "
                    f"Give {axes.shape[1]} or less."
                )
            _, means, scatter = _statistics(centred @ axes, training.speaker_no)
            axes = axes @ eigh(_covariance(means), _invertible(scatter))[1][:, -lda:]
            steps.append(f"LDA to {lda}")
        del centred
        model = TwoCovariance.fit(_project(training.vectors, centre, axes), training.speaker_no)
        psi, own_axes = model.diagonal()
        fitted = cls(centre, axes, model.mean, own_axes, psi)
        trained = f"PLDA on {len(training.vectors):,} vectors of {speakers:,} speakers"
        fitted.recipe = ", ".join([*steps, trained])
        return fitted

    def parameters(self) -> dict[str, Any]:
        return {
            "centre": self._centre,
            "projection": self._projection,
            "mean": self._mean,
            "axes": self._axes,
            "psi": self._psi,
        }

    def project(self, raw: NDArray[np.floating]) -> Doubles:
        return _project(raw, self._centre, self._projection)

    def sides(self, unit: Doubles) -> Sides:
        """Their scores are the log-likelihood ratio of one speaker against two."""
        psi = self._psi
        cross = np.sqrt(psi / (2 * psi + 1))
        features = unit @ (self._axes * cross)
        features -= self._mean @ self._axes * cross
        constant = (np.log1p(psi) - np.log1p(2 * psi) / 2).sum()
        own = np.einsum("ij,ij,j->i", features, features, psi / (psi + 1))
        return Sides(features, np.full(len(unit), 0.5), (constant - own) / 2)


def _principal_axes(centred: Doubles) -> tuple[Doubles, Doubles]:
    """Rising variances and their axes. A few long vectors need no matrix of all pairs of axes."""
    if 2 * len(centred) < centred.shape[1]:
        _, lengths, axes = svd(centred, full_matrices=False)
        return lengths[::-1] ** 2, axes[::-1].T
    variances, axes = eigh(centred.T @ centred)
    return variances, axes


def _project(raw: NDArray[np.floating], centre: Doubles, projection: Doubles) -> Doubles:
    unit = np.empty((len(raw), projection.shape[1]))
    for part in blocks(*raw.shape):
        unit[part] = normalised((raw[part] - centre) @ projection)
    unit[~raw.any(axis=1)] = 0
    return unit


def _statistics(vectors: Doubles, speaker_no: Numbers) -> tuple[Numbers, Doubles, Doubles]:
    """A column of each speaker's count, their means, and the scatter about those."""
    counts = np.bincount(speaker_no)[:, None]
    means = sums(vectors, speaker_no, len(counts)) / counts
    return counts, means, vectors.T @ vectors - (counts * means).T @ means


def _covariance(rows: Doubles) -> Doubles:
    return np.atleast_2d(np.cov(rows, rowvar=False, bias=True))


def _invertible(covariance: Doubles) -> Doubles:
    if np.trace(covariance) < 1e-12:
        raise EvalstoreError(
            "Each training speaker's vectors are all the same, so no PLDA fits. Check them."
        )
    floor = 1e-9 * float(np.trace(covariance)) / len(covariance)
    return covariance + floor * np.eye(len(covariance))
