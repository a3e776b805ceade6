"""Back ends: what turns two vectors into a score. Verification and open-set runs share them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evalstore.analytics.parsers import Parser
from evalstore.errors import EvalstoreError

if TYPE_CHECKING:
    from evalstore.analytics.backends.base import Backend, Training

NORMS = ("s-norm", "as-norm")
NAMES = ("cosine", "plda", *NORMS)
TOP_N = 300


def _proper(name: object) -> str:
    """A back end's name, however it was hyphenated."""
    proper = {each.replace("-", ""): each for each in NAMES}
    if (bare := str(name).lower().replace("-", "").replace("_", "")) not in proper:
        raise EvalstoreError(f"There is no back end {name!r}. Use: {', '.join(NAMES)}.")
    return proper[bare]


NAME = Parser(_proper)
TRAIN_HELP = "Corpora to fit a back end on. Default: all other speakers."
TOP_N_HELP = f"Cohort speakers for each side in AS-norm. Default: {TOP_N}."
LDA_HELP = "Dimensions to keep by LDA before PLDA. Default: no LDA."


def fit(name: str, training: Training | None, *, top_n: int | None, lda: int | None) -> Backend:
    """Every back end but the cosine needs vectors of speakers that it will not be tested on."""
    from evalstore.analytics.backends.base import Cosine
    from evalstore.analytics.backends.cohort import Normalised

    if name == "cosine" or training is None:
        return Cosine()
    if name == "plda":
        from evalstore.analytics.backends.plda import Plda

        return Plda.fit(training, lda)
    return Normalised.fit(training, (top_n or TOP_N) if name == "as-norm" else None)


def check_options(names: Sequence[str], *, train: object, top_n: object, lda: object) -> None:
    """Refuse an option that none of the chosen back ends would use."""
    uses = {"train": (train, NAMES[1:]), "top-n": (top_n, ["as-norm"]), "lda": (lda, ["plda"])}
    for option, (value, users) in uses.items():
        if value and not set(users) & set(names):
            raise EvalstoreError(f"--{option} is for {' or '.join(users)}. Choose that back end.")
