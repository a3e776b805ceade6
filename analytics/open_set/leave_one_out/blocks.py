"""One pass over the scores of every probe with every centroid, for all that needs them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles, Numbers, cosines, product_blocks
from evalstore.analytics.open_set.leave_one_out.cell import Cell
from evalstore.analytics.scoring import RoughScorer
from evalstore.analytics.threads import in_threads


@dataclass(frozen=True)
class Block:
    """Some probes, each with a row of float32 scores in which its own speaker has -inf."""

    part: slice  # Their places in the order of the pass.
    rows: Numbers  # Their rows among the cell's probes.
    unit: Doubles
    own: Doubles  # In float64; -inf where the speaker has no centroid.
    rough: NDArray[np.float32]
    slack: Doubles  # Two rough scores that are further apart than this are in the right order.


Reader = Callable[[Block], None]


def read_blocks(cell: Cell, order: Numbers, readers: Sequence[Reader]) -> None:
    """``order`` lists the probes. Only the last reader may leave the scores changed."""
    scorer, places = RoughScorer(cell.gallery.unit), cell.places()[cell.probes.speaker_no]

    def work(part: slice) -> None:
        rows = order[part]
        unit, place = cell.probes.unit[rows], places[rows]
        rough, slack = scorer.scores(unit)
        mine = np.flatnonzero(place >= 0)
        rough[mine, place[mine]] = -np.inf
        own = np.where(place >= 0, cosines(unit, cell.gallery.unit[place]), -np.inf)
        block = Block(part, rows, unit, own, rough, slack)
        for read in readers:
            read(block)

    # Twice the usual height, as the readers make hundreds of short calls for each block.
    in_threads(work, product_blocks(len(order) if cell.size else 0, cell.size // 2))
