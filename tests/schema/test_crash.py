"""A command that is cut off, and then run again, ends where an undisturbed one does."""

import os
import random
import shutil
import subprocess
import sys

import crashing
import pytest
import sharing_support as support
from sharing_support import CORPUS, PLAN, PLAN_WORDS, dump

from evalstore import Store

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name == "nt", reason="forks")]

KILLS = {"ingest": 12, "embed": 14, "evaluate": 12, "merge": 12, "drop": 4}
TIMES = ("added_at", "created_at")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with crashing.server(tmp_path_factory.mktemp("left-behind")) as ask:
        yield lambda path, words, **options: ask(["--db", path, *words], **options)


class Step:
    """A command, the store before it, and what an undisturbed run leaves."""

    def __init__(self, run, folder, before, words):
        self._run, self._before, self.words = run, before, words
        self.path = folder / "trial" / "store.duckdb"
        self.reset()
        self.start = self.state()
        answer = self.run()
        assert answer["status"] == 0, answer["output"]
        self.seconds, self.end = answer["seconds"], self.state()
        assert self.start != self.end

    def reset(self):
        shutil.rmtree(self.path.parent, ignore_errors=True)
        self.path.parent.mkdir()
        if self._before:
            shutil.copy(self._before, self.path)

    def run(self, **options):
        return self._run(self.path, self.words, **options)

    def state(self):
        tables = dump(self.path, TIMES) if self.path.exists() else {}
        return {
            name: rows
            for name, rows in tables.items()
            if rows and name not in ("embed_jobs", "store_info", "erasures")
        }

    def recover(self):
        """Check what the blow left, run the command again, and check the end."""
        left = self.state()
        if self.words[0] == "embed":
            assert all(set(rows) <= set(self.end[name]) for name, rows in left.items())
        else:
            assert left in (self.start, self.end)
        saved = sum(len(rows) for name, rows in left.items() if name.startswith("embeddings_"))
        answer = self.run()
        if not (self.words[0] == "drop" and left == self.end):
            assert answer["status"] == 0, answer["output"]
        if self.words[0] == "embed" and saved < 72:
            assert f"{72 - saved} windows embedded" in answer["output"]
        assert self.state() == self.end
        assert not self.path.with_suffix(".duckdb.wal").exists()


@pytest.fixture(scope="module")
def steps(run, tmp_path_factory):
    basic = support.made_once(support.basic, tmp_path_factory)
    folder, manifest = tmp_path_factory.mktemp("crash"), basic.path.parent / CORPUS / "manifest.csv"
    Store(folder / "ingested.duckdb").ingest(manifest)
    theirs = support.copy_of(basic, folder / "theirs.duckdb")
    theirs.embed(support.plugin_spec(folder), **PLAN)
    theirs.evaluate_open_set()
    commands = {
        "ingest": (None, ["ingest", manifest]),
        "embed": (folder / "ingested.duckdb", ["embed", "mfcc", *PLAN_WORDS]),
        "evaluate": (basic.path, ["evaluate", "open-set", "--enroll", 2]),
        "merge": (basic.path, ["merge", theirs.path]),
        "drop": (basic.path, ["drop", "speaker", "Quillon"]),
    }
    return {name: Step(run, folder, *command) for name, command in commands.items()}


def hit(step, signal, count):
    """Hit the command once in each equal part of its time, at a seeded point. Every blow lands."""
    draw = random.Random(f"{signal} {step.words[0]}")
    for part in range(count):
        after_s = step.seconds * (part + draw.random()) / count
        while True:
            step.reset()
            answer = step.run(hit=signal, after_s=after_s)
            if answer["status"]:
                break
            after_s = 0.9 * min(after_s, answer["seconds"])
        yield answer


@pytest.mark.parametrize("name", KILLS)
def test_kill_9(steps, name):
    for answer in hit(steps[name], "SIGKILL", KILLS[name]):
        assert answer["status"] == -9, answer["output"]
        steps[name].recover()


@pytest.mark.parametrize("name", KILLS)
def test_ctrl_c(steps, name):
    for answer in hit(steps[name], "SIGINT", 2):
        assert answer["status"] == 1, answer["output"]
        assert not list(steps[name].path.parent.glob("*.wal"))
        steps[name].recover()


@pytest.mark.parametrize("name", KILLS)
@pytest.mark.parametrize("file_bytes", [3_000, 300_000])
def test_a_full_disk(steps, name, file_bytes):
    steps[name].reset()
    answer = steps[name].run(file_bytes=file_bytes)
    assert answer["status"] == 1, answer["output"]
    assert "too large" in answer["output"]
    steps[name].recover()


def test_a_killed_writers_log_is_read_and_check_folds_it_in(store, cli, tmp_path_factory, tmp_path):
    support.copy_of(support.made_once(support.basic, tmp_path_factory), store.path)
    script = (
        "import duckdb, os, sys; con = duckdb.connect(sys.argv[1]);"
        "con.execute('update corpora set provisional = true'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, store.path], check=True)
    told = cli("info")
    assert "provisional" in told.stdout
    assert "evalstore check" in told.stderr
    assert store.db.log_file.exists()
    cli("check")
    alone = support.copy_of(store, tmp_path / "alone.duckdb")
    assert alone.sql("select provisional from corpora")[0].to_pylist() == [True]
