"""The benchmark's rows, and their Markdown table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """``held`` is a share that must reach ``must``. As a ``ratio``, it may not pass it."""

    statement: str
    world: str
    size: int
    runs: int
    held: float
    must: float | None
    ratio: bool = False

    @property
    def fails(self):
        if self.must is None:
            return False
        return self.held > self.must if self.ratio else self.held < self.must

    def shown(self, number):
        return f"{number:.2f}" if self.ratio else f"{100 * number:.1f}%"


def markdown(rows):
    """A line for each statement and world. Each size shows how often it held, and of how many."""
    sizes, lines = sorted({row.size for row in rows}), {}
    for row in rows:
        lines.setdefault(row.statement, {}).setdefault(row.world, {})[row.size] = row
    table = [["Statement", "World", *(f"Size {size}" for size in sizes), "Must reach"]]
    table.append(["---"] * len(table[0]))
    for statement, worlds in lines.items():
        for world, found in worlds.items():
            cells = [_cell(found[size]) if size in found else "" for size in sizes]
            bars = {_bar(row) for row in found.values() if row.must is not None}
            table.append([statement, world, *cells, ", ".join(sorted(bars))])
    return "\n".join(f"| {' | '.join(line)} |" for line in table)


def _cell(row):
    cell = f"{row.shown(row.held)} ({row.runs})"
    return f"**{cell}, fails**" if row.fails else cell


def _bar(row):
    return f"at most {row.must:g}" if row.ratio else f"{row.must:.0%}"
