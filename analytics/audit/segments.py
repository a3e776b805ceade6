"""One model's view of the segments. Only its stored vectors are held whole, in float32."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalstore.analytics.arrays import Doubles, Numbers, normalised
from evalstore.schema.rows import Row

_BLOCK_WINDOWS = 8192


class Segments:
    """A segment's vector is the mean of its windows', which come by speaker and then segment."""

    def __init__(self, windows: pa.Table, vectors: NDArray[np.float32]) -> None:
        self.windows = windows
        self.window_vectors = vectors
        self._starts = _starts(windows, "segment")
        self._speaker_starts = _starts(windows, "speaker")
        self.speaker_no = self.speakers_of(self._starts[:-1])

    def speakers_of(self, windows: Numbers) -> Numbers:
        return np.searchsorted(self._speaker_starts, windows, "right") - 1

    def segment(self, number: int) -> Row:
        """Its first window."""
        return self.window(self._starts[number])

    def speaker(self, number: int) -> Row:
        """Their first window."""
        return self.window(self._speaker_starts[number])

    def window(self, number: int) -> Row:
        row: Row = self.windows.slice(number, 1).to_pylist()[0]
        return row

    def blocks(self) -> Iterator[tuple[Numbers, Doubles]]:
        """The speaker and the vector of each segment in order, a few whole speakers at a time."""
        firsts = np.unique(self._speaker_starts[:-1] // _BLOCK_WINDOWS, return_index=True)[1]
        edges = np.searchsorted(self._starts, self._speaker_starts[[*firsts, -1]])
        for first, last in pairwise(edges):
            starts = self._starts[first : last + 1]
            unit = normalised(self.window_vectors[starts[0] : starts[-1]])
            totals = np.add.reduceat(unit, starts[:-1] - starts[0])
            yield self.speaker_no[first:last], normalised(totals)

    @cached_property
    def sums(self) -> Doubles:
        """Per speaker, the sum of their segments' vectors."""
        return np.concatenate(
            [
                np.add.reduceat(vectors, np.unique(speakers, return_index=True)[1])
                for speakers, vectors in self.blocks()
            ]
        )


def _starts(windows: pa.Table, name: str) -> Numbers:
    """The first window of each segment or speaker, and then the number of windows."""
    corpus, names = windows["corpus"], windows[name]
    new = pc.or_(pc.not_equal(corpus[1:], corpus[:-1]), pc.not_equal(names[1:], names[:-1]))
    return np.concatenate([[0], np.flatnonzero(new.to_numpy()) + 1, [len(windows)]])
