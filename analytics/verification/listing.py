"""A stored trial list as arrays, with what the store's corpora know of its sides."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalstore.analytics.arrays import Numbers
from evalstore.analytics.filters import USUAL_SLICES
from evalstore.analytics.queries import query
from evalstore.analytics.verification.resampling import Trials
from evalstore.errors import EvalstoreError
from evalstore.etl import whole
from evalstore.etl.trials.lists import choose_list
from evalstore.etl.windows import with_audio
from evalstore.schema.connections import Connection
from evalstore.schema.rows import column, registered

MIXED = "(mixed)"
ATTACK = "attack"


@dataclass
class Listing:
    """``enroll`` and ``test`` number sides. Each side has one or more rows of utterances.

    A trial that is no target is a non-target only if it is no spoof either.
    """

    name: str
    enroll: Numbers
    test: Numbers
    target: NDArray[np.bool_]
    spoof: NDArray[np.bool_]
    group: Numbers  # For each trial, its place in ``columns``.
    side_of: Numbers  # For each utterance row, in order, its side.
    speaker: pa.Array | None = None  # By side.
    speaker_names: set[str] = field(default_factory=set)  # By the list and by its corpora.
    labels: dict[str, pa.Array] = field(default_factory=dict)  # By slice, then by side.
    columns: dict[str, pa.Array] = field(default_factory=dict)  # The trials' own, by group.
    window_ids: NDArray[np.int64] | None = None  # By utterance row; -1 where there is none yet.
    segments: pa.Table | None = None  # The corpus and name of each utterance row.
    corpora: list[str] = field(default_factory=list)
    same_session: float | None = None
    unmatched: EvalstoreError | None = None  # Why the utterances are no segments of the store.
    outdated: EvalstoreError | None = None  # Why a generated list no longer fits its corpus.

    @property
    def sides(self) -> int:
        return int(self.side_of[-1]) + 1

    def by_speaker(self) -> Trials | None:
        if self.speaker is None:
            return None
        number = pc.rank(self.speaker, tiebreaker="dense").to_numpy().astype(np.int32) - 1
        left = number[self.enroll]
        return Trials(left, np.where(self.spoof, left, number[self.test]), self.target)

    @property
    def sliceable(self) -> list[str]:
        return sorted([*self.labels, *self.columns])

    def groups(self, name: str) -> tuple[list[str], Numbers]:
        """A column's values, or a label's and MIXED, and each trial's place in them, or -1."""
        coded = (self.labels | self.columns)[name].dictionary_encode()
        values, number = coded.dictionary.to_pylist(), coded.indices.fill_null(-1).to_numpy()
        if name in self.columns:
            return values, number[self.group]
        left, right = number[self.enroll], number[self.test]
        codes = np.where(left == right, left, len(values))
        return [*values, MIXED], np.where((left < 0) | (right < 0), -1, codes)


def utterances(con: Connection, name: str) -> pa.Table:
    """The ``side_no`` and ``utterance`` of every utterance of every side, in order."""
    sql = "select side_no, unnest(utterances) as utterance from trial_sides where trial_list = ?"
    return con.sql(f"{sql} order by all", params=[name]).to_arrow_table()


def segments_of(con: Connection, name: str, rows: pa.Table, corpora: Sequence[str]) -> pa.Table:
    """The ``corpus`` and ``name`` of each of those rows."""
    sql = "select corpus from corpora join trial_lists on drawn_from = corpus where trial_list = $n"
    ids = rows["utterance"].combine_chunks().dictionary_encode()
    found = whole.find_segments(
        con, ids.dictionary.to_pylist(), corpora or column(con, sql, n=name)
    )
    return found.take(ids.indices)


def windows_to_embed(con: Connection, name: str, corpora: Sequence[str]) -> list[int]:
    """A window for each whole utterance of a list, stored inside a write transaction."""
    if not column(con, "from search_sides where trial_list = $name limit 1", name=name):
        choose_list(con, name)
    segments = segments_of(con, name, utterances(con, name), corpora)
    with_audio(con, segments["corpus"].unique().to_pylist())
    return list(dict.fromkeys(whole.add_windows(con, segments)))


