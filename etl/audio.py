"""Spans of a recording as mono samples, the same as those slices of a full decode."""

import hashlib
import math
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soxr

from evalstore.etl.containers import open_bytes
from evalstore.etl.decoders import AudioError, Ffmpeg, Samples, Sndfile, open_audio, unreadable

__all__ = ["AudioError", "content_hash", "read_spans"]

# Several times the length of soxr's filter, so the edges of a cut never reach into the span.
_MARGIN_S = 0.1
# Spans lie on a 16 kHz grid, so the last may end a few samples after the file does.
_ROUNDING_S = 0.001
_HASH_BLOCK = 1 << 16


def content_hash(path: Path) -> str:
    """The SHA-256 of the file's bytes, which names a recording."""
    # Not hashlib.file_digest: clearing its buffer takes as long as hashing a short clip.
    digest = hashlib.sha256()
    try:
        with open_bytes(path) as file:
            while block := file.read(_HASH_BLOCK):
                digest.update(block)
    except OSError as error:
        raise unreadable(path, error) from error
    return digest.hexdigest()


def read_spans(
    path: Path,
    spans: Sequence[tuple[float, float]],
    rate: int = 16000,
    channel: int | None = None,
) -> Iterator[Samples]:
    """One array of ``round(seconds * rate)`` samples per ``(start_s, seconds)``, sorted by start.

    Channels are averaged unless ``channel`` (from 0) names one. No sample is decoded twice,
    and little more than the longest span is held. Lossless files skip what lies between spans.
    """
    if any(start < 0 for start, _ in spans) or list(spans) != sorted(spans, key=lambda s: s[0]):
        raise ValueError("spans must be sorted by start, from 0")
    with open_audio(path) as audio:
        if channel is not None and not 0 <= channel < audio.channels:
            raise AudioError(path, f"has no channel {channel}", "Channels are counted from 0.")
        source = _Source(audio, channel)
        # Every `down` samples of the file give `up` of the output, and there the two grids meet.
        common = math.gcd(rate, audio.samplerate)
        up, down = rate // common, audio.samplerate // common
        margin = 0 if up == down else math.ceil(_MARGIN_S * common)
        for start_s, seconds in spans:
            start, count = round(start_s * rate), round(seconds * rate)
            first = max(0, start // up - margin)
            last = -(-(start + count) // up) + margin
            samples = source.read(first * down, last * down)
            reached_s = (first * down + len(samples)) / audio.samplerate
            if not len(samples) or reached_s < (start + count) / rate - _ROUNDING_S:
                raise AudioError(
                    path,
                    f"ends before {start_s + seconds:g} s: it is truncated, or has changed",
                    "Restore it, or ingest it again.",
                )
            if short := (last - first) * down - len(samples):
                samples = np.pad(samples, (0, short))
            if up != down:
                samples = soxr.resample(samples, audio.samplerate, rate)
            yield samples[start - first * up :][:count]


class _Source:
    """Mono frames of an open file, for ranges whose starts never go back."""

    def __init__(self, audio: Sndfile | Ffmpeg, channel: int | None) -> None:
        self._audio = audio
        self._channel = channel
        self._blocks = audio.decode()
        self._held: deque[tuple[int, Samples]] = deque()
        self._decoded = 0

    def read(self, start: int, stop: int) -> Samples:
        """The frames of the range, or as many as the file has."""
        while self._held and self._held[0][0] + len(self._held[0][1]) <= start:
            self._held.popleft()
        while self._decoded < stop and (block := self._next(start, stop)) is not None:
            if self._decoded + len(block) > start:
                self._held.append((self._decoded, self._mono(block)))
            self._decoded += len(block)
        parts = [part[max(0, start - at) : stop - at] for at, part in self._held if at < stop]
        return np.concatenate([np.empty(0, np.float32), *parts])

    def _next(self, start: int, stop: int) -> Samples | None:
        """The next block, which is just what the range still lacks where seeks are exact."""
        audio = self._audio
        if not (isinstance(audio, Sndfile) and audio.seeks_exactly):
            return next(self._blocks, None)
        if start >= audio.frames:
            return None
        if start > self._decoded:
            self._decoded = audio.seek(start)
        block: Samples = audio.read(min(stop, audio.frames) - self._decoded, "float32", True)
        return block if len(block) else None

    def _mono(self, block: Samples) -> Samples:
        if self._channel is None and block.shape[1] > 1:
            mean: Samples = block.mean(axis=1)
            return mean
        return block[:, self._channel or 0]
