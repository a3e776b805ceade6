"""Figures over all pairs of a probe and a centroid, which are too many to store."""

import threading
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.analytics.arrays import Numbers, cosines, product_blocks
from evalstore.analytics.roc import Roc, RocCounter
from evalstore.analytics.scoring import Vectors
from evalstore.analytics.threads import in_threads

# Past this many pairs, scores are float32. One pair then moves a rate by less than 1e-8.
FLOAT64_PAIRS = 100_000_000
# A matrix product's last bits vary with an entry's place in it, which would split true ties.
_DECIMALS = 12
_NOISE = {np.float64: 1e-13, np.float32: 1e-6}
_SAMPLES = {"full": slice(None), "quarter": slice(None, None, 4)}


def measure(
    probes: Vectors, enrolled: NDArray[np.bool_], gallery: Vectors, threshold: float | None
) -> tuple[Roc | None, pa.Table | None]:
    """The curve over every pair and, given a threshold, the rows of ``rival_counts``.

    ``enrolled`` says of each probe whether its speaker is known. Failed probes have no pairs.
    """
    kind: Any = np.float64 if len(probes.unit) * len(gallery.unit) <= FLOAT64_PAIRS else np.float32
    usable, place = probes.unit.any(axis=1), _own_places(probes, gallery)
    has_own = usable & (place >= 0)
    own = np.full(len(place), np.nan)
    for block in product_blocks(len(place), probes.unit.shape[1]):
        rows = block.start + np.flatnonzero(has_own[block])
        own[rows] = cosines(probes.unit[rows], gallery.unit[place[rows]])
    bar = np.where(enrolled, own - _NOISE[kind], (threshold or 0) + _NOISE[kind]).astype(kind)

    counter, counting = RocCounter(own[has_own].round(_DECIMALS).astype(kind)), threading.Lock()
    rivals = np.zeros((len(_SAMPLES), len(place)), dtype=np.int32)
    columns, scored = gallery.unit.astype(kind, copy=False).T, np.flatnonzero(usable)

    def count(block: slice) -> None:
        rows = scored[block]
        scores = probes.unit[rows].astype(kind, copy=False) @ columns
        targets = np.flatnonzero(has_own[rows])
        scores[targets, place[rows[targets]]] = -np.inf
        if threshold is not None:
            above = scores >= bar[rows, None]
            for found, sample in zip(rivals, _SAMPLES.values(), strict=True):
                found[rows] = [np.count_nonzero(row) for row in above[:, sample]]
        flat = (scores.round(_DECIMALS, out=scores) if kind is np.float64 else scores).ravel()
        flat.sort()
        with counting:
            counter.add(flat[len(targets) :], ordered=True)

    in_threads(count, product_blocks(len(scored), len(gallery.unit)))
    if threshold is None:
        return counter.roc(), None

    hopeless, tables = enrolled & ~(own >= threshold), []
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
        tables.append(pa.table(counts).filter(enrolled | usable))
    return counter.roc(), pa.concat_tables(tables)


def _own_places(probes: Vectors, gallery: Vectors) -> Numbers:
    """The gallery's row for each probe's own speaker; -1 where it has none."""
    places = np.full(
        1 + max(probes.speaker_no.max(initial=0), gallery.speaker_no.max(initial=0)), -1
    )
    places[gallery.speaker_no] = np.arange(len(gallery.unit))
    return places[probes.speaker_no]
