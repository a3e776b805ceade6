"""Whether the CPU can feed a GPU: each stage's processor time, and a stand-in for the device.

The stand-in sleeps for as long as a device of 20,000 s of audio a second would work. Rates are by
processor time, so they hold on a busy machine; how busy the stand-in is does not.

python benchmarks/feeding.py [--seconds 8] [--audio 12000]
"""

import argparse
import math
import tempfile
import threading
import time
from collections import Counter
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from unittest.mock import patch

import kaldi_native_fbank as knf
import numpy as np
import recordings
import soundfile
import timing

from evalstore import Store
from evalstore.embed import Plugin, decoding, job, ledger
from evalstore.embed.adapters import kaldi
from evalstore.embed.encoder import RATE
from evalstore.embed.hardware import cores
from evalstore.embed.model import check_signals, load_all
from evalstore.embed.resolving import resolve

DEVICE_RATE, BUSY, MAIN_RATE, DIM = 20_000, 0.9, 100_000, 192
# Each format's share of --audio. Opus is slow to encode.
FORMATS = {"wav": 1, "flac": 0.5, "opus": 0.1}


def filter_banks():
    signal = check_signals(1, 4, RATE)[0]

    def frame_by_frame():
        options = knf.FbankOptions()
        options.mel_opts.num_bins, options.frame_opts.dither = 80, 0
        stream = knf.OnlineFbank(options)
        stream.accept_waveform(RATE, signal.tolist())
        stream.input_finished()
        return np.stack([stream.get_frame(at) for at in range(stream.num_frames_ready)])

    sides = (lambda: kaldi.fbank(signal, 80)), frame_by_frame
    error, took = np.abs(sides[0]() - sides[1]()).max(), np.zeros(2)
    for side in [0, 1] * 10:
        began = time.process_time()
        for _ in range(20):
            sides[side]()
        took[side] += time.process_time() - began
    ours, theirs = 200 * 4 / took
    print(
        f"Filter banks: {ours:,.0f} s of audio a processor second, {ours / theirs:.1f} times "
        f"kaldi-native-fbank's {theirs:,.0f} (target: 4), with logarithms within {error:.0e}"
    )


def ingested(folder, files, seconds, suffix):
    """A store of files of one window each, which is the most work for a second of audio."""
    store = Store(folder / f"{suffix}-{files}.duckdb")
    store.ingest(recordings.corpus(store.path.with_suffix(""), files, seconds, suffix))
    store.embed(Plugin(name="plan", version="1", embed=stand_in), seconds=seconds, costs="never")
    ids = store.sql("select window_id from windows")["window_id"].to_pylist()
    with store.db.read() as con:
        return store, [replace(w, models=["m"]) for w in ledger.all_windows(con, ids)]


def stand_in(windows):
    return windows[:, 1000 : 1000 + DIM].copy()


def decoder_cost(windows):
    """A decoder's processor seconds for a second of audio, by stage.

    libsndfile and SHA-256 run without the GIL. The rest is counted as if all of it held the GIL.
    """
    took, library = Counter(), soundfile._snd

    def timed(stage, function):
        def call(*arguments):
            began = time.thread_time()
            result = function(*arguments)
            took[stage] += time.thread_time() - began
            return result

        return call

    class Library:
        sf_open = staticmethod(timed("opening", library.sf_open))
        sf_close = staticmethod(timed("decoding", library.sf_close))
        sf_readf_float = staticmethod(timed("decoding", library.sf_readf_float))

        def __getattr__(self, name):
            return getattr(library, name)

    def read():
        for files in decoding._bundles(windows):
            reader = decoding._Reader(files, {"m": RATE}, {})
            while reader.files:
                reader.task()

    with (
        patch.object(soundfile, "_snd", Library()),
        patch.object(decoding, "content_hash", timed("hashing", decoding.content_hash)),
    ):
        timed("all", read)()
    took["the rest"] = took.pop("all") - took.total()
    return {stage: each / sum(w.seconds for w in windows) for stage, each in took.items()}


