"""The ids under which windows go out to other tools, and finding the windows of such ids.

A window's key is w and its number in hex, which no spreadsheet or JSON reader takes for a number.
Its name is that of its segment, with its milliseconds if it is a part of that.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa

from evalstore.errors import EvalstoreError
from evalstore.etl.whole import WHOLE_WINDOWS
from evalstore.schema.connections import Connection
from evalstore.schema.rows import column, registered

KEY = "printf('w%016x', window_id)"
PART_NAME = "printf('%s-%08.0f-%08.0f', segment, 1000 * start_s, 1000 * (start_s + seconds))"


def key_of(window_id: int) -> str:
    return f"w{window_id:016x}"


def with_twins(windows: str) -> str:
    """A relation of clean windows, and the degraded ones that are made from them."""
    return f"""(
        select *, null::varchar as condition from {windows}
        union all by name
        select w.* replace (d.window_id as window_id), condition
        from degraded_windows as d join {windows} as w on w.window_id = d.clean_id
    )"""


# Outside code often knows a window by the path of its audio file.
_KEY = re.compile(r"(?:.*[/@])?(w[0-9a-f]{16})(?:\.wav)?")
# A segment may have been excluded since its vector went out.
_IDS = rf"""
with segments as (from source_segments)
select asked.id, window_id, corpus, whole from (
    select {KEY} as id, window_id, corpus, false as whole from {with_twins("windows")}
    union all
    select {PART_NAME}, window_id, corpus, false from windows where recording is not null
    union all
    select name, window_id, corpus, true from {WHOLE_WINDOWS}
) as own
join asked on asked.id = replace(nfc_normalize(own.id), '\', '/')
where coalesce(corpus = $corpus, true)
"""


def find_windows(con: Connection, ids: Sequence[str], corpus: str | None) -> list[int | None]:
    """Each id's window, or None if it is unknown. The list is empty where the ids name segments."""
    asked = [found[1] if (found := _KEY.fullmatch(each)) else each for each in ids]
    with registered(con, "asked", pa.table({"id": asked})):
        rows = con.execute(_IDS, {"corpus": corpus}).fetchall()
    meant: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for key, window_id, owner, _ in rows:
        meant[key][window_id] = owner
    # The corpora that have all of the known ids. An id that several have is sought in those.
    owners = {owner for _, _, owner, _ in rows}.intersection(*map(dict.values, meant.values()))
    # The names of one corpus's segments may bring labels and new segments, as any import may.
    if all(whole for *_, whole in rows) and (owners or len(meant) < len(asked)):
        if corpus is None and _KEY.fullmatch(ids[0]) and not _has_segment(con, ids[0]):
            raise EvalstoreError(
                f"The store has none of these windows, such as {ids[0]}. Name the store that wrote "
                "their list with --db, or give the vectors a corpus of their own with --corpus."
            )
        return []
    window_of = {}
    for key, windows in meant.items():
        fitting = [each for each, owner in windows.items() if owner in owners or not owners]
        if len(fitting) > 1:
            raise EvalstoreError(
                f"{key} names several windows, in {', '.join(sorted(set(windows.values())))}. "
                "Choose with --corpus, or use the ids of `evalstore write windows`."
            )
        window_of[key] = fitting[0]
    return [window_of.get(key) for key in asked]


def _has_segment(con: Connection, name: str) -> bool:
    return bool(column(con, "select 1 from source_segments where name = $name", name=name))
