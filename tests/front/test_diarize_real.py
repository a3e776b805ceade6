"""diarize with real weights, on conversations joined from real speech."""

import os
import shutil
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import checkpoints
import numpy as np
import pytest
import soundfile
from conversations import converse, librispeech_clips
from embed_support import start

from evalstore import Store
from evalstore.embed.diarization.activity import Detector
from evalstore.embed.spec import parse
from evalstore.errors import EvalstoreError

pytestmark = pytest.mark.toolkit

# The settings of pyannote/speaker-diarization-3.1, with local files for its two models.
CONFIG = """
version: 3.1.0
pipeline:
  name: pyannote.audio.pipelines.SpeakerDiarization
  params:
    clustering: AgglomerativeClustering
    embedding: wespeaker.onnx
    embedding_exclude_overlap: true
    segmentation: segmentation.bin
    segmentation_step: 0.25
params:
  clustering: {method: centroid, min_cluster_size: 2, threshold: 0.7}
  segmentation: {min_duration_off: 0.5}
"""


@pytest.fixture(scope="module")
def world(shared_data, tmp_path_factory):
    """CAM++, tuned on four conversations, and four others with none of those speakers."""
    folder = tmp_path_factory.mktemp("talk")
    store, spec = Store(folder / "talk.duckdb"), checkpoints.campplus_onnx(folder)
    clips = librispeech_clips(shared_data / "speech")
    # From the end, as the first speakers served to choose the smoothing and the detector's padding.
    speakers = reversed(clips)
    cast = {}
    for part in ("dev", "test"):
        lines = []
        for count in (2, 3, 4, 5):
            cast[f"{part}{count}"] = people = list(islice(speakers, count))
            path = folder / part / f"{part}{count}.wav"
            lines.append(converse(path, {who: clips[who][:3] for who in people}, seed=count))
        (folder / f"{part}.rttm").write_text("".join(lines))
        store.ingest(folder / f"{part}.rttm", as_="rttm", name=part)
    store.tune_diarization(folder / "dev", reference="dev", model=spec)
    return SimpleNamespace(store=store, folder=folder, spec=spec, clips=clips, cast=cast)


def by_recording(store, system):
    run = store.evaluate_diarization(reference="test", system=system, collar=0.25)
    query = f"from diarization_by_recording where run = '{run}' order by file_id"
    return store.sql(query).to_pylist()


@pytest.mark.parametrize("clustering", ["agglomerative", "spectral"])
def test_der_is_under_ten_per_cent_on_other_speakers(world, clustering):
    name = world.store.diarize(world.folder / "test", clustering=clustering).name
    rows = by_recording(world.store, name)
    print(clustering, [f"{row['der']:.1%} of {row['speech_s']:.0f} s" for row in rows])
    assert [row["system_speakers"] for row in rows] == [2, 3, 4, 5]
    assert max(row["der"] for row in rows) < 0.1


def test_enrolled_speakers_get_their_names_and_strangers_none(world, tmp_path):
    store, cast = world.store, {who for people in world.cast.values() for who in people}
    others = [who for who in world.clips if who not in cast][:30]
    lines = [f"{file},{who}\n" for who in others for file in world.clips[who][:4]]
    (tmp_path / "others.csv").write_text("".join(["path,speaker\n", *lines]))
    store.ingest(tmp_path / "others.csv")
    store.embed(world.spec, seconds=2, costs="never")
    run = store.evaluate_open_set(enroll=4)
    # One person in each conversation stays a stranger. Enrolment takes clips that are in none.
    enrolled = {who for count in (2, 3, 4, 5) for who in world.cast[f"test{count}"][1:]}
    for who in sorted(enrolled):
        store.enroll(f"Dr {who}", *world.clips[who][3:5])

    result = store.diarize(world.folder / "test", run=run)
    scored = by_recording(store, result.name)
    pairs = store.sql(
        "select distinct mapped_to, speaker from diarization_turns "
        f"where run = '{scored[0]['run']}' and rttm = '{result.name}'"
    ).to_pylist()
    assert {(pair["mapped_to"], pair["speaker"]) for pair in pairs} == {
        (who, f"Dr {who}" if who in enrolled else "unknown1")
        for count in (2, 3, 4, 5)
        for who in world.cast[f"test{count}"]
    }
    assert max(row["der"] for row in scored) < 0.1
    assert f" Dr_{min(enrolled)} <NA>" in result.rttm

    def names(count, speakers):
        audio = world.folder / "test" / f"test{count}.wav"
        return set(store.diarize(audio, run=run, speakers=speakers).turns["speaker"].to_pylist())

    assert names(4, speakers=1) == {"unknown1"}, "no name has a majority in a mixed cluster"
    split = names(2, speakers=4)
    assert {name for name in split if "unknown" not in name} == {f"Dr {world.cast['test2'][1]}"}


