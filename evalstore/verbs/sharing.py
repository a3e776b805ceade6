"""Sending a store to somebody, and taking their work back."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from evalstore.errors import EvalstoreError
from evalstore.options import File, Names, listed
from evalstore.progress import log
from evalstore.schema.database import Database
from evalstore.verbs import Verbs

if TYPE_CHECKING:
    from evalstore.etl.sharing.merge import Merged


class SharingVerbs(Verbs):
    def export(
        self,
        path: File,
        *,
        run: Names = None,
        no_embeddings: bool = False,
        anonymize: bool = False,
        parquet: bool = False,
        overwrite: bool = False,
    ) -> Path:
        """Write a compact, checked copy: of everything, or of each ``run`` and what it rests on.

        ``anonymize`` replaces names, paths and host details. Together with ``no_embeddings`` it
        keeps results alone. With ``parquet``, the path is a folder that gets a file per table.
        Returns the path.
        """
        from evalstore.embed import spool
        from evalstore.etl.outputs.files import check_name
        from evalstore.etl.sharing.export import Choice, export
        from evalstore.reports.answers import answers

        check_name(path)
        target = Path(path).expanduser().resolve()
        choice = Choice(tuple(listed(run)), not no_embeddings, bool(anonymize))
        spool.tell_of_leftovers(self.db, "Run `evalstore check` first to have them in the copy.")
        export(self.db, target, choice, answers, parquet=parquet, overwrite=overwrite)
        if anonymize and not no_embeddings:
            log.warning(
                "Vectors, scores and durations identify speakers to anybody who has their audio. "
                "For strangers, add --no-embeddings, which keeps results alone."
            )
        return target

    def merge(self, path: File, *, keep_labels: bool = False) -> Merged:
        """Add all that another store has and this one lacks, or nothing if the two conflict.

        With ``keep_labels``, other labels for the same segments are no conflict, and these stay.
        """
        from evalstore.etl.sharing.merge import merge

        return merge(self.db, Database(Path(path).expanduser().resolve()), keep_labels=keep_labels)

    def check(self, *, audio: bool = False, repair: bool = False) -> None:
        """Raise unless the store is whole and, with ``audio``, every file is as it was ingested.

        It first takes in what a killed command left beside the store. ``repair`` stores the
        packaged views again, adds missing tables and drops macros that shadow built-ins.
        """
        from evalstore.embed import spool
        from evalstore.etl.sharing.audio import audio_faults
        from evalstore.schema.check import require_whole

        for step in self.db.repair() if repair else ():
            log.info("%s", step)
        self.db.fold_in_log()
        spool.settle(self.db)
        with self.db.read() as con:
            require_whole(con, self.db.path)
        if audio and (found := audio_faults(self.db)):
            raise EvalstoreError("\n".join(found))

    def relocate(self, folder: File, *, corpus: str | None = None) -> int:
        """Find the store's audio under a folder, by content. Returns how many recordings."""
        from evalstore.etl.sharing.audio import relocate

        return relocate(self.db, Path(folder).expanduser(), corpus)
