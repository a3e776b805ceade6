"""The settings of a verification run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from evalstore.analytics.backends import LDA_HELP, NAME, TOP_N_HELP, TRAIN_HELP, check_options
from evalstore.analytics.parsers import (
    FLAG,
    NAMES,
    RESAMPLE_COUNTS,
    SEEDS,
    TEXT,
    Parser,
    rate,
    several,
    whole,
)
from evalstore.analytics.settings import Prepared, Settings, setting
from evalstore.options import RESAMPLES, SEED
from evalstore.schema.connections import Connection
from evalstore.schema.rows import column

_LABELS = several(Parser(lambda name: TEXT.parse(name).lower()), may_be_empty=True, in_order=True)


@dataclass(frozen=True, kw_only=True)
class Verification(Settings):
    """Score a trial list: EER, minDCF and more. Prints the run's name.

    \b
    evalstore evaluate verification --trials vox1-o --p-target 0.05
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
    corpus: tuple[str, ...] = setting((), NAMES, "Where the list's ids are, if several could be.")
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
    p_target: float = setting(0.01, rate("p_target"), "The prior in minDCF. Default: {}.")
    far: float = setting(0.01, rate("far"), "The FAR at which to give the FRR. Default: {:.0%}.")
    slices: tuple[str, ...] = setting((), _LABELS, "More label columns to slice results by.")
    resamples: int = setting(RESAMPLES, RESAMPLE_COUNTS, "Bootstrap resamples. Default: {}.")
    seed: int = setting(SEED, SEEDS, "The seed of resampling and folds. Default: {}.")

    @classmethod
    def from_options(cls, options: Mapping[str, object]) -> Self:
        asked = super().from_options(options)
        check_options(asked.backends, train=asked.train, top_n=asked.top_n, lda=asked.lda)
        # A development list is of no use without one or the other.
        implied = asked.development is not None and not asked.fuse
        return replace(asked, calibrate=asked.calibrate or implied)

    def prepare(self, con: Connection) -> Prepared:
        from evalstore.analytics.verification.engine import prepare

        return prepare(con, self)

    def would_take_more(self, con: Connection, run: str, made: Self) -> bool:
        sql = (
            "select model from models "
            "union select score_set from score_sets where trial_list = $name"
        )
        read = {*made.systems, *made.checkpoints}
        if self.systems or set(column(con, sql, name=made.trials)) <= read:
            return False
        from evalstore.analytics.verification.inputs import systems_at_hand

        return not set(systems_at_hand(con, str(made.trials), self.corpus)) <= read
