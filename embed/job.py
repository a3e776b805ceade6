"""The resumable job: any list of windows through any list of loaded models."""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from evalstore.embed import ledger
from evalstore.embed.audio_cache import AudioCache
from evalstore.embed.batching import Batcher, Output
from evalstore.embed.cluster import Cluster
from evalstore.embed.decoding import Degraders, Window, in_reading_order, require_files
from evalstore.embed.feeding import audio_s_for, feed
from evalstore.embed.model import Model
from evalstore.embed.spool import PATIENCE_S, Spool
from evalstore.progress import bar, log
from evalstore.schema.connections import Connection
from evalstore.schema.database import Database

SAVE_EVERY_S = 3.0
# A save takes longer in a larger store, and holds it. Beyond this, saves become rarer.
_QUICK_SAVE_S = 0.3
# Vectors this alike differ by little more than rounding, so their ranking is noise.
_COLLAPSED_COSINE = 0.99999
_ENOUGH_TO_JUDGE = 20


@dataclass
class Tally:
    """What a job stored for one model."""

    vectors: int = 0
    failures: int = 0
    unit_sum: np.ndarray = field(default_factory=lambda: np.zeros(1))
    n_summed: int = 0

    def add(self, output: Output, vectors: int, failures: int) -> None:
        self.vectors += vectors
        self.failures += failures
        if output.vectors:
            matrix = np.array(list(output.vectors.values()), np.float64)
            units = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
            self.unit_sum = self.unit_sum + units.sum(axis=0)
            self.n_summed += len(units)

    @property
    def collapsed(self) -> bool:
        if self.n_summed < _ENOUGH_TO_JUDGE:
            return False
        return bool(np.linalg.norm(self.unit_sum) / self.n_summed > _COLLAPSED_COSINE)


class Job:
    """Call :meth:`prepare` inside a write transaction, then :meth:`run` outside any."""

    def __init__(
        self, db: Database, models: Sequence[Model], batch_size: int | None = None
    ) -> None:
        self._spool, self._batch_size = Spool(db), batch_size
        self._stamp = {"job_id": uuid.uuid4().hex, "started_at": ledger.utc_now()}
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self._collapsed: set[str] = set()
        # By model, what has left its batcher. It stays here if a save fails.
        self._unsaved: defaultdict[str, Output] = defaultdict(Output)
        self._due = 0.0
        self.take(models)

    @property
    def names(self) -> list[str]:
        return list(self._batchers)

    def take(self, models: Sequence[Model]) -> None:
        """Go on with these models in place of the last."""
        self._batchers = {model.name: Batcher(model, self._batch_size) for model in models}
        self._rows = [(model, ledger.describe(model)) for model in models]
        self._windows: list[Window] = []

    def prepare(self, con: Connection, window_ids: Sequence[int]) -> None:
        """Register the models and find what they lack. An error here should roll all back."""
        for model, row in self._rows:
            ledger.register(con, model, row)
        spooled = self._spool.take_in(con)
        for name in {name for name, _ in spooled}:
            self.tallies[name].add(Output(), spooled[name, "vectors"], spooled[name, "failures"])
        self._windows = in_reading_order(
            ledger.missing_windows(con, list(self._batchers), window_ids)
        )
        require_files(self._windows)

    def run(
        self,
        degraders: Degraders | None = None,
        cluster: Cluster | None = None,
        cache: AudioCache | None = None,
    ) -> None:
        """Decode each window once for all models. The store is open only while saving."""
        total = sum(len(window.models) for window in self._windows)
        before, self._due = self._finished(), time.monotonic() + SAVE_EVERY_S
        # A GPU must not wait for a save. On a CPU, the save needs a core of the models' anyway.
        aside = any(each.model.encoder.device != "cpu" for each in self._batchers.values())
        saving: Future[None] | None = None
        with (
            bar(
                total, f"Embedding {self.names[-1]}" if cache else "Embedding", "window"
            ) as progress,
            ThreadPoolExecutor(1, thread_name_prefix="evalstore-save") as saver,
        ):
            try:
                for _ in self._work(degraders or {}, cluster, cache):
                    if news := self._finished() - before - progress.n:
                        progress.update(news)
                    if time.monotonic() > self._due and (not saving or saving.done()):
                        if saving:
                            saving.result()
                        self._take_output()
                        if aside and self._unsaved:
                            saving = saver.submit(self._save, wait_s=0)
                        else:
                            self._save(wait_s=0)
            finally:
                saver.shutdown()
                self._take_output()
                self._save(PATIENCE_S)
        if saving:
            saving.result()
        self._spool.finish()
        for name, tally in self.tallies.items():
            if tally.collapsed and name not in self._collapsed:
                self._collapsed.add(name)
                log.warning(
                    "%s gives nearly the same vector for every window, so its figures will mean "
                    "nothing. Check its weights and its front end.",
                    name,
                )

    def _finished(self) -> int:
        return sum(batcher.finished for batcher in self._batchers.values())

    def _work(
        self, degraders: Degraders, cluster: Cluster | None, cache: AudioCache | None
    ) -> Iterator[None]:
        if cluster:
            return cluster.feed(self._batchers, self._windows, self._batch_size, degraders)
        for name, batcher in self._batchers.items():
            batcher.expect(audio_s_for(name, self._windows))
        return feed(self._batchers, self._windows, degraders, cache)

    def _take_output(self) -> None:
        for name, each in self._batchers.items():
            if each.output:
                self._unsaved[name].add(each.output)
                each.output = Output()

    def _save(self, wait_s: float) -> None:
        began = time.monotonic()
        if ready := dict(self._unsaved):
            batches = [
                (ledger.origin(self._batchers[name].model, self._stamp, output), output)
                for name, output in ready.items()
            ]
            counts = self._spool.save(batches, wait_s)
            self._unsaved.clear()
            for (name, output), stored in zip(ready.items(), counts, strict=True):
                self.tallies[name].add(output, *stored)
        now = time.monotonic()
        self._due = now + SAVE_EVERY_S * max(1, (now - began) / _QUICK_SAVE_S)
