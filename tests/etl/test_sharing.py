"""check, relocate, and removing a speaker."""

import shutil

import numpy as np
import pytest
import sharing_support as support
from sharing_support import CORPUS, PLAN, dump

from evalstore import EvalstoreError


@pytest.fixture
def rich(store, tmp_path_factory):
    return support.copy_of(support.made_once(support.rich, tmp_path_factory), store.path)


@pytest.fixture
def moved(store, tmp_path_factory, tmp_path):
    """A store, and a folder with its audio that the test may damage."""
    basic = support.made_once(support.basic, tmp_path_factory)
    support.copy_of(basic, store.path)
    return shutil.copytree(basic.path.parent / CORPUS, tmp_path / "moved")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("delete from windows where rowid = 0", "1 row of an unknown window"),
        ("delete from models where model = 'bands'", "with no row in models"),
        ("delete from runs where run = 'turns'", "diarization_results: 2 rows with no row in runs"),
        ("insert into segments from segments limit 2", "segments: 2 rows stored more than once"),
        ("update models set dim = 5 where model = 'bands'", "another size"),
        ("update enrolments set vector = [0, 0]", "zero or not finite"),
        ("delete from trial_pairs where trial_no = 5", "out of sequence"),
        ("delete from uems", "run_inputs: 1 row of an unknown uem"),
    ],
)
def test_check_names_what_is_wrong(rich, cli, damage, message):
    rich.sql(damage, write=True)
    assert message in cli("check", ok=False).stderr


def test_check_finds_a_flipped_byte(rich, cli, monkeypatch):
    assert "whole" in cli("check", "--audio").stdout
    plain = support.uncompressed(rich, rich.path.with_stem("plain"), monkeypatch)
    content = bytearray(plain.path.read_bytes())
    content[content.index(support.vector_bytes(rich)[0])] ^= 1
    rich.path.write_bytes(content)
    assert "copy it again" in cli("check", ok=False).stderr


def test_audio_is_found_by_content_and_changes_no_run(store, moved, cli):
    store.evaluate_open_set()
    before = store.report(full=True)
    assert "24 recordings" in cli("relocate", moved).stdout
    paths = store.sql("select path from segments union select path from windows")["path"]
    assert set(paths.to_pylist()) == set(map(str, moved.rglob("*.wav")))
    assert store.embed("mfcc", seconds=1, costs="never")["embedded"].to_pylist() == [0]
    assert store.report(full=True) == before


@pytest.mark.parametrize(
    ("source", "named"), [("manifest.csv", ""), ("manifest.csv", ".."), ("", "")]
)
def test_a_relocated_corpus_follows_its_source_at_the_new_place(store, tmp_path, source, named):
    support.write_corpus(tmp_path / "old" / "here", support.SPEAKERS[:3])
    store.ingest(tmp_path / "old" / "here" / source)
    (tmp_path / "new").mkdir()
    there = (tmp_path / "old" / "here").rename(tmp_path / "new" / "there")
    store.relocate(there / named)
    shutil.rmtree(there / "Oxblood")
    lines = (there / "manifest.csv").read_text().splitlines(keepends=True)
    (there / "manifest.csv").write_text("".join(line for line in lines if "Oxblood" not in line))
    summary = store.ingest(there / source)
    assert (summary.corpus, summary.removed, summary.speakers) == ("here", 2, 2)


def test_changed_audio_is_reported_and_never_embedded_or_pointed_at(store, moved, tmp_path):
    store.relocate(moved)
    changed, gone = sorted((moved / "Oxblood").rglob("*.wav"))
    changed.write_bytes(changed.read_bytes()[:-2] + b"\1\2")
    with pytest.raises(EvalstoreError, match="has changed since"):
        store.embed(support.plugin_spec(tmp_path), **PLAN)
    sql = "from embeddings join windows using (window_id) where model = 'bands' and path = ?"
    assert not len(store.sql(sql, [str(changed)]))
    gone.unlink()
    store.check()
    with pytest.raises(EvalstoreError, match=r"(?s)wav has changed since.*wav is missing"):
        store.check(audio=True)
    before = dump(store.path)
    with pytest.raises(EvalstoreError, match="bytes of 2 recordings, such as Oxblood/"):
        store.relocate(moved)
    assert dump(store.path) == before


def test_a_dropped_speakers_vectors_leave_the_bytes(rich, cli, monkeypatch):
    support.uncompressed(rich, rich.path.with_stem("plain"), monkeypatch).path.replace(rich.path)
    clean = "select window_id from windows where speaker = 'Quillon'"
    degraded = f"select window_id from degraded_windows where clean_id in ({clean})"
    own = f"window_id in ({clean} union {degraded})"
    pieces = support.vector_bytes(rich, own)
    others = rich.sql(f"from embeddings where not {own} order by all")
    content = rich.path.read_bytes()
    assert all(piece in content for piece in pieces)
    rich.sql("create table mine as select 7 as x", write=True)
    rich.path.chmod(0o600)
    assert "Quillon" in str(dump(rich.path)["error_sources"])

    assert "audit, leave-one-out, verify" in cli("drop", "speaker", "Quillon", ok=False).stderr
    result = cli("drop", "speaker", "Quillon", "--with-runs")
    assert "audit, leave-one-out, verify" in result.stdout
    assert "lists lose their trials, with the scores of those: pairs" in result.stderr

    content, tables = rich.path.read_bytes(), dump(rich.path)
    assert not any(piece in content for piece in pieces)
    assert rich.sql("from embeddings order by all") == others
    [kept] = rich.sql("select run from runs where run like 'not-erased-%'")[0].to_pylist()
    assert not tables["enrolments"]
    assert not tables["error_sources"] + tables["operating_points"]
    assert {row.partition(",")[0] for row in tables["run_breakdowns"]} == {f"({kept}"}
    assert (len(tables["recordings"]), len(tables["runs"]), len(tables["mine"])) == (22, 2, 1)
    assert rich.path.stat().st_mode & 0o777 == 0o600
    assert [path.name for path in rich.path.parent.iterdir()] == [rich.path.name]
    rich.check()
    assert "no speaker named" in cli("drop", "speaker", "Quillon", ok=False).stderr


@pytest.mark.parametrize(
    "command",
    [
        ["drop", "corpus", CORPUS, "--with-runs"],
        ["drop", "model", "bands", "--with-runs"],
        ["drop", "condition", "noise:10", "--with-runs"],
        ["drop", "gallery", "default"],
        ["enroll", "Quillon", "--remove"],
        ["enroll", "Quillon", "CLIP", "--replace"],
    ],
    ids=" ".join,
)
def test_no_removed_vector_stays_in_the_bytes(rich, cli, monkeypatch, command):
    def pieces():
        rows = rich.sql("select vector from embeddings union all select vector from enrolments")
        return {np.array(each[1:5], np.float32).tobytes() for each in rows["vector"].to_pylist()}

    [clip] = rich.sql("select max(path) from segments")[0].to_pylist()
    # Unlike any planned window, so that no other row holds the same bytes.
    rich.sql("update enrolments set vector = list_transform(vector, lambda x: 3 * x)", write=True)
    support.uncompressed(rich, rich.path.with_stem("plain"), monkeypatch).path.replace(rich.path)
    before, content = pieces(), rich.path.read_bytes()
    cli(*(clip if word == "CLIP" else word for word in command))
    removed, left = before - pieces(), rich.path.read_bytes()
    assert removed
    assert all(piece in content and piece not in left for piece in removed)
