"""A torch module that somebody else owns, such as a training loop, which must find it unchanged."""

import hashlib
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np
import torch

from evalstore.embed.adapters.torch_runtime import Placement
from evalstore.embed.encoder import Floats
from evalstore.embed.spec import Spec

_PARALLEL = (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)


class Live:
    """Runs ``forward``, or else the module itself, on the device where the weights are."""

    def __init__(self, spec: Spec, module: Any, forward: Callable[[Any], Any] | None) -> None:
        if not isinstance(module, torch.nn.Module):
            raise spec.error(f"its module is a {type(module).__name__}. Give a torch.nn.Module.")
        # A parallel wrapper would wait for the other ranks, and a compiled one compile again.
        while isinstance(module, _PARALLEL) or hasattr(module, "_orig_mod"):
            module = module.module if isinstance(module, _PARALLEL) else module._orig_mod
        self._spec, self._module, self._forward = spec, module, forward or module
        weights = list(module.parameters())
        if other := {w.dtype for w in weights if w.is_floating_point()} - {torch.float32}:
            raise spec.error(
                f"its weights are {other.pop()}. Pass copy.deepcopy(module).float() in its place."
            )
        first = next(iter([*weights, *module.buffers()]), torch.empty(0))
        on_mac = first.device.type == "mps"
        self.placement = Placement(torch.device("mps") if on_mac else first.device, "fp32")
        self.n_parameters = sum(weight.numel() for weight in weights)
        self._updates, self._calls = self._count_updates(), count()
        self.sha256 = self._hash()
        saved = module.state_dict().keys()
        self._buffers = [
            (layer, name.rpartition(".")[2])
            for prefix, layer in module.named_modules()
            for name, _ in layer.named_buffers(prefix, recurse=False)
            if name in saved
        ]

    def embed(self, windows: Floats) -> Any:
        self._require_same_weights()
        with self._evaluating(), self._own_randomness(), self.placement.computing():
            vectors = self._forward(self.placement.tensor(windows))
        if not isinstance(vectors, torch.Tensor):
            raise self._spec.error(
                f"it returns a {type(vectors).__name__}. Pick the vectors with a function, as in "
                "Plugin(module=net, embed=lambda audio: net(audio)[-1])."
            )
        return vectors.float().cpu().numpy()

    def _hash(self) -> str:
        """Of the values alone: a wrapper around a part of the module changes their names."""
        digest = hashlib.sha256()
        for value in self._module.state_dict().values():
            if isinstance(value, torch.Tensor):
                digest.update(f"{value.dtype}{tuple(value.shape)}".encode())
                digest.update(value.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
        return digest.hexdigest()

    def _count_updates(self) -> list[int]:
        return [w._version for w in self._module.parameters() if not w.is_inference()]

    def _require_same_weights(self) -> None:
        """``identify`` keeps its model loaded between calls, while training may go on."""
        if (updates := self._count_updates()) != self._updates and self._hash() != self.sha256:
            raise self._spec.error(
                "its weights have changed since it was first used, so it is another model now. "
                "Make a new Plugin, under a new name."
            )
        self._updates = updates

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Not ``eval()``, which LoRA layers override to add to their weights.

        Nor inference mode: a table that a layer made in it could not be used in training.
        """
        modes = [(layer, layer.training) for layer in self._module.modules()]
        # Some layers, such as the observers of quantisation, count in eval mode too.
        buffers = [(layer, name, layer._buffers[name]) for layer, name in self._buffers]
        try:
            with torch.no_grad():
                for layer, _ in modes:
                    layer.training = False
                for layer, name, buffer in buffers:
                    layer._buffers[name] = buffer.clone()
                yield
        finally:
            for layer, training in modes:
                layer.training = training
            for layer, name, buffer in buffers:
                layer._buffers[name] = buffer

    @contextmanager
    def _own_randomness(self) -> Iterator[None]:
        """A new seed for each call, or dither that stays on would pass for a fixed function."""
        device, seed = self.placement.device, next(self._calls)
        generators = [torch.default_generator]
        if self.placement.on_cuda:
            generators.append(torch.cuda.default_generators[device.index])
        elif device.type == "mps":
            generators.append(torch.mps._get_default_mps_generator())
        states = [each.get_state() for each in generators]
        pythons, numpys = random.getstate(), np.random.get_state()
        try:
            for each in generators:
                each.manual_seed(seed)
            random.seed(seed)
            np.random.seed(seed)
            yield
        finally:
            for each, state in zip(generators, states, strict=True):
                each.set_state(state)
            random.setstate(pythons)
            np.random.set_state(numpys)
