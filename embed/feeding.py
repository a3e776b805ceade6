"""From windows to results in memory: the part of a job that is the same on any machine."""

from collections.abc import Iterator, Mapping, Sequence

from evalstore.embed.batching import Batcher
from evalstore.embed.decoding import Degraders, StaleAudio, Window, decode
from evalstore.embed.optimised import suitable_s
from evalstore.embed.tape import Tape


def audio_s_for(model: str, windows: Sequence[Window]) -> float:
    """What to tell a model's batcher to expect."""
    return suitable_s(window.seconds for window in windows if model in window.models)


def feed(
    batchers: Mapping[str, Batcher],
    windows: Sequence[Window],
    degraders: Degraders,
    tape: Tape | None = None,
) -> Iterator[None]:
    """Decode each window once for all models. Yields whenever there may be new output."""
    rates = {name: batcher.model.encoder.rate for name, batcher in batchers.items()}
    stale = None
    try:
        for item in (tape.decode if tape else decode)(windows, rates, degraders):
            for name in item.window.models:
                if rates[name] == item.rate:
                    batchers[name].add(item.window.window_id, item.audio)
            yield
    except StaleAudio as error:
        stale = error
    for batcher in batchers.values():
        while batcher.step():
            yield
    if stale:
        raise stale
