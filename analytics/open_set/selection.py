"""Who takes part in a run, and with which of their planned windows."""

import pyarrow as pa

from evalstore.analytics.filters import segment_filter
from evalstore.analytics.open_set import splits
from evalstore.analytics.open_set.coverage import option
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.queries import query
from evalstore.errors import EvalstoreError, counted
from evalstore.etl.lengths import MIN_SPEAKERS
from evalstore.etl.plans import N_ENROLL
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch, registered

# With fewer, a stranger has no runner-up.
FEWEST_ENROLLED = 3


def choose(con: Connection, protocol: Protocol, notes: list[str]) -> tuple[pa.Table, pa.Table, Row]:
    """The rows of ``run_speakers`` and ``run_windows``, and how much there was to choose from."""
    condition = segment_filter(con, protocol.where)
    corpora, seconds = list(protocol.corpus or ()), list(protocol.seconds or ())

    def filtered(name: str) -> str:
        return query(name).replace("{plan}", protocol.plan).replace("{where}", condition)

    kept = {"corpora": corpora, "lengths": protocol.lengths, "slices": list(protocol.slices)}
    planned = con.sql(filtered("kept_windows"), params=kept).to_arrow_table()
    with registered(con, "planned", planned):
        usable = _usable(con, protocol)
    with registered(con, "usable", usable):
        rows = con.execute(filtered("speaker_languages"), {"corpora": corpora}).fetchall()
        able = [splits.Speaker(*row) for row in rows]
        if protocol.leave_one_out:
            _require_speakers(con, protocol)
            notes += _unplanned(con, corpora, seconds)
            speakers = _everybody(con, able)
        else:
            speakers = splits.deal(splits.choose(able, protocol, _needs(protocol)), protocol)
        with registered(con, "dealt", speakers):
            limit = {"unknown_probes": protocol.unknown_probes or protocol.probes}
            windows = con.sql(query("run_windows"), params=limit).to_arrow_table()

    counts = {"leave_one_out": protocol.leave_one_out, "usual": N_ENROLL}
    [supply] = fetch(con, filtered("supply"), corpora=corpora, seconds=seconds, **counts)
    return speakers, windows, supply | {"usable_speakers": len(able)}


def _usable(con: Connection, protocol: Protocol) -> pa.Table:
    name, values = (
        "usable_windows",
        {
            "seconds": list(protocol.seconds or ()),
            "n_enroll": max(protocol.enroll or ()),
            "n_probes": protocol.probes,
            "cross_session": protocol.cross_session,
        },
    )
    if protocol.leave_one_out:
        name, values["enroll_seconds"] = "all_speakers_windows", protocol.enroll_seconds
    return con.sql(query(name), params=values).to_arrow_table()


def _needs(protocol: Protocol) -> str:
    return (
        f"{max(protocol.enroll or ())} enrolment and {protocol.probes} probe windows at --seconds "
        f"{option(protocol.seconds or ())}{' from two sessions' if protocol.cross_session else ''}"
    )


def _require_speakers(con: Connection, protocol: Protocol) -> None:
    for seconds in protocol.seconds or ():
        [(speakers, enrolled)] = con.execute(
            "select count(distinct (corpus, speaker)), "
            "count(*) filter (role = 'enroll' and position = 1) from usable where seconds = ?",
            [seconds],
        ).fetchall()
        if speakers < MIN_SPEAKERS or enrolled < FEWEST_ENROLLED:
            raise EvalstoreError(
                f"A run needs {MIN_SPEAKERS} speakers, {FEWEST_ENROLLED} of them with a probe "
                f"beside {counted(max(protocol.enroll or ()), 'enrolment window')}. At --seconds "
                f"{option([seconds])} there are {speakers} and {enrolled}. Add speakers, choose "
                "a shorter --seconds, or ask for fewer with --enroll."
            )


def _unplanned(con: Connection, corpora: list[str], seconds: list[float]) -> list[str]:
    return [
        f"Left out for having no planned windows: {counted(count, 'speaker')}. "
        "Run `evalstore embed` again for each model to take them in."
        for count in column(con, query("unplanned_speakers"), corpora=corpora, seconds=seconds)
        if count
    ]


def _everybody(con: Connection, able: list[splits.Speaker]) -> pa.Table:
    sql = "select distinct speaker, corpus from usable where role = 'enroll'"
    enrolled = set(con.execute(sql).fetchall())
    return pa.Table.from_pylist(
        [
            each._asdict()
            | {"split": 0, "speaker_no": number, "part": "test", "enrolled": each[:2] in enrolled}
            for number, each in enumerate(sorted(able, key=lambda each: each[:2]))
        ]
    )
