"""A walk: lines that are played one by one, with every promise checked after each."""

import re
import shlex
import shutil
from collections import Counter
from contextlib import contextmanager, nullcontext
from pathlib import Path

import format_1_questions as format_1
from machine import commands, steps, world
from machine.commands import HOME, STORE
from machine.erased import Erased
from machine.fresh import Oracle, difference, figures, identity
from machine.kills import FOLDERS, Kill
from machine.state import State, sample, stamp

# These save in several transactions, so a kill or an error may leave some of them done.
_IN_PARTS = r"embed |audit \w|report$|evaluate open-set --gallery"
_READING = (
    r"(explore|fix list|diff|metrics|power|identify|verify|rule|info|models|export|demo)\b"
    r"|report .|sql '|write (?!windows)|check(?! --repair)|--db "
)
_ELSEWHERE = r"world |adopt |--db |demo |export theirs"


def prepare(template):
    """Write the world and its stores in the working folder, and keep a copy for each walk."""
    world.write_all()
    HOME.mkdir()
    for line in steps.FILLING.strip().splitlines():
        assert not (refusal := commands.run(line)), f"{line}: {refusal}"
    shutil.copytree(".", template)


class Walk:
    """``told`` has its lines so far. Playing them again gives the same walk."""

    def __init__(self, template, ask):
        self._template, self._ask = template, ask
        self.told, self.kills = [], Counter()
        self.state = self._erased = self._oracle = None

    @contextmanager
    def telling(self, title):
        """A failure in this block shows the way to it."""
        self.told = []
        try:
            yield
        except BaseException as error:
            error.add_note(
                "\n".join([f"# {title}. To replay it, see test_machine.py.", *self.told])
            )
            raise

    def take(self, step, draw, *, kill=False):
        """Whether all of its lines went well. With ``kill``, its commands are also killed."""
        for line in filter(None, steps.lines(step, draw)):
            line = line.format_map(steps.Names(self.state, self._erased.people, draw))
            if kill and not re.match(_ELSEWHERE, line):
                line = f"kill {draw.randrange(1000)} {line}"
            if self.play(line):
                return False
        return True

    def play(self, line):
        """Returns the message of a refusal."""
        self.told.append(line)
        match shlex.split(line):
            case ["start", start]:
                self._start(start)
            case ["world", change, *arguments]:
                world.CHANGES[change](*arguments)
                if change == "replace":
                    self._erased.forget(*arguments)
            case ["adopt", path]:
                self._adopt(Path(path))
            case ["kill", seed, *_]:
                return self._command(line.split(" ", 2)[2], Kill(int(seed)))
            case _:
                return self._command(line)
        return None

    def _start(self, start):
        """With the filled store, with none, or with one that release 0.1.0 wrote."""
        for each in Path().iterdir():
            shutil.rmtree(each) if each.is_dir() else each.unlink()
        shutil.copytree(self._template, ".", dirs_exist_ok=True)
        if start != "filled":
            STORE.unlink()
        if start == "format-1":
            format_1.thaw("small", HOME).path.rename(STORE)
            format_1.write_audio(Path(), "few")
        self.state, self._erased, self._oracle = State(STORE), Erased(), Oracle()
        if start == "format-1":
            self._oracle.start_over(STORE, self.state)
        for run in self.state.rows("runs"):
            self._oracle.trust(self.state, run)

    def _adopt(self, copy):
        before = self.state
        shutil.rmtree(HOME)
        HOME.mkdir()
        shutil.copy(copy, STORE)
        self.state = State(STORE)
        if "--no-embeddings" in (export := self.told[-2]):
            self._oracle.lose_vectors(self.state)
        if "--anonymize" in export:
            # Under other names, nobody can be told any more.
            self._erased.check_tables(self.state)
            self._erased = Erased()
            self._oracle.start_over(STORE, self.state)
        else:
            copied = set(self.state.values("runs", "run"))
            assert set(self.state.current) == copied & set(before.current)
        self._check_store()

    def _command(self, line, kill=None):
        before, bytes_before, files_before = self.state, stamp(STORE), _times()
        with kill.watching() if kill else nullcontext():
            refusal = commands.run(line)
        if refusal:
            self.told[-1] += f"  # {refusal.splitlines()[0][:150]}"
        in_parts = bool(re.match(_IN_PARTS, line))
        if stamp(STORE) != bytes_before:
            assert not re.match(_READING, line), "A command that only reads changed the file."
            self.state = State(STORE)
            if refusal and not in_parts:
                changed = before.differences(self.state)
                assert not changed, f"It was refused, and changed the store:{changed}"
            if not refusal:
                self._note_erasure(shlex.split(line), before)
            if not line.startswith("drop "):
                self._check_nothing_lost(before)
            self._check_store(before if not line.startswith("merge") else None)
        self._erased.check_files(f for f, time in _times().items() if files_before.get(f) != time)
        if kill and not refusal:
            self.state, died = kill.strike(self._ask, line, before, self.state, in_parts=in_parts)
            self.kills.update(died)
            self._erased.check_files(file for file in HOME.rglob("*") if file.is_file())
        return refusal

    def _note_erasure(self, words, before):
        if words[0] == "readmit":
            self._erased.let_back(words[1])
        elif words[:2] == ["drop", "speaker"]:
            self._erased.erase(words[2], before)
            self._erased.check_files(file for file in HOME.rglob("*") if file.is_file())

    def _check_nothing_lost(self, before):
        """Only `drop` takes a vector or a run, and nothing changes one."""
        lost = {each for each in before.pairs - self.state.pairs if each[0] == "embeddings"}
        assert not lost, f"Vectors are lost:{sample(lost)}"
        for name in before.values("runs", "run"):
            changed = difference(figures(before, name), figures(self.state, name))
            assert not changed, f"Run {name} is not as it was: {changed}"

    def _check_store(self, before=None):
        """A run that was not there ``before`` has just been made."""
        if not STORE.exists():
            return
        assert not (fault := commands.run("check")), fault
        self._erased.check_tables(self.state)
        if before:
            older = {identity(run) for run in before.rows("runs")}
            for run in self.state.rows("runs"):
                if identity(run) not in older:
                    assert run["run"] in self.state.current, f"{run['run']} is new and not current."
                    self._oracle.trust(self.state, run)
        self._oracle.check(STORE, self.state)


def _times():
    files = (file for folder in FOLDERS for file in folder.rglob("*") if file.is_file())
    return {file: file.stat().st_mtime_ns for file in files}
