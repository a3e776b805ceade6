"""Each condition is measured on its output, by means that share no code with it."""

import os
import subprocess
import sys
from hashlib import sha256

import numpy as np
import pytest
import soundfile
from numpy.random import RandomState
from scipy.signal import correlate, lfilter, welch

from evalstore.errors import EvalstoreError
from evalstore.etl.conditions import signals, sources
from evalstore.etl.conditions.degrading import Degrader
from evalstore.etl.conditions.recipes import _MP3_KBPS, parse, parse_all

RATE = 16000
TIME = np.arange(2 * RATE) / RATE
NOISE = RandomState(0).normal(0, 0.05, len(TIME)).astype(np.float32)
VOICE = (lfilter([1], [1, -0.9], NOISE) * np.sin(3 * np.pi * TIME) ** 2).astype(np.float32)
# Each talker is a tone, so a spectrum shows who was mixed in.
PITCHES = [500 + 300 * i for i in range(8)]
TALKERS = [(np.sin(2 * np.pi * hz * TIME) / hz * 99).astype(np.float32) for hz in PITCHES]
EVERY = ["noise:5", "babble:5", "overlap:5", "reverb:0.4", "telephone", "opus:12", "mp3:32"]


def degrade(text, speech=VOICE, place="here"):
    recipe = parse(text)
    return Degrader(recipe, TALKERS if recipe.needs_speakers else ())(speech, place)


def decibels(signal, other):
    return 10 * np.log10(np.var(signal) / np.var(other))


@pytest.mark.parametrize("level", [-5, 0, 12.5, 30])
@pytest.mark.parametrize(
    "kind", ["noise:{}", "noise:{},color=pink", "babble:{}", "overlap:{}", "overlap:{},share=0.3"]
)
def test_the_measured_ratio_is_the_one_asked_for(kind, level):
    added = degrade(kind.format(level)) - VOICE
    assert decibels(VOICE, added) == pytest.approx(level, abs=0.01)


def test_a_loud_mixture_is_turned_down_and_not_clipped():
    loud = VOICE / np.abs(VOICE).max()
    noisy, reference = degrade("noise:0", loud), degrade("noise:0", loud / 100)
    assert np.abs(noisy).max() == 1
    np.testing.assert_allclose(noisy, reference / np.abs(reference).max(), atol=1e-6)


@pytest.mark.parametrize(("color", "slope"), [("white", 0), ("pink", -1)])
def test_generated_noise_has_its_colour(color, slope):
    hertz, density = welch(degrade(f"noise:0,color={color}") - VOICE, RATE)
    band = (hertz > 200) & (hertz < 7500)
    fitted = np.polyfit(np.log(hertz[band]), np.log(density[band]), 1)[0]
    assert fitted == pytest.approx(slope, abs=0.05)


@pytest.mark.parametrize(("text", "count"), [("babble:0", 6), ("overlap:0", 1)])
def test_talkers_are_distinct_and_equally_loud(text, count):
    levels = np.abs(np.fft.rfft(degrade(text) - VOICE))[[2 * hz for hz in PITCHES]]
    assert np.sort(levels / levels.max()) == pytest.approx(
        [0] * (8 - count) + [1] * count, abs=1e-3
    )


def test_an_overlap_covers_its_share_of_the_window():
    changed = np.flatnonzero(degrade("overlap:0,share=0.25") != VOICE)
    assert changed[-1] - changed[0] == pytest.approx(len(VOICE) / 4, abs=3)


def test_a_pause_in_a_sound_is_not_blown_up_in_its_place():
    sound = np.concatenate([np.zeros(20 * RATE), TALKERS[0][:RATE]])
    for seed in range(5):
        assert signals.excerpt(sound, RATE, RandomState(seed)).var() == pytest.approx(1)


