"""Window plans: which lengths, and how many enrolments and probes, a set of corpora gives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from evalstore.errors import EvalstoreError
from evalstore.etl.candidates import Candidates, Integers
from evalstore.etl.lengths import (
    DEFAULT_SECONDS,
    MIN_SPEAKERS,
    SHORTER_SECONDS,
    WHOLE,
    describe,
    parse_seconds,
    shortest_of,
    too_short,
)
from evalstore.etl.plans import N_ENROLL, N_PROBES, Counts, has_plan, stored_plans, write_plan
from evalstore.options import at_least
from evalstore.schema.connections import Connection
from evalstore.schema.names import require
from evalstore.schema.rows import column

_FEWEST_PROBES = 2
_LONGER_LENGTH_PERCENT = 90


@dataclass(frozen=True)
class Plan:
    """What was planned. Where lengths differ in their counts, these are the smallest."""

    seconds: tuple[float, ...]
    n_enroll: int
    n_probes: int
    notes: tuple[str, ...]
    speakers: dict[float, int]


def plan_windows(
    con: Connection,
    corpora: Sequence[str],
    seconds: Sequence[float] | None = None,
    n_enroll: int | None = None,
    n_probes: int | None = None,
) -> Plan:
    """Fill ``windows``, ``plans`` and ``planned_windows``, inside a write transaction.

    With no ``seconds``, the lengths are those already planned and the default ones that nearly
    all usable speakers can fill; or, where the segments are too short for those, one that fits.
    Counts that are not given are those given earlier, else defaults.
    """
    at_least(1, enroll=n_enroll, probes=n_probes)
    pool = Pool(con, with_audio(con, corpora))
    short: list[float] = []
    if seconds is None:
        short = pool.short_lengths(n_enroll, n_probes)
        lengths = short or sorted({*DEFAULT_SECONDS, *pool.planned})
    else:
        lengths = parse_seconds(seconds)
    shortest = shortest_of(short or [*lengths, *pool.planned])
    no_options = seconds is None and n_enroll is None and n_probes is None
    counts = {
        length: (no_options and pool.settled(length))
        or pool.counts(length, shortest, n_enroll, n_probes)
        for length in lengths
    }
    filled = {length: pool.filled(length, counts[length].total) for length in lengths}
    notes: list[str] = []
    if seconds is None:
        lengths, notes = _default_lengths(pool, counts, filled, shortest)
    if short:
        notes.insert(0, f"{too_short(lengths)} Choose another length with --seconds.")
    for length in lengths:
        if not filled[length]:
            raise _unfilled(pool, length, counts[length])
    for length in lengths:
        for corpus in pool.corpora:
            if not has_plan(con, corpus, length, counts[length]):
                write_plan(con, corpus, length, counts[length])
    shrunk = dict.fromkeys(
        _shrunk_note(counts[length]) for length in lengths if counts[length].shrunk
    )
    return Plan(
        seconds=tuple(lengths),
        n_enroll=min(counts[length].n_enroll for length in lengths),
        n_probes=min(counts[length].n_probes for length in lengths),
        notes=(*shrunk, *notes),
        speakers={length: filled[length] for length in lengths},
    )


def with_audio(con: Connection, corpora: Sequence[str]) -> list[str]:
    """The corpora less those that are only imported vectors, whose plan the import made."""
    silent = column(con, "select corpus from segments group by corpus having count(recording) = 0")
    kept = [name for name in corpora if name not in silent]
    if corpora and not kept:
        raise EvalstoreError(
            f"{', '.join(corpora)}: only vectors were imported, so there is no audio to embed. "
            "Add some with `evalstore ingest PATH`."
        )
    return kept


class Pool:
    """Corpora that are planned together, so that they share their counts."""

    def __init__(
        self, con: Connection, corpora: Sequence[str], among: list[str] | None = None
    ) -> None:
        require(con, "corpus", corpora)
        if not corpora:
            raise EvalstoreError(
                "There is no corpus to plan. Add one with `evalstore ingest PATH`."
            )
        names = sorted(set(corpora))
        self.corpora = [Candidates(con, name, among) for name in names]
        self.plans = {name: stored_plans(con, name) for name in names}
        self.planned = {length for plans in self.plans.values() for length in plans}
        [self._basis] = column(
            con,
            "select coalesce(bit_xor(md5_number([corpus, name, speaker, session, path, recording, "
            "channel::varchar, start_s::varchar, end_s::varchar]::varchar)), 0)::varchar "
            "from segments where list_contains($names, corpus)",
            names=names,
        )

    def room(self, seconds: float) -> Integers:
        """How many windows of a length each speaker has room for."""
        return np.concatenate([corpus.per_speaker(seconds) for corpus in self.corpora])

    def filled(self, seconds: float, windows: int) -> int:
        """How many speakers have room for that many windows."""
        return int((self.room(seconds) >= windows).sum())

    def short_lengths(self, n_enroll: int | None, n_probes: int | None) -> list[float]:
        """What to take in place of the default lengths, if the segments are too short for those.

        They are too short if the first default length loses more than half of the speakers who
        have enough segments, or leaves too few for a run where a shorter one would not.
        """
        windows = self.counts(WHOLE, WHOLE, n_enroll, n_probes).total
        fewest = min(windows, 1 + _FEWEST_PROBES)
        whole = self.filled(WHOLE, fewest)
        can_run = max(whole, self.filled(SHORTER_SECONDS[-1], fewest)) >= MIN_SPEAKERS
        least = MIN_SPEAKERS if can_run else 1
        if self.filled(DEFAULT_SECONDS[0], fewest) >= max(whole / 2, least):
            return []
        # Models are compared on the same windows, so a length that was planned stays.
        planned = [s for s in sorted(self.planned) if self.filled(s, fewest) >= least]
        if planned:
            return [] if DEFAULT_SECONDS[0] in planned else planned
        # Where speakers have too few segments, each segment has to give several windows.
        possible = self.filled(WHOLE if whole >= least else SHORTER_SECONDS[-1], windows)
        needed = max(possible * _LONGER_LENGTH_PERCENT / 100, min(possible, least), 1)
        fitting = (s for s in (*SHORTER_SECONDS, WHOLE) if self.filled(s, windows) >= needed)
        return list(islice(fitting, 1))

    def settled(self, seconds: float) -> Counts | None:
        """The stored counts of a length, if they were made for these very segments."""
        first, *others = (plans.get(seconds) for plans in self.plans.values())
        same = first and first.basis == self._basis and all(other == first for other in others)
        return first if same else None

    def counts(
        self, seconds: float, shortest: float, n_enroll: int | None, n_probes: int | None
    ) -> Counts:
        """A length's counts: given, else remembered, else the most that half, and six, can fill."""
        earlier = [plans[seconds] for plans in self.plans.values() if seconds in plans] or [
            counts for plans in self.plans.values() for counts in plans.values()
        ]
        n_enroll = n_enroll or _largest(counts.chosen_enroll for counts in earlier)
        n_probes = n_probes or _largest(counts.chosen_probes for counts in earlier)
        # How many whole segments a speaker has says nothing of their seconds, nor the reverse.
        room = self.room(WHOLE if seconds == WHOLE else shortest)
        enroll, probes = wanted = n_enroll or N_ENROLL, n_probes or N_PROBES
        needed = len(room) / 2
        if (room >= (n_enroll or 1) + (n_probes or _FEWEST_PROBES)).sum() >= MIN_SPEAKERS:
            needed = max(needed, MIN_SPEAKERS)
        while (room >= enroll + probes).sum() < needed:
            if n_probes is None and probes > _FEWEST_PROBES:
                probes -= 1
            elif n_enroll is None and enroll > 1:
                enroll -= 1
            else:
                break
        return Counts(enroll, probes, (enroll, probes) != wanted, n_enroll, n_probes, self._basis)


