"""Vectors as toolkits and scripts save them: folders, wide tables, safetensors, HDF5 and crops."""

import gzip
import io
import json
import struct
import tracemalloc
import zipfile

import h5py
import numpy as np
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import save_file

from evalstore.errors import EvalstoreError
from evalstore.etl import keys
from evalstore.etl.vectors import arrays, files, tables
from evalstore.etl.vectors.kaldi import write_ark
from evalstore.etl.vectors.reading import read_vectors
from evalstore.schema.connections import memory_connection

IDS = ["007", "NA", "김/1"]
# Eleven columns, so that v10 sorts before v2. Every value is exact in bfloat16.
MATRIX = (np.arange(33, dtype=np.float32).reshape(3, 11) - 7.5) / 4
EACH = dict(zip(IDS, MATRIX, strict=True))


def frame(names="v{}", first=1):
    return pandas.DataFrame(MATRIX, IDS, [names.format(n + first) for n in range(11)])


CSV = frame().to_csv(index_label="uttid")
HEADER, BODY = CSV.split("\n", 1)


def hdf5(path, **datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file[name] = values
    return path


def folder(path, each=EACH):
    for key, values in each.items():
        (path / key).parent.mkdir(parents=True, exist_ok=True)
        np.save(path / f"{key}.npy", values)


def bfloat16(path):
    """From the format's description, and not by the library that reads it."""
    header = {
        key: {"dtype": "BF16", "shape": [1, 11], "data_offsets": [22 * row, 22 * row + 22]}
        for row, key in enumerate(IDS)
    }
    text = json.dumps(header).encode()
    halves = (MATRIX.view("<u4") >> 16).astype("<u2")
    path.write_bytes(struct.pack("<Q", len(text)) + text + halves.tobytes())


def text(content):
    return lambda path: path.write_bytes(content.encode())


BYTE_IDS = np.char.encode(IDS, "utf-8")
WRITERS = {
    "folder": folder,
    "batches": lambda path: folder(path, {k: v[None, None].astype("f8") for k, v in EACH.items()}),
    "columns": lambda path: folder(path, {k: v[:, None] for k, v in EACH.items()}),
    "mce.csv": text(CSV),
    "mce.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV.encode())),
    "pandas.csv": text(frame("{}", 0).to_csv()),
    "counted.csv": text(frame("emb_{}", 0).reset_index(names="file").to_csv()),
    "sorted.csv": text(frame().sort_index(axis=1).assign(age=41).to_csv(index_label="id")),
    "excel.csv": text("\ufeffMy vectors;;\r\n\r\n" + frame().to_csv(sep=";", decimal=",")),
    "quoted.csv": text(frame("emb[{}]", 0).to_csv(quoting=1, decimal=",")),
    "joined.csv": text(CSV.replace("\nNA", f"\n\ufeff{HEADER}\nNA")),
    "bare.tsv": text(frame().to_csv(sep="\t", header=False)),
    "bare.txt": text(BODY.replace(",", "  ")),
    "wide.parquet": lambda path: frame("e{}", 0).assign(age=41).to_parquet(path),
    "each.safetensors": lambda path: save_file(EACH, path),
    "half.safetensors": bfloat16,
    "each.h5": lambda path: hdf5(path, **EACH),
    "matrix.hdf5": lambda path: hdf5(path, embeddings=MATRIX.astype("f8"), ids=IDS, dim=11),
    "sidekit.h5": lambda path: hdf5(
        path, segset=BYTE_IDS, modelset=BYTE_IDS[::-1], stat0=np.ones((3, 1)), stat1=MATRIX
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_vectors(tmp_path, name):
    WRITERS[name](tmp_path / name)
    found = read_vectors(tmp_path / name, name)
    assert (found.ids, found.matrix.tolist()) == (IDS, MATRIX.tolist())


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("ids.npy", lambda path: np.save(path, IDS)),
        ("ids.csv", text("\n".join(IDS))),
        ("ids.csv", text("speaker,id\n" + "".join(f"a,{key}\n" for key in IDS))),
        ("ids.json", text("\n".join(json.dumps({"audio_filepath": key}) for key in IDS))),
    ],
)
def test_a_matrix_takes_its_ids_from_any_list(tmp_path, name, write):
    write(tmp_path / name)
    np.savetxt(tmp_path / "x.txt", MATRIX)
    save_file({"embeddings": MATRIX}, tmp_path / "x.safetensors")
    for source in ("x.txt", "x.safetensors"):
        found = read_vectors(tmp_path / source, source, ids=tmp_path / name)
        assert (found.ids, found.matrix.tolist()) == (IDS, MATRIX.tolist())


def test_a_wide_tables_other_columns_are_labels_and_two_series_need_a_choice(tmp_path):
    table = frame().assign(speaker=["01", "01", "02"], age=41, take1=1, take2=2)
    table.to_csv(tmp_path / "x.csv")
    table.to_parquet(tmp_path / "x.parquet")
    for path in (tmp_path / "x.csv", tmp_path / "x.parquet"):
        with pytest.raises(EvalstoreError, match="--column vector=v or take"):
            read_vectors(path, "x")
        found = read_vectors(path, "x", column={"vector": "V"})
        assert found.matrix.tolist() == MATRIX.tolist()
        assert [each.speaker for each in found.labels] == ["01", "01", "02"]
        assert found.labels[0].attributes == {"age": "41", "take1": "1", "take2": "2"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV[:-14], "line 4: has 10 cells, not 12"),
        (CSV.replace("-1.875", "one"), "line 2: the value 'one' is not a number"),
        (CSV.replace("v3,", "v2,"), "header does not show|two columns of one name"),
        ("id,age,x,y\na,41,0.5,0.25\n", "header does not show which columns"),
        ("1001,0.5,0.25\n1002,0.75,0.5\n", "whole numbers that may be labels"),
        ("a,0.5,0.25,7\nb,0.75,0.5,8\n", "whole numbers that may be labels"),
        ("a,0.5,0.25\nid,0,1\n", "line 2: is a header below"),
        (f"{BODY}{HEADER}\n", "line 4: the value 'v1' is not a number"),
        (",0,1\n0,0.5,0.25\n1,0.75,0.5\n", "has no ids"),
        (CSV.replace("-1.875", ""), r"non-finite vector for 1 id \(007\)"),
        ("path,speaker\na.wav,ann\n", "holds no vectors as rows of numbers"),
        (HEADER, "holds no vectors"),
    ],
)
def test_a_table_that_is_cut_or_ambiguous_is_refused(store, tmp_path, content, message):
    (tmp_path / "x.csv").write_text(content)
    with pytest.raises(EvalstoreError, match=message):
        store.ingest(tmp_path / "x.csv", as_="embeddings")


