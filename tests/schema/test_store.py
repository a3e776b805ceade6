"""The file, its runs, and the commands that ask and tidy it."""

import csv
import io
import json
import shutil
import subprocess
import sys

import duckdb
import generated
import numpy as np
import pytest

from evalstore import EvalstoreError, Store
from evalstore.schema import locks, vectors


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store") / "template.duckdb")
    generated.fill(store, 24, {"a": 1.0})
    windows = generated.planned(store)
    generated.add_model(store, "b", windows, generated.voices(windows, 1.2, dim=16))
    store.evaluate_open_set()
    return store.path


@pytest.fixture
def filled(store, template):
    shutil.copy(template, store.path)
    return store


def column(store, sql):
    return store.sql(sql).column(0).to_pylist()


def test_every_table_view_and_column_has_a_comment(filled):
    assert not column(
        filled,
        "select table_name from duckdb_tables() where comment is null or comment = '' union all "
        "select view_name from duckdb_views() where not internal "
        "and coalesce(comment, '') = '' union all "
        "select table_name || '.' || column_name from "
        "duckdb_columns() where not internal and comment is null",
    )


def test_plain_duckdb_reads_every_view_without_evalstore(filled):
    filled.evaluate_open_set(splits=2)
    script = (
        "import duckdb, json, sys; offline = {'autoinstall_known_extensions': False};"
        "con = duckdb.connect(sys.argv[1], read_only=True, config=offline);"
        "views = con.sql('select schema_name, view_name from duckdb_views() where not internal');"
        "views = views.fetchall();"
        "print(json.dumps({v: len(con.sql(f'from {s}.{v}').fetchall()) for s, v in views}))"
    )
    counts = json.loads(subprocess.check_output([sys.executable, "-c", script, filled.path]))
    assert counts["embeddings"] == 2 * 24 * 14
    assert counts["centroids"] == 2 * 2 * 3 * 24
    # A probe is searched in each of two splits, and in the other run as known and as a stranger.
    assert counts["top_matches"] == 2 * 3 * (2 + 2) * 240
    assert counts["threshold_sweep"] > 2 * 3 * 2 * 4000


def test_vectors_lie_in_fixed_size_columns_and_are_finite(filled):
    assert column(filled, "select distinct typeof(vector) from embeddings_16") == ["FLOAT[16]"]
    for bad in (0, np.nan, np.inf):
        with pytest.raises(duckdb.ConstraintException), filled.db.write() as con:
            vectors.append(con, "b", np.array([1]), np.full((1, 16), bad, dtype=np.float32))


def test_a_write_that_fails_changes_nothing(filled):
    with pytest.raises(EvalstoreError):
        filled.sql("delete from segments; select error('stop')", write=True)
    assert column(filled, "select count(*) from segments") == [48]
    assert [path.name for path in filled.path.parent.iterdir()] == [filled.path.name]


@pytest.mark.parametrize("kind", ["text", "foreign", "cut", "folder", "newer"])
def test_a_file_that_is_no_store_is_named_and_left_alone(store, template, cli, kind):
    if kind == "text":
        store.path.write_text("path,speaker\na.wav,b\n")
    elif kind == "cut":
        store.path.write_bytes(template.read_bytes()[:20_000])
    elif kind == "folder":
        store.path.mkdir()
    elif kind == "newer":
        shutil.copy(template, store.path)
        with duckdb.connect(store.path) as con:
            con.execute("update store_info set format_version = 99")
    else:
        with duckdb.connect(store.path) as con:
            con.execute("create table mine (x integer)")
    before = store.path.is_file() and store.path.read_bytes()
    for command in (["info"], ["report"], ["sql", "--write", "create table x (y integer)"]):
        message = cli(*command, ok=False).stderr
        assert str(store.path) in message
        assert ("Upgrade evalstore" in message) == (kind == "newer")
    assert before == (store.path.is_file() and store.path.read_bytes())


def test_reading_makes_no_store(store, cli):
    assert "evalstore ingest" in cli("info", ok=False).stderr
    assert not store.path.exists()


