"""Huge, deep and long input works or is refused by one message, and the store stays as it was."""

import json
import shlex
import shutil
import struct
import sys
import zipfile

import generated
import memory as benchmark
import numpy as np
import openpyxl
import pytest

from evalstore import EvalstoreError, Store
from evalstore.analytics.backends import plda
from evalstore.analytics.kinds import KINDS, settings_of
from evalstore.etl.tables.records import DECODER
from evalstore.etl.text import read_lines
from evalstore.etl.vectors import arrays, npy
from evalstore.etl.vectors.reading import read_vectors
from evalstore.options import LEAST_RATE
from evalstore.schema import limits, memory

CAP = 25 * 10**8
LONG = "n" * 300
linux = pytest.mark.skipif(sys.platform != "linux", reason="caps are Linux's")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return generated.fill(Store(tmp_path_factory.mktemp("small") / "s.duckdb"), 12, {"one": 0.5})


@pytest.fixture
def refused(small, store, cli, tmp_path, monkeypatch):
    """The message of a command that must fail in 2.5 GB and change nothing."""
    shutil.copy(small.path, store.path)
    monkeypatch.setattr(memory, "address_space", lambda: CAP)
    monkeypatch.chdir(tmp_path)

    def run(line):
        said = cli(*shlex.split(line), ok=False).stderr
        assert store.path.read_bytes() == small.path.read_bytes()
        assert len(said) < 5000
        return said

    return run


def sparse(path, start, size):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


def claiming(shape):
    header = repr({"descr": "<f4", "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    return b"\x93NUMPY\1\0v\0" + header.encode()


TENSOR = json.dumps({"x": {"dtype": "F32", "shape": [10**6, 500], "data_offsets": [0, 2 * 10**9]}})
ROOM, LINE = "it needs at least", "line 1 is longer than the limit"
HUGE = {
    "claim.npy --as embeddings": (claiming((10**9, 192)), 200, "its header claims"),
    "tall.npy --as embeddings": (claiming((10**7, 192)), 768e7 + 128, ROOM),
    "wide.npy --as embeddings": (claiming((9, 65536)), 3e6, "with 65,536 numbers in a vector"),
    "x.safetensors --as embeddings": (struct.pack("<Q", len(TENSOR)) + TENSOR.encode(), 2e9, ROOM),
    "x.ark --as embeddings": (b"u \0BFV \4" + struct.pack("<i", 10**9), 5e9, ROOM),
    "vectors.csv --as embeddings": (b"id,v1,v2\n" + b"u,0.5,0.5\n" * 9999, 19e8, ROOM),
    "manifest.csv": (b"path,speaker\n" * 999, 19e8, ROOM),
    "turns.rttm --as rttm": (b"SPEAKER a 1 0 1 <NA> <NA> b\n" * 999, 19e8, ROOM),
    "trials.csv --as trials": (b"a,b,1\n" * 2_800_000, 19e8, ROOM),
    "line.csv --as trials": (b"a,b" * 9999, 19e8, LINE),
    "line.csv --as embeddings": (b"a,b" * 9999, 19e8, LINE),
    "cell.csv": (b"a" * 9999, 2e6, LINE),
}


@pytest.mark.parametrize("words", HUGE)
def test_a_file_that_cannot_fit_is_refused_early(refused, tmp_path, words):
    start, size, message = HUGE[words]
    sparse(tmp_path / words.split()[0], start, int(size))
    assert message in refused(f"ingest {words}")


def test_archives_that_claim_too_much(refused):
    with zipfile.ZipFile("x.npz", "w") as archive:
        archive.writestr("x.npy", claiming((10**9, 192)))
    assert "its header claims" in refused("ingest x.npz --as embeddings")
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "path"
    book.save("far.xlsx")
    assert "A1:XFD1048576" in refused("ingest far.xlsx")


def test_the_limit_on_a_line_is_exact(tmp_path):
    full = "a" * limits.LINE_CHARACTERS
    (file := tmp_path / "list").write_text(f"b\n{full}\n{full}")
    assert len(read_lines(file, None)) == 3
    file.write_text(f"b\n{full}\n{full}a\nb")
    with pytest.raises(EvalstoreError, match="line 3 is longer"):
        read_lines(file, None)


@pytest.mark.parametrize(("shape", "kind"), [((50, 8), "<f4"), ((50, 3, 8), ">f8")])
def test_a_streamed_matrix_is_the_one_in_the_file(store, tmp_path, monkeypatch, shape, kind):
    np.save(file := tmp_path / "x.npy", np.random.default_rng(0).normal(size=shape).astype(kind))
    whole = read_vectors(file, "x").matrix
    monkeypatch.setattr(npy, "_MOST_MAPPED", 0)
    streamed = read_vectors(file, "x").matrix
    assert isinstance(streamed, arrays.Streamed)
    for rows in (7, np.array([0, 1, 2, 9, 4, 4, 49]), np.arange(50) % 3 > 0, np.arange(0)):
        assert np.array_equal(np.asarray(streamed[rows]), whole[rows])
    store.ingest(file, as_="embeddings", ids=[f"u{n:02}" for n in range(50)])
    found = store.sql(
        "select vector from embeddings join windows using (window_id) order by segment"
    )
    assert np.array_equal(found[0].to_pylist(), whole)


def test_plda_finds_the_same_axes_in_a_few_long_vectors():
    rows = np.random.default_rng(0).normal(size=(10, 50))
    variances, axes = plda._principal_axes(rows)
    expected, their_axes = np.linalg.eigh(rows.T @ rows)
    assert variances == pytest.approx(expected[-10:])
    assert np.abs(axes.T @ their_axes[:, -10:]) == pytest.approx(np.eye(10), abs=1e-8)


@pytest.mark.parametrize("value", [10**400, 10**12, -1e9, float("nan"), float("inf"), 1e-320])
@pytest.mark.parametrize("kind", KINDS)
def test_no_setting_takes_an_absurd_number(kind, value):
    for name, field in settings_of(kind).__dataclass_fields__.items():
        if "option" in field.metadata and (
            value != 1e-320 or name not in ("collar_s", "fixed_threshold")
        ):
            with pytest.raises((ValueError, EvalstoreError)):
                field.metadata["option"].parser.parse(value)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate verification --resamples 1000000000", "from 100 to 100,000"),
        ("power --far 1e-320", "too near 0"),
        (f"trials t --impostors {10**30}", "from 1 to 2,147,483,647"),
        (f"diarize a.wav --speakers {10**30}", "from 1 to 2,147,483,647"),
        ("explore --no-browser --port 70000", "--port 70000"),
        (f"info --db {LONG[:240]}", "too long for a store's name"),
        (f"info --db {LONG}/s.duckdb", "too long"),
        (f"ingest {LONG}", "too long"),
        (f"ingest {LONG} --as embeddings", "too long"),
        (f"merge {LONG}", "too long"),
        (f"evaluate open-set --protocol {LONG}", "too long"),
        ("ingest '~$list.xlsx'", "put ./ before it"),
        (f"sql 'select {'(' * 5000}1{')' * 5000}'", "depth limit"),
        (f"trials t --where '{'(' * 5000}true{')' * 5000}'", "--where"),
    ],
    ids=lambda text: text[:30],
)
def test_an_option_past_its_limit(refused, line, message):
    assert message in refused(line)


