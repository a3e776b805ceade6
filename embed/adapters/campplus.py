"""CAM++ (Wang et al., 2023), with its layers named as in 3D-Speaker's checkpoints."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

_MAPS, _BOTTLENECK, _GROWTH, _SEGMENT_FRAMES = 32, 128, 32, 100
# Each dense block's layers, and their dilation.
_BLOCKS = ((12, 1), (24, 2), (16, 2))


def build(state: Mapping[str, Tensor], mels: int) -> nn.Module:
    """From features shaped (batch, mels, frames) to vectors."""
    size = _BOTTLENECK
    first = nn.Conv1d(_MAPS * (mels // 8), size, 5, stride=2, padding=2, bias=False)
    layers: dict[str, nn.Module] = {"tdnn": _chain(linear=first, nonlinear=_activation(size))}
    for number, (depth, dilation) in enumerate(_BLOCKS, 1):
        block = {f"tdnnd{n + 1}": _Dense(size + n * _GROWTH, dilation) for n in range(depth)}
        size += depth * _GROWTH
        layers[f"block{number}"] = _chain(**block)
        layers[f"transit{number}"] = _chain(
            nonlinear=_activation(size), linear=nn.Conv1d(size, size // 2, 1, bias=False)
        )
        size //= 2
    dim = len(state["xvector.dense.linear.weight"])
    last = _chain(
        linear=nn.Conv1d(2 * size, dim, 1, bias=False),
        nonlinear=_chain(batchnorm=nn.BatchNorm1d(dim, affine=False)),
    )
    head = _chain(
        maps=_OneMap(),
        conv1=_square(1),
        bn1=nn.BatchNorm2d(_MAPS),
        relu1=nn.ReLU(),
        layer1=nn.Sequential(_Residual(2), _Residual(1)),
        layer2=nn.Sequential(_Residual(2), _Residual(1)),
        conv2=_square(_MAPS, 2),
        bn2=nn.BatchNorm2d(_MAPS),
        relu2=nn.ReLU(),
        rows=nn.Flatten(1, 2),
    )
    body = _chain(**layers, out_nonlinear=_activation(size), stats=_Moments(), dense=last)
    return _chain(head=head, xvector=body, vectors=nn.Flatten())


def _chain(**layers: nn.Module) -> nn.Module:
    return nn.Sequential(OrderedDict(layers))


def _activation(size: int) -> nn.Module:
    return _chain(batchnorm=nn.BatchNorm1d(size), relu=nn.ReLU())


def _square(inputs: int, stride: int = 1) -> nn.Module:
    """A stride thins the bands, and never the frames."""
    return nn.Conv2d(inputs, _MAPS, 3, (stride, 1), padding=1, bias=False)


class _OneMap(nn.Module):
    """Not nn.Unflatten, whose export fixes the number of frames."""

    def forward(self, features: Tensor) -> Tensor:
        return features[:, None]


class _Residual(nn.Module):
    def __init__(self, stride: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = _square(_MAPS, stride), _square(_MAPS)
        self.bn1, self.bn2 = nn.BatchNorm2d(_MAPS), nn.BatchNorm2d(_MAPS)
        self.shortcut = nn.Sequential()
        if stride > 1:
            thinning = nn.Conv2d(_MAPS, _MAPS, 1, (stride, 1), bias=False)
            self.shortcut.extend([thinning, nn.BatchNorm2d(_MAPS)])

    def forward(self, maps: Tensor) -> Any:
        inner = self.bn1(self.conv1(maps)).relu()
        return (self.bn2(self.conv2(inner)) + self.shortcut(maps)).relu()


class _Dense(nn.Module):
    """Adds channels to its input, masked by the means of the window and of each segment."""

    def __init__(self, size: int, dilation: int) -> None:
        super().__init__()
        self.nonlinear1, self.nonlinear2 = _activation(size), _activation(_BOTTLENECK)
        self.linear1 = nn.Conv1d(size, _BOTTLENECK, 1, bias=False)
        local = nn.Conv1d(_BOTTLENECK, _GROWTH, 3, padding=dilation, dilation=dilation, bias=False)
        squeeze = nn.Conv1d(_BOTTLENECK, _BOTTLENECK // 2, 1)
        excite = nn.Conv1d(_BOTTLENECK // 2, _GROWTH, 1)
        self.cam_layer = nn.ModuleDict(
            {"linear_local": local, "linear1": squeeze, "linear2": excite}
        )

    def forward(self, frames: Tensor) -> Tensor:
        local, squeeze, excite = self.cam_layer.values()
        narrow = self.nonlinear2(self.linear1(self.nonlinear1(frames)))
        # The mask is the same all through a segment, so it is computed once for each.
        means = _by_segment(narrow) / _by_segment(torch.ones_like(narrow[:1, :1]))
        masks = excite(squeeze(means + narrow.mean(2, keepdim=True)).relu()).sigmoid()
        segments = torch.arange(frames.shape[2], device=frames.device) // _SEGMENT_FRAMES
        return torch.cat([frames, local(narrow) * masks.index_select(2, segments)], 1)


def _by_segment(frames: Tensor) -> Tensor:
    """Means with the last segment filled by zeros. Unlike a split, it exports for any length."""
    filled = nn.functional.pad(frames, (0, _SEGMENT_FRAMES - 1))
    return nn.functional.avg_pool1d(filled, _SEGMENT_FRAMES)


class _Moments(nn.Module):
    def forward(self, frames: Tensor) -> Tensor:
        return torch.cat([frames.mean(2, keepdim=True), frames.std(2, keepdim=True)], 1)
