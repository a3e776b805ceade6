"""The answers that a copy with results alone must bring, as it lacks the rows that they sum up."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from evalstore.reports.document import SUMMED_UP, Document, Result
from evalstore.reports.render import write
from evalstore.reports.wording import Wording
from evalstore.schema.connections import Connection
from evalstore.schema.relations import unqualified
from evalstore.schema.rows import Row


class _Recorder(Document):
    """Notes what the templates ask. It draws nothing."""

    def __init__(self, con: Connection, wording: Wording) -> None:
        super().__init__(con, wording, charts=True)
        self.asked: dict[tuple[str, str], Result] = {}

    def chart(
        self, name: str, caption: str, plot: Mapping[str, Any], *rows: Row, **values: object
    ) -> None:
        if name in SUMMED_UP:
            self._named(name, values)

    def _named(self, name: str, values: Mapping[str, Any]) -> Result:
        result = super()._named(name, values)
        if name in SUMMED_UP:
            first = self.asked.setdefault((result.run, name), result)
            assert first.sql == result.sql, f"{name} is asked twice, and can have one answer"
        return result


def answers(con: Connection, runs: Sequence[str]) -> pa.Table:
    """Rows for ``run_answers``."""
    recorder = _Recorder(con, wording := Wording("en"))
    write(recorder, wording, runs, (), brief=False)
    rows = []
    for (run, name), result in recorder.asked.items():
        query = con.sql(unqualified(result.sql))
        types = dict(zip(query.columns, map(str, query.types), strict=True))
        answer = json.dumps(result.rows, default=float)
        rows.append({"run": run, "query": name, "structure": json.dumps([types]), "answer": answer})
    return pa.Table.from_pylist(rows)
