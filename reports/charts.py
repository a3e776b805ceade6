"""Charts as geometry with no format: HTML draws it with Matplotlib, and LaTeX with pgfplots.

A chart is a query under ``queries/`` and a call in a content template; no Python is needed::

    {% do chart("verification/det", "The caption, with {placeholders}.", {
      "x": {"title": "False accepts", "scale": "probit"},
      "y": {"title": "Misses", "scale": "probit"},
      "series": "{system}",
    }, some_row, other_parameter=1) %}

Only HTML and LaTeX draw; in a template, ``draws`` is true for those. The declaration:

``x``, ``y``
    ``title``; ``scale``, a name in ``axes.SCALES`` (number by default) or ``category``; optionally
    ``limits`` (either may be none); for a category, optionally ``label``, as in ``{x:length}``.
``series``, ``panel``
    Optional patterns, filled from each row as table cells are. Rows with the same text are one
    entry of the legend, or one panel. A row whose series pattern meets a null is in no legend.
``title``
    Optional: a few words above the chart.
``free``, ``wide``
    True gives each panel its own axes, or the width of the page.

The query gives a row per point, in drawing order. Thin or bin there, to hundreds of rows.

``mark``
    line (the default), dashed, band (``x``, ``low``, ``high``), point (with a whisker from ``low``
    to ``high``, if given), star, vertical (``x``), horizontal (``y``), or box (``x`` to ``x_end``,
    ``y`` to ``y_end``; on a category axis it fills the row, which makes a timeline).
``colour``, ``shade``
    Optional. A colour number from 1 keeps a series' colour the same between charts; 0 is ink and -1
    pale grey. A shade from 0 to 1 is a step on a ramp. Otherwise series are coloured in order.

A chart of more than five series is dealt into panels of at most five, on the same axes. In a panel,
each line is thinner than the one under it, so that lines which coincide all show.
"""

import colorsys
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evalstore.reports.axes import Axis, make_axis
from evalstore.reports.wording import Wording
from evalstore.schema.rows import Row

Point = tuple[float, float]

# Okabe and Ito's colours, which readers with colour blindness can tell apart, then four more.
# All show on white and on black.
_COLOURS = "0072B2 D55E00 009E73 CC79A7 E69F00 56B4E9 AA3377 999933 7A63D6 8C6D4F".split()  # noqa: SIM905
_NEUTRALS = {0: "222B35", -1: "DDE1E6"}
_RAMP = ((0xDC, 0xEE, 0xF8), (0x08, 0x51, 0x9C))
_PER_PANEL = 5
_SHAPES = ("circle", "square", "triangle", "diamond")


@dataclass
class Layer:
    """One series' marks of one kind. Paths are polygons for band and box, else open lines."""

    series: str | None
    mark: str
    colour: str
    shape: str
    opacity: float = 1
    width: float = 1.2  # Of a line, in points.
    paths: list[list[Point]] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)

    @property
    def dashed(self) -> bool:
        return self.mark in ("dashed", "vertical", "horizontal")


@dataclass(frozen=True)
class Panel:
    title: str | None
    x: Axis
    y: Axis
    layers: list[Layer]

    @property
    def legend(self) -> list[Layer]:
        return _legend(self.layers)

    @property
    def rows(self) -> float:
        """The lines of text that a panel with names down its side is high."""
        return max(3, len(self.y.names), 0.55 * sum(len(layer.points) for layer in self.layers))


@dataclass(frozen=True)
class Drawing:
    title: str
    panels: list[Panel]
    legend: list[Layer]
    wide: bool
    dealt: bool  # Whether each panel has series of its own.

    @property
    def across(self) -> int:
        """Panels side by side."""
        return 1 if self.wide else {1: 1, 2: 2, 4: 2}.get(len(self.panels), 3)


