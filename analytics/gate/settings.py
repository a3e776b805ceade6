"""The settings of a gate. Those that say what to evaluate are passed on to a kind of run."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from evalstore.analytics.kinds import settings_of
from evalstore.analytics.parsers import NAMES, TEXT, Parser, one_of
from evalstore.analytics.settings import REQUIRED, Prepared, Settings, setting
from evalstore.errors import EvalstoreError
from evalstore.options import comma_parts, flag, parse_rate
from evalstore.schema.connections import Connection

# Each metric, and the kind of run that measures it. The first of a kind is its default.
METRICS = {
    "mean_dir": "open-set",
    "dir": "open-set",
    "eer": "verification",
    "min_dcf": "verification",
    "der": "diarization",
}
# The options of each kind that a gate takes.
PASSED_ON = {
    "open-set": ("corpus", "where", "seconds", "enroll", "far", "gallery_size", "backend", "train"),
    "verification": ("trials", "corpus", "p_target", "far", "backend", "train"),
    "diarization": ("reference", "uem", "collar", "skip_overlap"),
}
_DIR_MARGIN = 0.01


@dataclass(frozen=True, kw_only=True)
class Gate(Settings):
    kind: ClassVar[str] = "gate"

    candidate: str = setting(REQUIRED, TEXT, "The new model.")
    against: str = setting(REQUIRED, TEXT, "The model in use.")
    metric: str = setting("mean_dir", one_of(*METRICS), "The figure that must be no worse.")
    margin: float = setting(_DIR_MARGIN, Parser(float), "How much worse it may be.")
    groups: tuple[str, ...] = setting((), NAMES, "Groups that must pass too.", name="group")
    conditions: tuple[str, ...] = setting((), NAMES, "Conditions that must.", name="condition")
    # The options to pass on. In a stored run, every setting of that kind of run.
    measured: Mapping[str, object] | None = setting(None, TEXT)

    @classmethod
    def from_options(cls, options: Mapping[str, object]) -> Self:
        given = {name: value for name, value in options.items() if value not in (None, (), [])}
        passed = {name: given.pop(name) for name in [*given] if name in passed_on()}
        margin = given.pop("margin", None)
        implied = "eer" if "trials" in passed else "der" if "reference" in passed else "mean_dir"
        asked = super().from_options({"metric": implied} | given)
        kind = METRICS[asked.metric]
        unusable = [name for name in passed if name not in PASSED_ON[kind]]
        unusable += ["group"] * bool(asked.groups and kind == "diarization")
        unusable += ["condition"] * bool(asked.conditions and kind != "open-set")
        if unusable:
            raise EvalstoreError(
                f"{flag(unusable[0])} does not go with --metric {asked.metric}. Leave one out."
            )
        if asked.candidate == asked.against:
            raise EvalstoreError(f"{asked.candidate} is on both sides. Name two models.")
        return replace(asked, margin=_margin(margin, asked.metric), measured=passed)

    def settings_to_measure(self, **more: object) -> Settings:
        options = dict(self.measured or {}) | more
        for name in ("seconds", "enroll", "far", "p_target", "backend"):
            given = options.get(name)
            several = comma_parts(given) if isinstance(given, str) else given
            if isinstance(several, list | tuple) and len(several) > 1:
                raise EvalstoreError(f"A gate takes one {flag(name)}. Run it once for each.")
        if METRICS[self.metric] == "verification":
            options["backends"] = options.pop("backend", None)
        return settings_of(METRICS[self.metric]).from_options(options)

    def prepare(self, con: Connection) -> Prepared:
        from evalstore.analytics.gate.run import prepare

        return prepare(con, self)

    def wanted_groups(self) -> list[tuple[str, str | None]]:
        """Each label, with the one value of it that must pass, or None for all."""
        parts = (group.partition("=") for group in self.groups)
        return [
            (label.strip().lower(), value.strip() if sign else None) for label, sign, value in parts
        ]


def passed_on() -> list[str]:
    return list(dict.fromkeys(name for names in PASSED_ON.values() for name in names))


def _margin(value: object, metric: str) -> float:
    """A point of DIR is little, and a point of EER is much, so only DIR has a default."""
    if value is None and METRICS[metric] == "open-set":
        return _DIR_MARGIN
    if value is None:
        example = {"eer": "0.5%", "min_dcf": "0.02", "der": "5%"}[metric]
        raise EvalstoreError(f"Say how much worse {metric} may be, as in --margin {example}.")
    text = str(value).strip()
    if re.fullmatch(r"0*\.?0+ *%?", text):
        return 0.0
    margin = parse_rate(value, "margin")
    # Whoever types 0.5 means half a point. Fifty points would pass anything.
    if metric != "min_dcf" and margin >= 0.1 and not text.endswith("%"):
        raise EvalstoreError(
            f"--margin {text} could be {text}% or {100 * margin:g}%. Write the one you mean."
        )
    return margin
