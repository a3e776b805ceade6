"""Removing something from the store, with all that belongs to it and the runs that read it."""

from dataclasses import dataclass

from evalstore.errors import EvalstoreError
from evalstore.schema import lineage
from evalstore.schema.connections import Connection
from evalstore.schema.names import KINDS, require
from evalstore.schema.relations import tables_with
from evalstore.schema.rows import Row, column


@dataclass(frozen=True)
class Removal:
    """The options of ``drop``. ``trials`` narrows scores, and ``corpus`` a speaker.

    A speaker is in too many places for this, and is erased by ``etl/erasure``.
    """

    kind: str
    name: str
    with_runs: bool = False
    trials: str | None = None
    corpus: str | None = None

    def __post_init__(self) -> None:
        if self.kind not in (*KINDS, "speaker"):
            raise EvalstoreError(
                f"{self.kind!r} cannot be dropped. Name one of: speaker, {', '.join(KINDS)}."
            )
        if self.corpus is not None and self.kind != "speaker":
            raise EvalstoreError("--corpus only says whose speaker to drop. Leave it out.")
        if self.trials is not None and self.kind != "scores":
            raise EvalstoreError("--trials only says whose scores to drop. Leave it out.")

    @property
    def takes_vectors(self) -> bool:
        return self.kind in ("corpus", "model", "condition", "gallery")

    def runs(self, con: Connection) -> list[str]:
        """The runs that would go too. Raises all that :meth:`carry_out` would."""
        match, values = self._rows(con)
        if self.kind == "run":
            return [self.name]
        if self.kind == "model":
            _keep_galleries(con, self.name)
        if self.kind == "gallery":
            return []
        sql = f"select distinct run from run_inputs where {match} order by run"
        return self.allow(column(con, sql, **values))

    def allow(self, runs: list[str]) -> list[str]:
        """Refuse to take runs along unasked."""
        if runs and not self.with_runs:
            raise EvalstoreError(
                f"These runs rest on {self.kind} {self.name!r}: {', '.join(runs)}. "
                "Drop them first, or pass --with-runs to drop them too."
            )
        return runs

    def carry_out(self, con: Connection) -> list[str]:
        """Returns the runs that went too."""
        runs, (match, values) = self.runs(con), self._rows(con)
        for run in runs:
            lineage.delete_run(con, run)
        tables = tables_with(KINDS[self.kind][1]) + con.vector_tables() * (self.kind == "model")
        holders = (table for table in ("degraded_windows", "windows") if table in tables)
        windows = [f"select window_id from {table} where {match}" for table in holders]
        for owned in windows:
            for table in (*con.vector_tables(), "embedding_failures", "degraded_windows"):
                con.execute(f"delete from {table} where window_id in ({owned})", values)
        for table in tables:
            con.execute(f"delete from {table} where {match}", values)
        if self.kind == "corpus":
            forget_unused_recordings(con)
        return runs

    def _rows(self, con: Connection) -> tuple[str, Row]:
        """A condition for the thing's rows, and its parameters."""
        require(con, self.kind, [self.name])
        match = f"{KINDS[self.kind][1]} = $name"
        if self.kind == "scores":
            trials = _list_of_scores(con, self.name, self.trials)
            return f"{match} and trial_list = $trials", {"name": self.name, "trials": trials}
        return match, {"name": self.name}


def forget_unused_recordings(con: Connection) -> None:
    con.execute(
        "delete from recordings as r "
        "where not exists (from source_segments where recording = r.recording) "
        "and not exists (from windows where recording = r.recording)"
    )


def _list_of_scores(con: Connection, name: str, trials: str | None) -> str:
    """One system's scores often go by one name on several trial lists."""
    lists = column(con, "select trial_list from score_sets where score_set = $name", name=name)
    if trials not in lists and (trials is not None or len(lists) > 1):
        raise EvalstoreError(
            f"Scores {name!r} are of these trial lists: {', '.join(sorted(lists))}. "
            "Choose one with --trials."
        )
    return str(trials or lists[0])


def _keep_galleries(con: Connection, model: str) -> None:
    """Enrolments cannot be made again from the store, so they never go as a side effect."""
    if names := column(con, "select gallery from galleries where model = $model", model=model):
        raise EvalstoreError(
            f"These galleries are enrolled with model {model!r}: {', '.join(sorted(names))}. "
            "Remove them first with `evalstore drop gallery`."
        )
