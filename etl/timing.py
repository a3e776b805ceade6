"""A known sound, and how late a codec gives it back.

Encoders put samples before the audio, and FFmpeg's way of taking them off changes between its
releases. A mistake there moves every window and raises nothing, so it is measured before use.
"""

import base64
import tomllib
from importlib.metadata import version
from importlib.resources import files

import numpy as np
import soxr
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError
from evalstore.etl.lengths import GRID_RATE

# Opus at a low bit rate does not keep the phase, which moves the peak by a few samples.
_TOLERANCE = 8


def known_sound() -> NDArray[np.float32]:
    """A quarter of a second of noise. A tone would not do: Opus does not keep its timing."""
    # Unlike Generator's, RandomState's draws are the same in every NumPy release.
    noise = np.random.RandomState(0).normal(0, 0.2, GRID_RATE // 4)
    return np.convolve(noise, np.ones(4) / 4, "same").astype(np.float32)


def known_files() -> dict[str, bytes]:
    """The known sound as a file, by FFmpeg's name for each container that records a delay."""
    text = files("evalstore.etl").joinpath("timing.toml").read_text("ascii")
    return {name: base64.b64decode(data) for name, data in tomllib.loads(text).items()}


def require_in_time(heard: NDArray[np.floating], rate: int, what: str) -> None:
    """Raise unless the known sound begins at the first sample of ``heard``."""
    known, heard = known_sound(), soxr.resample(heard, rate, GRID_RATE)
    size = len(heard) + len(known)
    match = np.fft.irfft(np.fft.rfft(heard, size) * np.fft.rfft(known, size).conj(), size)
    lag = (int(match.argmax()) + len(known)) % size - len(known)
    if abs(lag) > _TOLERANCE:
        raise EvalstoreError(
            f"With PyAV {version('av')}, {what} comes out {1000 * abs(lag) / GRID_RATE:.1f} ms "
            f"{'late' if lag > 0 else 'early'}, so windows would hold the wrong audio. "
            "Install a tested release with `pip install av==19.2.0`."
        )
