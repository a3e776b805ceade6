"""A model named NAME@STEP is that checkpoint of the series NAME."""

from collections.abc import Collection, Iterable


def name_of(model: str) -> str | None:
    """The series that a model belongs to."""
    series, _, step = model.rpartition("@")
    return series if series and step.isascii() and step.isdecimal() and len(step) <= 18 else None


def step_of(model: str) -> int:
    return int(model.rpartition("@")[2])


def members(series: str, models: Iterable[str]) -> list[str]:
    """In the order of their steps."""
    return sorted((model for model in models if name_of(model) == series), key=step_of)


def series_of(models: Iterable[str]) -> dict[str, list[str]]:
    """Each series among the models, with its members."""
    every = list(models)
    return {name: members(name, every) for name in dict.fromkeys(map(name_of, every)) if name}


def shortened(models: Collection[str], asked: str) -> list[str]:
    """For a message: each series as its first and last checkpoint, unless ``asked`` is of it."""
    long = {
        name: each
        for name, each in series_of(models).items()
        if len(each) > 2 and name != name_of(asked)
    }
    single = [model for model in models if name_of(model) not in long]
    return [*single, *(f"{each[0]} to {each[-1]}" for each in long.values())]


def expanded(names: Iterable[str], known: Collection[str]) -> list[str]:
    """With each series' checkpoints in the place of its name, unless a model has that name."""
    each = ([name] if name in known else members(name, known) or [name] for name in names)
    return list(dict.fromkeys(model for models in each for model in models))


def grouped(models: Iterable[str], named: Collection[str | None]) -> tuple[str, ...]:
    """The checkpoints that count as a series. One that the user named is a model of its own."""
    series = series_of(model for model in models if model not in named)
    return tuple(model for models in series.values() for model in models)
