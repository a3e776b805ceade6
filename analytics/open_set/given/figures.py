"""One system's figures on a given gallery and its probes, with intervals over speakers."""

from dataclasses import replace

import numpy as np

from evalstore.analytics.arrays import Doubles, Numbers
from evalstore.analytics.open_set.leave_one_out.cell import Cell, weights
from evalstore.analytics.open_set.leave_one_out.resampling import (
    Estimate,
    Resamples,
    share,
    weighted_counts,
)
from evalstore.analytics.open_set.leave_one_out.search import Matches
from evalstore.analytics.open_set.leave_one_out.thresholds import searches
from evalstore.analytics.roc import RocCounter
from evalstore.analytics.scoring import Vectors

# Each has a weight in every resample. More speakers of a kind are resampled in so many groups.
MOST_GROUPS = 10_000
_LEVELS = 100


class Figures:
    """``speaker`` has each probe's number, and those below ``gallery_size`` are enrolled.

    ``keys`` has an entry per speaker. Systems with the same keys and seed can be compared.
    """

    def __init__(
        self,
        matches: Matches,
        speaker: Numbers,
        gallery_size: int,
        keys: Numbers,
        resamples: int,
        seed: int,
    ) -> None:
        number, enrolled = np.arange(len(keys)), min(gallery_size, MOST_GROUPS)
        strangers = enrolled + (number[gallery_size:] - gallery_size) % MOST_GROUPS
        # The match -1 of a failed probe picks the last.
        group = np.concatenate([number[:gallery_size] % MOST_GROUPS, strangers, [-1]])
        keys = np.append(keys[:enrolled], keys[gallery_size:][:MOST_GROUPS])
        self._cell = Cell(
            Vectors(np.empty((len(speaker), 0)), group[speaker]),
            Vectors(np.ones((enrolled, 1)), np.arange(enrolled)),
            np.arange(len(keys)) < enrolled,
            keys,
        )
        self._as_known = replace(matches, first_no=group[matches.first_no])
        known = speaker < gallery_size
        self._as_stranger = replace(
            matches,
            first=np.where(known, -np.inf, matches.first),
            second=np.where(known, -np.inf, matches.second),
            first_no=np.where(known, -1, self._as_known.first_no),
        )
        self._size, self._kept = gallery_size, dict[str, Resamples]()
        self.weights = weights(keys, resamples, seed)

    def under(self, rule: str) -> Resamples:
        """Rule fixed goes by the score, as strict does."""
        rule = "combined" if rule == "combined" else "strict"
        if rule not in self._kept:
            found = searches(self._cell, rule, self._as_known, self._as_stranger, self._size)
            self._kept[rule] = Resamples(found, self.weights)
        return self._kept[rule]

    def estimates(self, target: float, rule: str) -> dict[str, Estimate]:
        """For comparisons. The threshold is no surer than the strangers are many."""
        found = self.under(rule)
        both = {"dir": found.dir(target), "mean_dir": found.mean_dir(target)}
        return {name: replace(each, speakers=self._fewer(rule)) for name, each in both.items()}

    def within_rank(self, most: int) -> Estimate:
        known = self.under("strict").searches.known
        rank = self._as_known.rank[known.probe]
        return share(known, (rank > 0) & (rank <= most), 1, self.weights)

    def eer(self, rule: str, *, top1: bool) -> Estimate:
        """Known against unknown probes. For top-1, a wrong name is a miss at every threshold."""
        found = self.under(rule).searches
        known, strangers = found.known, found.strangers
        values = np.where(known.right, known.value, -np.inf) if top1 else known.value
        counter = RocCounter(values)
        counter.add(strangers.value)
        curve = counter.roc()
        assert curve is not None

        # Level i rejects what is at most levels[i]. The levels are densest where errors are rare.
        lowest = np.sort(values[values > -np.inf])
        levels = np.unique([-np.inf, *_first_few(lowest), *_first_few(strangers.value), np.inf])
        steps, step = len(levels), np.searchsorted(levels, strangers.value)
        missed = weighted_counts(
            np.searchsorted(levels, values), known.speaker, steps, self.weights
        )
        sides = np.append(strangers.speaker, strangers.match)
        rejected = weighted_counts(np.tile(step, 2), sides, steps, self.weights)
        rejected -= np.bincount(step, minlength=steps).cumsum()[:, None]
        miss = missed / missed[-1]
        gap = miss - 1 + rejected / np.maximum(rejected[-1], 1e-6)
        gap[-1] = 1
        after, each = np.maximum((gap >= 0).argmax(axis=0), 1), np.arange(gap.shape[1])
        part = gap[after - 1, each] / np.minimum(gap[after - 1, each] - gap[after, each], -1e-12)
        resampled = miss[after - 1, each] + part * (miss[after, each] - miss[after - 1, each])
        return Estimate(curve.eer(), resampled.clip(0, 1), self._fewer(rule), len(values))

    def _fewer(self, rule: str) -> int:
        """The speakers on the side that has fewer: of known probes, or of unknown ones."""
        found = self.under(rule).searches
        return min(len(np.unique(side.speaker)) for side in (found.known, found.strangers))


def _first_few(values: Doubles) -> Doubles:
    """The first values, and then ever fewer."""
    places = np.geomspace(1, max(len(values), 1), _LEVELS).round().astype(int) - 1
    chosen: Doubles = values[places[places < len(values)]]
    return chosen
