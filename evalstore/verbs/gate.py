"""For those who train models: a gate for a new one, and a run's figures for a tracker."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalstore.errors import EvalstoreError
from evalstore.options import File, Names
from evalstore.reports.formats import choose_format
from evalstore.schema.names import require
from evalstore.verbs import Verbs

if TYPE_CHECKING:
    from evalstore.reports.gate import GateResult


FORMATS = ("markdown", "json", "text")


class GateVerbs(Verbs):
    def gate(
        self,
        candidate: str,
        *,
        against: str,
        margin: float | str | None = None,
        metric: str | None = None,
        group: Names = None,
        condition: Names = None,
        name: str | None = None,
        format: str | None = None,
        output: File | None = None,
        language: str = "en",
        anonymize: bool = False,
        **options: Any,
    ) -> GateResult:
        """Whether ``candidate`` is shown to be no worse than ``against``, within ``margin``.

        The result's ``outcome`` is pass, fail or inconclusive, and it prints as Markdown. Each
        ``group``, such as "language" or "language=en", and each ``condition`` must pass too.
        The other options say what to evaluate, as in ``evaluate``.
        """
        from evalstore.analytics import runs
        from evalstore.analytics.gate.settings import Gate
        from evalstore.etl.outputs.files import protect_inputs, replacing
        from evalstore.reports.gate import GateResult
        from evalstore.reports.wording import Wording
        from evalstore.workflows.reporting import reader

        format = choose_format(format, output, None) if format or output else "markdown"
        if format not in FORMATS:
            raise EvalstoreError(f"A gate writes markdown, json or text, and not {format}.")
        wording = Wording(language)
        protect_inputs(self.db, output)
        own = {"candidate": candidate, "against": against, "margin": margin, "metric": metric}
        asked = Gate.from_options(own | {"group": group, "condition": condition} | options)
        run = runs.make(self.db, asked, name)
        read, renamed = reader(self.db, [run], anonymize=anonymize)
        with read() as con:
            result = GateResult.of_run(con, renamed(run), format, wording)
        if output is not None:
            with replacing(Path(output), self.db) as out:
                out.write(result.text)
        return result

    def metrics(self, run: str, *, model: str | None = None) -> dict[str, float]:
        """A run's headline figures as one flat dictionary, for MLflow, W&B or TensorBoard.

        A key is such as ``ecapa/2s/mean_dir``. A checkpoint goes by the name of its series, so the
        keys stay the same from step to step. With ``model``, they are that model's, with no name.
        """
        from evalstore.reports.metrics import flat

        with self.db.read() as con:
            require(con, "run", [run])
            return flat(con, run, model)
