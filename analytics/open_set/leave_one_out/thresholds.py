"""What a rule makes of the searches: their values, a threshold, and the limits of FAR."""

import math
from bisect import bisect_left
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.special import gammaincinv

from evalstore.analytics.arrays import Doubles, Numbers
from evalstore.analytics.open_set.leave_one_out.cell import Cell, Flags
from evalstore.analytics.open_set.leave_one_out.search import Matches
from evalstore.analytics.statistics import ALPHA

RULES = ("combined", "strict")


def rule_values(rule: str, score: Doubles, runner_up: Doubles) -> Doubles:
    """The number that the rule sets against its threshold."""
    if rule == "strict":
        return score
    values: Doubles = score + np.subtract(
        score, runner_up, out=np.zeros(len(score)), where=runner_up > -np.inf
    )
    return values


def impostors_allowed(strangers: int, target: float) -> int:
    """As the SQL macro of this name. Below 0, the strangers are too few for the target."""
    return math.floor(target * (strangers + 1) + 1e-9) - 1


@dataclass(frozen=True)
class Known:
    """Searches for enrolled speakers. A failed one has the value -inf and is not right."""

    probe: Numbers
    speaker: Numbers
    match: Numbers
    value: Doubles
    right: Flags

    @cached_property
    def speakers(self) -> int:
        return int(np.count_nonzero(np.bincount(self.speaker)))

    def hits(self, threshold: float) -> Flags:
        return self.right & (self.value >= threshold)

    def misnamed(self, threshold: float) -> Flags:
        return ~self.right & (self.value >= threshold) & (self.match >= 0)

    def where(self, keep: Flags | Numbers) -> "Known":
        return Known(*(getattr(self, column.name)[keep] for column in fields(self)))


@dataclass(frozen=True)
class Strangers:
    """Searches of a gallery that lacks the speaker, from the highest value down."""

    probe: Numbers
    speaker: Numbers
    match: Numbers
    value: Doubles

    def __len__(self) -> int:
        return len(self.value)

    def where(self, keep: Flags | Numbers | slice) -> "Strangers":
        return Strangers(*(column[keep] for column in vars(self).values()))

    def accepted(self, threshold: float) -> int:
        return bisect_left(self.value, True, key=lambda value: not value >= threshold)

    def above(self, allowed: int) -> float:
        """The lowest threshold that lets at most so many pass."""
        if not len(self):
            return math.inf
        return math.nextafter(self.value[allowed], math.inf) if allowed < len(self) else -math.inf

    def threshold(self, target: float) -> float:
        return self.above(max(impostors_allowed(len(self), target), 0))


@dataclass(frozen=True)
class Searches:
    """Under one rule, at one gallery size, with each probe searched in ``draws`` galleries."""

    rule: str
    gallery_size: int
    known: Known
    strangers: Strangers
    speakers: int
    draws: int

    @cached_property
    def far_limits(self) -> "FarLimits":
        return FarLimits(self.strangers, self.speakers)

    def dir(self, threshold: float) -> float:
        return np.count_nonzero(self.known.hits(threshold)) / max(len(self.known.value), 1)


