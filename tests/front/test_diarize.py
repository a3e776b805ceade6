"""diarize on recordings whose speakers are tones, so that the right answer is certain."""

import shutil

import numpy as np
import pytest
import soundfile

from evalstore import Store
from evalstore.analytics.diarization import clustering
from evalstore.analytics.diarization.smoothing import assign, bridge
from evalstore.embed import Plugin
from evalstore.embed.diarization import activity
from evalstore.errors import EvalstoreError
from evalstore.etl.diarization.speech import Speech, sliding_windows
from evalstore.etl.diarization.turns import SECOND, Turns

PITCH = {"low": 300, "mid": 1100, "high": 2300}
TALK = [
    *(("low", 1, 7), ("mid", 7, 12.4), ("high", 13, 19), ("low", 19, 24.2), ("mid", 25, 25.3)),
    *(("high", 26, 32), ("mid", 32, 39), ("low", 39, 45), ("high", 45, 51), ("mid", 51, 57)),
]


def bands(windows):
    power = np.abs(np.fft.rfft(windows)) ** 2
    return np.stack([part.sum(axis=1) for part in np.array_split(power, 16, axis=1)], axis=1)


TONES = Plugin(name="tones", embed=bands, version="1")


def record(store, file_id, turns=TALK, rate=16000, folder="audio"):
    """Write the audio, and add its turns to the RTTM set ref."""
    time = np.arange(58 * rate) / rate
    samples = np.random.default_rng(list(file_id.encode())).normal(0, 0.05, len(time))
    for who, start, end in turns:
        samples += 0.3 * np.sin(2 * np.pi * PITCH[who] * time) * ((time >= start) & (time < end))
    path = store.path.parent / folder / f"{file_id}.wav"
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, samples, rate)
    labels = store.path.with_name("ref.rttm")
    with labels.open("a") as file:
        for who, start, end in turns:
            file.write(f"SPEAKER {file_id} 1 {start} {end - start:.3f} <NA> <NA> {who} <NA> <NA>\n")
    store.ingest(labels, as_="rttm", name="ref")
    return path


@pytest.fixture(scope="module")
def monologue(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("monologue") / "one.duckdb")
    return store, record(store, "m", TALK[:1])


def scored(store, system, **options):
    run = store.evaluate_diarization(reference="ref", system=system, **options)
    return store.sql(f"from diarization_results where run = '{run}'").to_pylist()[0]


@pytest.mark.parametrize(
    ("rate", "options"),
    [
        (16000, {}),
        (44100, {"threshold": 0.5}),
        (8000, {"speakers_from": "ref"}),
        (16000, {"clustering": "spectral", "speakers": 3}),
    ],
)
def test_boundaries_are_found_within_a_tenth_of_a_second(store, rate, options):
    result = store.diarize(record(store, "m", rate=rate), model=TONES, speech="ref", **options)
    assert result.turns["speaker"].unique().to_pylist() == ["speaker1", "speaker2", "speaker3"]
    assert scored(store, result.name, collar=0.1)["der"] == 0
    exact = scored(store, result.name)
    assert (exact["miss"], exact["false_alarm"]) == (0, 0)


def test_the_count_of_speakers_is_obeyed(store):
    audio = record(store, "m")
    for options, count in [({"speakers": 1}, 1), ({"max_speakers": 2, "threshold": 0.5}, 2)]:
        result = store.diarize(audio, model=TONES, speech="ref", **options)
        assert len(result.turns["speaker"].unique()) == count
    assert result.name == "tones-2"
    finest = store.diarize(audio, model=TONES, speech="ref", threshold=1, max_speakers=2)
    assert len(finest.turns["speaker"].unique()) == 2


