"""Exporting a torch network to ONNX, for one unpadded window of any length."""

import copy
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeGuard

import torch

from evalstore.embed.encoder import Floats

Step = Callable[[torch.Tensor], torch.Tensor]
# With more channels and no AVX-512, OpenVINO's pointwise convolution runs at half speed on half of
# all lengths. Its matrix product has no such lengths, but costs a transposition of about a tenth.
_WIDE = 1024


@dataclass(frozen=True)
class Stages:
    """A model in two parts. ``features`` is the toolkit's front end, with frames on ``time_axis``.

    ``network`` gives a copy of the rest, and the call from one window's features to its vector.
    """

    features: Step
    time_axis: int
    network: Callable[[], tuple[torch.nn.Module, Step]]


def copy_sharing_weights(network: torch.nn.Module) -> Any:
    """Its layers can be changed for the export while the original stays as it is."""
    weights = (*network.parameters(), *network.buffers())
    return copy.deepcopy(network, {id(each): each for each in weights})


def export(stages: Stages, window: Floats) -> bytes:
    """The graph, traced on a batch of one window."""
    network, forward = stages.network()
    for layer in network.modules():
        if _is_wide_and_pointwise(layer):
            layer.forward = _pointwise(layer.weight, layer.bias)  # type: ignore[method-assign]
    holder, graph = torch.nn.ModuleList([network]).eval(), io.BytesIO()
    holder.forward = forward
    # Tracing warns of whatever it might have fixed. The parity check shows whether it has.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            holder,
            (stages.features(torch.from_numpy(window)),),
            graph,  # type: ignore[arg-type]
            input_names=["features"],
            dynamic_axes={"features": {stages.time_axis: "frames"}},
            opset_version=17,
            do_constant_folding=False,  # OpenVINO folds them sooner.
            dynamo=False,
        )
    return graph.getvalue()


def attentive_pooling(first: torch.nn.Conv1d, rest: Step, floor: float) -> Callable[..., Any]:
    """The pooling of ECAPA and TitaNet (Desplanques et al., 2020), for less arithmetic.

    The toolkits give ``first`` the window's mean and deviation again beside every frame. It is
    linear, so their share can be computed once. ``rest`` turns its output into attention scores.
    """
    own, shared = first.weight.tensor_split([first.in_channels // 3], dim=1)
    of_frames, of_context = _pointwise(own, None), _pointwise(shared, first.bias)

    def moments(frames: torch.Tensor, average: Step) -> torch.Tensor:
        mean = average(frames)
        return torch.cat([mean, average((frames - mean).square()).clamp(floor).sqrt()], dim=1)

    def pool(frames: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
        context = moments(frames, lambda values: values.mean(2, keepdim=True))
        weights = rest(of_frames(frames) + of_context(context)).softmax(2)
        return moments(frames, lambda values: (weights * values).sum(2, keepdim=True))

    return pool


def _is_wide_and_pointwise(layer: torch.nn.Module) -> TypeGuard[torch.nn.Conv1d]:
    return (
        isinstance(layer, torch.nn.Conv1d)
        and (layer.kernel_size, layer.stride, layer.padding, layer.groups) == ((1,), (1,), (0,), 1)
        and max(layer.in_channels, layer.out_channels) > _WIDE
    )


def _has_avx512() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


def _pointwise(weight: torch.Tensor, bias: torch.Tensor | None) -> Callable[..., torch.Tensor]:
    """A convolution over single frames, in the form that is quicker on this processor."""
    if _has_avx512():
        return partial(torch.nn.functional.conv1d, weight=weight.detach().contiguous(), bias=bias)
    matrix = weight.detach().flatten(1).T.contiguous()

    def convolve(frames: torch.Tensor) -> torch.Tensor:
        product = frames.transpose(1, 2) @ matrix
        return (product if bias is None else product + bias).transpose(1, 2)

    return convolve
