"""Checkpoints take turns in one job: one is in memory at a time, and the audio is decoded once.

Where the decoded audio would not fit on the disk, all of them take their turn on each part of it.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from evalstore.embed import ledger
from evalstore.embed.audio_cache import AudioCache
from evalstore.embed.cluster import Cluster
from evalstore.embed.costs import Subject
from evalstore.embed.decoding import Degraders, in_parts, in_reading_order
from evalstore.embed.hardware import release_memory
from evalstore.embed.job import Job
from evalstore.embed.model import Model, load_for_job, log_device, require_installed
from evalstore.embed.spec import Spec
from evalstore.etl.audio import content_hash
from evalstore.progress import log
from evalstore.schema import series
from evalstore.schema.connections import Connection
from evalstore.schema.database import Database


class SeriesJob:
    """Used as a :class:`Job` is. The first turn is for all plain models and one checkpoint."""

    def __init__(
        self,
        db: Database,
        specs: Sequence[Spec],
        device: str | None,
        batch_size: int | None,
        *,
        on_cluster: bool,
    ) -> None:
        require_installed(specs)
        self._db, self._on_cluster = db, on_cluster
        # This machine may lack the cluster's GPUs.
        self._device = None if on_cluster and device != "cpu" else device
        later = [spec for spec in specs if series.name_of(spec.name)][1:]
        self._turns = [[spec for spec in specs if spec not in later], *([spec] for spec in later)]
        # The models that have been loaded, and so checked against the store.
        self.subjects: dict[str, Subject] = {}
        self._unchanged: set[str] = set()
        self._logged: set[tuple[str, str]] = set()
        models = self._load(self._turns[0])
        self._samples_per_s = sum({model.encoder.rate for model in models})
        self.job = Job(db, models, batch_size)
        self._window_ids: Sequence[int] = ()

    def prepare(self, con: Connection, window_ids: Sequence[int]) -> None:
        self._window_ids = window_ids
        self.job.prepare(con, window_ids)

    def run(self, degraders: Degraders, cluster: Cluster | None) -> None:
        if len(self._turns) == 1:
            self.job.run(degraders, cluster)
        else:
            cache = AudioCache(self._db.path.resolve().parent)
            try:
                self._take_turns(cache, lambda: self.job.run(degraders, cluster, cache))
            finally:
                cache.clear()
        self.job.take([])

    def device_of(self, spec: Spec) -> str | None:
        """None for a checkpoint that did not need loading."""
        return self.subjects[spec.name].device if spec.name in self.subjects else None

    def _take_turns(self, cache: AudioCache, run: Callable[[], None]) -> None:
        parts = [self._window_ids]
        if not self._on_cluster:
            with self._db.read() as con:
                windows = in_reading_order(ledger.all_windows(con, self._window_ids))
            split = in_parts(windows, cache.capacity_s(self._samples_per_s))
            parts = [[window.window_id for window in part] for part in split] or parts
        for window_ids in parts:
            due = [turn for turn in self._turns if self._must_load(turn, window_ids)]
            for turn in due:
                if self.job.names != [spec.name for spec in turn]:
                    self.job.take([])
                    release_memory()
                    self.job.take(self._load(turn))
                with self._db.write() as con:
                    self.job.prepare(con, window_ids)
                cache.keeps_new = turn is not due[-1]
                run()
            cache.clear()

    def _load(self, specs: Sequence[Spec]) -> list[Model]:
        models = [load_for_job(spec, self._device) for spec in specs]
        for model in models:
            name = series.name_of(model.name) or model.name
            if not self._on_cluster and (name, model.encoder.device) not in self._logged:
                self._logged.add((name, model.encoder.device))
                log_device(name, model.encoder)
            if model.diverged and model.name not in self.subjects:
                log.warning(
                    "%s has diverged: its vector for a test signal is zero or not finite. "
                    "All of its windows count as failed.",
                    model.name,
                )
            self.subjects[model.name] = Subject.of(model)
        return models

    def _must_load(self, specs: Sequence[Spec], window_ids: Sequence[int]) -> bool:
        """A checkpoint with nothing to embed is still loaded once, unless its file is unchanged."""
        names = [spec.name for spec in specs]
        with self._db.read() as con:
            if names == self.job.names or ledger.lack_any(con, names, window_ids):
                return True
            unchecked = [s for s in specs if s.name not in self.subjects.keys() | self._unchanged]
            hashes = [ledger.stored_weights(con, spec) for spec in unchecked]
        for spec, stored in zip(unchecked, hashes, strict=True):
            file = Path(spec.checkpoint)
            if not (stored and file.is_file() and content_hash(file) == stored):
                return True
            self._unchanged.add(spec.name)
        return False


def warn_of_gaps(db: Database, specs: Sequence[Spec], window_ids: Sequence[int]) -> None:
    """Trainers delete old checkpoints, and those cannot follow the rest to new windows."""
    asked = {spec.name for spec in specs}
    counts = Counter(filter(None, map(series.name_of, asked)))
    for name in sorted(name for name, count in counts.items() if count > 1):
        with db.read() as con:
            stored = series.members(name, ledger.stored_specs(con))
            others = [each for each in stored if each not in asked]
            if behind := [each for each in others if ledger.lack_any(con, [each], window_ids)]:
                log.warning(
                    "These lack some windows, but are not among the checkpoints found: %s.",
                    ", ".join(behind),
                )
