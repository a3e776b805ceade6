"""Stores that are larger than memory: DuckDB's share, spilled files, and running out."""

import os
import shutil
import signal
import subprocess
import sys

import duckdb
import generated
import memory as benchmark
import numpy as np
import pyarrow as pa
import pytest
from sharing_support import dump

from evalstore import EvalstoreError, Store
from evalstore.analytics.audit import copies, segments
from evalstore.etl.sharing import export, merge
from evalstore.schema import memory, removal
from evalstore.schema.rows import insert

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps are Linux's")

EVALSTORE = [sys.executable, "-m", "evalstore"]
SPILLING = "select max(n) from (select count(*) as n from range(100000000000) group by range)"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("small") / "store.duckdb")
    return generated.fill(store, 12, {"one": 0.5, "two": 0.9})


@pytest.fixture
def own(small, tmp_path):
    return Store(shutil.copy(small.path, tmp_path))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """330 MB of vectors, of which one model at one length has 10 MB."""
    folder = tmp_path_factory.mktemp("large")
    benchmark.generate(folder / "store.duckdb", benchmark.Shape(167, 60, 3, 12, 256))
    yield folder / "store.duckdb"
    shutil.rmtree(folder)


@pytest.mark.slow
def test_commands_stay_within_a_cap_that_could_not_hold_the_store(large):
    steps = benchmark.commands(large.parent, run="audited")
    cap = 600 * 10**6
    for step in ("audit", "export", "export-run", "export-anonymize", "drop-model", "merge"):
        status, _, peak, said = benchmark.measure(large, steps[step], cap, resident=True)
        assert status == 0, said
        assert peak < cap, step
        large.with_name("out.duckdb").unlink(missing_ok=True)


@pytest.mark.parametrize("resident", [False, True])
def test_a_query_takes_most_of_the_cap(small, tmp_path, resident):
    sql = "select current_setting('memory_limit') as bytes"
    words = ["sql", sql, "-o", tmp_path / "found.csv"]
    status, _, _, said = benchmark.measure(small.path, words, 1200 * 10**6, resident)
    assert status == 0, said
    assert (tmp_path / "found.csv").read_text().split()[1:] == ["610.3", "MiB"]


def test_a_command_that_exceeds_ulimit_says_so(small):
    words = ["sql", "select len(list(range)) from range(1000000000)"]
    status, _, _, said = benchmark.measure(small.path, words, 800 * 10**6)
    assert (status, said.count("\n")) == (1, 1)
    assert "not enough memory" in said
    assert "`ulimit -v`, which allows 0.8 GB" in said


@pytest.mark.parametrize(
    "exhaust",
    [
        lambda: np.empty(2**60, np.uint8),
        lambda: pa.allocate_buffer(2**60),
        lambda: duckdb.connect(config={"memory_limit": "1MB"}).execute(
            "select list(range) from range(10000000)"
        ),
    ],
    ids=["numpy", "arrow", "duckdb"],
)
def test_running_out_half_way_is_one_message_and_changes_nothing(own, monkeypatch, exhaust):
    before = own.path.read_bytes()
    monkeypatch.setattr(removal, "forget_unused_recordings", lambda con: exhaust())
    with pytest.raises(EvalstoreError, match=r"^There is not enough memory[^\n]*$"):
        own.drop("speaker", "s0001")
    assert own.path.read_bytes() == before
    assert list(own.path.parent.iterdir()) == [own.path]


def test_a_commit_that_lacks_memory_is_not_called_a_damaged_file(own):
    failure = duckdb.TransactionException("Failed to commit: failed to pin block of size 256.0 KiB")
    with pytest.raises(EvalstoreError, match="not enough memory"), own.db.write():
        raise failure


@pytest.mark.slow
@pytest.mark.parametrize("hit", [signal.SIGTERM, signal.SIGKILL])
def test_spilled_data_is_private_and_does_not_stay(own, tmp_path, hit):
    (spills := tmp_path / "spills").mkdir()
    environment = os.environ | {"TMPDIR": str(spills), "SLURM_MEM_PER_NODE": "500"}
    command = [*EVALSTORE, "--db", own.path, "sql"]
    with subprocess.Popen([*command, SPILLING], env=environment) as job:
        try:
            while not (files := list(spills.glob("*/*"))):
                with pytest.raises(subprocess.TimeoutExpired):
                    job.wait(0.05)
            assert files[0].parent.stat().st_mode & 0o777 == 0o700
            job.send_signal(signal.SIGSTOP)
            memory._clear_spills(spills)
            assert any(spills.glob("*/*")), "a living command's files were removed"
        finally:
            job.send_signal(hit)
            job.send_signal(signal.SIGCONT)
    assert job.returncode == -hit
    if hit == signal.SIGKILL:
        subprocess.run([*command, "select 1"], env=environment, check=True)
    assert not any(spills.iterdir())


