"""Bringing in corpora, and other people's trials, scores, vectors and annotations."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalstore.options import File
from evalstore.verbs import Verbs


class IngestVerbs(Verbs):
    def ingest(
        self,
        path: Any,
        *,
        name: str | None = None,
        as_: str = "corpus",
        layout: str | None = None,
        relabel: bool = False,
        skip_bad: bool = False,
        provisional: bool | None = None,
        synthetic: bool | None = None,
        audio_root: File | None = None,
        column: Mapping[str, str] | None = None,
        speakers: File | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        trials: str | None = None,
        enrolments: File | None = None,
        corpus: str | None = None,
        utt2spk: File | Sequence[object] | Mapping[str, object] | None = None,
        ids: File | Sequence[object] | None = None,
    ) -> Any:
        """Add a corpus or bring it up to date, or add what ``as_`` names. Returns a summary.

        A corpus is a folder, a manifest or a Kaldi directory; stored vectors are always kept.
        ``column`` maps fields to headers, as in ``{"speaker": "talker"}``, and ``speakers`` is a
        table with a row per speaker. Bad rows raise one error for them all, unless ``skip_bad``.
        A corpus keeps ``provisional`` and ``synthetic`` until they are given as False.
        ``relabel`` lets it lose labels that another source or option gave it.
        Embeddings may also be an array, an Arrow table or a mapping, with ``ids`` and ``utt2spk``
        as sequences.
        """
        from evalstore.etl.ingesting import ingest

        return ingest(
            self.db,
            path,
            as_,
            name,
            encoding,
            layout=layout,
            relabel=relabel,
            skip_bad=skip_bad,
            provisional=provisional,
            synthetic=synthetic,
            audio_root=audio_root,
            column=column,
            speakers=speakers,
            sheet=sheet,
            trials=trials,
            enrolments=enrolments,
            corpus=corpus,
            utt2spk=utt2spk,
            ids=ids,
        )
