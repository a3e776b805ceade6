"""A format 1 store loses nothing: left by a killed job, read-only, or hit during its upgrade."""

import json
import os
import random
import subprocess
import sys
import venv

import crashing
import format_1_questions as questions
import format_1_support as support
import numpy as np
import pytest
from format_1_support import assert_same, files_of, format_of, given, opened
from needs import missing
from sharing_support import OFFLINE, dump, notebook

from evalstore.embed.spool import Spool
from evalstore.schema import relations

pytestmark = pytest.mark.slow
forks = pytest.mark.skipif(os.name == "nt", reason="forks")
WRITE = ["sql", "--write", "create table if not exists mine as select 1 as n"]
LTAS = "select count(*) from embeddings where model = 'ltas'"


def command(store, *words):
    return [sys.executable, "-m", "evalstore", "--db", str(store.path), *words]


@pytest.mark.parametrize("name", ["logged", "spooled", "stand-in"])
def test_what_a_killed_job_left_is_read_untouched_and_taken_in_by_check(tmp_path_factory, name):
    store, before = opened(name, "in place", tmp_path_factory), given()["stores"][name]
    assert len(left := files_of(store)) > 1
    store.info()
    store.report("holdout")
    store.export(tmp_path_factory.mktemp("out") / "copy.duckdb")
    assert store.sql("from current_runs order by run")["run"].to_pylist() == before["current"]
    assert files_of(store) == left
    store.check()
    assert_same(questions.figures(store), before["checked"])
    # The stand-in's model never reached the store, so its vectors wait for the embed.
    assert files_of(store).keys() == (left.keys() if name == "stand-in" else {store.path})


@pytest.mark.parametrize("name", ["logged", "spooled", "stand-in"])
def test_the_killed_job_runs_again_and_redoes_nothing(tmp_path_factory, name, monkeypatch):
    store, save, made = opened(name, "in place", tmp_path_factory), Spool.save, []
    kept = store.sql(LTAS)[0][0].as_py()
    kept += sum(len(np.load(file)["ids"]) for file in Spool(store.db).files())

    def counting(spool, batches, wait_s):
        made.extend(window for _, output in batches for window in output.vectors)
        return save(spool, batches, wait_s)

    monkeypatch.setattr(Spool, "save", counting)
    store.relocate(support.audio(tmp_path_factory))
    store.embed("ltas", seconds=2, **questions.PLAN)
    assert kept > 0
    assert len(made) + kept == store.sql(LTAS)[0][0].as_py() == 12 * 8
    assert list(files_of(store)) == [store.path]
    store.check()


@pytest.mark.parametrize("name", ["small", "logged"])
def test_reading_works_on_a_read_only_disk(tmp_path_factory, tmp_path, name):
    store = opened(name, "in place", tmp_path_factory)
    script = 'mount --bind -o ro "$0" "$0"; test ! -w "$0"; "$@"'
    confined = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, store.path.parent]
    if sys.platform != "linux" or subprocess.run([*confined, "true"], check=False).returncode:
        missing("may not make a mount namespace")
    for words in (["report", "holdout"], ["check"], ["export", tmp_path / "copy.duckdb"]):
        subprocess.run([*confined, *command(store, *words)], check=True)
    refused = subprocess.run([*confined, *command(store, *WRITE)], capture_output=True, text=True)
    assert "is read-only" in refused.stderr


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with crashing.server(tmp_path_factory.mktemp("left-behind")) as ask:
        yield lambda store, **options: ask(["--db", store.path, *WRITE], **options)


def rows_of(store):
    return {name: rows for name, rows in dump(store.path, ["applied_at"]).items() if name != "mine"}


@pytest.fixture(scope="module")
def undisturbed(run, tmp_path_factory):
    """The rows before and after an upgrade of a store that has a log, and the seconds it took."""
    store = opened("logged", "in place", tmp_path_factory)
    before, answer = rows_of(store), run(store)
    assert answer["status"] == 0, answer["output"]
    return before, rows_of(store), answer["seconds"]


