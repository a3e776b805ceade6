"""The user's own code: a ``Plugin``, or a function that takes the device and returns one."""

import os
import runpy
from importlib import import_module
from inspect import signature
from numbers import Integral
from pathlib import Path
from typing import Any

from evalstore.embed.encoder import RATES, Encoder, Plugin
from evalstore.embed.hardware import check_device, hardware_name
from evalstore.embed.spec import Spec


def load(spec: Spec, device: str | None) -> Encoder:
    plugin = spec.plugin or _import(spec, device)
    used = check_device(plugin.device) or "cpu"
    if device and device != used:
        raise spec.error(f"it runs on {used}, not {device}. Leave out --device, or move the model.")
    if not isinstance(plugin.rate, Integral) or plugin.rate not in RATES:
        raise spec.error(f"its rate is {plugin.rate!r}. Give a whole number of hertz, like 16000.")
    files = list(
        dict.fromkeys(
            [*_checkpoint_files(spec), *(Path(file).absolute() for file in _listed(plugin.weights))]
        )
    )
    for file in files:
        if not file.is_file():
            raise spec.error(f"{file} is no file. List each file of its weights in Plugin.weights.")
    trained_on = plugin.training_data
    return Encoder(
        embed=plugin.embed,
        frontend={"plugin version": str(plugin.version)},
        runtime="python",
        hardware=hardware_name(used),
        device=used,
        rate=int(plugin.rate),
        files=files,
        n_parameters=plugin.n_parameters,
        declared={
            "kind": "untrained" if plugin.untrained else "trained",
            "licence": plugin.licence,
            "training_data": None if trained_on is None else _listed(trained_on),
        },
    )


def _checkpoint_files(spec: Spec) -> list[Path]:
    if not spec.checkpoint:
        return []
    path = Path(spec.checkpoint)
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def _listed(given: Any) -> list[Any]:
    """One name is a list of one, not of its letters."""
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _takes(function: Any, arguments: tuple[object, ...]) -> bool:
    try:
        signature(function).bind(*arguments)
    except TypeError:
        return False
    return True


def _import(spec: Spec, device: str | None) -> Plugin:
    module, _, name = spec.source.rpartition(":")
    if not module:
        raise spec.error("write its source as module:function or file.py:function.")
    names = runpy.run_path(module) if module.endswith(".py") else vars(import_module(module))
    if name not in names:
        raise spec.error(f"{module} defines no {name!r}. Name the function that makes the Plugin.")
    if spec.checkpoint and not Path(spec.checkpoint).exists():
        raise spec.error(f"{spec.checkpoint} does not exist. Say where it is with ,checkpoint=.")
    arguments = (device, spec.checkpoint) if spec.checkpoint else (device,)
    if spec.checkpoint and not _takes(names[name], arguments):
        raise spec.error(f"{name} takes no checkpoint. Define it as {name}(device, checkpoint).")
    plugin = names[name](*arguments) if callable(names[name]) else names[name]
    if not isinstance(plugin, Plugin):
        raise spec.error(
            f"{spec.source} gives a {type(plugin).__name__}. Return an evalstore.embed.Plugin."
        )
    return plugin
