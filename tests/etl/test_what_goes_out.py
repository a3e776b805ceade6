"""Outputs hold nothing that has left the corpus, leave nothing behind, and stay private."""

import os
import stat
import subprocess
import sys
import time

import numpy as np
import pyarrow.parquet as pq
import pytest
from corrections_support import PLAN, changed, column, filled, write_audio, write_rows
from sharing_support import copy_of, dump

from evalstore import EvalstoreError, Store
from evalstore.etl.outputs import files
from evalstore.etl.vectors import writing
from evalstore.schema.files import scratch_folder

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX rights and signals")
OUTPUTS = [
    "export OUT.duckdb",
    "export OUT --parquet",
    "report -o OUT.md",
    "diff first first -o OUT.txt",
    "sql from\tmodels -o OUT.csv",
    "rule first -o OUT.json",
    "write manifest -o OUT.csv",
    "write windows -o list.csv --audio OUT",
    "write trials drawn -o OUT.txt",
    "write embeddings ltas -o v.ark --scp OUT.scp",
]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ward")
    rows = write_audio(folder)
    store = filled(folder, "ward", rows)
    store.trials("drawn")
    store.evaluate_open_set("first", far=0.2)
    return folder, rows, store


@pytest.fixture
def store(source, tmp_path):
    return copy_of(source[2], tmp_path / "test.duckdb")


@pytest.fixture
def out(tmp_path, monkeypatch):
    (folder := tmp_path / "out").mkdir()
    monkeypatch.chdir(folder)
    before = os.umask(0o022)
    yield folder
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def lose_a_clip_and_a_speaker(source, store):
    changes = {"10": None} | {f"5{clip}": None for clip in range(4)}
    store.ingest(write_rows(source[0] / "ward.csv", changed(source[1], changes)))
    store.fix_exclude("20.wav")


def test_no_vector_or_trial_of_departed_audio_is_written(source, store, out, caplog):
    before = store.write_embeddings("ltas", "all.npz")
    lose_a_clip_and_a_speaker(source, store)
    gone = ("audio/10", "audio/5", "audio/20")
    expected = [key for key in np.load("all.npz")["id"] if not key.startswith(gone)]
    after = store.write_embeddings("ltas", "less.npz")
    assert list(np.load("less.npz")["id"]) == expected
    assert f"Left out {before - after} vectors of audio that has left" in caplog.text
    with pytest.raises(EvalstoreError, match="lost or excludes"):
        store.write_trials("drawn", "trials.txt")


@pytest.mark.parametrize("options", [{}, {"no_embeddings": True}])
def test_no_copy_has_departed_audio(source, store, out, caplog, options):
    lost = column(store, "select recording from segments where name similar to '.*/(10|5.).wav'")
    store.fix_relabel("10.wav", "Anselm")
    lose_a_clip_and_a_speaker(source, store)
    store.embed("ltas", **PLAN)
    store.evaluate_open_set("second", far=0.2)
    copy = Store(store.export("copy.duckdb", **options))
    for word in ("Fionnula", "audio/10", "audio/5", *lost):
        assert word in str(dump(store.path))
        assert word not in str(dump(copy.path))
    assert column(copy, "from windows where segment = 'audio/20.wav'") == []
    assert column(copy, "from current_runs") == ["second"]
    assert "left its corpus: first, drawn." in caplog.text


def test_a_run_that_is_named_brings_no_vector_of_departed_audio(source, store, out):
    lose_a_clip_and_a_speaker(source, store)
    copy = Store(store.export("copy.duckdb", run="first"))
    assert copy.report("first", full=True) == store.report("first", full=True)
    assert len(copy.sql("from unlisted_windows")) > 0
    assert len(copy.sql("from embeddings semi join unlisted_windows using (window_id)")) == 0


