"""Decoding windows, file by file, in threads that run ahead of the models."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import soxr

from evalstore.embed.encoder import Floats
from evalstore.embed.hardware import cores
from evalstore.errors import EvalstoreError
from evalstore.etl import containers
from evalstore.etl.audio import AudioError, content_hash, read_spans
from evalstore.etl.decoders import Sndfile, open_audio
from evalstore.etl.lengths import GRID_RATE

# Bounds the audio in memory: a task holds this much, and a few tasks per thread are in flight.
_TASK_S = 600.0
_MAX_THREADS = 8
_SHOWN = 10
_UNREADABLE = "cannot be read"
# A reason is stored, and so leaves out the path.
_UNDECODABLE = "undecodable audio"

# By condition, what turns clean samples on the grid, and a name for their place, into degraded.
Degraders = Mapping[str, Callable[[Floats, str], Floats]]


@dataclass(frozen=True, slots=True)
class Window:
    """A stretch of audio, and the models that lack a vector for it."""

    window_id: int
    recording: str
    path: str
    channel: int | None
    start_s: float
    seconds: float
    models: Collection[str]
    condition: str | None = None


@dataclass(frozen=True, slots=True)
class Decoded:
    """A window's samples at one rate, or the reason why no model can use it."""

    window: Window
    rate: int
    audio: Floats | str


class StaleAudio(EvalstoreError):
    """Files that are no longer what was ingested, with what is wrong with each."""

    def __init__(self, faults: dict[str, str]) -> None:
        super().__init__(faults)
        self.faults = faults

    def __str__(self) -> str:
        lines = [f"{path} {fault}." for path, fault in list(self.faults.items())[:_SHOWN]]
        if len(self.faults) > _SHOWN:
            lines.append(f"Likewise {len(self.faults) - _SHOWN} more files.")
        lines.append(
            "Put the audio back, or point the store at it with `evalstore relocate FOLDER`, or "
            "run `evalstore ingest` again if it was meant to change. Then embed again."
        )
        return "\n".join(lines)


def require_files(windows: Sequence[Window]) -> None:
    """Refuse at once, not hours into a job, where audio has gone."""
    paths = dict.fromkeys(window.path for window in windows)
    if gone := [path for path in paths if not containers.is_at_hand(path)]:
        raise StaleAudio(dict.fromkeys(gone, "is missing"))


def in_reading_order(windows: Sequence[Window]) -> list[Window]:
    """Those in one shard come together, so that it is read once. Files keep their order."""
    return sorted(windows, key=lambda window: containers.reading_order(window.path))


def in_parts(windows: Sequence[Window], enough_s: float) -> Iterator[list[Window]]:
    """Whole files, because each piece of a compressed one would be decoded from its start."""
    part: list[Window] = []
    seconds = 0.0
    for _, of_file in groupby(windows, lambda window: window.path):
        for window in of_file:
            part.append(window)
            seconds += window.seconds
        if seconds >= enough_s:
            yield part
            part, seconds = [], 0.0
    if part:
        yield part


