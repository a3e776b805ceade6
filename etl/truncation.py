"""Whether all of an audio file is there.

Decoders hide truncation: libsndfile shortens a cut WAV, SPHERE or Ogg file without a word, and
reports the full length of a cut FLAC. So each container's own account of its size is checked.
"""

import re
import struct
from typing import BinaryIO

from evalstore.etl.decoders import Ffmpeg, Sndfile

# What sox, arecord and FFmpeg leave as the size when they write a WAV to a pipe.
_PLACEHOLDER_SIZES = (range(0x7FFF0000, 0x80000001), range(0xFFFF0000, 0x100000000))
_LONGEST_OGG_PAGE = 65307
_LONGEST_MP3_FRAME = 1441
# Layer III kbit/s by the header's index (ISO/IEC 11172-3 and 13818-3).
_MPEG1_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
# A stated duration may count an AAC encoder's priming samples, which are not decoded.
_PRIMING_FRAMES = 4096


def is_complete(audio: Sndfile, file: BinaryIO, size: int) -> bool:
    if audio.format == "FLAC":
        try:
            audio.seek(audio.frames - 1)
            return len(audio.read(1)) == 1
        except RuntimeError:
            return False
    if audio.format == "OGG":
        return _ends_with_a_whole_page(file, size)
    if audio.format == "NIST":
        stated = re.search(rb"sample_count -i (\d+)", file.read(1024))
        return not stated or int(stated[1]) <= audio.frames
    return _holds_its_data_chunk(file, size)


def _holds_its_data_chunk(file: BinaryIO, size: int) -> bool:
    """For WAV, RF64 and AIFF, which are all chunks with a name and a size."""
    order = "<" if file.read(12)[:4] in (b"RIFF", b"RF64") else ">"
    long_size = 0
    while len(header := file.read(8)) == 8:
        name, stated = struct.unpack(f"{order}4sI", header)
        start = file.tell()
        if name == b"ds64":
            long_size = int.from_bytes(file.read(16)[8:], "little")
        if name in (b"data", b"SSND"):
            unknown = any(stated in sizes for sizes in _PLACEHOLDER_SIZES)
            return bool(start + (long_size if unknown else stated) <= size)
        file.seek(start + stated + stated % 2)
    return True


def _ends_with_a_whole_page(file: BinaryIO, size: int) -> bool:
    """The end-of-stream flag cannot be required, as recording apps often leave it out."""
    file.seek(max(0, size - 2 * _LONGEST_OGG_PAGE))
    tail = file.read()
    at = len(tail)
    while (at := tail.rfind(b"OggS\0", 0, at)) >= 0:
        if at + 27 <= len(tail):
            body = at + 27 + tail[at + 26]
            end = body + sum(tail[at + 27 : body])
            if end <= len(tail):
                return end == len(tail) or bool(tail[at + 5] & 4)
    return False


def _holds_its_segment(file: BinaryIO, size: int) -> bool:
    """Matroska states the size of all that follows, unless it was written to a pipe."""
    head = file.read(1024)
    at = head.find(b"\x18\x53\x80\x67") + 4
    if not 4 <= at < len(head):
        return True
    # The first set bit ends the count of the number's bytes, and all ones mean unknown.
    width = 9 - head[at].bit_length()
    unknown = (1 << 7 * width) - 1
    stated = int.from_bytes(head[at : at + width]) & unknown
    return stated == unknown or at + width + stated <= size


def decode_through(audio: Ffmpeg, file: BinaryIO, size: int) -> tuple[int, bool]:
    """The exact length, which these formats give no other way, and whether it is all there."""
    frames = packets = 0
    first = last = None
    for packet, decoded in audio.packets():
        for frame in decoded:
            if (frame.sample_rate, frame.layout.nb_channels) != (audio.samplerate, audio.channels):
                raise audio.changes_format()
            frames += frame.samples
        if packet.size:
            packets += 1
            first, last = packet if first is None else first, packet
    if first is None or last is None:
        return 0, True
    if audio.format == "mp3":
        # Some encoders count the Xing frame itself.
        all_frames = packets + 1 >= _stated_mp3_frames(file, first.pos)
        return frames, all_frames and last.size >= _mp3_frame_size(bytes(last), audio.samplerate)
    container = audio.format
    if container == "wav":
        return frames, _holds_its_data_chunk(file, size)
    # A video's duration is that of its longest stream, which need not be the audio.
    if container == "matroska" and len(audio.container.streams) > 1:
        return frames, _holds_its_segment(file, size) and not last.is_corrupt
    # Raw AAC states no duration; FFmpeg estimates one from the bit rate.
    stated = 0 if container == "aac" else (audio.stream.duration or 0) * audio.stream.time_base
    if container == "matroska":
        # WebM states only the whole file's duration, which FFmpeg gives in microseconds.
        stated = (audio.container.duration or 0) / 1e6
    cut_packet = last.is_corrupt and container != "nistsphere"
    return frames, frames + _PRIMING_FRAMES >= stated * audio.samplerate and not cut_packet


def _stated_mp3_frames(file: BinaryIO, first_audio_byte: int) -> int:
    """The count in the Xing or VBRI frame that comes before the audio, or 0 without one."""
    start = file.seek(max(0, first_audio_byte - _LONGEST_MP3_FRAME))
    head = file.read(first_audio_byte - start)
    found = re.search(rb"(?s)(?:(?:Xing|Info)\0\0\0[\1\3\5\7\11\13\15\17]|VBRI.{10})(.{4})", head)
    return int.from_bytes(found[1]) if found else 0


def _mp3_frame_size(frame: bytes, rate: int) -> int:
    """The bytes that a Layer III frame's header announces, or 0 for anything else."""
    if len(frame) < 4 or frame[0] != 0xFF or frame[1] & 0xE6 != 0xE2:
        return 0
    per_kbps, table = (144000, _MPEG1_KBPS) if rate >= 32000 else (72000, _MPEG2_KBPS)
    return per_kbps * table[frame[2] >> 4] // rate + (frame[2] >> 1 & 1)
