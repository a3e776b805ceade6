"""Correcting a corpus's labels. Each method that makes a correction returns its number."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evalstore.options import File
from evalstore.schema.names import require
from evalstore.verbs import Verbs

if TYPE_CHECKING:
    import pyarrow as pa


class FixVerbs(Verbs):
    def fix_relabel(
        self,
        segment: File,
        speaker: str,
        *,
        corpus: str | None = None,
        note: str | None = None,
        new: bool = False,
    ) -> int:
        """Give a segment to another speaker of its corpus, or with ``new`` to a new one.

        A segment goes by its name, its path, or ``PATH@SECONDS``.
        """
        from evalstore.etl.corrections import making

        with self.db.write() as con:
            return making.relabel(con, str(segment), speaker, corpus, note, new=new)

    def fix_merge(
        self, speaker: str, into: str, *, corpus: str | None = None, note: str | None = None
    ) -> int:
        """Make two speakers one, under the second's name."""
        from evalstore.etl.corrections import making

        with self.db.write() as con:
            return making.merge(con, speaker, into, corpus, note)

    def fix_exclude(
        self, segment: File, *, corpus: str | None = None, note: str | None = None
    ) -> int:
        """Leave a segment out of all later runs."""
        from evalstore.etl.corrections import making

        with self.db.write() as con:
            return making.exclude(con, str(segment), corpus, note)

    def fix_confirm(
        self,
        segment: File | None = None,
        *,
        speakers: Sequence[str] | None = None,
        corpus: str | None = None,
        note: str | None = None,
    ) -> int:
        """Note that a segment is right, or that two speakers are two people. No data changes."""
        from evalstore.etl.corrections import making

        with self.db.write() as con:
            named = None if segment is None else str(segment)
            return making.confirm(con, named, speakers, corpus, note)

    def fix_list(self, *, corpus: str | None = None) -> pa.Table:
        """A row for each correction, from the first. ``state`` says whether it is applied."""
        with self.db.read() as con:
            require(con, "corpus", [corpus])
            return con.sql(
                "select number, corpus, kind, segment, speaker, other_speaker, state, note, "
                "created_at from corrections where corpus = coalesce(?, corpus) order by number",
                params=[corpus],
            ).to_arrow_table()

    def fix_undo(self, number: int | None = None) -> int:
        """Take back any one correction, by default the last. Returns its number."""
        from evalstore.etl.corrections import making

        with self.db.write() as con:
            return making.undo(con, number)
