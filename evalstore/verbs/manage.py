"""What the store holds, and removing things from it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from evalstore.reports import QUERIES
from evalstore.schema import files, memory, names
from evalstore.schema.compacting import note_stale_bytes
from evalstore.schema.connections import Connection
from evalstore.verbs import Verbs

if TYPE_CHECKING:
    import pyarrow as pa


class ManageVerbs(Verbs):
    def info(self) -> dict[str, pa.Table]:
        """A table each of corpora, windows, models, runs, galleries, trials and turns.

        A series is one row of the models, which then have a column that counts ``checkpoints``.
        Where speakers have been erased, ``erased`` counts them.
        """
        with self.db.read() as con:
            tables = {
                file.stem.partition("_")[2]: con.sql(file.read_text("utf-8")).to_arrow_table()
                for file in sorted((QUERIES / "info").glob("*.sql"))
            }
        if tables["models"]["checkpoints"].null_count == len(tables["models"]):
            tables["models"] = tables["models"].drop_columns("checkpoints")
        if not len(tables["erased"]):
            del tables["erased"]
        return tables

    def drop(
        self,
        kind: str,
        name: str,
        *,
        with_runs: bool = False,
        trials: str | None = None,
        corpus: str | None = None,
    ) -> list[str]:
        """Remove a run, model, corpus, speaker, trials, scores, rttm, uem, gallery or condition.

        Its vectors go with it. What runs rest on is refused, unless ``with_runs`` lets those go
        too. ``trials`` says which list's scores, where several have scores of that name.
        ``corpus`` says whose speaker. A speaker is erased everywhere, and stays out until
        :meth:`readmit`. The file is written again, so that no deleted byte stays. The name of a
        series stands for all of its checkpoints. Returns the names of the runs that were removed.
        """
        from evalstore.embed import spool
        from evalstore.schema import series
        from evalstore.schema.removal import Removal

        asked = Removal(kind, name, with_runs=with_runs, trials=trials, corpus=corpus)
        discard = partial(spool.discard_unknown, self.db)
        files.clear_scratch(self.db.path.resolve())
        memory.clear_spills()
        if kind == "speaker":
            from evalstore.etl.erasure.sweeping import erase

            spool.settle(self.db)
            return erase(self.db, asked, discard)

        def removals(con: Connection) -> list[Removal]:
            models = names.known(con, "model") if kind == "model" else []
            checkpoints = [] if name in models else series.members(name, models)
            return [replace(asked, name=each) for each in checkpoints or [name]]

        def carry_out(con: Connection) -> list[str]:
            runs = [run for removal in removals(con) for run in removal.carry_out(con)]
            if asked.takes_vectors:
                discard(con)
            return runs

        # A refusal should not wait for a copy of the file.
        with self.db.read() as con:
            for removal in removals(con):
                removal.runs(con)
        if asked.takes_vectors:
            spool.settle(self.db)
            return self.db.rewrite(carry_out)
        with self.db.write() as con:
            note_stale_bytes(con)
            return carry_out(con)

    def readmit(self, name: str, *, corpus: str | None = None) -> None:
        """Let an erased speaker come in again with the next ingest. Nothing is restored.

        With ``corpus``, the label is somebody else's in that corpus, and the erased stay out.
        """
        from evalstore.etl.erasure.person import readmit

        with self.db.write() as con:
            readmit(con, name, corpus)
            note_stale_bytes(con)
