"""Decoding windows, file by file, in threads that run ahead of the models."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice
from operator import attrgetter
from pathlib import Path

import soxr

from evalstore.embed.encoder import Floats
from evalstore.embed.hardware import cores
from evalstore.errors import EvalstoreError
from evalstore.etl import containers
from evalstore.etl.audio import AudioError, content_hash, read_spans
from evalstore.etl.decoders import Sndfile, open_audio
from evalstore.etl.lengths import GRID_RATE

# Bounds the audio in memory: a task holds this much, and two tasks per thread are in flight.
_TASK_S = 60.0
# With few threads, that would not fill a GPU's batch.
_LEAST_TASKS = 10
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

    ``windows`` are sorted by file and start. Long files take turns, a task at a time. A file that
    is no longer what was ingested gives nothing more, and raises once the others are done.
    """
    threads = containers.most_readers({w.path for w in windows}, max(1, cores() - 1))
    faults: dict[str, str] = {}
    waiting = (_Reader(files, rates, degraders) for files in _bundles(windows))
    ahead: deque[tuple[_Reader, Future[list[Decoded]]]] = deque()
    pool = ThreadPoolExecutor(threads, thread_name_prefix="evalstore-decode")

    def begin(readers: Iterable[_Reader]) -> None:
        ahead.extend((reader, pool.submit(reader.task)) for reader in readers)

    try:
        begin(islice(waiting, max(_LEAST_TASKS, 2 * threads)))
        while ahead:
            reader, future = ahead.popleft()
            decoded = future.result()
            faults |= reader.faults
            # One pass serves all of a file's tasks, so each begins when the one before is done.
            begin([reader] if reader.files else islice(waiting, 1))
            yield from decoded
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    if faults:
        raise StaleAudio(faults)


def _bundles(windows: Sequence[Window]) -> Iterator[list[list[Window]]]:
    """Short files share a task, as handing one to a thread costs as much as reading a clip."""
    files: list[list[Window]] = []
    seconds = 0.0
    for _, group in groupby(windows, attrgetter("recording", "path", "channel")):
        files.append(list(group))
        # A compressed file is decoded up to its last window.
        seconds += files[-1][-1].start_s + files[-1][-1].seconds
        if seconds >= _TASK_S:
            yield files
            files, seconds = [], 0.0
    if files:
        yield files


class _Reader:
    """Some files' windows, a task at a time. ``files`` are those that it has yet to finish."""

    def __init__(
        self, files: list[list[Window]], rates: dict[str, int], degraders: Degraders
    ) -> None:
        self.files = deque(files)
        self.faults: dict[str, str] = {}
        self._rates, self._degraders = rates, degraders
        self._open: tuple[_File, Iterator[Decoded]] | None = None
        self._room_s = 0.0

    def task(self) -> list[Decoded]:
        decoded: list[Decoded] = []
        self._room_s = _TASK_S
        while self.files and self._room_s > 0:
            decoded += self._of_first_file()
        return decoded

    def _of_first_file(self) -> list[Decoded]:
        first = self.files[0][0]
        file, items = self._open or (
            _File(Path(first.path), first.recording),
            _items(self.files[0], self._rates, self._degraders),
        )
        decoded, self._open = [], None
        try:
            for item in items:
                decoded.append(item)
                self._room_s -= item.window.seconds
                if self._room_s <= 0 and item.window is not self.files[0][-1]:
                    self._open = file, items
                    break
            # After decoding, so that a file swapped meanwhile is caught too.
            fault = None if file.is_unchanged() else "has changed since it was ingested"
        except (AudioError, OSError):
            fault = _UNREADABLE
        if fault:
            self.faults[first.path], decoded, self._open = fault, [], None
        if not self._open:
            self.files.popleft()
        return decoded


def _items(windows: list[Window], rates: dict[str, int], degraders: Degraders) -> Iterator[Decoded]:
    if degraded := [w for w in windows if w.condition]:
        yield from _degraded(degraded, rates, degraders)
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
            # A read error may be temporary, and a stored failure is never tried again.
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
    # Both are NaN if any sample is.
    low, high = (float(samples.min()), float(samples.max())) if samples.size else (0.0, 0.0)
    if not (math.isfinite(low) and math.isfinite(high)):
        return "non-finite samples"
    # Not only zeros: a lossy codec leaves residue, and A-law cannot code zero. Half a step of
    # 24-bit audio is the floor of any recording.
    if high - low < 2.0**-24:
        return "digital silence"
    return None
