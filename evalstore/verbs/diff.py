"""What changed between two runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evalstore.errors import EvalstoreError
from evalstore.etl.lengths import parse_seconds
from evalstore.schema.contents import refuse_results_alone
from evalstore.verbs import Verbs

if TYPE_CHECKING:
    from evalstore.reports.diff import Diff


class DiffVerbs(Verbs):
    def diff(
        self,
        run: str,
        other: str,
        *,
        model: str | Sequence[str] | None = None,
        seconds: float | str | None = None,
        rule: str | None = None,
        anonymize: bool = False,
    ) -> Diff:
        """What changed from ``run`` to ``other``, paired on the data that both tested.

        The result prints as text, and has the tables ``changes``, ``figures``, ``counts`` and
        ``flips``. ``model`` is a name in both runs, or a name for each. The options default to
        those of the later run's verdict. ``anonymize`` leaves out the flips, and replaces names as
        for a report.
        """
        import pyarrow as pa

        from evalstore.analytics.diff import runs
        from evalstore.analytics.diff.pairing import FIGURES, Both, Choice
        from evalstore.reports.anonymous_diff import anonymized
        from evalstore.reports.diff import Diff

        models = [model] if isinstance(model, str) else list(model or ())
        if len(models) > 2:
            raise EvalstoreError("Give --model one name for both runs, or one name for each.")
        length, *more = [None] if seconds is None else parse_seconds(seconds)
        if more:
            raise EvalstoreError("Give --seconds one length.")
        names = Both(run, other)
        with self.db.read() as con:
            kind = runs.kind_of(con, names)
            refuse_results_alone(con, "no decisions to pair")
            paired = runs.pair(con, names, Choice(models, length, rule))
            found = Diff(
                run,
                other,
                kind,
                paired.scope,
                runs.changes(con, names),
                pa.Table.from_pylist(paired.figures, FIGURES),
                paired.counts,
                paired.flips,
                [*paired.notes, *runs.cautions(con, names)],
            )
            return anonymized(con, found) if anonymize else found
