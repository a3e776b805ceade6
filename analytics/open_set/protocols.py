"""Open-set protocols. Presets and users' TOML files are both settings of the one engine."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from evalstore.analytics import backends
from evalstore.analytics.open_set.given import settings as given
from evalstore.analytics.open_set.protocol_files import presets, read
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
from evalstore.analytics.settings import Prepared, Settings, setting
from evalstore.errors import EvalstoreError
from evalstore.etl.lengths import parse_seconds
from evalstore.options import RESAMPLES, SEED
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row

HELD_OUT_RULES = ("grid", "strict")
RULES = (*HELD_OUT_RULES, "same-set", "fixed", "combined")
LEAVE_ONE_OUT_RULES = ("combined", "strict")
DEFAULT = "leave-one-out"
# These say how speakers are split, and so ask for holdout where no protocol is named.
_SPLIT_OPTIONS = ("splits", "known", "unknown")
_MOST_FARS = 10

# From the strongest evidence to the weakest.
STANDINGS = ("primary", "supporting", "directional", "anecdotal")

_NAMES = several(TEXT)
_FILE = Parser(lambda value: TEXT.parse(str(value) if isinstance(value, os.PathLike) else value))
_LENGTHS = Parser(lambda value: tuple(parse_seconds(value)), is_list=True)
_LENGTH = Parser(lambda value: _one_length(value))


@dataclass(frozen=True, kw_only=True)
class Protocol(Settings):
    """Identify enrolled speakers and reject unknown ones. Prints the run's name.

    Every other option overrides the protocol's setting of that name.

    \b
    evalstore evaluate open-set --name english --where "language = 'en'"
    evalstore evaluate open-set --far 0.1% --gallery-size 20 --seconds 1 --enroll-seconds 4
    evalstore evaluate open-set --protocol clean --known 20 --unknown 5
    evalstore evaluate open-set --backend as-norm --train vox2
    evalstore evaluate open-set --gallery gallery.txt --probe-list probes.txt --results team.csv
    """

    kind: ClassVar[str] = "open-set"

    # None leaves the choice to what the store holds.
    name: str = setting(
        "holdout",
        TEXT,
        f"{DEFAULT} (the default), holdout, study, clean, large-gallery, pilot, or a TOML file.",
        name="protocol",
    )
    standing: str = setting("primary", one_of(*STANDINGS))
    corpus: tuple[str, ...] | None = setting(
        None, _NAMES, "The corpora to use. Default: all, pooled."
    )
    models: tuple[str, ...] | None = setting(
        None, _NAMES, "Models or series. Default: all that are embedded."
    )
    # Filled in with those of every series. The models then hold the one that stands for each.
    checkpoints: tuple[str, ...] = setting((), several(TEXT, may_be_empty=True))
    where: str | None = setting(
        None, TEXT, """Only segments that meet it: "language = 'en'".""", metavar="SQL"
    )
    seconds: tuple[float, ...] | None = setting(
        None, _LENGTHS, "Window lengths. Default: those embedded."
    )
    enroll_seconds: float | None = setting(
        None, _LENGTH, "The length of enrolment windows, or whole. Default: that of the probes."
    )
    enroll: tuple[int, ...] | None = setting(
        None, several(whole(1)), "Enrolment windows per speaker. Default: 1,2,4."
    )
    probes: int | None = setting(
        None, whole(1), "The most probes per speaker. Default: those embedded."
    )
    unknown_probes: int | None = setting(None, whole(1))
    known: int | None = setting(
        None, whole(2), "Enrolled speakers in each split. Give --unknown too."
    )
    unknown: int | None = setting(
        None, whole(1), "Unknown speakers in each split. Give --known too."
    )
    per_language: bool = setting(False, FLAG)
    cross_session: bool = setting(False, FLAG)
    raw_centroids: bool = setting(False, FLAG)
    held_out: bool = setting(True, FLAG)
    leave_one_out: bool = setting(False, FLAG)
    study_test: bool = setting(False, FLAG)
    rules: tuple[str, ...] = setting(HELD_OUT_RULES, several(one_of(*RULES), may_be_empty=True))
    far: float = setting(
        0.01,
        several(rate("far"), in_order=True),
        "Target FARs, as 0.01 or 1%. The first is the headline. Default: {:.0%}.",
        metavar="RATE",
    )
    other_fars: tuple[float, ...] = setting((), several(rate("far"), may_be_empty=True))
    gallery_size: int | None = setting(
        None, whole(1), "The gallery size of the main result. Default: all who can be enrolled."
    )
    fixed_threshold: float = setting(0.5, number("a cosine", -1, 1))
    splits: int = setting(
        50, whole(1, 1_000), "For holdout: the number of random splits. Default: {}."
    )
    resamples: int = setting(RESAMPLES, RESAMPLE_COUNTS)
    seed: int = setting(SEED, SEEDS, "The seed of splits and resampling. Default: {}.")
    baseline: str | None = setting(
        None,
        TEXT,
        "The model in use: it stays the recommendation unless another is shown to beat it. "
        "Without one, models are compared with titanet, else the first embedded.",
        metavar="MODEL",
    )
    slices: tuple[str, ...] = setting(
        (), several(TEXT, may_be_empty=True), "More manifest columns to slice results by."
    )
    backend: str = setting(
        "cosine",
        several(backends.NAME, in_order=True),
        "plda, s-norm or as-norm: beside the cosine, or with splits in its place.",
    )
    other_backends: tuple[str, ...] = setting((), several(backends.NAME, may_be_empty=True))
    train: tuple[str, ...] | None = setting(None, _NAMES, backends.TRAIN_HELP)
    top_n: int | None = setting(None, whole(2), backends.TOP_N_HELP)
    lda: int | None = setting(None, whole(2), backends.LDA_HELP)
    gallery: str | None = setting(
        None, _FILE, "A given gallery, with `utterance speaker` on each line.", metavar="FILE"
    )
    probe_list: str | None = setting(
        None, _FILE, "Its probes, likewise. A speaker whom it lacks is unknown.", metavar="FILE"
    )
    trials: str | None = setting(
        None, TEXT, "A gallery and probe list that were given before.", metavar="NAME"
    )
    systems: tuple[str, ...] | None = setting(
        None,
        several(_FILE, in_order=True),
        "Other systems' results on those probes, with `probe match score` on each line.",
        name="results",
        metavar="FILE",
    )
    encoding: str | None = setting(None, TEXT, "The encoding of these files. Default: UTF-8.")

    @property
    def deployed_rule(self) -> str | None:
        """The rule that gallery growth is measured under: the soundest one with no margin."""
        return next((rule for rule in RULES[1:] if rule in self.rules), None)

    @property
    def fitted_backends(self) -> list[str]:
        return [name for name in (self.backend, *self.other_backends) if name != "cosine"]

    @property
    def plan(self) -> str:
        """The relation that has the windows which it may take."""
        return "planned_windows" if self.leave_one_out else "filled_plans"

    @property
    def lengths(self) -> list[float]:
        """Those of probes and of enrolments."""
        enrolments = () if self.enroll_seconds is None else (self.enroll_seconds,)
        return sorted({*(self.seconds or ()), *enrolments})

    @classmethod
    def of_run(cls, run: Row, *, as_given: bool = False) -> Self:
        """Store format 1 had no setting for the study's test, which its preset keeps."""
        stored = json.loads(run["settings"])
        stored = {"study_test": stored["name"] == "study"} | stored
        return super().of_run(run | {"settings": json.dumps(stored)}, as_given=as_given)

    @classmethod
    def from_options(cls, options: Mapping[str, object]) -> Self:
        """A preset or a TOML file, with the other options applied on top."""
        others = dict(options)
        splits = any(others.get(option) is not None for option in _SPLIT_OPTIONS)
        named, settings = others.pop("protocol", None), cls._given(others)
        if settings.keys().isdisjoint(given.LISTS):
            named = named or ("holdout" if splits else DEFAULT)
        elif named in presets():
            raise EvalstoreError(f"Given lists are a protocol. Leave out --protocol {named}.")
        parsers = {each.name: each.metadata["option"].parser for each in fields(cls)}
        parsers["results"] = parsers.pop("systems")
        settings = (read(str(named), parsers) if named else {}) | settings
        for key in ("far", "backend"):
            if key in settings:
                settings[key], *more = settings[key]
                settings[f"other_{key}s"] = tuple(more) or settings.get(f"other_{key}s", ())
        if not settings.keys().isdisjoint(given.LISTS):
            return cls(**given.completed(settings))
        if settings.get("leave_one_out"):
            own = {"standing": "primary", "held_out": False, "splits": 1}
            settings = own | {"rules": LEAVE_ONE_OUT_RULES} | settings
        if not settings.get("held_out", True):
            settings = {"standing": "directional", "rules": ("same-set",)} | settings
        if (fault := _conflict(chosen := cls(**settings))) is not None:
            raise EvalstoreError(f"Protocol {chosen.name}: {fault}.")
        backends.check_options(
            chosen.fitted_backends, train=chosen.train, top_n=chosen.top_n, lda=chosen.lda
        )
        return chosen

    def prepare(self, con: Connection) -> Prepared:
        from evalstore.analytics.open_set.run import prepare

        return prepare(con, self)

    def would_take_more(self, con: Connection, run: str, made: Self) -> bool:
        from evalstore.analytics.open_set.coverage import has_grown
        from evalstore.analytics.open_set.given.inputs import resolve

        if self.trials is not None:
            now = resolve(con, self)[0]
            return (now.models, now.systems) != (made.models, made.systems)
        return has_grown(con, self, run, made)


