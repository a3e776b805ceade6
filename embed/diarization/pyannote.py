"""pyannote.audio's pipelines as a second back end. They find speech, and overlap, themselves."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from evalstore.embed import downloads
from evalstore.embed.encoder import RATE
from evalstore.embed.hardware import check_device
from evalstore.errors import EvalstoreError, summary
from evalstore.etl.audio import content_hash, read_spans
from evalstore.etl.diarization.turns import SECOND, Turns
from evalstore.packages import Needs

_NEEDS = Needs(
    {"torch": "torch", "torchaudio": "torchaudio", "pyannote.audio": "pyannote-audio"}, "pyannote"
)
# A configuration can name any class, and some of pyannote's upload the audio to a service.
_LOCAL_CLASSES = (
    "pyannote.audio.pipelines.SpeakerDiarization",
    "pyannote.audio.pipelines.speaker_diarization.SpeakerDiarization",
)


class Pipeline:
    """``source`` is a hub id, a folder with ``config.yaml``, or that file."""

    def __init__(self, source: str, device: str | None = None) -> None:
        device = check_device(device)
        _NEEDS.require("--pipeline")
        os.environ["PYANNOTE_METRICS_ENABLED"] = "0"
        local = Path(source).expanduser()
        self.source = str(local.resolve()) if local.exists() else source
        with self._guarded("does not load", "Check its config.yaml and the models that it names."):
            import torch

            file, origin = _configuration(self.source)
            self._pipeline = downloads.retried(self.source, lambda: _load(file, origin))
            chosen = device or ("cuda" if torch.cuda.is_available() else "cpu")
            self._pipeline.to(torch.device(chosen))
        self.settings = {
            "pipeline": self.source,
            "config_digest": content_hash(file),
            "pyannote.audio": version("pyannote.audio"),
        }

    def diarize(self, path: Path, duration_s: float, speakers: int | None, most: int) -> Turns:
        import torch

        [samples] = read_spans(path, [(0, duration_s)], RATE)
        audio = {"waveform": torch.from_numpy(samples)[None], "sample_rate": RATE}
        with self._guarded(f"failed on {path}", "Check the audio and --device."):
            counts = {"num_speakers": speakers} if speakers else {"max_speakers": most}
            output = self._pipeline(audio, **counts)
        tracks = getattr(output, "speaker_diarization", output).itertracks(yield_label=True)
        found = Turns.of((str(label), span.start, span.end) for span, _, label in tracks)
        # It pads its last chunk, and may hear speech in the padding.
        end = found.end.clip(max=int(duration_s * SECOND))
        return Turns(found.start.clip(min=0), end, found.speaker, found.labels).merged(0)

    @contextmanager
    def _guarded(self, what: str, remedy: str) -> Iterator[None]:
        try:
            # It prints as it loads, and warns of decoders that samples in memory do not need.
            with (
                redirect_stdout(sys.stderr),
                warnings.catch_warnings(action="ignore"),
                _NEEDS.importing(f"The pipeline {self.source}"),
            ):
                yield
        except EvalstoreError:
            raise
        except Exception as error:  # A foreign file can trip a toolkit in any way.
            if cause := downloads.cause(error):
                raise EvalstoreError(
                    f"A model of the pipeline {self.source} cannot be fetched: {cause}. "
                    "To use a local copy, name its file in config.yaml."
                ) from error
            raise EvalstoreError(
                f"The pipeline {self.source} {what} ({summary(error)}). {remedy}"
            ) from error


def _configuration(source: str) -> tuple[Path, str]:
    """The file, and the folder or repository that ``$model`` stands for in it."""
    path = Path(source)
    if path.is_absolute():
        file = path / "config.yaml" if path.is_dir() else path
        return file, str(file.parent)
    from huggingface_hub import hf_hub_download

    try:
        found = downloads.retried(source, lambda: hf_hub_download(source, "config.yaml"))
    except Exception as error:  # The hub's errors vary by release.
        raise EvalstoreError(
            f"The pipeline {source} is no folder here, and cannot be fetched: "
            f"{downloads.cause(error) or summary(error)}. To use a local copy, name a folder with "
            "config.yaml."
        ) from error
    return Path(found), source


def _load(file: Path, origin: str) -> Any:
    import yaml

    config = yaml.safe_load(file.read_text("utf-8-sig"))
    if (name := config["pipeline"]["name"]) not in _LOCAL_CLASSES:
        raise EvalstoreError(
            f"{file} describes {name}. Name a pipeline of the class {_LOCAL_CLASSES[0]}, which "
            "keeps the audio on this machine."
        )
    from evalstore.embed.adapters.nemo import model_class

    # pyannote imports NeMo wherever that is installed, without the care that it needs.
    with suppress(ImportError):
        model_class()
    from pyannote.audio.core import pipeline, plda

    pipeline.expand_subfolders(config, origin)
    parameters = config["pipeline"].setdefault("params", {})
    for key in ("segmentation", "embedding"):
        if isinstance(part := parameters.get(key), str) and (file.parent / part).exists():
            parameters[key] = str(file.parent / part)
    # Left alone, a 3.1 configuration fetches another gated repository's PLDA and never uses it.
    if parameters.get("clustering", "VBxClustering") != "VBxClustering":
        parameters["plda"] = object.__new__(plda.PLDA)
    return pipeline.Pipeline.from_pretrained(config)