def searches(
    cell: Cell, rule: str, as_known: Matches, as_stranger: Matches, gallery_size: int
) -> Searches:
    """The matches hold the same number of entries for each probe, one after the other."""
    draws = max(len(as_known.own) // max(len(cell.probes.unit), 1), 1)
    probe = np.arange(len(as_known.own)) // draws
    speaker = cell.probes.speaker_no[probe]

    own, first = as_known.own, as_known.first
    right = own > first
    runner_up = np.where(right, first, np.maximum(own, as_known.second))
    value = rule_values(rule, np.maximum(own, first), runner_up)
    known = Known(probe, speaker, np.where(right, speaker, as_known.first_no), value, right)

    value = rule_values(rule, as_stranger.first, as_stranger.second)
    order = np.argsort(-value)[: np.count_nonzero(as_stranger.first_no >= 0)]
    strangers = Strangers(probe, speaker, as_stranger.first_no, value).where(order)
    everybody = np.count_nonzero(np.bincount(np.append(speaker, cell.gallery.speaker_no)))
    known = known.where(cell.enrolled[speaker])
    return Searches(rule, gallery_size, known, strangers, int(everybody), draws)


class FarLimits:
    """Gamma limits (Fay and Feuer, 1997) that allow for speakers who recur on either side."""

    def __init__(self, strangers: Strangers, speakers: int) -> None:
        self._strangers, self._speakers = strangers, speakers
        each = np.bincount(strangers.speaker)
        self._members, self._most = np.flatnonzero(each), int(each.max(initial=0))
        self._sums: Numbers = np.zeros((3, 1), np.int64)
        self._promised: dict[float, float | None] = {}

    def high(self, threshold: float, alpha: float = ALPHA) -> float:
        """The one-sided upper limit. It adds an unseen speaker, all of whose probes pass."""
        if not len(self._strangers):
            return 1.0
        accepted, variance = self._moments(threshold)
        return self._quantile(accepted + self._most, variance + self._most**2, 1 - alpha)

    def low(self, threshold: float, alpha: float = ALPHA) -> float:
        accepted, variance = self._moments(threshold)
        return self._quantile(accepted, variance, alpha) if accepted else 0.0

    def promised(self, target: float) -> float | None:
        """The lowest threshold whose upper limit is within the target, if there is one."""
        if target not in self._promised:
            above, counts = self._strangers.above, range(int(target * len(self._strangers)) + 1)
            too_many = bisect_left(counts, True, key=lambda count: self.high(above(count)) > target)
            self._promised[target] = above(too_many - 1) if too_many else None
        return self._promised[target]

    def more_speakers(self, target: float) -> int:
        """How many more speakers like these a promise takes, if none of them is accepted."""
        speakers = len(self._members)
        most_over_mean = self._most * speakers / len(self._strangers) if speakers else 1
        return max(math.ceil(-math.log(ALPHA) / target * most_over_mean) - speakers, 1)

    def _moments(self, threshold: float) -> tuple[int, float]:
        accepted = self._strangers.accepted(threshold)
        if accepted >= self._sums.shape[1]:
            self._sums = self._running_sums(2 * accepted)
        by_pair, squares, ours = self._sums[:, accepted].tolist()
        # Each side is centred on the mean of its kind: these strangers, or the other speakers.
        means = ours**2 / len(self._members) if accepted else 0
        means += (2 * accepted - ours) ** 2 / max(self._speakers - len(self._members), 1)
        return accepted, max(squares - means - by_pair, float(by_pair))

    def _running_sums(self, most: int) -> Numbers:
        """For each number of accepts up to ``most``: the squared counts of pairs, those of
        speakers, and the sides that these strangers take.
        """
        top = self._strangers.where(slice(most))
        low, high = np.minimum(top.speaker, top.match), np.maximum(top.speaker, top.match)
        sides = np.column_stack([low, high]).ravel()
        sums = [
            _running_squares(low.astype(np.int64) << 32 | high),
            _running_squares(sides)[1::2],
            np.isin(sides, self._members, kind="table").cumsum()[1::2],
        ]
        return np.pad(sums, ((0, 0), (1, 0)))

    def _quantile(self, mean: float, variance: float, level: float) -> float:
        count = float(gammaincinv(mean**2 / variance, level)) * variance / mean
        return min(count / len(self._strangers), 1.0)


def _running_squares(keys: Numbers) -> Numbers:
    """After each entry, the sum of the squared counts of the keys so far."""
    places, before = np.arange(len(keys)), np.empty(len(keys), np.int64)
    _, codes, counts = np.unique(keys, return_inverse=True, return_counts=True)
    order = np.sort(codes * len(keys) + places) % len(keys)
    before[order] = places - (counts.cumsum() - counts).repeat(counts)
    return (2 * before + 1).cumsum()