@pytest.mark.parametrize("threshold", [0.5, 0.9, 0.99, 1])
@pytest.mark.parametrize("most", [2, 3])
def test_a_threshold_that_is_too_high_finds_the_most_speakers_allowed(threshold, most):
    rng, speakers = np.random.default_rng(0), np.resize([0, 0, 0, 1, 2], 30)
    regions = Turns.of(("", 10 * at, 10 * at + 6) for at in range(30))
    windows = sliding_windows(regions)
    voices = rng.normal(size=(3, 8))[speakers[windows.start // (10 * SECOND)]]
    speech = Speech(regions, windows, voices + rng.normal(0, 0.2, voices.shape))
    centres = clustering.Clusterer(speech).agglomerative(threshold, None, most)
    found = [label for label, _, _ in assign(speech, centres)]
    # Nobody is split, though two may be joined.
    assert (len(set(found)), len(set(zip(found, speakers, strict=True)))) == (most, 3)


def test_the_printed_rttm_is_what_was_stored(store, cli, tmp_path):
    audio = record(store, "m")
    words = ["diarize", audio, "--model", "ltas", "--speech", "ref", "--speakers", "3"]
    printed = cli(*words).stdout
    assert cli(*words, "-o", tmp_path / "out.rttm").stdout == ""
    assert (tmp_path / "out.rttm").read_text() == printed
    store.ingest(tmp_path / "out.rttm", as_="rttm", name="again")
    digests = store.sql("select digest from rttms where rttm in ('ltas', 'again')")["digest"]
    assert (len(digests), len(digests.unique())) == (2, 1)


def test_a_set_grows_but_never_mixes_recipes_or_replaces_a_reference(store):
    first, second = record(store, "m1"), record(store, "m2")
    options = {"model": TONES, "speech": "ref", "speakers": 3}
    namesake = record(store, "m1", TALK[:1], folder="elsewhere")
    for audio in (first, second, first):
        assert store.diarize(audio, **options).name == "tones"
    before = store.sql("from turns order by all")
    assert scored(store, "tones", collar=0.1)["der"] == 0
    for audio, change, cause in [
        (first, {"name": "ref"}, "was not made with these settings"),
        (first, {"name": "tones", "speakers": 2}, "was not made with these settings"),
        (namesake, {}, "is another"),
    ]:
        with pytest.raises(EvalstoreError, match=cause):
            store.diarize(audio, **options | change)
    assert store.sql("from turns order by all") == before


def test_a_tuned_threshold_is_used_and_its_recordings_are_not_scored(store):
    dev, test = record(store, "dev"), record(store, "test")
    options = {"model": TONES, "speech": "ref"}
    with pytest.raises(EvalstoreError, match="no clustering threshold"):
        store.diarize(test, clustering="agglomerative", **options)
    tuned = store.tune_diarization(dev, reference="ref", **options)
    assert tuned.development_der < 0.01

    name = store.diarize(dev, test, **options).name
    used = store.sql("select settings.threshold::double as t from rttms where source is null")
    assert used.to_pylist() == [{"t": tuned.threshold}]
    row = scored(store, name, collar=0.1)
    assert (row["recordings"], row["der"]) == (1, 0)
    assert "as one was tuned on them: 1 recording (dev)" in " ".join(
        store.report(row["run"]).split()
    )

    store.diarize(dev, name="seen", **options)
    (regions := dev.with_suffix(".uem")).write_text("dev 1 0 58")
    store.ingest(regions, as_="uem")
    with pytest.raises(EvalstoreError, match="seen was tuned on these recordings"):
        store.gate("seen", against="ref", reference="ref", uem="dev", margin="5%")

    other = Plugin(name="tones", embed=bands, version="2")
    with pytest.raises(EvalstoreError, match="no clustering threshold"):
        store.diarize(test, model=other, speech="ref", clustering="agglomerative")


def test_speech_that_a_model_fails_on_goes_by_its_neighbours(store, caplog):
    def fussy(windows):
        return bands(windows) * (1 if windows.shape[1] > 8000 else np.nan)

    model = Plugin(name="fussy", embed=fussy, version="1")
    result = store.diarize(record(store, "m"), model=model, speech="ref", speakers=3)
    row = scored(store, result.name, collar=0.1)
    assert row["miss"] == 0
    assert 0 < row["confusion"] < 0.01


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "Name a model with --model"),
        ("--model mfcc --speakers 0", "--speakers 0 will not do"),
        ("--model mfcc --threshold 70", "Give a cosine"),
        ("--model mfcc --pause nan", "out of range"),
        ("--model mfcc --clustering kmeans", "no clustering 'kmeans'"),
        ("--model mfcc --clustering spectral --threshold 0.5", "takes no --threshold"),
        ("--model mfcc --speakers 2 --threshold 0.5", "--threshold does not apply with --speakers"),
        ("--model mfcc --gallery staff", "Nobody is enrolled"),
        ("--run holdout", "no run named 'holdout'"),
        ("--pipeline folder", "--speech does not apply with --pipeline"),
        ("--model mfcc --tune ref --speakers 2", "--speakers does not apply with --tune"),
        ("--model mfcc --tune ref", "No recording has two speakers"),
        ("--model mfcc -o {audio}", "no place for RTTM"),
        ("--model mfcc -o {audio}/out.rttm", "cannot be written"),
        ("--model mfcc {audio}.gone", "does not exist"),
    ],
)
def test_a_bad_request_stores_nothing(store, cli, monologue, words, cause):
    audio = shutil.copy(monologue[1], store.path.parent)
    shutil.copy(monologue[0].path, store.path)
    words = [word.format(audio=audio) for word in words.split()]
    assert cause in cli("diarize", audio, "--speech", "ref", *words, ok=False).stderr
    assert store.sql("select rttm from rttms").to_pylist() == [{"rttm": "ref"}]
    assert soundfile.info(audio).duration == 58


