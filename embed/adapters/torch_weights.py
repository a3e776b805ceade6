"""Finding and reading torch checkpoints safely, and loading them strictly."""

import pickle
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch

from evalstore.embed import addresses
from evalstore.embed.adapters import torch_legacy
from evalstore.embed.sources import Found, find_file
from evalstore.embed.spec import Spec


def find_checkpoint(spec: Spec, *patterns: str, copy: str = "/path/to/copy") -> Found:
    """As ``find_file``, or from a web address into torch's cache."""
    if not addresses.is_address(spec.source):
        return find_file(spec, *patterns)
    folder = Path(torch.hub.get_dir(), "checkpoints")
    return addresses.download(spec, folder, partial(read_checkpoint, spec), copy)


def read_checkpoint(spec: Spec, file: Path) -> Any:
    """Tensors and plain data alone: unpickling anything else could run the file's own code."""
    try:
        if torch_legacy.has_format(file):
            return torch_legacy.read(file)
        return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise spec.error(
            f"{file} is no torch checkpoint, or holds objects other than tensors, which could run "
            "code. Save it again with tensors and plain data alone."
        ) from error


def load_strictly(
    spec: Spec, network: torch.nn.Module, state: Mapping[str, Any], *, assign: bool = False
) -> None:
    result = network.load_state_dict(state, strict=False, assign=assign)
    require_match(spec, result.missing_keys, result.unexpected_keys)


def require_match(spec: Spec, missing: Collection[str], unexpected: Collection[str]) -> None:
    """A layer left at its random start would give plausible vectors that mean nothing."""
    faults = [
        f"{len(keys)} {what} (such as {min(keys)})"
        for what, keys in (("missing", missing), ("unexpected", unexpected))
        if keys
    ]
    if faults:
        raise spec.error(
            f"the weights in {spec.source} do not fit its network: {' and '.join(faults)}. "
            "Use the configuration that the checkpoint was trained with."
        )
