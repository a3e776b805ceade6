"""ReDimNet and ReDimNet2: the makers' code through torch.hub, and a checkpoint in their format.

Their hub entry points take only the published weights, so the network class is called directly.
"""

import hashlib
import inspect
import sys
import warnings
from pathlib import Path
from typing import Any

import torch

from evalstore.embed import addresses
from evalstore.embed.adapters.torch_runtime import Placement
from evalstore.embed.adapters.torch_weights import find_checkpoint, load_strictly, read_checkpoint
from evalstore.embed.encoder import Encoder, Floats
from evalstore.embed.spec import Spec

# The repository, the commit that was checked, and the class that its hubconf.py imports.
_CODE = {
    "redimnet": ("IDRnD/ReDimNet", "c994fce84d592930697852f8aa4884ba75760b18", "ReDimNetWrap"),
    "redimnet2": (
        "PalabraAI/redimnet2",
        "ffe8f272bfaf6a41efb7814b28d94377b1613ac9",
        "ReDimNet2Wrap",
    ),
}
_COPY = "/path/to/weights.pt,code=/path/to/clone"
_hub: Any = torch.hub


def load(spec: Spec, device: str | None) -> Encoder:
    placement = Placement.choose(spec, device)
    if spec.option("code") and not Path(spec.option("code"), "hubconf.py").is_file():
        raise spec.error(
            f"{spec.option('code')} has no hubconf.py. Give code= a clone of "
            f"{_CODE[spec.toolkit][0]}."
        )
    found = find_checkpoint(spec, "*.pt", copy=_COPY)
    checkpoint = read_checkpoint(spec, found.path)
    if not {"model_config", "state_dict"} <= set(checkpoint):
        raise spec.error(
            f"{found.path} lacks model_config or state_dict. Save both, as the makers do."
        )
    # This one setting is passed to eval(), and shapes only the classifier, which is dropped.
    settings = {k: v for k, v in checkpoint["model_config"].items() if k != "head_activation"}
    network, code_hash = _build(spec, settings)
    load_strictly(spec, network, checkpoint["state_dict"])
    network.cls_head, network.return_all_outputs = None, False

    def forward(windows: Floats) -> torch.Tensor:
        vectors: torch.Tensor = network(placement.tensor(windows))
        return vectors

    return placement.encoder(
        network,
        forward,
        frontend={"features": "the network's own, on the waveform", "code_sha256": code_hash},
        files=[found.path],
        revision=found.revision or (None if spec.option("code") else _CODE[spec.toolkit][1]),
    )


def _build(spec: Spec, settings: dict[str, Any]) -> tuple[Any, str]:
    """The network, and a hash of the code that defines it."""
    repository, commit, entry = _CODE[spec.toolkit]
    path, imported = list(sys.path), set(sys.modules)
    try:
        if folder := spec.option("code"):
            network = _hub.load(folder, entry, source="local", **settings)
        else:
            # Validation would look for the commit among the heads of branches and tags.
            options = {"trust_repo": True, "skip_validation": True, "verbose": False}
            network = addresses.fetch(
                spec,
                f"github.com/{repository}",
                lambda: _hub.load(f"{repository}:{commit}", entry, **options, **settings),
                _COPY,
            )
    finally:
        sys.path[:] = path
    # Left imported, this code would stand in for that of a second clone in the same process.
    package = type(network).__module__.partition(".")[0]
    for name in set(sys.modules) - imported:
        if name.partition(".")[0] == package:
            del sys.modules[name]
    # The user can do nothing about what the makers' code calls.
    warnings.filterwarnings("ignore", "`torch.cuda.amp.autocast", FutureWarning, package)
    sources = sorted(Path(inspect.getfile(type(network).forward)).parent.rglob("*.py"))
    code = "".join(file.read_text("utf-8") for file in sources)
    return network, hashlib.sha256(code.encode()).hexdigest()
