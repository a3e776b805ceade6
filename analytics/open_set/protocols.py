"""Open-set protocols. Presets and users' TOML files are both settings of the one engine."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Self

from evalstore.analytics import backends
from evalstore.analytics.parsers import (
    FLAG,
    RESAMPLE_COUNTS,
    SEEDS,
    TEXT,
    Parser,
    number,
    one_of,
    rate,
    several,
    whole,
)
from evalstore.analytics.settings import Prepared, Settings, setting, unknown_setting
from evalstore.errors import EvalstoreError
from evalstore.etl.lengths import parse_seconds
from evalstore.options import RESAMPLES, SEED
from evalstore.schema.connections import Connection

PRESETS = Path(__file__).with_name("presets")
HELD_OUT_RULES = ("grid", "strict")
RULES = (*HELD_OUT_RULES, "same-set", "fixed")

# From the strongest evidence to the weakest.
STANDINGS = ("primary", "supporting", "directional", "anecdotal")

_NAMES = several(TEXT)
_LENGTHS = Parser(lambda value: tuple(parse_seconds(value)), is_list=True)


@dataclass(frozen=True, kw_only=True)
class Protocol(Settings):
    """Identify enrolled speakers and reject unknown ones. Prints the run's name.

    Every other option overrides the protocol's setting of that name.

    \b
    evalstore evaluate open-set --name english --where "language = 'en'"
    evalstore evaluate open-set --protocol clean --known 20 --unknown 5
    evalstore evaluate open-set --backend as-norm --train vox2
    """

    kind: ClassVar[str] = "open-set"

    # None leaves the choice to what the store holds.
    name: str = setting(
        "holdout",
        TEXT,
        "holdout, study, clean, large-gallery, pilot, or a TOML file. Default: {}.",
        name="protocol",
    )
    standing: str = setting("primary", one_of(*STANDINGS))
    corpus: tuple[str, ...] | None = setting(
        None, _NAMES, "The corpora to use. Default: all, pooled."
    )
    models: tuple[str, ...] | None = setting(None, _NAMES, "Default: all that are embedded.")
    where: str | None = setting(
        None, TEXT, """Only segments that meet it: "language = 'en'".""", metavar="SQL"
    )
    seconds: tuple[float, ...] | None = setting(
        None, _LENGTHS, "Window lengths. Default: those embedded."
    )
    enroll: tuple[int, ...] | None = setting(
        None, several(whole(1)), "Enrolment counts. Default: 1,2,4."
    )
    probes: int | None = setting(None, whole(1), "Probes per speaker. Default: those embedded.")
    unknown_probes: int | None = setting(None, whole(1))
    known: int | None = setting(
        None, whole(2), "Enrolled speakers, in place of the protocol's count."
    )
    unknown: int | None = setting(
        None, whole(1), "Unknown speakers, in place of the protocol's count."
    )
    per_language: bool = setting(False, FLAG)
    cross_session: bool = setting(False, FLAG)
    raw_centroids: bool = setting(False, FLAG)
    held_out: bool = setting(True, FLAG)
    rules: tuple[str, ...] = setting(HELD_OUT_RULES, several(one_of(*RULES), may_be_empty=True))
    far: float = setting(
        0.01, rate("far"), "The target FAR, as 0.01 or 1%. Default: {:.0%}.", metavar="RATE"
    )
    fixed_threshold: float = setting(0.5, number("a cosine", -1, 1))
    splits: int = setting(
        50, whole(1, 1_000), "How often speakers are dealt into roles. Default: {}."
    )
    resamples: int = setting(RESAMPLES, RESAMPLE_COUNTS)
    seed: int = setting(SEED, SEEDS, "The seed of splits and resampling. Default: {}.")
    baseline: str | None = setting(
        None, TEXT, "Default: titanet, else the first embedded.", metavar="MODEL"
    )
    slices: tuple[str, ...] = setting(
        (), several(TEXT, may_be_empty=True), "More manifest columns to slice results by."
    )
    backend: str = setting("cosine", backends.NAME, "cosine, plda, s-norm or as-norm. Default: {}.")
    train: tuple[str, ...] | None = setting(None, _NAMES, backends.TRAIN_HELP)
    top_n: int | None = setting(None, whole(2), backends.TOP_N_HELP)
    lda: int | None = setting(None, whole(2), backends.LDA_HELP)

    @property
    def deployed_rule(self) -> str | None:
        """The rule that gallery growth is measured under: the soundest one with no margin."""
        return next((rule for rule in RULES[1:] if rule in self.rules), None)

    @classmethod
    def from_options(cls, options: Mapping[str, object]) -> Self:
        """A preset or a TOML file, with the other options applied on top."""
        others = dict(options)
        settings = _read(str(others.pop("protocol", None) or cls.name)) | cls._given(others)
        if not settings.get("held_out", True):
            settings = {"standing": "directional", "rules": ("same-set",)} | settings
        if (fault := _conflict(chosen := cls(**settings))) is not None:
            raise EvalstoreError(f"Protocol {chosen.name}: {fault}.")
        backends.check_options(
            [chosen.backend], train=chosen.train, top_n=chosen.top_n, lda=chosen.lda
        )
        return chosen

    def prepare(self, con: Connection) -> Prepared:
        from evalstore.analytics.open_set.run import prepare

        return prepare(con, self)

    def would_take_more(self, con: Connection, run: str, made: Self) -> bool:
        from evalstore.analytics.open_set.coverage import has_grown

        return has_grown(con, self, run, made)


def presets() -> list[str]:
    return sorted(file.stem for file in PRESETS.glob("*.toml"))


def _read(protocol: str) -> dict[str, Any]:
    path = PRESETS / f"{protocol}.toml" if protocol in presets() else Path(protocol)
    if not path.is_file():
        raise EvalstoreError(
            f"{protocol} is neither a protocol file nor a preset ({', '.join(presets())})."
        )
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise EvalstoreError(f"{path} cannot be read as UTF-8 TOML: {error}") from error
    base = settings.pop("extends", None)
    if base is not None and base not in presets():
        raise EvalstoreError(f"{path}: extends must name a preset ({', '.join(presets())}).")
    return (_read(base) if base else {}) | {"name": path.stem} | _checked(settings, path)


def _conflict(p: Protocol) -> str | None:
    if (p.known is None) != (p.unknown is None):
        return "give both known and unknown, or neither"
    if p.held_out and ((p.known or 0) % 2 or (p.unknown or 0) % 2):
        return "known and unknown must be even, as half of each chooses the rule and half tests it"
    if not p.held_out and set(p.rules) & set(HELD_OUT_RULES):
        return "rules grid and strict need development speakers, so set held_out = true"
    if p.standing == "primary" and not p.held_out:
        return "only a held-out protocol can have primary standing"
    if p.backend != "cosine" and "fixed" in p.rules:
        return f"rule fixed accepts at a cosine, and {p.backend} scores are on another scale"
    if p.backend == "plda" and p.raw_centroids:
        return "PLDA averages length-normalised vectors, so set raw_centroids = false"
    if p.unknown_probes is not None and p.splits > 1:
        return "unknown_probes needs splits = 1, as other splits make other speakers unknown"
    return None


def _checked(settings: Mapping[str, object], path: Path) -> dict[str, Any]:
    parsers = {each.name: each.metadata["option"].parser for each in fields(Protocol)}
    checked = {}
    for key, value in settings.items():
        if key not in parsers:
            raise unknown_setting(f"{path}: there is no setting", key, list(parsers))
        try:
            checked[key] = parsers[key].parse(value)
        except (ValueError, EvalstoreError) as error:
            raise EvalstoreError(f"{path}: {key} = {value!r}: {error}") from error
    return checked
