import hashlib
import struct
import tracemalloc

import av
import numpy as np
import pytest
import soundfile as sf
import soxr
from scipy.signal import correlate

from evalstore.errors import EvalstoreError
from evalstore.etl import decoders, timing
from evalstore.etl.audio import AudioError, content_hash, read_spans
from evalstore.etl.decoders import Sndfile
from evalstore.etl.probe import probe

FORMATS = {
    "wav": ("WAV", "PCM_16"),
    "float.wav": ("WAVEX", "FLOAT"),
    "rf64.wav": ("RF64", "PCM_24"),
    "adpcm.wav": ("WAV", "IMA_ADPCM"),
    "aiff": ("AIFF", "PCM_16"),
    "flac": ("FLAC", "PCM_16"),
    "sph": ("NIST", "PCM_16"),
    "ulaw.sph": ("NIST", "ULAW"),
    "ogg": ("OGG", "VORBIS"),
    "opus": ("OGG", "OPUS"),
    "mp3": ("MP3", "MPEG_LAYER_III"),
}
FFMPEG_FORMATS = {
    "m4a": ("aac", {}),
    "faststart.m4a": ("aac", {"movflags": "faststart"}),
    "aac": ("aac", {}),
    "webm": ("libopus", {}),
    "bare.mp3": ("libmp3lame", {"write_xing": "0"}),
}


def signal(rate, channels, seconds):
    """A different sweep in each channel, so that a slip of one sample shows."""
    t = np.arange(round(seconds * rate))[:, None] / rate
    return (0.3 * np.sin(2 * np.pi * (200 + 90 * np.arange(channels) + 150 * t) * t)).astype("f4")


def write(folder, kind, rate=16000, channels=1, seconds=5.01):
    path = folder / f"clip.{kind}"
    samples = signal(rate, channels, seconds)
    if kind in FORMATS:
        container, codec = FORMATS[kind]
        with sf.SoundFile(path, "w", rate, channels, codec, format=container) as file:
            for at in range(0, len(samples), 1 << 16):
                file.write(samples[at : at + (1 << 16)])
        return path
    codec, options = FFMPEG_FORMATS[kind]
    layout = "mono" if channels == 1 else "stereo"
    with av.open(str(path), "w", options=options) as file:
        # With its bit reservoir, PyAV 19.2's MP3 encoder fails at 44.1 kHz.
        settings = {"reservoir": "0"} if codec == "libmp3lame" else {}
        stream = file.add_stream(codec, rate, settings, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples.T.copy(), "fltp", layout)
        frame.sample_rate, frame.pts = rate, 0
        file.mux(stream.encode(frame) + stream.encode(None))
    return path


def full_decode(path, kind):
    if kind in FORMATS:
        return sf.read(path, dtype="float32", always_2d=True)[0]
    # An M4A keeps the padding of its last frame, and loses the encoder's first frame.
    is_m4a = kind.endswith("m4a")
    with av.open(str(path), options={"ignore_editlist": "1"} if is_m4a else {}) as file:
        if is_m4a:
            file.streams.audio[0].codec_context.options = {"flags2": "+skip_manual"}
        frames = [frame.to_ndarray().T for frame in file.decode(audio=0)]
    return np.concatenate(frames[is_m4a:])


