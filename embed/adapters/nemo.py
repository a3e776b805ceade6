"""A NeMo speaker model, such as TitaNet, from its .nemo file."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from evalstore.embed.adapters.exporting import Stages, Step, attentive_pooling, copy_sharing_weights
from evalstore.embed.adapters.torch_runtime import Placement
from evalstore.embed.encoder import RATE, Encoder, Floats
from evalstore.embed.sources import find_file
from evalstore.embed.spec import Spec


def load(spec: Spec, device: str | None) -> Encoder:
    placement = Placement.choose(spec, device)
    found = find_file(spec, "*.nemo")
    model = model_class().restore_from(str(found.path), map_location="cpu", strict=True)
    # The classifier over the training speakers plays no part in a vector, or in its cost.
    model.decoder.final = torch.nn.Identity()

    def forward(windows: Floats) -> torch.Tensor:
        signal = placement.tensor(windows)
        lengths = torch.full((len(signal),), signal.shape[1], device=signal.device)
        vectors: torch.Tensor = model.forward(input_signal=signal, input_signal_length=lengths)[1]
        return vectors

    def features(audio: torch.Tensor) -> Any:
        lengths = torch.full((len(audio),), audio.shape[1])
        frames, counts = model.preprocessor(input_signal=audio, length=lengths)
        return frames[:, :, : counts[0]]

    return placement.encoder(
        model,
        forward,
        frontend={"features": "the checkpoint's preprocessor"},
        files=[found.path],
        revision=found.revision,
        rate=int(model.cfg.preprocessor.get("sample_rate", RATE)),
        stages=Stages(features, 2, lambda: _unmasked(model)),
    )


def _unmasked(model: Any) -> tuple[torch.nn.Module, Step]:
    """The preprocessor pads its frames, and every layer masks them. Cut off, they need no mask."""
    from nemo.collections.asr.parts.submodules.jasper import MaskedConv1d, SqueezeExcite
    from nemo.collections.asr.parts.submodules.tdnn_attention import AttentivePoolLayer

    if not all(block.conv_mask for block in model.encoder.encoder):
        raise ValueError("its convolutions see the padding")
    copy = copy_sharing_weights(torch.nn.ModuleList([model.encoder, model.decoder]))
    encoder, decoder = copy
    for layer in copy.modules():
        if isinstance(layer, MaskedConv1d):
            layer.use_mask = False
        elif isinstance(layer, SqueezeExcite) and layer.context_window < 0:
            layer.forward = partial(_excited, layer.fc)
        elif isinstance(layer, AttentivePoolLayer):
            first, *later = layer.attention_layer
            rest = torch.nn.Sequential(first.activation, first.bn, *later)
            layer.forward = attentive_pooling(first.conv_layer, rest, layer.eps)

    def forward(frames: torch.Tensor) -> Any:
        encoded, _ = encoder(audio_signal=frames, length=torch.full((1,), frames.shape[2]))
        return decoder(encoder_output=encoded, length=None)[1]

    return copy, forward


def _excited(gate: Step, frames: torch.Tensor, lengths: torch.Tensor) -> tuple[Any, Any]:
    return frames * gate(frames.mean(2)).sigmoid()[:, :, None], lengths


def model_class() -> Any:
    """Import NeMo, which takes long enough to wait until the checkpoint is known to be there."""
    # NeMo's OneLogger telemetry has no switch: it turns itself on, on import, where RANK is 0.
    rank = os.environ.pop("RANK", None)
    logging.getLogger("nv_one_logger").setLevel(logging.ERROR)
    try:
        with _script_as_plain_python():
            from nemo.utils import logging as nemo_logging

            nemo_logging.setLevel(logging.ERROR)
            from nemo.collections.asr.models import EncDecSpeakerLabelModel
            from nemo.lightning.callback_group import CallbackGroup

        CallbackGroup.get_instance()
    finally:
        if rank is not None:
            os.environ["RANK"] = rank
    return EncDecSpeakerLabelModel


@contextmanager
def _script_as_plain_python() -> Iterator[None]:
    """NeMo 3.0 decorates functions with torch.jit.script, which torch 2.16 no longer has."""
    names = vars(torch.jit)
    if "script" in names:
        yield
        return
    names["script"] = lambda function: function
    try:
        yield
    finally:
        del names["script"]
