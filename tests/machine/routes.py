"""Which steps a seed takes."""

import random

from machine.steps import INGEST, READING, STEPS, WRITING

TOURS = 4
_TRIES = 12
# A tour kills these, and a long walk any step.
_KILLED = ("embed a series", "evaluate splits", "drop speaker", "merge", "fix merge", "export")


def _begin(walk, start, draw):
    """A store that is new, or of format 1, gets all that the steps need from the other user's."""
    walk.play(f"start {start}")
    if start == "format-1":
        for step in (*draw.sample(["report", "info", "metrics", "write trials"], 2), "fix exclude"):
            walk.take(step, draw, kill=step in WRITING)
        walk.play("relocate few")
    elif start == "empty":
        walk.play(f"kill {draw.randrange(1000)} {INGEST.format(ward='ward')}")
    if start != "filled":
        walk.play("merge theirs.duckdb")


def tour(walk, seed):
    """Take this seed's share of the steps, and return those that went well.

    One that is refused is tried again from the filled store, until it goes well.
    """
    draw, deck = random.Random(seed), sorted(STEPS)
    random.Random(0).shuffle(deck)
    _begin(walk, ("format-1", "empty", "filled", "filled")[seed], draw)
    left = hand = deck[seed::TOURS]
    for attempt in range(_TRIES):
        if attempt and left:
            walk.play("start filled")
        left = [step for step in left if not walk.take(step, draw, kill=step in _KILLED)]
    return set(hand) - set(left)


def wander(walk, seed, length):
    """Any steps, of which most write. Runs are made often, since most changes outdate one."""
    draw = random.Random(seed)
    _begin(walk, draw.choice(["format-1", "empty", *["filled"] * 4]), draw)
    evaluating = [step for step in WRITING if step.startswith(("evaluate", "gate", "audit"))]
    reading = [step for step in READING if step != "demo"]
    steps = [
        *reading,
        *WRITING,
        *WRITING,
        *evaluating * 2,
        "merge",
        *["try to bring them back"] * 4,
    ]
    for _ in range(length):
        walk.take(draw.choice(steps), draw, kill=draw.random() < 0.15)
        # Without its corpus, a store refuses most steps.
        if "ward" not in walk.state.values("corpora", "corpus") and draw.random() < 0.3:
            walk.play("start filled")