@pytest.mark.parametrize("kind", [*FORMATS, *FFMPEG_FORMATS])
@pytest.mark.parametrize(("rate", "channels"), [(8000, 2), (16000, 1), (44100, 2)])
def test_spans_are_slices_of_a_full_decode(tmp_path, kind, rate, channels):
    rate = 48000 if kind == "webm" or (kind, rate) == ("opus", 44100) else rate
    path = write(tmp_path, kind, rate, channels)
    full = full_decode(path, kind)
    found = probe(path)
    assert (found.duration_s, found.sample_rate, found.channels) == (
        len(full) / rate,
        rate,
        channels,
    )
    for channel in (None, channels - 1):
        mono = full.mean(axis=1) if channel is None else full[:, channel]
        expected = soxr.resample(mono, rate, 16000)
        spans = [(0, 4), (0, 2), (1.2345, 0.5), (3, 2), (len(expected) / 16000 - 0.25, 0.25)]
        windows = list(read_spans(path, spans, channel=channel))
        for (start_s, seconds), window in zip(spans, windows, strict=True):
            assert (window.dtype, window.shape) == (np.float32, (seconds * 16000,))
            start = round(start_s * 16000)
            np.testing.assert_allclose(window, expected[start : start + len(window)], atol=5e-6)
        [alone] = read_spans(path, [spans[3]], channel=channel)
        assert np.array_equal(alone, windows[3])


