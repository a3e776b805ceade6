"""A model named NAME@STEP is that checkpoint of the series NAME."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

_CHECKPOINT = re.compile(r"(.+)@([0-9]+)")


def step_of(model: str) -> int | None:
    found = _CHECKPOINT.fullmatch(model)
    return int(found[2]) if found else None


def series_of(models: Iterable[str]) -> dict[str, list[str]]:
    """Each series among the models, with its checkpoints in the order of their steps."""
    series = defaultdict(list)
    for found in sorted(filter(None, map(_CHECKPOINT.fullmatch, models)), key=lambda m: int(m[2])):
        series[found[1]].append(found[0])
    return dict(series)


def expanded(names: Iterable[str], known: Collection[str]) -> list[str]:
    """With each series' checkpoints in the place of its name, unless a model has that name."""
    series = {name: members for name, members in series_of(known).items() if name not in known}
    return list(dict.fromkeys(model for name in names for model in series.get(name, [name])))


def grouped(models: Iterable[str], named: Collection[str | None]) -> tuple[str, ...]:
    """The checkpoints that count as a series. One that the user named is a model of its own."""
    series = series_of(model for model in models if model not in named)
    return tuple(model for members in series.values() for model in members)