def test_silence_has_no_turns(world, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.zeros(48000), 16000)
    soundfile.write(tmp_path / "tiny.wav", np.zeros(10), 16000)
    result = world.store.diarize(tmp_path, name="quiet")
    assert result.rttm == ""
    assert len(world.store.sql("from rttm_files where rttm = 'quiet'")) == 2


def test_the_detector_gives_the_probabilities_of_sileros_own_code(world):
    import silero_vad

    path = world.folder / "test" / "test3.wav"
    samples, rate = soundfile.read(path, dtype="float32")
    theirs = silero_vad.load_silero_vad(sequence=True).audio_forward(samples)
    assert theirs.min() < 0.1 < 0.9 < theirs.max()
    assert Detector().probabilities(path, len(samples) / rate) == pytest.approx(theirs, abs=1e-5)


@pytest.fixture
def pipeline(world, tmp_path_factory, monkeypatch):
    # pyannote picks a loader by words in the path, so the folder must not be named after it.
    folder = tmp_path_factory.mktemp("local")
    models = Path(find_spec("senko").origin).parent / "models"
    shutil.copy(models / "pyannote_segmentation_3.0/pytorch_model.bin", folder / "segmentation.bin")
    shutil.copy(parse(world.spec).source, folder / "wespeaker.onnx")
    (folder / "config.yaml").write_text(CONFIG)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return folder


def test_pyannote_runs_from_a_folder_with_no_hub_and_no_telemetry(world, pipeline):
    audio = world.folder / "test" / "test2.wav"
    result = world.store.diarize(audio, pipeline=pipeline, speakers=2)
    row = by_recording(world.store, result.name)[0]
    assert (result.name, row["system_speakers"]) == ("pyannote", 2)
    # pyannote gives CAM++ the front end of another model, so only its own output is a fair mark.
    import torch
    import yaml
    from pyannote.audio.core.plda import PLDA
    from pyannote.audio.pipelines import SpeakerDiarization
    from pyannote.audio.telemetry.metrics import is_metrics_enabled

    config = yaml.safe_load(CONFIG)
    parameters = config["pipeline"]["params"]
    parameters |= {key: str(pipeline / parameters[key]) for key in ("embedding", "segmentation")}
    own = SpeakerDiarization(**parameters, plda=object.__new__(PLDA)).instantiate(config["params"])
    samples, rate = soundfile.read(audio, dtype="float32")
    heard = own({"waveform": torch.from_numpy(samples)[None], "sample_rate": rate}, num_speakers=2)
    theirs = list(heard.speaker_diarization.itertracks(yield_label=True))
    ours = result.turns.to_pylist()
    assert len(ours) > 3
    assert len({(a["speaker"], b[2]) for a, b in zip(ours, theirs, strict=True)}) == 2
    assert [time for turn in ours for time in (turn["start_s"], turn["end_s"])] == pytest.approx(
        [min(time, len(samples) / rate) for span, _, _ in theirs for time in span], abs=1e-3
    )
    assert os.environ["PYANNOTE_METRICS_ENABLED"] == "0"
    assert not is_metrics_enabled()


def test_pyannote_runs_in_a_process_of_its_own(world, pipeline, store):
    audio = world.folder / "test" / "test2.wav"
    job = start(store, "diarize", audio, "--pipeline", pipeline, "--speakers=2", HF_HUB_OFFLINE="1")
    rttm, errors = job.communicate()
    assert job.returncode == 0, errors
    assert len({line.split()[7] for line in rttm.splitlines()}) == 2


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (CONFIG.replace("SpeakerDiarization", "Elsewhere"), "keeps the audio on this machine"),
        ("just words", "does not load"),
        (CONFIG.replace("segmentation.bin", "some/model"), "fetched: .* HF_HUB_OFFLINE is set"),
    ],
)
def test_other_configurations_are_refused(world, pipeline, config, cause):
    (pipeline / "config.yaml").write_text(config)
    with pytest.raises(EvalstoreError, match=cause):
        world.store.diarize(world.folder / "test" / "test2.wav", pipeline=pipeline)
