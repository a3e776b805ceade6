"""Keeping decoded windows on disk, so that models which take turns share one decoding."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from evalstore.embed import decoding
from evalstore.embed.decoding import Decoded, Degraders, Window
from evalstore.progress import log

# 35 hours at 16 kHz. Beside that, loading each checkpoint once more costs nothing.
_MOST_BYTES = 8 * 10**9


class AudioCache:
    """The file has no name, so nobody else can open it and it goes however the process ends.

    ``folder`` is the store's, since the system's temporary folder is often held in memory.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._room = shutil.disk_usage(folder).free // 2
        # By window and rate: where its samples start and how many they are, or why it has none.
        self._places: dict[tuple[int, int], tuple[int, int] | str] = {}
        self._size = 0
        self.keeps_new = True

    def capacity_s(self, samples_per_s: int) -> float:
        """How much audio to ask for at a time. The rest of the room is for a long last file."""
        return min(self._room / 2, _MOST_BYTES) / (4 * samples_per_s)

    def decode(
        self, windows: Sequence[Window], rates: dict[str, int], degraders: Degraders
    ) -> Iterator[Decoded]:
        """As ``decoding.decode``, which gets only what is not yet in the cache."""
        by_id = {window.window_id: window for window in windows}
        for (window_id, rate), place in self._places.items():
            if (window := by_id.get(window_id)) and rate in map(rates.get, window.models):
                yield Decoded(window, rate, place if isinstance(place, str) else self._read(*place))
        new = [
            replace(window, models=models)
            for window in windows
            if (
                models := [
                    m for m in window.models if (window.window_id, rates[m]) not in self._places
                ]
            )
        ]
        for item in decoding.decode(new, rates, degraders):
            if self.keeps_new:
                self._keep(item)
            yield item

    def clear(self) -> None:
        if self._file:
            with suppress(OSError):  # It tries once more to write what a full disk refused.
                self._file.close()
        self._file, self._places, self._size = None, {}, 0

    def _read(self, start: int, count: int) -> np.ndarray:
        assert self._file
        self._file.seek(start)
        return np.frombuffer(self._file.read(4 * count), np.float32)

    def _keep(self, item: Decoded) -> None:
        key, audio = (item.window.window_id, item.rate), item.audio
        if isinstance(audio, str):
            self._places[key] = audio
        elif self._size + 4 * len(audio) <= self._room:
            try:
                self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
                self._file.seek(self._size)
                self._file.write(audio.astype(np.float32, copy=False).tobytes())
                self._file.flush()
            except OSError as error:
                self.clear()
                self._room = 0
                log.warning(
                    "Decoded audio cannot be kept in %s (%s), so each checkpoint decodes it again.",
                    *(self._folder, error.strerror),
                )
                return
            self._places[key] = self._size, len(audio)
            self._size += 4 * len(audio)
