"""Opening an audio file with the decoder that suits its content, whatever its extension.

libsndfile reads WAV, AIFF, FLAC, SPHERE and Ogg. FFmpeg reads the rest, MP3 included: libsndfile
only estimates the length of an MP3 that has no Xing header, and its decoder writes to stderr.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError
from evalstore.etl import timing
from evalstore.etl.containers import ShardError, address, open_bytes

Samples = NDArray[np.float32]

BLOCK_FRAMES = 1 << 16
COPY_AGAIN = "Copy the file again from its source."

CONVERT = "Convert the file to WAV or FLAC."
_SNDFILE_MAGIC = (b"RIFF", b"RIFX", b"RF64", b"FORM", b"fLaC", b"OggS", b"NIST")
_EXACT_SEEKS = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")
# Without these lists, a playlist named x.mp3 would make FFmpeg open other files or a URL.
_FFMPEG_OPTIONS = {
    "format_whitelist": "mp3,mov,aac,matroska,nistsphere,flac,wav",
    "protocol_whitelist": "file",
}


class AudioError(EvalstoreError):
    """A file that is missing, cut short or not audio."""

    def __init__(self, path: Path, cause: str, remedy: str) -> None:
        super().__init__(path, cause, remedy)
        self.path = path
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.path} {self.cause}. {self.remedy}"


class Sndfile(soundfile.SoundFile):  # type: ignore[misc]
    """A file that libsndfile decodes."""

    def seekable(self) -> bool:
        """Otherwise ``read`` seeks after every block, which is slow in FLAC and wrong in Opus."""
        return False

    @cached_property
    def seeks_exactly(self) -> bool:
        """Whether a seek gives the samples of a full decode. In Opus it is off by 2e-3."""
        return bool(self.subtype.startswith(_EXACT_SEEKS))

    def decode(self) -> Iterator[Samples]:
        """Blocks of frames by channels, from the current position."""
        while len(block := self.read(BLOCK_FRAMES, "float32", always_2d=True)):
            yield block


class Ffmpeg:
    """The first audio stream of a file that FFmpeg decodes."""

    def __init__(self, path: Path, container: Any) -> None:
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            raise AudioError(path, "holds no audio that can be decoded", CONVERT)
        self.path = path
        self.container = container
        self.stream = container.streams.audio[0]
        self.samplerate: int = self.stream.codec_context.sample_rate
        self.channels: int = self.stream.codec_context.layout.nb_channels
        self.format: str = container.format.name.split(",")[0]
        if not self.samplerate or not self.channels:
            raise _undecodable(path, "no audio frames")

    def packets(self) -> Iterator[tuple[Any, list[Any]]]:
        """Each packet with its decoded frames. The last is the empty one that flushes."""
        import av

        for packet in self.container.demux(self.stream):
            if self.format == "mov":
                _keep_end_padding(packet)
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                # Tags and padding among MP3 frames arrive as packets without the sync byte.
                if self.format == "mp3" and not bytes(packet).startswith(b"\xff"):
                    continue
                raise
            yield packet, frames

    def decode(self) -> Iterator[Samples]:
        """Blocks of frames by channels."""
        import av

        # Converting each small frame by itself would take longer than decoding it.
        gathered = av.AudioFifo()
        to_float = av.AudioResampler("flt", self.stream.codec_context.layout)
        for _, frames in self.packets():
            for frame in frames:
                frame.pts = None
                try:
                    gathered.write(frame)
                except ValueError as error:
                    raise self.changes_format() from error
            if gathered.samples >= BLOCK_FRAMES:
                yield from self._arrays(to_float.resample(gathered.read()))
        if gathered.samples:
            yield from self._arrays(to_float.resample(gathered.read()))
        yield from self._arrays(to_float.resample(None))

    def changes_format(self) -> AudioError:
        """For files that were joined byte by byte."""
        return AudioError(self.path, "changes its sample rate or channels part of the way", CONVERT)

    def _arrays(self, frames: list[Any]) -> Iterator[Samples]:
        return (frame.to_ndarray().reshape(-1, self.channels) for frame in frames)


def _keep_end_padding(packet: Any) -> None:
    """FFmpeg 9 cuts the padding off an MP4's last frame, and FFmpeg 8 does not.

    A recording must keep its length in every release, since stored windows reach to its end.
    """
    if packet.has_sidedata("skip_samples"):
        # Four bytes count the samples to skip at the start, and the next four those at the end.
        skip = packet.get_sidedata("skip_samples")
        skip.update(bytes(skip)[:4].ljust(skip.data_size, b"\0"))
        packet.set_sidedata(skip)


@cache
def _check_timing(container: str) -> None:
    """Decode a known file of this container, once in a process."""
    import av

    if data := timing.known_files().get(container):
        with av.open(io.BytesIO(data)) as opened:
            audio = Ffmpeg(Path(container), opened)
            heard = np.concatenate(list(audio.decode()))[:, 0]
        timing.require_in_time(heard, audio.samplerate, f"audio in {container} files")


@contextmanager
def open_audio(path: Path) -> Iterator[Sndfile | Ffmpeg]:
    """The file's decoder. Whatever goes wrong while it is open becomes an ``AudioError``."""
    try:
        with open_bytes(path) as file:
            head = file.read(1024)
            if not head:
                raise AudioError(path, "is an empty file", COPY_AGAIN)
            # Both decoders are quicker on a file that they open themselves.
            inside = file if address(path).member else None
            if head.startswith(_SNDFILE_MAGIC) and b"embedded-shorten" not in head:
                file.seek(0)
                with Sndfile(inside or bytes(path)) as sound:
                    # A WAV or FLAC written to a pipe may state no length. Only FFmpeg reads it.
                    if sound.format == "OGG" or 0 < sound.frames < 1 << 62:
                        yield sound
                        return
            file.seek(0)
            with _ffmpeg(path, inside or f"file:{path}") as audio:
                yield audio
    except soundfile.LibsndfileError as error:
        raise _undecodable(path, error.error_string) from error
    except OSError as error:
        raise unreadable(path, error) from error


@contextmanager
def _ffmpeg(path: Path, source: BinaryIO | str) -> Iterator[Ffmpeg]:
    import av

    try:
        with av.open(source, "r", options=_FFMPEG_OPTIONS) as opened:
            audio = Ffmpeg(path, opened)
            _check_timing(audio.format)
            yield audio
    except av.FFmpegError as error:
        raise _undecodable(path, "no valid audio data") from error


def unreadable(path: Path, error: OSError) -> AudioError:
    in_shard = isinstance(error, ShardError)
    remedy = "Check the shard and the path." if in_shard else "Check the path and its permissions."
    return AudioError(path, f"cannot be read: {error.strerror}", remedy)


def _undecodable(path: Path, detail: str) -> AudioError:
    return AudioError(
        path,
        f"cannot be decoded ({detail.rstrip('.')}): it is truncated, damaged or not audio",
        COPY_AGAIN,
    )
