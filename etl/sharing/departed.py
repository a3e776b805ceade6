"""What a copy leaves out because its audio has left a corpus, or is excluded from it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from evalstore.etl.faults import some
from evalstore.progress import log
from evalstore.schema.connections import Connection, literal
from evalstore.schema.contents import WITHHELD, Table
from evalstore.schema.relations import dimension
from evalstore.schema.rows import column, fetch, registered

_LOST_LISTS = "select distinct trial_list from unlisted_sides where not excluded"
_RUNS_ON_LOST = f"""
select run from run_audio semi join (from unlisted_windows where not excluded) using (window_id)
union select run from run_inputs where trial_list in ({_LOST_LISTS})
union select run from (
    select run, corpus, segment as name from run_audio where window_id is null
    union all select run, corpus, segment from duplicate_segments
    union all select run, other_corpus, other_segment from duplicate_segments
) anti join source_segments using (corpus, name)
order by all
"""
_WINDOWS = """
with clean as (
    select window_id, window_id in (
        select window_id from run_audio where window_id is not null and {copied}
        union all select window_id from run_windows where {copied}
    ) as used
    from unlisted_windows
)
from clean
union all
select d.window_id, used from degraded_windows as d join clean on clean.window_id = d.clean_id
"""
_LOST_CORRECTIONS = """
from orphaned_corrections
union select number from corrections as c
where state in ('gone', 'other audio') and segment is not null and not exists (
    from source_segments as s
    where (s.corpus, s.name) = (c.corpus, c.segment)
        and s.recording is not distinct from c.recording
)
"""
_LOST_RECORDINGS = """
select recording from recordings
except select recording from source_segments
except select recording from windows anti join (from departed where not used) using (window_id)
"""
_LOST_SOURCES = """
select recording from condition_sources where source_corpus is not null
except select recording from segments
"""
_LOST_NAMES = """
select corpus, segment, speaker from run_corrections as c
where not exists (
    from source_segments as s
    where s.corpus = c.corpus and coalesce(s.name = c.segment, s.speaker = c.speaker)
) and (segment is not null or number not in (select number from corrections))
"""


class Departed:
    """The store keeps such rows in case a manifest was cut by mistake. A copy must not.

    A run that read lost audio stays behind unless it is ``asked`` for by name. It then brings the
    names of that audio, and still no vector.
    """

    def __init__(self, con: Connection, asked: Sequence[str]) -> None:
        on_lost = column(con, _RUNS_ON_LOST)
        self._runs = [] if asked else on_lost
        self._lists = [] if asked else column(con, _LOST_LISTS)
        copied = among("run", asked) if asked else f"not {among('run', on_lost)}"
        self._windows = con.sql(_WINDOWS.format(copied=copied)).to_arrow_table()
        self._corrections = column(con, _LOST_CORRECTIONS)
        self._sources = column(con, _LOST_SOURCES)
        self._names = fetch(con, _LOST_NAMES)
        with registered(con, "departed", self._windows):
            self._recordings = con.sql(_LOST_RECORDINGS).to_arrow_table()
            sql = "select distinct run from run_audio semi join departed using (window_id)"
            self._fitted = column(con, sql)
        self._tell([run for run in on_lost if run in asked])

    def __bool__(self) -> bool:
        found = (self._runs, self._lists, self._corrections, self._sources, self._names)
        return any(map(len, (*found, self._windows, self._recordings)))

    @contextmanager
    def known_to(self, con: Connection) -> Iterator[None]:
        """Within this, the connection can run what :meth:`kept` gives."""
        with registered(con, "departed", self._windows), registered(con, "lost", self._recordings):
            yield

    def kept(self, table: Table) -> str:
        """A condition for the rows that may go into a copy."""
        tests = ["true"]
        if "run" in table.columns:
            fitted = self._fitted if table.voice else []
            tests.append(f"not {among('run', [*self._runs, *fitted])}")
        elif "trial_list" in table.columns:
            tests.append(f"not {among('trial_list', self._lists)}")
        elif "window_id" in table.columns:
            which = "true" if dimension(table.name) else "not used"
            tests.append(f"window_id not in (select window_id from departed where {which})")
        elif table.name == "corrections":
            tests.append(f"not {among('number', self._corrections)}")
        elif table.name == "recordings":
            tests.append("recording not in (from lost)")
        return " and ".join(tests)

    def blanked(self, table: Table) -> dict[str, str]:
        """Expressions for the columns that name lost audio, in rows that have to stay."""
        if table.name == "condition_sources":
            lost, fields = (
                among("recording", self._sources),
                ("recording", "path", "source_speaker"),
            )
        elif table.name == "run_corrections":
            keys = ["|".join(filter(None, row.values())) for row in self._names]
            lost = among("concat_ws('|', corpus, segment, speaker)", keys)
            fields = ("segment", "speaker", "other_speaker")
        else:
            return {}
        return {
            name: f"case when {lost} and {name} is not null then '{WITHHELD}' else {name} end"
            for name in fields
        }

    def _tell(self, named: list[str]) -> None:
        if behind := [*self._runs, *self._lists]:
            log.warning(
                "Left out, as they name audio that has left its corpus: %s. --run takes a run all "
                "the same.",
                ", ".join(behind),
            )
        if named:
            log.warning(
                "The copy names audio that has left its corpus, for %s.", some(named, "run")
            )


def among(expression: str, values: Sequence[object]) -> str:
    return f"({expression} in ({', '.join(map(literal, values))}))" if values else "false"
