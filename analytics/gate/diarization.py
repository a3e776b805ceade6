"""DER for a gate. The recordings are resampled."""

from collections.abc import Iterator
from functools import lru_cache
from typing import cast

import numpy as np

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.diarization import evaluation
from evalstore.analytics.diarization.settings import Diarization
from evalstore.analytics.gate.checks import ALL, Check, Measuring
from evalstore.analytics.gate.decision import Loss
from evalstore.analytics.gate.settings import Gate
from evalstore.errors import EvalstoreError
from evalstore.options import RESAMPLES, SEED
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage


def loss(candidate: Doubles, other: Doubles, speech: Doubles) -> Loss:
    """From each recording's seconds of error and of speech.

    The unseen recording is as long as that in which a random second of speech lies. With the plain
    mean, too many candidates passed where lengths are very unequal.
    """
    gaps = candidate - other
    weights = _weights(len(speech))
    unseen = max(np.abs(gaps).max(), speech @ speech / speech.sum()) / speech.mean()
    resampled = weights @ gaps / (weights @ speech)
    recordings = int(np.count_nonzero(speech))
    return Loss(float(gaps.sum() / speech.sum()), resampled, recordings, unseen, most=np.inf)


@lru_cache(maxsize=1)
def _weights(recordings: int) -> Doubles:
    return np.random.default_rng(SEED).exponential(size=(RESAMPLES, recordings))


def read(con: Connection, gate: Gate, lineage: Lineage) -> Measuring:
    names = gate.candidate, gate.against
    settings = cast(Diarization, gate.settings_to_measure(system=names))
    inputs = evaluation.gather(con, settings, lineage)
    if gate.candidate in inputs.tuned_on_all:
        raise EvalstoreError(
            f"{gate.candidate} was tuned on these recordings, so they cannot test it. Diarize "
            "other recordings of the reference, and run this again."
        )

    def checks() -> Iterator[Check]:
        scores = [evaluation.score_system(inputs, name).values() for name in names]
        speech = np.array([each.speech_s for each in scores[0]])
        candidate, other = (np.array([sum(each.error_s) for each in own]) for own in scores)
        figures = float(candidate.sum() / speech.sum()), float(other.sum() / speech.sum())
        yield Check(ALL, figures, loss(candidate, other, speech))

    return Measuring(settings, names, checks, inputs.notes)
