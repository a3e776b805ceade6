"""What the LaTeX template cannot work out itself: scripts, column widths and coordinates."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from evalstore.etl.outputs.escaping import plain
from evalstore.etl.outputs.grids import width
from evalstore.reports import escaping
from evalstore.reports.charts import Point
from evalstore.reports.document import Table


class Script(NamedTuple):
    letters: str
    fonts: tuple[str, ...]
    right_to_left: bool = False


# TeX has no font fallback, so runs of these scripts are marked. The names are fontspec's.
SCRIPTS = {
    "Hangul": Script(
        "\u1100-\u11ff\u3130-\u318f\uac00-\ud7af",
        ("Noto Sans CJK KR", "Apple SD Gothic Neo", "Malgun Gothic"),
    ),
    "CJK": Script(
        "\u2e80-\u312f\u3190-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff",
        ("Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic"),
    ),
    "Arabic": Script(
        "\u0600-\u06ff\u0750-\u077f\ufb50-\ufdff\ufe70-\ufefc",
        ("Noto Sans Arabic", "Geeza Pro", "Arial"),
        right_to_left=True,
    ),
    "Hebrew": Script("\u0590-\u05ff", ("Noto Sans Hebrew", "Arial"), right_to_left=True),
} | {
    name: Script(f"{chr(first)}-{chr(first + size - 1)}", (f"Noto Sans {name}",))
    for name, first, size in [
        ("Armenian", 0x530, 96),
        ("Devanagari", 0x900, 128),
        ("Bengali", 0x980, 128),
        ("Gurmukhi", 0xA00, 128),
        ("Gujarati", 0xA80, 128),
        ("Tamil", 0xB80, 128),
        ("Telugu", 0xC00, 128),
        ("Kannada", 0xC80, 128),
        ("Malayalam", 0xD00, 128),
        ("Sinhala", 0xD80, 128),
        ("Thai", 0xE00, 128),
        ("Lao", 0xE80, 128),
        ("Myanmar", 0x1000, 160),
        ("Georgian", 0x10A0, 96),
        ("Ethiopic", 0x1200, 384),
        ("Khmer", 0x1780, 128),
    ]
}
_RUNS = re.compile(
    "|".join(
        f"(?P<{n}>[{s.letters}](?:[ \u200c\u200d]?[{s.letters}])*)" for n, s in SCRIPTS.items()
    )
)
_LONG_WORD = re.compile(r"(\S{14})(?=\S{4})")
_LINE_CELLS = 118  # Letters across the page, in a table's type.
_GAP_CELLS = 2


def escape(text: str) -> str:
    """Text for a LaTeX document, in any script, with places to break long names."""
    pieces = _LONG_WORD.sub(lambda found: found[0] + "\n" * found[0].isascii(), plain(text))
    safe = r"\allowbreak{}".join(map(escaping.latex, pieces.split("\n")))
    return _RUNS.sub(lambda run: rf"\inscript{{{run.lastgroup}}}{{{run[0]}}}", safe)


def columns(table: Table) -> str:
    """A column specification. Where the table is wider than the page, its widest columns wrap."""
    sizes = [max(map(width, column)) for column in zip(table.header, *table.cells, strict=True)]
    room, limit = _LINE_CELLS - _GAP_CELLS * len(sizes), max(sizes)
    while sum(min(size, limit) for size in sizes) > room and limit > 1:
        limit -= 1
    wrapped = rf">{{\raggedright\arraybackslash}}p{{{limit / _LINE_CELLS:.3f}\linewidth}}"
    return "".join(
        wrapped if size > limit else "r" if numeric else "l"
        for size, numeric in zip(sizes, table.numeric, strict=True)
    )


def coordinates(points: Sequence[Point], joint: str = " ") -> str:
    return joint.join(f"({x:.6f},{y:.6f})" for x, y in points)
