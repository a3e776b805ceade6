"""The signal processing. Everything is at 16 kHz, and keeps a window's length and timing."""

import io
import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
import soundfile
import soxr
from numpy.random import RandomState
from numpy.typing import NDArray
from scipy.signal import fftconvolve, firwin

from evalstore.etl import timing
from evalstore.etl.decoders import Samples
from evalstore.etl.lengths import GRID_RATE as RATE

Signal = NDArray[np.floating]

TELEPHONE_RATE = 8000
TELEPHONE_BAND_HZ = (300, 3400)
_ENCODERS = {"opus": "libopus", "mp3": "libmp3lame"}
_DECODERS = {"opus": "opus", "mp3": "mp3float"}
_LOWEST_PINK_HZ = 50
_FIRST_REFLECTION_S = 0.0025


def power(signal: Signal) -> float:
    """An offset is no sound, so it counts for nothing."""
    return float(signal.var(dtype=np.float64))


def within_range(signal: Signal) -> Samples:
    """Turned down where it would clip, which leaves every ratio as it is."""
    return np.asarray(signal / max(1.0, float(np.abs(signal).max())), np.float32)


def mixed(speech: Signal, other: Signal, ratio_db: float) -> Signal:
    """``other`` is scaled so that the speech's power over the window is that much higher."""
    return speech + other * math.sqrt(power(speech) / power(other) / 10 ** (ratio_db / 10))


def generated_noise(count: int, color: str, random: RandomState) -> Signal:
    noise = random.standard_normal(count)
    if color == "white":
        return noise
    # Without a lowest frequency, much of the power would be rumble that no model hears.
    hertz = np.fft.rfftfreq(count, 1 / RATE)
    slope = (hertz >= _LOWEST_PINK_HZ) / np.sqrt(np.maximum(hertz, 1))
    return np.fft.irfft(np.fft.rfft(noise) * slope, count)


def excerpt(sound: Signal, count: int, random: RandomState) -> Signal:
    """A stretch at unit power, looped where the sound is short. It is never just a pause."""
    last = len(sound) - count if len(sound) >= count else len(sound) - 1
    start = random.randint(last + 1)
    piece = sound.take(np.arange(start, start + count), mode="wrap")
    if power(piece) < power(sound) / 100:
        start = int(np.abs(sound - sound.mean()).argmax()) - count // 2
        piece = sound.take(np.arange(start, start + count), mode="wrap")
    centred: Signal = (piece - piece.mean()) / math.sqrt(power(piece))
    return centred


def together(sounds: Sequence[Signal], voices: int, count: int, random: RandomState) -> Signal:
    """Excerpts of that many different sounds, equally loud."""
    chosen = random.permutation(len(sounds))[:voices]
    total: Signal = np.sum([excerpt(sounds[i], count, random) for i in chosen], axis=0)
    return total


def simulated_room(rt60_s: float, direct_db: float, random: RandomState) -> Signal:
    """Polack's model: the direct sound, then noise that falls by 60 dB in ``rt60_s``."""
    time = np.arange(round(1.2 * rt60_s * RATE)) / RATE
    response = random.standard_normal(len(time)) * 10 ** (-3 * time / rt60_s)
    response[time < _FIRST_REFLECTION_S] = 0
    response[0] = math.sqrt(response @ response * 10 ** (direct_db / 10))
    return response


def reverberated(speech: Signal, response: Signal) -> Signal:
    """As loud as before, with the strongest arrival where the speech was."""
    delay = int(np.abs(response).argmax())
    wet: Signal = fftconvolve(speech.astype(np.float64), response)[delay : delay + len(speech)]
    return wet * math.sqrt(power(speech) / power(wet))


def telephoned(speech: Signal, law: str) -> Signal:
    """The telephone band at 8 kHz, through G.711 and back."""
    narrow = soxr.resample(fftconvolve(speech, _band(), "same"), RATE, TELEPHONE_RATE)
    file = io.BytesIO()
    subtype = {"mu": "ULAW", "a": "ALAW"}[law]
    soundfile.write(file, within_range(narrow), TELEPHONE_RATE, subtype, format="WAV")
    file.seek(0)
    return _fitted(soundfile.read(file)[0], TELEPHONE_RATE, len(speech))


def coded(speech: Signal, kind: str, kbps: float) -> Signal:
    """Through a codec and back."""
    _check_timing(kind, kbps)
    return _round_trip(speech, kind, kbps)


def encoded(speech: Signal, kind: str, kbps: float) -> tuple[Any, list[Any]]:
    """The encoder and its packets."""
    import av

    encoder: Any = av.CodecContext.create(_ENCODERS[kind], "w")
    encoder.sample_rate, encoder.layout, encoder.bit_rate = RATE, "mono", round(1000 * kbps)
    encoder.format, encoder.time_base = encoder.codec.audio_formats[0], Fraction(1, RATE)
    frame = av.AudioFrame.from_ndarray(within_range(speech)[None], format="flt", layout="mono")
    frame.sample_rate, frame.pts = RATE, 0
    return encoder, [*encoder.encode(frame), *encoder.encode(None)]


def _round_trip(speech: Signal, kind: str, kbps: float) -> Signal:
    """No file lies between: FFmpeg 9.1 writes a wrong delay into an MP3 of this rate."""
    import av

    encoder, packets = encoded(speech, kind, kbps)
    decoder: Any = av.CodecContext.create(_DECODERS[kind], "r")
    decoder.extradata, decoder.options = encoder.extradata, {"flags2": "+skip_manual"}
    frames = [frame for packet in (*packets, None) for frame in decoder.decode(packet)]
    decoded = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    # The speech begins at time 0, so the first packet's time is minus the codec's delay.
    rate = frames[0].sample_rate
    start, count = -packets[0].pts * rate // RATE, len(speech) * rate // RATE
    return _fitted(decoded[start : start + count], rate, len(speech))


@cache
def _check_timing(kind: str, kbps: float) -> None:
    heard = _round_trip(timing.known_sound(), kind, kbps)
    timing.require_in_time(heard, RATE, f"the condition {kind}:{kbps:g}")


def _fitted(signal: Signal, rate: int, count: int) -> Signal:
    wide: Signal = soxr.resample(signal, rate, RATE)[:count]
    return np.pad(wide, (0, count - len(wide)))


@cache
def _band() -> Signal:
    """Linear phase, flat within the band, and 50 dB down from 200 Hz outside it."""
    low, high = TELEPHONE_BAND_HZ
    taps: Signal = firwin(401, (low - 50, high + 50), pass_zero=False, fs=RATE)
    return taps
