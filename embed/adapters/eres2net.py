"""ERes2Net (Chen et al., 2023), with its layers named as in 3D-Speaker's checkpoints."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

_DEPTHS = (3, 4, 6, 3)
_CEILING, _VARIANCE_FLOOR = 20.0, 1e-8


def build(state: Mapping[str, Tensor], mels: int) -> nn.Module:
    """From features shaped (batch, mels, frames) to vectors. The weights tell which size it is."""
    stem, inner, width, size, dim = (
        len(state[f"{name}.weight"])
        for name in ("conv1", "layer1.0.conv1", "layer1.0.convs.0", "layer1.0.conv3", "seg_1")
    )
    return Network(mels, stem, width, inner // width, size, dim)


class Network(nn.Module):
    """``width`` and ``size`` are the first stage's, and double with each later one."""

    def __init__(self, mels: int, stem: int, width: int, groups: int, size: int, dim: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(1, stem, 3), nn.BatchNorm2d(stem)
        inputs = stem
        for stage, depth in enumerate(_DEPTHS):
            outputs, shape = size << stage, (width << stage, groups, stage >= 2)
            blocks = [_Block(inputs, outputs, 2 if stage else 1, *shape)]
            blocks += [_Block(outputs, outputs, 1, *shape) for _ in range(depth - 1)]
            self.add_module(f"layer{stage + 1}", nn.Sequential(*blocks))
            if stage:
                self.add_module(f"layer{stage}_downsample", _convolution(inputs, outputs, 3, 2))
                self.add_module(_fusion_name(stage), _Fusion(outputs))
            inputs = outputs
        self.seg_1 = nn.Linear(2 * inputs * (mels // 8), dim)

    def forward(self, features: Tensor) -> Any:
        part = self.get_submodule
        maps = fused = part("layer1")(self.bn1(self.conv1(features[:, None])).relu())
        for stage in range(1, len(_DEPTHS)):
            maps = part(f"layer{stage + 1}")(maps)
            fused = part(_fusion_name(stage))(maps, part(f"layer{stage}_downsample")(fused))
        rows = fused.flatten(1, 2)
        return self.seg_1(torch.cat([rows.mean(2), (rows.var(2) + _VARIANCE_FLOOR).sqrt()], 1))


def _fusion_name(stage: int) -> str:
    return "fuse_mode" + "1234"[: stage + 1]


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)


class _Fusion(nn.Module):
    """A sum of two maps, in which attention moves weight from one to the other."""

    def __init__(self, size: int) -> None:
        super().__init__()
        narrowing = nn.Conv2d(2 * size, size // 4, 1), nn.BatchNorm2d(size // 4)
        widening = nn.Conv2d(size // 4, size, 1), nn.BatchNorm2d(size)
        self.local_att = nn.Sequential(*narrowing, nn.SiLU(), *widening)

    def forward(self, first: Tensor, second: Tensor) -> Any:
        shift = self.local_att(torch.cat([first, second], 1)).tanh()
        return first + second + shift * (first - second)


class _Block(nn.Module):
    """Each group of channels also takes the last one's output, added or through a fusion."""

    def __init__(
        self, inputs: int, outputs: int, stride: int, width: int, groups: int, fuses: bool
    ) -> None:
        super().__init__()
        inner = width * groups
        self.conv1, self.bn1 = _convolution(inputs, inner, 1, stride), nn.BatchNorm2d(inner)
        self.convs = nn.ModuleList(_convolution(width, width, 3) for _ in range(groups))
        self.bns = nn.ModuleList(nn.BatchNorm2d(width) for _ in range(groups))
        self.fuse_models = nn.ModuleList(_Fusion(width) for _ in range(groups - 1) if fuses)
        self.conv3, self.bn3 = _convolution(inner, outputs, 1), nn.BatchNorm2d(outputs)
        self.shortcut = nn.Sequential()
        if inputs != outputs:
            self.shortcut.extend(
                [_convolution(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)]
            )

    def forward(self, maps: Tensor) -> Any:
        groups = self.bn1(self.conv1(maps)).clamp(0, _CEILING).chunk(len(self.convs), 1)
        done: list[Tensor] = []
        for at, group in enumerate(groups):
            if at:
                join = self.fuse_models[at - 1] if self.fuse_models else torch.add
                group = join(done[-1], group)
            done.append(self.bns[at](self.convs[at](group)).clamp(0, _CEILING))
        return (self.bn3(self.conv3(torch.cat(done, 1))) + self.shortcut(maps)).clamp(0, _CEILING)
