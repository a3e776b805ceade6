"""Vectors to names, by the arithmetic that a run was evaluated with."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles, cosines, normalised
from evalstore.analytics.galleries import rules, runs, stored
from evalstore.analytics.open_set.leave_one_out.thresholds import rule_values
from evalstore.analytics.queries import query
from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row
from evalstore.schema.vectors import as_matrix

# Far more than float32 can be off by, so the exact top two are always on the shortlist.
_SHORTLIST = 1e-3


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


class Matcher:
    """A gallery's centroids and the rule that holds for them. It needs the store no further."""

    def __init__(self, con: Connection, gallery: Row, rule: rules.Rule) -> None:
        self.gallery = gallery
        self.rule = rule
        values = {
            "gallery": gallery["gallery"],
            "n_enroll": rule.n_enroll,
            "raw": rule.raw_centroids,
        }
        rows = con.sql(query("gallery_centroids"), params=values).to_arrow_table()
        self.names: list[str] = rows["speaker"].to_pylist()
        dim = len(gallery["check_vector"])
        self.centroids = as_matrix(rows["centroid"], dim).astype(np.float64, copy=False)
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self._single = self.centroids.astype(np.float32)

    def identify(self, vectors: NDArray[np.floating]) -> list[Match]:
        """A match for each raw vector, of the gallery's model and window length."""
        return [self._match(unit, None) for unit in self._unit(vectors)]

    def verify(self, name: str, vectors: NDArray[np.floating]) -> list[Match]:
        """A rule for a gallery of one judges the claimed speaker's score alone.

        Any other accepts just where ``identify`` gives that name. Either way its rates hold.
        """
        if name not in self._numbers:
            raise stored.not_enrolled(self.gallery["gallery"], name, self.names)
        return [self._match(unit, self._numbers[name]) for unit in self._unit(vectors)]

    def _unit(self, vectors: NDArray[np.floating]) -> Doubles:
        if vectors.shape[1:] != self.centroids.shape[1:]:
            raise EvalstoreError(
                f"Vectors shaped {vectors.shape} are not {self.gallery['model']}'s. "
                f"Give a row of {self.centroids.shape[1]} numbers for each window."
            )
        return normalised(np.where(np.isfinite(vectors).all(axis=1)[:, None], vectors, 0))

    def _match(self, unit: Doubles, claimed: int | None) -> Match:
        if not unit.any():
            return Match(reason="no vector")
        ranked = self._top_two(unit)
        if claimed is not None:
            own = float(cosines(unit[None], self.centroids[[claimed]])[0])
            ranked = [(claimed, own), *(pair for pair in ranked if pair[0] != claimed)]
        (first, score), (second, rival) = [*ranked, (None, -1.0)][:2]
        name, lead = self.names[first or 0], score - rival
        behind = () if second is None else (lead, self.names[second], rival)
        if second is None or self.rule.gallery_size == 1:
            lead, rival = score + 1, -np.inf
        value = score
        if self.rule.rule == "combined":
            [value] = rule_values("combined", np.array([score]), np.array([rival])).tolist()
        reason = None
        if value < self.rule.threshold:
            reason = "below the threshold"
        elif lead <= 0:
            reason = "a tie" if lead == 0 else "closer to somebody else"
        elif lead < self.rule.margin:
            reason = "within the margin"
        return Match(None if reason else name, reason, name, score, value, *behind)

    def _top_two(self, unit: Doubles) -> list[tuple[int, float]]:
        # Not a matrix product: BLAS's threads would go on spinning beside those of the model.
        rough = np.vecdot(self._single, unit.astype(np.float32))
        second = np.partition(rough, -2)[-2] if len(rough) > 1 else rough[0]
        near = np.flatnonzero(rough >= second - _SHORTLIST)
        scores = cosines(np.tile(unit, (len(near), 1)), self.centroids[near])
        return [(int(near[i]), float(scores[i])) for i in np.argsort(-scores, kind="stable")[:2]]


def matcher(con: Connection, choice: rules.Choice, model: str | None = None) -> Matcher:
    """A gallery under a run's rule or the user's threshold. Refuses a rule that does not hold."""
    if choice.threshold is None:
        if choice.margin is not None:
            raise EvalstoreError("Give --margin with --threshold. A run's rule has its own.")
        run, row = runs.with_gallery(con, choice.run, choice.gallery, model, choice.seconds)
        counts = stored.window_counts(con, row)
        return Matcher(con, row, rules.from_run(con, run, choice, row, counts, len(counts)))
    if choice.promised or (choice.run, choice.rule, choice.far) != (None, None, None):
        raise EvalstoreError(
            "Give either --run, --rule, --far and --promised, for a rule that a run chose, or "
            "your own --threshold."
        )
    row = stored.choose(con, choice.gallery, model, choice.seconds)
    size = len(stored.window_counts(con, row))
    own = rules.given(choice.threshold, choice.margin or 0, size, row["seconds"])
    return Matcher(con, row, own)
