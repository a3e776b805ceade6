"""Kaldi's filter banks for a whole batch, on the device that holds the audio.

Frames of 25 ms every 10 ms at 16 kHz, under Povey's window and without dither.
"""

from functools import cache

import numpy as np
import torch

from evalstore.embed.encoder import RATE

_FRAME, _HOP, _FFT = 400, 160, 512
_PREEMPHASIS, _LOWEST_HZ = 0.97, 20


def fbank(audio: torch.Tensor, mels: int) -> torch.Tensor:
    """Log mel energies, shaped (batch, frames, mels)."""
    window, filters = _tables(mels, audio.device)
    with torch.autocast(audio.device.type, enabled=False):
        frames = audio.to(window.dtype).unfold(1, _FRAME, _HOP)
        frames = frames - frames.mean(2, keepdim=True)
        earlier = torch.cat([frames[:, :, :1], frames[:, :, :-1]], 2)
        spectrum = torch.fft.rfft((frames - _PREEMPHASIS * earlier) * window, _FFT)
        energies: torch.Tensor = (spectrum.real.square() + spectrum.imag.square()) @ filters
        return energies.clamp(torch.finfo(torch.float32).eps).log().float()


def w2v_bert_features(audio: torch.Tensor, mels: int, stride: int) -> torch.Tensor:
    """What transformers' SeamlessM4TFeatureExtractor computes frame by frame, without padding."""
    bands = fbank(audio * 2**15, mels)
    scaled = (bands - bands.mean(1, keepdim=True)) / (bands.var(1, keepdim=True) + 1e-7).sqrt()
    count = scaled.shape[1] // stride
    return scaled[:, : count * stride].reshape(len(audio), count, stride * mels)


@cache
def _tables(mels: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    def mel(hertz: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.log1p(hertz / 700))

    centres, spacing = np.linspace(mel(_LOWEST_HZ), mel(RATE / 2), mels + 2, retstep=True)
    distances = np.abs(mel(np.fft.rfftfreq(_FFT, 1 / RATE))[:, None] - centres[1:-1])
    tables = np.hanning(_FRAME) ** 0.85, np.maximum(0, 1 - distances / spacing)
    # In float32, the rounding of a loud band shows in the logarithm of a quiet one.
    dtype = torch.float32 if device.type == "mps" else torch.float64
    window, filters = (torch.tensor(table, dtype=dtype, device=device) for table in tables)
    return window, filters
