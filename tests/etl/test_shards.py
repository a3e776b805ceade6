"""Audio inside tar and Parquet shards, from ingest to the explorer."""

import gzip
import os
import shutil
import tarfile
from hashlib import sha256

import pyarrow as pa
import pytest
from explorer_support import Visitor
from hypothesis import given, settings
from hypothesis import strategies as st
from shard_support import cell, classes, parquet, sound, tar
from test_audio import FFMPEG_FORMATS, FORMATS, write
from test_ingest import clips, refusal, rows, saved

from evalstore import EvalstoreError, Store
from evalstore.etl import containers
from evalstore.etl.audio import AudioError, read_spans
from evalstore.etl.corpora.segments import check
from evalstore.etl.corpora.sources import Options, read_source
from evalstore.etl.probe import probe, probe_all
from evalstore.etl.tables import reading

NAMES = [f"s{speaker}/{clip}.flac" for clip in range(4) for speaker in range(7)]
KINDS = ("tar", "parquet")
EMBED = {"seconds": 0.5, "costs": "never", "condition": ["clean", "overlap:5"]}


def read(source, **options):
    found = check(read_source(source, Options(**options)))
    assert not found.bad
    return found.segments


def labels(source, **options):
    return sorted((s.name, s.speaker, dict(s.attributes)) for s in read(source, **options))


def causes(source, **options):
    found = check(read_source(source, Options(**options)))
    return {str(row.place).removeprefix(f"{source}"): row.cause for row in found.bad}


def pack(folder, kind):
    """The same clips as files or in two shards. The last speaker has too few to be enrolled."""
    names = [name for name in NAMES if name < "s6/1"]
    for number, part in enumerate((names[:11], names[11:])):
        data = {name: sound(name, 1.0) for name in part}
        if kind == "tar":
            tar(folder / f"{number}.tar", data)
        elif kind == "parquet":
            audio = [{"bytes": data[name], "path": name} for name in part]
            columns = {"audio": audio, "speaker": [name[:2] for name in part]}
            parquet(folder / f"{number}.parquet", columns, row_group_size=4)
        else:
            for name in part:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data[name])
    return folder


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    stores = {}
    for kind in ("files", *KINDS):
        folder = tmp_path_factory.mktemp(kind)
        stores[kind] = Store(folder / "store.duckdb")
        stores[kind].ingest(pack(folder / "voices", kind))
        stores[kind].embed("mfcc", **EMBED)
    return stores


@pytest.mark.parametrize("kind", KINDS)
def test_a_shard_gives_the_windows_and_vectors_of_its_files(embedded, kind):
    for columns, table in (
        ("*", "recordings"),
        ("* exclude (path, segment)", "windows"),
        ("*", "planned_windows"),
        ("window_id, vector", "embeddings"),
    ):
        assert rows(embedded[kind], columns, table) == rows(embedded["files"], columns, table) != []
    [(path,)] = rows(embedded[kind], "path", "condition_sources")
    assert f".{kind}/" in path


@pytest.mark.parametrize("kind", KINDS)
def test_the_explorer_plays_a_clip_in_a_shard(embedded, kind):
    ours, files = Visitor(embedded[kind]), Visitor(embedded["files"])
    for (window,) in rows(embedded[kind], "min(window_id)", "embeddings"):
        heard = ours.fetch("sound.wav", window=window)
        assert heard.status_code == 200
        assert heard.data == files.fetch("sound.wav", window=window).data


@pytest.mark.parametrize("kind", KINDS)
def test_a_written_manifest_leads_into_the_shards(embedded, kind, store, tmp_path, cli):
    embedded[kind].write_manifest(tmp_path / "all.csv")
    store.ingest(tmp_path / "all.csv")
    columns = "name, speaker, path, recording, end_s"
    assert rows(store, columns) == rows(embedded[kind], columns)
    shard = embedded[kind].path.parent / f"voices/1.{kind}"
    said = cli("sql", "select 1", "--format", "csv", "-o", shard, ok=False).stderr
    assert "among the store's inputs" in said


@pytest.mark.parametrize(("kind", "other"), [("files", "parquet"), ("parquet", "tar")])
def test_an_export_finds_its_audio_in_other_shards(embedded, kind, other, store, tmp_path):
    embedded[kind].export(store.path)
    assert store.relocate(pack(tmp_path / "here", other)) == 25
    assert all(path.startswith(str(tmp_path / "here")) for (path,) in rows(store, "path"))
    store.check(audio=True)


