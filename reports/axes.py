"""A chart's axes. Every scale is turned into a linear one here, so all formats draw alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any, NamedTuple

from evalstore.etl.outputs.escaping import plain
from evalstore.etl.outputs.grids import width
from evalstore.reports.wording import FORMATS, Wording
from evalstore.schema.rows import Row

_LABEL_CELLS = 24
_DET_TICKS = (1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99, 0.999)
_CLOCK_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)


def _log(value: float) -> float:
    return math.log10(value) if value > 0 else -math.inf


def _probit(rate: float) -> float:
    return NormalDist().inv_cdf(rate) if 0 < rate < 1 else math.copysign(math.inf, rate - 0.5)


def _even_ticks(low: float, high: float) -> list[float]:
    from matplotlib.ticker import MaxNLocator

    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [round(float(tick), 12) + 0.0 for tick in ticks]


def _log_ticks(low: float, high: float) -> list[float]:
    steps = (1,) if high - low > 2.2 else (1, 2, 5)
    return [s * 10.0**power for power in range(math.floor(low), math.ceil(high) + 1) for s in steps]


def _clock_ticks(low: float, high: float) -> list[float]:
    fitting = (step for step in _CLOCK_STEPS if (high - low) / step <= 7)
    step = next(fitting, 3600 * math.ceil((high - low) / 3600 / 7))
    return list(range(math.ceil(low / step) * step, math.floor(high) + 1, step))


class Scale(NamedTuple):
    forward: Callable[[float], float]
    ticks: Callable[[float, float], Sequence[float]]
    label: Callable[[float], str]


SCALES = {
    "number": Scale(float, _even_ticks, "{:,.10g}".format),
    "percent": Scale(float, _even_ticks, FORMATS["target"]),
    "points": Scale(float, _even_ticks, lambda value: f"{100 * value:+g}" if value else "0"),
    "clock": Scale(float, _clock_ticks, lambda s: f"{s // 60:.0f}:{s % 60:02.0f}"),
    "log": Scale(_log, _log_ticks, "{:,.10g}".format),
    "log-percent": Scale(_log, _log_ticks, FORMATS["target"]),
    "probit": Scale(_probit, lambda low, high: _DET_TICKS, FORMATS["target"]),
}


@dataclass(frozen=True)
class Axis:
    title: str
    limits: tuple[float, float]
    ticks: dict[float, str]
    forward: Callable[[float], float] = float
    names: dict[Any, int] = field(default_factory=dict)

    def place(self, value: Any, shift: float = 0) -> float:
        """Where a value lies. A rate that the scale cannot show, such as 0, is on the edge."""
        if self.names:
            return self.names[value] + shift
        position = self.forward(float(value))
        return position if math.isfinite(position) else self.limits[position > 0]


def make_axis(
    key: str, declared: Mapping[str, Any], rows: Sequence[Row], wording: Wording, *, intervals: bool
) -> Axis:
    """The axis ``x`` or ``y`` that holds the rows."""
    title = wording.say(declared.get("title", ""))
    if declared.get("scale") == "category":
        pattern = declared.get("label", f"{{{key}}}")
        examples = {row[key]: row for row in rows if row.get(key) is not None}
        labels = [_shortened(wording.say(pattern, row)) for row in examples.values()]
        names = {value: place for place, value in enumerate(examples)}
        return Axis(title, (-0.5, len(names) - 0.5), dict(enumerate(labels)), names=names)

    scale = SCALES[declared.get("scale", "number")]
    columns = (key, f"{key}_end", *(("low", "high") if intervals else ()))
    places = (
        scale.forward(float(row[c])) for row in rows for c in columns if row.get(c) is not None
    )
    finite = [place for place in places if math.isfinite(place)] or [scale.forward(0.01)]
    first, last = (
        None if end is None else scale.forward(end) for end in declared.get("limits", (None, None))
    )
    low = min(finite) if first is None else first
    high = max(finite) if last is None else last
    least = 0.01 if scale.forward is float else 1
    if high - low < least:
        low, high = (high - least, high) if last is not None else (low, low + least)
    room = 0.04 * (high - low)
    low, high = low - room, high + room
    ticks = {scale.forward(tick): scale.label(tick) for tick in scale.ticks(low, high)}
    shown = {place: label for place, label in ticks.items() if low <= place <= high}
    return Axis(title, (low, high), shown, scale.forward)


def _shortened(label: str) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    label = plain(label)
    keep = _LABEL_CELLS // 2
    while width(label) > _LABEL_CELLS:
        label = f"{label[:keep]}…{label[-keep:]}"
        keep -= 1
    return label