def test_vectors_are_the_same_in_small_batches(store, out, monkeypatch):
    [dim] = column(store, "select dim from models")
    monkeypatch.setattr(writing, "_BATCH_BYTES", 4 * dim * 5)
    sql = "from embeddings join windows using (window_id) order by segment, start_s"
    expected = np.array(store.sql(sql)["vector"].to_pylist(), np.float32)
    for name in ("v.npz", "v.parquet"):
        store.write_embeddings("ltas", name)
    assert np.array_equal(np.load("v.npz")["vector"], expected)
    assert np.array_equal(pq.read_table("v.parquet")["vector"].to_pylist(), expected)
    assert pq.ParquetFile("v.parquet").num_row_groups > 5


@posix
@pytest.mark.parametrize("line", OUTPUTS)
def test_no_output_is_more_open_than_the_store(store, cli, out, line):
    store.path.chmod(0o640)
    cli(*line.split(" "))
    assert {mode(path) for path in out.rglob("*") if path.is_file()} == {0o640}
    assert "parquet" not in line or mode(out / "OUT") == 0o750
    assert os.umask(0o022) == 0o022


@posix
@pytest.mark.parametrize("unnamed", [True, False])
def test_a_replaced_file_gets_no_more_open(store, out, monkeypatch, unnamed):
    if not unnamed:
        monkeypatch.setattr(files, "_unnamed", lambda *_: None)
    for own, old, new in [(0o644, 0o600, 0o600), (0o600, 0o666, 0o600), (0o444, 0o644, 0o644)]:
        store.path.chmod(own)
        (target := out / ("x" * 251 + ".csv")).touch()
        target.chmod(old)
        with files.replacing(target, store.db) as file:
            file.write("new")
            assert all(mode(path) == 0o700 for path in out.iterdir() if path != target)
        assert (mode(target), target.read_text(), list(out.iterdir())) == (new, "new", [target])


@posix
def test_the_log_and_a_rewritten_store_are_private_too(store, out):
    store.path.chmod(0o600)
    with store.db.write() as con:
        con.execute("delete from skipped_rows; update corpora set synthetic = true; commit; begin")
        assert mode(store.db.log_file) == 0o600
    store.db.rewrite(lambda con: None)
    assert mode(store.path) == 0o600
    (out / "made.duckdb").touch(0o600)
    with Store(out / "made.duckdb").db.write(create=True):
        assert mode(out / "made.duckdb") == 0o600


@pytest.mark.parametrize("line", OUTPUTS)
def test_a_name_that_is_too_long_is_refused(store, cli, out, line):
    assert "is too long" in cli(*line.replace("OUT", "x" * 300).split(" "), ok=False).stderr
    assert not list(out.iterdir())


def test_the_longest_name_works(store, out):
    target = store.export("가" * 82 + "xx.duckdb")
    assert list(out.iterdir()) == [target]
    Store(target.rename("short.duckdb")).check()


KILLED = """
import os, sys
from evalstore import Store
from evalstore.etl.outputs import exchange
from evalstore.etl.sharing import export
export._write_parquet = exchange._write_beside = lambda *_: os.killpg(0, 9)
store = Store(sys.argv[1])
"""


@posix
@pytest.mark.slow
@pytest.mark.parametrize("call", ["export('t', parquet=True)", "write_trials('drawn', 't.txt')"])
def test_a_kill_leaves_nothing(store, out, call):
    command = [sys.executable, "-c", f"{KILLED}store.{call}", store.path]
    assert subprocess.run(command, start_new_session=True, check=False).returncode == -9
    deadline = time.monotonic() + 20
    while list(out.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not list(out.iterdir())


def test_what_a_power_cut_left_goes_with_the_next_export_of_any_name(store, out):
    for folder, name in ((".old.duckdb.part-cut", "copy.duckdb"), (".mine.part-1", "notes")):
        (out / folder).mkdir()
        for each in ("lock", name):
            (out / folder / each).touch()
    with scratch_folder(out / "busy") as busy:
        (busy / "copy.duckdb").touch()
        store.export("new.duckdb", no_embeddings=True)
        assert {path.name for path in out.iterdir()} == {".mine.part-1", busy.name, "new.duckdb"}
