"""The settings in a preset, or in a user's TOML file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalstore.analytics.parsers import Parser
from evalstore.analytics.settings import unknown_setting
from evalstore.caps import telling_of_caps
from evalstore.errors import EvalstoreError
from evalstore.schema import limits

PRESETS = Path(__file__).with_name("presets")


def presets() -> list[str]:
    return sorted(file.stem for file in PRESETS.glob("*.toml"))


def read(protocol: str, parsers: Mapping[str, Parser]) -> dict[str, Any]:
    path = PRESETS / f"{protocol}.toml" if protocol in presets() else Path(protocol)
    if not path.is_file():
        raise EvalstoreError(
            f"{protocol} is neither a protocol file nor a preset ({', '.join(presets())})."
        )
    try:
        limits.admit(path, limits.PROTOCOL_BYTES)
        with telling_of_caps(path):
            settings = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise EvalstoreError(f"{path} cannot be read as UTF-8 TOML: {error}") from error
    base = settings.pop("extends", None)
    if base is not None and base not in presets():
        raise EvalstoreError(f"{path}: extends must name a preset ({', '.join(presets())}).")
    own = _checked(settings, path, parsers)
    # Its files lie beside it, wherever the command is run.
    own |= {key: str(path.parent / own[key]) for key in ("gallery", "probe_list") if key in own}
    if "results" in own:
        own["systems"] = tuple(str(path.parent / file) for file in own.pop("results"))
    return (read(base, parsers) if base else {}) | {"name": path.stem} | own


def _checked(
    settings: Mapping[str, object], path: Path, parsers: Mapping[str, Parser]
) -> dict[str, Any]:
    checked = {}
    for key, value in settings.items():
        if key not in parsers:
            raise unknown_setting(f"{path}: there is no setting", key, list(parsers))
        try:
            checked[key] = parsers[key].parse(value)
        except (ValueError, EvalstoreError) as error:
            raise EvalstoreError(f"{path}: {key} = {value!r}: {error}") from error
    return checked
