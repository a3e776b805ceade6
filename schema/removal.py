"""Removing something from the store, with all that belongs to it and the runs that read it."""

from dataclasses import dataclass

from evalstore.errors import EvalstoreError
from evalstore.progress import log
from evalstore.schema import corrected, lineage
from evalstore.schema.connections import Connection
from evalstore.schema.contents import contents
from evalstore.schema.names import KINDS, require
from evalstore.schema.relations import tables_with
from evalstore.schema.rows import Row, column

_THEIRS = "corpus = $corpus and speaker in $names"
_THEIR_WINDOWS = f"select window_id from windows where {_THEIRS}"


@dataclass(frozen=True)
class Removal:
    """The options of ``drop``. ``trials`` narrows scores, and ``corpus`` a speaker."""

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
        return self.kind in ("speaker", "corpus", "model", "condition", "gallery")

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
        if self.kind == "speaker":
            # An older run knows the same audio under the label that it had then.
            sql = (
                f"select distinct run from run_audio where {_THEIRS} "
                f"or window_id in ({_THEIR_WINDOWS}) "
                f"or (corpus = $corpus and segment in (select name from segments where {_THEIRS})) "
                f"union select run from run_corrections where {corrected.NAMING} order by run"
            )
        if (runs := column(con, sql, **values)) and not self.with_runs:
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
        if self.kind == "speaker":
            corrected.forget(con, values)
            tables = ["planned_windows", "windows", "segments"]
            twins = f"select window_id from degraded_windows where clean_id in ({_THEIR_WINDOWS})"
            windows = [twins, _THEIR_WINDOWS]
        else:
            tables = tables_with(KINDS[self.kind][1]) + con.vector_tables() * (self.kind == "model")
            holders = (table for table in ("degraded_windows", "windows") if table in tables)
            windows = [f"select window_id from {table} where {match}" for table in holders]
        for owned in windows:
            for table in (*con.vector_tables(), "embedding_failures", "degraded_windows"):
                con.execute(f"delete from {table} where window_id in ({owned})", values)
        for table in tables:
            con.execute(f"delete from {table} where {match}", values)
        if self.kind in ("corpus", "speaker"):
            forget_unused_recordings(con)
        if self.kind == "speaker":
            if self.corpus is None:
                _unenrol(con, self.name)
            _tell_where_named(con, self.name)
        return runs

    def _rows(self, con: Connection) -> tuple[str, Row]:
        """A condition for the thing's rows, and its parameters."""
        if self.kind == "speaker":
            corpus = _corpus_of(con, self.name, self.corpus)
            return _THEIRS, {"names": corrected.labels_of(con, corpus, self.name), "corpus": corpus}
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


def _corpus_of(con: Connection, name: str, corpus: str | None) -> str | None:
    """The corpus whose speaker is meant, or None for somebody who is only in galleries."""
    require(con, "corpus", [corpus])
    corpora: list[str] = column(
        con,
        "select distinct corpus from (select corpus, speaker from segments union all "
        "select corpus, speaker from windows union all "
        "select corpus, speaker from original_segments union all "
        "select corpus, unnest([speaker, other_speaker]) from corrections) "
        "where speaker = $name and corpus = coalesce($corpus, corpus) order by corpus",
        name=name,
        corpus=corpus,
    )
    if len(corpora) > 1:
        raise EvalstoreError(
            f"These corpora each have a speaker {name!r}: {', '.join(corpora)}. "
            "Choose one with --corpus."
        )
    enrolled = column(con, "select gallery from enrolments where speaker = $name", name=name)
    if not corpora and (corpus is not None or not enrolled):
        raise EvalstoreError(
            f"There is no speaker named {name!r} in {corpus or 'the store'}. "
            'List them with `evalstore sql "select distinct corpus, speaker from segments"`.'
        )
    return corpora[0] if corpora else None


def _unenrol(con: Connection, name: str) -> None:
    galleries = column(con, "delete from enrolments where speaker = $n returning gallery", n=name)
    if galleries:
        con.execute("delete from galleries where gallery not in (select gallery from enrolments)")
        log.info("Removed from these galleries: %s.", ", ".join(sorted(set(galleries))))


def _tell_where_named(con: Connection, name: str) -> None:
    """Imported lists and turns are other people's files, and have no corpus to tell people by."""
    tables = [
        table.name
        for table in contents(con).values()
        if "corpus" not in table.columns
        for field in table.of_kind("speaker")
        if column(con, f"select 1 from {table.name} where {field} = $name limit 1", name=name)
    ]
    if tables:
        log.warning("The name still stands in: %s.", ", ".join(dict.fromkeys(tables)))
