"""Figures over all pairs of a probe and a centroid, which are too many to store."""

import threading
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles, Numbers, product_blocks, row_counts
from evalstore.analytics.roc import Roc, RocCounter
from evalstore.analytics.scoring import Vectors, rescored
from evalstore.analytics.threads import in_threads

# Past this many pairs, scores are float32. One pair then moves a rate by less than 1e-8.
FLOAT64_PAIRS = 100_000_000
# A matrix product's last bits vary with an entry's place in it, which would split true ties.
_DECIMALS = 12
_NOISE = {np.float64: 1e-13, np.float32: 1e-6}
_SAMPLES = {"full": slice(None), "quarter": slice(None, None, 4)}


def precision(probes: Vectors, gallery: Vectors) -> Any:
    """The type of the scores."""
    return np.float64 if len(probes.unit) * len(gallery.unit) <= FLOAT64_PAIRS else np.float32


class PairCounter:
    """Counts blocks of scores, from any thread, against each probe's score with its own speaker."""

    def __init__(self, probes: Vectors, gallery: Vectors) -> None:
        self.place, self.usable = _own_places(probes, gallery), probes.usable()
        known = self.usable[self.place[self.usable] >= 0]
        self.own: Doubles = np.full(len(self.place), np.nan)
        self.own[known] = rescored(probes.unit, known, gallery.unit, self.place[known])
        targets = self.own[known].round(_DECIMALS).astype(precision(probes, gallery))
        self._counter, self._counting = RocCounter(targets), threading.Lock()
        # Scores below every target all count alike, and equal ones take little time to sort.
        self._floor = np.full(len(gallery.unit), targets.min(initial=np.inf))
        self._floor = np.nextafter(self._floor, -np.inf)

    def add(self, rows: Numbers, scores: NDArray[np.floating]) -> None:
        """Of some usable probes, with -inf for their own speakers. It overwrites the scores."""
        if scores.dtype == np.float64:
            scores.round(_DECIMALS, out=scores)
        flat = np.maximum(scores, self._floor, out=scores).ravel()
        flat.sort()
        with self._counting:
            self._counter.add(flat[np.count_nonzero(self.place[rows] >= 0) :], ordered=True)

    def roc(self) -> Roc | None:
        return self._counter.roc()


def measure(
    probes: Vectors, enrolled: NDArray[np.bool_], gallery: Vectors, threshold: float | None
) -> tuple[Roc | None, pa.Table | None]:
    """The curve over every pair and, given a threshold, the rows of ``rival_counts``.

    ``enrolled`` says of each probe whether its speaker is known. Failed probes have no pairs.
    """
    counter, kind = PairCounter(probes, gallery), precision(probes, gallery)
    own, place, scored = counter.own, counter.place, counter.usable
    bar = np.where(enrolled, own - _NOISE[kind], (threshold or 0) + _NOISE[kind]).astype(kind)

    rivals = np.zeros((len(_SAMPLES), len(place)), dtype=np.int32)
    columns = gallery.unit.astype(kind, copy=False).T

    def count(block: slice) -> None:
        rows = scored[block]
        scores = probes.unit[rows].astype(kind, copy=False) @ columns
        targets = np.flatnonzero(place[rows] >= 0)
        scores[targets, place[rows[targets]]] = -np.inf
        if threshold is not None:
            above = scores >= bar[rows, None]
            for found, sample in zip(rivals, _SAMPLES.values(), strict=True):
                found[rows] = row_counts(above[:, sample])
        counter.add(rows, scores)

    in_threads(count, product_blocks(len(scored), len(gallery.unit)))
    if threshold is None:
        return counter.roc(), None

    hopeless, tables = enrolled & ~(own >= threshold), []
    counted = enrolled | np.isin(np.arange(len(place)), scored)
    for found, (name, sample) in zip(rivals, _SAMPLES.items(), strict=True):
        members = gallery.speaker_no[sample]
        counts = {
            "sample": pa.repeat(name, len(place)),
            "gallery_size": pa.repeat(len(members), len(place)),
            "speaker_no": probes.speaker_no,
            "enrolled": enrolled,
            "others": len(members) - np.isin(probes.speaker_no, members),
            "rivals": pa.array(found, mask=hopeless),
        }
        tables.append(pa.table(counts).filter(counted))
    return counter.roc(), pa.concat_tables(tables)


def _own_places(probes: Vectors, gallery: Vectors) -> Numbers:
    """The gallery's row for each probe's own speaker; -1 where it has none."""
    places = np.full(
        1 + max(probes.speaker_no.max(initial=0), gallery.speaker_no.max(initial=0)), -1
    )
    places[gallery.speaker_no] = np.arange(len(gallery.unit))
    return places[probes.speaker_no]
