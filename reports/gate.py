"""What ``gate`` returns."""

from dataclasses import dataclass
from typing import Self

from evalstore.reports.document import Document
from evalstore.reports.render import render
from evalstore.reports.unrounded import as_json
from evalstore.reports.wording import Wording
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row


@dataclass(frozen=True)
class GateResult:
    """It prints as Markdown, and is true only if it passed. Rates are fractions."""

    outcome: str  # pass, fail or inconclusive.
    run: str
    candidate: str
    against: str
    metric: str
    margin: float
    checks: list[Row]
    text: str

    @classmethod
    def of_run(cls, con: Connection, run: str, format: str, wording: Wording) -> Self:
        document = Document(con, wording, charts=False)
        document.begin_run(run)
        [facts], checks = document.rows("gate/facts"), document.rows("gate/checks")
        keys = ("outcome", "candidate", "against", "metric", "margin")
        found: Row = {key: facts[key] for key in keys} | {"run": run, "checks": checks}
        text = as_json(found, 1) + "\n" if format == "json" else render(con, [run], format, wording)
        return cls(**found, text=text)

    def __bool__(self) -> bool:
        return self.outcome == "pass"

    def __str__(self) -> str:
        return self.text
