import pickle
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile

from evalstore import Store
from evalstore.errors import EvalstoreError
from evalstore.etl.vectors.reading import read_vectors

IDS = ["007", "김-1", "NA"]
MATRIX = np.array([[1, 0.5, -2], [0, 1e-5, 3], [4, 5, 6]], np.float32)


def entry(key, row, kind=b"FV"):
    """An ark entry, written from Kaldi's format and not by the library that reads it."""
    shape = (b"\4" + struct.pack("<i", 1)) * (kind == b"FM") + b"\4" + struct.pack("<i", len(row))
    values = row.astype("<f8" if kind == b"DV" else "<f4").tobytes()
    return key.encode() + b" \0B" + kind + b" " + shape + values


def ark(kind=b"FV"):
    return b"".join(entry(key, row, kind) for key, row in zip(IDS, MATRIX, strict=True))


def scp(path):
    (path.parent / "x.ark").write_bytes(ark())
    offsets = [ark().index(key.encode() + b" \0B") + len(key.encode()) + 1 for key in IDS]
    lines = (f"{key} /their/exp/x.ark:{at}\r\n" for key, at in zip(IDS, offsets, strict=True))
    path.write_text("".join(lines))


TEXT = "\ufeff007  [ 1 0.5 -2 ]\r\n김-1 [ 0 1e-05 3 ]\r\n\r\nNA [\n 4 5 6 ]"
WRITERS = {
    "float.ark": lambda path: path.write_bytes(ark()),
    "double.ark": lambda path: path.write_bytes(ark(b"DV")),
    "matrix.ark": lambda path: path.write_bytes(ark(b"FM")),
    "text.ark": lambda path: path.write_text(TEXT),
    "moved.scp": scp,
    "columns.npz": lambda path: np.savez(path, embeddings=MATRIX, ids=IDS),
    "each.npz": lambda path: np.savez(path, **dict(zip(IDS, MATRIX, strict=True))),
    "x.parquet": lambda path: pq.write_table(pa.table({"Utt ID": IDS, "e": list(MATRIX)}), path),
    "tabs.ark": lambda path: path.write_text(TEXT.replace(" ", "\t")),
    "double.npz": lambda path: np.savez(
        path, x=MATRIX.astype(">f8"), ids=np.char.encode(IDS, "utf-8")
    ),
    "fortran.npz": lambda path: np.savez(path, x=np.asfortranarray(MATRIX.astype(">f4")), ids=IDS),
    "batch.npz": lambda path: np.savez(path, x=MATRIX[:, None], names=list("abc"), ids=IDS, dim=3),
    "dictionary.parquet": lambda path: parquet(path, id=pa.array(IDS).dictionary_encode()),
    "bytes.parquet": lambda path: parquet(path, id=[key.encode() for key in IDS]),
    "index.parquet": lambda path: parquet(path, __index_level_0__=IDS),
    "extras.parquet": lambda path: parquet(
        path,
        id=IDS,
        audio=[{"bytes": b"\xff"}] * 3,
        tags=[["x"], None, []],
        at=pa.array([1, 2, None], pa.timestamp("ns")),
    ),
    "double.parquet": lambda path: parquet(
        path, id=IDS, e=pa.array(MATRIX.tolist(), pa.large_list(pa.float64()))
    ),
    "tensor.parquet": lambda path: parquet(
        path, id=IDS, e=pa.FixedShapeTensorArray.from_numpy_ndarray(MATRIX)
    ),
}


def parquet(path, **columns):
    pq.write_table(pa.table({"e": list(MATRIX)} | columns), path, row_group_size=2)
    return path


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_vectors(tmp_path, name):
    WRITERS[name](tmp_path / name)
    found = read_vectors(tmp_path / name, name)
    assert found.ids == IDS
    assert np.array_equal(found.matrix, MATRIX)


@pytest.mark.parametrize("kind", ["f2", "i1", "u8"])
def test_narrow_numbers_and_integer_ids(tmp_path, kind):
    matrix = np.array([[1, 2], [3, 4], [5, 6]], kind)
    np.savez(tmp_path / "x.npz", x=matrix, ids=[7, 8, 2**60 + 1], labels=[1.0, 1.0, 2.0])
    table = {"e": list(matrix), "id": [7, 8, 2**60 + 1], "speaker": [1.0, 1.0, 2.0]}
    for source in (tmp_path / "x.npz", parquet(tmp_path / "x.parquet", **table), table):
        found = read_vectors(source, "x")
        assert found.ids == ["7", "8", str(2**60 + 1)]
        assert [labels.speaker for labels in found.labels] == ["1", "1", "2"]
        assert (found.matrix.dtype, found.matrix.tolist()) == (np.float32, matrix.tolist())


