"""Test vectors for a service that applies a rule: drawn at random, and so nobody's voice."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from evalstore.analytics.arrays import Doubles, normalised
from evalstore.analytics.backends.base import Backend
from evalstore.analytics.galleries.centroids import Centroids
from evalstore.analytics.galleries.claims import ClaimRule
from evalstore.analytics.galleries.matching import BELOW, Match, Matcher, Verifier
from evalstore.analytics.galleries.rules import Rule
from evalstore.options import SEED
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row

# How far the other speakers lie from the first, in one draw after another.
_SPREADS = (1, 3, 0.3, 10) * 5
_HALVINGS = 20
# Near the threshold, but further than a service that computes in float32 is off by.
_GAP = 0.002


class _Voices:
    """One model's made-up speakers: a, b, and the twins c and d, who always tie."""

    def __init__(self, dim: int, centre: Doubles, rule: Rule, draw: int) -> None:
        random, windows = np.random.default_rng([SEED, draw]), rule.n_enroll or 1
        # On the scale of PLDA's centre, so that a service fails if it does not take that off.
        self._centre, self._size = centre, float(np.linalg.norm(centre)) or 1.0
        points = normalised(random.normal(size=(3, dim)))
        points[1:] = normalised(points[0] + _SPREADS[draw] * points[1:])
        self.enrolments, self._directions = {}, {}
        for name, point in zip("a" if rule.gallery_size == 1 else "abc", points, strict=False):
            unit = normalised(point + 0.3 * normalised(random.normal(size=(windows, dim))))
            gains = random.uniform(0.5, 1.5, (windows, 1))
            self.enrolments[name] = self._placed(gains * unit)
            total = (unit * (gains if rule.raw_centroids else 1)).sum(axis=0)
            self._directions[name] = total / np.linalg.norm(total)
        if "c" in self.enrolments:
            self.enrolments["d"] = self.enrolments["c"]
        own, aside = self._directions["a"], random.normal(size=dim)
        self._aside = normalised((aside - (aside @ own) * own)[None])[0]

    def away(self, angle: float) -> Doubles:
        """From a's centroid at 0 to its opposite at pi."""
        return self._placed(np.cos(angle) * self._directions["a"] + np.sin(angle) * self._aside)

    def close_calls(self) -> list[Doubles]:
        """One with a small lead, and a tie."""
        if len(self._directions) == 1:
            return []
        a, b, c = self._directions.values()
        return [self._placed(0.49 * a + 0.51 * b), self._placed(c)]

    def table(self) -> pa.Table:
        return pa.Table.from_pylist(
            [
                {"speaker": name, "position": position, "vector": vector}
                for name, rows in self.enrolments.items()
                for position, vector in enumerate(rows)
            ]
        )

    def _placed(self, rows: Doubles) -> Doubles:
        """With few digits, to keep the file short."""
        return np.round(self._centre + self._size * rows, 6 - round(np.log10(self._size)))


def of_vectors(con: Connection, rule: Rule, models: Sequence[Row], used: Sequence[Backend]) -> Row:
    """Enrolments and probes, with a vector for each of the rule's inputs."""
    centres = {model["name"]: np.zeros(model["dim"]) for model in models}
    for model, backend in zip(models, used, strict=True):
        centres[model["name"]] = backend.parameters().get("centre", centres[model["name"]])
    for draw in range(len(_SPREADS)):
        voices = [_Voices(model["dim"], centres[model["name"]], rule, draw) for model in models]
        probes = _probes(voices, _deciding(con, rule, voices, used), rule.threshold)
        if on_both_sides(probes):
            break
    enrolments = {
        name: [each.enrolments[name].tolist() for each in voices] for name in voices[0].enrolments
    }
    return {"enrolments": enrolments, "probes": probes}


def of_scores(rule: ClaimRule) -> Row:
    """Where an input is imported scores, there is no vector to start from."""
    *weights, offset = rule.calibration if rule.calibration and rule.calibrated else (1.0, 0.0)
    slope, probes = np.array(weights), []
    for step in (1, 0.01, -0.01, -1):
        scores = slope * (rule.threshold + step - offset) / (slope @ slope or 1)
        probes.append({"scores": scores.tolist()} | _told(Verifier(rule, ()).decide("a", scores)))
    return {"enrolments": None, "probes": probes}


def on_both_sides(probes: list[Row]) -> bool:
    return {None, BELOW} <= {probe["reason"] for probe in probes}


def _deciding(
    con: Connection, rule: Rule, voices: list[_Voices], used: Sequence[Backend]
) -> Callable[[Sequence[Doubles]], Match]:
    centroids = [
        Centroids(con, {}, each.table(), backend, raw=rule.raw_centroids)
        for each, backend in zip(voices, used, strict=True)
    ]
    if isinstance(rule, ClaimRule):
        return lambda probe: Verifier(rule, centroids).verify("a", *(v[None] for v in probe))[0]
    return lambda probe: Matcher(rule, centroids[0]).identify(probe[0][None])[0]


def _probes(
    voices: list[_Voices], decide: Callable[[Sequence[Doubles]], Match], threshold: float
) -> list[Row]:
    """On the way from a's centroid to its opposite: both ends, and each side of the threshold."""

    def angle_of(value: float) -> float:
        inside, outside = 0.0, np.pi
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            found = decide([each.away(middle) for each in voices]).value
            inside, outside = (middle, outside) if (found or 0) >= value else (inside, middle)
        return inside

    gap = _GAP * max(abs(threshold), 1)
    angles = (0, angle_of(threshold + gap), angle_of(threshold - gap), np.pi)
    probes = [[each.away(angle) for each in voices] for angle in dict.fromkeys(angles)]
    probes += map(list, zip(*(each.close_calls() for each in voices), strict=True))
    return [{"vectors": [v.tolist() for v in probe]} | _told(decide(probe)) for probe in probes]


def _told(match: Match) -> Row:
    return {name: getattr(match, name) for name in ("score", "value", "llr", "speaker", "reason")}
