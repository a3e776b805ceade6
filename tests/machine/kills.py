"""Doing a line again from the same files, in a process that is killed on the way."""

import random
import shutil
from collections import Counter
from pathlib import Path

import crashing
from machine import commands
from machine.commands import HOME, STORE
from machine.state import State, sample

FOLDERS = (HOME, Path("out"))
_WENT_WELL = (0, *commands.GATE_OUTCOMES)
_KEPT = Path("before-the-kill")


class Kill:
    """Make it before the line runs undisturbed, and run that within ``watching``."""

    def __init__(self, seed):
        self._draw, self._moments = random.Random(seed), Counter()
        shutil.rmtree(_KEPT, ignore_errors=True)
        for folder in FOLDERS:
            shutil.copytree(folder, _KEPT / folder)

    def watching(self):
        return crashing.moments(lambda moment: self._moments.update([moment]))

    def strike(self, ask, line, before, after, *, in_parts):
        """Returns the store as it ends, and a list of the moment at which it died, if it did."""
        if not self._moments:
            return after, []
        moment = self._draw.choice(sorted(self._moments))
        # The last of its kind is the likeliest to matter.
        last = self._moments[moment]
        number = self._draw.choice([last, self._draw.randint(1, last)])
        for folder in FOLDERS:
            shutil.rmtree(folder)
            (_KEPT / folder).rename(folder)
        saved, hidden = _files(hidden=False), _files(hidden=True)
        answer = ask(commands.words_of(line), kill_at=[moment, number])
        assert answer["status"] in (-9, *_WENT_WELL), answer["output"]

        killed, left = f"After a kill {moment} {number}", State(STORE).repeatable
        before, after = before.repeatable, after.repeatable
        assert not (gone := saved - _files(hidden=False)), f"{killed}, files are gone: {gone}"
        if in_parts:
            lost = (before.pairs & after.pairs) - left.pairs
            assert not lost, f"{killed}, rows are lost:{sample(lost)}"
            stray = left.pairs - before.pairs - after.pairs
            assert not stray, f"{killed}, rows are of neither before nor after:{sample(stray)}"
        elif left.tables != before.tables:
            assert not (half := left.differences(after)), f"{killed}, it is half done:{half}"
        if left.tables and self._draw.random() < 0.5:
            assert not (fault := commands.run("check")), f"{killed}: {fault}"

        if " -o " in line:
            # A process looks for the drafts of killed commands only once in each folder.
            again = ask(commands.words_of(line))
            refusal = again["status"] not in _WENT_WELL and again["output"]
        else:
            refusal = commands.run(line)
        assert not refusal or left.tables == after.tables, f"{killed}, it is refused: {refusal}"
        other = (end := State(STORE)).repeatable.differences(after)
        assert not other, f"{killed}, doing it again ends otherwise:{other}"
        litter = set() if refusal else _files(hidden=True) - hidden
        assert not litter, f"{killed} and doing it again, files are left: {litter}"
        return end, [moment] * (answer["status"] == -9)


def _files(*, hidden):
    every = (file for folder in FOLDERS for file in folder.iterdir() if file.suffix != ".wal")
    return {str(file) for file in every if file.name.startswith(".") == hidden}
