"""A SpeechBrain speaker model, such as ECAPA-TDNN or x-vector: hyperparams.yaml and its weights."""

import pydoc
from pathlib import Path
from typing import Any

import torch
import yaml  # type: ignore[import-untyped, unused-ignore]
from hyperpyyaml import load_hyperpyyaml  # type: ignore[import-untyped]
from speechbrain.inference.classifiers import EncoderClassifier
from speechbrain.lobes.models.ECAPA_TDNN import AttentiveStatisticsPooling
from speechbrain.nnet.pooling import StatisticsPooling
from speechbrain.utils.checkpoints import hook_on_loading_state_dict_checkpoint
from speechbrain.utils.parameter_transfer import Pretrainer

from evalstore.embed.adapters.exporting import Stages, Step, attentive_pooling, copy_sharing_weights
from evalstore.embed.adapters.torch_runtime import Placement
from evalstore.embed.adapters.torch_weights import load_strictly, read_checkpoint
from evalstore.embed.encoder import RATE, Encoder, Floats
from evalstore.embed.sources import Found, find_folder
from evalstore.embed.spec import Spec

_SETTINGS = "hyperparams.yaml"
_MODULES = ("compute_features", "mean_var_norm", "embedding_model")
_LIBRARIES = ("speechbrain.", "torch.nn.")


def load(spec: Spec, device: str | None) -> Encoder:
    placement = Placement.choose(spec, device)
    found, recipe = _find(spec)
    text = recipe.read_text("utf-8")
    if spec.on_hub and not spec.published:
        refuse_foreign_code(spec, text)
    # A fine-tuned copy usually still names the hub's folder here, and so the published weights.
    here = {"pretrained_path": str(found.path)}
    settings = load_hyperpyyaml(text, here, overrides_must_match=False)
    if absent := [name for name in _MODULES if name not in settings.get("modules", {})]:
        raise spec.error(
            f"{recipe} lists no {absent[0]} under modules. Use an inference file like that of "
            "speechbrain/spkrec-ecapa-voxceleb, not the training recipe's."
        )
    modules = torch.nn.ModuleDict({name: settings["modules"][name] for name in _MODULES})
    files = _load_weights(spec, modules, settings["pretrainer"], found.path)
    for module in modules.modules():
        if isinstance(module, StatisticsPooling):
            _make_noise_constant(module)
    model = EncoderClassifier(dict(modules), settings, run_opts={"device": str(placement.device)})

    def forward(windows: Floats) -> torch.Tensor:
        vectors: torch.Tensor = model.encode_batch(placement.tensor(windows))
        return vectors.flatten(1)

    def features(audio: torch.Tensor) -> Any:
        return modules["mean_var_norm"](modules["compute_features"](audio), torch.ones(len(audio)))

    stft = getattr(modules["compute_features"], "compute_STFT", None)
    return placement.encoder(
        modules,
        forward,
        frontend={"features": _SETTINGS},
        files=[recipe, *files],
        revision=found.revision,
        rate=int(getattr(stft, "sample_rate", settings.get("sample_rate", RATE))),
        stages=Stages(features, 1, lambda: _unmasked(modules["embedding_model"])),
    )


def _find(spec: Spec) -> tuple[Found, Path]:
    """The folder of weights and the settings, which a trainer's CKPT folder does not hold."""
    source = Path(spec.source)
    if not spec.option("hparams") and not (source / "CKPT.yaml").is_file():
        found = find_folder(spec, [[_SETTINGS, "*.ckpt"]])
        return found, found.path / _SETTINGS
    places = [source / _SETTINGS, source.parent / _SETTINGS]
    if spec.option("hparams"):
        places = [Path(spec.option("hparams"))]
    if not (recipe := next(filter(Path.is_file, places), None)):
        raise spec.error(
            f"{places[-1]} does not exist. Name the inference settings that fit these weights "
            "with ,hparams=FILE."
        )
    return find_folder(spec, [["*.ckpt"]]), recipe


def _unmasked(network: torch.nn.Module) -> tuple[torch.nn.Module, Step]:
    """Without lengths, the layers take it that nothing is padded."""
    copy = copy_sharing_weights(network)
    for layer in copy.modules():
        if isinstance(layer, AttentiveStatisticsPooling) and layer.global_context:
            first = layer.tdnn
            rest = torch.nn.Sequential(first.activation, first.norm, layer.tanh, layer.conv)
            layer.forward = attentive_pooling(first.conv.conv, rest, layer.eps)
    return copy, lambda frames: copy(frames, None).flatten(1)


def refuse_foreign_code(spec: Spec, text: str) -> None:
    """The format can call any function. From a hub it may only build the libraries' layers."""
    for tag in filter(None, (getattr(event, "tag", None) for event in yaml.parse(text))):
        verb, _, target = tag.partition(":")
        if verb in ("!ref", "!copy", "!tuple"):
            continue
        ours = verb in ("!new", "!name") and target.startswith(_LIBRARIES)
        made = pydoc.locate(target) if ours else None
        if not (isinstance(made, type) and made.__module__.startswith(_LIBRARIES)):
            raise spec.error(
                f"its {_SETTINGS} would run {tag}. If you trust it, download {spec.source} and "
                f"name the folder: {spec.name}=speechbrain:/path/to/copy."
            )


def _load_weights(spec: Spec, modules: torch.nn.Module, listed: Any, folder: Path) -> list[Path]:
    """Load what the vectors need, strictly and from this folder. SpeechBrain would do neither."""
    needed = set(modules.modules())
    parts = {
        name: part
        for name, part in listed.loadables.items()
        if isinstance(part, torch.nn.Module)
        and listed.is_loadable(name)
        and needed.intersection(part.modules())
    }
    loaded = {id(weight) for part in parts.values() for weight in part.parameters()}
    if any(id(weight) not in loaded for weight in modules.parameters()):
        raise spec.error(f"{_SETTINGS} leaves weights unloaded. List them under pretrainer.")
    files = {}
    for name in parts:
        path = Path(listed.paths.get(name, f"{name}.ckpt"))
        files[name] = path if path.is_relative_to(folder) else folder / path.name
        if not files[name].is_file():
            raise spec.error(f"{files[name]} does not exist. Put it beside {_SETTINGS}.")

    def strictly(part: torch.nn.Module, file: str) -> None:
        state = read_checkpoint(spec, Path(file))
        load_strictly(spec, part, hook_on_loading_state_dict_checkpoint(state))

    # A normaliser has no state dictionary, and keeps its statistics in a format of its own.
    hooks = {name: strictly for name, part in parts.items() if part.state_dict()}
    paths = {name: str(file) for name, file in files.items()}
    pretrainer = Pretrainer(loadables=parts, paths=paths, custom_hooks=hooks)
    pretrainer.collect_files()
    pretrainer.load_collected()
    return list(files.values())


def _make_noise_constant(pooling: Any) -> None:
    """x-vector's pooling adds noise of 1 to 9 eps even in eval mode. Add its mean instead."""
    pooling._get_gauss_noise = lambda shape, device: torch.full(
        shape, 5 * pooling.eps, device=device
    )
