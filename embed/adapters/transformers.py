"""A transformers speech model: its x-vector head, or any encoder pooled at a chosen layer."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from evalstore.embed.adapters.torch_fbank import w2v_bert_features
from evalstore.embed.adapters.torch_runtime import Placement
from evalstore.embed.adapters.torch_weights import require_match
from evalstore.embed.encoder import RATE, Encoder, Floats
from evalstore.embed.sources import find_folder
from evalstore.embed.spec import Spec

SETTINGS = ("config.json", "preprocessor_config.json", "processor_config.json")
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
LOCAL = {"local_files_only": True, "trust_remote_code": False}


def load(spec: Spec, device: str | None) -> Encoder:
    placement = Placement.choose(spec, device)
    found = find_folder(spec, [[weights, *SETTINGS, "*.index.json"] for weights in _WEIGHTS])
    config = transformers.AutoConfig.from_pretrained(found.path, **LOCAL)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(found.path, **LOCAL)
    has_head = any(name.endswith("ForXVector") for name in config.architectures or [])
    frontend: dict[str, object] = {"features": type(extractor).__name__}

    def features(windows: Floats) -> dict[str, torch.Tensor]:
        rate = extractor.sampling_rate
        if frontend["features"] == "SeamlessM4TFeatureExtractor" and rate == RATE and not has_head:
            # The extractor would pad an odd frame, which the encoder then masks.
            shape = extractor.num_mel_bins, extractor.stride
            return {"input_features": w2v_bert_features(placement.tensor(windows), *shape)}
        batch = extractor(list(windows), sampling_rate=rate, return_tensors="np")
        return {name: placement.tensor(np.asarray(values)) for name, values in batch.items()}

    if has_head and not spec.option("layer") and not spec.option("pooling"):
        network = _read(spec, transformers.AutoModelForAudioXVector, found.path)

        def forward(windows: Floats) -> torch.Tensor:
            vectors: torch.Tensor = network(**features(windows)).embeddings
            return vectors
    else:
        layer, pooling = _layer(spec, config), spec.option("pooling", "mean")
        frontend |= {"layer": layer, "pooling": pooling}
        network = _encoder_up_to(_read(spec, transformers.AutoModel, found.path), layer)
        # Whisper pads or cuts all audio to this many samples.
        fixed = getattr(extractor, "n_samples", None)

        def forward(windows: Floats) -> torch.Tensor:
            step = fixed or windows.shape[1]
            pieces = [windows[:, at : at + step] for at in range(0, windows.shape[1], step)]
            frames = torch.cat(
                [_frames(network, features(part), layer, part.shape[1] / step) for part in pieces],
                dim=1,
            ).float()
            spread = [frames.std(dim=1, correction=0)] if pooling == "mean+std" else []
            return torch.cat([frames.mean(dim=1), *spread], dim=1)

    weights = next(filter(None, (sorted(found.path.glob(pattern)) for pattern in _WEIGHTS)))
    return placement.encoder(
        network,
        forward,
        frontend=frontend,
        files=[*weights, *settings_files(found.path)],
        revision=found.revision,
        rate=extractor.sampling_rate,
    )


def settings_files(folder: Path) -> list[Path]:
    return [folder / name for name in SETTINGS if (folder / name).is_file()]


def _layer(spec: Spec, config: Any) -> int:
    """There is no default: the last layer of most encoders has shed the speaker."""
    last = config.num_hidden_layers
    if not spec.option("layer") or int(spec.option("layer")) > last:
        raise spec.error(
            f"say which layer of {spec.source} to pool: add ,layer=N, from 0 (the input to the "
            f"first) to {last}."
        )
    return int(spec.option("layer"))


def _read(spec: Spec, kind: Any, folder: Path) -> Any:
    with _quiet():
        network, report = kind.from_pretrained(
            folder, dtype=torch.float32, weights_only=True, output_loading_info=True, **LOCAL
        )
    own = {name for name, _ in network.named_children()}
    prefix = f"{network.base_model_prefix}."
    # The masking vector serves only in training, and another task's head may be left over.
    require_match(
        spec,
        [key for key in report["missing_keys"] if not key.endswith("masked_spec_embed")],
        [
            key
            for key in report["unexpected_keys"]
            if not key.endswith("masked_spec_embed")
            and own & {key.partition(".")[0], key.removeprefix(prefix).partition(".")[0]}
        ],
    )
    return network


def _encoder_up_to(network: Any, layer: int) -> Any:
    """Drop the decoder and the layers that cannot matter. One spare keeps a final norm away."""
    if network.config.is_encoder_decoder:
        network = network.get_encoder()
    stack = getattr(network, "encoder", network)
    if isinstance(getattr(stack, "layers", None), torch.nn.ModuleList):
        stack.layers = stack.layers[: layer + 1]
    return network


def _frames(
    network: Any, inputs: dict[str, torch.Tensor], layer: int, share: float
) -> torch.Tensor:
    """A layer's frames, less those that the feature extractor added as padding."""
    frames: torch.Tensor = network(**inputs, output_hidden_states=True).hidden_states[layer]
    mask = inputs.get("attention_mask")
    if mask is not None and mask.shape == frames.shape[:2]:
        return frames[:, mask[0].bool()]
    return frames[:, : max(1, round(share * frames.shape[1]))]


@contextmanager
def _quiet() -> Iterator[None]:
    """The loader's report would call weights missing that :func:`_read` has judged harmless."""
    logging = transformers.utils.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
