"""The toolkits that evalstore can load from, and the models that it knows by name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from importlib.util import find_spec

from evalstore.packages import Needs


@dataclass(frozen=True)
class Toolkit:
    """A checkpoint format.

    ``checkpoints`` are the names that they have in a training's folder. Where a checkpoint is
    itself a folder, ``folder_holds`` says how to tell one.
    """

    adapter: str
    needs: Needs
    options: tuple[str, ...] = ()
    checkpoints: tuple[str, ...] = ()
    folder_holds: tuple[str, ...] = ()

    @property
    def half_precisions(self) -> tuple[str, ...]:
        if "torch" in self.needs.packages:
            return "bf16", "fp16"
        return ("bf16",) if self.adapter == "onnx" else ()


@dataclass(frozen=True)
class Published:
    """A published model. Its licence and training data are as its makers state them."""

    toolkit: str
    source: str
    licence: str
    training_data: tuple[str, ...]
    options: Mapping[str, str] = field(default_factory=dict)
    kind: str = "trained"


_KALDI = {"kaldi_native_fbank": "kaldi-native-fbank"}
_TORCH = {"torch": "torch"}
_TORCHAUDIO = _TORCH | {"torchaudio": "torchaudio"}
_REDIMNET = Needs(_TORCHAUDIO, "redimnet")
_TRANSFORMERS = Needs(_TORCH | {"transformers": "transformers"}, "transformers")
_HUB_FILE = ("revision", "file")

TOOLKITS = {
    "builtin": Toolkit("baselines", Needs(_KALDI)),
    "onnx": Toolkit(
        "onnx",
        Needs({"onnxruntime": "onnxruntime", "onnx": "onnx"}),
        (*_HUB_FILE, "window", "scale", "mels", "cmn", "rate", "output"),
        ("*.onnx",),
    ),
    "resemblyzer": Toolkit("ge2e", Needs(_TORCH | _KALDI, "ge2e"), _HUB_FILE, ("*.pt",)),
    "nemo": Toolkit(
        "nemo", Needs(_TORCH | {"nemo": "nemo-toolkit"}, "nemo"), _HUB_FILE, ("*.nemo",)
    ),
    "speechbrain": Toolkit(
        "speechbrain",
        Needs(_TORCHAUDIO | {"speechbrain": "speechbrain"}, "speechbrain"),
        ("revision", "hparams"),
        ("CKPT*",),
        ("hyperparams.yaml", "*.ckpt"),
    ),
    "redimnet": Toolkit("redimnet", _REDIMNET, (*_HUB_FILE, "code"), ("*.pt",)),
    "redimnet2": Toolkit("redimnet", _REDIMNET, (*_HUB_FILE, "code"), ("*.pt",)),
    "transformers": Toolkit(
        "transformers",
        _TRANSFORMERS,
        ("revision", "layer", "pooling"),
        ("checkpoint-*",),
        ("config.json",),
    ),
    "w2v-bert-sv": Toolkit("w2v_bert_sv", _TRANSFORMERS, (*_HUB_FILE, "encoder"), ("*.pth",)),
    "3dspeaker": Toolkit("three_d_speaker", Needs(_TORCH, "3dspeaker"), _HUB_FILE, ("CKPT*",)),
    "python": Toolkit("plugin", Needs({}), ("checkpoint",), ("*.ckpt", "*.pt", "*.pth")),
}

_VOXCELEB = ("VoxCeleb1", "VoxCeleb2")
_VOXBLINK = ("VoxCeleb2", "VoxBlink2")
_NON_COMMERCIAL = "trained on VoxBlink2, which is non-commercial"
_MODELSCOPE = "https://modelscope.cn/api/v1"

PUBLISHED = {
    "titanet": Published(
        "nemo",
        "nvidia/speakerverification_en_titanet_large",
        "CC-BY-4.0",
        (*_VOXCELEB, "Fisher", "Switchboard", "LibriSpeech", "NIST SRE"),
        {"file": "speakerverification_en_titanet_large.nemo"},
    ),
    "ecapa": Published("speechbrain", "speechbrain/spkrec-ecapa-voxceleb", "Apache-2.0", _VOXCELEB),
    "xvector": Published(
        "speechbrain", "speechbrain/spkrec-xvect-voxceleb", "Apache-2.0", _VOXCELEB
    ),
    "wespeaker": Published(
        "onnx",
        "Wespeaker/wespeaker-voxceleb-resnet34-LM",
        "CC-BY-4.0",
        ("VoxCeleb2",),
        {"file": "voxceleb_resnet34_LM.onnx"},
    ),
    "wespeaker-simam100": Published(
        "onnx",
        f"{_MODELSCOPE}/datasets/wenet/wespeaker_pretrained_models/oss/tree"
        "#voxblink2_samresnet100_ft.onnx",
        f"CC-BY-NC-SA-4.0; {_NON_COMMERCIAL}",
        _VOXBLINK,
    ),
    "3dspeaker-campplus": Published(
        "3dspeaker",
        f"{_MODELSCOPE}/models/iic/speech_campplus_sv_en_voxceleb_16k/repo"
        "?Revision=v1.0.2&FilePath=campplus_voxceleb.bin",
        "Apache-2.0",
        ("VoxCeleb2",),
    ),
    "3dspeaker-eres2net": Published(
        "3dspeaker",
        f"{_MODELSCOPE}/models/iic/speech_eres2net_sv_en_voxceleb_16k/repo"
        "?Revision=v1.0.2&FilePath=pretrained_eres2net.ckpt",
        "Apache-2.0",
        ("VoxCeleb2",),
    ),
    "redimnet": Published(
        "redimnet",
        "https://github.com/IDRnD/ReDimNet/releases/download/latest/b6-vox2-ft_lm.pt",
        "MIT",
        ("VoxCeleb2",),
    ),
    "redimnet2": Published(
        "redimnet2",
        "https://github.com/PalabraAI/redimnet2/releases/download/v1.0.0/b6-vox2-lm.pt",
        "MIT",
        ("VoxCeleb2",),
    ),
    "redimnet2-vb2": Published(
        "redimnet2",
        "https://github.com/PalabraAI/redimnet2/releases/download/v1.0.0/b6-vb2+vox2_v0-lm.pt",
        f"MIT, but {_NON_COMMERCIAL}",
        _VOXBLINK,
    ),
    "w2v-bert-sv": Published(
        "w2v-bert-sv",
        "zl389/w2v-bert-2.0_SV",
        f"not stated; its code is CC-BY-NC-SA-4.0; {_NON_COMMERCIAL}",
        _VOXBLINK,
        {"file": "model_lmft_0.14.pth"},
    ),
    "wavlm-sv": Published(
        "transformers",
        "microsoft/wavlm-base-plus-sv",
        "CC-BY-SA-3.0",
        ("VoxCeleb1", "Libri-Light", "GigaSpeech", "VoxPopuli"),
    ),
    "ge2e": Published("resemblyzer", "Resemblyzer", "Apache-2.0", (*_VOXCELEB, "LibriSpeech")),
    "mfcc": Published("builtin", "mfcc", "no weights", (), kind="baseline"),
    "ltas": Published("builtin", "ltas", "no weights", (), kind="baseline"),
}


def plugins() -> dict[str, str]:
    """The models that installed packages offer, as name and ``module:function``."""
    offered = entry_points(group="evalstore.models")
    return {point.name: point.value for point in offered if point.name not in PUBLISHED}


def install_command(toolkit: str, source: str) -> str | None:
    """What must be run before a model can load, or None where all is there."""
    commands = [TOOLKITS[toolkit].needs.install_command()]
    # Only its weights file is read, and one of its dependencies would need a C compiler.
    if source == PUBLISHED["ge2e"].source and not find_spec("resemblyzer"):
        commands.append("pip install --no-deps Resemblyzer")
    return " && ".join(filter(None, commands)) or None
