"""The steps of ``embed``, which join etl's plans to embed's job."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from evalstore.embed import Plugin, cluster, costs
from evalstore.embed.job import Job
from evalstore.embed.ledger import stored_specs
from evalstore.embed.model import load_all
from evalstore.embed.resolving import resolve
from evalstore.embed.turns import Turns, tell_of_gaps
from evalstore.errors import EvalstoreError
from evalstore.etl.conditions import planning, sources
from evalstore.etl.conditions.recipes import Recipe
from evalstore.etl.covering import cover_segments
from evalstore.etl.windows import plan_windows, with_audio
from evalstore.options import at_least
from evalstore.progress import log
from evalstore.schema import names
from evalstore.schema.connections import Connection
from evalstore.schema.contents import WITHHELD
from evalstore.schema.database import Database
from evalstore.schema.rows import column


@dataclass(frozen=True)
class Request:
    """The options of ``embed``, parsed."""

    models: Sequence[str | Plugin]
    corpus: list[str]
    lengths: Sequence[float] | None
    enroll: int | None
    probes: int | None
    trials: str | None
    conditions: Sequence[Recipe]
    device: str | None
    batch_size: int | None
    precision: str | None
    costs: str
    ray: bool | str

    def __post_init__(self) -> None:
        at_least(1, batch_size=self.batch_size)
        if self.costs not in costs.MODES:
            raise EvalstoreError(f"costs is {self.costs!r}. Use one of: {', '.join(costs.MODES)}.")
        if self.trials is not None and (self.lengths, self.enroll, self.probes) != (None,) * 3:
            raise EvalstoreError(
                "--trials embeds whole utterances. Leave out --seconds, --enroll and --probes."
            )
        if self.trials is not None and self.conditions:
            raise EvalstoreError("--condition degrades the probes of a plan. Leave out --trials.")

    def carry_out(self, db: Database) -> pa.Table:
        """A row per model."""
        with db.read() as con:
            corpora = with_audio(con, names.corpora(con, self.corpus))
            _refuse_anonymized(con, corpora)
            stored = stored_specs(con)
        conditions = [(each, sources.of_folder(each)) for each in self.conditions]
        degraders = {each.name: sources.degrader(each, files) for each, files in conditions}
        if self.ray:
            cluster.check(self.ray, self.device)
        specs = resolve(self.models, stored, self.precision, whole_series=True)
        turns = Turns(db, specs, self.device, self.batch_size, on_cluster=bool(self.ray))
        speakers = []
        with db.write() as con:
            window_ids, lengths, notes = self._plan(con, corpora)
            for each, files in conditions:
                if (chosen := planning.define(con, each, files)) != files:
                    speakers.append((each, chosen))
                window_ids += planning.plan(con, each.name, corpora, lengths)
            turns.prepare(con, window_ids)
        for note in notes:
            log.info("%s", note)
        degraders |= {each.name: sources.degrader(each, chosen) for each, chosen in speakers}
        with cluster.connect(self.ray, self.device) as workers:
            turns.run(degraders, workers)
        tell_of_gaps(db, specs, window_ids)
        if self.costs != "never":
            subjects = list(turns.subjects.values())
            costs.record(db, subjects, self.batch_size, again=self.costs == "again")
        return pa.Table.from_pylist(
            [
                {
                    "model": spec.name,
                    "windows": len(window_ids),
                    "embedded": turns.job.tallies[spec.name].vectors,
                    "failed": turns.job.tallies[spec.name].failures,
                    "device": f"Ray's {workers.resource}s" if workers else turns.device_of(spec),
                }
                for spec in specs
            ]
        )

    def _plan(
        self, con: Connection, corpora: list[str]
    ) -> tuple[list[int], Sequence[float], Sequence[str]]:
        """The clean windows, their planned lengths, and notes for the user."""
        if self.trials is not None:
            from evalstore.analytics.verification.listing import windows_to_embed

            return windows_to_embed(con, self.trials, self.corpus), (), ()
        plan = plan_windows(con, corpora, self.lengths, self.enroll, self.probes)
        window_ids = column(
            con,
            "select distinct window_id from planned_windows "
            "where list_contains($corpora, corpus) and list_contains($lengths, seconds)",
            corpora=corpora,
            lengths=list(plan.seconds),
        )
        return window_ids, plan.seconds, plan.notes


def hear_every_segment(
    db: Database, models: Sequence[str | Plugin], corpus: list[str], device: str | None
) -> list[str]:
    """Embed a window of each segment that a model has none of. Returns the models' names."""
    with db.read() as con:
        corpora = names.corpora(con, corpus)
        _refuse_anonymized(con, corpora)
        stored = stored_specs(con)
    loaded = load_all(resolve(models, stored), device)
    heard_by, job = [model.name for model in loaded], Job(db, loaded)
    with db.write() as con:
        job.prepare(con, cover_segments(con, corpora, heard_by))
    job.run()
    return heard_by


def _refuse_anonymized(con: Connection, corpora: list[str]) -> None:
    sql = "select corpus from corpora where source = $mark and corpus in $corpora order by corpus"
    for name in column(con, sql, mark=WITHHELD, corpora=corpora):
        raise EvalstoreError(
            f"Corpus {name} is anonymized, so its audio cannot be found. Ask for a copy made "
            "without --anonymize, or choose another corpus with --corpus."
        )
