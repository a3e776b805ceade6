"""Kaldi's filter banks for a whole batch, on the device that holds the audio.

Frames of 25 ms every 10 ms at 16 kHz, under Povey's window and without dither.
"""

from functools import cache

import torch

from evalstore.embed.adapters.kaldi import Bank
from evalstore.embed.encoder import RATE


def fbank(audio: torch.Tensor, mels: int) -> torch.Tensor:
    """Log mel energies, shaped (batch, frames, mels)."""
    bank = _bank(mels, audio.device)
    with torch.autocast(audio.device.type, enabled=False):
        bands: torch.Tensor = bank.log_energies(
            audio.to(bank.window.dtype),
            torch,
            torch.fft,
            lambda x: x.unfold(1, len(bank.window), bank.hop),
        )
    return bands.float()


def w2v_bert_features(audio: torch.Tensor, mels: int, stride: int) -> torch.Tensor:
    """What transformers' SeamlessM4TFeatureExtractor computes frame by frame, without padding."""
    bands = fbank(audio * 2**15, mels)
    scaled = (bands - bands.mean(1, keepdim=True)) / (bands.var(1, keepdim=True) + 1e-7).sqrt()
    count = scaled.shape[1] // stride
    return scaled[:, : count * stride].reshape(len(audio), count, stride * mels)


@cache
def _bank(mels: int, device: torch.device) -> Bank:
    bank = Bank.of(mels, "povey", RATE)
    # In float32, the rounding of a loud band shows in the logarithm of a quiet one.
    dtype = torch.float32 if device.type == "mps" else torch.float64
    tables = (
        torch.tensor(each, dtype=dtype, device=device) for each in (bank.window, bank.filters)
    )
    return Bank(bank.hop, *tables)
