"""Scores from another system, joined to a trial list by their two ids, or in order without any."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError, counted
from evalstore.etl import keys
from evalstore.etl.erasure.marks import Erased, tell_left_out
from evalstore.etl.trials.dialects import TARGET
from evalstore.etl.trials.lists import choose_list, store_scores, stored_list
from evalstore.etl.trials.pairs import Coded, Codes, Fault, Pairs, read_pairs
from evalstore.etl.trials.reading import TrialList, first_rows
from evalstore.progress import log
from evalstore.schema.connections import memory_connection
from evalstore.schema.database import Database

_EXTRA = "Remove those lines, name the right list with --trials, or pass --skip-bad to ignore them."


@dataclass(frozen=True)
class ScoreSummary:
    score_set: str
    trial_list: str
    scores: int
    changed: bool

    def __str__(self) -> str:
        line = f"{self.score_set}: {counted(self.scores, 'score')} for {self.trial_list}."
        return line + ("" if self.changed else "\nNothing changed.")


def ingest_scores(
    db: Database,
    path: Path,
    name: str,
    *,
    trials: str | None = None,
    skip_bad: bool = False,
    column: Mapping[str, str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> ScoreSummary:
    """Every trial needs its score. ``skip_bad`` ignores scores of trials that the list lacks."""
    with db.read() as con:
        trials = choose_list(con, trials)
        listed, erased = stored_list(con, trials), Erased(con)
    scores = read_scores(path, listed, skip_bad, column, encoding, sheet, erased)
    name = erased.scrubbed(name)
    with db.write() as con:
        now = stored_list(con, trials)
        if now.sides != listed.sides or not np.array_equal(now.pairs(), listed.pairs()):
            raise EvalstoreError(f"The list {trials!r} changed meanwhile. Run this again.")
        changed = store_scores(con, trials, name, scores, erased.source(path.absolute()))
    return ScoreSummary(name, trials, len(scores), changed)


def read_scores(
    path: Path,
    listed: TrialList,
    skip_bad: bool = False,
    column: Mapping[str, str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    erased: Erased | None = None,
) -> NDArray[np.float64]:
    """A score for each trial of the list."""
    ids = Coded.of(side for side, _ in listed.sides)
    pairs = read_pairs(path, "score", column, encoding, sheet, set(ids.values))
    assert pairs.scores is not None
    if pairs.has_ids and not listed.has_ids:
        raise EvalstoreError(
            f"The trial list has no ids, and {path} has. Name its own list with --trials, or take "
            "its scores in order with --column enroll= --column test=."
        )
    rows = (
        _join(pairs, listed, ids, skip_bad, erased) if pairs.has_ids else _in_order(pairs, listed)
    )
    if pairs.classes is not None:
        wrong = np.zeros(len(pairs.classes), bool)
        wrong[rows] = pairs.classes[rows] != listed.classes
        remedy = "Name the right list with --trials." + " Keep its order." * (not pairs.has_ids)
        pairs.refuse(Fault(wrong, lambda _: "the label is not the trial list's", remedy))
    scores = pairs.scores[rows]
    if np.array_equal(scores, listed.classes == TARGET):
        raise EvalstoreError(f"{path} holds the list's own labels, not scores. Name a score file.")
    return scores


def _in_order(pairs: Pairs, listed: TrialList) -> Codes:
    count, wanted = len(pairs.numbers), len(listed.classes)
    if count != wanted:
        raise EvalstoreError(
            f"{pairs.path} has {counted(count, 'score')} and no ids, and the list has "
            f"{counted(wanted, 'trial')}. Give a score for each in the list's order, or add ids."
        )
    log.info("%s has no ids, so its scores are taken in the list's order.", pairs.path)
    return np.arange(count, dtype=np.int32)


def _respelled(pairs: Pairs, ids: list[str]) -> list[Codes]:
    """Each row's two ids as places among the list's, however it spells them. Others come last."""
    both = pairs.texts["enroll"], pairs.texts["test"]
    own, place = sorted({*both[0].values, *both[1].values}), {key: i for i, key in enumerate(ids)}
    if not all(key in place for key in own):
        names = pa.array(ids)
        with memory_connection() as con:
            found = keys.match(
                con,
                own,
                pa.table({"corpus": pa.repeat("", len(ids)), "name": names, "path": names}),
            )
        place |= {own[row["place"]]: place[row["name"]] for row in found.to_pylist()}
    return [
        np.array([place.get(key, len(ids)) for key in side.values], np.int32)[side.codes]
        for side in both
    ]


def _of_erased(pairs: Pairs, erased: Erased) -> NDArray[np.bool_]:
    """A score file has no speakers, so the ids must tell."""
    enroll, test = pairs.texts["enroll"], pairs.texts["test"]
    every = sorted({*enroll.values, *test.values})
    theirs = set(erased.ids(every)) | {
        key for key in every if erased.mentioned(key) or erased.name(keys.first_part(key))
    }
    return enroll.where(theirs.__contains__) | test.where(theirs.__contains__)


def _join(
    pairs: Pairs, listed: TrialList, ids: Coded, skip_extra: bool, erased: Erased | None
) -> Codes:
    """For each trial, the row that has its score."""
    count, size = len(pairs.numbers), np.int64(len(ids.values) + 1)
    enroll, test = _respelled(pairs, ids.values)
    wanted = ids.codes[listed.enroll] * size + ids.codes[listed.test]
    if np.array_equal(enroll * size + test, wanted):
        return np.arange(count, dtype=np.int32)
    # The file's rows come first, so a trial's first row is the file's if that has it at all.
    first = first_rows(np.append(enroll * size + test, wanted))
    if (first[count:] >= count).any():
        turned = first_rows(np.append(test * size + enroll, wanted))
        if (turned[count:] < count).all():
            log.info("%s gives the test side first, and is read that way.", pairs.path)
            first = turned
    own, rows = first[:count], first[count:]
    room = np.bincount(rows, minlength=len(first))[own]
    extra, again = room == 0, own != np.arange(count)
    assert pairs.scores is not None
    too_many, again = np.bincount(own)[own] > room, again & ~extra
    if erased and extra.any():
        theirs = extra & _of_erased(pairs, erased)
        tell_left_out(int(theirs.sum()), "score")
        extra &= ~theirs

    def repeated(row: int) -> str:
        return f"{pairs.ids(row)} already has a score on {pairs.unit} {pairs.numbers[own[row]]}"

    def missing(trial: int) -> str:
        sides = listed.sides[listed.enroll[trial]], listed.sides[listed.test[trial]]
        return f"{sides[0][0]} {sides[1][0]} has no score"

    pairs.refuse(
        Fault(
            again & (too_many | (pairs.scores != pairs.scores[own])),
            repeated,
            "Keep one score for each trial.",
        ),
        Fault(rows >= count, missing, "Score every listed trial.", in_file=False),
        Fault(extra & (not skip_extra), lambda row: f"{pairs.ids(row)} is not in the list", _EXTRA),
    )
    if extra.any():
        row, ignored = int(extra.argmax()), counted(int(extra.sum()), "score")
        where, which = pairs.place(row), pairs.ids(row)
        log.warning("Ignored %s, the first at %s: %s is not in the list.", ignored, where, which)
    return rows