def decode(
    windows: Sequence[Window], rates: dict[str, int], degraders: Degraders
) -> Iterator[Decoded]:
    """Each window once per rate that its models want, in a fixed order.

    ``windows`` are sorted by file and start. A file that is no longer what was ingested gives
    nothing, and raises once the others are done.
    """
    threads = containers.most_readers({w.path for w in windows}, min(_MAX_THREADS, cores() // 2))
    ahead: deque[tuple[str, float, Future[list[Decoded] | str]]] = deque()
    ahead_s, faults = 0.0, {}

    def oldest() -> list[Decoded]:
        nonlocal ahead_s
        path, seconds, future = ahead.popleft()
        ahead_s -= seconds
        result = future.result()
        if isinstance(result, str):
            faults[path] = result
            return []
        return result

    pool = ThreadPoolExecutor(threads, thread_name_prefix="evalstore-decode")
    try:
        for _, group in groupby(windows, lambda w: (w.recording, w.path, w.channel)):
            of_file = list(group)
            # One pass serves all of a file's tasks, so each waits for the one before it.
            items, task = _items(of_file, rates, degraders), None
            file = _File(Path(of_file[0].path), of_file[0].recording)
            for lengths in _tasks(of_file, rates):
                task = pool.submit(_decode_task, file, islice(items, len(lengths)), task)
                ahead.append((of_file[0].path, sum(lengths), task))
                ahead_s += sum(lengths)
                # Short files make small tasks, and a few of those would not fill a GPU's batch.
                while len(ahead) > 3 * threads and ahead_s > _TASK_S:
                    yield from oldest()
        while ahead:
            yield from oldest()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    if faults:
        raise StaleAudio(faults)


def _tasks(windows: list[Window], rates: dict[str, int]) -> list[list[float]]:
    """For each task, the seconds of what it decodes."""
    tasks: list[list[float]] = []
    seconds = _TASK_S
    for length in (w.seconds for w in windows for _ in {rates[model] for model in w.models}):
        if seconds >= _TASK_S:
            tasks.append([])
            seconds = 0.0
        tasks[-1].append(length)
        seconds += length
    return tasks


def _items(windows: list[Window], rates: dict[str, int], degraders: Degraders) -> Iterator[Decoded]:
    yield from _degraded([w for w in windows if w.condition], rates, degraders)
    for rate in sorted(set(rates.values())):
        wanted = [w for w in windows if not w.condition and rate in map(rates.get, w.models)]
        for w, audio in zip(wanted, _read(wanted, rate), strict=True):
            yield Decoded(w, rate, audio)


@dataclass
class _File:
    """A file that is hashed once, and again only if the system says that it was touched."""

    path: Path
    recording: str
    _hashed_as: tuple[int, ...] = ()

    def is_unchanged(self) -> bool:
        state = containers.state(self.path)
        if state != self._hashed_as and content_hash(self.path) != self.recording:
            return False
        self._hashed_as = state
        return True


def _decode_task(
    file: _File, items: Iterator[Decoded], before: Future[list[Decoded] | str] | None
) -> list[Decoded] | str:
    """The next windows of one file, or what is wrong with the file."""
    if before and isinstance(fault := before.result(), str):
        return fault
    try:
        decoded = list(items)
        # After decoding, so that a file swapped meanwhile is caught too.
        return decoded if file.is_unchanged() else "has changed since it was ingested"
    except (AudioError, OSError):
        return _UNREADABLE


def _degraded(
    windows: list[Window], rates: dict[str, int], degraders: Degraders
) -> Iterator[Decoded]:
    """Degraded once and resampled after, so that models of any rate hear the same audio."""
    for w, audio in zip(windows, _read(windows, GRID_RATE), strict=True):
        if not isinstance(audio, str):
            place = f"{w.recording}:{w.channel}:{round(w.start_s * GRID_RATE)}:{len(audio)}"
            audio = degraders[str(w.condition)](audio, place)
        for rate in sorted({rates[model] for model in w.models}):
            as_it_is = isinstance(audio, str) or rate == GRID_RATE
            yield Decoded(w, rate, audio if as_it_is else soxr.resample(audio, GRID_RATE, rate))


def _read(windows: list[Window], rate: int) -> Iterator[Floats | str]:
    """One damaged stretch costs only its own windows, where the decoder can seek past it."""
    done, blocked_s = 0, math.inf
    while done < len(windows):
        first = windows[done]
        # Trying it would decode the file up to the damage once more.
        if first.start_s + first.seconds >= blocked_s:
            done += 1
            yield _UNDECODABLE
            continue
        path, spans = Path(first.path), [(w.start_s, w.seconds) for w in windows[done:]]
        try:
            for samples in read_spans(path, spans, rate, first.channel):
                done += 1
                yield _fault(samples) or samples
        except AudioError as error:
            # The system's refusal may pass, and a stored failure is never tried again.
            if error.cause.startswith(_UNREADABLE):
                raise
            if not _can_seek(path):
                blocked_s = windows[done].start_s + windows[done].seconds
            done += 1
            yield _UNDECODABLE


def _can_seek(path: Path) -> bool:
    with suppress(AudioError), open_audio(path) as audio:
        return isinstance(audio, Sndfile) and audio.seeks_exactly
    return False


def _fault(samples: Floats) -> str | None:
    if not np.isfinite(samples).all():
        return "non-finite samples"
    # Not only zeros: a lossy codec leaves residue, and A-law cannot code zero. Half a step of
    # 24-bit audio is the floor of any recording.
    if not samples.size or np.ptp(samples) < 2.0**-24:
        return "digital silence"
    return None