def read(
    con: Connection, name: str, corpora: Sequence[str], slices: Sequence[str], notes: list[str]
) -> Listing:
    sql = (
        "select enroll_no, test_no, target is true, target is null, coalesce(group_no, 0) "
        "from trial_pairs where trial_list = ? order by trial_no"
    )
    found = con.sql(sql, params=[name]).to_arrow_table()
    enroll, test, target, spoof, group = (each.to_numpy() for each in found)
    rows = utterances(con, name)
    listing = Listing(name, enroll, test, target, spoof, group, rows["side_no"].to_numpy())
    sql = "select attributes[?] from trial_groups where trial_list = ? order by group_no"
    for key in sorted({*USUAL_SLICES, *slices, ATTACK}):
        values = con.sql(sql, params=[key, name]).to_arrow_table()[0].combine_chunks()
        if values.null_count < len(values):
            listing.columns[key] = values
    try:
        segments = segments_of(con, name, rows, corpora)
        listing.segments, listing.corpora = segments, segments["corpus"].unique().to_pylist()
    except EvalstoreError as error:
        if corpora:
            raise
        if isinstance(error, whole.ExcludedError):
            listing.outdated = _outdated(con, name, "some of its segments are excluded")
            notes.append(f"{name} names excluded segments. Its scores are used as they are.")
        listing.unmatched, nothing = error, pa.nulls(len(rows), pa.string())
        segments = pa.table({"corpus": nothing, "name": nothing})
    numbered = segments.append_column("side_no", rows["side_no"])
    with registered(con, "used", numbered.append_column("row_no", [np.arange(len(rows))])):
        _add_labels(con, listing, slices, notes)
        if listing.corpora:
            sql = (
                f"select coalesce(window_id, -1) from used left join {whole.WHOLE_WINDOWS} "
                "using (corpus, name) order by row_no"
            )
            listing.window_ids = con.sql(sql).to_arrow_table()[0].to_numpy()
            [listing.same_session] = column(con, query("same_session"), name=name)
    return listing


def _outdated(con: Connection, name: str, why: str) -> EvalstoreError | None:
    """An imported list has labels of its own. A generated one has only its corpus's."""
    [corpus] = column(con, "select drawn_from from trial_lists where trial_list = $n", n=name)
    if corpus is None:
        return None
    return EvalstoreError(
        f"The trial list {name} was drawn before {corpus} changed, and {why} now. "
        "Draw a new one with `evalstore trials NAME`."
    )


# A side has a label where all of its utterances agree on it.
_LABELS = """
select {agreed}
from (
    select side_no, t.speaker as listed, nullif(s.speaker, s.name) as stored, {values}
    from used
    join (from trial_sides where trial_list = ?) as t using (side_no)
    left join segments as s using (corpus, name)
    left join recordings as r using (recording)
)
group by side_no
order by side_no
"""
_COLUMNS = {
    "corpus": "s.corpus",
    "language": "s.language",
    "session": "s.session",
    "sample_rate": "r.sample_rate::varchar",
    "format": "r.format",
}


def _add_labels(con: Connection, listing: Listing, slices: Sequence[str], notes: list[str]) -> None:
    names = sorted({*USUAL_SLICES, *slices})
    values = [
        f"coalesce({_COLUMNS.get(name, 'null')}, s.attributes[?], t.attributes[?]) as v{i}"
        for i, name in enumerate(names)
    ]
    columns = ["listed", "stored", *(f"v{i}" for i in range(len(names)))]
    sql = _LABELS.format(
        agreed=", ".join(f"if(min({c}) = max({c}), min({c}), null) as {c}" for c in columns),
        values=", ".join(values),
    )
    parameters = [*(name for name in names for _ in "st"), listing.name]
    table = con.sql(sql, params=parameters).to_arrow_table()
    listed, stored, *labels = (each.combine_chunks() for each in table)
    for name, label in zip(names, labels, strict=True):
        if name in listing.columns:
            continue
        if len(label.drop_null().unique()) > 1:
            listing.labels[name] = label
        elif name in slices and label.null_count == len(label):
            raise EvalstoreError(
                f"The trials have no column {name!r} to slice by. Add it to the list's file, or "
                "join it on with `evalstore ingest --speakers FILE`."
            )
    # A side that is only ever a spoof stands with a speaker that it imitates.
    stands_with, real = np.arange(listing.sides), ~listing.spoof
    stands_with[listing.test[listing.spoof]] = listing.enroll[listing.spoof]
    for sides in (listing.enroll, listing.test[real]):
        stands_with[sides] = sides
    for given in (stored, listed):
        listing.speaker_names |= set(given.drop_null().unique().to_pylist())
        speakers = given.take(stands_with)
        if not speakers.null_count:
            number = speakers.dictionary_encode().indices.to_numpy()
            same = number[listing.enroll] == number[listing.test]
            wrong = (real & (same != listing.target)).sum()
            if wrong:
                listing.outdated = _outdated(
                    con, listing.name, f"{wrong:,} of its labels are wrong"
                )
                notes.append(
                    f"The corpus's speakers contradict {wrong:,} labels of {listing.name}. "
                    "The list's labels are used."
                )
            else:
                listing.speaker = speakers
