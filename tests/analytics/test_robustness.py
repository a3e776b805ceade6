"""Conditions from embed to the report."""

import shutil

import generated
import numpy as np
import pytest
import soundfile
import soxr
from embed_support import WINDOWS, embed, plugin, rows, vectors, with_corpus

from evalstore import Store
from evalstore.errors import EvalstoreError
from evalstore.etl.conditions import planning
from evalstore.etl.conditions.recipes import parse
from evalstore.schema.vectors import append

PROBES = 16


def ears(name, rate=16000):
    """A model whose vector is the audio that it heard."""
    return plugin(lambda windows: windows[:, :rate], name=name, rate=rate)


def twins(store, condition):
    sql = f"select clean_id, window_id from degraded_windows where condition = '{condition}'"
    return dict(rows(store, sql))


def add_outsider(folder):
    """Too little audio to fill the plan."""
    (folder / "outsider").mkdir()
    soundfile.write(folder / "outsider/0.wav", np.sin(np.arange(32000) * np.pi / 8) / 2, 16000)


def test_all_models_hear_the_same_degraded_probes_and_clean_enrolments(store):
    with_corpus(store)
    [first] = embed(store, ears("first"), condition="noise:10")
    embed(store, ears("later"), ears("narrow", 8000), condition=["noise:10.0"])
    heard, narrow = vectors(store, "first"), vectors(store, "narrow")

    assert first["embedded"] == WINDOWS + PROBES
    assert vectors(store, "later") == heard
    probes = rows(store, "select window_id from planned_windows where role = 'probe'")
    assert set(twins(store, "noise:10")) == {key for (key,) in probes}
    for clean, noisy in twins(store, "noise:10").items():
        added = np.subtract(heard[noisy], heard[clean])
        assert np.var(heard[clean]) / added.var() == pytest.approx(10, rel=1e-4)
        np.testing.assert_allclose(
            narrow[noisy], soxr.resample(heard[noisy], 16000, 8000), atol=1e-6
        )
    assert embed(store, ears("first"), condition="noise:10")[0]["embedded"] == 0

    embed(store, ears("first"), condition="telephone,enroll=yes")
    assert len(twins(store, "telephone,enroll=yes")) == WINDOWS
    store.drop("condition", "telephone,enroll=yes")
    assert vectors(store, "first") == heard


def test_another_store_gets_the_same_samples_from_a_renamed_corpus(store, tmp_path):
    other = Store(tmp_path / "other.duckdb")
    other.ingest(shutil.copytree(with_corpus(store), tmp_path / "renamed"))
    for each in (store, other):
        embed(each, plugin(), condition="reverb:0.3")
    assert sorted(vectors(store, "mine").values()) == sorted(vectors(other, "mine").values())


def test_clean_vectors_and_what_reads_them_are_untouched(store, tmp_path):
    other = Store(tmp_path / "other.duckdb")
    other.ingest(with_corpus(store))
    embed(store, plugin(), condition=["noise:0", "telephone"])
    embed(other, plugin())
    assert vectors(other, "mine").items() < vectors(store, "mine").items()
    for each in (store, other):
        each.audit()
    for table in ("windows", "planned_windows", "label_audit", "similar_speakers"):
        assert rows(store, f"from {table} order by all") == rows(
            other, f"from {table} order by all"
        )


def test_other_talkers_never_come_from_a_runs_speakers(store):
    folder = with_corpus(store)
    for text, message in [
        ("overlap:5", "the store has 0 with too little audio to enrol"),
        (f"overlap:5,from={folder / 's1'}", "speech of s1, who takes part"),
    ]:
        with pytest.raises(EvalstoreError, match=message):
            embed(store, plugin(), condition=text)
    assert rows(store, "select 1 from conditions union all select 1 from models") == []

    add_outsider(folder)
    store.ingest(folder)
    embed(store, ears("ears"), condition="overlap:5")
    assert rows(store, "select source_speaker from condition_sources") == [("outsider",)]
    heard = vectors(store, "ears")
    for clean, mixed in twins(store, "overlap:5").items():
        assert np.abs(np.fft.rfft(np.subtract(heard[mixed], heard[clean]))).argmax() == 1000
    with pytest.raises(EvalstoreError, match="speech of outsider, who takes part"):
        embed(store, ears("ears"), condition="overlap:5", enroll=1, probes=1)


def with_short_speakers(store, **seconds):
    """Six who fill the plan, and others with that many seconds each. Two windows enrol."""
    random = np.random.default_rng(0)
    for speaker, length in (dict.fromkeys("abcdef", 6) | seconds).items():
        (folder := store.path.parent / "voices" / speaker).mkdir(parents=True)
        soundfile.write(folder / "0.wav", random.normal(0, 0.02, 16000 * length), 16000)
    store.ingest(folder.parent)


