"""The steps of ``embed``, which join etl's plans to embed's job."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from evalstore.embed import Plugin, cluster, costs
from evalstore.embed.job import Job
from evalstore.embed.ledger import stored_specs
from evalstore.embed.model import load_all
from evalstore.embed.resolving import resolve
from evalstore.embed.series_job import SeriesJob, warn_of_gaps
from evalstore.errors import EvalstoreError
from evalstore.etl.covering import cover_segments
from evalstore.options import at_least
from evalstore.progress import log
from evalstore.schema import names
from evalstore.schema.database import Database
from evalstore.workflows.choosing import Choice, refuse_anonymized


@dataclass(frozen=True)
class Request:
    """The options of ``embed``, parsed."""

    models: Sequence[str | Plugin]
    windows: Choice
    costs: str
    device: str | None = None
    batch_size: int | None = None
    precision: str | None = None
    ray: bool | str = False

    def __post_init__(self) -> None:
        at_least(1, batch_size=self.batch_size)
        if self.costs not in costs.MODES:
            raise EvalstoreError(f"costs is {self.costs!r}. Use one of: {', '.join(costs.MODES)}.")

    def carry_out(self, db: Database) -> pa.Table:
        """A row per model."""
        chooser = self.windows.prepared(db)
        if self.ray:
            cluster.check(self.ray, self.device)
        with db.read() as con:
            stored = stored_specs(con)
        specs = resolve(self.models, stored, self.precision, whole_series=True)
        work = SeriesJob(db, specs, self.device, self.batch_size, on_cluster=bool(self.ray))
        with db.write() as con:
            window_ids = chooser.choose(con)
            work.prepare(con, window_ids)
        for note in chooser.notes:
            log.info("%s", note)
        degraders = chooser.degraders()
        with cluster.connect(self.ray, self.device) as workers:
            work.run(degraders, workers)
        warn_of_gaps(db, specs, window_ids)
        if self.costs != "never":
            subjects = list(work.subjects.values())
            costs.record(db, subjects, self.batch_size, again=self.costs == "again")
        return pa.Table.from_pylist(
            [
                {
                    "model": spec.name,
                    "windows": len(window_ids),
                    "embedded": work.job.tallies[spec.name].vectors,
                    "failed": work.job.tallies[spec.name].failures,
                    "device": f"Ray's {workers.resource}s" if workers else work.device_of(spec),
                }
                for spec in specs
            ]
        )


def hear_every_segment(
    db: Database, models: Sequence[str | Plugin], corpus: list[str], device: str | None
) -> list[str]:
    """Embed a window of each segment that a model has none of. Returns the models' names."""
    with db.read() as con:
        corpora = names.corpora(con, corpus)
        refuse_anonymized(con, corpora)
        stored = stored_specs(con)
    loaded = load_all(resolve(models, stored), device)
    model_names, job = [model.name for model in loaded], Job(db, loaded)
    with db.write() as con:
        job.prepare(con, cover_segments(con, corpora, model_names))
    job.run()
    return model_names