def test_failed_rows_keep_their_place_across_batches(monkeypatch):
    monkeypatch.setattr(tables, "BATCH", 2)
    lists = [None, None, None, [1.0, 2.0], None, None, [3.0, 4.0]]
    found = read_vectors(pa.table({"id": list("abcdefg"), "e": lists}), "x")
    assert np.nan_to_num(found.matrix).tolist() == [each or [0, 0] for each in lists]
    with pytest.raises(EvalstoreError, match="row 8: the vector has 3 numbers"):
        read_vectors({"e": pa.array([*lists, [1.0, 2.0, 3.0]])}, "x")


def test_crops_count_alike_whatever_their_lengths(store, tmp_path):
    crops = np.array([[[30, 40, 0], [0, 0, 1]], [[0, 2, 0], [0, 5, 0]]], np.float32)
    np.savez(tmp_path / "each.npz", a=crops[0], b=crops[1])
    hdf5(tmp_path / "all.h5", x=crops, ids=["a", "b"])
    for name in ("each.npz", "all.h5"):
        found = read_vectors(tmp_path / name, name)
        assert found.ids == ["a", "b"]
        assert found.matrix == pytest.approx(np.array([[0.3, 0.4, 0.5], [0, 1, 0]]))
    assert "mean of 2 crops" in str(store.ingest(tmp_path / "each.npz", as_="embeddings"))


@pytest.mark.parametrize(
    ("each", "message"),
    [
        ({"a": np.ones((200, 8))}, "a has a matrix .* Pool the frames"),
        ({"a": np.ones((3, 8)), "b": np.ones((3, 8)), "c": np.ones((4, 8))}, r"3 rows.*\(c\)"),
        ({"all_embs": np.ones((3, 8)), "all_ids": np.array(IDS)}, "all_ids is no vector"),
        ({"a": np.array([{}])}, "pickled objects are not read"),
    ],
)
def test_a_folder_of_other_arrays_is_refused(tmp_path, each, message):
    folder(tmp_path, each)
    with pytest.raises(EvalstoreError, match=message):
        read_vectors(tmp_path, "x")


