"""From windows to results in memory: the part of a job that is the same on any machine."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from evalstore.embed.audio_cache import AudioCache
from evalstore.embed.batching import Batcher
from evalstore.embed.decoding import Degraders, StaleAudio, Window, decode, in_reading_order
from evalstore.embed.optimised import suitable_s


def audio_s_for(model: str, windows: Sequence[Window]) -> float:
    """What to tell a model's batcher to expect."""
    return suitable_s(window.seconds for window in windows if model in window.models)


def feed(
    batchers: Mapping[str, Batcher],
    windows: Sequence[Window],
    degraders: Degraders,
    cache: AudioCache | None = None,
) -> Iterator[None]:
    """Decode each window once for all models. Yields whenever there may be new output.

    Models on a GPU go through all windows first, so that they never wait for those on the CPU.
    """
    on_cpu = {name: each for name, each in batchers.items() if each.model.encoder.device == "cpu"}
    on_gpu = {name: each for name, each in batchers.items() if name not in on_cpu}
    faults: dict[str, str] = {}
    for group in filter(None, (on_gpu, on_cpu)):
        own = _of_models(windows, group) if on_gpu and on_cpu else windows
        try:
            yield from _add_all(
                group, _longest_first(own) if group is on_gpu else own, degraders, cache
            )
        except StaleAudio as error:
            faults |= error.faults
        for batcher in group.values():
            while batcher.step():
                yield
    if faults:
        raise StaleAudio(faults)


def _of_models(windows: Sequence[Window], names: Collection[str]) -> list[Window]:
    wanted = ((window, [name for name in window.models if name in names]) for window in windows)
    return [replace(window, models=models) for window, models in wanted if models]


def _longest_first(windows: Sequence[Window]) -> list[Window]:
    """Whole utterances of one length then meet in a batch. Each file's windows stay together."""
    files = [list(of_file) for _, of_file in groupby(windows, lambda window: window.path)]
    files.sort(key=lambda of_file: -max(window.seconds for window in of_file))
    return in_reading_order([window for of_file in files for window in of_file])


def _add_all(
    batchers: Mapping[str, Batcher],
    windows: Sequence[Window],
    degraders: Degraders,
    cache: AudioCache | None,
) -> Iterator[None]:
    rates = {name: batcher.model.encoder.rate for name, batcher in batchers.items()}
    for item in (cache.decode if cache else decode)(windows, rates, degraders):
        for name in item.window.models:
            if rates[name] == item.rate:
                batchers[name].add(item.window.window_id, item.audio)
        yield
