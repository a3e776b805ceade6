"""DER for a gate. The recordings are resampled."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.diarization import evaluation
from evalstore.analytics.diarization.settings import Diarization
from evalstore.analytics.gate.checks import ALL, Check, Measuring
from evalstore.analytics.gate.decision import Loss
from evalstore.analytics.gate.settings import Gate
from evalstore.options import RESAMPLES, SEED
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage


def loss(candidate: Doubles, other: Doubles, speech: Doubles, seed: int = SEED) -> Loss:
    """From each recording's seconds of error and of speech.

    The unseen recording differs as much as any that was seen, and at least by the other's DER.
    """
    gaps = candidate - other
    weights = np.random.default_rng(seed).exponential(size=(RESAMPLES, len(speech)))
    unseen = max(np.abs(gaps).max(), other.mean()) / speech.mean()
    resampled = weights @ gaps / (weights @ speech)
    return Loss(float(gaps.sum() / speech.sum()), resampled, int(np.count_nonzero(speech)), unseen)


def read(con: Connection, gate: Gate, lineage: Lineage) -> Measuring:
    names = gate.candidate, gate.against
    settings = cast(Diarization, gate.settings_to_measure(system=names))
    inputs = evaluation.gather(con, settings, lineage)

    def checks() -> Iterator[Check]:
        scores = [evaluation.score_system(inputs, name).values() for name in names]
        speech = np.array([each.speech_s for each in scores[0]])
        candidate, other = (np.array([sum(each.error_s) for each in own]) for own in scores)
        figures = float(candidate.sum() / speech.sum()), float(other.sum() / speech.sum())
        yield Check(ALL, figures, loss(candidate, other, speech))

    return Measuring(settings, names, checks, inputs.notes)
