"""Loading a model, trying it on a test signal, and working out its identity."""

import hashlib
import json
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, redirect_stdout, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module

import numpy as np

from evalstore.embed.encoder import Encoder, Floats
from evalstore.embed.hardware import check_device
from evalstore.embed.registry import TOOLKITS, install_command
from evalstore.embed.spec import Spec
from evalstore.errors import EvalstoreError, summary
from evalstore.packages import not_installed, versions
from evalstore.progress import log
from evalstore.schema import series

CHECK_S = 2.0
# Relative errors. Rounding reached 3e-4 in ReDimNet-B6; 0.014 is a cosine of 0.9999, 0.1 of 0.995.
ROUNDING, PARITY, _HALF_PRECISION = 1e-3, 0.014, 0.1
_DIVERGED = (
    "its vector for a test signal is zero or not finite. "
    "Check the checkpoint, its options and the precision."
)
_OUT_OF_MEMORY = re.compile(
    r"out of memory|(can't|failed to|unable to) allocate|ALLOC_FAILED|bad.alloc", re.IGNORECASE
)


@dataclass(frozen=True)
class Model:
    """A model that has been tried. ``batches`` is false if it must see windows singly."""

    spec: Spec
    encoder: Encoder
    check_vector: Floats
    batches: bool

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def dim(self) -> int:
        return len(self.check_vector)

    @cached_property
    def diverged(self) -> bool:
        """It gave no usable vector for the test signal, so none of its vectors can be trusted."""
        return not self.check_vector.any()

    @cached_property
    def weights_sha256(self) -> str | None:
        from evalstore.etl.audio import content_hash  # Running a model needs no audio library.

        hashes = sorted(map(content_hash, self.encoder.files))
        hashes += filter(None, [self.encoder.live_sha256])
        if len(hashes) > 1:
            return hashlib.sha256("".join(hashes).encode()).hexdigest()
        return hashes[0] if hashes else None

    @property
    def frontend(self) -> str:
        return json.dumps({**self.encoder.frontend, "rate": self.encoder.rate}, sort_keys=True)

    @property
    def fingerprint(self) -> str:
        parts = [self.weights_sha256, self.frontend, self.spec.precision]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    @property
    def pinned(self) -> Spec:
        """The spec that loads these very weights, whatever the hub serves later."""
        revision = self.encoder.revision
        return (
            self.spec.with_options(revision=revision)
            if revision and self.spec.on_hub
            else self.spec
        )

    @property
    def versions(self) -> str:
        names = ["evalstore", "numpy", "soundfile", "soxr", "av", "onnxruntime-gpu"]
        names += ["openvino"] if self.encoder.portable or self.encoder.runtime == "openvino" else []
        return ", ".join(versions([*names, *TOOLKITS[self.spec.toolkit].needs.packages.values()]))

    @cached_property
    def made_by(self) -> dict[str, str]:
        """The columns of ``embed_jobs`` that say what runs the model here."""
        names = ("runtime", "device", "hardware")
        return {name: getattr(self.encoder, name) for name in names} | {"versions": self.versions}

    def embed(self, windows: Floats) -> Floats:
        """Vectors for windows of one length, shaped (batch, samples), at ``encoder.rate``."""
        return _call(self.spec, self.encoder.embed, windows)

    def embed_on_one_core(self, windows: Floats) -> Floats:
        assert self.encoder.on_one_core
        return _call(self.spec, self.encoder.on_one_core, windows)

    def reproduces(self, vector: Sequence[float]) -> bool:
        """Whether this runtime gives the vector that another gave for the test signal."""
        return _agree(self.check_vector, np.asarray(vector, np.float32), self.spec, PARITY)


def load_all(specs: Sequence[Spec], device: str | None = None) -> list[Model]:
    """Refuses a model that has diverged, and names a GPU that is used or left unused."""
    require_installed(specs)
    models = [load_for_job(spec, device) for spec in specs]
    for model in models:
        if model.diverged:
            raise model.spec.error(_DIVERGED)
        if model.encoder.device != "cpu" or model.encoder.why_no_gpu:
            log_device(model.name, model.encoder)
    return models


def log_device(name: str, encoder: Encoder) -> None:
    where = f"{name} runs on {encoder.device} ({encoder.hardware})."
    if encoder.why_no_gpu:
        log.warning("%s %s", where, encoder.why_no_gpu)
    else:
        log.info("%s", where)


def load_for_job(spec: Spec, device: str | None) -> Model:
    """A checkpoint of a series may have ``diverged``: the others must still be embedded."""
    try:
        return verified(spec, open_encoder(spec, device))
    except EvalstoreError as error:
        # torch lacks some operations and types on a Mac's GPU, and its errors then say "MPS".
        if check_device(device) not in (None, "mps") or "MPS" not in str(error.__cause__):
            raise
        why = f"It fails on mps ({summary(error.__cause__ or error)})."
    return verified(spec, replace(open_encoder(spec, "cpu"), why_no_gpu=why))