def test_other_files_in_a_folder_are_named_and_its_own_are_never_overwritten(
    store, tmp_path, caplog
):
    (source := tmp_path / "emb").mkdir()
    (source / "x.pt").touch()
    with pytest.raises(EvalstoreError, match=r"no .npy file. It has 1 other file \(x.pt\)"):
        store.ingest(source, as_="embeddings")
    folder(source)
    assert store.ingest(source, as_="embeddings").corpus == "emb"
    assert "1 other file (x.pt)" in caplog.text
    with pytest.raises(EvalstoreError, match="among the store's inputs"):
        store.write_embeddings("emb", tmp_path / "out.ark", utt2spk=source / "NA.npy")


def npy_claiming(shape, kind="<f4"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": kind, "fortran_order": False, "shape": shape}
    )
    return file.getvalue() + bytes(64)


def npz_claiming(path, **members):
    np.savez(path, **({} if "x" in members else {"x": MATRIX}))
    with zipfile.ZipFile(path, "a") as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.npy", content)


def unwritten(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (10**7, 512), "f4", chunks=True)


HUGE = json.dumps({"x": {"dtype": "F32", "shape": [10**6] * 2, "data_offsets": [0, 4 * 10**12]}})
CLAIMS = {
    "x.npy": lambda path: path.write_bytes(npy_claiming((10**10, 512))),
    "vast.npy": lambda path: path.write_bytes(npy_claiming((10**30, 512))),
    "empty.npy": lambda path: path.write_bytes(npy_claiming((10**12, 0))),
    "x.npz": lambda path: npz_claiming(path, x=npy_claiming((10**12, 512))),
    "ids.npz": lambda path: npz_claiming(path, ids=npy_claiming((10**12,), "<U0")),
    "x.safetensors": lambda path: path.write_bytes(struct.pack("<Q", len(HUGE)) + HUGE.encode()),
    "long.safetensors": lambda path: path.write_bytes(struct.pack("<Q", 2**60) + b"{}"),
    "x.ark": lambda path: path.write_bytes(b"u \0BFV \4" + struct.pack("<i", 2**31 - 1)),
    "x.h5": unwritten,
    "cut.h5": lambda path: path.write_bytes(hdf5(path, **EACH).read_bytes()[:900]),
    "linked.h5": lambda path: hdf5(path, x=h5py.ExternalLink("other.h5", "x")),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_file_that_claims_more_than_it_holds_is_refused(tmp_path, name):
    CLAIMS[name](tmp_path / name)
    message = "cannot be read|cut short|claims 20.5 GB|Give numbers|one for each|another file"
    with pytest.raises(EvalstoreError, match=message):
        read_vectors(tmp_path / name, name)


def ark(path, ids, matrix):
    with path.open("wb") as out:
        write_ark(out, ids, matrix)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("x.npy", lambda path, ids, x: np.save(path, x)),
        ("x.h5", lambda path, ids, x: hdf5(path, x=x, ids=ids)),
        ("x.ark", ark),
        ("x.parquet", lambda path, ids, x: pq.write_table(pa.table({"e": list(x)}), path)),
    ],
)
def test_reading_takes_little_more_than_the_float32_matrix(tmp_path, monkeypatch, name, write):
    monkeypatch.setattr(arrays, "_BLOCK_BYTES", 100_000)
    monkeypatch.setattr(files, "BATCH", 16)
    matrix = np.random.default_rng(0).normal(size=(400, 4096))
    write(tmp_path / name, [f"u{row}" for row in range(400)], matrix)
    tracemalloc.start()
    found = read_vectors(tmp_path / name, name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(found.matrix, matrix.astype(np.float32))
    assert peak < 1.5 * found.matrix.nbytes


@pytest.mark.parametrize(
    ("key", "name", "path", "matches"),
    [
        ("ann/v1/01.wav", "ann@v1@01.wav", None, True),
        ("ann-v1-01", "ann@v1@01.wav", None, True),
        ("ann/01.flac", "wav@ann@01.flac", None, True),
        ("wav@ann@01.wav", "ann/01.wav", "/data/wav/ann/01.wav", True),
        ("0-2", "call.wav@0-2", "/data/call.wav", False),
    ],
)
def test_nemo_joins_the_end_of_a_path_with_at_signs(key, name, path, matches):
    candidates = pa.table({"corpus": ["c"], "name": [name], "path": pa.array([path], pa.string())})
    with memory_connection() as con:
        assert len(keys.match(con, [key], candidates)) == matches
