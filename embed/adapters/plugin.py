"""The user's own code: a ``Plugin``, or a function that takes the device and returns one."""

import os
import runpy
from importlib import import_module
from inspect import signature
from numbers import Integral
from pathlib import Path
from typing import Any

from evalstore.embed.encoder import RATES, Encoder, Plugin
from evalstore.embed.hardware import check_device, gpus, hardware_name
from evalstore.embed.spec import Spec


def load(spec: Spec, device: str | None) -> Encoder:
    plugin = spec.plugin or _import(spec, device)
    running = _of_function(spec, plugin) if plugin.module is None else _of_module(spec, plugin)
    if device and device != (used := running["device"]):
        if used != "cpu" or device not in gpus():
            raise spec.error(
                f"it runs on {used}, not {device}. Leave out --device, or move the model."
            )
        running["why_no_gpu"] = f"A plug-in chooses its own device, and it did not take {device}."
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
        **running,
        frontend={"plugin version": "" if plugin.version is None else str(plugin.version)},
        rate=int(plugin.rate),
        files=files,
        declared={
            "kind": "untrained" if plugin.untrained else "trained",
            "licence": plugin.licence,
            "training_data": None if trained_on is None else _listed(trained_on),
        },
    )


def _of_function(spec: Spec, plugin: Plugin) -> dict[str, Any]:
    if plugin.embed is None or plugin.version is None:
        raise spec.error("its Plugin needs a torch module, or else both embed and version.")
    device = check_device(plugin.device) or "cpu"
    return {
        "embed": plugin.embed,
        "runtime": "python",
        "hardware": hardware_name(device),
        "device": device,
        "n_parameters": plugin.n_parameters,
    }


def _of_module(spec: Spec, plugin: Plugin) -> dict[str, Any]:
    from evalstore.embed.adapters.live import Live

    live = Live(spec, plugin.module, plugin.embed)
    return {
        "embed": live.embed,
        "runtime": "torch",
        "hardware": live.placement.hardware,
        "device": str(live.placement.device),
        "n_parameters": plugin.n_parameters or live.n_parameters,
        "live_sha256": live.sha256,
    }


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