def require_installed(specs: Sequence[Spec]) -> None:
    """Name every missing extra at once: a toolkit can take its time to import."""
    by_name = {series.name_of(spec.name) or spec.name: spec for spec in specs}
    missing = [
        not_installed(f"Model {name!r}", command)
        for name, spec in by_name.items()
        if (command := install_command(spec.toolkit, spec.source))
    ]
    if missing:
        raise EvalstoreError("\n".join(missing))


def open_encoder(spec: Spec, device: str | None) -> Encoder:
    device = check_device(device)
    try:
        # Toolkits print as they load, and stdout is for results.
        with redirect_stdout(sys.stderr), _importing(spec):
            adapter = import_module(f"evalstore.embed.adapters.{TOOLKITS[spec.toolkit].adapter}")
            encoder: Encoder = adapter.load(spec, device)
    except EvalstoreError:
        raise
    except Exception as error:  # A foreign file can trip a toolkit in any way.
        remedy = f"Check that it is complete and in {spec.toolkit}'s format."
        if is_out_of_memory(error):
            remedy = "Embed fewer models at once, or use another --device."
        what = spec.checkpoint or spec.source
        raise spec.error(f"{what} does not load ({summary(error)}). {remedy}") from error
    return encoder


def verified(spec: Spec, encoder: Encoder) -> Model:
    """Make sure that a vector depends on its own window and nothing else."""
    signals = check_signals(2, CHECK_S, encoder.rate)
    try:
        alone = _call(spec, encoder.embed, signals[:1].copy())[0]
    except EvalstoreError:
        raise
    except Exception as error:
        raise spec.error(
            f"it fails on a {CHECK_S:g} s test signal ({summary(error)}). "
            "Check the checkpoint and its options."
        ) from error
    if not usable(alone[None])[0]:
        if not series.name_of(spec.name):
            raise spec.error(_DIVERGED)
        return Model(spec, encoder, np.zeros_like(alone), batches=False)
    stored = _call(spec, encoder.in_fp32, signals[:1].copy())[0] if encoder.in_fp32 else alone
    # A model that cannot take a batch at all is run singly too.
    with suppress(Exception):
        if _agree(alone, _call(spec, encoder.embed, signals[::-1].copy())[1], spec, ROUNDING):
            return Model(spec, encoder, stored, batches=True)
    if not _agree(alone, _call(spec, encoder.embed, signals[:1])[0], spec, ROUNDING):
        raise spec.error(
            "it gives two different vectors for the same audio. Turn off its dropout and dither."
        )
    log.info("%s gives other results in a batch, so it gets one window at a time.", spec.name)
    return Model(spec, encoder, stored, batches=False)


def check_signals(count: int, seconds: float, rate: int) -> Floats:
    """Buzzes of unlike pitch and loudness, over noise that no NumPy release can change."""
    time = np.arange(round(seconds * rate)) / rate
    noise = np.frombuffer(hashlib.shake_256(b"evalstore").digest(len(time)), np.int8) / 128
    rows = []
    for row in range(count):
        phase = 2 * np.pi * (110 + 70 * (row % 4)) * time + 6 * np.sin(2 * np.pi * 3 * time)
        buzz = sum(np.sin(k * phase) / k for k in range(1, 16))
        swell = 0.55 + 0.45 * np.sin(2 * np.pi * (2 + row % 4) * time)
        rows.append((0.05 + 0.1 * (row % 4)) * (buzz * swell + 0.1 * noise))
    return np.asarray(rows, np.float32)


def usable(vectors: Floats) -> np.ndarray:
    """Which rows are finite and not all zero."""
    return np.asarray(np.isfinite(vectors).all(axis=1) & vectors.any(axis=1))


def is_out_of_memory(error: BaseException) -> bool:
    """torch, CUDA's libraries and onnxruntime each say so in their own way."""
    return isinstance(error, MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def _importing(spec: Spec) -> AbstractContextManager[None]:
    return TOOLKITS[spec.toolkit].needs.importing(f"Model {spec.name!r}")


def _call(spec: Spec, embed: Callable[[Floats], object], windows: Floats) -> Floats:
    with _importing(spec):
        vectors = np.array(embed(windows), np.float32)
    if vectors.ndim != 2 or len(vectors) != len(windows):
        raise spec.error(
            f"it returns shape {vectors.shape} for a batch of {len(windows)}. "
            "It must return one vector per window."
        )
    return vectors


def _agree(first: Floats, second: Floats, spec: Spec, tolerance: float) -> bool:
    if spec.precision != "fp32":
        tolerance = _HALF_PRECISION
    return close(first, second, tolerance)


def close(first: Floats, second: Floats, tolerance: float) -> bool:
    """Whether two vectors differ by at most that share of the first's length."""
    return first.shape == second.shape and bool(
        np.linalg.norm(first - second) <= tolerance * np.linalg.norm(first)
    )
