"""What a store holds at one moment: the rows of every table, and the bytes of its files."""

import hashlib
import json
import re
from functools import cache, cached_property
from pathlib import Path

from evalstore.schema import relations
from evalstore.schema.database import Database

# These tell of the file and of the jobs that filled it, and differ from one try to the next.
_DIARY = ("store_info", "migrations", "embed_jobs", "model_costs", "stale_bytes")
_OWN = "select table_name from duckdb_tables() where table_name = 'mine'"

# What an erasure draws at random, and the hashes that follow from it.
_RANDOM = re.compile(
    r'erased-[0-9a-f]{8}|"(erasure|salt|mark|scope|digest|trials_sha256|labels_sha256)":"\w+"'
)


def stamp(path):
    """Changes with any byte of the store or its log."""
    files = [each for each in (path, Path(f"{path}.wal")) if each.exists()]
    return [hashlib.sha1(file.read_bytes()).digest() for file in files]


class State:
    """``tables`` has each table's rows as sorted JSON, less their times. Empty ones are left out.

    A format 1 store is read as today's tables, so its upgrade is no change.
    """

    def __init__(self, path, only=None):
        self.tables, self.current = {}, []
        self.rows = cache(lambda table: [json.loads(row) for row in self.tables.get(table, ())])
        if not (path and path.exists()):
            return
        with Database(path).read() as con:
            own = [name for (name,) in con.execute(_OWN).fetchall()]
            every = [*relations.tables(), *own, "embeddings", "current_runs"]
            parts = [
                f"select '{name}', to_json(t)::varchar "
                f"from (select columns(lambda c: not suffix(c, '_at')) from {name}) as t"
                for name in only or every
                if name not in _DIARY
            ]
            for table, row in sorted(con.execute(" union all ".join(parts)).fetchall()):
                # Format 1 has no hashes of a run's inputs, and its upgrade adds them.
                row = row.partition(',"digest"')[0] + "}" if table == "run_inputs" else row
                self.tables.setdefault(table, []).append(row)
        self.current = [json.loads(row)["run"] for row in self.tables.pop("current_runs", ())]

    def values(self, table, column, **equal):
        rows = (row for row in self.rows(table) if equal.items() <= row.items())
        return sorted({row[column] for row in rows if row[column] is not None})

    @cached_property
    def pairs(self):
        """Each row with its table's name."""
        return {(table, row) for table, rows in self.tables.items() for row in rows}

    @cached_property
    def repeatable(self):
        """The same for any two tries of one command."""
        if "erasures" not in self.tables:
            return self
        blurred = State(None)
        for table, rows in self.tables.items():
            blurred.tables[table] = sorted(_RANDOM.sub("", row) for row in rows)
        return blurred

    def differences(self, other):
        """A few rows that only one of the two has, to show in a failure."""
        if self.tables == other.tables:
            return ""
        lacking, more = sample(self.pairs - other.pairs), sample(other.pairs - self.pairs)
        return f"\nOnly in the first:{lacking}\nOnly in the second:{more}"


def sample(pairs):
    """One row of each table."""
    return "".join(f"\n  {table}: {row[:400]}" for table, row in dict(sorted(pairs)).items())
