"""The model of a gallery: loading the very one that enrolled it, and embedding a few windows."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from os import PathLike
from pathlib import Path

import numpy as np

from evalstore.embed.batching import Batcher
from evalstore.embed.encoder import Floats, Plugin
from evalstore.embed.model import Model, load_all
from evalstore.embed.resolving import resolve
from evalstore.errors import EvalstoreError
from evalstore.etl.audio import content_hash
from evalstore.etl.clips import Audio, cut
from evalstore.schema.rows import Row

_WINDOWS_PER_CLIP = 16


def name_of(request: str | Plugin | None, stored: Mapping[str, str | None]) -> str | None:
    if request is None or (isinstance(request, str) and request in stored):
        return request
    return resolve([request], stored)[0].name


def load(request: str | Plugin, stored: Mapping[str, str | None], device: str | None) -> Model:
    [model] = load_all(resolve([request], stored), device)
    return model


def is_that_of(gallery: Row, model: Model) -> bool:
    same = model.fingerprint == gallery["fingerprint"]
    return same and model.reproduces(gallery["check_vector"])


def load_for(gallery: Row, request: str | Plugin | None, device: str | None) -> Model:
    """``request`` stands in where the checkpoint has moved, or the model is a Python object."""
    model = load(request or gallery["model"], {gallery["model"]: gallery["spec"]}, device)
    if not is_that_of(gallery, model):
        raise EvalstoreError(
            f"Model {model.name} is not the one that gallery {gallery['gallery']!r} was enrolled "
            "with: its weights, front end, precision or output differ. Put that one back, or "
            "enrol the speakers in another --gallery."
        )
    return model


def vectors(model: Model, windows: Sequence[Floats]) -> Floats:
    """A row for each window, of zeros where the model fails on it."""
    matrix = np.zeros((len(windows), model.dim), np.float32)
    for number, vector in Batcher(model).embed_all(enumerate(windows)).items():
        matrix[number] = vector
    return matrix


def enrolled(
    model: Model, seconds: float, audio: Audio, number: int
) -> tuple[list[Row], str | None]:
    """A clip's rows for the enrolments table or, with none, the reason."""
    clip = cut(audio, number, seconds, model.encoder.rate, _WINDOWS_PER_CLIP)
    raw = vectors(model, [samples for _, samples in clip.windows])
    of_file = content_hash(Path(audio).expanduser()) if isinstance(audio, str | PathLike) else None
    rows = [
        {
            "clip": clip.name,
            "audio_sha256": of_file,
            "start_s": start_s,
            "samples_sha256": sha256(samples.tobytes()).hexdigest(),
            "vector": vector,
        }
        for (start_s, samples), vector in zip(clip.windows, raw, strict=True)
        if vector.any()
    ]
    return rows, None if rows else clip.fault or f"{model.name} fails on it"
