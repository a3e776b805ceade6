"""Whole segments as windows, which is what trial lists compare and imported vectors stand for."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalstore.errors import EvalstoreError
from evalstore.etl import keys
from evalstore.etl.candidates import ON_GRID, window_id
from evalstore.etl.faults import some
from evalstore.etl.lengths import GRID_RATE
from evalstore.schema.connections import Connection
from evalstore.schema.names import require
from evalstore.schema.rows import column, registered

# The corpus, name and window_id of each segment that has been taken whole.
WHOLE_WINDOWS = f"""(
    select s.corpus, s.segment as name, w.window_id
    from ({ON_GRID}) as s
    join windows as w
        on w.corpus = s.corpus
        and coalesce(w.recording, w.segment) = s.content
        and w.channel is not distinct from s.channel
        and coalesce(round(w.start_s * {GRID_RATE}), 0) = s.start
        and coalesce(round(w.seconds * {GRID_RATE}), 1) = s.stop - s.start
)"""


class ExcludedError(EvalstoreError):
    """Ids name segments that a correction has excluded."""


def add_windows(con: Connection, segments: pa.Table) -> list[int]:
    """The window of each row's ``corpus`` and ``name``, in order. Missing ones are stored."""
    numbered = segments.append_column("row_no", pa.array(range(len(segments)), pa.int64()))
    with registered(con, "asked", numbered):
        rows = con.sql(
            f"select s.*, stop - start as length from asked join ({ON_GRID}) as s "
            "on s.corpus = asked.corpus and s.segment = asked.name order by row_no"
        ).to_arrow_table()
    places = (rows[n].to_pylist() for n in ("corpus", "content", "channel", "start", "length"))
    ids = [window_id(*place) for place in zip(*places, strict=True)]
    with registered(con, "whole", rows.append_column("window_id", pa.array(ids, pa.int64()))):
        con.execute(
            f"""
            insert into windows by name
            select distinct on (window_id)
                window_id, corpus, speaker, session, segment, recording, channel, path,
                if(recording is null, null, start / {GRID_RATE}) as start_s,
                if(recording is null, null, length / {GRID_RATE}) as seconds
            from whole anti join windows using (window_id)
            order by window_id, segment
            """
        )
    return ids


def matching_segments(con: Connection, ids: Sequence[str], corpora: Sequence[str]) -> pa.Table:
    """Every segment that an id can mean, excluded or not, in the named corpora or else in all."""
    known = require(con, "corpus", corpora)
    sql = "select corpus, name, path from source_segments where list_contains(?::text[], corpus)"
    return keys.match(con, ids, con.sql(sql, params=[list(corpora or known)]).to_arrow_table())


def complete_corpora(matches: pa.Table, count: int) -> list[str]:
    """The corpora in which all of that many ids were matched."""
    sizes = matches["corpus"].value_counts().to_pylist()
    return sorted(size["values"] for size in sizes if size["counts"] == count)


def find_segments(con: Connection, ids: Sequence[str], corpora: Sequence[str]) -> pa.Table:
    """The ``corpus`` and ``name`` of the one segment that each id means, in order."""
    matches = matching_segments(con, ids, corpora)
    if complete := complete_corpora(matches, len(ids)):
        matches = matches.filter(pc.is_in(matches["corpus"], pa.array(complete)))
    found = np.bincount(matches["place"].to_numpy(), minlength=len(ids))
    if missing := [ids[place] for place in np.flatnonzero(found == 0).tolist()]:
        raise EvalstoreError(
            f"No single segment in the store answers to {some(missing, 'id')} of the trial "
            "list. Ingest their audio or vectors under those ids."
        )
    if len(matches) > len(ids):
        names = ", ".join(sorted(matches["corpus"].unique().to_pylist()))
        raise EvalstoreError(
            f"The trial list's ids are in several corpora: {names}. Choose with --corpus."
        )
    with registered(con, "matched", matches):
        excluded = column(
            con,
            "select name from original_segments semi join matched using (corpus, name) "
            "where excluded order by name",
        )
    if excluded:
        raise ExcludedError(
            f"The trial list names {some(excluded, 'excluded segment')}. Use a list without "
            "them, or find them with `evalstore fix list` and undo that."
        )
    return matches.sort_by("place").select(["corpus", "name"])