@pytest.mark.parametrize("kind", KINDS)
def test_moved_and_changed_shards_are_noticed(store, tmp_path, kind):
    store.ingest(pack(tmp_path / "old/voices", kind))
    moved = (tmp_path / "old").rename(tmp_path / "new") / "voices"
    with pytest.raises(EvalstoreError, match="is missing"):
        store.embed("mfcc", seconds=0.5)
    summary = store.ingest(moved)
    assert (summary.added, summary.removed, summary.moved) == (0, 0, 25)
    store.check(audio=True)
    shard, clip = moved / f"0.{kind}", sound(NAMES[0], 1.0)
    if kind == "tar":
        shard.write_bytes(shard.read_bytes().replace(clip[-50:], bytes(50)))
    else:
        shutil.copy(moved / "1.parquet", shard)
    for work in (lambda: store.check(audio=True), lambda: store.embed("mfcc", seconds=0.5)):
        with pytest.raises(EvalstoreError, match=rf"0\.{kind}/.* has changed since"):
            work()


def test_each_shard_is_read_through_once(store, tmp_path, monkeypatch):
    store.ingest(pack(tmp_path / "voices", "parquet"))
    groups, batches = [], reading.column_batches
    monkeypatch.setenv("EVALSTORE_CORES", "1")
    monkeypatch.setattr(reading, "column_batches", lambda *a: groups.append(a[2]) or batches(*a))
    store.embed("mfcc", seconds=0.5, costs="never")
    assert groups == [0, 1, 2, 0, 1, 2, 3]
    before = containers._index.cache_info().misses
    read(pack(tmp_path / "tars", "tar"))
    assert containers._index.cache_info().misses == before + 2


def test_worker_processes_check_the_clips_of_shards(tmp_path, monkeypatch):
    folder = pack(pack(tmp_path, "tar"), "parquet")
    paths = [path for shard in sorted(folder.iterdir()) for path, _ in containers.contents(shard)]
    monkeypatch.setattr("evalstore.etl.probe._MANY_FILES", 1)
    assert list(probe_all(paths)) == list(map(probe, paths))
    assert len(paths) == 50


def test_parquet_without_labels_or_files_says_so(store, tmp_path, caplog):
    shard = parquet(tmp_path / "a.parquet", {"audio": [{"bytes": sound("a.wav")}]})
    assert "has no speaker column" in refusal(store, shard)
    parquet(shard, {"audio": [{"array": [0.5] * 9, "sampling_rate": 8000}], "speaker": ["a"]})
    assert "Its columns are: audio.sampling_rate, speaker" in refusal(store, shard)
    assert "holds decoded samples" in caplog.text


def test_memory_does_not_follow_a_row_group(tmp_path, monkeypatch):
    audio = [{"bytes": os.urandom(100_000), "path": ""} for _ in range(200)]
    options = {"use_dictionary": False, "write_batch_size": 1}
    shard = parquet(tmp_path / "a.parquet", {"audio": audio}, **options)
    before = pa.total_allocated_bytes()
    with containers.open_bytes(shard / "audio/150") as file:
        assert file.read() == audio[149]["bytes"]
        assert pa.total_allocated_bytes() - before < 6_000_000
    assert containers.most_readers([shard / "audio/1"], 8) == 8
    monkeypatch.setattr(containers, "_ROW_GROUP_BYTES", 50_000_000)
    assert containers.most_readers([shard / "audio/1"], 8) == 2


@settings(max_examples=15)
@given(st.lists(st.integers(1, 30), max_size=12), st.integers(1, 30), st.integers(1, 400))
def test_rows_can_be_read_in_any_order(tmp_path_factory, order, group, batch):
    audio = [{"bytes": b"%d" % row * row, "path": ""} for row in range(1, 31)]
    shard = parquet(tmp_path_factory.mktemp("p") / "a.pq", {"audio": audio}, row_group_size=group)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "_BATCH_BYTES", batch)
        for row in order:
            assert containers.open_bytes(shard / f"audio/{row}").read() == b"%d" % row * row


