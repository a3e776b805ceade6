"""Which runs a bare ``report`` shows, making those that are due, and where they are read."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from evalstore.analytics import runs
from evalstore.analytics.kinds import KINDS, settings_of
from evalstore.analytics.settings import Settings
from evalstore.errors import EvalstoreError
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.database import Database
from evalstore.schema.names import known
from evalstore.schema.rows import Row, column

Reader = Callable[[], AbstractContextManager[Connection]]


def reader(
    db: Database, names: Sequence[str], *, anonymize: bool
) -> tuple[Reader, Callable[[str], str]]:
    """What opens the store that has these runs, and what gives a run's name there.

    With ``anonymize`` it is the copy that an export would make, so no template can show more.
    """
    if not anonymize:
        return db.read, str
    from evalstore.etl.sharing.summary import summarise
    from evalstore.reports.answers import answers

    with db.read() as con:
        summary = summarise(con, names, answers)
    summary.aliases.tell()
    return summary.read, lambda run: summary.aliases.of("name", run)


def runs_to_report(db: Database) -> tuple[list[str], list[str]]:
    """The main current run of each protocol, and the other current runs from the newest back.

    Data that has no current run is evaluated first.
    """
    with db.read() as con:
        current = runs.main_current(con)
        if summarised := column(con, "select run from summarised_runs order by run"):
            # Such a copy has nothing to evaluate.
            main = [row["run"] for row in current]
            return (main, _other_current(con, main)) if main else (summarised, [])
        grown = {row["run"]: again for row in current if (again := _to_repeat(con, row))}
        lists = _lists_without_a_run(con)
        searches = column(
            con,
            "select distinct trial_list from search_sides anti join (from given_runs "
            "join current_runs using (run)) using (trial_list) order by all",
        )
        [planned] = column(con, "select exists (from plans)")
        turns = known(con, "rttm")
    kinds = {row["kind"] for row in current} | ({"verification"} if lists else set())
    if turns and not kinds and not planned:
        raise EvalstoreError(
            "No run is current. Score turns with `evalstore evaluate diarization --reference "
            f"NAME --system NAME`; the store has: {', '.join(turns)}."
        )
    repeated = [
        _made_or_told(db, asked, f"Run {run} lacks newer data.") for run, asked in grown.items()
    ]
    made = [
        runs.make(db, settings_of("verification").from_options({"trials": name})) for name in lists
    ]
    for name in searches:
        asked = settings_of("open-set").from_options({"trials": name})
        if not (kinds or planned or searches[1:]):
            made.append(runs.make(db, asked))
        else:
            made += filter(None, [_made_or_told(db, asked, f"The list {name} has no run.")])
    if "open-set" not in kinds and (planned or not (kinds or made)):
        default = settings_of("open-set").from_options({})
        # Vectors for a trial list need not be enough for an open-set run too.
        run = (
            _made_or_told(db, default, "The report has no open-set run.")
            if kinds or made
            else runs.make(db, default)
        )
        made += filter(None, [run])
    for before, now in zip(grown, repeated, strict=True):
        if now:
            log.info("Made %s with the settings of %s, to take in newer data.", now, before)
    if made:
        log.info("Made with the default settings, as no run was current: %s.", ", ".join(made))
    with db.read() as con:
        if made or any(repeated):
            current = runs.main_current(con)
        main = [row["run"] for row in current] or made
        return main, _other_current(con, main)


def _other_current(con: Connection, main: list[str]) -> list[str]:
    sql = "select run from runs semi join current_runs using (run) order by created_at desc"
    return [run for run in column(con, sql) if run not in main]


def _to_repeat(con: Connection, run: Row) -> Settings | None:
    """A run's settings as they were given, if they would now take in more of the store."""
    if run["kind"] not in KINDS:
        return None
    kind = settings_of(run["kind"])
    asked = kind.of_run(run, as_given=True)
    try:
        return asked if asked.would_take_more(con, run["run"], kind.of_run(run)) else None
    except EvalstoreError as error:
        log.warning("Run %s lacks newer data. %s", run["run"], error)
        return None


def _lists_without_a_run(con: Connection) -> list[str]:
    """The trial lists that can be scored and have no current run."""
    lists = (
        column(
            con,
            "select trial_list from trial_lists anti join (from verification_runs "
            "join current_runs using (run)) using (trial_list) "
            "anti join search_sides using (trial_list) order by all",
        )
        if known(con, "trials")
        else []
    )
    if not lists:
        return []
    from evalstore.analytics.verification.inputs import systems_at_hand

    return [name for name in lists if systems_at_hand(con, name)]


def _made_or_told(db: Database, asked: Settings, otherwise: str) -> str | None:
    try:
        return runs.make(db, asked)
    except EvalstoreError as error:
        log.warning("%s %s", otherwise, error)
        return None
