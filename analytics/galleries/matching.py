"""Vectors to names, by the rule of an open-set run, of a verification run or of the user."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.backends.base import Cosine
from evalstore.analytics.galleries import claims, rules, runs, stored, systems
from evalstore.analytics.galleries.centroids import Centroids
from evalstore.analytics.galleries.choice import Choice
from evalstore.analytics.open_set.leave_one_out.thresholds import rule_values
from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection

BELOW = "below the threshold"


class Match(NamedTuple):
    """``speaker`` is None for unknown, and ``reason`` then says why."""

    speaker: str | None = None
    reason: str | None = None
    match: str | None = None
    score: float | None = None
    value: float | None = None  # What the rule held against its threshold.
    lead: float | None = None
    runner_up: str | None = None
    runner_up_score: float | None = None
    llr: float | None = None


class Matcher:
    """A gallery's centroids and the 1:N rule that holds for them."""

    def __init__(self, rule: rules.Rule, centroids: Centroids) -> None:
        self.rule, self.centroids = rule, centroids
        self.galleries = [centroids.gallery]

    def identify(self, vectors: NDArray[np.floating]) -> list[Match]:
        """A match for each raw vector, of the gallery's model and window length."""
        return [self._match(probe, None) for probe in self.centroids.probes(vectors)]

    def verify(self, name: str, vectors: NDArray[np.floating]) -> list[Match]:
        """A rule for a gallery of one judges the claimed speaker's score alone.

        Any other accepts just where ``identify`` gives that name. Either way its rates hold.
        """
        claimed = self.centroids.number(name)
        return [self._match(probe, claimed) for probe in self.centroids.probes(vectors)]

    def _match(self, probe: Doubles | None, claimed: int | None) -> Match:
        if probe is None:
            return Match(reason="no vector")
        ranked, names = self.centroids.top_two(probe), self.centroids.names
        if claimed is not None:
            own = self.centroids.score(probe, claimed)
            ranked = [(claimed, own), *(pair for pair in ranked if pair[0] != claimed)]
        (first, score), (second, rival) = [*ranked, (None, -math.inf)][:2]
        name, lead = names[first or 0], score - rival
        behind = () if second is None else (lead, names[second], rival)
        if self.rule.gallery_size == 1:
            lead, rival = math.inf, -math.inf
        value = score
        if self.rule.rule == "combined":
            [value] = rule_values("combined", np.array([score]), np.array([rival])).tolist()
        reason = None
        if value < self.rule.threshold:
            reason = BELOW
        elif lead <= 0:
            reason = "a tie" if lead == 0 else "closer to somebody else"
        elif lead < self.rule.margin:
            reason = "within the margin"
        return Match(None if reason else name, reason, name, score, value, *behind)


class Verifier:
    """A verification run's system, with centroids for each of its inputs. Nobody is a rival."""

    def __init__(self, rule: claims.ClaimRule, centroids: Sequence[Centroids]) -> None:
        self.rule, self.centroids = rule, centroids
        self.galleries = [each.gallery for each in centroids]

    def verify(self, name: str, *vectors: NDArray[np.floating]) -> list[Match]:
        """``vectors`` are those of the clips for each of ``galleries``."""
        columns = []
        for centroids, raw in zip(self.centroids, vectors, strict=True):
            number, probes = centroids.number(name), centroids.probes(raw)
            if (clips := centroids.windows[number]) < self.rule.least_enroll:
                raise EvalstoreError(
                    f"The trials of run {self.rule.run} enrol from at least "
                    f"{self.rule.least_enroll} utterances, and {name} has {clips} in gallery "
                    f"{centroids.gallery['gallery']!r}. Enrol more clips of them."
                )
            columns.append([np.nan if p is None else centroids.score(p, number) for p in probes])
        return [self.decide(name, scores) for scores in np.column_stack(columns)]

    def decide(self, name: str, scores: Doubles) -> Match:
        """From a score of each input."""
        if np.isnan(scores).any():
            return Match(reason="no vector")
        llr = self.rule.llr(scores)
        score = llr if llr is not None and self.rule.calibrated else float(scores[0])
        reason = None if score >= self.rule.threshold else BELOW
        return Match(None if reason else name, reason, name, score, score, llr=llr)


def matcher(con: Connection, choice: Choice, model: str | None = None) -> Matcher:
    """A gallery under an open-set run's rule or the user's threshold. Refuses one that is unfit."""
    if choice.threshold is None:
        if choice.margin is not None:
            raise EvalstoreError("Give --margin with --threshold. A run's rule has its own.")
        run, row = runs.with_gallery(con, choice, model)
        counts = stored.window_counts(con, row)
        rule, backend = rules.from_run(con, run, choice, row, counts, len(counts))
    elif choice.promised or any(
        (choice.run, choice.rule, choice.backend, choice.system, choice.far)
    ):
        raise EvalstoreError(
            "Give either --run, --rule, --backend, --system, --far and --promised, for a rule that "
            "a run chose, or your own --threshold for cosines."
        )
    else:
        row = stored.choose(con, choice.gallery, model, choice.seconds)
        size, backend = len(stored.window_counts(con, row)), Cosine()
        rule = rules.given(choice.threshold, choice.margin or 0, size, row["seconds"])
    centroids = Centroids.of_gallery(con, row, rule.n_enroll, backend, raw=rule.raw_centroids)
    return Matcher(rule, centroids)


def decider(con: Connection, choice: Choice, model: str | None) -> Matcher | Verifier:
    """As ``matcher``, but claims go by a verification run where one is named or fits."""
    if not choice.verifying or (choice.threshold, choice.margin) != (None, None):
        return matcher(con, choice, model)
    if (system := systems.for_galleries(con, choice, model)) is None:
        return matcher(con, choice, model)
    rule = claims.from_run(con, system, choice)
    pairs = zip(system.galleries, system.backends(con), strict=True)
    return Verifier(
        rule, [Centroids.of_gallery(con, row, rule.n_enroll, b, raw=False) for row, b in pairs]
    )