@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.list_(pa.float32(), 2)])
def test_a_null_vector_or_number_is_a_failure(kind):
    vectors = pa.array([None, [1, 2], None, [3, None], [5, 6]], kind)
    found = read_vectors(pa.table({"id": list("abcde"), "e": vectors}), "x")
    assert np.isfinite(found.matrix).all(axis=1).tolist() == [False, True, False, False, True]
    assert found.matrix[[1, 4]].tolist() == [[1, 2], [5, 6]]


def test_the_likeliest_header_wins_and_a_choice_passes_over_other_lists():
    table = pa.table(
        {"label": ["sad"] * 3, "speakers": ["\u1100\u1161", "가", "b"], "name": list("xyz")}
        | {"ids": IDS, "tokens": [[1], [2, 3], []], "e": list(MATRIX)}
    )
    found = read_vectors(table, "x", column={"Vector": "E", "session": ""})
    assert (found.ids, [each.speaker for each in found.labels]) == (IDS, ["가", "가", "b"])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            pa.table({"id": [1, 2, 3], "x": MATRIX[:, 0], "y": MATRIX[:, 1]}),
            "0 columns of vectors",
        ),
        (pa.table({"id": ["a", None, "c"], "e": list(MATRIX)}), "row 2: the id is empty"),
        (pa.table({"id": IDS, "e": [None, [1.0], [1.0, 2.0]]}), "row 3: the vector has 2 numbers"),
        (pa.table({"id": IDS, "e": list(MATRIX)})[:0], "holds no vectors"),
        ({"id": IDS, "e": [[1], [1, 2], [3]]}, "differ in length"),
        ({"id": IDS[:2], "e": MATRIX}, "3 vectors and 2 of id"),
        (MATRIX[0], "a row per utterance"),
    ],
)
def test_bad_tables_are_named(source, message):
    with pytest.raises(EvalstoreError, match=message):
        read_vectors(source, "x")


def test_a_list_of_ids_never_renames_vectors():
    with pytest.raises(EvalstoreError, match="ids of its own"):
        read_vectors(dict(zip(IDS, MATRIX, strict=True)), "x", ids=sorted(IDS))


def test_a_data_frames_ids_are_no_part_of_its_vectors():
    import pandas

    frame = pandas.DataFrame({"id": [7, 8, 9], "e": list(MATRIX)})
    assert read_vectors(frame, "x").ids == ["7", "8", "9"]
    assert read_vectors(MATRIX, "x", ids=pandas.Series(IDS, dtype="string")).ids == IDS
    with pytest.raises(EvalstoreError, match="0 columns of vectors"):
        read_vectors(frame.assign(e=MATRIX[:, 0]), "x")


def test_another_ark_of_the_same_name_is_not_taken_for_a_moved_one(tmp_path):
    scp(tmp_path / "x.scp")
    (tmp_path / "x.ark").write_bytes(ark().replace(b"007", b"008"))
    with pytest.raises(EvalstoreError, match=r"line 1: .* another id than 007"):
        read_vectors(tmp_path / "x.scp", "x")
    # Kaldi renames utterances in the scp alone.
    (tmp_path / "x.scp").write_text("renamed x.ark:4")
    assert read_vectors(tmp_path / "x.scp", "x").matrix.tolist() == MATRIX[:1].tolist()


