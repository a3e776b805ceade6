"""From the window options of ``embed`` and ``write windows`` to stored windows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from evalstore.embed.decoding import Degraders
from evalstore.errors import EvalstoreError
from evalstore.etl.conditions import planning, sources
from evalstore.etl.conditions.recipes import Recipe
from evalstore.etl.plans import stored_plans
from evalstore.etl.windows import plan_windows, with_audio
from evalstore.schema import names
from evalstore.schema.connections import Connection
from evalstore.schema.contents import WITHHELD
from evalstore.schema.database import Database
from evalstore.schema.rows import column


@dataclass(frozen=True)
class Choice:
    """The options, parsed. With ``keep_plans``, stored plans that fit them are left as they are."""

    corpus: list[str]
    lengths: Sequence[float] | None
    enroll: int | None
    probes: int | None
    trials: str | None
    conditions: Sequence[Recipe]
    keep_plans: bool = False

    def __post_init__(self) -> None:
        if self.trials is not None and (self.lengths, self.enroll, self.probes) != (None,) * 3:
            raise EvalstoreError(
                "--trials embeds whole utterances. Leave out --seconds, --enroll and --probes."
            )
        if self.trials is not None and self.conditions:
            raise EvalstoreError("--condition degrades the probes of a plan. Leave out --trials.")

    def prepared(self, db: Database) -> Chooser:
        """What can be checked and read before the store is held for writing."""
        with db.read() as con:
            corpora = with_audio(con, names.corpora(con, self.corpus))
            refuse_anonymized(con, corpora)
        return Chooser(self, corpora)


class Chooser:
    """Call :meth:`choose` inside a write transaction, then :meth:`degraders` outside any."""

    def __init__(self, choice: Choice, corpora: list[str]) -> None:
        self._choice, self._corpora = choice, corpora
        self._files = [(each, sources.of_folder(each)) for each in choice.conditions]
        self._degraders = {each.name: sources.degrader(each, files) for each, files in self._files}
        self._speakers: list[tuple[Recipe, list[sources.Source]]] = []
        self.notes: Sequence[str] = ()

    def choose(self, con: Connection) -> list[int]:
        """The clean windows, then those under each condition."""
        if self._choice.trials is not None:
            from evalstore.analytics.verification.listing import windows_to_embed

            return windows_to_embed(con, self._choice.trials, self._choice.corpus)
        lengths = self._lengths(con)
        window_ids = column(
            con,
            "select distinct window_id from planned_windows "
            "where list_contains($corpora, corpus) and list_contains($lengths, seconds)",
            corpora=self._corpora,
            lengths=lengths,
        )
        for each, files in self._files:
            if (chosen := planning.define(con, each, files)) != files:
                self._speakers.append((each, chosen))
            window_ids += planning.plan(con, each.name, self._corpora, lengths)
        return window_ids

    def degraders(self) -> Degraders:
        of_speakers = {each.name: sources.degrader(each, chosen) for each, chosen in self._speakers}
        return self._degraders | of_speakers

    def _lengths(self, con: Connection) -> list[float]:
        choice = self._choice
        if choice.keep_plans and choice.enroll is None and choice.probes is None:
            stored = [set(stored_plans(con, corpus)) for corpus in self._corpora]
            if all(each and each.issuperset(choice.lengths or ()) for each in stored):
                return sorted(choice.lengths or set().union(*stored))
        plan = plan_windows(con, self._corpora, choice.lengths, choice.enroll, choice.probes)
        self.notes = plan.notes
        return list(plan.seconds)


def refuse_anonymized(con: Connection, corpora: list[str]) -> None:
    sql = "select corpus from corpora where source = $mark and corpus in $corpora order by corpus"
    if found := column(con, sql, mark=WITHHELD, corpora=corpora):
        raise EvalstoreError(
            f"Corpus {found[0]} is anonymized, so its audio cannot be found. Ask for a copy made "
            "without --anonymize, or choose another corpus with --corpus."
        )
