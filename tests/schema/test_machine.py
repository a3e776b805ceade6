"""Seeded walks through every command, with changes of the files between them, and kills.

After each line `check` passes, nothing erased is back, and a current run equals a fresh one. A
refusal changes nothing, a reader leaves the bytes alone, and a kill loses nothing that was saved.

EVALSTORE_WALKS=100:120 takes longer walks with those seeds instead. A failure prints its lines:
save them in a file, remove any that you like, and play them with EVALSTORE_REPLAY=FILE.
"""

import os
import random
import re
from contextlib import chdir
from pathlib import Path

import click
import crashing
import pytest
from machine import commands, routes, steps, walking

from evalstore.commands import main

forks = pytest.mark.skipif(os.name == "nt", reason="forks")
LONG_WALK = 50
SEEDS, REPLAY = os.environ.get("EVALSTORE_WALKS"), os.environ.get("EVALSTORE_REPLAY")
LINES = Path(REPLAY).read_text("utf-8").splitlines() if REPLAY else []
# The parameters that choose among kinds of thing.
KINDS = {"drop": "kind", "ingest": "as_"}


def every_command(command=main, name=""):
    """Each as a pattern for the lines that run it."""
    if isinstance(command, click.Group):
        for verb in command.list_commands(None):
            yield from every_command(command.get_command(None, verb), f"{name} {verb}".strip())
    elif name in KINDS:
        [kinds] = [each.type.choices for each in command.params if each.name == KINDS[name]]
        forms = {"drop": "drop {} ", "ingest": "ingest .* --as {}"}
        yield from (forms[name].format(kind).replace(" .* --as corpus", "") for kind in kinds)
    else:
        yield rf"{name}\b"


def without_a_line(lines):
    lines = [re.sub(r"^kill \d+ ", "", line) for line in lines]
    return [each for each in every_command() if not any(re.match(each, line) for line in lines)]


def test_every_command_has_a_step(monkeypatch):
    lines = [line for step in steps.STEPS for line in steps.lines(step, random.Random(0))]
    assert without_a_line(lines) == [], "Add a step to tests/machine/steps.py."
    monkeypatch.setitem(main.get_command(None, "fix").commands, "new", click.Command("new"))
    assert without_a_line(lines) == [r"fix new\b"]


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    template, temporary = (tmp_path_factory.mktemp(name) for name in ("template", "temporary"))
    with (
        crashing.server(temporary) as ask,
        chdir(tmp_path_factory.mktemp("walk")),
        commands.made_for_walking(),
    ):
        walking.prepare(template / "world")
        yield walking.Walk(template / "world", ask)


@forks
@pytest.mark.slow
def test_walks(walk):
    if REPLAY:
        with walk.telling(REPLAY):
            for line in LINES:
                if line.strip() and not line.startswith("#"):
                    walk.play(line.partition("  # ")[0].strip())
    elif SEEDS:
        for seed in range(*map(int, SEEDS.split(":"))):
            with walk.telling(f"Walk {seed}"):
                routes.wander(walk, seed, LONG_WALK)
    else:
        went_well, lines = set(), []
        for seed in range(routes.TOURS):
            with walk.telling(f"Tour {seed}"):
                went_well |= routes.tour(walk, seed)
            lines += [line for line in walk.told if "  # " not in line]
        assert steps.STEPS.keys() - went_well == set()
        assert without_a_line(lines) == []
        assert walk.kills.total() >= 6


@forks
@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "harm", "noticed"),
    [
        ("info", "delete from uems", "fails its check"),
        ("info", "update imported_scores set score = -score", "claims is current, but"),
        ("info", "delete from verification_points", "Run claims is not as it was"),
        ("drop speaker Oxblood --with-runs", "create table mine as select 'Oxblood'", "was erased"),
    ],
)
def test_harm_is_noticed_and_the_way_to_it_is_told(walk, first, harm, noticed):
    lines = ["start filled", first, f'sql --write "{harm}"']
    with pytest.raises(AssertionError, match=noticed) as failure, walk.telling("Harm"):
        list(map(walk.play, lines))
    assert failure.value.__notes__[0].splitlines()[1:] == lines


@forks
@pytest.mark.slow
def test_a_kill_at_a_rename_lands(walk):
    writing, before = "write trials claims -o out/trials.txt", walk.kills.copy()
    with walk.telling("Rename"):
        for line in ("start filled", writing, f"kill 1 {writing}", f"kill 8 {writing}"):
            assert not walk.play(line)
    assert [moment.split()[1] for moment in (walk.kills - before).elements()] == ["rename"] * 2
