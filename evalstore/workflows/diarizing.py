"""Finding who spoke when in audio files, and tuning a model for it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import pyarrow as pa

from evalstore.analytics.diarization import tuning
from evalstore.analytics.diarization.clustering import METHODS
from evalstore.analytics.galleries.choice import Choice
from evalstore.embed.encoder import Plugin
from evalstore.errors import EvalstoreError
from evalstore.etl.diarization import annotations
from evalstore.etl.diarization.files import audio_files
from evalstore.etl.diarization.formats import rttm_text
from evalstore.etl.files import AUDIO_SUFFIXES
from evalstore.etl.names import check_name
from evalstore.etl.outputs.files import protect_inputs, replacing
from evalstore.options import File, at_least, flag
from evalstore.progress import log
from evalstore.schema.database import Database
from evalstore.workflows import diarizers
from evalstore.workflows.diarizers import Audio, Backend, Listener, annotated
from evalstore.workflows.naming import Namer

_MOST_SPEAKERS = 20


@dataclass(frozen=True)
class Diarized:
    """The RTTM set that was stored, and this call's turns as a table and as RTTM text."""

    name: str
    turns: pa.Table
    rttm: str


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of ``diarize``."""

    model: str | Plugin | None
    pipeline: File | None
    name: str | None
    output: File | None
    speech: str | None
    speakers: int | None
    speakers_from: str | None
    max_speakers: int | None
    clustering: str | None
    threshold: float | None
    pause: float | None
    naming: Choice
    device: str | None

    def __post_init__(self) -> None:
        at_least(1, speakers=self.speakers, max_speakers=self.max_speakers)
        check_name(self.name)
        if fault := next(self._faults(), None):
            raise EvalstoreError(fault)

    @property
    def _names(self) -> bool:
        """Any of the options of naming asks for names."""
        return self.naming != Choice()

    def carry_out(self, db: Database, audio: Sequence[File]) -> Diarized:
        protect_inputs(db, self.output)
        recordings = Audio.probed(audio_files(audio))
        counts = {each.file_id: self.speakers for each in recordings}
        if self.speakers_from is not None:
            known, _ = annotated(db, "rttm", self.speakers_from, recordings)
            counts = {file_id: len(known[file_id].labels) or 1 for file_id in counts}
        backend = self._backend(db, recordings, counted=any(counts.values()))
        counting = ("speakers", "speakers_from", "max_speakers")
        settings = backend.settings | {key: getattr(self, key) for key in counting}
        if db.exists():
            # A name or a file that would be refused should be refused before the work.
            with db.read() as con:
                annotations.name_for_output(con, self.name, backend.name, settings)
        file = None if self.output is None else _rttm_file(self.output)
        with nullcontext() if file is None else replacing(file, db) as out:
            found = {each.file_id: backend.run(each, counts[each.file_id]) for each in recordings}
            text = rttm_text(found)
            if out is not None:
                out.write(text)
            files = [each.row(backend.tuned_on) for each in recordings]
            with db.write(create=True) as con:
                name = annotations.name_for_output(con, self.name, backend.name, settings)
                annotations.save_output(con, name, settings, found, files)
        for file_id, turns in found.items():
            if not len(turns):
                log.warning("No speech was found in %s.", file_id)
        return Diarized(name, annotations.turn_rows(found), text)

    def _backend(self, db: Database, recordings: list[Audio], *, counted: bool) -> Backend:
        most, model = self.max_speakers or _MOST_SPEAKERS, self.model
        namer = Namer(db, self.naming) if self._names else None
        if self.pipeline is not None:
            backend = diarizers.pyannote_backend(os.fspath(self.pipeline), self.device, most)
        else:
            if namer and model is None:
                model = namer.gallery["model"]
            backend = diarizers.clustering_backend(
                Listener(db, recordings, model, self.speech, self.device),
                method=self.clustering,
                threshold=self.threshold,
                pause=self.pause,
                counted=counted,
                most=most,
                given_speech=self.speech is not None,
            )
        return namer.after(backend, model, self.device) if namer else backend

    def _faults(self) -> Iterator[str]:
        """Values out of range, and options that another would silently override."""
        given = {key: value for key, value in vars(self).items() if value is not None}
        ranges = {"threshold": (-1, 1, "a cosine"), "pause": (0, 60, "seconds")}
        for key in given.keys() & ranges.keys():
            low, high, what = ranges[key]
            if not isinstance(value := given[key], Real) or not low <= float(value) <= high:
                yield f"{flag(key)} {value} is out of range. Give {what} from {low} to {high}."
        if given.get("clustering", METHODS[0]) not in METHODS:
            yield f"There is no clustering {given['clustering']!r}. Use {' or '.join(METHODS)}."
        if given.get("clustering") == "spectral" and "threshold" in given:
            yield "Spectral clustering takes no --threshold. Leave one of them out."
        clashes = {
            "pipeline": (
                "speech",
                "clustering",
                "threshold",
                "pause",
                *(["model"] * (not self._names)),
            ),
            "speakers": ("speakers_from", "max_speakers", "threshold"),
            "speakers_from": ("max_speakers", "threshold"),
        }
        for key, others in clashes.items():
            for other in (other for other in others if key in given and other in given):
                yield f"{flag(other)} does not apply with {flag(key)}. Leave one of them out."


def tune(
    db: Database,
    audio: Sequence[File],
    *,
    reference: str,
    model: str | Plugin | None,
    uem: str | None,
    speech: str | None,
    device: str | None,
) -> tuning.Tuned:
    recordings = Audio.probed(audio_files(audio))
    truth, _ = annotated(db, "rttm", reference, recordings)
    regions = {} if uem is None else annotated(db, "uem", uem, recordings)[0]
    listener = Listener(db, recordings, model, speech, device)
    heard = {each.file_id: listener.hear(each) for each in recordings}
    tuned = tuning.tune(heard, truth, regions, _MOST_SPEAKERS, detected=speech is None)
    loaded = listener.model
    row = tuned._asdict() | {
        "model": loaded.name,
        "fingerprint": loaded.fingerprint,
        "spec": None if loaded.spec.plugin else str(loaded.pinned),
        "reference": reference,
        "development_audio": [each.recording.recording for each in recordings],
    }
    with db.write() as con:
        tuning.save(con, row)
    return tuned


def _rttm_file(output: File) -> Path:
    """`diarize -o *.wav` would take the first recording for the output."""
    path = Path(output).expanduser()
    if path.suffix.lower() in (*AUDIO_SUFFIXES, ".gz") or path.is_dir():
        raise EvalstoreError(f"-o {path} is no place for RTTM text. Name a file such as out.rttm.")
    return path
