"""A file in another format is named for what it is, by every reader of text."""

import bz2
import gzip
import io
import lzma
import pickle
import tarfile
import zipfile

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from pyarrow import feather
from safetensors.numpy import save
from scipy.io import savemat

from evalstore.errors import EvalstoreError
from evalstore.etl.text import read_text

X = np.ones((2, 3), np.float32)


def packed(member):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(member, "a")

    return write


def tar(file):
    """All of its bytes are valid UTF-8."""
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))


WRITERS = {
    "an HDF5 file.*h5py": lambda file: h5py.File(file, "w").close(),
    "a NumPy array": lambda file: np.save(file, X),
    "a NumPy archive": lambda file: np.savez(file, x=X),
    "a safetensors file": lambda file: file.write(save({"x": X})),
    "a binary Kaldi archive": lambda file: file.write(b"u \0BFV \4\1\0\0\0\0\0\x80?"),
    "a pickle.*savez": lambda file: pickle.dump({"a": X}, file),
    "a pickle": packed("archive/data.pkl"),
    "an office document.*CSV": lambda file: openpyxl.Workbook().save(file),
    "a zip archive.*unzip": packed("trials.txt"),
    "a tar archive.*tar -xf": tar,
    "packed with gzip": lambda file: file.write(gzip.compress(b"a")),
    "packed with bzip2": lambda file: file.write(bz2.compress(b"a")),
    "packed with xz": lambda file: file.write(lzma.compress(b"a")),
    "a Parquet file": lambda file: pq.write_table(pa.table({"a": [1]}), file),
    "an Arrow file": lambda file: feather.write_feather(pa.table({"a": [1]}), file),
    "a MATLAB file": lambda file: savemat(file, {"x": X}),
    "an audio or video file": lambda file: soundfile.write(file, X[0], 8000, format="FLAC"),
    "a binary file": lambda file: file.write(np.random.default_rng(0).bytes(3000)),
    "a binary file of a kind": lambda file: file.write(np.linspace(-1, 1, 9).tobytes()),
}


@pytest.mark.parametrize("what", WRITERS)
def test_a_binary_file_is_named_and_never_called_text(tmp_path, what):
    WRITERS[what](content := io.BytesIO())
    (tmp_path / "key").write_bytes(content.getvalue())
    (tmp_path / "key.gz").write_bytes(gzip.compress(content.getvalue()))
    for name in ("key", "key.gz"):
        with pytest.raises(EvalstoreError, match=f"{name} is {what}") as error:
            read_text(tmp_path / name)
        assert "UTF-8" not in str(error.value)


@pytest.mark.parametrize("kind", ["corpus", "trials", "embeddings", "rttm", "uem"])
def test_every_kind_of_ingest_says_so(store, tmp_path, kind):
    savemat(tmp_path / "key.mat", {"x": X})
    with pytest.raises(EvalstoreError, match="is a MATLAB file"):
        store.ingest(tmp_path / "key.mat", as_=kind)


@pytest.mark.parametrize("encoding", ["cp949", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_text_in_another_encoding_is_still_told_so(tmp_path, encoding):
    (tmp_path / "a.txt").write_text("PAR1 김민수 1\nID3 이영희 0\n", encoding)
    with pytest.raises(EvalstoreError, match="--encoding"):
        read_text(tmp_path / "a.txt")
    assert read_text(tmp_path / "a.txt", encoding).startswith("PAR1 김민수")