def test_the_smallest_rate_can_be_evaluated(small, tmp_path):
    assert Store(shutil.copy(small.path, tmp_path)).evaluate_open_set(far=LEAST_RATE)


@pytest.mark.parametrize("levels", [500, 50_000])
def test_deep_nesting(refused, tmp_path, levels):
    deep = "[" * levels + "]" * levels
    (tmp_path / "a.json").write_text(deep)
    (tmp_path / "a.jsonl").write_text(f'{{"path": "a", "speaker": "b"}}\n{{"x": {deep}}}')
    (tmp_path / "a.toml").write_text(f"far = {deep}")
    assert "more than 100 levels" in refused("ingest a.json")
    assert "line 2: is not valid JSON (it is nested" in refused("ingest a.jsonl")
    assert "a.toml is nested too deeply" in refused("evaluate open-set --protocol a.toml")
    assert DECODER.decode("[[]," + "[" * 99 + "]" * 100)


def test_python_gets_the_same_messages(store, monkeypatch):
    with pytest.raises(EvalstoreError, match="too long"):
        store.ingest(LONG)
    monkeypatch.setattr(arrays, "floats", lambda values: np.empty(2**60, np.uint8))
    with pytest.raises(EvalstoreError, match="not enough memory"):
        store.ingest(np.ones((2, 2)), as_="embeddings", name="m", ids=["a", "b"])


def test_a_query_may_set_its_own_memory(small):
    found = small.sql("set memory_limit = '200MiB'; select current_setting('memory_limit')")
    assert found[0].to_pylist() == ["200.0 MiB"]


@linux
@pytest.mark.slow
def test_an_npy_file_larger_than_the_cap_is_read_to_its_end(store, tmp_path):
    rows = 75_000
    sparse(tmp_path / "x.npy", claiming((rows, 4096)), 128 + rows * 4096 * 4)
    (tmp_path / "ids").write_text("\n".join(f"u{row}" for row in range(rows)))
    words = ["ingest", tmp_path / "x.npy", "--as", "embeddings", "--ids", tmp_path / "ids"]
    said = benchmark.measure(store.path, words, 12 * 10**8)[-1]
    assert "a zero or non-finite vector for 75,000 ids" in said
