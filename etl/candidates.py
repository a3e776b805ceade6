"""Where windows can lie in a corpus, and which of them each speaker gives."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.etl.lengths import GRID_RATE, WHOLE
from evalstore.options import SEED
from evalstore.schema.connections import Connection
from evalstore.schema.rows import registered

Integers = NDArray[np.int64]

# A segment with no audio is one sample long, and its name stands in for its content.
ON_GRID = f"""
    select
        corpus, speaker, session, name as segment, recording, channel, path,
        coalesce(recording, name) as content,
        coalesce(round(start_s * {GRID_RATE})::bigint, 0) as start,
        coalesce(round(end_s * {GRID_RATE})::bigint, 1) as stop
    from segments
"""

_SEGMENTS = f"""
with on_grid as (
    {ON_GRID}
    where corpus = $corpus
        and if($all_audio, recording is not null, name in (from among))
)
select
    *,
    dense_rank() over (order by speaker) - 1 as speaker_index,
    coalesce(start < max(stop) over earlier, false) as overlapping
from on_grid
where stop > start
window earlier as (
    partition by speaker, content order by start, stop desc, channel, session, segment
    rows between unbounded preceding and 1 preceding
)
order by speaker, content, start, stop desc, channel, session, segment
"""


class Candidate(NamedTuple):
    """A place for a window. Candidates sort by their rank."""

    rank: bytes
    row: int
    start: int
    length: int
    session: str | None


def window_id(corpus: str, recording: str, channel: int | None, start: int, length: int) -> int:
    """A window's name in 63 bits. Start and length are samples on the grid."""
    digest = hashlib.sha256(f"{corpus}\0{_content(recording, channel)}:{start}:{length}".encode())
    return int.from_bytes(digest.digest()[:8]) >> 1


class Candidates:
    """The windows that one corpus's segments can give, without overlap.

    They come from the segments that have audio, or else from those named in ``among``.
    """

    def __init__(self, con: Connection, corpus: str, among: list[str] | None = None) -> None:
        self.corpus = corpus
        with registered(con, "among", pa.table({"name": pa.array(among or [], pa.string())})):
            chosen = {"corpus": corpus, "all_audio": among is None}
            self._segments = con.sql(_SEGMENTS, params=chosen).to_arrow_table()
        self._start: Integers = self._segments["start"].to_numpy()
        self._stop: Integers = self._segments["stop"].to_numpy()
        self._speaker: Integers = self._segments["speaker_index"].to_numpy()

    def per_speaker(self, seconds: float) -> Integers:
        """How many windows of a length each speaker has room for."""
        return np.bincount(self._speaker, weights=self._lay_out(seconds)[2]).astype(np.int64)

    def choose(
        self, seconds: float, n_enroll: int, n_probes: int, most_probes: int
    ) -> Iterator[pa.Table]:
        """Every speaker's windows with their roles, in batches.

        Enrolments are chosen to leave ``n_probes`` to other sessions. Somebody with no more windows
        than ``n_enroll`` gives them all as probes.
        """
        chosen: list[tuple[Candidate, str, int]] = []
        for ranked in self._ranked(seconds):
            enrolments, probes = _deal(ranked, n_enroll, n_probes)
            chosen += [(each, "enroll", place) for place, each in enumerate(enrolments, 1)]
            chosen += [(each, "probe", place) for place, each in enumerate(probes[:most_probes], 1)]
            if len(chosen) >= 200_000:
                yield self._table(chosen)
                chosen = []
        if chosen:
            yield self._table(chosen)

    def _lay_out(self, seconds: float) -> tuple[Integers, Integers, Integers]:
        """For each segment, where its back-to-back windows begin, their length and their number."""
        first = self._start.copy()
        length = self._stop - first
        if seconds != WHOLE:
            length[:] = round(seconds * GRID_RATE)
        # A segment that overlaps an earlier one carries on where that one's windows ended.
        for row in np.flatnonzero(self._segments["overlapping"].to_numpy()):
            taken = max(0, (self._stop[row - 1] - first[row - 1]) // length[row - 1])
            first[row] = max(first[row], first[row - 1] + taken * length[row - 1])
        return first, length, np.maximum(0, (self._stop - first) // length)

    def _ranked(self, seconds: float) -> Iterator[list[Candidate]]:
        first, length, count = self._lay_out(seconds)
        rows = np.flatnonzero(count > 0)
        runs = zip(
            *(values[rows].tolist() for values in (self._speaker, first, length, count)),
            rows.tolist(),
            *(self._values(name, rows) for name in ("content", "channel", "session")),
            strict=True,
        )
        for _, own in groupby(runs, key=lambda run: run[0]):
            found = []
            for _, begin, size, number, row, recording, channel, session in own:
                prefix = f"{SEED}:{_content(recording, channel)}"
                for start in range(begin, begin + number * size, size):
                    rank = hashlib.sha256(f"{prefix}:{start}:{size}".encode()).digest()
                    found.append(Candidate(rank, row, start, size, session))
            yield sorted(found)

    def _values(self, name: str, rows: Integers) -> list[object]:
        values: list[object] = self._segments[name].take(rows).to_pylist()
        return values

    def _table(self, chosen: list[tuple[Candidate, str, int]]) -> pa.Table:
        candidates, roles, positions = zip(*chosen, strict=True)
        _, rows, starts, lengths, _ = zip(*candidates, strict=True)
        labels = self._segments.take(list(rows))
        places = (labels["content"].to_pylist(), labels["channel"].to_pylist(), starts, lengths)
        kept = ("corpus", "speaker", "session", "segment", "recording", "channel", "path")
        return pa.table(
            {name: labels[name] for name in kept}
            | {
                "window_id": [window_id(self.corpus, *at) for at in zip(*places, strict=True)],
                "start_s": np.array(starts) / GRID_RATE,
                "seconds": np.array(lengths) / GRID_RATE,
                "role": list(roles),
                "position": list(positions),
            }
        )


def _content(recording: str, channel: int | None) -> str:
    return recording if channel is None else f"{recording}/{channel}"


def _deal(
    ranked: list[Candidate], n_enroll: int, n_probes: int
) -> tuple[list[Candidate], list[Candidate]]:
    """One speaker's enrolment windows, and all others as probes, from other sessions first."""
    if len(ranked) <= n_enroll:
        return [], ranked
    enrolling = _enrolling_sessions(Counter(c.session for c in ranked), n_enroll, n_probes)
    inside = [c for c in ranked if c.session in enrolling]
    outside = [c for c in ranked if c.session not in enrolling]
    return inside[:n_enroll], outside + inside[n_enroll:]


def _enrolling_sessions(
    sizes: Counter[str | None], n_enroll: int, n_probes: int
) -> tuple[str | None, ...]:
    """Sessions that hold the enrolment and leave all the probes, or the most, to the others.

    ``sizes`` is in the order of each session's best rank, so names play no part.
    """
    room = sizes.total() - n_probes
    for session, size in sizes.items():
        if n_enroll <= size <= room:
            return (session,)
    # Subset sum: one set of sessions for each total, growing only those still short of n_enroll.
    sets: dict[int, tuple[str | None, ...]] = {0: ()}
    for session, size in sizes.items():
        for total, members in list(sets.items()):
            if total < n_enroll:
                sets.setdefault(total + size, (*members, session))
    return sets[min(total for total in sets if total >= n_enroll)]
