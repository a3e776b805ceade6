"""w2v-BERT 2.0 for speaker verification: transformers' own encoder under an adapter head.

The makers' code needs a private fork of transformers, so the head is restated here. Its layers are
named as in their checkpoints.
"""

from collections.abc import Mapping
from typing import Any

import torch
import transformers
from torch import nn

from evalstore.embed.adapters.torch_fbank import w2v_bert_features
from evalstore.embed.adapters.torch_runtime import Placement
from evalstore.embed.adapters.torch_weights import load_strictly, read_checkpoint
from evalstore.embed.adapters.transformers import LOCAL, SETTINGS, settings_files
from evalstore.embed.encoder import Encoder, Floats
from evalstore.embed.sources import find_file, locate
from evalstore.embed.spec import Spec

_ENCODER, _ENCODER_REVISION = "facebook/w2v-bert-2.0", "da985ba0987f70aaeb84a80f2851cfac8c697a7b"
_VARIANCE_FLOOR = 1e-5


class _Network(nn.Module):
    """Every hidden state through an adapter of its own, then attentive statistics pooling."""

    def __init__(self, config: Any, width: int, dim: int) -> None:
        super().__init__()
        n_states = config.num_hidden_layers + 1
        self.front = nn.ModuleDict({"encoder": transformers.Wav2Vec2BertModel(config)})
        self.adapter_layers = nn.ModuleList(
            _adapter(config.hidden_size, width) for _ in range(n_states)
        )
        self.pooling = nn.ModuleDict({"attention": _attention(n_states * width, width)})
        self.bottleneck = nn.Linear(2 * n_states * width, dim)

    def forward(self, features: torch.Tensor) -> Any:
        states = self.front["encoder"](features, output_hidden_states=True).hidden_states
        adapted = [layer(state) for layer, state in zip(self.adapter_layers, states, strict=True)]
        frames = torch.cat(adapted, dim=2).mT.float()
        weights = self.pooling["attention"](frames).float().softmax(dim=2)
        mean = (weights * frames).sum(dim=2)
        variance = (weights * frames.square()).sum(dim=2) - mean.square()
        return self.bottleneck(torch.cat([mean, variance.clamp(_VARIANCE_FLOOR).sqrt()], dim=1))


def _adapter(size: int, width: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(size, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width)
    )


def _attention(size: int, width: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(size, width, 1), nn.ReLU(), nn.BatchNorm1d(width), nn.Conv1d(width, size, 1)
    )


def load(spec: Spec, device: str | None) -> Encoder:
    placement = Placement.choose(spec, device)
    found = find_file(spec, "*.pth")
    source = spec.option("encoder", _ENCODER)
    revision = _ENCODER_REVISION if source == _ENCODER else None
    copy = f"/path/to/weights.pth,encoder=/path/to/{source.rpartition('/')[2]}"
    folder = locate(spec, source, revision, [SETTINGS], copy).path
    config = transformers.Wav2Vec2BertConfig.from_pretrained(folder, local_files_only=True)
    # Masking serves only in training, and the checkpoints lack its vector.
    config.mask_time_prob = config.mask_feature_prob = 0.0
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder, **LOCAL)
    state = _state(spec, read_checkpoint(spec, found.path))
    # With no memory behind it, so that 580 million weights are neither drawn nor held twice.
    with torch.device("meta"):
        network = _Network(
            config, len(state["adapter_layers.0.0.weight"]), len(state["bottleneck.weight"])
        )
    load_strictly(spec, network, state, assign=True)

    def forward(windows: Floats) -> torch.Tensor:
        audio = placement.tensor(windows)
        vectors: torch.Tensor = network(
            w2v_bert_features(audio, extractor.num_mel_bins, extractor.stride)
        )
        return vectors

    return placement.encoder(
        network.float(),
        forward,
        frontend={"features": type(extractor).__name__},
        files=[found.path, *settings_files(folder)],
        revision=found.revision,
        rate=extractor.sampling_rate,
    )


def _state(spec: Spec, checkpoint: Any) -> Mapping[str, torch.Tensor]:
    state: Mapping[str, torch.Tensor] = checkpoint.get("modules", {}).get("spk_model", {})
    if any("lora_" in key for key in state):
        raise spec.error(
            f"{spec.source} holds LoRA weights that are not merged. Merge them into the encoder "
            "with the makers' recipe first."
        )
    if not {"adapter_layers.0.0.weight", "bottleneck.weight"} <= set(state):
        raise spec.error(
            f"{spec.source} has no adapter head under ['modules']['spk_model']. "
            "Name a checkpoint of the makers' adapter recipe."
        )
    return state
