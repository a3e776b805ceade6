"""A listed stretch of audio as a sound and as a picture."""

import io
import json

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from evalstore.embed.decoding import Degraders, Window, decode
from evalstore.embed.encoder import Floats
from evalstore.errors import EvalstoreError
from evalstore.etl.conditions import sources
from evalstore.etl.conditions.recipes import Recipe
from evalstore.etl.containers import is_at_hand
from evalstore.etl.lengths import GRID_RATE
from evalstore.schema.rows import Row

_LONGEST_S = 60.0
_FRAME, _LEAST_HOP, _MOST_COLUMNS = 400, 80, 1000
_RANGE_DB = 70


def samples(stretch: Row, mixed_in: list[Row]) -> Floats:
    """What a model hears of it, decoded as ``embed`` does, which checks the file's hash.

    ``mixed_in`` has the recordings of the stretch's condition, if it has one.
    """
    for path in (row["path"] for row in (stretch, *mixed_in)):
        if not is_at_hand(path):
            raise EvalstoreError(
                f"{path or 'The audio'} is not on this machine. `evalstore relocate FOLDER` points "
                "the store at it."
            )
    condition = stretch.get("condition")
    degraders: Degraders = {}
    if condition is not None:
        recipe = Recipe(condition, stretch["kind"], json.loads(stretch["settings"]), None)
        degraders = {condition: sources.degrader(recipe, [sources.Source(**r) for r in mixed_in])}
    recording, path, channel = (stretch[key] for key in ("recording", "path", "channel"))
    start_s, seconds = max(stretch["start_s"], 0), min(stretch["seconds"], _LONGEST_S)
    window = Window(0, recording, path, channel, start_s, seconds, ["player"], condition)
    [decoded] = decode([window], {"player": GRID_RATE}, degraders)
    if isinstance(decoded.audio, str):
        raise EvalstoreError(f"There is nothing to hear: {decoded.audio}.")
    return decoded.audio


def wav(audio: Floats) -> io.BytesIO:
    file = io.BytesIO()
    soundfile.write(file, audio.clip(-1, 1), GRID_RATE, "PCM_16", format="WAV")
    file.seek(0)
    return file


def spectrogram(audio: Floats) -> io.BytesIO:
    """A PNG of 0 to 8 kHz in frames of 25 ms, from the loudest point down to 70 dB below it."""
    from matplotlib.image import imsave

    padded = np.pad(audio, _FRAME // 2)
    frames = sliding_window_view(padded, _FRAME)[:: max(_LEAST_HOP, len(audio) // _MOST_COLUMNS)]
    level = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(_FRAME))) + 1e-9)
    file, top = io.BytesIO(), level.max()
    imsave(file, level.T, top - _RANGE_DB, top, "magma", "png", "lower")
    file.seek(0)
    return file
