"""Input beyond the stated limits is refused by name, and leaves no store."""

import gzip

import numpy as np
import openpyxl
import pytest
import soundfile

from evalstore import EvalstoreError
from evalstore.etl.text import read_text
from evalstore.schema import limits


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


@pytest.mark.parametrize(
    ("name", "kind", "most"),
    [
        ("manifest.csv", "corpus", limits.TEXT_BYTES),
        ("trials.txt", "trials", limits.TEXT_BYTES),
        ("turns.rttm", "rttm", limits.TEXT_BYTES),
        ("vectors.npy", "embeddings", limits.VECTOR_BYTES),
        ("vectors.ark", "embeddings", limits.VECTOR_BYTES),
    ],
)
def test_a_huge_file_is_refused_unread(store, tmp_path, name, kind, most):
    with pytest.raises(EvalstoreError, match=f"{name} holds more than the limit of"):
        store.ingest(sparse(tmp_path / name, most + 1), as_=kind, name="x")
    assert not store.path.exists()


def test_packed_files_count_with_what_they_unpack_to(store, tmp_path, monkeypatch):
    for limit in ("TEXT_BYTES", "WORKBOOK_BYTES", "VECTOR_BYTES"):
        monkeypatch.setattr(limits, limit, 20_000)
    (tmp_path / "fits.gz").write_bytes(gzip.compress(b"a" * 20_000))
    assert len(read_text(tmp_path / "fits.gz")) == 20_000
    (tmp_path / "m.csv.gz").write_bytes(gzip.compress(b"a" * 20_001))
    np.savez_compressed(tmp_path / "v.npz", a=np.ones(9_000))
    book = openpyxl.Workbook()
    book.active.append(["a" * 30_000])
    book.save(tmp_path / "m.xlsx")
    for name, kind in (("m.csv.gz", "corpus"), ("m.xlsx", "corpus"), ("v.npz", "embeddings")):
        assert (tmp_path / name).stat().st_size < 20_000
        with pytest.raises(EvalstoreError, match="more than the limit"):
            store.ingest(tmp_path / name, as_=kind, name="x")


@pytest.mark.parametrize(
    ("rate", "channels", "message"),
    [(1, 1, "1 samples a second"), (16000, 257, "257 channels"), (1000, 1, "longer than")],
)
def test_audio_beyond_the_limits_is_a_bad_row(
    store, tmp_path, monkeypatch, rate, channels, message
):
    monkeypatch.setattr(limits, "RECORDING_S", 1)
    soundfile.write(tmp_path / "odd.wav", np.zeros((2000, channels)), rate)
    (tmp_path / "m.csv").write_text("path,speaker\nodd.wav,a\n")
    with pytest.raises(EvalstoreError, match=message):
        store.ingest(tmp_path / "m.csv")


def test_vectors_that_are_too_long_are_refused(store):
    with pytest.raises(EvalstoreError, match="above the limit of 65,536"):
        store.ingest(np.ones((1, limits.DIMENSIONS + 1)), as_="embeddings", name="m", ids=["a"])
    assert not store.path.exists() or not store.sql("from models")
