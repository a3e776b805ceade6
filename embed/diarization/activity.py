"""Voice activity by Silero VAD, from the ONNX file in its makers' package."""

from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from evalstore.embed.encoder import RATE, Floats
from evalstore.errors import EvalstoreError
from evalstore.etl.audio import read_spans
from evalstore.etl.diarization.turns import SECOND, Turns
from evalstore.packages import Needs

_NEEDS = Needs({"onnxruntime": "onnxruntime", "silero_vad": "silero-vad"})
_FRAME, _CONTEXT = 512, 64
_BLOCK = 512 * _FRAME
# Silero's own defaults: speech starts and ends at two levels, and blips and cracks are ignored.
_ONSET, _OFFSET = 0.5, 0.35
_SHORTEST_SPEECH, _SHORTEST_SILENCE = 250_000, 100_000
# Its 30 ms cut off more of AMI's training excerpts than they saved in false alarms.
_PADDING = 100_000


class Detector:
    def __init__(self) -> None:
        # Importing the package would import torch, which this file does not need.
        package = find_spec("silero_vad")
        folder = Path(package.origin).parent if package and package.origin else None
        file = folder and folder / "data" / "silero_vad_16k_sequence.onnx"
        if not file or not file.is_file():
            raise EvalstoreError(
                "Finding speech needs Silero VAD 6.2.3 or later. "
                "Run: pip install --upgrade --no-deps silero-vad. "
                "Or take the speech from an RTTM set with --speech NAME."
            )
        with _NEEDS.importing("Finding speech"):
            import onnxruntime as ort

        ort.disable_telemetry_events()
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = ort.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])
        self.name = f"silero-vad {version('silero-vad')}"

    def regions(self, path: Path, duration_s: float) -> Turns:
        return speech_regions(self.probabilities(path, duration_s), int(duration_s * SECOND))

    def probabilities(self, path: Path, duration_s: float) -> Floats:
        """One for each 32 ms. The file is read in blocks, between which the state is carried."""
        total = round(duration_s * RATE)
        spans = [(at / RATE, min(_BLOCK, total - at) / RATE) for at in range(0, total, _BLOCK)]
        hidden = cell = np.zeros((1, 1, 128), np.float32)
        context = np.zeros(_CONTEXT, np.float32)
        found = [np.empty(0, np.float32)]
        for block in read_spans(path, spans, RATE):
            # One bad sample in a float file would spoil the state for the rest of the recording.
            finite = np.nan_to_num(block, posinf=0, neginf=0)
            samples = np.concatenate((context, np.pad(finite, (0, -len(block) % _FRAME))))
            frames = sliding_window_view(samples, _CONTEXT + _FRAME)[::_FRAME].copy()
            values, hidden, cell = self._session.run(
                ["speech_probs", "hn", "cn"], {"input": frames, "h": hidden, "c": cell}
            )
            found.append(values.reshape(-1))
            context = samples[-_CONTEXT:]
        return np.concatenate(found)


def speech_regions(probabilities: Floats, duration: int) -> Turns:
    """A frame between the two levels is what the last frame outside them was."""
    values = np.concatenate(([0], probabilities, [0]))
    decided = (values >= _ONSET) | (values < _OFFSET)
    speaking = values[np.maximum.accumulate(np.arange(len(values)) * decided)] >= _ONSET
    changes = np.flatnonzero(np.diff(speaking)) * (_FRAME * SECOND // RATE)
    regions = Turns.regions(changes[::2], changes[1::2]).merged(_SHORTEST_SILENCE)
    regions = regions.where(regions.end - regions.start >= _SHORTEST_SPEECH)
    start, end = regions.start - _PADDING, regions.end + _PADDING
    return Turns.regions(start.clip(0, duration), end.clip(0, duration)).union()