def assert_recovers(store, run, undisturbed):
    before, after, _ = undisturbed
    assert rows_of(store) in (before, after)
    assert run(store)["status"] == 0
    assert rows_of(store) == after
    assert [path for path in files_of(store) if path.suffix == ".duckdb"] == [store.path]


@forks
@pytest.mark.parametrize("part", range(6))
def test_kill_9_during_the_upgrade(run, undisturbed, tmp_path_factory, part):
    after_s = undisturbed[2] * (part + random.Random(part).random()) / 6
    while True:
        store = opened("logged", "in place", tmp_path_factory)
        if (answer := run(store, hit="SIGKILL", after_s=after_s))["status"]:
            break
        after_s = 0.9 * min(after_s, answer["seconds"])
    assert answer["status"] == -9
    assert_recovers(store, run, undisturbed)


def test_the_next_write_clears_the_copy_of_an_upgrade_that_was_killed_at_its_end(tmp_path_factory):
    store = opened("small", "upgraded", tmp_path_factory)
    (left := store.path.with_name(f".{store.path.name}.part-killed")).mkdir()
    for name in ("lock", "changed.duckdb"):
        (left / name).touch()
    with store.db.write():
        assert not left.exists()


@forks
@pytest.mark.parametrize("share", [0.001, 0.5, 1.02])
def test_a_full_disk_during_the_upgrade(run, undisturbed, tmp_path_factory, share):
    store = opened("logged", "in place", tmp_path_factory)
    answer = run(store, file_bytes=int(share * store.path.stat().st_size))
    assert answer["status"] == 1, answer["output"]
    assert "Free some space" in answer["output"]
    assert_recovers(store, run, undisturbed)


def test_two_processes_upgrade_at_once(tmp_path_factory):
    store = opened("small", "in place", tmp_path_factory)
    with notebook(store, read_only=True):
        jobs = [
            subprocess.Popen(
                command(store, "sql", "--write", f"create table {name} as select 1 as n"),
                stderr=subprocess.PIPE,
                text=True,
            )
            for name in ("one", "other")
        ]
        assert all("Waiting for" in job.stderr.readline() for job in jobs)
    messages = "".join(job.communicate()[1] for job in jobs)
    assert [job.returncode for job in jobs] == [0, 0], messages
    assert messages.count("now has store format") == 1
    assert (len(store.sql("from one, other")), len(store.sql("from migrations"))) == (1, 1)
    assert_same(questions.figures(store), given()["stores"]["small"]["checked"])
    assert list(files_of(store)) == [store.path]


def test_duckdb_1_4_alone_reads_every_relation_of_an_upgraded_store(tmp_path_factory, tmp_path):
    venv.create(tmp_path / "old")
    python = tmp_path / "old" / ("Scripts" if os.name == "nt" else "bin") / "python"
    install = ["pip", "--python", python, "install", "--quiet", "duckdb==1.4.*"]
    subprocess.run([sys.executable, "-m", *install], check=True)
    script = f"""
import duckdb, json, sys
con = duckdb.connect(sys.argv[1], True, {OFFLINE})
names = con.sql("select distinct schema_name, table_name from duckdb_columns() where not internal")
counts = {{n: len(con.sql(f"from {{s}}.{{n}}").fetchall()) for s, n in names.fetchall()}}
print(json.dumps([duckdb.__version__, counts, con.sql("from current_runs").fetchall()]))
"""
    store, before = opened("study", "upgraded", tmp_path_factory), given()["stores"]["study"]
    version, counts, runs = json.loads(
        subprocess.check_output([python, "-I", "-c", script, store.path])
    )
    assert version.startswith("1.4.")
    assert sorted(run for (run,) in runs) == before["current"]
    assert {*relations.tables(), "busy", "run_changes"} <= counts.keys()
    with store.db.read() as con:
        assert counts == {n: con.sql(f"select count(*) from {n}").fetchall()[0][0] for n in counts}
    assert format_of(store) == relations.FORMAT
