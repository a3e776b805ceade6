"""Every figure of one cell, as plain rows. Each is computed when it is asked for."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from evalstore.analytics.open_set import pairs
from evalstore.analytics.open_set.leave_one_out import causes, ranks
from evalstore.analytics.open_set.leave_one_out.blocks import Block, Reader, read_blocks
from evalstore.analytics.open_set.leave_one_out.cell import Cell, Flags, Row, lots, weights
from evalstore.analytics.open_set.leave_one_out.extrapolation import base_size, larger
from evalstore.analytics.open_set.leave_one_out.groups import Labels, group_rows
from evalstore.analytics.open_set.leave_one_out.points import at_target, at_threshold
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate, Resamples
from evalstore.analytics.open_set.leave_one_out.search import Matches, Search
from evalstore.analytics.open_set.leave_one_out.sizes import Smaller
from evalstore.analytics.open_set.leave_one_out.thresholds import RULES, Searches, searches
from evalstore.analytics.roc import Roc
from evalstore.analytics.threads import Result, in_threads
from evalstore.options import RESAMPLES, SEED

TARGETS = (0.001, 0.003, 0.01, 0.05, 0.1)
_DET_POINTS = 200


class Figures:
    """``gallery_size`` is the headline's, and by default that of the gallery at hand.

    Only operating points are extrapolated. Past the gallery at hand, the rest is measured on it.
    ``matches`` saves the search, where its results are at hand.
    """

    def __init__(
        self,
        cell: Cell,
        gallery_size: int | None = None,
        resamples: int = RESAMPLES,
        seed: int = SEED,
        matches: Matches | None = None,
    ) -> None:
        self.cell, self.seed = cell, seed
        self.gallery_size = gallery_size if gallery_size and cell.size else cell.size
        self.weights = weights(cell.keys, resamples, seed)
        self._kept: dict[tuple[str, int], Resamples] = {}
        self._matches = matches
        self._smaller: dict[int, Smaller] = {}
        self._pairs: pairs.PairCounter | None = None
        self._cmc: list[Row] = []

    @property
    def measured_size(self) -> int:
        return min(self.gallery_size, self.cell.size)

    @property
    def matches(self) -> Matches:
        """Against the whole gallery at hand, whatever the headline's size."""
        return self._matches or self.score()

    def with_headline(self, gallery_size: int) -> "Figures":
        """For another size. What is computed so far serves both."""
        other = copy(self)
        other.gallery_size = gallery_size
        return other

    def score(self, sizes: Sequence[int] = (), *, for_eer: bool = False) -> Matches:
        """One pass serves the search, these smaller galleries and the EER, if they are due.

        The figures call it as they need it. Calling it first, for all of them, saves passes.
        """
        cell, readers = self.cell, list[Reader]()
        drawn = [size for size in sizes if size < cell.size and size not in self._smaller]
        smaller = Smaller(cell, drawn, self.seed) if drawn else None
        if smaller:
            cell = smaller.cell
            readers.append(smaller.read)
            self._smaller |= dict.fromkeys(drawn, smaller)
        if self._matches is None:
            search = Search(cell)
            readers.append(search.read)
            self._matches = search.matches
        if for_eer and pairs.precision(cell.probes, cell.gallery) is np.float32:
            self._pairs = counter = pairs.PairCounter(cell.probes, cell.gallery)

            # It sorts the scores, so it comes last.
            def count_pairs(block: Block) -> None:
                counter.add(block.rows, block.rough)

            readers.append(count_pairs)
        if readers:
            read_blocks(cell, smaller.order if smaller else cell.probes.usable(), readers)
        return self._matches

    def searches(self, rule: str = "combined") -> Searches:
        return self._at(rule, self.measured_size).searches

    def points(
        self, targets: Sequence[float], sizes: Sequence[int] = (), rules: Sequence[str] = RULES
    ) -> list[Row]:
        """Operating points at the headline's size, and at any others."""
        whole, targets = self.cell.size, list(dict.fromkeys(targets))
        wanted = sorted({self.gallery_size, *(sizes if whole else ())})
        self.score([*wanted, base_size(whole)] if wanted[-1] > whole else wanted)

        def at_size(resamples: Resamples) -> list[Row]:
            with_mean = resamples.searches.gallery_size == self.measured_size
            return [row for target in targets for row in at_target(resamples, target, with_mean)]

        measured = self._each(rules, [size for size in wanted if size <= whole], at_size, targets)
        rows = [row for found in measured for row in found]
        if wanted[-1] <= whole:
            return rows
        ends = self._each(RULES, [base_size(whole), whole], lambda resamples: resamples)
        return rows + [
            larger(ends, rule, size, target, normalised=self.cell.normalised)
            for size in wanted
            if size > whole
            for rule in rules
            for target in targets
        ]

    def at_threshold(
        self, threshold: float, rule: str = "combined", probes: Flags | None = None
    ) -> Row:
        """The rates of a given threshold, on all probes or on the chosen ones."""
        found = self.searches(rule)
        if probes is not None:
            found = replace(
                found,
                known=found.known.where(probes[found.known.probe]),
                strangers=found.strangers.where(probes[found.strangers.probe]),
            )
        return at_threshold(found, threshold, self.weights) | _counts(found)

    def counts(self) -> Row:
        return _counts(self.searches())

    def estimates(
        self, target: float, rule: str = "combined", probes: Flags | None = None
    ) -> dict[str, Estimate]:
        """For comparisons: ``dir`` and ``mean_dir`` in every resample.

        They are of all known probes, or of the chosen ones at the thresholds of all.
        """
        resamples = self._at(rule, self.measured_size)
        every = resamples.searches.known
        known = None if probes is None else every.where(probes[every.probe])
        return {"dir": resamples.dir(target, known), "mean_dir": resamples.mean_dir(target, known)}

    def groups(self, target: float, labels: Labels, rule: str = "combined") -> list[Row]:
        return group_rows(self._at(rule, self.measured_size), target, labels)

    def speaker_errors(self, target: float, rule: str = "combined") -> list[Row]:
        found = self.searches(rule)
        return causes.speaker_rows(found, found.strangers.threshold(target))

    def pair_errors(self, target: float, rule: str = "combined") -> list[Row]:
        found = self.searches(rule)
        return causes.pair_rows(found, found.strangers.threshold(target))

    def look_alikes(self, target: float, rule: str = "combined") -> list[Row]:
        """In the whole gallery at hand."""
        found = self._at(rule, self.cell.size).searches
        return causes.look_alikes(self.cell, self.matches, found, target)

    def cmc(self) -> list[Row]:
        """In the whole gallery at hand. The first row is top-1."""
        if not self._cmc:
            known = self._at("combined", self.cell.size).searches.known
            self._cmc = ranks.cmc_rows(self.cell, self.matches, known, self.weights)
        return self._cmc

    def eer(self) -> tuple[Roc, Estimate] | None:
        """The thinned DET curve and the EER over all pairs; None without pairs of both kinds."""
        cell, known = self.cell, self.cell.enrolled[self.cell.probes.speaker_no]
        if self._pairs:
            curve = self._pairs.roc()
        else:
            curve, _ = pairs.measure(cell.probes, known, cell.gallery, None)
        if curve is None:
            return None
        return curve.thinned(_DET_POINTS), ranks.eer(cell, self.matches, curve, self.weights)

    def quarter_check(self, target: float, rule: str = "combined") -> Row | None:
        """What a random quarter of the gallery predicts for the whole, beside what it gives."""
        cell, members = self.cell, self.cell.gallery.speaker_no
        if cell.size < 12:
            return None
        # The next seed's lots, so that the quarter is no stretch of the ring.
        lot = lots(cell.keys, self.seed + 1)
        quarter = replace(
            cell, enrolled=cell.enrolled & (lot < np.sort(lot[members])[cell.size // 4])
        )
        part = Figures(quarter, cell.size, self.weights.shape[1], self.seed)
        (predicted,) = part.points([target], rules=[rule])
        found = self._at(rule, cell.size).searches
        measured = float(found.dir(found.strangers.threshold(target)))
        return predicted | {
            "quarter_size": quarter.size,
            "measured_dir": measured,
            "measured_far": at_threshold(found, predicted["threshold"], self.weights)["far"],
            "within": predicted["dir_low"] <= measured <= predicted["dir_high"],
        }

    def _at(self, rule: str, size: int) -> Resamples:
        return self._each([rule], [size], lambda resamples: resamples)[0]

    def _each(
        self,
        rules: Sequence[str],
        sizes: Sequence[int],
        read: Callable[[Resamples], Result],
        targets: Sequence[float] = (),
    ) -> list[Result]:
        """Sizes that are read again are kept. The others are resampled only at ``targets``."""
        cell, matches = self.cell, self.score(sizes)
        again = (cell.size, self.measured_size, base_size(cell.size))

        def work(size: int) -> list[Result]:
            missing = size < cell.size and any((rule, size) not in self._kept for rule in rules)
            sides = self._smaller[size].matches(size) if missing else (matches, matches)
            results = []
            for rule in rules:
                resamples = self._kept.get((rule, size)) or Resamples(
                    searches(cell, rule, *sides, size),
                    self.weights,
                    () if size in again else targets,
                )
                if size in again:
                    self._kept[rule, size] = resamples
                results.append(read(resamples))
            return results

        return [result for results in in_threads(work, sizes) for result in results]


def _counts(found: Searches) -> Row:
    return {
        "known_speakers": found.known.speakers,
        "known_probes": len(found.known.value) // found.draws,
        "stranger_speakers": int(np.count_nonzero(np.bincount(found.strangers.speaker))),
        "stranger_probes": len(found.strangers) // found.draws,
        "draws": found.draws,
    }
