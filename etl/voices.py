"""Synthetic voices for the demo: a buzzing source through resonances that move like vowels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from evalstore.options import SEED

RATE = 16_000
SPEAKERS = 48
SESSION_SECONDS = {"day1": 16, "day2": 40}

_SYLLABLE = RATE // 5
# The first four resonances of five vowels, in hertz, for a vocal tract of average length.
_VOWELS = np.array(
    [
        [750, 1200, 2550, 3500],
        [500, 1850, 2550, 3550],
        [300, 2250, 2950, 3650],
        [520, 900, 2500, 3400],
        [330, 850, 2350, 3350],
    ]
)


@dataclass(frozen=True)
class _Voice:
    pitch: float
    vowels: NDArray[np.float64]
    bandwidths: NDArray[np.float64]
    tilt: float
    breath: float


def write_corpus(folder: Path, seed: int = SEED, speakers: int = SPEAKERS) -> None:
    """Write speaker/session/clip files. The same seed gives the same samples."""
    for number in range(speakers):
        rng = np.random.default_rng([seed, number])
        voice = _Voice(
            pitch=rng.uniform(85, 250),
            vowels=_VOWELS * rng.uniform(0.85, 1.2) * rng.normal(1, 0.05, 4),
            bandwidths=np.array([80, 110, 160, 220]) * rng.lognormal(0, 0.3, 4),
            tilt=rng.uniform(0.2, 1.2),
            breath=rng.uniform(0.01, 0.08),
        )
        for session, seconds in SESSION_SECONDS.items():
            path = folder / f"synthetic-{number + 1:02}" / session / "speech.flac"
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, _speak(voice, seconds, rng), RATE, compression_level=0)


def _speak(voice: _Voice, seconds: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """One session, which has its own pitch and colour, as another day and microphone would."""
    count = seconds * RATE // _SYLLABLE
    pitch = voice.pitch * rng.normal(1, 0.03) * rng.lognormal(0, 0.08, count + 1)
    contour = np.interp(np.arange(count * _SYLLABLE) / _SYLLABLE, np.arange(count + 1), pitch)
    pulses = np.diff(np.floor(np.cumsum(contour / RATE)), prepend=0)
    source = pulses + voice.breath * rng.standard_normal(len(pulses))

    hertz = np.fft.rfftfreq(_SYLLABLE, 1 / RATE)
    resonances = voice.vowels[..., None]
    peaks = 1 / (1 + 2j * (hertz - resonances) / voice.bandwidths[:, None])
    shapes = (peaks.sum(axis=1) + 0.02) * (1 + hertz / 500) ** -(voice.tilt + rng.normal(0, 0.03))
    spectra = np.fft.rfft(source.reshape(count, _SYLLABLE)) * shapes[rng.integers(5, size=count)]
    syllables = np.fft.irfft(spectra) * np.hanning(_SYLLABLE) ** 0.5
    speech = (syllables * rng.uniform(0.6, 1, (count, 1))).ravel()
    noisy: NDArray[np.float64] = 0.05 * speech / speech.std() + rng.normal(0, 5e-4, len(speech))
    return noisy
