"""Small corpora, and what follows when their audio, labels or lengths change."""

import shutil

import numpy as np
import pytest
import soundfile

from evalstore import Store


def write_speakers(folder, clips, seconds=2, rates=(16000,)):
    """``clips`` holds each speaker's count of files."""
    rng = np.random.default_rng(0)
    for number, count in enumerate(clips):
        colour, rate = rng.normal(size=12), rates[number % len(rates)]
        (folder / f"s{number}").mkdir(parents=True)
        for clip in range(count):
            noise = np.convolve(rng.normal(size=seconds * rate), colour, "same")
            soundfile.write(folder / f"s{number}" / f"{clip}.wav", 0.02 * noise, rate)
    return folder


def embedded(store, folder, **options):
    store.ingest(folder)
    store.embed("ltas", costs="never", **options)
    return store


def column(store, sql):
    return store.sql(sql).column(0).to_pylist()


def test_counts_shrink_until_six_speakers_fit(store, tmp_path):
    embedded(store, write_speakers(tmp_path / "corpus", [4, 6, 7, 8, 8, 8]))
    text = " ".join(store.report().split())
    assert "ltas is only a baseline" in text
    counts = "select count(*) from run_windows group by role, speaker order by role, speaker"
    assert column(store, counts) == [2] * 6 + [2, 4, 5, 6, 6, 6]
    text = " ".join(store.report(store.evaluate_open_set(protocol="holdout"), full=True).split())
    assert "were cut to 2 and 2" in text


def test_probes_that_are_cut_only_for_splits_are_not_said_to_be_cut(store, tmp_path):
    embedded(store, write_speakers(tmp_path / "corpus", [7] * 6))
    assert "were cut" not in " ".join(store.report(full=True).split())
    text = " ".join(store.report(store.evaluate_open_set(protocol="holdout"), full=True).split())
    assert "were cut to 4 and 3" in text


def test_whole_segments_do_not_cut_the_default_run_down(store, tmp_path):
    embedded(store, write_speakers(tmp_path / "corpus", [4] * 6, seconds=8), seconds=2)
    store.embed("ltas", seconds="whole", costs="never")
    store.evaluate_open_set()
    assert column(store, "select count(*) from run_windows") == [6 * 14]
    text = " ".join(store.report(store.evaluate_open_set(seconds="whole")).split())
    assert "probes (clips to identify) of whole segments" in text


def test_results_are_sliced_by_source_rate(store, tmp_path):
    embedded(store, write_speakers(tmp_path / "corpus", [3] * 18, rates=(8000, 44100)))
    store.evaluate_open_set()
    values = "select distinct value from slice_results where slice = 'sample_rate' order by value"
    assert column(store, values) == ["44100", "8000"]


def test_dropping_a_relabelled_speaker_takes_the_runs_of_their_old_name(store, tmp_path):
    folder = write_speakers(tmp_path / "corpus", [3] * 7)
    embedded(store, folder).evaluate_open_set("old")
    (folder / "s0").rename(folder / "renamed")
    store.ingest(folder)
    assert store.drop("speaker", "renamed", with_runs=True) == ["old"]
    store.check()


@pytest.mark.parametrize("options", [{}, {"run": "new"}])
def test_a_speaker_who_left_the_corpus_is_in_no_copy(store, tmp_path, options):
    folder = write_speakers(tmp_path / "corpus", [3] * 7)
    (folder / "s0").rename(folder / "departed")
    embedded(store, folder)
    vector = column(
        store,
        "select vector from embeddings join windows using (window_id) where speaker = 'departed'",
    )[0]
    shutil.rmtree(folder / "departed")
    store.ingest(folder)
    store.evaluate_open_set("new")

    copy = Store(store.export(tmp_path / "copy.duckdb", **options))
    assert b"departed" not in copy.path.read_bytes()
    assert len(column(copy, "select vector from embeddings")) == 6 * 3
    assert vector not in column(copy, "select vector from embeddings")
    assert column(copy, "from current_runs") == ["new"]
