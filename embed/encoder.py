"""What an adapter hands back, and what a plug-in must provide."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

RATE = 16000
RATES = range(4000, 384_001)


@dataclass(frozen=True)
class Portable:
    """A network apart from its front end, so that another runtime can take it over.

    ``features`` is the toolkit's front end, for a batch of windows. ``export`` takes a batch of one
    window, and gives the ONNX graph from one window's features, of any length, to its vector.
    ``in_fp32`` gives the toolkit's own vectors in fp32, whatever the model's precision.
    """

    features: Callable[[Floats], Floats]
    export: Callable[[Floats], bytes]
    in_fp32: Callable[[Floats], Floats]


@dataclass(frozen=True)
class Encoder:
    """A loaded network with its front end.

    ``embed`` takes windows of one length, shaped (batch, samples), and gives a row for each.
    Nothing is ever padded to fill a batch. ``files`` and ``frontend`` are the model's identity,
    with ``live_sha256`` for weights that are only in memory.
    ``on_one_core`` is ``embed`` for workers: many can call it at once, and it starts no threads
    on a CPU. ``why_no_gpu`` is set where the model is not on a GPU that is there, or was asked for.
    ``in_fp32`` gives the stored test vector, where ``embed`` rounds it too much to repeat it.
    """

    embed: Callable[[Floats], Any]
    frontend: Mapping[str, object]
    runtime: str
    hardware: str
    device: str = "cpu"
    rate: int = RATE
    files: Sequence[Path] = ()
    live_sha256: str | None = None
    revision: str | None = None
    n_parameters: int | None = None
    peak_gpu_bytes: Callable[[], int] | None = None
    declared: Mapping[str, Any] = field(default_factory=dict)
    on_one_core: Callable[[Floats], Any] | None = None
    portable: Portable | None = None
    why_no_gpu: str | None = None
    in_fp32: Callable[[Floats], Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Plugin:
    """A model of your own.

    ``embed`` takes float32 audio in [-1, 1] at ``rate``, shaped (batch, samples), and returns an
    array shaped (batch, dimension). ``version`` and the ``weights`` files identify the model.
    ``name`` is needed only when the object itself is passed to ``Store.embed``.

    A torch ``module`` needs neither ``embed`` nor ``version``. Its weights identify it, and it is
    run in eval mode on its own device, and left as it was. Where calling it does not turn audio
    into vectors, ``embed`` does that, from tensor to tensor.
    """

    embed: Callable[[Any], Any] | None = None
    version: str | None = None
    module: Any = None
    name: str | None = None
    weights: Sequence[str | os.PathLike[str]] = ()
    rate: int = RATE
    device: str = "cpu"
    n_parameters: int | None = None
    licence: str | None = None
    training_data: Sequence[str] | None = None
    untrained: bool = False
