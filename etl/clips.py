"""Clips that are brought to a gallery, cut into the windows that its rule was chosen for."""

import os
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError
from evalstore.etl.audio import read_spans
from evalstore.etl.decoders import Samples
from evalstore.etl.lengths import WHOLE, describe
from evalstore.etl.presence import LEAST_S, changing_seconds
from evalstore.etl.probe import probe

Audio = str | os.PathLike[str] | tuple[NDArray[np.floating], int]

NO_SPEECH = "no speech"
# A window that changes for less than this share of its length is mostly pause.
_SPEECH_SHARE = 0.25
# Steady noise changes by chance, for up to about 1% of its length.
_CHANCE = 0.03

_Windows = Generator[tuple[float, Samples], None, None]


@dataclass(frozen=True)
class Clip:
    """Windows with their starts in seconds, or the ``fault`` that leaves it none."""

    name: str
    windows: list[tuple[float, Samples]]
    fault: str | None


def clip_name(audio: Audio, number: int) -> str:
    if isinstance(audio, str | os.PathLike):
        return os.fsencode(audio).decode(errors="replace")
    return f"clip {number}"


def cut(audio: Audio, number: int, seconds: float, rate: int, most: int) -> Clip:
    """The first back-to-back windows that hold speech. Those that are mostly pause come last."""
    if isinstance(audio, str | os.PathLike):
        windows = _of_file(Path(audio).expanduser(), seconds, rate)
    else:
        windows = _of_array(audio, number, seconds, rate)
    full, sparse = [], []
    fault = f"shorter than {describe(seconds)}" if seconds else NO_SPEECH
    with closing(windows):
        for start_s, samples in windows:
            fault = NO_SPEECH
            changing = changing_seconds(samples, rate)
            if changing >= max(LEAST_S, _SPEECH_SHARE * len(samples) / rate):
                full.append((start_s, samples))
                if len(full) == most:
                    break
            elif changing >= max(LEAST_S, _CHANCE * len(samples) / rate):
                sparse.append((changing, start_s, samples))
                sparse = sorted(sparse, key=lambda each: -each[0])[:most]
    kept = [*full, *((start_s, samples) for _, start_s, samples in sparse)][:most]
    return Clip(clip_name(audio, number), kept, None if kept else fault)


def _spans(duration_s: float, seconds: float) -> list[tuple[float, float]]:
    if seconds == WHOLE:
        return [(0.0, duration_s)]
    return [(i * seconds, seconds) for i in range(int(duration_s / seconds + 1e-9))]


def _of_file(path: Path, seconds: float, rate: int) -> _Windows:
    spans = _spans(probe(path).duration_s, seconds)
    yield from zip((start for start, _ in spans), read_spans(path, spans, rate), strict=True)


def _of_array(audio: object, number: int, seconds: float, rate: int) -> _Windows:
    match audio:
        case (np.ndarray() as given, Integral() as own_rate) if (
            given.ndim == 1 and given.dtype.kind == "f" and int(own_rate) > 0
        ):
            samples = given.astype(np.float32, copy=False)
        case _:
            raise EvalstoreError(
                f"Clip {number} is no audio. Pass each clip as an argument of its own: a path, or "
                "(samples, rate) with one channel of floating-point samples in [-1, 1]."
            )
    if int(own_rate) != rate:
        samples = soxr.resample(samples, int(own_rate), rate)
    for start_s, length in _spans(len(samples) / rate, seconds):
        yield start_s, samples[round(start_s * rate) :][: round(length * rate)]