class Marks:
    """Unpickling it creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled_or_run(store, tmp_path):
    mark = tmp_path / "ran"
    payload = pickle.dumps(Marks(mark))
    np.save(tmp_path / "a.npy", np.array([Marks(mark)]))
    np.savez(tmp_path / "a.npz", x=MATRIX, ids=np.array([Marks(mark)] * 3))
    (tmp_path / "b.npy").write_bytes(payload)
    (tmp_path / "a.ark").write_bytes(b"u PKL" + payload)
    (tmp_path / "b.ark").write_bytes(ark() + b"u PKL" + payload)
    (tmp_path / "a.scp").write_text(f"u touch {mark} |\n")
    (tmp_path / "b.scp").write_text("u a.ark:2\n")
    for path in sorted(tmp_path.iterdir()):
        with pytest.raises(EvalstoreError, match=r"pickled|is a command|other than a Kaldi"):
            store.ingest(path, as_="embeddings", name="m")
    assert not mark.exists()
    assert not store.path.exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ark()[:-4], "entry 3: is cut short"),
        (ark()[:-1], "entry 3: is cut short"),
        (ark() + b"next", "entry 4"),
        (ark() + entry("NA", MATRIX[0]), r"repeats 1 id \(NA\)"),
        (ark() + entry("odd", MATRIX[0, :2]), r"3 numbers, but not those of 1 id \(odd\)"),
        (ark() + entry("bad", MATRIX[0] * np.nan), r"non-finite vector for 1 id \(bad\)"),
        (b"u [" + b" 1 2\n" * 33 + b"]", "u has a matrix .* Pool the frames"),
        (b"", "no vectors"),
    ],
)
def test_bad_archives_are_named(store, tmp_path, content, message):
    (tmp_path / "x.ark").write_bytes(content)
    with pytest.raises(EvalstoreError, match=message):
        store.ingest(tmp_path / "x.ark", as_="embeddings", name="m")
    assert not store.path.exists()


def test_the_vbx_archive_imports_and_is_written_back_unchanged(store, shared_data, tmp_path):
    source = shared_data / "diarization/vbx-es2005a/xvectors.ark"
    found = store.ingest(source, as_="embeddings", name="vbx")
    assert (found.vectors, found.dim, found.speakers) == (1025, 256, 0)
    store.write_embeddings("vbx", tmp_path / "out.ark", scp=tmp_path / "out.scp")
    assert (tmp_path / "out.ark").read_bytes() == source.read_bytes()
    for name in ("out.npz", "out.parquet"):
        store.write_embeddings("vbx", tmp_path / name)
    first = read_vectors(source, "")
    for name in ("out.scp", "out.npz", "out.parquet"):
        again = read_vectors(tmp_path / name, name)
        assert (again.ids, again.matrix.tobytes()) == (first.ids, first.matrix.tobytes())
    again = store.ingest(tmp_path / "out.scp", as_="embeddings", name="vbx")
    assert (again.corpus, again.added) == (found.corpus, 0)


def test_two_models_never_mix_and_labels_may_come_later(store):
    store.ingest(MATRIX, as_="embeddings", name="m", ids=IDS)
    with pytest.raises(EvalstoreError, match="has other vectors"):
        store.ingest(MATRIX + 1, as_="embeddings", name="m", ids=IDS)
    with pytest.raises(EvalstoreError, match="must not mix"):
        store.ingest(MATRIX[:, :2], as_="embeddings", name="m", ids=IDS)
    with pytest.raises(EvalstoreError, match="Some of these ids"):
        store.ingest(MATRIX, as_="embeddings", name="n", ids=["NA", "x", "y"])
    with pytest.raises(EvalstoreError, match="has no ids"):
        store.ingest(MATRIX, as_="embeddings", name="n")
    labels = {"ids": IDS, "utt2spk": [1, 1, 2], "provisional": True}
    assert store.ingest(MATRIX, as_="embeddings", name="m", **labels).speakers == 2
    with pytest.raises(EvalstoreError, match="another speaker"):
        store.ingest(MATRIX, as_="embeddings", name="n", ids=IDS, utt2spk=[1, 2, 2])
    assert store.sql("select model, provisional from models, corpora").to_pylist() == [
        {"model": "m", "provisional": True}
    ]


def voices(noise, speakers=12, each=6):
    rng = np.random.default_rng(0)
    number = np.repeat(np.arange(speakers), each)
    return rng.normal(size=(speakers, 16))[number] + noise * rng.normal(
        size=(len(number), 16)
    ), number


def test_imported_vectors_report_with_no_further_step(store):
    for name, noise in (("good", 0.1), ("poor", 3)):
        matrix, number = voices(noise)
        store.ingest(matrix, as_="embeddings", name=name, utt2spk=number)
    assert "whole segments" in store.report()
    top1 = store.sql(
        "select model, min(top1) as top1 from open_set_summary group by all order by 1"
    )
    assert top1["top1"][0].as_py() == 1 > top1["top1"][1].as_py()


def test_vectors_join_a_corpus_with_audio(store, tmp_path):
    matrix, number = voices(0.1)
    ids = [f"s{speaker}-day-{row}" for row, speaker in enumerate(number)]
    for key, vector in zip(ids, matrix, strict=True):
        path = tmp_path / "audio" / f"{key.replace('-', '/')}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, np.tile(vector / 9, 100), 16_000)
    store.ingest(tmp_path / "audio")
    (table := tmp_path / "ages.csv").write_text("speaker,age\ns0,30\n")
    with pytest.raises(EvalstoreError, match="come with its audio"):
        store.ingest(
            matrix[:1], as_="embeddings", name="m", ids=ids[:1], utt2spk=["s0"], speakers=table
        )
    found = store.ingest(matrix[1:], as_="embeddings", name="m", ids=ids[1:])
    assert (found.corpus, found.speakers) == ("audio", 12)
    store.evaluate_open_set()
    assert set(store.sql("select top1 from open_set_summary")["top1"].to_pylist()) == {1}
    paths = store.sql("select path, vector from embeddings join windows using (window_id)")
    for row in paths.to_pylist():
        assert row["vector"] == pytest.approx(matrix[int(row["path"].split("/")[-1][:-4])])


def test_a_corpus_without_audio_is_not_embedded(tmp_path):
    store = Store(tmp_path / "x.duckdb")
    store.ingest(voices(1)[0], as_="embeddings", name="m", utt2spk=voices(1)[1])
    with pytest.raises(EvalstoreError, match="no audio to embed"):
        store.embed("mfcc", seconds="whole", costs="never")
