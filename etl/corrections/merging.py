"""Taking in the corrections of another store, which is attached as ``theirs``."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from evalstore.etl.corrections import overlay
from evalstore.etl.corrections.making import next_number
from evalstore.etl.corrections.rules import People, audio_of, describe, sharing_audio
from evalstore.etl.outputs.escaping import plain
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch

Clash = tuple[Row, list[Row]]  # One of ours, and those of theirs that it keeps out.


@dataclass
class Offer:
    """``new`` has an entry for each corpus that either store has corrected."""

    new: dict[str, list[Row]] = field(default_factory=dict)
    conflicts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def offered(con: Connection) -> Offer:
    """Their corrections that this store lacks, less those that contradict its own."""
    offer = Offer()
    for corpus in column(
        con,
        "select corpus from corrections semi join theirs.main.corpora using (corpus) "
        "union select corpus from theirs.main.corrections order by corpus",
    ):
        ours = overlay.stored(con, corpus)
        sql = "from theirs.main.corrections where corpus = $corpus order by number"
        theirs = fetch(con, sql, corpus=corpus)
        # The time of making tells a correction in every copy, whatever its number there.
        sql = "select created_at from {}.internal.undone_corrections where corpus = $corpus"
        undone_here, undone_there = (
            set(column(con, sql.format(side), corpus=corpus)) for side in ("store", "theirs")
        )
        seen_here = undone_here | {row["created_at"] for row in ours}
        seen_there = undone_there | {row["created_at"] for row in theirs}
        mine = [row for row in ours if row["created_at"] not in seen_there]
        new = [row for row in theirs if row["created_at"] not in seen_here]
        together = sharing_audio(overlay.near(con, corpus, [*mine, *new]))
        clashes = [
            *_on_segments(mine, new, People([*ours, *new]), together),
            *_on_pairs(ours, mine, new),
        ]
        offer.conflicts += [
            f"In {corpus}, correction {own['number']} here ({describe(own)}) contradicts "
            f"correction {kept_out[-1]['number']} there ({describe(kept_out[-1])})."
            for own, kept_out in clashes
        ]
        refused = {row["number"] for _, kept_out in clashes for row in kept_out}
        said = set(map(_statement, mine))
        offer.new[corpus] = [
            row for row in new if row["number"] not in refused and _statement(row) not in said
        ]
        offer.notes += [
            f"Correction {row['number']} ({describe(row)}) was undone in the other store. It stays "
            f"here until you run `evalstore fix undo {row['number']}`."
            for row in ours
            if row["created_at"] in undone_there
        ]
    return offer


def take(con: Connection, offer: Offer, runs: Sequence[str]) -> int:
    """Add them after this store's own, with the next free numbers. ``runs`` are those that came."""
    for corpus, new in offer.new.items():
        if new:
            numbered = [row | {"number": n} for n, row in enumerate(new, next_number(con))]
            overlay.lay(con, corpus, [*overlay.stored(con, corpus), *numbered])
    con.execute(
        "update run_corrections as r set number = c.number from corrections as c "
        "where (r.corpus, r.created_at) = (c.corpus, c.created_at) and list_contains(?, r.run)",
        [list(runs)],
    )
    for note in offer.notes:
        log.warning("%s", plain(note))
    return sum(map(len, offer.new.values()))


def _statement(row: Row) -> tuple[object, ...]:
    """What two people may each have said. Relabels of one segment count as one."""
    if row["segment"] is None:
        return row["kind"], frozenset((row["speaker"], row["other_speaker"]))
    return row["kind"], row["segment"], audio_of(row)


def _on_segments(
    mine: Sequence[Row], new: Sequence[Row], people: People, together: dict[str, list[str]]
) -> Iterator[Clash]:
    """Two speakers for the same audio, or a segment that one store changed and one confirmed."""
    relabels: defaultdict[str, tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
    verdicts: defaultdict[str, tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((mine, new)):
        for row in (row for row in rows if row["segment"] in together):
            verdicts[row["segment"]][side].append(row)
            if row["kind"] == "relabel":
                relabels[together[row["segment"]][0]][side].append(row)
    for own, other in relabels.values():
        if own and other and not people.same(own[-1]["other_speaker"], other[-1]["other_speaker"]):
            yield own[-1], other
    for own, other in verdicts.values():
        if own and other:
            only_heard = [all(row["kind"] == "confirm" for row in rows) for rows in (own, other)]
            if only_heard[0] != only_heard[1]:
                yield own[-1], other


def _on_pairs(ours: Sequence[Row], mine: Sequence[Row], new: Sequence[Row]) -> Iterator[Clash]:
    """Two speakers whom one store merged, and the other confirmed as two people."""

    def apart(rows: Sequence[Row]) -> list[Row]:
        pairs = (row for row in rows if row["kind"] == "confirm" and row["segment"] is None)
        return [row for row in pairs if row["state"] == "applied"]

    def joined(pair: Row, corrections: Sequence[Row]) -> bool:
        return People(corrections).same(pair["speaker"], pair["other_speaker"])

    taken = list(ours)
    for row in (row for row in new if row["kind"] == "merge"):
        if broken := [pair for pair in apart(mine) if joined(pair, [*taken, row])]:
            yield broken[0], [row]
        else:
            taken.append(row)
    for pair in (pair for pair in apart(new) if joined(pair, ours)):
        yield next(row for n, row in enumerate(ours, 1) if joined(pair, ours[:n])), [pair]