def test_a_transaction_does_not_keep_the_batches_that_it_inserted(own):
    with own.db.write() as con:
        con.execute("create table numbers (n bigint)")
        before = pa.total_allocated_bytes()
        for _ in range(3):
            insert(con, "numbers", pa.table({"n": pa.repeat(1, 100_000)}))
        assert pa.total_allocated_bytes() - before < 800_000


def test_a_merge_in_small_batches_takes_every_missing_vector(own, small, monkeypatch):
    own.sql("delete from embeddings_32 where window_id % 3 = 0 or model = 'two'", write=True)
    monkeypatch.setattr(merge, "BATCH_ROWS", 50)
    own.merge(small.path)
    assert dump(own.path)["embeddings_32"] == dump(small.path)["embeddings_32"]


def test_an_audit_in_small_blocks_finds_the_same(store, monkeypatch):
    generated.add_corpus(store, 30)
    windows = generated.planned(store)
    matrix = generated.voices(windows, 0.8)
    starts = dict(
        zip(*store.sql("select window_id, start_s from windows").to_pydict().values(), strict=True)
    )
    places = np.array([starts[each] for each in windows["window_id"]])
    for place in np.unique(places):
        rows = np.random.default_rng(int(place)).permutation(np.flatnonzero(places == place))
        matrix[rows[0]] = matrix[rows[1]] + 0.01
    generated.add_model(store, "model", windows, matrix)

    def found(run):
        tables = ("label_audit", "suspect_segments", "similar_speakers", "duplicate_segments")
        sql = "select * exclude (run) from {} where run = ? order by all"
        return [store.sql(sql.format(table), [run]).to_pylist() for table in tables]

    with monkeypatch.context() as patch:
        patch.setattr(copies, "nearly_copies", lambda vectors, rows, pivots: rows)
        whole = found(store.audit(name="whole"))
    monkeypatch.setattr(segments, "_BLOCK_WINDOWS", 20)
    monkeypatch.setattr(copies, "_TILE", 2)
    assert len(whole[-1]) > 10
    assert found(store.audit(name="blocks")) == whole


def test_a_copy_in_small_batches_is_whole_and_in_the_order_of_its_new_names(
    own, tmp_path, monkeypatch
):
    own.evaluate("open-set", name="run")
    monkeypatch.setattr(export, "BATCH_ROWS", 50)
    part = dump(own.export(tmp_path / "part.duckdb", run="run"))
    whole = dump(own.path)
    assert [name for name in whole if part[name] != whole[name]] == []

    hidden = Store(own.export(tmp_path / "hidden.duckdb", anonymize=True))
    keys = hidden.sql("select model, window_id from embeddings_32").to_pydict().values()
    assert list(zip(*keys, strict=True)) == sorted(zip(*keys, strict=True))
    voices = "select list_sort(list(vector)) from embeddings join windows using (window_id) "
    voices += "group by speaker order by all"
    assert hidden.sql(voices) == own.sql(voices)


def test_other_work_takes_a_quarter_of_the_cap(small, monkeypatch):
    monkeypatch.setattr(memory, "address_space", lambda: 1200 * 10**6)
    with small.db.read() as con:
        assert con.execute("select current_setting('memory_limit')").fetchall() == [("190.7 MiB",)]


def test_a_spill_folder_may_vanish_while_old_ones_are_cleared(tmp_path, monkeypatch):
    ending, killed = (tmp_path / f"evalstore-spill-{name}" for name in ("ending", "killed"))
    for folder in (ending, killed):
        folder.mkdir()
    (killed / "duckdb_temp_0").touch()
    scandir = os.scandir

    def too_late(path):
        if str(path) == str(ending):
            ending.rmdir()
        return scandir(path)

    monkeypatch.setattr(os, "scandir", too_late)
    memory._clear_spills(tmp_path)
    assert not list(tmp_path.iterdir())