def _one_length(value: Any) -> float:
    length, *more = parse_seconds(value, "enroll-seconds")
    if more:
        raise ValueError("it must be one length.")
    return length


def _conflict(p: Protocol) -> str | None:
    if "plda" in p.fitted_backends and p.raw_centroids:
        return "PLDA averages length-normalised vectors, so set raw_centroids = false"
    return _leave_one_out_conflict(p) if p.leave_one_out else _splits_conflict(p)


def _leave_one_out_conflict(p: Protocol) -> str | None:
    dealt = p.known or p.unknown or p.unknown_probes or p.per_language or p.study_test
    if dealt or p.held_out or p.splits > 1:
        return "every speaker takes part, with no splits. For those, use --protocol holdout"
    if "combined" not in p.rules or not set(p.rules) <= set(LEAVE_ONE_OUT_RULES):
        return "its rules are combined and, if you like, strict"
    if len(p.other_fars) >= _MOST_FARS:
        return f"give at most {_MOST_FARS} values of --far"
    return None


def _splits_conflict(p: Protocol) -> str | None:
    for asked, what in (
        (p.gallery_size, "--gallery-size"),
        (p.enroll_seconds is not None, "--enroll-seconds"),
        (p.other_fars, "a second --far"),
        (p.other_backends, "a second --backend"),
        ("combined" in p.rules, "rule combined"),
    ):
        if asked:
            return f"{what} needs --protocol {DEFAULT}"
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
    if p.unknown_probes is not None and p.splits > 1:
        return "unknown_probes needs splits = 1, as other splits make other speakers unknown"
    return None