def lay_out(plot: Mapping[str, Any], rows: Sequence[Row], wording: Wording) -> Drawing:
    """Place a query's rows on the declared axes."""

    def name(key: str, row: Row) -> str | None:
        pattern = plot.get(key)
        return wording.say(pattern, row) if pattern and wording.has(pattern, row) else None

    names, titles = ([name(key, row) for row in rows] for key in ("series", "panel"))
    named = [series for series in dict.fromkeys(names) if series]
    numbers = {None: 0} | {series: number for number, series in enumerate(named, 1)}
    # Boxes lie side by side, and a series that is a row's name has that row to itself.
    apart = any(row.get("mark") == "box" for row in rows) or all(
        row.get("y") == series for row, series in zip(rows, names, strict=True) if series
    )
    hands = 1 if apart else math.ceil(len(named) / _PER_PANEL)

    groups: dict[tuple[str | None, int], dict[tuple[str | None, str], list[Row]]] = {}
    by_title: dict[str | None, list[Row]] = {}
    for row, series, title in zip(rows, names, titles, strict=True):
        by_title.setdefault(title, []).append(row)
        # A row of no series, such as a target's line, is in every panel.
        for hand in [(numbers[series] - 1) * hands // len(named)] if series else range(hands):
            marks = groups.setdefault((title, hand), {})
            marks.setdefault((series, row.get("mark", "line")), []).append(row)

    panels = []
    for (title, _), marks in groups.items():
        seen = by_title[title] if plot.get("free") else rows
        # Intervals lie along y, unless that is a list of names.
        sideways = plot["y"].get("scale") == "category"
        x = make_axis("x", plot["x"], seen, wording, intervals=sideways)
        y = make_axis("y", plot["y"], seen, wording, intervals=not sideways)
        dodged = [series for series, mark in marks if mark == "point"]
        lines = list(dict.fromkeys(s for s, mark in marks if mark in ("line", "dashed")))
        layers = []
        for (series, mark), group in marks.items():
            layer = _styled(series, mark, group[0], numbers[series])
            place = dodged.index(series) - (len(dodged) - 1) / 2 if series in dodged else 0
            _place(layer, group, x, y, place * min(0.18, 0.6 / max(1, len(dodged))))
            if mark in ("line", "dashed"):
                layer.width += 0.9 * lines[::-1].index(series)
            # Boxes that are neither rows nor steps of a ramp may overlap, as histograms do.
            if mark == "box" and not sideways and "shade" not in group[0]:
                layer.opacity = 0.65
            layers.append(layer)
        # Bands go under all lines, and thick lines under thin ones.
        layers.sort(key=lambda layer: (layer.mark not in ("band", "box"), -layer.width))
        panels.append(Panel(title, x, y, layers))

    legend = _legend([layer for panel in panels for layer in panel.layers])
    heading = wording.say(plot.get("title", ""))
    return Drawing(heading, panels, legend, bool(plot.get("wide")), dealt=hands > 1)


def _legend(layers: Sequence[Layer]) -> list[Layer]:
    keys: dict[str, Layer] = {}
    for layer in layers:
        if layer.series and (layer.series not in keys or layer.mark == "point"):
            keys[layer.series] = layer
    return list(keys.values())


def _colour(number: int) -> str:
    """Past the palette, hues step by the golden angle: none repeats, and neighbours differ most."""
    if number <= len(_COLOURS):
        return _NEUTRALS.get(number) or _COLOURS[number - 1]
    hue = number * 0.381966 % 1
    # Blue looks darkest and yellow lightest, and each has to show on white and on black.
    lightness = 0.46 + 0.14 * math.cos(math.tau * (hue - 0.72)) + 0.07 * (number % 2)
    parts = colorsys.hls_to_rgb(hue, lightness, 0.65)
    return "".join(f"{round(255 * part):02X}" for part in parts)


def _styled(series: str | None, mark: str, row: Row, number: int) -> Layer:
    if row.get("colour") is not None:
        number = row["colour"]
    colour = _colour(number)
    if row.get("shade") is not None:
        steps = (a + (b - a) * float(row["shade"]) for a, b in zip(*_RAMP, strict=True))
        colour = "".join(f"{round(step):02X}" for step in steps)
    shape = "star" if mark == "star" else _SHAPES[(number - 1) % len(_SHAPES)]
    return Layer(series, mark, colour, shape, 0.12 if mark == "band" else 1)


def _place(layer: Layer, rows: Sequence[Row], x: Axis, y: Axis, shift: float) -> None:
    def at(across: Any, up: Any) -> Point:
        return x.place(across, shift), y.place(up, shift)

    def having(*columns: str) -> list[Row]:
        return [row for row in rows if all(row.get(column) is not None for column in columns)]

    match layer.mark:
        case "line" | "dashed":
            layer.paths = [[at(row["x"], row["y"]) for row in having("x", "y")]]
        case "band":
            known = having("x", "low", "high")
            top = [at(row["x"], row["high"]) for row in reversed(known)]
            layer.paths = [[at(row["x"], row["low"]) for row in known] + top]
        case "point" | "star":
            layer.points = [at(row["x"], row["y"]) for row in having("x", "y")]
            layer.paths = [
                [at(end, row["y"]) if y.names else at(row["x"], end) for end in ends]
                for row in having("x", "y", "low", "high")
                for ends in [(row["low"], row["high"])]
            ]
        case "vertical":
            layer.paths = [[(x.place(row["x"]), end) for end in y.limits] for row in having("x")]
        case "horizontal":
            layer.paths = [[(end, y.place(row["y"])) for end in x.limits] for row in having("y")]
        case "box":
            for row in having("x", "x_end", "y"):
                left, right = x.place(row["x"]), x.place(row["x_end"])
                low = y.place(row["y"], -0.35)
                high = y.place(row["y"], 0.35) if y.names else y.place(row["y_end"])
                layer.paths.append([(left, low), (right, low), (right, high), (left, high)])
        case _:
            raise ValueError(f"there is no mark {layer.mark!r}")
    layer.paths = [path for path in layer.paths if path]
