"""Generated audio for benchmarks: buzzes over noise, which are no speech but cost the same."""

import io

import av
import numpy as np
import soundfile

from evalstore.embed.model import check_signals

RATE = 16000
_OPUS = {"subtype": "OPUS", "format": "OGG"}


def corpus(folder, files, seconds, suffix="wav", per_speaker=14):
    """Speaker folders of 16-bit or Opus files of one length, no two alike."""
    random, buzzes = np.random.default_rng(0), check_signals(4, seconds, RATE)
    noise = random.normal(0, 0.01, 2 * buzzes.shape[1]).astype(np.float32)
    for number in range(files):
        speaker, clip = divmod(number, per_speaker)
        file = folder / f"s{speaker:05}" / "ab"[clip % 2] / f"s{speaker:05}-{clip:02}.{suffix}"
        file.parent.mkdir(parents=True, exist_ok=True)
        mix = random.dirichlet(np.full(4, 0.3)).astype(np.float32) @ buzzes
        start = random.integers(len(mix))
        # Given a path, soundfile waits for the disk after every file.
        data, samples = io.BytesIO(), mix + noise[start : start + len(mix)]
        kind = {"subtype": "PCM_16", "format": suffix}
        soundfile.write(data, samples, RATE, **(_OPUS if suffix == "opus" else kind))
        file.write_bytes(data.getvalue())
    return folder


def long_file(file, codec, minutes):
    """One channel at 16 kHz. Lossy codecs get 32 kbit/s and their quickest encoder."""
    random, minute = np.random.default_rng(0), check_signals(4, 15, RATE).ravel()
    effort = {"libopus": "0", "libmp3lame": "9"}.get(codec, "5")
    with av.open(str(file), "w") as container:
        stream = container.add_stream(codec, RATE, {"compression_level": effort}, layout="mono")
        stream.codec_context.bit_rate = 32000
        for _ in range(minutes):
            samples = ((minute + random.normal(0, 0.005, len(minute))) * 32767).astype(np.int16)
            frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
            frame.sample_rate = RATE
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return file