def test_whoever_waits_is_told_who_holds_the_file(filled, monkeypatch):
    script = "import duckdb, sys; con = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    monkeypatch.setattr(locks, "WAIT_S", 0.2)
    with subprocess.Popen([sys.executable, "-c", script, filled.path], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(EvalstoreError, match=f"PID {holder.pid}"):
            filled.info()
        holder.communicate(b"\n")


def test_the_store_is_named_before_or_after_the_verb_or_by_the_environment(filled, monkeypatch):
    def run(*words):
        return subprocess.check_output(
            [sys.executable, "-m", "evalstore", *map(str, words)], text=True
        )

    query = ("sql", "select count(*) as n from models", "--format", "csv")
    assert run(*query, "--db", filled.path) == "n\n2\n"
    monkeypatch.setenv("EVALSTORE_DB", str(filled.path))
    assert run(*query) == "n\n2\n"


def test_a_plain_query_imports_nothing_heavy(filled):
    script = (
        "import sys; from evalstore.commands import main;"
        "main(['sql', 'select 1', '--db', sys.argv[1]], standalone_mode=False);"
        "print(sorted({'numpy', 'pyarrow', 'sqlglot', 'jinja2', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, filled.path], text=True).endswith(
        "[]\n"
    )


def test_sql_is_read_only_and_confined_unless_told_otherwise(filled, cli, tmp_path):
    assert "--write" in cli("sql", "delete from runs", ok=False).stderr
    cli("sql", "--write", "create table mine as select 7 as x")
    assert column(filled, "from mine") == [7]
    (outside := tmp_path / "outside.csv").write_text("x\n5\n")
    assert "--allow" in cli("sql", f"from '{outside}'", ok=False).stderr
    assert cli("sql", f"from '{outside}'", "--allow", outside, "--format", "csv").stdout == "x\n5\n"


def test_sql_formats_keep_text_as_text(filled, cli):
    query = (
        "select '=1+1' as a, -2.5::double as b, null as c, 'nan'::double as d, "
        "'김\x1b[0m' as e, [1, 2] as f"
    )
    assert json.loads(cli("sql", query, "--format", "json").stdout) == [
        {"a": "=1+1", "b": -2.5, "c": None, "d": None, "e": "김\x1b[0m", "f": [1, 2]}
    ]
    [_, row] = csv.reader(io.StringIO(cli("sql", query, "--format", "csv").stdout))
    assert row[:3] == ["'=1+1", "-2.5", ""]
    assert "김\\x1b[0m" in cli("sql", query).stdout
    assert json.loads(cli("sql", "from runs limit 0", "--format", "json").stdout) == []
    assert "speaker" in cli("sql", "describe segments").stdout


def test_output_never_replaces_a_store_or_a_good_file_with_half_a_result(filled, cli, tmp_path):
    assert (
        "DuckDB file" in cli("sql", "select 1", "--format=csv", "-o", filled.path, ok=False).stderr
    )
    cli("sql", "select 1 as x", "-o", tmp_path / "out.csv")
    cli("sql", "select error('stop')", "-o", tmp_path / "out.csv", ok=False)
    assert (tmp_path / "out.csv").read_text() == "x\n1\n"


def test_a_later_model_leaves_a_run_current_and_report_takes_it_in(filled):
    before = filled.report("leave-one-out")
    assert filled.report() == before
    windows = generated.planned(filled)
    generated.add_model(filled, "c", windows, generated.voices(windows, 0.5))
    assert filled.report("leave-one-out") == before
    assert "run leave-one-out-2" in filled.report()
    assert filled.info()["runs"]["current"].to_pylist() == [True, True]


def test_a_run_is_only_replaced_by_its_equal(filled):
    assert filled.evaluate_open_set() == "leave-one-out"
    assert column(filled, "select count(*) from open_set_results") == [2 * 3 * 2]
    with pytest.raises(EvalstoreError, match="exists, with other settings"):
        filled.evaluate_open_set("leave-one-out", far=0.05)


def test_a_half_embedded_model_stops_the_run_rather_than_vanishing(filled):
    filled.sql("delete from embeddings_16 where rowid < 5", write=True)
    with pytest.raises(EvalstoreError, match=r"b lacks 5 of 336 windows.*evalstore embed b"):
        filled.report()
    assert filled.info()["models"]["missing"].to_pylist() == [0, 5]


def test_one_label_in_two_corpora_is_two_people_but_one_audio_is_refused(store):
    for name in ("x", "y"):
        generated.add_corpus(store, 6, name=name)
    windows = generated.planned(store)
    generated.add_model(store, "model", windows, generated.voices(windows, 0.1))
    store.evaluate_open_set()
    assert column(store, "select count(*) from run_speakers") == [12]
    assert column(store, "select min(top1) from open_set_summary") == [1]
    store.sql("update segments set recording = md5(name)", write=True)
    with pytest.raises(EvalstoreError, match="x and y hold the same audio"):
        store.evaluate_open_set()


@pytest.mark.parametrize(("kind", "name"), [("model", "b"), ("corpus", "generated")])
def test_drop_protects_runs_and_then_leaves_nothing_behind(filled, cli, kind, name):
    assert "leave-one-out" in cli("drop", kind, name, ok=False).stderr
    cli("drop", kind, name, "--with-runs")
    for key, value in [("run", "leave-one-out"), (kind, name)]:
        for table in column(
            filled, f"select table_name from duckdb_columns() where column_name = '{key}'"
        ):
            assert not len(filled.sql(f"from {table} where {key} = ?", [value])), table
    assert column(filled, "select count(*) from embeddings") == [336 if kind == "model" else 0]
    assert f"no {kind} named" in cli("drop", kind, name, ok=False).stderr


def test_scores_alone_give_a_report_and_are_dropped_list_by_list(filled, cli, tmp_path):
    (tmp_path / "trials").write_text("1 a b\n0 a c\n1 c d\n0 b d\n")
    (tmp_path / "scores").write_text("a b 0.9\na c 0.1\nc d 0.8\nb d 0.2\n")
    for store in (Store(tmp_path / "bare.duckdb"), filled):
        for name in ("one", "two"):
            store.ingest(tmp_path / "trials", as_="trials", name=name)
            store.ingest(tmp_path / "scores", as_="scores", name="system", trials=name)
        text = store.report()
        [listed] = set(column(store, "select trials_sha256[:12] from trial_lists"))
        assert [part for part in ("0.00%", listed, "0.01", "imported") if part not in text] == []
    assert column(filled, "select kind from runs join current_runs using (run) order by kind") == [
        "open-set",
        "verification",
        "verification",
    ]
    assert "--trials" in cli("drop", "scores", "system", "--with-runs", ok=False).stderr
    cli("drop", "scores", "system", "--with-runs", "--trials", "one")
    assert column(filled, "select distinct trial_list from trial_scores") == ["two"]
    assert column(filled, "select count(*) from runs") == [2]


def test_models_that_share_no_length_give_a_run_of_the_larger_group(store):
    generated.add_corpus(store, 12, seconds=(2, 4))
    windows = generated.planned(store)
    for model, seconds in [("a", 2), ("b", 4), ("c", 4)]:
        own = {name: values[windows["seconds"] == seconds] for name, values in windows.items()}
        generated.add_model(store, model, own, generated.voices(own, 1))
    assert "--models a" in " ".join(store.report().split())
    assert column(store, "select model from run_models order by model") == ["b", "c"]