@pytest.mark.parametrize("law", ["mu", "a"])
def test_the_telephone_passes_300_to_3400_hz(law):
    hertz, before = welch(NOISE, RATE, nperseg=1024)
    gain = 10 * np.log10(
        welch(degrade(f"telephone,law={law}", NOISE), RATE, nperseg=1024)[1] / before
    )
    assert np.abs(gain[(hertz >= 320) & (hertz <= 3380)]).max() < 0.5
    passed = hertz[gain > -3]
    assert (passed.min(), passed.max()) == pytest.approx((300, 3400), abs=50)
    assert gain[(hertz > 30) & (hertz < 150) | (hertz > 3600)].max() < -30
    assert gain[hertz > 4100].max() < -60


@pytest.mark.parametrize("law", ["mu", "a"])
@pytest.mark.parametrize("level", [0.05, 0.5])
def test_g711_gives_about_38_db_at_any_level(law, level):
    """Linear 8-bit coding would lose 20 dB between these levels, and none would give over 90."""
    tone = (level * np.sin(2 * np.pi * 1013 * TIME)).astype(np.float32)
    error = (degrade(f"telephone,law={law}", tone) - tone)[1000:-1000]
    assert 35 < decibels(tone, error) < 41


@pytest.mark.parametrize(("kind", "low", "high"), [("opus", 8, 32), ("mp3", 16, 64)])
def test_a_codec_keeps_to_its_bit_rate_and_loses_less_at_a_higher_one(kind, low, high):
    long = np.tile(VOICE, 5)
    for kbps in (low, high):
        size = sum(packet.size for packet in signals.encoded(long, kind, kbps)[1])
        assert size * 8 / 10e3 == pytest.approx(kbps, rel=0.25)
    poor, good = (decibels(VOICE, degrade(f"{kind}:{k}") - VOICE) for k in (low, high))
    assert 0 < poor < good - 3 < 40


@pytest.mark.parametrize(("rt60", "direct"), [(0.3, 0), (0.8, -6)])
def test_a_simulated_room_has_its_decay_time_and_direct_share(rt60, direct):
    click = np.zeros_like(VOICE)
    click[0] = 0.5
    response = degrade(f"reverb:{rt60},direct={direct}", click).astype(float)
    tail = np.cumsum(response[:0:-1] ** 2)[::-1]  # Schroeder's integral, read from -5 to -35 dB.
    start, stop = (np.argmax(tail < tail[0] * 10 ** (-db / 10)) for db in (5, 35))
    assert 2 * (stop - start) / RATE == pytest.approx(rt60, rel=0.07)
    assert 10 * np.log10(response[0] ** 2 / tail[0]) == pytest.approx(direct, abs=0.01)


def test_the_users_impulse_response_is_taken_from_its_first_channel_and_peak(tmp_path):
    response = np.zeros((900, 2))
    response[[300, 700], 0], response[50, 1] = [0.8, 0.4], 0.9
    soundfile.write(tmp_path / "hall.wav", response, RATE, "FLOAT")
    recipe = parse(f"reverb,from={tmp_path}")
    wet = sources.degrader(recipe, sources.of_folder(recipe))(VOICE, "here")
    expected = VOICE + 0.5 * np.pad(VOICE, (400, 0))[: len(VOICE)]
    np.testing.assert_allclose(wet, expected * VOICE.std() / expected.std(), atol=1e-5)


def test_the_users_noise_is_resampled_looped_and_chosen_by_content(tmp_path):
    results = []
    for folder, names in (("a", "xy"), ("b", "yx")):
        (tmp_path / folder).mkdir()
        for name, hz in zip(names, (1000, 2000), strict=True):
            hum = np.sin(2 * np.pi * hz * np.arange(22050) / 44100) / 2
            soundfile.write(tmp_path / folder / f"{name}.wav", hum, 44100)
        recipe = parse(f"noise:7,from={tmp_path / folder}")
        degrader = sources.degrader(recipe, sources.of_folder(recipe))
        results.append([degrader(VOICE, str(place)) - VOICE for place in range(8)])
    np.testing.assert_array_equal(*results)
    assert {np.abs(np.fft.rfft(added)).argmax() / 2 for added in results[0]} == {1000, 2000}
    assert decibels(VOICE, results[0][0]) == pytest.approx(7, abs=0.01)


