"""A seeded trial list from a corpus's labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError, counted
from evalstore.etl.faults import some
from evalstore.etl.labels import Labels
from evalstore.etl.trials.pairs import Coded
from evalstore.etl.trials.reading import TrialList
from evalstore.progress import log
from evalstore.schema import memory
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, fetch

Places = NDArray[np.int64]

# Up to this many pairs are listed in full. Of more, this many are drawn to choose from.
_LISTED = 20_000
# The least that a trial takes while the list is sorted.
_TRIAL_BYTES = 100


@dataclass(frozen=True)
class Design:
    """Each is the ``trials`` option of the same name. The counts are the most per speaker."""

    targets: int
    impostors: int
    same: Sequence[str]
    same_session: bool
    seed: int


def generate(con: Connection, corpus: str, where: str, design: Design) -> TrialList:
    """Targets and impostors among the same speakers, with no pair twice in either order."""
    rows = fetch(
        con,
        "select name, speaker, session, coalesce(recording, name) as content, start_s, end_s, "
        "map_concat(attributes, map {'language': language}) as labels from segments "
        f"where corpus = $corpus and ({where}) order by speaker, name",
        corpus=corpus,
    )
    own = defaultdict(list)
    for place, row in enumerate(rows):
        own[row["speaker"]].append(place)
    _require_room([len(places) for places in own.values()], design)
    rng = np.random.default_rng(design.seed)
    targets = _targets(rows, own, design, rng)
    if len(targets) < 2:
        raise EvalstoreError(
            f"{corpus} has {counted(len(targets), 'speaker')} with two segments"
            + (". Add more." if design.same_session else " from different sessions or files. ")
            + ("" if design.same_session else "--same-session allows pairs from within one.")
        )
    if len(targets) < len(own):
        left = sorted(own.keys() - targets.keys())
        log.info("Left out %s, who can give no target trial.", some(left, "speaker"))
    impostors = _impostors(rows, {speaker: own[speaker] for speaker in targets}, design, rng)
    pairs = sorted(
        (rows[enroll]["name"], rows[test]["name"], label)
        for label, found in ((True, np.concatenate(list(targets.values()))), (False, impostors))
        for enroll, test in found
    )
    enroll, test, target = zip(*pairs, strict=True)
    trials = TrialList.of(Coded.of(enroll), Coded.of(test), np.array(target, np.int8))
    speakers = {row["name"]: row["speaker"] for row in rows}
    trials.labels = [Labels(speakers[side]) for side, _ in trials.sides]
    return trials


def _require_room(segments: list[int], design: Design) -> None:
    """Huge counts ask for every pair there is. How many share labels is not known yet."""
    total = 0 if design.same else sum(segments)
    pairs = sum(min(design.impostors, own * max(total - own, 0) // 2) for own in segments)
    memory.require(f"a list with --impostors {design.impostors}", _TRIAL_BYTES * pairs)


def _targets(
    rows: list[Row], own: dict[str, list[int]], design: Design, rng: np.random.Generator
) -> dict[str, Places]:
    content, session = (_codes([row[key] for row in rows]) for key in ("content", "session"))
    start, end = (np.array([row[key] for row in rows], float) for key in ("start_s", "end_s"))
    has_sessions = (session >= 0).any()
    if not has_sessions and not design.same_session:
        log.info("There are no session labels, so target trials pair different files.")
    found = {}
    for speaker, places in own.items():
        a, b = _candidates(np.array(places), np.array(places), design.targets, rng)
        keep = content[a] != content[b]
        if design.same_session:
            keep |= (end[a] <= start[b]) | (end[b] <= start[a])
        elif has_sessions:
            keep &= (session[a] != session[b]) & (session[a] >= 0) & (session[b] >= 0)
        if len(pairs := _distinct(np.stack([a, b], axis=1)[keep])[: design.targets]):
            found[speaker] = pairs
    return found


def _impostors(
    rows: list[Row], own: dict[str, list[int]], design: Design, rng: np.random.Generator
) -> Places:
    usable = [place for places in own.values() for place in places]
    pools = defaultdict(list)
    group = {}
    for place in usable:
        group[place] = tuple(rows[place]["labels"].get(name) for name in design.same)
        if None in group[place]:
            raise EvalstoreError(
                f"--same {design.same[group[place].index(None)]}: the segment "
                f"{rows[place]['name']} has no such label. Add it, or narrow with --where."
            )
        pools[group[place]].append(place)
    arrays = {key: np.array(places) for key, places in pools.items()}
    found = []
    for places in own.values():
        parts = []
        for key in dict.fromkeys(group[place] for place in places):
            mine = np.array([place for place in places if group[place] == key])
            # A speaker's segments lie side by side, so cutting them out leaves the others.
            low, high = np.searchsorted(arrays[key], [mine[0], mine[-1] + 1])
            others = np.delete(arrays[key], slice(low, high))
            drawn = _candidates(mine, others, design.impostors, rng, listed=0)
            parts.append(np.stack(drawn, axis=1))
        found.append(rng.permutation(np.concatenate(parts))[: design.impostors])
    if not len(pairs := _distinct(np.concatenate(found))):
        raise EvalstoreError(f"No two speakers share {', '.join(design.same)}. Leave --same out.")
    return pairs


def _candidates(
    left: Places, right: Places, wanted: int, rng: np.random.Generator, listed: int = _LISTED
) -> tuple[Places, Places]:
    """Distinct ordered pairs in random order."""
    total = len(left) * len(right)
    picks = rng.choice(total, min(total, max(listed, 2 * wanted)), replace=False)
    return left[picks // max(len(right), 1)], right[picks % max(len(right), 1)]


def _distinct(pairs: Places) -> Places:
    """The first of each pair's appearances in either order."""
    code = pairs.min(axis=1) * (pairs.max(initial=0) + 1) + pairs.max(axis=1)
    return pairs[np.sort(np.unique(code, return_index=True)[1])]


def _codes(values: Sequence[str | None]) -> Places:
    number = {value: i for i, value in enumerate(dict.fromkeys(values))} | {None: -1}
    return np.array([number[value] for value in values], np.int64)
