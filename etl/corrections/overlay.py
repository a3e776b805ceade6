"""Laying a corpus's corrections over its segments, and lifting them off again."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pyarrow as pa

from evalstore.etl.corrections.rules import Outcome, outcome
from evalstore.etl.plans import follow_labels, follow_segments
from evalstore.etl.vectors.corpus import has_imported_plan, plan_imported
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch, insert, registered

# The columns that have one value in all of each speaker's segments, with each speaker's value.
_OF_SPEAKERS = """
with own as (
    select speaker, attributes, count(*) over (partition by speaker) as size
    from segments where corpus = $corpus
),
cells as (
    select speaker, size, unnest(map_entries(attributes), recursive := true) from own
)
select speaker, key, value from cells
group by speaker, key, value, size
qualify bool_and(count(*) = size) over (partition by key) and max(size) over (partition by key) > 1
"""


def stored(con: Connection, corpus: str) -> list[Row]:
    return fetch(con, "from corrections where corpus = $corpus order by number", corpus=corpus)


def save(con: Connection, corpus: str, corrections: Sequence[Row]) -> None:
    """Replace a corpus's rows of ``corrections``."""
    con.execute("delete from corrections where corpus = ?", [corpus])
    if corrections:
        insert(con, "corrections", pa.Table.from_pylist(list(corrections)))


def near(con: Connection, corpus: str, corrections: Sequence[Row]) -> list[Row]:
    """The source's rows that the corrections name, and all others of the same recordings."""
    return fetch(
        con,
        "from source_segments where corpus = $corpus and (name in (select unnest($names::text[])) "
        "or recording in (select unnest($recordings::text[]))) order by name",
        corpus=corpus,
        names=[row["segment"] for row in corrections],
        recordings=[row["recording"] for row in corrections],
    )


def source_speakers(con: Connection, corpus: str) -> set[str]:
    sql = "select distinct speaker from source_segments where corpus = $corpus"
    return set(column(con, sql, corpus=corpus))


def lift(con: Connection, corpus: str) -> None:
    """Make ``segments`` what the source gave."""
    own = "from original_segments where corpus = $corpus"
    for sql in (
        f"delete from segments where corpus = $corpus and name in (select name {own})",
        f"insert into segments by name select * exclude (corrected_speaker, excluded) {own}",
        f"delete {own}",
    ):
        con.execute(sql, {"corpus": corpus})


def lay(con: Connection, corpus: str, corrections: Sequence[Row]) -> list[Row]:
    """Make these the corpus's corrections, and ``segments`` their result. Returns their rows."""
    lift(con, corpus)
    segments = near(con, corpus, corrections)
    speakers = source_speakers(con, corpus)
    result = outcome(corrections, segments, speakers)
    rows = [row | {"state": result.states[row["number"]]} for row in corrections]
    save(con, corpus, rows)
    attributes = _new_attributes(con, corpus, result, segments, speakers)
    name = result.people.name
    with (
        registered(con, "moved", _pairs({n: name(to) for n, to in result.relabelled.items()})),
        registered(con, "merged", _pairs({label: name(label) for label in result.people.merged})),
        registered(con, "described", _pairs(attributes, pa.map_(pa.string(), pa.string()))),
    ):
        con.execute(
            "insert into original_segments by name select s.*, "
            "coalesce(moved.value, merged.value, speaker) as corrected_speaker, "
            "name in (select unnest($excluded::text[])) as excluded from segments as s "
            "left join moved on moved.key = name left join merged on merged.key = speaker "
            "where corpus = $corpus and (excluded or corrected_speaker <> speaker)",
            {"corpus": corpus, "excluded": sorted(result.excluded)},
        )
        same = "s.corpus = $corpus and o.corpus = $corpus and s.name = o.name"
        for sql in (
            f"delete from segments as s using original_segments as o where {same} and excluded",
            "update segments as s set speaker = corrected_speaker, "
            "attributes = coalesce(described.value, o.attributes) "
            f"from original_segments as o left join described on key = o.name where {same}",
        ):
            con.execute(sql, {"corpus": corpus})
    return rows


def follow(con: Connection, corpus: str) -> None:
    """Bring windows and plans in step with the segments, whether those have audio or not."""
    imported = has_imported_plan(con, corpus)
    follow_labels(con, corpus)
    follow_segments(con, corpus)
    if imported:
        plan_imported(con, corpus)


def _new_attributes(
    con: Connection, corpus: str, result: Outcome, segments: Sequence[Row], speakers: set[str]
) -> dict[str, list[tuple[str, str]]]:
    """A relabelled segment takes what describes its new speaker, such as their gender."""
    of_speaker: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for row in fetch(con, _OF_SPEAKERS, corpus=corpus) if result.relabelled else ():
        of_speaker[row["speaker"]][row["key"]] = row["value"]
    found = {}
    for row in (row for row in segments if row["name"] in result.relabelled):
        label = result.relabelled[row["name"]]
        if (label := label if label in speakers else result.people.name(label)) in speakers:
            old = of_speaker[row["speaker"]]
            kept = {key: value for key, value in row["attributes"].items() if key not in old}
            found[row["name"]] = sorted((kept | of_speaker[label]).items())
    return found


def _pairs(values: Mapping[str, object], kind: pa.DataType | None = None) -> pa.Table:
    keys = pa.array(list(values), pa.string())
    return pa.table({"key": keys, "value": pa.array(list(values.values()), kind or pa.string())})
