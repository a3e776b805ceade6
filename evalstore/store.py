"""The one object that the commands mirror."""

import os
from pathlib import Path

from evalstore.schema.database import Database
from evalstore.verbs.audit import AuditVerbs
from evalstore.verbs.diarization import DiarizationVerbs
from evalstore.verbs.diff import DiffVerbs
from evalstore.verbs.embed import EmbedVerbs
from evalstore.verbs.evaluate import EvaluateVerbs
from evalstore.verbs.galleries import GalleryVerbs
from evalstore.verbs.ingest import IngestVerbs
from evalstore.verbs.manage import ManageVerbs
from evalstore.verbs.query import QueryVerbs
from evalstore.verbs.report import ReportVerbs
from evalstore.verbs.sharing import SharingVerbs
from evalstore.verbs.write import WriteVerbs


class Store(
    IngestVerbs,
    EmbedVerbs,
    ReportVerbs,
    DiffVerbs,
    EvaluateVerbs,
    DiarizationVerbs,
    GalleryVerbs,
    QueryVerbs,
    AuditVerbs,
    WriteVerbs,
    SharingVerbs,
    ManageVerbs,
):
    """An evaluation store in one DuckDB file, which the first ``ingest`` creates.

    The file is open only while a method runs, so there is nothing to close.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = path or os.environ.get("EVALSTORE_DB") or "evalstore.duckdb"
        self.path = Path(chosen).expanduser().absolute()
        self.db = Database(self.path)

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"
