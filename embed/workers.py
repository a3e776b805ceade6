"""Running batches side by side, one to a core.

A runtime's own threads wait for each other after every layer, and spin while they do. Whole batches
on single threads never wait, so they are quicker, and lose nothing more when the cores are shared.
On a GPU, a few threads each have a stream, so that small batches and their front ends overlap.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import Generic, TypeVar

from evalstore.embed.encoder import Floats
from evalstore.embed.hardware import cores

# A longer window has every core to itself, as one on each might not fit in memory.
LONGEST_S = 30.0
_STREAMS = 4

Label = TypeVar("Label")
# The vectors and their share of the clock, or None where the model raised.
Result = tuple[Floats, float] | None


class Workers(Generic[Label]):
    """One model's batches in flight. All models share the threads."""

    def __init__(self, *, on_gpu: bool = False) -> None:
        self.count, self._on_gpu = _STREAMS if on_gpu else cores(), on_gpu
        self._counted_to, self._counting = 0.0, Lock()
        self._in_flight: deque[tuple[Label, Future[Result]]] = deque()

    def __len__(self) -> int:
        return len(self._in_flight)

    def submit(self, label: Label, work: Callable[[], Floats]) -> None:
        threads = _threads(self.count, os.getpid(), self._on_gpu)
        self._in_flight.append((label, threads.submit(self._timed, work)))

    def results(self, leave: int) -> Iterator[tuple[Label, Result]]:
        """In order: what is ready, and as much more as it takes to leave that many in flight."""
        while self._in_flight and (len(self) > leave or self._in_flight[0][1].done()):
            try:
                result = self._in_flight[0][1].result()
            except KeyboardInterrupt:
                # Python would run everything that is queued before it exits.
                while self._in_flight:
                    self._in_flight.pop()[1].cancel()
                raise
            yield self._in_flight.popleft()[0], result

    def _timed(self, work: Callable[[], Floats]) -> Result:
        began = time.perf_counter()
        try:
            vectors = work()
        except Exception:  # The batch is run again alone, where the cause can be told.
            return None
        with self._counting:
            now, counted_to = time.perf_counter(), self._counted_to
            self._counted_to = now
        return vectors, now - max(began, counted_to) if self._on_gpu else (now - began) / self.count


def side_by_side(work: Callable[[Floats], Floats], rows: Floats) -> list[Floats]:
    """``work`` on each row, in the workers' threads. Not for a CPU's worker to call."""
    return list(_threads(cores(), os.getpid(), False).map(work, rows))


@cache
def _threads(count: int, process: int, on_gpu: bool) -> ThreadPoolExecutor:
    """By process, because a fork inherits the pool without its threads."""
    return ThreadPoolExecutor(count, thread_name_prefix="evalstore-embed")
