"""What an audio file holds, if all of it is there."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from evalstore.etl.audio import content_hash
from evalstore.etl.containers import most_readers, open_bytes
from evalstore.etl.decoders import COPY_AGAIN, AudioError, Sndfile, open_audio
from evalstore.etl.faults import printable
from evalstore.etl.truncation import decode_through, is_complete
from evalstore.schema import limits

_FILES_PER_TASK, _MAX_WORKERS = 16, 8
# Probing a short file is mostly Python, which threads take turns at. This many repay processes.
_MANY_FILES = 5000


@dataclass(frozen=True, slots=True)
class Recording:
    """A row of ``recordings``."""

    recording: str
    format: str
    sample_rate: int
    channels: int
    duration_s: float
    size_bytes: int


def probe(path: Path) -> Recording:
    """Describe a complete audio file, or raise ``AudioError``."""
    with open_audio(path) as audio, open_bytes(path) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        if isinstance(audio, Sndfile):
            kind = f"{audio.format}/{audio.subtype}"
            frames, complete = audio.frames, is_complete(audio, file, size)
        else:
            codec = audio.stream.codec_context.codec.canonical_name
            kind = f"{audio.format}/{codec}".upper()
            frames, complete = decode_through(audio, file, size)
        rate, channels = audio.samplerate, audio.channels
    if not complete:
        raise AudioError(path, "is truncated: it ends before its audio does", COPY_AGAIN)
    if not frames:
        raise AudioError(path, "holds no samples", COPY_AGAIN)
    if excess := limits.audio_excess(rate, channels, frames / rate):
        raise AudioError(path, excess, "Check its header, or convert or split it.")
    return Recording(content_hash(path), kind, rate, channels, frames / rate, size)


def probe_all(paths: Sequence[Path]) -> Iterator[Recording | AudioError]:
    """What each file holds or what is wrong with it, in order."""
    workers, size = most_readers(paths, min(_MAX_WORKERS, os.cpu_count() or 1)), _FILES_PER_TASK
    if len(paths) >= _MANY_FILES and workers > 1:
        # Unlike the standard library's, its processes do not run the user's script again.
        from joblib.externals.loky import ProcessPoolExecutor

        pool, size = ProcessPoolExecutor(workers), 8 * size
    else:
        pool = ThreadPoolExecutor(workers)
    tasks = (list(map(str, paths[at : at + size])) for at in range(0, len(paths), size))
    # On Ctrl-C, closing the map cancels the tasks that have not begun.
    with pool, closing(pool.map(_probe_each, tasks)) as batches:
        for batch in batches:
            yield from batch


def _probe_each(paths: list[str]) -> list[Recording | AudioError]:
    return [_probe_one(Path(path)) for path in paths]


def _probe_one(path: Path) -> Recording | AudioError:
    if printable(path) != str(path):
        return AudioError(path, "has a name that is not UTF-8", "Rename the file or its folder.")
    try:
        return probe(path)
    except AudioError as error:
        # A copy, because the original's traceback holds the decoder and its buffers.
        return AudioError(*error.args)
