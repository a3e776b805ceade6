"""The shared cases of vectors, turns and binary files, with their commands as given."""

import shlex

import numpy as np
import pytest


@pytest.fixture
def run(cli, shared_data, monkeypatch):
    def in_case(number, line, ok=True):
        [folder] = (shared_data / "cases").glob(f"{number}-*")
        monkeypatch.chdir(folder)
        return "".join(cli(*shlex.split(each), ok=ok).output for each in line.split(" && "))

    return in_case


def column(store, sql):
    return store.sql(sql)[0].to_pylist()


@pytest.mark.parametrize(
    ("number", "vectors"),
    [
        ("10", "all_embs.npy --ids ids.txt"),
        ("10", "all_embs.npy --ids all_ids.npy"),
        ("11", "emb"),
    ],
)
def test_the_trials_find_their_vectors(run, store, number, vectors):
    line = f"ingest trials.txt --as trials && ingest {vectors} --as embeddings"
    assert "6 vectors of 8 numbers" in run(number, f"{line} && evaluate verification")
    assert column(store, "select eer from verification_results") == [0]


@pytest.mark.parametrize(
    ("number", "source", "first"),
    [
        ("07", "emb_crops.npz", "ann/v1/01"),
        ("11", "emb", "ann/v1/01"),
        ("12", "ivectors.csv", "annx_1000"),
        ("12", "wide.parquet", "ann"),
        ("13", "emb.safetensors", "ann/v1/01.wav"),
    ],
)
def test_six_vectors_of_eight_numbers(run, store, number, source, first):
    assert "6 vectors of 8 numbers" in run(number, f"ingest {source} --as embeddings")
    sql = "select segment, vector from embeddings join windows using (window_id) order by segment"
    row = store.sql(sql).to_pylist()[0]
    assert row["segment"].startswith(first)
    # Every case has the same first vector, and the crops give its direction.
    listed = np.array([1.6729, 0.6917, 0.0345, -0.8668, 1.4562, -1.7488, -1.6353, 1.3639])
    scale = np.linalg.norm(listed) if number == "07" else 1
    assert row["vector"] == pytest.approx(listed / scale, abs=1e-4)


def test_a_real_hdf5_file_is_named(cli, shared_data):
    path = shared_data / "diarization/vbx-es2005a/transform.h5"
    assert "is an HDF5 file" in cli("ingest", path, "--as", "trials", ok=False).output


@pytest.mark.parametrize(
    ("suffix", "turns"),
    [
        ("json", ["call SPEAKER_00 0.5 2.0", "call SPEAKER_01 2.2 4.0"]),
        *((each, ["call ann 0.5 2.0", "call bob 2.2 4.0"]) for each in ("txt", "stm", "csv")),
        ("TextGrid", ["call ann 0.0 4.0"]),
    ],
)
def test_turns(run, store, suffix, turns):
    run("22", f"ingest call.{suffix} --as rttm --name x")
    sql = "select concat_ws(' ', file_id, speaker, start_s, end_s) from turns order by start_s"
    assert column(store, sql) == turns
