"""The settings of a verification run."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

from evalstore.analytics.backends import LDA_HELP, NAME, TOP_N_HELP, TRAIN_HELP, check_options
from evalstore.analytics.parsers import (
    FLAG,
    NAMES,
    RESAMPLE_COUNTS,
    SEEDS,
    TEXT,
    Parser,
    number,
    rate,
    several,
    whole,
)
from evalstore.analytics.settings import Prepared, Settings, setting
from evalstore.errors import EvalstoreError
from evalstore.options import RESAMPLES, SEED
from evalstore.schema.connections import Connection
from evalstore.schema.rows import column

_LABELS = several(Parser(lambda name: TEXT.parse(name).lower()), may_be_empty=True, in_order=True)
_COST = number("a cost", 1e-6, 1e6)
_NIST_PRIORS = (0.01, 0.005)


def _row_of(item: Parser, count: int | None = None) -> Parser:
    """Values that go by their place, so that one may repeat."""

    def parse(value: Any) -> tuple[Any, ...]:
        items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        found = tuple(map(item.parse, items))
        if not found or len(found) != (count or len(found)):
            raise ValueError("give three: target, non-target, spoof." if count else "it is empty.")
        return found

    return Parser(parse, item.typed, is_list=True)


class Cost(NamedTuple):
    p_target: float
    c_miss: float
    c_fa: float

    @property
    def prior(self) -> float:
        """The prior that gives the same normalised cost and threshold with both costs 1."""
        miss = self.c_miss * self.p_target
        if self.c_miss == self.c_fa:
            return self.p_target
        return miss / (miss + self.c_fa * (1 - self.p_target))


@dataclass(frozen=True, kw_only=True)
class Verification(Settings):
    """Score a trial list: EER, minDCF and more. Prints the run's name.

    \b
    evalstore evaluate verification --trials vox1-o --p-target 0.05
    evalstore evaluate verification --p-target 0.01,0.05 --partitions gender,source_type
    evalstore evaluate verification --backends cosine,as-norm --train vox2
    evalstore evaluate verification --system ecapa,resnet --fuse
    """

    kind: ClassVar[str] = "verification"

    trials: str | None = setting(
        None, TEXT, "The trial list. Default: the only one.", metavar="NAME"
    )
    systems: tuple[str, ...] = setting(
        (), NAMES, "Imported scores, models and series. Default: all.", name="system"
    )
    # Filled in with those of every series. The systems then hold the one that stands for each.
    checkpoints: tuple[str, ...] = setting((), NAMES)
    backends: tuple[str, ...] = setting(
        ("cosine",), several(NAME, in_order=True), "cosine, plda, s-norm, as-norm. Default: {[0]}."
    )
    corpus: tuple[str, ...] = setting((), NAMES, "The corpora with the list's ids, if unclear.")
    train: tuple[str, ...] = setting((), NAMES, TRAIN_HELP)
    top_n: int | None = setting(None, whole(2), TOP_N_HELP)
    lda: int | None = setting(None, whole(2), LDA_HELP)
    calibrate: bool = setting(False, FLAG, "Add each system with logistic calibration.")
    fuse: bool = setting(False, FLAG, "Add the logistic fusion of all systems.")
    development: str | None = setting(
        None,
        TEXT,
        "The trial list to calibrate and fuse on. Default: folds of the run's own speakers.",
        metavar="NAME",
    )
    p_target: float = setting(
        0.01,
        _row_of(rate("p_target")),
        "The priors in minDCF; the first is the headline. Default: {}.",
    )
    other_p_targets: tuple[float, ...] = setting((), _row_of(rate("p_target")))
    c_miss: tuple[float, ...] = setting(
        (1.0,), _row_of(_COST), "The cost of a miss, or one for each prior. Default: 1."
    )
    c_fa: tuple[float, ...] = setting(
        (1.0,), _row_of(_COST), "The cost of a false accept, or one for each prior. Default: 1."
    )
    far: float = setting(
        0.01,
        several(rate("far"), in_order=True),
        "The FARs at which to give the FRR; the first is the headline. Default: {:.0%}.",
    )
    other_fars: tuple[float, ...] = setting((), several(rate("far")))
    partitions: tuple[str, ...] = setting(
        (),
        _LABELS,
        "The columns that divide the trials in NIST's primary cost. With them the priors are "
        "0.01,0.005 unless given.",
    )
    spoof_priors: tuple[float, ...] = setting(
        (0.9, 0.05, 0.05),
        _row_of(rate("spoof_priors"), 3),
        "a-DCF's priors of a target, a non-target and a spoof. Default: 0.9,0.05,0.05.",
    )
    spoof_costs: tuple[float, ...] = setting(
        (1.0, 10.0, 20.0),
        _row_of(_COST, 3),
        "a-DCF's costs of an error on each of those. Default: 1,10,20.",
    )
    slices: tuple[str, ...] = setting((), _LABELS, "More label columns to slice results by.")
    resamples: int = setting(RESAMPLES, RESAMPLE_COUNTS, "Bootstrap resamples. Default: {}.")
    seed: int = setting(SEED, SEEDS, "The seed of resampling and folds. Default: {}.")

    @property
    def costs(self) -> list[Cost]:
        """A single prior or cost goes with each of the others."""
        given = (self.p_target, *self.other_p_targets), self.c_miss, self.c_fa
        count = max(map(len, given))
        if any(len(each) not in (1, count) for each in given):
            raise EvalstoreError(
                f"--p-target, --c-miss and --c-fa go by place. Give each one value or {count}."
            )
        rows = zip(*(each * (count // len(each)) for each in given), strict=True)
        return list(dict.fromkeys(Cost(*row) for row in rows))

    @classmethod
    def from_options(cls, options: Mapping[str, object]) -> Self:
        asked = super().from_options(options)
        check_options(asked.backends, train=asked.train, top_n=asked.top_n, lda=asked.lda)
        # A development list is of no use without one or the other.
        implied = asked.development is not None and not asked.fuse
        slices = tuple(dict.fromkeys(asked.slices + asked.partitions))
        asked = replace(asked, calibrate=asked.calibrate or implied, slices=slices)
        if not all(0 < cost.prior < 1 for cost in asked.costs):
            raise EvalstoreError(
                "One kind of error costs nothing beside the other. Check the costs."
            )
        if not math.isclose(total := sum(asked.spoof_priors), 1, abs_tol=1e-3):
            raise EvalstoreError(f"--spoof-priors add up to {total:g}. Make that 1.")
        return asked

    @classmethod
    def _given(cls, options: Mapping[str, object]) -> dict[str, Any]:
        given = super()._given(options)
        if given.get("partitions"):
            given.setdefault("p_target", _NIST_PRIORS)
        for key in given.keys() & {"p_target", "far"}:
            given[key], given[f"other_{key}s"] = given[key][0], given[key][1:]
        return given

    def prepare(self, con: Connection) -> Prepared:
        from evalstore.analytics.verification.engine import prepare

        return prepare(con, self)

    def would_take_more(self, con: Connection, run: str, made: Self) -> bool:
        if _has_gained_a_corpus(con, run, str(made.trials)):
            return True
        sql = (
            "select model from models "
            "union select score_set from score_sets where trial_list = $name"
        )
        read = {*made.systems, *made.checkpoints}
        if self.systems or set(column(con, sql, name=made.trials)) <= read:
            return False
        from evalstore.analytics.verification.inputs import systems_at_hand

        return not set(systems_at_hand(con, str(made.trials), self.corpus)) <= read


def _has_gained_a_corpus(con: Connection, run: str, trials: str) -> bool:
    """Scores can be evaluated with no corpus. One that comes later brings speakers and labels."""
    read = "from run_inputs where run = $run and role = 'tested' and corpus is not null"
    if not column(con, f"select corpus from corpora where not exists ({read}) limit 1", run=run):
        return False
    from evalstore.analytics.verification import listing

    try:
        listing.segments_of(con, trials, listing.utterances(con, trials), ())
    except EvalstoreError:
        return False
    return True
