"""Two diarization runs, paired on their recordings."""

from evalstore.analytics.diff.pairing import (
    Both,
    Choice,
    Paired,
    figure,
    named,
    nothing_shared,
    pair_systems,
    refuse,
)
from evalstore.analytics.queries import query
from evalstore.analytics.statistics import sign_flip_interval, speakers_to_compare
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import of_runs
from evalstore.schema.rows import Row, column, fetch, registered

_METRICS = ("der", "jer", "miss", "false_alarm", "confusion")
# As many as a run's own comparisons take.
_SIGN_FLIPS = 20_000


def pair(con: Connection, runs: Both[str], choice: Choice) -> Paired:
    refuse("diarization", seconds=choice.seconds, rule=choice.rule)
    found = Both(*(fetch(con, query("diff_diarization_systems"), run=run) for run in runs))
    pairs = pair_systems(runs, found, choice.models)
    figures: list[Row] = []
    for systems in pairs:
        rows = fetch(con, query("diff_recordings"), **runs._asdict(), **named(systems))
        if not rows:
            raise nothing_shared(runs, "recording", "A shared one has the same file id in both.")
        shared = {row["metric"]: row for row in rows}
        figures += [
            figure(systems, name, shared[name]["rates"], _interval(shared[name]))
            for name in _METRICS
        ]
    flips = con.sql(query("diff_stretches"), params=runs._asdict() | named(pairs[0]))
    stretches, notes = flips.to_arrow_table(), []
    sql = of_runs(query("diff_lost_regions"), "$before, $after")
    if lost := column(con, sql, **runs._asdict()):
        stretches = stretches.slice(0, 0)
        notes.append(f"There are no flips, as the regions that run {lost[0]} scored were replaced.")
    with registered(con, "stretches", stretches):
        parameters = runs._asdict() | {"known": not lost}
        counts = con.sql(query("diff_recording_counts"), params=parameters).to_arrow_table()
    return Paired("", figures, counts, stretches, notes)


def _interval(shared: Row) -> tuple[float, float] | None:
    """A difference of rates is a rate of differences only where both scored the same speech."""
    spoken = sum(total > 0 for total in shared["totals"])
    if shared["metric"] not in ("der", "jer") or not shared["same_speech"]:
        return None
    # Resampling cannot show a disagreement that was never seen.
    if spoken < speakers_to_compare(1) or not any(shared["gaps"]):
        return None
    return sign_flip_interval(shared["gaps"], shared["totals"], _SIGN_FLIPS)
