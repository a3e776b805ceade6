"""Timing a model. Run as a program, it measures one model in a process that holds no other."""

import json
import sys
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from evalstore.embed.batching import Batcher
from evalstore.embed.hardware import peak_host_bytes
from evalstore.embed.model import Model, check_signals, open_encoder, verified
from evalstore.embed.series import expand
from evalstore.embed.spec import parse
from evalstore.errors import EvalstoreError

WINDOW_S = 4.0
# The least, the wanted and the most timings. A 95th percentile needs 20.
_SINGLES, _ROUNDS = (3, 20, 50), (1, 3, 25)
# A test ends after the first span once it has the wanted count, and after the second without it.
_ENOUGH_S, _LIMIT_S = 2.0, 10.0

Figures = dict[str, float | None]


def speed(model: Model, batch_size: int | None) -> Figures:
    """Latency and throughput, from samples in memory to vectors in memory."""
    rate = model.encoder.rate
    signals = check_signals(4, WINDOW_S, rate)
    singles = _timings(lambda: model.embed(signals[:1].copy()), *_SINGLES)
    batcher = Batcher(model, batch_size)
    workers = batcher.n_workers
    # A slow model gains nothing from batches, and a round of them would outlast the limit.
    if singles.mean() * batcher.size_for(signals.shape[1]) * workers > _LIMIT_S / 2:
        batcher = Batcher(model, 1)

    def run(n_batches: int) -> None:
        count = n_batches * batcher.size_for(signals.shape[1])
        batcher.embed_all(enumerate(islice(cycle(signals), count)))

    # The first batch runs alone, and is where the size backs off, if it must.
    run(1)
    rounds = _timings(lambda: run(workers), *_ROUNDS)
    size = batcher.size_for(signals.shape[1])
    return {
        "real_time_factor": float(singles.mean() / WINDOW_S),
        "ms_per_4s_window": float(singles.mean() * 1000),
        "latency_median_ms": float(np.median(singles) * 1000),
        "latency_p95_ms": float(np.quantile(singles, 0.95) * 1000)
        if len(singles) >= _SINGLES[1]
        else None,
        "throughput_audio_s_per_s": float(workers * size * WINDOW_S / rounds.mean()),
        "batch_size": size,
        "n_timings": len(singles),
    }


def _timings(work: Callable[[], object], least: int, wanted: int, most: int) -> np.ndarray:
    """The first call warms up, unless it takes so long that warmth cannot matter."""
    times: list[float] = []
    first = _time(work)
    if first > _ENOUGH_S:
        times.append(first)
    while len(times) < least or (
        len(times) < most and sum(times) < (_LIMIT_S if len(times) < wanted else _ENOUGH_S)
    ):
        times.append(_time(work))
    return np.array(times)


def _time(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _main(text: str, device: str, batch_size: str, launched: str, result: str) -> None:
    [spec] = expand(parse(text))
    encoder = open_encoder(spec, device)
    encoder.embed(check_signals(1, WINDOW_S, encoder.rate))
    cold_start_s = time.time() - float(launched)
    figures = speed(verified(spec, encoder), int(batch_size) or None)
    host = peak_host_bytes()
    figures |= {
        "cold_start_s": cold_start_s,
        "peak_host_mb": host / 1e6 if host else None,
        "peak_gpu_mb": encoder.peak_gpu_bytes() / 1e6 if encoder.peak_gpu_bytes else None,
    }
    Path(result).write_text(json.dumps(figures))


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    except EvalstoreError as error:
        sys.exit(str(error))