@pytest.mark.parametrize("kind", [*FORMATS, *FFMPEG_FORMATS])
def test_every_format_decodes_in_a_shard_as_in_a_file(tmp_path, kind):
    file = write(tmp_path, kind, seconds=1.5)
    data, spans = file.read_bytes(), [(0.25, 0.25), (1.0, 0.4)]
    cut = data[: len(data) // 2 + 7]
    in_tar = tar(tmp_path / "a.tar", {f"cut.{kind}": cut, file.name: data, "after": data})
    in_rows = parquet(tmp_path / "a.parquet", {"audio": [{"bytes": data}]})
    for path in (in_tar / file.name, in_rows / "audio/1"):
        assert probe(path) == probe(file)
        for ours, right in zip(read_spans(path, spans), read_spans(file, spans), strict=True):
            assert (ours == right).all()
    with pytest.raises(AudioError, match="truncated"):
        probe(in_tar / f"cut.{kind}")


def test_class_labels_are_each_shard_s_own(tmp_path, caplog):
    for split, names in (("train", ("ann", "bo")), ("test", ("cy", "ann"))):
        parquet(
            tmp_path / f"data/{split}-00000-of-00001.parquet",
            {"audio": [cell(f"{split}0.wav"), cell(f"{split}1.wav")]}
            | {"label": [0, 1], "sex": [1, -1], "begin_time": [0.1, 71.5]},
            {"label": classes(*names), "sex": classes("m", "f"), "audio": {"_type": "Audio"}},
        )
    parquet(tmp_path / "scores.parquet", {"score": [1]})
    saved(tmp_path / "README.md", "x")
    with pytest.raises(EvalstoreError, match=r"no speaker column\. Its columns are: label, sex"):
        read(tmp_path)
    caplog.set_level("INFO")
    assert labels(tmp_path, column={"speaker": "label"}) == [
        ("test0.wav", "cy", {"sex": "f", "gender": "f", "begin_time": "0.1"}),
        ("test1.wav", "ann", {"begin_time": "71.5"}),
        ("train0.wav", "ann", {"sex": "f", "gender": "f", "begin_time": "0.1"}),
        ("train1.wav", "bo", {"begin_time": "71.5"}),
    ]
    assert "no shards with audio: 1 .md, 1 .parquet." in caplog.text


def test_a_row_s_audio_is_its_bytes_or_else_its_file(tmp_path):
    clips(tmp_path, "b.wav")
    audio = [{"bytes": sound("a.wav"), "path": None}, {"bytes": None, "path": "b.wav"}]
    columns = {"file": ["/home/x/a.wav", "b.wav"], "audio": audio, "speaker_id": [1, 2]}
    shard = parquet(tmp_path / "a.parquet", columns, write_statistics=False)
    assert [(s.name, s.path) for s in read(shard)] == [
        ("a.parquet/audio/1", f"{shard}/audio/1"),
        ("b.wav", f"{tmp_path}/b.wav"),
    ]
    parquet(shard, {"audio": [cell("a.wav"), None], "speaker": ["x", "y"]})
    assert causes(shard) == {", row 2": "has no audio"}
    parquet(shard, {"wav": [sound("a.wav")], "speaker": ["x"], "from": [0.1]})
    assert [(s.start_s, s.end_s) for s in read(shard, column={"start": "from"})] == [(0.1, 0.3)]


def test_two_audio_columns_need_a_choice(store, tmp_path):
    columns = {"Clean": [cell("a.wav")], "noisy": [cell("b.wav")], "face": [cell("c.wav")]}
    shard = parquet(
        tmp_path / "a.parquet", columns | {"speaker": ["x"]}, {"face": {"_type": "Image"}}
    )
    assert "columns Clean and noisy. Choose one" in refusal(store, shard)
    assert [s.path for s in read(shard, column={"path": "Clean"})] == [f"{shard}/Clean/1"]


def test_webdataset_labels_are_the_files_beside_a_clip(tmp_path, caplog):
    caplog.set_level("INFO")
    members = {
        "./u0.json": {"speaker": "007", "start": 3.5, "wav": "elsewhere/u0.mp3"},
        "./u0.mic1.wav": sound("1.wav"),
        "./u0.mic2.wav": sound("2.wav"),
        "./._u0.mic2.wav": b"fork",
        "./u0.npy": b"\x93NUMPY",
        "u1.flac": sound("3.flac"),
        "u1.speaker.txt": "bo\n",
        "u1.cls": "4",
        "README": "x",
    }
    same = {"start": "3.5", "wav": "elsewhere/u0.mp3"}
    assert labels(tar(tmp_path / "a.tar", members)) == [
        ("u0.mic1", "007", same),
        ("u0.mic2", "007", same),
        ("u1", "bo", {"cls": "4"}),
    ]
    assert "1 with no extension" in caplog.text
    assert ".npy" in caplog.text


def test_wespeaker_s_list_and_keys(tmp_path):
    keys = {"id1/v.1/01.wav": "id1", "id1/v.1/01.wav.x": "id2"}
    for number, (key, speaker) in enumerate(keys.items()):
        members = {f"{key}.spk": speaker, f"{key}.wav": sound(f"{number}.wav")}
        tar(tmp_path / f"data/shards/shards_{number}.tar", members)
    lines = [f"data/shards/shards_{number}.tar" for number in range(3)]
    listed = saved(tmp_path / "data/shard.list", *lines[:2])
    assert labels(listed) == [(key, speaker, {}) for key, speaker in keys.items()]
    assert "shards_2.tar is missing" in causes(saved(listed, *lines))[", line 3"]


def test_keys_may_start_again_in_each_shard(tmp_path):
    for name in "ab":
        tar(tmp_path / f"{name}.tar", {"0.wav": sound(f"{name}.wav"), "0.spk": name})
    assert labels(tmp_path) == [("a.tar/0.wav", "a", {}), ("b.tar/0.wav", "b", {})]


def test_folders_are_not_taken_for_speakers_beside_other_labels(store, tmp_path):
    shard = tar(tmp_path / "a.tar", {"part1/x_1.wav": sound("a.wav"), "part1/x_1.cls": "3"})
    assert "--column speaker=NAME. Or take it from the paths" in refusal(store, shard)
    assert labels(shard, layout="*/{speaker}_*") == [("part1/x_1", "x", {"cls": "3"})]


@pytest.mark.toolkit
def test_shards_as_their_own_libraries_write_them(tmp_path):
    import datasets
    import webdataset

    names = {"a.flac": "ann", "b.mp3": "bo"}
    with webdataset.TarWriter(str(tmp_path / "a.tar")) as writer:
        for name, speaker in names.items():
            writer.write({"__key__": name[0], name[2:]: sound(name), "json": {"speaker": speaker}})
    columns = {"audio": list(map(cell, names)), "speaker": list(names.values())}
    data = datasets.Dataset.from_dict(columns).class_encode_column("speaker")
    data.cast_column("audio", datasets.Audio(decode=False)).to_parquet(tmp_path / "a.parquet")
    right = [(speaker, sha256(sound(name)).hexdigest()) for name, speaker in names.items()]
    for kind in KINDS:
        assert [(s.speaker, s.recording) for s in read(tmp_path / f"a.{kind}")] == right


def test_bad_members_are_bad_rows(tmp_path):
    members = [(f"{name}.wav", sound(f"{name}.wav")) for name in "abccde"]
    members += [(f"{name}.spk", name) for name in "acfg"]
    members += [("d.json", "{"), ("e.spk", b"\xe9"), ("f.wma", b"x")]
    shard = tar(tmp_path / "a.tar", members)
    with tarfile.open(shard, "a") as archive:
        link = tarfile.TarInfo("g.wav")
        link.type, link.linkname = tarfile.SYMTYPE, "a.wav"
        archive.addfile(link)
    found = causes(shard)
    expected = {"b.wav": "no speaker", "c.wav": "several files", "d.wav": "no valid JSON"}
    expected |= {"e.wav": "not UTF-8", "f.wma": "cannot be decoded", "g.wav": "is a link"}
    assert len(found) == len(expected)
    assert all(cause in found[f"/{name}"] for name, cause in expected.items())


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("a.tar", lambda data: data[:3000], "truncated"),
        ("a.tar", lambda data: data[: data.index(b"b/2.wav")], "truncated"),
        ("a.tar", lambda data: data.replace(b"b/2.wav", b"damaged"), "damaged"),
        ("a.tar", lambda data: data + data, "several archives"),
        ("a.tar", gzip.compress, "compressed"),
        ("a.tar.gz", gzip.compress, "as gunzip does"),
        ("a.parquet", bytes, "no Parquet"),
        ("a.arrow", bytes, "Dataset.to_parquet"),
    ],
)
def test_a_shard_that_cannot_be_read_is_named(store, tmp_path, name, change, cause):
    whole = tar(tmp_path / "x.tar", {each: sound(each) for each in ("a/1.wav", "b/2.wav")})
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / name).write_bytes(change(whole.read_bytes()))
    for source in (tmp_path / "in", tmp_path / "in" / name):
        assert cause in refusal(store, source)


def test_a_path_that_names_nothing_in_its_shard(tmp_path):
    tar(tmp_path / "a.tar", {"a.wav": sound("a.wav")})
    parquet(tmp_path / "a.parquet", {"audio": [cell("a.wav")], "n": [1]})
    paths = ["a.tar/b.wav", *(f"a.parquet/{x}" for x in ("audio/0", "audio/2", "audio/x", "n/1"))]
    found = causes(saved(tmp_path / "m.csv", "path,speaker", *(f"{path},s" for path in paths)))
    assert ["the shard" in cause for cause in found.values()] == [True] * 5
