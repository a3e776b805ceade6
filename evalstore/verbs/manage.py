"""What the store holds, and removing things from it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalstore.reports import QUERIES
from evalstore.verbs import Verbs

if TYPE_CHECKING:
    import pyarrow as pa


class ManageVerbs(Verbs):
    def info(self) -> dict[str, pa.Table]:
        """A table each of corpora, windows, models, runs, galleries, trials and turns."""
        with self.db.read() as con:
            return {
                file.stem.partition("_")[2]: con.sql(file.read_text("utf-8")).to_arrow_table()
                for file in sorted((QUERIES / "info").glob("*.sql"))
            }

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
        ``corpus`` says whose speaker. Where vectors go, the file is rewritten, so that none of
        their bytes stay. Returns the names of the runs that were removed.
        """
        from evalstore.embed import spool
        from evalstore.schema.removal import Removal

        removal = Removal(kind, name, with_runs=with_runs, trials=trials, corpus=corpus)
        # A refusal should not wait for a copy of the file.
        with self.db.read() as con:
            removal.runs(con)
        if removal.takes_vectors:
            spool.settle(self.db)
            return self.db.rewrite(removal.carry_out)
        with self.db.write() as con:
            return removal.carry_out(con)