def test_given_speech_must_lie_within_the_audio(store):
    audio = record(store, "m", [("low", 50, 70)])
    with pytest.raises(EvalstoreError, match=r"speech until 70 s, and .* ends at 58 s"):
        store.diarize(audio, model=TONES, speech="ref")


def test_a_missing_detector_gives_the_install_command(store, monkeypatch):
    monkeypatch.setattr(activity, "find_spec", lambda name: None)
    with pytest.raises(EvalstoreError, match="pip install --upgrade --no-deps silero-vad"):
        store.diarize(record(store, "m"), model="mfcc")


def test_speech_starts_and_ends_at_two_levels():
    # Frames of 32 ms: doubt, speech that fades and cracks, silence, a blip, speech to the end.
    levels = [0.4, 0.9, 0.4, 0.1, 0.9, 0.1, 0.9, 0.1, 0.6]
    frames = np.repeat(levels, [10, 10, 10, 2, 18, 20, 3, 27, 25])
    found = activity.speech_regions(frames, 4 * SECOND)
    assert [span[1:] for span in found] == [(0.22, 1.7), (3.1, 4.0)]


def test_only_one_speakers_own_pauses_are_bridged():
    turns = [("a", 0, 1), ("a", 1.5, 2), ("b", 2.1, 2.3), ("a", 2.4, 3), ("a", 4.5, 5)]
    assert list(bridge(Turns.of(turns), 1)) == [("a", 0, 2), *turns[2:]]


@pytest.mark.parametrize("method", clustering.METHODS)
@pytest.mark.parametrize("count", [1, 2, 7])
def test_a_long_recording_is_clustered_from_a_sample(method, count, monkeypatch):
    monkeypatch.setattr(clustering, "_MOST_LINKED", 300)
    monkeypatch.setattr(clustering, "_MOST_SPECTRAL", 300)
    rng = np.random.default_rng(count)
    speakers = rng.integers(count, size=200)
    regions = Turns.of(("", 10 * at, 10 * at + 6) for at in range(200))
    windows = sliding_windows(regions)
    voices = rng.normal(size=(count, 64))[speakers[windows.start // (10 * SECOND)]]
    speech = Speech(regions, windows, voices + rng.normal(0, 0.7, voices.shape))
    clusterer = clustering.Clusterer(speech)
    spectral = method == "spectral"
    centres = clusterer.spectral(None, 20) if spectral else clusterer.agglomerative(0.4, None, 20)
    found = [label for label, _, _ in assign(speech, centres)]
    assert len(set(found)) == len(set(zip(found, speakers, strict=True))) == count
