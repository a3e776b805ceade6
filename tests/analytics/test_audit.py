"""The label, duplicate and training-overlap audits."""

import itertools

import generated
import numpy as np
import pytest
import soundfile


def write_clips(folder, labels, seconds=1.5):
    """Noise of one colour per letter of the label's voice; ``labels`` holds (speaker, voice)."""
    rng = np.random.default_rng(0)
    for number, (speaker, voice) in enumerate(labels):
        noise = np.convolve(rng.normal(size=int(16000 * seconds)), np.ones(voice) / voice, "same")
        (folder / speaker).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / speaker / f"{number}.wav", 0.1 * noise, 16000)
    return folder


def test_six_clips_give_the_gap_over_fifteen_pairs(store, cli, tmp_path):
    labels = [("a", 1), ("a", 9), ("a", 40), ("b", 2), ("c", 10), ("d", 30)]
    store.ingest(write_clips(tmp_path / "clips", labels))
    text = " ".join(cli("audit", "ltas").stdout.split())

    clips = store.sql(
        "select speaker, vector from embeddings join windows using (window_id)"
    ).to_pylist()
    pairs = {True: [], False: []}
    for one, other in itertools.combinations(clips, 2):
        a, b = np.array(one["vector"]), np.array(other["vector"])
        pairs[one["speaker"] == other["speaker"]].append(a @ b / np.sqrt((a @ a) * (b @ b)))
    [row] = store.sql("from label_audit").to_pylist()
    assert (row["same_pairs"], row["different_pairs"]) == (3, 12)
    assert row["gap"] == pytest.approx(np.mean(pairs[True]) - np.mean(pairs[False]))
    assert row["gap"] < 0
    assert "Listen to these labels" in text
    assert "one speaker's" in text


def test_one_person_under_two_labels_and_a_copied_clip_are_found(store):
    generated.add_corpus(store, 40)
    windows = generated.planned(store)
    number = np.where(windows["number"] == 31, 7, windows["number"])
    matrix = generated.voices(windows | {"number": number}, 0.7)
    [(source,), (copy,)] = (
        store.sql(
            "select a.window_id as source, b.window_id as copy from "
            "windows as a join windows as b using (start_s) "
            "where a.speaker = 's0002' and b.speaker = 's0020' order by all limit 1"
        )
        .to_pydict()
        .values()
    )
    matrix[windows["window_id"] == copy] = matrix[windows["window_id"] == source] + 0.01
    generated.add_model(store, "model", windows, matrix)
    store.audit()

    first, second = store.sql("from similar_speakers order by rank limit 2").to_pylist()
    assert (first["speaker"], first["other_speaker"]) == ("s0007", "s0031")
    assert first["likeness"] > 0.9 > 0.7 > second["likeness"]
    [found] = store.sql(
        "select evidence, speaker, other_speaker from duplicate_segments"
    ).to_pylist()
    assert list(found.values()) == ["same sound", "s0020", "s0002"]


def test_a_file_saved_twice_is_found_with_no_model(store, tmp_path):
    folder = write_clips(tmp_path / "clips", [("a", 1), ("a", 2), ("b", 3)])
    (folder / "a" / "copy.wav").write_bytes((folder / "a" / "0.wav").read_bytes())
    store.ingest(folder)
    assert "labels were not checked" in " ".join(store.report(store.audit()).split())
    [found] = store.sql(
        "select evidence, segment, other_segment from duplicate_segments"
    ).to_pylist()
    assert list(found.values()) == ["same bytes", "a/copy.wav", "a/0.wav"]


def test_overlap_goes_by_names_and_file_patterns(store):
    generated.add_corpus(store, ["id10270", "id10271", "id00012", "someone"])
    generated.add_corpus(store, 2, name="Libri-Speech_dev")
    store.sql(
        "insert into models (model, fingerprint, dim, training_data) values "
        "('x', '', 1, ['VoxCeleb2', 'LibriSpeech', 'Fisher']), ('y', "
        "'', 1, ['VoxCeleb1']), ('z', '', 1, null)",
        write=True,
    )
    found = store.sql("select model, corpus, dataset, speakers from training_overlap order by all")
    assert [tuple(row.values()) for row in found.to_pylist()] == [
        ("x", "Libri-Speech_dev", "LibriSpeech", 2),
        ("x", "generated", "VoxCeleb2", 1),
        ("y", "generated", "VoxCeleb1", 2),
    ]