@pytest.mark.parametrize("text", EVERY)
@pytest.mark.parametrize("count", [len(VOICE), 12345])
def test_length_and_timing_are_kept(text, count):
    degraded = degrade(text, VOICE[:count])
    assert (degraded.shape, degraded.dtype) == ((count,), np.float32)
    assert abs(correlate(degraded, VOICE[:count]).argmax() - (count - 1)) <= 1


@pytest.mark.parametrize(
    ("kind", "rates", "slack"), [("opus", range(6, 129), 2), ("mp3", _MP3_KBPS, 0)]
)
def test_a_codec_keeps_the_timing_at_every_bit_rate(kind, rates, slack):
    """Opus at its lowest rates shifts the phase a little."""
    speech = VOICE[:5000]
    for kbps in rates:
        lag = correlate(degrade(f"{kind}:{kbps}", speech), speech).argmax() - (len(speech) - 1)
        assert abs(lag) <= slack, kbps


@pytest.mark.parametrize("count", [160, 576, 4607, 4608, 4609])
@pytest.mark.parametrize("text", ["mp3:160", "opus:128"])
def test_a_codec_keeps_the_first_and_last_samples(text, count):
    tone = TALKERS[1][:count]
    error = degrade(text, tone) - tone
    assert min(decibels(tone[part], error[part]) for part in (np.s_[:80], np.s_[-80:])) > 10


@pytest.mark.parametrize("kind", ["mp3", "opus"])
def test_an_encoder_that_misstates_its_delay_is_refused(kind, monkeypatch):
    def misstated(*arguments, encoded=signals.encoded):
        encoder, packets = encoded(*arguments)
        packets[0].pts += 80
        return encoder, packets

    monkeypatch.setattr(signals, "encoded", misstated)
    signals._check_timing.cache_clear()
    with pytest.raises(EvalstoreError, match=f"condition {kind}:32 comes out 5.0 ms late"):
        degrade(f"{kind}:32")


def digest():
    return sha256(b"".join(degrade(text).tobytes() for text in EVERY)).hexdigest()


def test_the_same_seed_gives_the_same_samples_in_another_process():
    done = subprocess.run(
        [sys.executable, "-c", "import test_conditions; print(test_conditions.digest())"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "7"},
        capture_output=True,
        text=True,
    )
    assert done.stdout.strip() == digest(), done.stderr


@pytest.mark.parametrize("text", EVERY[:4])
def test_another_seed_or_window_gives_other_samples(text):
    assert not np.allclose(degrade(text), degrade(f"{text},seed=2"))
    assert not np.allclose(degrade(text), degrade(text, place="there"))


def test_spellings_share_a_name_that_shows_no_folders():
    same = ["noise:10", " Noise: 10.0dB", "noise:+10, color=white,seed=1337", "clean"]
    assert [recipe.name for recipe in parse_all(same)] == ["noise:10"]
    assert parse("noise:5,enroll=yes,from=/home/me/a,b").name == "noise:5,from=a,b,enroll=yes"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rain:3", "no such kind"),
        ("noise", "a ratio in dB"),
        ("noise:nan", "a ratio in dB"),
        ("noise:10,telephone", "a ratio in dB"),
        ("reverb:600", "seconds from 0.05 to 4"),
        ("reverb:0.5,from=rooms", "takes no level"),
        ("telephone,from=x", "no option 'from'"),
        ("mp3:33", "bit rates are"),
        ("noise:1,from=", "empty or set twice"),
        ("noise:1,name=clean", "as it is"),
    ],
)
def test_a_bad_condition_says_what_is_wrong(text, message):
    with pytest.raises(EvalstoreError, match=message):
        parse(text)
