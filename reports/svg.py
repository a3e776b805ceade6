"""A chart's panels as SVG, by Matplotlib. Text stays text, so the browser picks its fonts."""

import io
import re
import warnings
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from evalstore.etl.outputs.grids import width
from evalstore.reports.charts import Drawing, Layer, Panel

_MARKERS = {"circle": "o", "square": "s", "triangle": "^", "diamond": "D", "star": "*"}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "evalstore",
    "text.parse_math": False,
    "font.size": 9.5,
    "font.family": "DejaVu Sans",
    "axes.axisbelow": True,
    "axes.edgecolor": "#9AA3AD",
    "axes.labelcolor": "#46505B",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.facecolor": "none",
    "grid.color": "#9AA3AD",
    "grid.alpha": 0.25,
    "xtick.labelcolor": "#46505B",
    "ytick.labelcolor": "#46505B",
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.major.pad": 1,
    "ytick.major.pad": 1,
}
_CELL = 5.4  # Points that a letter takes, about.


class Plotter:
    """Draws every panel on one set of axes: making axes and their ticks costs more than drawing."""

    def __init__(self) -> None:
        self._drawn = 0
        # The user's own Matplotlib settings must not reach the page.
        defaults = {str(k): v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"}
        self._style: dict[Any, Any] = {**defaults, **_STYLE}
        with matplotlib.rc_context(self._style):
            self._figure = Figure(frameon=False, dpi=72)
            self._canvas = FigureCanvasSVG(self._figure)
            self._axes = self._figure.add_axes((0, 0, 1, 1))

    def svg(self, panel: Panel, drawing: Drawing) -> str:
        """An ``svg`` element to stand in a page."""
        out = io.StringIO()
        with matplotlib.rc_context(self._style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            self._frame(panel, drawing)
            for layer in panel.layers:
                _draw(self._axes, layer)
            self._canvas.print_svg(  # type: ignore[no-untyped-call]
                out, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
            )
        self._drawn += 1
        return _inline(out.getvalue(), f"p{self._drawn}-")

    def _frame(self, panel: Panel, drawing: Drawing) -> None:
        axes, x, y = self._axes, panel.x, panel.y
        for artist in (*axes.lines, *axes.patches):
            artist.remove()
        left = _CELL * max([4, *map(width, y.ticks.values())]) + (24 if y.title else 10)
        across, up = (
            (690, 235) if drawing.wide else (265, 190) if drawing.across == 3 else (340, 235)
        )
        if y.names:
            up = round(20 * panel.rows) + 44
        self._figure.set_size_inches(across / 72, up / 72)
        axes.set_position((left / across, 36 / up, 1 - (left + 14) / across, 1 - 44 / up))
        for side, axis in ((axes.xaxis, x), (axes.yaxis, y)):
            side.set_ticks(list(axis.ticks), list(axis.ticks.values()))
            side.set_label_text(axis.title)
            side.grid(not axis.names)
        # Placed by hand, or Matplotlib measures every tick label twice more.
        axes.xaxis.set_label_coords(0.5, -21 / (up - 44))
        axes.yaxis.set_label_coords(-(left - 13) / (across - left - 14), 0.5)
        axes.set_title("", y=1)
        axes.set_xlim(x.limits)
        axes.set_ylim((y.limits[1], y.limits[0]) if y.names else y.limits)


def _draw(axes: Axes, layer: Layer) -> None:
    colour, filled = f"#{layer.colour}", layer.mark in ("band", "box")
    if layer.paths:
        points = [point for path in layer.paths for point in path]
        codes = [
            Path.LINETO if i else Path.MOVETO for path in layer.paths for i in range(len(path))
        ]
        rule = layer.mark in ("vertical", "horizontal")
        patch = PathPatch(
            Path(points, codes),
            color=colour,
            fill=filled,
            linewidth=0 if filled else 1 if rule else layer.width,
            linestyle=(0, (6 / layer.width, 4 / layer.width)) if layer.dashed else "-",
            alpha=layer.opacity,
            joinstyle="round",
        )
        axes.add_artist(patch)
    if layer.points:
        across, up = zip(*layer.points, strict=True)
        dots = Line2D(
            across,
            up,
            color=colour,
            linestyle="",
            marker=_MARKERS[layer.shape],
            markersize=14 if layer.shape == "star" else 6.5,
            markeredgecolor="white",
            markeredgewidth=0.6,
        )
        axes.add_artist(dots)


def _inline(document: str, prefix: str) -> str:
    """The drawing without its prologue and page-wide style, and with ids that are its own."""

    def tidy(tag: re.Match[str]) -> str:
        text = re.sub(r'( id="|href="#|url\(#)', rf"\g<1>{prefix}", tag[0])
        return " ".join(re.sub(r"(\.\d\d)\d+", r"\1", text).split())

    drawing = re.sub(r"<style.*?</style>", "", document[document.index("<svg") :], count=1)
    return re.sub(r"<[^>]+>", tidy, drawing)
