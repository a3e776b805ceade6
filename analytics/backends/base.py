"""The one form that every back end's score takes, and the plain cosine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles, Numbers, cosines, normalised
from evalstore.analytics.threads import in_threads

# Rows at a time: few enough to stay in the processor's cache.
_ROWS = 1024


@dataclass(frozen=True)
class Training:
    """Raw vectors, and each one's speaker, numbered from 0 without gaps."""

    vectors: NDArray[np.floating]
    speaker_no: Numbers

    @property
    def speakers(self) -> int:
        return int(self.speaker_no.max()) + 1


@dataclass(frozen=True)
class Sides:
    """Two rows score their features' product times the sum of their scales, plus both shifts."""

    features: Doubles
    scale: Doubles
    shift: Doubles

    def scores(self, left: Numbers, right: Numbers, products: Doubles | None = None) -> Doubles:
        """Some pairs of rows. ``products`` are those of these pairs, if they are already known."""
        products = self.products(left, right) if products is None else products
        return products * (self.scale[left] + self.scale[right]) + (
            self.shift[left] + self.shift[right]
        )

    def as_factors(self, *, left: bool) -> Doubles:
        """Longer vectors, such that a left one times a right one is their score."""
        pairs = [self.features, self.scale[:, None] * self.features]
        ends = [self.shift, np.ones(len(self.shift))]
        return np.column_stack(pairs + ends if left else pairs[::-1] + ends[::-1])

    def products(self, left: Numbers, right: Numbers) -> Doubles:
        def gathered(part: slice) -> Doubles:
            return cosines(self.features[left[part]], self.features[right[part]])

        return np.concatenate(in_threads(gathered, _pieces(len(left))))


class Backend:
    """Vectors are projected to unit length, enrolments are averaged, and those become sides."""

    name: str
    recipe: str
    rests_on_cosines = True  # Otherwise its scores are log-likelihood ratios.

    def project(self, raw: NDArray[np.floating]) -> Doubles:
        unit = np.empty(raw.shape)

        def scale(part: slice) -> None:
            unit[part] = normalised(raw[part])

        in_threads(scale, _pieces(len(raw)))
        return unit

    def sides(self, unit: Doubles) -> Sides:
        return Sides(unit, np.full(len(unit), 0.5), np.zeros(len(unit)))

    def probe_factors(self, unit: Doubles) -> Doubles:
        """Rows whose products with gallery factors are scores. A row of zeros stays one."""
        factors = self.sides(unit).as_factors(left=True)
        factors[~unit.any(axis=1)] = 0
        return factors

    def gallery_factors(self, unit: Doubles) -> Doubles:
        return once_each(lambda rows: self.sides(rows).as_factors(left=False), unit)

    def parameters(self) -> dict[str, Any]:
        """All that was fitted, under the names that the constructor takes."""
        return {}


class Cosine(Backend):
    name = recipe = "cosine"

    def probe_factors(self, unit: Doubles) -> Doubles:
        return unit

    def gallery_factors(self, unit: Doubles) -> Doubles:
        return unit


def once_each(turn: Callable[[NDArray[Any]], Doubles], rows: NDArray[Any]) -> Doubles:
    """Equal rows get equal results, so that a tie stays one.

    A matrix product's last bits vary with a row's place in it.
    """
    seen: dict[bytes, int] = {}
    first = [seen.setdefault(row.tobytes(), place) for place, row in enumerate(rows)]
    return turn(rows)[first]


def _pieces(rows: int) -> list[slice]:
    return [slice(start, start + _ROWS) for start in range(0, rows, _ROWS)]


def sums(rows: Doubles, group: Numbers, groups: int) -> Doubles:
    """The sum of each group's rows."""
    from scipy.sparse import csr_array

    members = (np.ones(len(group)), (group, np.arange(len(group))))
    total: Doubles = csr_array(members, shape=(groups, len(group))) @ rows
    return total
