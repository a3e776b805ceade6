"""The one object that the commands mirror."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from evalstore.schema.database import Database
from evalstore.verbs.audit import AuditVerbs
from evalstore.verbs.diarization import DiarizationVerbs
from evalstore.verbs.diff import DiffVerbs
from evalstore.verbs.embed import EmbedVerbs
from evalstore.verbs.evaluate import EvaluateVerbs
from evalstore.verbs.fix import FixVerbs
from evalstore.verbs.galleries import GalleryVerbs
from evalstore.verbs.gate import GateVerbs
from evalstore.verbs.ingest import IngestVerbs
from evalstore.verbs.manage import ManageVerbs
from evalstore.verbs.query import QueryVerbs
from evalstore.verbs.report import ReportVerbs
from evalstore.verbs.sharing import SharingVerbs
from evalstore.verbs.write import WriteVerbs

if TYPE_CHECKING:
    from evalstore.explorer.server import Explorer


class Store(
    IngestVerbs,
    EmbedVerbs,
    ReportVerbs,
    DiffVerbs,
    GateVerbs,
    EvaluateVerbs,
    DiarizationVerbs,
    GalleryVerbs,
    QueryVerbs,
    AuditVerbs,
    FixVerbs,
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

    def explore(self, *, port: int | None = None, no_browser: bool = False) -> Explorer:
        """Serve the explorer's pages in the background, and open them in a browser.

        The result has the ``url``. Its ``wait()`` blocks until Ctrl-C, and ``close()`` stops it.
        """
        from evalstore.explorer.server import Explorer
        from evalstore.schema.contents import refuse_results_alone

        with self.db.read() as con:
            refuse_results_alone(con, "no errors to explore")
        explorer = Explorer(self.path, port)
        if not no_browser:
            explorer.open_browser()
        return explorer

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"