@pytest.mark.parametrize(
    ("text", "talkers", "left_out_for"),
    [
        ("overlap:5", ["stranger"], None),
        ("overlap:5,enroll=yes", ["stranger"], "stranger"),
        ("babble:5,talkers=2", ["enrolled", "stranger"], "enrolled"),
    ],
)
def test_no_run_measures_a_talker_whose_voice_is_in_its_gallery(store, text, talkers, left_out_for):
    with_short_speakers(store, stranger=2, enrolled=4)
    embed(store, plugin(), condition=text)
    assert [
        who for (who,) in rows(store, "select source_speaker from condition_sources order by 1")
    ] == talkers
    for protocol in ("holdout", "leave-one-out"):
        store.evaluate_open_set(protocol=protocol, enroll=2)
    measured = rows(store, "select distinct run from robustness_results order by run")
    assert measured == [("holdout",), ("leave-one-out",)][: 1 if left_out_for else 2]
    [(notes,)] = rows(store, "select notes from runs where run = 'leave-one-out'")
    assert (f"mixes in speech of {left_out_for}," in " ".join(notes)) == bool(left_out_for)


def test_a_changed_or_silent_folder_is_refused(store, cli, tmp_path):
    with_corpus(store)
    add_outsider(tmp_path)
    text = f"noise:5,from={tmp_path / 'outsider'}"
    embed(store, plugin(), condition=text)
    soundfile.write(tmp_path / "outsider/1.wav", np.sin(np.arange(999)), 16000)
    with pytest.raises(EvalstoreError, match="their vectors must not mix"):
        embed(store, plugin(), condition=text)
    soundfile.write(tmp_path / "outsider/1.wav", np.zeros(999), 16000)
    assert "1.wav is silent" in cli("embed", "mfcc", "--condition", text, ok=False).stderr


def add_condition(store, text, changed):
    """Store the rows of each model's matrix as the vectors of the degraded twins."""
    with store.db.write() as con:
        planning.define(con, parse(text), [])
        planning.plan(con, text, ["generated"], [2])
    ids = twins(store, text)
    clean = generated.planned(store)["window_id"]
    kept = np.isin(clean, list(ids))
    with store.db.write() as con:
        for model, matrix in changed.items():
            append(con, model, np.array([ids[key] for key in clean[kept]]), matrix[kept])


def unit(matrix):
    return matrix / np.linalg.norm(matrix.astype(float), axis=1, keepdims=True)


def restated(store, windows, enrolled_with, probed_with, threshold=None):
    """Threshold, DIR and FAR of rule strict at a target of 5%, in plain NumPy."""
    dealt = store.sql("from run_speakers where run = 'run' and split = 0 order by speaker")
    enrolled, dev = dealt["enrolled"].to_numpy(), dealt["part"].to_numpy() == "dev"
    probe = windows["role"] == "probe"
    centroids = unit(unit(enrolled_with[~probe].astype(float)).reshape(len(dealt), 4, -1).sum(1))
    scores = np.where(enrolled, unit(probed_with[probe].astype(float)) @ centroids.T, -9)
    own = windows["number"][probe]
    if threshold is None:
        impostors = np.where(np.arange(len(dealt)) == own[:, None], -9, scores).max(1)[dev[own]]
        threshold = np.sort(impostors)[::-1][int(0.05 * (len(impostors) + 1)) - 1]
    accepted, test = scores.max(1) > threshold, ~dev[own]
    right = accepted & (scores.argmax(1) == own)
    return threshold, right[test & enrolled[own]].mean(), accepted[test & ~enrolled[own]].mean()


@pytest.fixture
def channel(store):
    """Two models, and a channel that pulls every vector the same way."""
    generated.add_corpus(store, 48)
    windows = generated.planned(store)
    clean = generated.voices(windows, 0.7).astype(np.float32)
    for model in ("a", "b"):
        generated.add_model(store, model, windows, clean)
    return windows, clean, clean + 1


def test_carried_and_chosen_again_rules_match_plain_numpy(store, channel):
    windows, clean, shifted = channel
    add_condition(store, "telephone", {"a": shifted, "b": clean})
    add_condition(store, "telephone,enroll=yes", {"a": shifted, "b": clean})
    store.evaluate_open_set("run", far=0.05, splits=3)

    carried, *_ = restated(store, windows, clean, clean)
    for condition, enrolments in (("telephone", clean), ("telephone,enroll=yes", shifted)):
        for choice, threshold in (("carried", carried), ("again", None)):
            [found] = rows(
                store,
                "select threshold, dir, far from robustness_results where model = 'a' and "
                f"rule = 'strict' and condition = '{condition}' and choice = '{choice}'",
            )
            assert found == pytest.approx(restated(store, windows, enrolments, shifted, threshold))
    figures = "rule, threshold, margin, dir, dir_low, far, far_high, top1, dir_mean, far_mean"
    assert rows(
        store, f"select distinct {figures} from robustness_results where model = 'b' order by all"
    ) == rows(
        store,
        f"select {figures} from open_set_summary where model = 'b' and n_enroll = 4 order by all",
    )
    report = store.report("run", format="markdown")
    assert report.count("so the clean threshold is not safe there") == 1
    assert "Under telephone,enroll=yes its FAR rises" in report
    assert "## 강건성" in store.report("run", format="markdown", language="ko")