def _largest(counts: Iterable[int | None]) -> int | None:
    return max(filter(None, counts), default=None)


def _default_lengths(
    pool: Pool, counts: dict[float, Counts], filled: dict[float, int], shortest: float
) -> tuple[list[float], list[str]]:
    """The lengths to take when none is named, and a note on each that is left out."""
    usable = filled[shortest]
    kept, notes = [], []
    for length, speakers in filled.items():
        if not speakers:
            notes.append(
                f"Left out {describe(length)}: no speaker has {counts[length].total} such windows."
            )
        elif length in pool.planned or 100 * speakers >= _LONGER_LENGTH_PERCENT * usable:
            kept.append(length)
        else:
            option = ",".join(f"{s:g}" for s in sorted({*kept, length} - {WHOLE}))
            notes.append(
                f"Left out {describe(length)}: only {speakers} of the {usable} usable speakers can "
                f"fill it. Get it with --seconds {option}."
            )
    return kept or [shortest], notes


def _shrunk_note(counts: Counts) -> str:
    wanted = f"{counts.chosen_enroll or N_ENROLL} + {counts.chosen_probes or N_PROBES}"
    return (
        f"Too few speakers can fill {wanted} windows, so each gives {counts.n_enroll} for "
        f"enrolment. Protocols that need equal numbers of probes take {counts.n_probes}."
    )


def _unfilled(pool: Pool, seconds: float, counts: Counts) -> EvalstoreError:
    most = int(pool.room(seconds).max(initial=0))
    remedies = ["add audio"]
    if most >= 2:
        remedies.insert(0, "ask for fewer with --enroll and --probes")
    remedies.insert(0, "give --seconds a shorter length" if seconds else "use --seconds 2")
    if seconds and pool.filled(WHOLE, 1 + _FEWEST_PROBES):
        remedies.insert(1, "use --seconds whole")
    return EvalstoreError(
        f"No speaker of {', '.join(pool.plans)} can fill {counts.n_enroll} enrolment and "
        f"{counts.n_probes} probe windows of {describe(seconds)}: the most that any has is {most}. "
        f"To go on, {', '.join(remedies[:-1])}, or {remedies[-1]}."
    )
