"""One model's enrolled speakers, scored by a back end with the arithmetic of a run."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles, cosines
from evalstore.analytics.backends.base import Backend, once_each
from evalstore.analytics.galleries import stored
from evalstore.analytics.queries import query
from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, registered
from evalstore.schema.vectors import as_matrix

# Far more than a float32 product of unit vectors can be off by, so the exact top two are always on
# the shortlist.
_SHORTLIST = 1e-3


class Centroids:
    """The product of a probe and a row of ``factors`` is a score. It needs the store no further."""

    def __init__(
        self, con: Connection, gallery: Row, enrolments: pa.Table, backend: Backend, *, raw: bool
    ) -> None:
        """``enrolments`` has a speaker, a position and a vector. ``raw`` averages them unscaled."""
        self.gallery, self._backend = gallery, backend
        self._dim = len(enrolments["vector"][0])
        if not backend.rests_on_cosines:
            projected = once_each(backend.project, as_matrix(enrolments["vector"], self._dim))
            column = pa.FixedSizeListArray.from_arrays(projected.ravel(), projected.shape[1])
            enrolments = enrolments.drop_columns("vector").append_column("vector", column)
        with registered(con, "chosen", enrolments):
            rows = con.sql(query("gallery_centroids"), params={"raw": raw}).to_arrow_table()
        self.names: list[str] = rows["speaker"].to_pylist()
        self.windows: list[int] = rows["n_windows"].to_pylist()
        self._numbers = {name: number for number, name in enumerate(self.names)}
        unit = as_matrix(rows["centroid"], len(enrolments["vector"][0]))
        self.factors = backend.gallery_factors(unit.astype(np.float64, copy=False))
        self._single = self.factors.astype(np.float32)
        self._longest = float(np.sqrt(cosines(self.factors, self.factors).max(initial=0)))

    @classmethod
    def of_gallery(
        cls, con: Connection, gallery: Row, n_enroll: int | None, backend: Backend, *, raw: bool
    ) -> "Centroids":
        values = {"gallery": gallery["gallery"], "n_enroll": n_enroll}
        enrolments = con.sql(query("gallery_enrolments"), params=values).to_arrow_table()
        return cls(con, gallery, enrolments, backend, raw=raw)

    def number(self, name: str) -> int:
        if name not in self._numbers:
            raise stored.not_enrolled(self.gallery["gallery"], name, self.names)
        return self._numbers[name]

    def probes(self, vectors: NDArray[np.floating]) -> list[Doubles | None]:
        """For each raw vector its factors, or None where the model failed.

        They are made one at a time, so that no score depends on which other clips came with it.
        """
        if vectors.shape[1:] != (self._dim,):
            raise EvalstoreError(
                f"Vectors shaped {vectors.shape} are not {self.gallery['model']}'s. "
                f"Give a row of {self._dim} numbers for each window."
            )
        finite = np.where(np.isfinite(vectors).all(axis=1)[:, None], vectors, 0)
        units = (self._backend.project(row[None]) for row in finite)
        return [self._backend.probe_factors(unit)[0] if unit.any() else None for unit in units]

    def score(self, probe: Doubles, number: int) -> float:
        return float(cosines(probe[None], self.factors[[number]])[0])

    def top_two(self, probe: Doubles) -> list[tuple[int, float]]:
        """Numbers and scores. Of equal scores, the first name comes first."""
        # Not a matrix product: BLAS's threads would go on spinning beside those of the model.
        rough = np.vecdot(self._single, probe.astype(np.float32))
        second = np.partition(rough, -2)[-2] if len(rough) > 1 else rough[0]
        near = np.flatnonzero(rough >= second - _SHORTLIST * self._longest * np.linalg.norm(probe))
        scores = cosines(np.tile(probe, (len(near), 1)), self.factors[near])
        return [(int(near[i]), float(scores[i])) for i in np.argsort(-scores, kind="stable")[:2]]
