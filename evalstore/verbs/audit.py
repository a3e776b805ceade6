"""Auditing a corpus."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evalstore.etl.names import check_name
from evalstore.options import listed
from evalstore.verbs import Verbs

if TYPE_CHECKING:
    from evalstore.embed import Plugin


class AuditVerbs(Verbs):
    def audit(
        self,
        *models: str | Plugin,
        corpus: str | Sequence[str] | None = None,
        name: str | None = None,
        device: str | None = None,
    ) -> str:
        """Check labels, duplicates and overlap with training data, and return the run's name.

        Models that are named first embed a window of every segment that they have not heard.
        With none named, the audit uses the vectors that the store has and needs no audio.
        """
        from evalstore.analytics import runs
        from evalstore.analytics.audit.labels import Audit

        check_name(name)
        heard_by = []
        if models:
            from evalstore.workflows.embedding import hear_every_segment

            heard_by = hear_every_segment(self.db.waiting(), models, listed(corpus), device)
        return runs.make(self.db, Audit(corpus=tuple(listed(corpus)), models=tuple(heard_by)), name)