def left_out_in_turn(windows, enrolled_with, probed_with, threshold=None):
    """The same under leave-one-out, where a probe is also a stranger's to all the others."""
    probe = windows["role"] == "probe"
    own = windows["number"][probe]
    centroids = unit(unit(enrolled_with[~probe]).reshape(own.max() + 1, 4, -1).sum(1))
    scores = unit(probed_with[probe]) @ centroids.T
    strangers = np.where(np.arange(len(centroids)) == own[:, None], -9, scores).max(1)
    if threshold is None:
        threshold = np.sort(strangers)[::-1][int(0.05 * (len(strangers) + 1)) - 1]
    right = (scores.max(1) > threshold) & (scores.argmax(1) == own)
    return threshold, right.mean(), (strangers > threshold).mean()


def test_carried_and_chosen_again_rules_of_leave_one_out_match_plain_numpy(store, channel):
    windows, clean, shifted = channel
    add_condition(store, "telephone", {"a": shifted, "b": clean})
    add_condition(store, "telephone,enroll=yes", {"a": shifted, "b": clean})
    store.evaluate_open_set("run", far=0.05)

    carried, *_ = left_out_in_turn(windows, clean, clean)
    for condition, enrolments in (("telephone", clean), ("telephone,enroll=yes", shifted)):
        for choice, threshold in (("carried", carried), ("again", None)):
            [found] = rows(
                store,
                "select threshold, dir, far from robustness_results where model = 'a' and "
                f"rule = 'strict' and condition = '{condition}' and choice = '{choice}'",
            )
            assert found == pytest.approx(left_out_in_turn(windows, enrolments, shifted, threshold))
    figures = (
        "select distinct rule, threshold, dir, far, top1 from {} "
        "where model = 'b' and n_enroll = 4 order by all"
    )
    assert rows(store, figures.format("robustness_results")) == rows(
        store, figures.format("open_set_summary")
    )


def test_a_condition_that_changes_nothing_repeats_a_plda_run(store, channel):
    _, clean, _ = channel
    add_condition(store, "telephone", {"a": clean})
    store.evaluate_open_set("run", models="a", backend="plda", known=12, unknown=6, splits=2)
    figures = "select distinct rule, threshold, dir, far from {} where n_enroll = 4 order by all"
    assert rows(store, figures.format("robustness_results")) == rows(
        store, figures.format("open_set_summary")
    )


def test_the_report_takes_a_condition_once_every_model_has_it(store, cli, channel):
    _, _, shifted = channel
    store.evaluate_open_set()
    assert "under each condition" not in store.report(format="json")
    add_condition(store, "noise:5", {"a": shifted})
    partial = cli("report", "--format=json")
    assert "under each condition" not in partial.stdout
    assert "Left out condition noise:5" in partial.stderr
    add_condition(store, "noise:5", {"b": shifted})
    assert "lowest DIR under noise:5" in store.report(format="json")


@pytest.mark.parametrize("protocol", ["leave-one-out", "holdout"])
def test_sessions_are_compared_where_a_corpus_has_both(store, protocol):
    generated.add_corpus(store, 24)
    windows = generated.planned(store)
    matrix = generated.voices(windows, 0.05)
    # Odd speakers keep two sessions, and sound like nobody in the second.
    lost = (windows["number"] % 2 == 1) & (windows["role"] == "probe")
    matrix[lost] = np.random.default_rng(0).normal(size=matrix[lost].shape)
    generated.add_model(store, "m", windows, matrix)
    store.sql("update windows set session = 'a' where speaker[2:]::integer % 2 = 0", write=True)
    store.evaluate_open_set("run", protocol=protocol)
    assert rows(
        store,
        "select probes_from, sum(hits) / sum(probes), max(speaker[2:]::integer % 2) "
        "from speaker_sessions where rule = 'strict' group by all order by all",
    ) == [("other session", 0, 1), ("same session", 1, 0)]
    assert "other session" in store.report("run", format="markdown")


@pytest.mark.parametrize(
    ("av", "is_late"), [("18.1.1", False), ("19.0.1", False), ("19.1.0", True), ("19.2.0", True)]
)
def test_late_mp3_twins_of_the_first_release_are_neither_used_nor_added_to(store, av, is_late):
    with_short_speakers(store)
    embed(store, plugin(), condition="mp3:32")
    assert embed(store, plugin(), condition="mp3:32")[0]["embedded"] == 0
    with store.db.write() as con:
        con.execute(f"update conditions set versions = 'av {av}, soundfile 0.14.0, soxr 1.1.0'")
    run = store.evaluate_open_set()
    assert bool(len(store.sql("from robustness_results"))) != is_late
    store.drop("run", run)
    if is_late:
        with pytest.raises(EvalstoreError, match=r"33 ms late.*evalstore drop condition mp3:32"):
            embed(store, plugin(), condition="mp3:32")
        store.drop("condition", "mp3:32")
    assert embed(store, plugin(), condition="mp3:32")[0]["embedded"] == 6 * 4 * is_late