@pytest.mark.parametrize("kind", ["mp3", "ogg", "opus", "m4a", "faststart.m4a", "webm"])
@pytest.mark.parametrize("rate", [16000, 48000])
def test_a_lossy_window_holds_the_original_samples_of_its_time(tmp_path, kind, rate):
    path = write(tmp_path, kind, rate, seconds=5)
    original = signal(16000, 1, 5)[:, 0]
    spans = [(0, 1), (2.3125, 1), (4, 1)]
    for (start_s, _), window in zip(spans, read_spans(path, spans), strict=True):
        expected = original[round(start_s * 16000) :][:16000]
        assert correlate(window, expected).argmax() == 15999
        assert np.std(window - expected) < 0.15 * expected.std()
    frames = -(-5 * rate // 1024) * 1024 if kind.endswith("m4a") else 5 * rate
    assert probe(path).duration_s == frames / rate


@pytest.mark.parametrize(("name", "frames"), [("mp3", 4000), ("mov", 4096), ("matroska", 4000)])
def test_files_of_an_earlier_ffmpeg_keep_their_length(tmp_path, name, frames):
    """These are the lengths in stores of 0.1.0, whose windows may reach to the end."""
    path = tmp_path / "known"
    path.write_bytes(timing.known_files()[name])
    assert probe(path).duration_s == frames / 16000
    [window] = read_spans(path, [(0, frames / 16000)])
    assert correlate(window, timing.known_sound()).argmax() == 3999


@pytest.mark.parametrize("kind", ["mp3", "m4a", "webm"])
@pytest.mark.parametrize(("shift", "word"), [(529, "late"), (-529, "early")])
def test_a_decoder_that_shifts_the_audio_is_refused(tmp_path, monkeypatch, kind, shift, word):
    def shifted(audio, decode=decoders.Ffmpeg.decode):
        yield np.roll(np.concatenate(list(decode(audio))), shift, axis=0)

    path = write(tmp_path, kind)
    monkeypatch.setattr(decoders.Ffmpeg, "decode", shifted)
    decoders._check_timing.cache_clear()
    for read in (probe, lambda path: list(read_spans(path, [(0, 1)]))):
        with pytest.raises(EvalstoreError, match=f"PyAV {av.__version__}.* ms {word}") as caught:
            read(path)
        # That would be stored as a fault of the file.
        assert not isinstance(caught.value, AudioError)


@pytest.mark.parametrize("kind", ["mp3", "m4a", "webm"])
def test_tags_that_are_not_utf8_are_harmless(tmp_path, kind):
    path = write(tmp_path, kind)
    expected, data, title = probe(path).duration_s, path.read_bytes(), "노래".encode("cp949")
    # FFmpeg names itself in a tag of the other two.
    tagged = data + b"TAG" + title.ljust(125, b"\0") if kind == "mp3" else data
    path.write_bytes(tagged.replace(b"Lavf", title))
    assert title in path.read_bytes()
    assert probe(path).duration_s == pytest.approx(expected, abs=0.04)


def test_six_channels_at_an_odd_rate_reach_another_rate(tmp_path):
    path = write(tmp_path, "wav", 22051, 6)
    expected = soxr.resample(full_decode(path, "wav").mean(axis=1), 22051, 24000)
    [window] = read_spans(path, [(2.5, 1)], rate=24000)
    np.testing.assert_allclose(window, expected[60000:84000], atol=5e-6)


def test_real_opus_is_exact_to_its_last_sample(shared_data):
    for path in sorted((shared_data / "speech").rglob("*.opus"))[::200]:
        full = sf.read(path, dtype="float32")[0]
        [window] = read_spans(path, [((len(full) - 8000) / 16000, 0.5)])
        assert np.array_equal(window, full[-8000:])


def test_a_long_lossy_file_is_read_in_bounded_memory(tmp_path):
    path = write(tmp_path, "ogg", seconds=120)
    tracemalloc.start()
    assert sum(1 for _ in read_spans(path, [(start, 2) for start in range(40, 118)])) == 78
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120 * 16000 * 4 / 3


@pytest.mark.parametrize("kind", [*FORMATS, *FFMPEG_FORMATS])
def test_a_cut_file_is_refused_quietly(tmp_path, kind, capfd):
    path = write(tmp_path, kind)
    data = path.read_bytes()
    for size in (0, 10, len(data) // 3 + 1, len(data) * 9 // 10 + 1):
        path.write_bytes(data[:size])
        with pytest.raises(AudioError, match=r"truncated|empty"):
            probe(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_a_streamed_wav_is_valid(tmp_path, size):
    path = write(tmp_path, "wav")
    [expected] = read_spans(path, [(1, 4)])
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, 4, min(size + 36, 0xFFFFFFFF))
    struct.pack_into("<I", data, data.index(b"data") + 4, size)
    path.write_bytes(data)
    assert probe(path).duration_s == 5.01
    assert np.array_equal(next(read_spans(path, [(1, 4)])), expected)


def test_a_streamed_flac_is_valid(tmp_path):
    path = write(tmp_path, "flac")
    data = bytearray(path.read_bytes())
    data[22:26] = bytes(4)
    path.write_bytes(data)
    assert probe(path).duration_s == 5.01


def test_a_variable_rate_mp3_without_its_xing_frame_has_its_true_length(tmp_path):
    path = tmp_path / "vbr.mp3"
    noise = np.random.default_rng(0).normal(0, 0.2, 48000)
    sf.write(path, np.r_[np.zeros(16000), noise], 16000)
    data = path.read_bytes()
    path.write_bytes(data[data.index(b"\xff\xf3", data.index(b"Xing") + 150) :])
    assert abs(sf.info(path).duration - 4) > 1
    assert probe(path).duration_s == pytest.approx(4.1, abs=0.1)


@pytest.mark.parametrize("kind", ["mp3", "bare.mp3", "wav", "flac", "ogg"])
@pytest.mark.parametrize(
    "tail", [b"TAG" + b"title".ljust(125, b"\0"), bytes(700)], ids=["tag", "pad"]
)
def test_a_tag_or_padding_at_the_end_is_harmless(tmp_path, kind, tail):
    path = write(tmp_path, kind)
    expected = probe(path).duration_s
    path.write_bytes(path.read_bytes() + tail)
    # FFmpeg keeps an MP3's last few padding samples when the file is larger than it says.
    assert probe(path).duration_s == pytest.approx(expected, abs=0.04)


def test_big_endian_sphere_with_a_long_header(tmp_path):
    samples = (signal(8000, 2, 1) * 32768).astype(">i2")
    header = (
        "NIST_1A\n   2048\nchannel_count -i 2\nsample_count -i 8000\nsample_rate -i 8000\n"
        "sample_n_bytes -i 2\nsample_byte_format -s2 10\nend_head\n"
    )
    path = tmp_path / "clip.sph"
    path.write_bytes(header.ljust(2048).encode() + samples.tobytes())
    assert probe(path).duration_s == 1
    assert np.array_equal(next(read_spans(path, [(0, 1)], 8000, 1)), samples[:, 1] / 32768)


def shorten(samples):
    """Frames by channels in shorten version 2, as blocks of 256 with no prediction."""

    def rice(value, low):
        return "0" * (value >> low) + "1" + f"{value % (1 << low):0{low}b}"

    header = (5, samples.shape[1], 256, 0, 0, 0)
    bits = "".join(rice(9, 2) + rice(value, 9) for value in header)
    for block in samples.reshape(-1, 256, samples.shape[1]):
        for channel in block.T.tolist():
            folded = (2 * value if value >= 0 else -2 * value - 1 for value in channel)
            bits += rice(0, 2) + rice(12, 3) + "".join(rice(value, 13) for value in folded)
    bits += rice(4, 2)
    bits += "0" * (-len(bits) % 32)
    return b"ajkg\2" + int(bits, 2).to_bytes(len(bits) // 8)


@pytest.mark.parametrize("channels", [1, 2])
def test_sphere_compressed_with_shorten(tmp_path, channels):
    samples = (signal(16000, channels, 2.048) * 32768).astype("i2")
    header = (
        f"NIST_1A\n   1024\nchannel_count -i {channels}\nsample_count -i {len(samples)}\n"
        "sample_rate -i 16000\nsample_n_bytes -i 2\nsample_byte_format -s2 01\n"
        "sample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    )
    path = tmp_path / "clip.sph"
    path.write_bytes(header.ljust(1024).encode() + shorten(samples))
    assert probe(path).duration_s == 2.048
    [window] = read_spans(path, [(1, 1.048)], channel=channels - 1)
    assert np.array_equal(window, samples[16000:, -1] / 32768)
    path.write_bytes(path.read_bytes()[:30000])
    with pytest.raises(AudioError, match="truncated"):
        probe(path)


@pytest.mark.parametrize("kind", ["bare.mp3", "aac"])
@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (16000, 2)])
def test_joined_files_of_two_formats_are_refused(tmp_path, kind, rate, channels):
    first = write(tmp_path, kind, seconds=1).read_bytes()
    path = write(tmp_path, kind, rate, channels, seconds=1)
    path.write_bytes(first + path.read_bytes())
    for read in (probe, lambda path: list(read_spans(path, [(0, 1.9)]))):
        with pytest.raises(AudioError, match=r"part of the way|damaged"):
            read(path)


def test_overlapping_spans_of_a_lossless_file_are_decoded_once(tmp_path, monkeypatch):
    path, sizes, read = write(tmp_path, "flac"), [], Sndfile.read
    monkeypatch.setattr(Sndfile, "read", lambda f, n, *rest: sizes.append(n) or read(f, n, *rest))
    list(read_spans(path, [(0, 2), (0, 1), (1, 2), (4, 1)]))
    assert sum(sizes) == 4 * 16000


def test_content_decides_the_decoder_and_the_hash(tmp_path):
    path = write(tmp_path, "mp3").rename(tmp_path / "misnamed.wav")
    assert probe(path).format == "MP3/MP3"
    assert content_hash(path) == hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize("kind", ["wav", "opus", "mp3"])
def test_audio_that_is_not_there_is_an_error(tmp_path, kind):
    path = write(tmp_path, kind)
    for span in ((4, 2), (9, 1)):
        with pytest.raises(AudioError, match="ends before"):
            list(read_spans(path, [span]))
    with pytest.raises(AudioError, match="no channel 1"):
        list(read_spans(path, [(0, 1)], channel=1))
    path.write_text("<html>Not found</html>")
    with pytest.raises(AudioError, match="not audio"):
        list(read_spans(path, [(0, 1)]))
    path.unlink()
    with pytest.raises(AudioError, match="No such file"):
        list(read_spans(path, [(0, 1)]))
