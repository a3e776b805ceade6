"""Embedding, and the list of models."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from evalstore.options import listed
from evalstore.schema.rows import fetch
from evalstore.verbs import Verbs

if TYPE_CHECKING:
    import pyarrow as pa

    from evalstore.embed import Plugin


class EmbedVerbs(Verbs):
    def embed(
        self,
        *models: str | Plugin,
        corpus: str | Sequence[str] | None = None,
        seconds: float | str | Iterable[float | str] | None = None,
        enroll: int | None = None,
        probes: int | None = None,
        trials: str | None = None,
        condition: str | Iterable[str] = (),
        device: str | None = None,
        batch_size: int | None = None,
        precision: str | None = None,
        costs: str = "once",
        ray: bool | str = False,
    ) -> pa.Table:
        """Plan windows and embed those that the models lack. Safe to interrupt and run again.

        A model is a known name, ``NAME=TOOLKIT:SOURCE[,option=value...]`` or a ``Plugin``.
        A folder or pattern of checkpoints is a series, with a model ``NAME@STEP`` for each.
        ``precision`` is fp32 for a new model, and as before for one in the store. ``costs`` says
        when to measure speed and memory: ``once`` per model and hardware, ``again`` or ``never``.
        With ``trials``, the windows are the whole utterances of that list, and no plan changes.
        Each ``condition``, such as ``noise:10``, adds a degraded twin of every probe.
        ``ray`` is the address of a Ray cluster to do the work, or True for one on this machine.
        Returns a row per model: the planned ``windows``, how many of them this call ``embedded``
        and stored as ``failed``, and the ``device``, or null for a checkpoint that was not loaded.
        """
        from evalstore.etl.conditions.recipes import parse_all
        from evalstore.etl.lengths import parse_seconds
        from evalstore.workflows.choosing import Choice
        from evalstore.workflows.embedding import Request

        lengths = None if seconds is None else parse_seconds(seconds)
        conditions = parse_all(listed(condition, commas=False))
        windows = Choice(listed(corpus), lengths, enroll, probes, trials, conditions)
        request = Request(models, windows, costs, device, batch_size, precision, ray)
        # A job is long and often unattended, so it waits for as long as the store is held.
        return request.carry_out(self.db.waiting())

    def models(self) -> pa.Table:
        """What can be embedded: source, licence, training data, and what to ``install`` first.

        Lists the published models and installed plug-ins, and the store's own if there is a store.
        A series has one row, which counts its ``checkpoints``.
        """
        from evalstore.embed.listing import listing

        if not self.db.exists():
            return listing([])
        with self.db.read() as con:
            return listing(fetch(con, "select * from models order by added_at, model"))
