"""Vectors for windows of one long recording, which is never held whole."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from evalstore.embed.batching import Batcher
from evalstore.embed.encoder import Floats
from evalstore.embed.model import Model
from evalstore.embed.optimised import suitable_s
from evalstore.errors import counted
from evalstore.etl.audio import read_spans
from evalstore.etl.diarization.speech import Speech, sliding_windows
from evalstore.etl.diarization.turns import SECOND, Turns
from evalstore.progress import bar, log

# Some networks give nothing for less, so a shorter window takes in the audio around it.
_SHORTEST = SECOND // 2


def listen(model: Model, path: Path, duration_s: float, regions: Turns) -> Speech:
    """Embed sliding windows over the regions, as far as those lie within the recording."""
    duration = int(duration_s * SECOND)
    regions = Turns.regions(regions.start, regions.end.clip(max=duration)).union()
    windows = sliding_windows(regions)
    length = np.maximum(windows.end - windows.start, min(_SHORTEST, duration))
    start = ((windows.start + windows.end - length) // 2).clip(0, duration - length)
    kept, vectors = _embed_windows(model, path, Turns.regions(start, start + length))
    if failed := len(windows) - len(kept):
        if not kept:
            raise model.spec.error(
                f"it gives no vector for any speech in {path}. Check the audio, or leave it out."
            )
        log.warning("%s: %s gave no vector for %s.", path, model.name, counted(failed, "window"))
    return Speech(regions, windows.where(np.array(kept, np.int64)), vectors)


def _embed_windows(model: Model, path: Path, windows: Turns) -> tuple[list[int], Floats]:
    """The indices of the windows that gave a vector, and those vectors."""
    order = np.argsort(windows.start, kind="stable").tolist()
    starts, lengths = windows.start / SECOND, (windows.end - windows.start) / SECOND
    spans = [(float(starts[index]), float(lengths[index])) for index in order]
    batcher = Batcher(model)
    batcher.expect(suitable_s(seconds for _, seconds in spans))

    def audio() -> Iterator[tuple[int, Floats]]:
        for item in zip(order, read_spans(path, spans, model.encoder.rate), strict=True):
            yield item
            progress.update()

    with bar(len(order), path.name, "window") as progress:
        found = batcher.embed_all(audio())
    kept = sorted(found)
    return kept, np.array([found[index] for index in kept], np.float32).reshape(-1, model.dim)
