"""Kaldi's features, 25 ms frames every 10 ms, always without dither."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from evalstore.embed.encoder import RATE, Floats

INT16_SCALE = 32768.0

_PREEMPHASIS, _LOWEST_HZ = 0.97, 20
_FLOOR = float(np.finfo(np.float32).eps)
# The arrays of this many frames stay in a core's cache, however long the audio is.
_BLOCK_FRAMES = 400
_TOO_SHORT = "the audio is shorter than one frame"
_WINDOWS: dict[str, Callable[[int], Any]] = {
    "povey": lambda size: np.hanning(size) ** 0.85,
    "hamming": np.hamming,
    "hanning": np.hanning,
    "blackman": np.blackman,
    "rectangular": np.ones,
}


@dataclass(frozen=True)
class Bank:
    """Mel filters, shaped (bins, mels), and the window of a frame. In NumPy or in torch."""

    hop: int
    window: Any
    filters: Any

    @classmethod
    def of(cls, mels: int, window: str, rate: int) -> "Bank":
        def mel(hertz: Any) -> Any:
            return np.log1p(hertz / 700)

        # Kaldi counts the samples in float32, and rounds down.
        size, hop = (int(np.float32(rate) * np.float32(0.001) * ms) for ms in (25, 10))
        bins = np.fft.rfftfreq(1 << (size - 1).bit_length(), 1 / rate)
        centres, spacing = np.linspace(mel(_LOWEST_HZ), mel(rate / 2), mels + 2, retstep=True)
        distances = np.abs(mel(bins)[:, None] - centres[1:-1])
        filters = np.maximum(0, 1 - distances / spacing)
        if filters.max(axis=0).min() < _FLOOR:
            raise ValueError(f"{mels} mel bands are too many for {rate} Hz")
        return cls(hop, _WINDOWS[window](size), filters)

    def log_energies(
        self, audio: Any, library: ModuleType, fft: ModuleType, framed: Callable[[Any], Any]
    ) -> Any:
        """``framed`` cuts the last axis into frames, which the two libraries spell differently.

        Give audio in float64, so that a constant stretch leaves nothing. The rest is computed in
        the type of the window.
        """
        # Frames overlap, so emphasis comes first. It leaves that share of a frame's mean.
        left, plain, size = 1 - _PREEMPHASIS, framed(audio), len(self.window)
        offsets = left / size * library.einsum("...i->...", plain)
        shape = (*offsets.shape, 2 * (self.filters.shape[0] - 1))
        padded = library.zeros(shape, dtype=self.window.dtype, device=audio.device)
        frames = padded[..., :size]
        emphasised = framed(audio - _PREEMPHASIS * library.roll(audio, 1, -1))
        library.subtract(emphasised, offsets[..., None], out=frames)
        frames[..., 0] = left * plain[..., 0] - offsets
        frames *= self.window
        power = library.abs(fft.rfft(padded))
        power *= power
        return library.log((power @ self.filters).clip(_FLOOR))


def fbank(samples: Floats, mels: int, window: str = "povey", rate: int = RATE) -> Floats:
    """Log mel energies, a row per frame."""
    from scipy import fft

    bank = _sparse_bank(mels, window, rate)
    size, step = len(bank.window), _BLOCK_FRAMES * bank.hop
    if len(samples) < size:
        raise ValueError(_TOO_SHORT)

    def block(start: int) -> Any:
        audio = samples[start : start + step - bank.hop + size].astype(np.float64)
        return bank.log_energies(
            audio, np, fft, lambda x: sliding_window_view(x, size)[:: bank.hop]
        )

    blocks = [block(start) for start in range(0, len(samples) - size + 1, step)]
    return np.ascontiguousarray(np.concatenate(blocks))


@cache
def _sparse_bank(mels: int, window: str, rate: int) -> Bank:
    """A bin is in two filters at most. A dense product would also start threads of its own."""
    from scipy.sparse import csc_array

    bank = Bank.of(mels, window, rate)
    return Bank(bank.hop, bank.window.astype(np.float32), csc_array(bank.filters, dtype=np.float32))


def mfcc(samples: Floats) -> Floats:
    """Kaldi's default 13 cepstra, the first being the log energy, a row per frame."""
    import kaldi_native_fbank as knf

    options = knf.MfccOptions()
    options.frame_opts.dither = 0
    stream = knf.OnlineMfcc(options)
    stream.accept_waveform(RATE, samples.tolist())
    stream.input_finished()
    if not stream.num_frames_ready:
        raise ValueError(_TOO_SHORT)
    return np.stack([stream.get_frame(i) for i in range(stream.num_frames_ready)])
