"""How tests/stores/0.1.0 was made: `python format_1_freezing.py stores|answers FOLDER`.

It runs with release 0.1.0's checkout on PYTHONPATH. The stores name the folder, so give a bare one.
"""

import json
import lzma
import os
import re
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import format_1_questions as questions
import numpy as np
import soundfile
from format_1_questions import FROZEN, PLAN, plain, thaw, write_audio

import evalstore
from evalstore import Store

OWN = """
create table notes (speaker varchar primary key, note varchar);
insert into notes values ('synthetic-01', 'has a cold');
create view busy as select count(*) as n from run_windows join notes using (speaker)
"""
OTHER_QUERIES = [
    "select model, condition, choice, dir_mean, far_mean from robustness_results "
    "where rule = 'strict'",
    "select attributes['gender'], count(*) from segments group by all",
    "select model, dir, far from open_set_summary where run = 'holdout' and rule = 'strict'",
    "select model, speaker, taken_for, path, start_s from errors "
    "where run = 'phone' and split = 0 and rule = 'strict' limit 5",
]


def freeze(store):
    def unowned(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(FROZEN / f"{store.path.stem}.tar.xz", "w:xz") as archive:
        for path in sorted(store.path.parent.glob(f"{store.path.name}*")):
            archive.add(path, path.name, filter=unowned)


def copy(store, name):
    return Store(store.export(store.path.with_stem(name)))


def add_scores(store, folder):
    random = np.random.default_rng(0)
    lines = [
        f"{row['enroll']} {row['test']} {random.normal(2 * row['target']):.4f}\n"
        for row in store.sql("from trials order by trial_no").to_pylist()
    ]
    (folder / "scores.txt").write_text("".join(lines))
    store.ingest(folder / "scores.txt", as_="scores", name="random")


def add_turns(store, folder):
    talks = [
        soundfile.read(each / "speech.wav", dtype="int16")[0] for each in questions.clips(folder)
    ]
    turns = [talks[turn % 3][turn // 3 * 64000 :][:64000] for turn in range(6)]
    questions.write_wav(folder / "meeting.wav", np.concatenate(turns))
    lines = [f"SPEAKER meeting 1 {4 * n} 4 <NA> <NA> talker{n % 3} <NA> <NA>\n" for n in range(6)]
    (folder / "truth.rttm").write_text("".join(lines))
    (folder / "scored.uem").write_text("meeting 1 1 23\n")
    store.ingest(folder / "truth.rttm", as_="rttm")
    store.ingest(folder / "scored.uem", as_="uem")
    for name, speakers in [("found", 3), ("two", 2)]:
        store.diarize(
            folder / "meeting.wav", name=name, model="mfcc", speech="truth", speakers=speakers
        )


def study(folder):
    store = Store(folder / "work.duckdb")
    for corpus in ("voices", "background"):
        store.ingest(write_audio(folder, corpus), name=corpus, synthetic=True)
    store.embed("mfcc", seconds=(2, 4), **PLAN)
    store.evaluate_open_set("early", protocol="holdout", splits=1, seconds=2, enroll=4, far=0.1)
    store.trials("pairs", corpus="voices", impostors=10)
    store.embed("mfcc", trials="pairs")
    store.evaluate_verification("early-pairs", resamples=100)
    store.audit(name="early-audit")
    store.embed("ltas", seconds=(2, 4), **PLAN)
    store.embed("mfcc", "ltas", corpus="voices", seconds=2, condition="noise:10", **PLAN)
    store.embed("ltas", trials="pairs")
    add_scores(store, folder)
    add_turns(store, folder)
    for number in (1, 2, 3):
        speaker = f"synthetic-{number:02}"
        store.enroll(speaker, folder / "voices" / speaker / "day1", model="mfcc", seconds=4)
    for name, (method, options) in questions.RUNS.items():
        getattr(store, method)(name=name, **options)
    store.sql(OWN, write=True)
    freeze(copy(store, "study"))
    some = ["early", *questions.HEADLINES, "fitted"]
    freeze(Store(store.export(folder / "anonymous.duckdb", run=some, anonymize=True)))
    freeze(Store(store.export(folder / "no-vectors.duckdb", run=some, no_embeddings=True)))


def small_ones(folder):
    store = Store(folder / "draft.duckdb")
    store.ingest(write_audio(folder, "few"), name="few")
    store.embed("mfcc", seconds=2, **PLAN)
    store.trials("pairs", impostors=10)
    store.embed("mfcc", trials="pairs")
    store.evaluate_open_set(protocol="holdout", splits=1, enroll=4)
    store.evaluate_verification(resamples=100)
    store.audit()
    freeze(copy(store, "small"))

    theirs = copy(store, "theirs")
    theirs.embed("ltas", seconds=2, **PLAN)
    theirs.evaluate_open_set("both", protocol="holdout", splits=1, enroll=4)
    freeze(theirs)

    for name in ("logged", "spooled", "stand-in"):
        killed = copy(store, name)
        job = subprocess.run([sys.executable, __file__, name, killed.path], check=False)
        assert job.returncode == -signal.SIGKILL
        freeze(killed)


def replaced_audio(folder):
    store = Store(folder / "before.duckdb")
    store.ingest(manifest := write_audio(folder, "few"), name="few")
    store.trials("pairs", impostors=10)
    store.embed("mfcc", trials="pairs")
    store.evaluate_verification(resamples=100)
    store.audit()
    write_audio(folder, "few", seed=1)
    store.ingest(manifest, name="few")
    freeze(copy(store, "replaced"))


def killed_embed(how, path):
    """Dies once its vectors are in the log, or in the spool while another process has the file."""
    from evalstore.embed import job, spool
    from evalstore.schema.database import Database

    def hold():
        offline = {"autoinstall_known_extensions": "false"}
        script = f"import duckdb; c = duckdb.connect({str(path)!r}, True, {offline}); "
        script += "print(); input()"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        holders.append(subprocess.Popen([sys.executable, "-uc", script], **pipes))
        holders[0].stdout.readline()

    def save_and_die(self, batches, wait_s):
        if not batches:
            return save(self, batches, wait_s)
        if how == "logged":
            Database._commit = lambda self, con: (con.execute("commit"), die())
        elif how == "spooled":
            hold()
        save(self, batches, 0)
        return die()

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    holders, save = [], spool.Spool.save
    spool.Spool.save, job.SAVE_EVERY_S = save_and_die, 0
    if how == "stand-in":
        hold()
    Store(path).embed("ltas", seconds=2, **PLAN)


def answers(audio, scratch):
    def fresh(name):
        return thaw(name, Path(tempfile.mkdtemp(dir=scratch)))

    found = {"stores": {}}
    for file in sorted(FROZEN.glob("*.tar.xz")):
        store = fresh(name := file.name.removesuffix(".tar.xz"))
        with store.db.read() as con:
            sql = "select distinct table_name from duckdb_columns() where database_name = 'store'"
            names = sorted(each for (each,) in con.execute(f"{sql} and not internal").fetchall())
            relations = {each: questions.contents(con, each) for each in names}
        runs = store.sql("select run from runs order by run")["run"].to_pylist()
        found["stores"][name] = {
            "relations": relations,
            "current": store.sql("from current_runs order by run")["run"].to_pylist(),
            "reports": {run: questions.json_report(store, run) for run in runs},
        }
        if name in ("study", "anonymous", "no-vectors", "small", "theirs"):
            found["stores"][name]["bare"] = questions.json_report(store)
        store.check()
        found["stores"][name]["checked"] = questions.figures(store)

    store = fresh("study")
    manual = (Path(evalstore.__file__).parents[1] / "docs" / "sql.md").read_text()
    # Rows that tie at a limit are any of several, so every row is compared.
    queries = [*re.findall(r"(?s)```sql\n(.*?)\n```", manual), *OTHER_QUERIES]
    found["sql"] = {sql: questions.rows(store, re.sub(r"limit \d+$", "", sql)) for sql in queries}
    found["formats"] = {
        each: questions.report(store, *questions.HEADLINES, format=each)
        for each in questions.FORMATS
    }
    found["reading"] = {
        name: plain(ask(store, audio, scratch), scratch, audio)
        for name, ask in questions.READING.items()
    }
    found["writing"] = {}
    for name, change in questions.WRITING.items():
        store = fresh("small")
        found["writing"][name] = [change(store, audio, fresh("theirs")), questions.figures(store)]
    (FROZEN / "answers.json.xz").write_bytes(lzma.compress(json.dumps(plain(found)).encode()))


if __name__ == "__main__":
    what, place = sys.argv[1], Path(sys.argv[2])
    if what == "stores":
        study(place)
        small_ones(place)
        replaced_audio(place)
    elif what == "answers":
        for each in questions.SPEAKERS:
            write_audio(place, each)
        with tempfile.TemporaryDirectory() as temporary:
            answers(place, Path(temporary))
    else:
        killed_embed(what, place)
