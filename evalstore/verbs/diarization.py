"""Who spoke when: finding it, and making a corpus of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalstore.options import File
from evalstore.verbs import Verbs

if TYPE_CHECKING:
    from evalstore.analytics.diarization.tuning import Tuned
    from evalstore.embed import Plugin
    from evalstore.etl.corpora.corpus import IngestSummary
    from evalstore.workflows.diarizing import Diarized


class DiarizationVerbs(Verbs):
    def diarize(
        self,
        *audio: File,
        model: str | Plugin | None = None,
        pipeline: File | None = None,
        name: str | None = None,
        output: File | None = None,
        speech: str | None = None,
        speakers: int | None = None,
        speakers_from: str | None = None,
        max_speakers: int | None = None,
        clustering: str | None = None,
        threshold: float | None = None,
        pause: float | None = None,
        run: str | None = None,
        gallery: str | None = None,
        rule: str | None = None,
        backend: str | None = None,
        far: float | str | None = None,
        promised: bool | None = None,
        seconds: float | str | None = None,
        device: str | None = None,
    ) -> Diarized:
        """Find who spoke when in audio files or folders, and store the turns as an RTTM set.

        ``speech`` and ``speakers_from`` name RTTM sets that give the speech and the count of
        speakers. ``pipeline`` runs pyannote in place of a model's vectors and clustering.
        With any of ``run``, ``gallery``, ``rule``, ``backend``, ``far``, ``promised`` and
        ``seconds``, which are those of ``identify``, clusters take the names of enrolled speakers.
        """
        from evalstore.analytics.galleries.choice import Choice
        from evalstore.workflows.diarizing import Request

        return Request(
            model=model,
            pipeline=pipeline,
            name=name,
            output=output,
            speech=speech,
            speakers=speakers,
            speakers_from=speakers_from,
            max_speakers=max_speakers,
            clustering=clustering,
            threshold=threshold,
            pause=pause,
            naming=Choice(
                run=run,
                gallery=gallery,
                rule=rule,
                backend=backend,
                far=far,
                promised=promised,
                seconds=seconds,
            ),
            device=device,
        ).carry_out(self.db, audio)

    def tune_diarization(
        self,
        *audio: File,
        reference: str,
        model: str | Plugin | None = None,
        uem: str | None = None,
        speech: str | None = None,
        device: str | None = None,
    ) -> Tuned:
        """Choose a model's clustering threshold and pause on development recordings.

        ``diarize`` uses them from then on, and runs leave those recordings out.
        """
        from evalstore.workflows.diarizing import tune

        return tune(
            self.db, audio, reference=reference, model=model, uem=uem, speech=speech, device=device
        )

    def meetings(
        self,
        *audio: File,
        reference: str,
        name: str | None = None,
        uem: str | None = None,
        labels: str | None = None,
        provisional: bool | None = None,
    ) -> IngestSummary:
        """Make a corpus of the stretches in which the reference has one speaker alone.

        ``labels`` is ``global`` where a label is one person in all recordings, else
        ``per-recording``. Labels that ``diarize`` made are always provisional.
        """
        from evalstore.etl.ingesting import ingest_meetings

        return ingest_meetings(
            self.db,
            audio,
            reference=reference,
            name=name,
            uem=uem,
            labels=labels,
            provisional=provisional,
        )
