"""Scores from another system, joined to a trial list by their two ids and never by line."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError, counted
from evalstore.etl import keys
from evalstore.etl.faults import BadRow, BadRowsError, Place, noting, printable
from evalstore.etl.numbers import Numbers
from evalstore.etl.trials.columns import PairReader, Pairs
from evalstore.etl.trials.lists import choose_list
from evalstore.progress import log
from evalstore.schema.connections import Connection, memory_connection
from evalstore.schema.database import Database
from evalstore.schema.rows import fetch, insert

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
        listed = _listed(con, trials)
    scores = read_scores(path, listed, skip_bad, column, encoding, sheet)
    digest = hashlib.sha256(scores.tobytes()).hexdigest()
    key = {"trial_list": trials, "score_set": name}
    with db.write() as con:
        if not _listed(con, trials).equals(listed):
            raise EvalstoreError(f"The list {trials!r} changed meanwhile. Run this again.")
        sql = "select scores_sha256 from score_sets where (trial_list, score_set) = ($list, $name)"
        before = [row["scores_sha256"] for row in fetch(con, sql, list=trials, name=name)]
        if before and before != [digest]:
            raise EvalstoreError(
                f"The list {trials!r} has other scores named {name!r}. Choose another --name, or "
                "remove them with `evalstore drop scores`."
            )
        if not before:
            origin = {"source": printable(path.absolute()), "scores_sha256": digest}
            insert(con, "score_sets", pa.Table.from_pylist([key | origin]))
            rows = {field: pa.repeat(value, len(scores)) for field, value in key.items()}
            rows |= {"trial_no": listed["trial_no"], "score": scores}
            insert(con, "imported_scores", pa.table(rows))
    return ScoreSummary(name, trials, len(scores), not before)


def read_scores(
    path: Path,
    listed: pa.Table,
    skip_bad: bool = False,
    column: Mapping[str, str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> NDArray[np.float64]:
    """A score for each row of ``enroll``, ``test`` and ``target``."""
    ids = {*listed["enroll"].unique().to_pylist(), *listed["test"].unique().to_pylist()}
    pairs = PairReader("score", column, ids).read(path, encoding, sheet)
    scores = _join(pairs, _numbers(pairs), listed, ids, skip_bad)
    only_labels = set(pairs.cells["score"]) == {"0", "1"}
    if only_labels and np.array_equal(scores, listed["target"].to_numpy()):
        raise EvalstoreError(f"{path} holds the list's own labels, not scores. Name a score file.")
    return scores


def _listed(con: Connection, trials: str) -> pa.Table:
    sql = "select trial_no, enroll, test, target from trials where trial_list = ? order by trial_no"
    return con.sql(sql, params=[trials]).to_arrow_table()


def _numbers(pairs: Pairs) -> NDArray[np.float64]:
    cells = pairs.cells["score"]
    try:
        plain: NDArray[np.float64] = pa.array(cells).cast(pa.float64()).to_numpy()
        if np.isfinite(plain).all():
            return plain
    except pa.ArrowInvalid:
        pass
    numbers, values = Numbers(cells, pairs.delimiter), np.zeros(len(cells))
    bad: list[BadRow] = []
    for row, cell in enumerate(cells):
        with noting(bad, pairs.place(row)):
            values[row] = numbers.number(cell, "score")
    if bad:
        raise BadRowsError(bad)
    return values


def _respelled(pairs: Pairs, ids: set[str]) -> list[tuple[str, str]]:
    """The file's pairs, with each id as the list spells it."""
    own = sorted({*pairs.cells["enroll"], *pairs.cells["test"]})
    spelling: dict[str, str] = {}
    if not ids.issuperset(own):
        names = pa.array(sorted(ids))
        with memory_connection() as con:
            found = keys.match(
                con,
                own,
                pa.table({"corpus": pa.repeat("", len(ids)), "name": names, "path": names}),
            )
        spelling = {own[row["place"]]: row["name"] for row in found.to_pylist()}
    both = zip(pairs.cells["enroll"], pairs.cells["test"], strict=True)
    return [(spelling.get(enroll, enroll), spelling.get(test, test)) for enroll, test in both]


def _join(
    pairs: Pairs, values: NDArray[np.float64], listed: pa.Table, ids: set[str], skip_extra: bool
) -> NDArray[np.float64]:
    wanted = list(zip(listed["enroll"].to_pylist(), listed["test"].to_pylist(), strict=True))
    room, given = Counter(wanted), _respelled(pairs, ids)
    if not room.keys() <= set(given) and room.keys() <= {pair[::-1] for pair in given}:
        log.info("%s gives the test side first, and is read that way.", pairs.path)
        given = [pair[::-1] for pair in given]
    bad, extra = [], []
    rows: dict[tuple[str, str], int] = {}
    for row, pair in enumerate(given):
        if pair not in room:
            extra.append(BadRow(pairs.place(row), f"{' '.join(pair)} is not in the list", _EXTRA))
            continue
        first = rows.setdefault(pair, row)
        room[pair] -= 1
        if room[pair] < 0 or values[first] != values[row]:
            cause = f"{' '.join(pair)} already has a score on {pairs.unit} {pairs.numbers[first]}"
            bad.append(BadRow(pairs.place(row), cause, "Keep one score for each trial."))
    bad += [
        BadRow(Place(pairs.path), f"{' '.join(pair)} has no score", "Score every listed trial.")
        for pair in room
        if pair not in rows
    ]
    if bad or (extra and not skip_extra):
        raise BadRowsError(bad + ([] if skip_extra else extra))
    if extra:
        log.warning(
            "Ignored %s, the first at %s: %s.",
            counted(len(extra), "score"),
            extra[0].place,
            extra[0].cause,
        )
    order: NDArray[np.intp] = np.array([rows[pair] for pair in wanted])
    if "label" in pairs.cells:
        wrong = order[np.array(pairs.labels())[order] != listed["target"].to_numpy()]
        cause, remedy = "the label is not the trial list's", "Name the right list with --trials."
        if len(wrong):
            raise BadRowsError([BadRow(pairs.place(row), cause, remedy) for row in wrong])
    return values[order]
