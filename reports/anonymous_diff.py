"""A diff with no flips and no private name. It pairs decisions, which no anonymous copy has."""

from collections import Counter
from dataclasses import replace

import pyarrow as pa

from evalstore.etl.sharing.aliases import Aliases
from evalstore.etl.sharing.anonymize import Anonymizer
from evalstore.reports.diff import Diff
from evalstore.schema.connections import Connection
from evalstore.schema.contents import WITHHELD, contents, kinds
from evalstore.schema.lineage import THINGS
from evalstore.schema.rows import Row, fetch

_OF_PEOPLE = ("correction", "speaker")
_OF_CORPORA = ("audio", "labels", "windows")


def anonymized(con: Connection, diff: Diff) -> Diff:
    aliases = Anonymizer(con, contents(con)).aliases
    runs = [diff.before, diff.after]
    # Notes may name anything that the runs read.
    for row in fetch(con, f"select {', '.join(THINGS)} from run_inputs where run in $r", r=runs):
        for field, name in row.items():
            if name is not None:
                aliases.of(kinds("columns")[field], name)
    before, after = (aliases.of("name", run) for run in runs)
    rows = diff.changes.to_pylist()
    counts = Counter(row["what"] for row in rows if row["what"] in _OF_PEOPLE)
    changes = [_change(aliases, row) for row in rows if row["what"] not in _OF_PEOPLE]
    changes += [{"what": what, "name": f"({n:,} {WITHHELD})"} for what, n in counts.items()]
    systems = ("system_before", "system_after")
    figures = [
        row
        | {key: row[key] and aliases.of("name", row[key]) for key in systems}
        | {"label": aliases.within(row["label"])}
        for row in diff.figures.to_pylist()
    ]
    aliases.tell()
    return replace(
        diff,
        before=before,
        after=after,
        changes=pa.Table.from_pylist(changes, diff.changes.schema),
        figures=pa.Table.from_pylist(figures, diff.figures.schema),
        flips=diff.flips.schema.empty_table(),
        notes=list(map(aliases.within, diff.notes)),
        anonymized=True,
    )


def _change(aliases: Aliases, row: Row) -> Row:
    sides = [side for side in ("before", "after") if row[side] is not None]
    if row["what"] == "setting":
        return row | {side: _setting(aliases, row["name"], row[side]) for side in sides}
    name = aliases.of("corpus" if row["what"] in _OF_CORPORA else "name", row["name"])
    # The others show the start of a hash, which would tell a public corpus or list.
    hashes = [] if row["what"] == "windows" else sides
    return row | {"name": name} | {side: aliases.of("hash", row[side])[:8] for side in hashes}


def _setting(aliases: Aliases, key: str, text: str) -> str:
    if (kind := kinds("settings").get(key)) is None:
        is_figure = text in ("true", "false") or set(text) <= set("0123456789.,-e")
        return text if is_figure else WITHHELD
    return ",".join(aliases.of(kind, each) for each in text.split(","))
