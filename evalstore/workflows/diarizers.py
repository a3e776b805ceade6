"""What turns a recording into speaker turns: a model with clustering, or a pyannote pipeline."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from evalstore.analytics.diarization import tuning
from evalstore.analytics.diarization.clustering import Clusterer
from evalstore.analytics.diarization.smoothing import DEFAULT_PAUSE_S, assign, bridge, numbered
from evalstore.analytics.galleries.stored import galleries
from evalstore.embed import ledger
from evalstore.embed.diarization.activity import Detector
from evalstore.embed.diarization.windows import listen
from evalstore.embed.encoder import Plugin
from evalstore.embed.model import Model, load_all
from evalstore.embed.resolving import resolve
from evalstore.errors import EvalstoreError
from evalstore.etl.diarization.annotations import covering, describe
from evalstore.etl.diarization.speech import Speech
from evalstore.etl.diarization.turns import NO_TURNS, SECOND, Turns
from evalstore.etl.faults import printable
from evalstore.etl.probe import Recording, probe
from evalstore.progress import log
from evalstore.schema.database import Database
from evalstore.schema.rows import Row, fetch


@dataclass(frozen=True)
class Audio:
    file_id: str
    path: Path
    recording: Recording

    @classmethod
    def probed(cls, files: Mapping[str, Path]) -> list["Audio"]:
        return [cls(file_id, path, probe(path)) for file_id, path in files.items()]

    def row(self, tuned_on: Collection[str]) -> Row:
        """Its row of ``rttm_files``."""
        content = self.recording.recording
        return {
            "file_id": self.file_id,
            "path": printable(self.path),
            "audio_sha256": content,
            "tuned_on": content in tuned_on,
        }


@dataclass(frozen=True)
class Backend:
    """``run`` takes a recording and its count of speakers, if known."""

    name: str
    settings: Row
    run: Callable[[Audio, int | None], Turns]
    tuned_on: tuple[str, ...] = ()
    model: Model | None = None


class Listener:
    """A model, and what finds the speech for it: the detector, or a set of turns."""

    def __init__(
        self,
        db: Database,
        audio: list[Audio],
        model: str | Plugin | None,
        speech: str | None,
        device: str | None,
    ) -> None:
        self._regions: Callable[[Audio], Turns]
        if speech is None:
            detector = Detector()
            self._regions = lambda each: detector.regions(each.path, each.recording.duration_s)
            self.settings: Row = {"speech": detector.name}
        else:
            given, digest = annotated(db, "rttm", speech, audio)
            for each in audio:
                end_s, length = (
                    given[each.file_id].end.max(initial=0) / SECOND,
                    each.recording.duration_s,
                )
                # Labels often overrun by a rounding or a last window, but not by more.
                if end_s > length + 1:
                    raise EvalstoreError(
                        f"The RTTM set {speech!r} has speech until {end_s:g} s, and {each.path} "
                        f"ends at {length:g} s. Check that they are of the same recording."
                    )
            self._regions = lambda each: given[each.file_id]
            self.settings = {"speech": f"rttm {speech}", "speech_digest": digest}
        self.model, kind, self.tuned = load_model(db, model, device)
        self.settings |= {
            "model": self.model.name,
            "model_digest": self.model.fingerprint,
            "kind": kind,
        }

    def hear(self, audio: Audio) -> Speech:
        return listen(self.model, audio.path, audio.recording.duration_s, self._regions(audio))


def annotated(
    db: Database, kind: str, name: str, audio: list[Audio]
) -> tuple[dict[str, Turns], str]:
    """A set that must cover all of the audio, and its digest."""
    with db.read() as con:
        found = covering(con, kind, name, [each.file_id for each in audio])
        return found, describe(con, kind, name)["digest"]


def load_model(
    db: Database, request: str | Plugin | None, device: str | None
) -> tuple[Model, str, Row | None]:
    """The model, its kind, and its tuning. A tuning goes by the weights, whatever their name."""
    stored: list[Row] = []
    tunings: list[Row] = []
    enrolled: list[Row] = []
    if db.exists():
        with db.read() as con:
            stored, tunings = fetch(con, "from models"), tuning.tunings(con)
            enrolled = list(galleries(con).values())
    specs = {row["model"]: row["spec"] for row in (*tunings, *enrolled, *stored)}
    if request is None:
        if len(usable := [name for name, spec in specs.items() if spec]) != 1:
            raise EvalstoreError(
                f"Name a model with --model (the store has: {', '.join(usable) or 'none'}; "
                "`evalstore models` lists others), or a pyannote pipeline with --pipeline."
            )
        [request] = usable
    [model] = load_all(resolve([request], specs), device)
    kind = ledger.describe(model)["kind"]
    for row in (row for row in stored if row["model"] == model.name):
        if row["fingerprint"] != model.fingerprint:
            raise model.spec.error(
                "it is not the model that the store has under this name. Rename it (NAME=...)."
            )
        kind = row["kind"]
    return model, kind, next((t for t in tunings if t["fingerprint"] == model.fingerprint), None)


def clustering_backend(
    listener: Listener,
    *,
    method: str | None,
    threshold: float | None,
    pause: float | None,
    counted: bool,
    most: int,
    given_speech: bool,
) -> Backend:
    """What is not asked for comes from the model's tuning. No threshold is ever assumed."""
    model, tuned = listener.model, listener.tuned or {}
    uses_tuning = False
    if threshold is None and not counted and method != "spectral" and tuned:
        threshold, uses_tuning = tuned["threshold"], True
    if pause is None:
        pause = 0.0 if given_speech else tuned.get("pause_s", DEFAULT_PAUSE_S)
        uses_tuning |= not given_speech
    if threshold is None and not counted:
        remedy = f"`evalstore diarize DEV_AUDIO --model {model.name} --tune REFERENCE`"
        if method == "agglomerative":
            raise model.spec.error(
                f"it has no clustering threshold, and each model has its own scale. Run {remedy}, "
                "or give --threshold, --speakers or --clustering spectral."
            )
        if method is None:
            log.info("%s is not tuned, so clustering is spectral. To tune: %s.", model.name, remedy)
        method = "spectral"

    def run(audio: Audio, speakers: int | None) -> Turns:
        speech = listener.hear(audio)
        if not len(speech.regions):
            return NO_TURNS
        clusterer = Clusterer(speech)
        if method == "spectral":
            centres = clusterer.spectral(speakers, most)
        else:
            centres = clusterer.agglomerative(threshold, speakers, most)
        return numbered(bridge(assign(speech, centres), pause))

    chosen = {"clustering": method or "agglomerative", "threshold": threshold, "pause_s": pause}
    seen = tuple(tuned.get("development_audio", ())) if uses_tuning else ()
    return Backend(model.name, listener.settings | chosen, run, seen, model)


def pyannote_backend(source: str, device: str | None, most: int) -> Backend:
    from evalstore.embed.diarization.pyannote import Pipeline

    pipeline = Pipeline(source, device)

    def run(audio: Audio, speakers: int | None) -> Turns:
        return numbered(pipeline.diarize(audio.path, audio.recording.duration_s, speakers, most))

    return Backend("pyannote", dict(pipeline.settings), run)
