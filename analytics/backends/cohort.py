"""S-norm and AS-norm: the mean of two z-scores, each side against a cohort of speaker means."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles, blocks, cosines, normalised
from evalstore.analytics.backends.base import Backend, Sides, Training, sums
from evalstore.analytics.threads import in_threads
from evalstore.errors import EvalstoreError

_FEWEST = 5
_LEAST_DEVIATION = 1e-6


class Normalised(Backend):
    """With ``top_n``, each side is measured against its own closest cohort speakers alone."""

    def __init__(self, cohort: Doubles, top_n: int | None) -> None:
        self._cohort, self._centre = cohort, cohort.mean(axis=0)
        self._top = min(top_n or len(cohort), len(cohort))
        self.name = "as-norm" if top_n else "s-norm"
        self.recipe = f"cosine, S-norm against {len(cohort):,} speakers"
        if top_n:
            self.recipe = f"cosine, AS-norm against the top {self._top} of {len(cohort):,} speakers"

    @classmethod
    def fit(cls, training: Training, top_n: int | None) -> "Normalised":
        if training.speakers < _FEWEST:
            raise EvalstoreError(
                f"A cohort needs {_FEWEST} speakers from outside the run, and there are "
                f"{training.speakers}. Add a corpus of other speakers, and name it with --train."
            )
        totals = np.zeros((training.speakers, training.vectors.shape[1]))
        for part in blocks(len(training.vectors), training.vectors.shape[1]):
            unit = normalised(training.vectors[part])
            totals += sums(unit, training.speaker_no[part], len(totals))
        cohort = normalised(totals)
        # The cohort is stored and written out, where the order of names must not show.
        return cls(cohort[np.lexsort(cohort.T[::-1])], top_n)

    def parameters(self) -> dict[str, Any]:
        return {"top_n": self._top if self.name == "as-norm" else None, "cohort": self._cohort}

    def sides(self, unit: Doubles) -> Sides:
        mean, deviation = self._whole(unit) if self._top == len(self._cohort) else self._best(unit)
        usable = unit.any(axis=1)
        if (deviation[usable] < _LEAST_DEVIATION).any():
            raise EvalstoreError(
                "The cohort's speakers all score alike, so scores cannot be normalised by them. "
                "Check the training vectors."
            )
        scale = 0.5 / np.where(usable, deviation, 1)
        return Sides(unit, scale, -mean * scale)

    @cached_property
    def _covariance(self) -> Doubles:
        return np.atleast_2d(np.cov(self._cohort, rowvar=False, bias=True))

    @cached_property
    def _centred(self) -> NDArray[np.float32]:
        """Centred, so that float32 keeps its digits for models whose cosines are all near 1."""
        return np.asarray(self._cohort - self._centre, np.float32).T

    def _whole(self, unit: Doubles) -> tuple[Doubles, Doubles]:
        """Over all of the cohort, its mean and covariance give both without any score."""
        parts = [unit[part] for part in blocks(*unit.shape)]
        variance = np.concatenate([cosines(part @ self._covariance, part) for part in parts])
        return unit @ self._centre, np.sqrt(variance.clip(0))

    def _best(self, unit: Doubles) -> tuple[Doubles, Doubles]:
        cohort, mean, deviation = self._centred, unit @ self._centre, np.empty(len(unit))

        def measure(part: slice) -> None:
            scores = unit[part].astype(np.float32) @ cohort
            scores.partition(-self._top, axis=1)
            best = scores[:, -self._top :].astype(np.float64)
            mean[part] += best.mean(axis=1)
            deviation[part] = best.std(axis=1)

        in_threads(measure, blocks(len(unit), len(self._cohort)))
        return mean, deviation
