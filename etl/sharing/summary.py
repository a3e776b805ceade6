"""Results with no row about a speaker, a clip, a trial or a recording.

Whoever has the audio and the model can compute any such row again, and so tell whose it is,
however it is renamed or rounded. So contents.toml lists the tables that may go, and no other does.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from evalstore.etl.sharing.aliases import Aliases
from evalstore.etl.sharing.anonymize import Anonymizer
from evalstore.etl.sharing.choosing import behind_runs
from evalstore.schema import relations
from evalstore.schema.connections import Connection, confine, memory_connection
from evalstore.schema.contents import contents, declared
from evalstore.schema.rows import insert

# Gives the rows of run_answers for some runs. Only reports know what they ask.
Answers = Callable[[Connection, Sequence[str]], pa.Table]

_ROWS = Path(__file__).with_name("summary_rows")


@dataclass(frozen=True)
class Summary:
    """It is small, and lies in memory."""

    tables: dict[str, pa.Table]
    aliases: Aliases

    def fill(self, con: Connection) -> None:
        for name, rows in self.tables.items():
            insert(con, name, rows)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A store with these rows, which is never in a file."""
        with memory_connection() as con:
            confine(con, ())
            con.use("memory", relations.code() | relations.tables())
            self.fill(con)
            yield con


def summarise(con: Connection, runs: Sequence[str], answers: Answers) -> Summary:
    tables = contents(con)
    wanted, anonymizer, found = behind_runs(con, tables, runs), Anonymizer(con, tables), {}
    sources = {name: f"from {name}" for name in declared()["summary"]["whole"]}
    groups = (_ROWS / "hidden_groups.sql").read_text("utf-8")
    for name in declared()["summary"]["in_part"]:
        query = (_ROWS / f"{name}.sql").read_text("utf-8")
        sources[name] = f"with hidden_groups as ({groups}) from ({query})"
    for name, source in sources.items():
        found[name] = con.sql(f"from ({source}) where {wanted[name]}").to_arrow_table()
    found["run_answers"] = answers(con, runs)
    turned = {
        name: _in_order(anonymizer.turn(tables[name], rows.combine_chunks().to_batches()[0]))
        for name, rows in found.items()
        if len(rows)
    }
    return Summary(turned, anonymizer.aliases)


def _in_order(rows: pa.Table) -> pa.Table:
    """By the new names, as the order of the old ones would hint at them."""
    texts = [field.name for field in rows.schema if pa.types.is_string(field.type)]
    return rows.sort_by([(name, "ascending") for name in texts])
