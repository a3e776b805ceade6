"""Stored plans: writing one, and keeping plans and windows in step with a changed corpus."""

from dataclasses import asdict, dataclass, replace

from evalstore.etl.candidates import Candidates, Integers
from evalstore.etl.lengths import GRID_RATE
from evalstore.options import SEED
from evalstore.schema.connections import Connection
from evalstore.schema.rows import column, fetch, registered

N_ENROLL, N_PROBES = 4, 10

# The windows of an excluded segment follow it too, so that they can be told and brought back.
_HOLDERS = """(
    select *, false as excluded from segments
    union all by name
    select * exclude (corrected_speaker) replace (corrected_speaker as speaker)
    from original_segments where excluded
)"""


@dataclass(frozen=True)
class Counts:
    """A row of ``plans``, less its corpus and length."""

    n_enroll: int
    n_probes: int
    shrunk: bool
    chosen_enroll: int | None
    chosen_probes: int | None
    basis: str | None

    @property
    def total(self) -> int:
        return self.n_enroll + self.n_probes

    @property
    def most_probes(self) -> int:
        """Counts shrink so that most speakers can fill them. Those who have more still give it."""
        return self.chosen_probes or N_PROBES

    def windows(self, room: Integers) -> int:
        """How many the plan takes from speakers who have room for these numbers of windows."""
        probes = room - self.n_enroll * (room > self.n_enroll)
        return int((room - probes + probes.clip(max=self.most_probes)).sum())


def stored_plans(con: Connection, corpus: str) -> dict[float, Counts]:
    """A corpus's plans by window length."""
    rows = fetch(
        con,
        "select seconds, n_enroll, n_probes, shrunk, chosen_enroll, chosen_probes, basis "
        "from plans where corpus = $corpus order by seconds",
        corpus=corpus,
    )
    return {row.pop("seconds"): Counts(**row) for row in rows}


def has_plan(con: Connection, candidates: Candidates, seconds: float, counts: Counts) -> bool:
    """Whether that plan is stored with every speaker. Format 1 has only those who fill it."""
    sql = "select count(*) from planned_windows where corpus = $corpus and seconds = $seconds"
    [planned] = column(con, sql, corpus=candidates.corpus, seconds=seconds)
    same = stored_plans(con, candidates.corpus).get(seconds) == counts
    return same and planned == counts.windows(candidates.per_speaker(seconds))


def write_plan(con: Connection, candidates: Candidates, seconds: float, counts: Counts) -> None:
    """Replace one plan. Windows of the old one stay, since vectors and runs refer to them."""
    key = {"corpus": candidates.corpus, "seconds": seconds}
    for table in ("plans", "planned_windows"):
        con.execute(f"delete from {table} where corpus = $corpus and seconds = $seconds", key)
    row = key | asdict(counts) | {"seed": SEED}
    con.execute(f"insert into plans by name select {', '.join(f'${k} as {k}' for k in row)}", row)
    for batch in candidates.choose(seconds, counts.n_enroll, counts.n_probes, counts.most_probes):
        with registered(con, "chosen", batch):
            con.execute(
                "update windows set speaker = c.speaker, session = c.session, "
                "segment = c.segment, path = c.path from chosen c "
                "where windows.window_id = c.window_id "
                "and (windows.speaker, windows.session, windows.segment, windows.path) "
                "is distinct from (c.speaker, c.session, c.segment, c.path)"
            )
            con.execute(
                "insert into windows by name select * exclude (role, position) "
                "from chosen anti join windows using (window_id)"
            )
            con.execute(
                "insert into planned_windows by name select corpus, $seconds as seconds, "
                "speaker, role, position, window_id from chosen",
                {"seconds": seconds},
            )


def follow_labels(con: Connection, corpus: str) -> None:
    """Give the windows that have no audio the labels of their segments."""
    con.execute(
        f"update windows w set speaker = s.speaker, session = s.session from {_HOLDERS} s "
        "where w.corpus = ? and s.corpus = w.corpus and s.name = w.segment and w.recording is null",
        [corpus],
    )


def follow_segments(con: Connection, corpus: str) -> None:
    """Give a changed corpus's windows their new labels and paths, and draw its plans again.

    The counts stay, as other corpora may share them; the next ``plan_windows`` reviews them.
    """
    con.execute(
        f"""
        update windows
        set speaker = holder.speaker, session = holder.session, segment = holder.name,
            path = holder.path
        from (
            select w.window_id, s.speaker, s.session, s.name, s.path
            from windows w
            join {_HOLDERS} s using (corpus, recording)
            where corpus = $corpus
                and w.channel is not distinct from s.channel
                and w.start_s >= s.start_s - 1 / {GRID_RATE}
                and w.start_s + w.seconds <= s.end_s + 1 / {GRID_RATE}
            qualify row_number() over (
                partition by w.window_id
                order by s.excluded, s.name = w.segment desc, s.start_s, s.name
            ) = 1
        ) holder
        where windows.window_id = holder.window_id
        """,
        {"corpus": corpus},
    )
    if plans := stored_plans(con, corpus):
        candidates = Candidates(con, corpus)
        for seconds, counts in plans.items():
            write_plan(con, candidates, seconds, replace(counts, basis=None))
