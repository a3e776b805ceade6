"""Conditions as users type them: ``KIND[:LEVEL][,option=value...]``."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.options import SEED

CLEAN = "clean"


@dataclass(frozen=True)
class _Range:
    what: str
    low: float
    high: float
    unit: str = ""
    whole: bool = False


_DECIBELS = _Range("a ratio in dB", -30, 60, "db")
# MPEG-2 layer III has no other rates, and LAME would silently take the nearest.
_MP3_KBPS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_LEVELS = {
    "noise": _DECIBELS,
    "babble": _DECIBELS,
    "overlap": _DECIBELS,
    "reverb": _Range("a reverberation time in seconds", 0.05, 4, "s"),
    "opus": _Range("a bit rate in kbit/s", 6, 128, "k", whole=True),
    "mp3": _Range("a bit rate in kbit/s", 8, 160, "k", whole=True),
}
_EXAMPLES = "noise:10, babble:10, overlap:5, reverb:0.6, telephone, opus:12, mp3:32"

_Settings = dict[str, float | str]
_COMMON: _Settings = {"enroll": "no", "seed": SEED}
_DEFAULTS: dict[str, _Settings] = {
    "noise": {"color": "white"},
    "babble": {"talkers": 6},
    "overlap": {"share": 1},
    "reverb": {"direct": 0},
    "telephone": {"law": "mu"},
    "opus": {},
    "mp3": {},
}
_TAKE_A_FOLDER = ("noise", "babble", "overlap", "reverb")
_VALUES: dict[str, _Range | tuple[str, ...]] = {
    "color": ("white", "pink"),
    "law": ("mu", "a"),
    "enroll": ("no", "yes"),
    "talkers": _Range("a count", 2, 50, whole=True),
    "share": _Range("a share of the window", 0.05, 1),
    "direct": _DECIBELS,
    "seed": _Range("a whole number", 0, 2**31, whole=True),
}


@dataclass(frozen=True)
class Recipe:
    """``settings`` has the level and every option, with the defaults filled in."""

    name: str
    kind: str
    settings: Mapping[str, float | str]
    folder: Path | None

    def number(self, key: str) -> float:
        return float(self.settings[key])

    @property
    def needs_speakers(self) -> bool:
        return self.kind in ("babble", "overlap")

    def error(self, problem: str) -> EvalstoreError:
        return EvalstoreError(f"Condition {self.name}: {problem}")


def parse_all(texts: str | Iterable[str]) -> list[Recipe]:
    recipes: dict[str, Recipe] = {}
    for text in [texts] if isinstance(texts, str) else texts:
        if str(text).strip().lower() != CLEAN:
            recipe = parse(str(text))
            if recipes.setdefault(recipe.name, recipe) != recipe:
                raise recipe.error("two conditions have this name. Add ,name=NAME to one.")
    return list(recipes.values())


def parse(text: str) -> Recipe:
    """Every spelling of one condition gets one name, which holds no more of a path than its end."""
    head, *pairs = re.split(r",\s*(?=\w+=)", text.strip())
    kind, _, level = (part.strip() for part in head.lower().partition(":"))
    options = dict(pair.split("=", 1) for pair in pairs)

    def error(problem: str) -> EvalstoreError:
        return EvalstoreError(f"--condition {text}: {problem}")

    if kind not in _DEFAULTS:
        raise error(f"there is no such kind. Give each its own --condition, such as {_EXAMPLES}.")
    if len(options) < len(pairs) or not all(value.strip() for value in options.values()):
        raise error("an option is empty or set twice. Give each one value.")
    own_name, folder = options.pop("name", "").strip(), None
    if own_name.lower() == CLEAN:
        raise error("that name stands for the audio as it is. Choose another.")
    if kind in _TAKE_A_FOLDER and "from" in options:
        folder = Path(options.pop("from")).expanduser().resolve()
    # A folder's recordings take the place of what would be generated.
    defaults = _COMMON | ({} if folder and kind in ("noise", "reverb") else _DEFAULTS[kind])
    for key in options.keys() - defaults.keys():
        known = [*defaults, "name", *(["from"] if kind in _TAKE_A_FOLDER else [])]
        raise error(f"it takes no option {key!r}, only: {', '.join(sorted(known))}.")

    settings = dict(defaults)
    try:
        settings |= {key: _value(key, value, _VALUES[key]) for key, value in options.items()}
        if kind in _LEVELS and not (kind == "reverb" and folder):
            settings["level"] = _value(f"what follows {kind}:", level, _LEVELS[kind])
        elif level:
            raise ValueError(f"it takes no level. Leave out :{level}")
        if kind == "mp3" and settings["level"] not in _MP3_KBPS:
            raise ValueError(f"MP3's bit rates are {', '.join(map(str, _MP3_KBPS))}")
    except ValueError as fault:
        raise error(f"{fault}.") from None
    parts = [f"{kind}:{settings['level']}" if "level" in settings else kind]
    parts += [f"from={folder.name}"] if folder else []
    parts += [f"{key}={settings[key]}" for key in defaults if settings[key] != defaults[key]]
    return Recipe(own_name or ",".join(parts), kind, settings, folder)


def _value(key: str, text: str, allowed: _Range | tuple[str, ...]) -> float | str:
    text = text.strip().lower()
    if isinstance(allowed, tuple):
        if text not in allowed:
            raise ValueError(f"{key} must be {' or '.join(allowed)}")
        return text
    try:
        number = float(text.removesuffix(allowed.unit))
    except ValueError:
        number = math.nan
    if not allowed.low <= number <= allowed.high or (allowed.whole and not number.is_integer()):
        raise ValueError(f"{key} must be {allowed.what} from {allowed.low} to {allowed.high}")
    return int(number) if number.is_integer() else number
