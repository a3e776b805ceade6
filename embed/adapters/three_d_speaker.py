"""3D-Speaker's CAM++ and ERes2Net, from a file of weights alone.

The makers' code is not on PyPI, so the networks are restated here.
"""

import torch

from evalstore.embed.adapters import campplus, eres2net
from evalstore.embed.adapters.exporting import Stages, Step, copy_sharing_weights
from evalstore.embed.adapters.torch_fbank import fbank
from evalstore.embed.adapters.torch_runtime import Placement
from evalstore.embed.adapters.torch_weights import find_checkpoint, load_strictly, read_checkpoint
from evalstore.embed.encoder import Encoder, Floats
from evalstore.embed.spec import Spec

_MELS = 80
# By a weight that only that network has.
_NETWORKS = {
    "xvector.block1.tdnnd1.cam_layer.linear1.weight": campplus,
    "layer1_downsample.weight": eres2net,
}


def features(audio: torch.Tensor) -> torch.Tensor:
    """Filter banks less their mean over time, shaped (batch, mels, frames)."""
    frames = fbank(audio, _MELS)
    return (frames - frames.mean(1, keepdim=True)).mT


def load(spec: Spec, device: str | None) -> Encoder:
    placement = Placement.choose(spec, device)
    # A folder of their trainer holds the classifier and the epoch's number beside the network.
    found = find_checkpoint(spec, "embedding_model.ckpt", "*.bin", "*.pt", "*.ckpt")
    state = read_checkpoint(spec, found.path)
    kind = next((module for key, module in _NETWORKS.items() if key in state), None)
    if kind is None:
        raise spec.error(
            f"{found.path} holds neither CAM++ nor ERes2Net. Export any other network of "
            f"3D-Speaker to ONNX, and write {spec.name}=onnx:FILE,window=povey,scale=float."
        )
    network = kind.build(state, _MELS)
    load_strictly(spec, network, state)

    def forward(windows: Floats) -> torch.Tensor:
        vectors: torch.Tensor = network(features(placement.tensor(windows)))
        return vectors

    def for_export() -> tuple[torch.nn.Module, Step]:
        copy = copy_sharing_weights(network)
        return copy, copy.forward

    return placement.encoder(
        network,
        forward,
        frontend={"features": "kaldi fbank", "window": "povey", "scale": "float", "mels": _MELS},
        files=[found.path],
        revision=found.revision,
        stages=Stages(features, 2, for_export),
    )
