"""One window in every segment, so that an audit covers those that no plan chose."""

from collections.abc import Sequence

import pyarrow as pa

from evalstore.etl.candidates import window_id
from evalstore.etl.lengths import GRID_RATE
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, fetch, registered

_LENGTH = 4 * GRID_RATE


def cover_segments(con: Connection, corpora: Sequence[str], models: Sequence[str]) -> list[int]:
    """Add a window to each segment that one of the models has no vector in, and return their ids.

    It is the middle one of the segment's back-to-back 4 s windows, or all of a shorter segment.
    """
    segments = fetch(
        con,
        "with embedded as (select corpus, segment as name, recording from embeddings "
        "join windows using (window_id) where model in $models "
        "group by corpus, segment, recording having count(distinct model) = len($models)) "
        "select corpus, speaker, session, name as segment, recording, channel, path, "
        "start_s, end_s from segments anti join embedded using (corpus, name, recording) "
        "where corpus in $corpora and recording is not null order by corpus, name",
        corpora=list(corpora),
        models=list(models),
    )
    windows: dict[int, Row] = {}
    for row in segments:
        first, stop = round(row["start_s"] * GRID_RATE), round(row.pop("end_s") * GRID_RATE)
        if length := min(_LENGTH, stop - first):
            start = first + ((stop - first) // length - 1) // 2 * length
            key = window_id(row["corpus"], row["recording"], row["channel"], start, length)
            place = {"window_id": key, "start_s": start / GRID_RATE, "seconds": length / GRID_RATE}
            windows.setdefault(key, row | place)
    if windows:
        with registered(con, "covering", pa.Table.from_pylist(list(windows.values()))):
            con.execute(
                "insert into windows by name from covering anti join windows using (window_id)"
            )
    return list(windows)
