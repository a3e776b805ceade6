"""The input of one model at one length and enrolment count, and what is drawn from its keys."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalstore.analytics.arrays import Numbers
from evalstore.analytics.scoring import Vectors

Flags = NDArray[np.bool_]
Row = dict[str, Any]
Weights = NDArray[np.float32]  # A row per speaker number and a column per resample.


@dataclass(frozen=True)
class Cell:
    """``enrolled`` and ``keys`` have an entry per speaker number. A zero probe is a failure."""

    probes: Vectors
    gallery: Vectors
    enrolled: Flags
    keys: Numbers
    normalised: bool = False  # True where scores are normalised against a cohort.

    def __post_init__(self) -> None:
        # A zero centroid is no centroid: all of that speaker's enrolments failed.
        kept = self.enrolled[self.gallery.speaker_no] & self.gallery.unit.any(axis=1)
        object.__setattr__(self, "gallery", self.gallery.where(kept))

    @property
    def size(self) -> int:
        return len(self.gallery.unit)

    def places(self) -> Numbers:
        """The gallery's row for each speaker number; -1 where it has none."""
        places = np.full(len(self.keys), -1)
        places[self.gallery.speaker_no] = np.arange(self.size)
        return places

    def among(self, speakers: Flags) -> "Cell":
        """As if the corpus held only these speakers. They keep their numbers."""
        probes = self.probes.where(speakers[self.probes.speaker_no])
        return replace(self, probes=probes, enrolled=self.enrolled & speakers)


def weights(keys: Numbers, resamples: int, seed: int) -> Weights:
    """Exponential weights of mean 1. A speaker's depend on the seed and their own key alone."""
    return _weights(keys.astype(np.int64).tobytes(), resamples, seed)


def lots(keys: Numbers, seed: int) -> NDArray[np.uint64]:
    """A random number for each speaker, from the seed and their own key (SplitMix64)."""
    mixed = keys.astype(np.uint64) + np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed


# Every cell of a run asks for the same weights.
@lru_cache(maxsize=2)
def _weights(keys: bytes, resamples: int, seed: int) -> Weights:
    numbers = np.frombuffer(keys, np.uint64).tolist()
    drawn = np.empty((len(numbers), resamples), np.float32)
    for row, key in zip(drawn, numbers, strict=True):
        np.random.default_rng([seed, key]).standard_exponential(dtype=np.float32, out=row)
    drawn.flags.writeable = False
    return drawn