def run_job(store, windows, name, rate=math.inf):
    """How busy the stand-in is up to its last batch, and the processor seconds of
    the main thread and of all threads.
    """
    device, ends = threading.Lock(), []

    def embed(batch):
        # As on a GPU, a batch that is queued starts the moment that the one before it ends.
        with device:
            start = max([time.monotonic(), *ends[-1:]])
            ends.extend([start, end := start + batch.size / RATE / rate])
        time.sleep(max(0, end - time.monotonic()))
        return stand_in(batch)

    [model] = load_all(resolve([Plugin(name=name, version="1", embed=embed)], {}))
    model = replace(model, encoder=replace(model.encoder, device="cuda:0", on_one_core=embed))
    work, clocks = job.Job(store.db, [model]), (time.thread_time, time.process_time)
    with store.db.write() as con:
        work.prepare(con, [w.window_id for w in windows])
    ends.clear()
    started, began = time.monotonic(), [clock() for clock in clocks]
    work.run()
    assert work.tallies[name].vectors == len(windows)
    busy = (sum(ends[1::2]) - sum(ends[::2])) / (ends[-1] - started)
    return busy, *(clock() - then for clock, then in zip(clocks, began, strict=True))


def without_decoding(folder, seconds):
    """Returns the main thread's and all threads' processor seconds for a second of audio."""
    # Many windows of few files, as the audio is not read.
    store = Store(folder / "many.duckdb")
    store.ingest(recordings.corpus(folder / "many", 8, 125, per_speaker=2))
    store.embed(
        Plugin(name="plan", version="1", embed=lambda windows: windows[:, :8]),
        seconds=0.05,
        probes=4900,
        costs="never",
    )
    ids = store.sql("select window_id from windows")["window_id"].to_pylist()
    sounds, find = cycle(check_signals(4, seconds, RATE)), ledger.missing_windows

    def one_to_a_file(*arguments):
        return [
            replace(w, path=f"{w.path}{w.window_id}", start_s=0.0, seconds=seconds)
            for w in find(*arguments)
        ]

    def at_once(windows, *_):
        return (decoding.Decoded(w, RATE, next(sounds)) for w in windows)

    with store.db.read() as con:
        windows = ledger.all_windows(con, ids)
    audio_s = len(windows) * seconds
    with (
        patch.object(ledger, "missing_windows", one_to_a_file),
        patch.object(job, "require_files", lambda windows: None),
        patch.object(decoding, "_items", at_once),
        patch.object(decoding._File, "is_unchanged", lambda file: True),
    ):
        _, main_s, all_s = run_job(store, windows, "unlimited")
        busy, _, _ = run_job(store, windows, "paced", DEVICE_RATE)
    print(
        f"With decoding that costs nothing, {len(windows):,} windows:\n"
        f"    the main thread carries {audio_s / main_s:,.0f} s a processor second (target: "
        f"{MAIN_RATE:,}); stacking and saving, off it, {audio_s / (all_s - main_s):,.0f}\n"
        f"    the stand-in is {busy:.0%} busy (target: {BUSY:.0%})"
    )
    return main_s / audio_s, all_s / audio_s


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=8, help="of each file; VoxCeleb's is 8")
    parser.add_argument("--audio", type=float, default=12_000, help="seconds of WAV files")
    options = parser.parse_args(arguments)
    print(timing.hardware())
    wanted = BUSY * DEVICE_RATE
    with tempfile.TemporaryDirectory() as name:
        main_s, rest_s = without_decoding(Path(name), options.seconds)
        filter_banks()
        print(f"Files of {options.seconds:g} s, decoded and hashed, for {wanted:,.0f} s a second:")
        for suffix, share in FORMATS.items():
            files = 14 * max(2, round(share * options.audio / options.seconds / 14))
            store, windows = ingested(Path(name), files, options.seconds, suffix)
            stages = decoder_cost(windows)
            cost_s, held_s = sum(stages.values()), stages["the rest"]
            busy, _, _ = run_job(store, windows, "paced", DEVICE_RATE)
            print(
                f"    {suffix}: {1 / cost_s:,.0f} s a processor second. For each, in microseconds: "
                + ", ".join(f"{stage} {each * 1e6:.0f}" for stage, each in stages.items())
                + f"\n        The target takes {math.ceil(wanted * (cost_s + rest_s))} cores, and "
                f"the GIL for at most {wanted * (held_s + main_s):.0%} of the time. On these "
                f"{cores()}, the stand-in is {busy:.0%} busy",
                flush=True,
            )


if __name__ == "__main__":
    main()
