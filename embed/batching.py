"""Feeding one model batches of equal-length windows, and holding its output until it is saved."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from evalstore.embed import openvino_runtime, optimised
from evalstore.embed.encoder import Floats
from evalstore.embed.model import CHECK_S, Model, check_signals, is_out_of_memory, usable
from evalstore.embed.workers import LONGEST_S, Workers
from evalstore.errors import EvalstoreError, summary
from evalstore.progress import log

# Longer windows get smaller batches: a CPU that runs out of memory kills the job without a word.
_FULL_BATCH_S = 8.0
# On a CPU, a batch with more audio loses more to the allocator than it gains.
_CPU_BATCH_S = 8.0
# Whole segments rarely share a length, so they must not wait for a full batch for ever.
_MAX_WAITING_S = 1200.0
_CHECKED_WINDOWS = 2
# Memory that another program took may come free. Each failed attempt doubles the wait.
_BATCHES_BEFORE_GROWING = 32

Item = tuple[int, Floats]


@dataclass
class Output:
    """Results that are not yet in the store."""

    vectors: dict[int, Floats] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)
    audio_s: float = 0.0
    inference_s: float = 0.0
    # By column of embed_jobs, what made these results.
    made_by: dict[str, set[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.vectors) + len(self.failures)

    def add(self, other: "Output") -> None:
        self.vectors |= other.vectors
        self.failures |= other.failures
        self.audio_s += other.audio_s
        self.inference_s += other.inference_s
        for key, values in other.made_by.items():
            self.made_by.setdefault(key, set()).update(values)


def default_batch_size(device: str) -> int:
    return 4 if device == "cpu" else 64


class Batcher:
    """Gathers windows by length, so that none is ever padded, and runs each full batch.

    Batches run on workers, so ``output`` is complete only when :meth:`step`
    returns False. The first runs at once on all cores, which keeps a single clip's latency low.
    """

    def __init__(self, model: Model, batch_size: int | None = None) -> None:
        self.model = model
        self.output = Output()
        self.finished = 0
        self._rate = model.encoder.rate
        device = model.encoder.device
        self._size = (batch_size or default_batch_size(device)) if model.batches else 1
        batch_s = self._size * _FULL_BATCH_S if batch_size or device != "cpu" else _CPU_BATCH_S
        self._max_samples = self._full_samples = round(batch_s * self._rate)
        self._on_gpu = device != "cpu"
        self._grow_after, self._good_batches, self._has_grown = _BATCHES_BEFORE_GROWING, 0, False
        self._waiting: defaultdict[int, list[Item]] = defaultdict(list)
        self._waiting_samples = 0
        self._workers: Workers[tuple[list[Item], str]] = Workers(on_gpu=self._on_gpu)
        self._longest = 0
        self._optimised: optimised.Optimised | None = None

    @property
    def n_workers(self) -> int:
        return self._workers.count if self.model.encoder.on_one_core else 1

    def expect(self, audio_s: float) -> None:
        """Learn how much audio will come, as ``optimised.suitable_s`` counts it."""
        if optimised.repays(self.model, audio_s):
            self._optimised = optimised.Optimised(self.model)

    def embed_all(self, windows: Iterable[tuple[int, Floats]]) -> dict[int, Floats]:
        """For callers that save nothing on the way. A window that fails has no entry."""
        for window_id, samples in windows:
            self.add(window_id, samples)
        while self.step():
            pass
        return self.output.vectors

    def absorb(self, output: Output) -> None:
        """Take results that were made elsewhere."""
        self.output.add(output)
        self.finished += len(output)

    def size_for(self, n_samples: int) -> int:
        return max(1, min(self._size, self._max_samples // n_samples))

    def add(self, window_id: int, audio: Floats | str) -> None:
        """Take a window's samples, or the reason why it has none."""
        if self.model.diverged:
            audio = "diverged checkpoint"
        if isinstance(audio, str):
            self._fail(window_id, audio)
            return
        self._waiting[len(audio)].append((window_id, audio))
        self._waiting_samples += len(audio)
        if len(self._waiting[len(audio)]) >= self.size_for(len(audio)):
            self._run(len(audio))
        elif self._waiting_samples > _MAX_WAITING_S * self._rate:
            self.step()

    def step(self) -> bool:
        """Run the oldest batch that is not full, or wait for a worker. False when all is done."""
        if self._waiting:
            self._run(next(iter(self._waiting)))
        elif self._workers:
            self._collect(leave=len(self._workers) - 1)
        else:
            return False
        return True

    def _run(self, n_samples: int) -> None:
        items = self._waiting.pop(n_samples)
        self._waiting_samples -= n_samples * len(items)
        seconds, fast = n_samples / self._rate, self._optimised
        if fast and fast.awaits_check(seconds):
            self._collect(leave=0)
            began = time.perf_counter()
            fast.check(_stacked(items[:_CHECKED_WINDOWS]))
            self.output.inference_s += time.perf_counter() - began
        if fast and fast.takes(seconds):
            self._submit(items, fast.embed, openvino_runtime.RUNTIME)
        # Toolkits enlarge their tables for a window longer than any before, and not under a lock.
        elif self.model.encoder.on_one_core and n_samples <= self._longest and seconds <= LONGEST_S:
            self._submit(items, self.model.embed_on_one_core, self.model.encoder.runtime)
        else:
            self._collect(leave=0)
            self._run_alone(items)

    def _submit(self, items: list[Item], embed: Callable[[Floats], Floats], runtime: str) -> None:
        self._workers.submit((items, runtime), lambda: embed(_stacked(items)))
        leave = 2 * self._workers.count
        if self._on_gpu:  # Its memory must hold all that run at once: two full batches at most.
            leave = min(leave, max(1, self._max_samples // (len(items) * len(items[0][1]))))
        self._collect(leave)

    def _collect(self, leave: int) -> None:
        if not (failed := self._gather(leave)):
            return
        failed += self._gather(leave=0)
        if self._on_gpu:  # Alone each may fit, and then only this keeps the next from failing.
            self._shrink(self._max_samples // 2)
        for batch in failed:
            self._run_alone(batch)

    def _gather(self, leave: int) -> list[list[Item]]:
        """Keeps the workers' results, and returns the batches that failed."""
        failed = []
        for (batch, runtime), result in self._workers.results(leave):
            if result is None:
                failed.append(batch)
            else:
                self._keep(batch, *result, runtime)
        return failed

    def _run_alone(self, items: list[Item]) -> None:
        n_samples = len(items[0][1])
        while items:
            batch = items[: self.size_for(n_samples)]
            if self._attempt(batch, n_samples):
                items = items[len(batch) :]

    def _attempt(self, batch: list[Item], n_samples: int) -> bool:
        """False where the batch size has been lowered."""
        began = time.perf_counter()
        try:
            vectors = self.model.embed(_stacked(batch))
        except EvalstoreError:
            raise
        except Exception as error:
            if is_out_of_memory(error) or not self._is_too_short(n_samples):
                self._back_off(len(batch), n_samples, error)
                return False
            for window_id, _ in batch:
                self._fail(window_id, "too short for this model")
            return True
        self._longest = max(self._longest, n_samples)
        self._keep(batch, vectors, time.perf_counter() - began, self.model.encoder.runtime)
        return True

    def _keep(self, batch: list[Item], vectors: Floats, took_s: float, runtime: str) -> None:
        seconds = len(batch[0][1]) / self._rate
        if vectors.shape[1] != self.model.dim:
            raise self.model.spec.error(
                f"it gives {vectors.shape[1]} numbers for {seconds:g} s of audio and "
                f"{self.model.dim} for {CHECK_S:g} s. Make it pool over time."
            )
        self._grow()
        self.output.made_by.setdefault("runtime", set()).add(runtime)
        self.output.inference_s += took_s
        self.output.audio_s += seconds * len(batch)
        for (window_id, _), vector, good in zip(batch, vectors, usable(vectors), strict=True):
            if good:
                self.output.vectors[window_id] = vector
                self.finished += 1
            else:
                self._fail(window_id, "non-finite output" if vector.any() else "zero output")

    def _back_off(self, count: int, n_samples: int, error: Exception) -> None:
        """For any error: cuDNN and cuFFT do not always say that they lack memory."""
        model, seconds = self.model, n_samples / self._rate
        if count > 1:
            self._shrink(count // 2 * n_samples)
            log.info(
                "%s failed on a batch of %d (%s); trying %d.",
                *(model.name, count, summary(error), count // 2),
            )
        elif is_out_of_memory(error):
            raise model.spec.error(
                f"{model.encoder.device} has no memory for even one window of {seconds:g} s. "
                "Embed fewer models at once, or use shorter windows or another --device."
            ) from error
        else:
            raise model.spec.error(
                f"it failed on a window of {seconds:g} s ({summary(error)}). What was embedded "
                "is saved; mend the cause and run the same command again."
            ) from error

    def _shrink(self, max_samples: int) -> None:
        self._grow_after *= 2 if self._has_grown else 1
        self._max_samples, self._good_batches, self._has_grown = max(1, max_samples), 0, False

    def _grow(self) -> None:
        self._good_batches += 1
        if self._max_samples < self._full_samples and self._good_batches >= self._grow_after:
            self._max_samples = min(2 * self._max_samples, self._full_samples)
            self._good_batches, self._has_grown = 0, True

    def _is_too_short(self, n_samples: int) -> bool:
        """A stored failure is never tried again, so the length alone must be shown to cause it."""
        seconds = n_samples / self._rate
        return seconds < CHECK_S and not self._works_on(seconds) and self._works_on(CHECK_S)

    def _works_on(self, seconds: float) -> bool:
        try:
            self.model.embed(check_signals(1, seconds, self._rate))
        except Exception:
            return False
        return True

    def _fail(self, window_id: int, reason: str) -> None:
        self.output.failures[window_id] = reason
        self.finished += 1


def _stacked(batch: list[Item]) -> Floats:
    return np.stack([samples for _, samples in batch])
