"""Trial lists and their scores in the store."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError, counted, not_found
from evalstore.etl.faults import printable
from evalstore.etl.labels import Labels
from evalstore.etl.trials.dialects import SPOOF, TARGET
from evalstore.etl.trials.pairs import Coded, Codes
from evalstore.etl.trials.reading import TrialList
from evalstore.progress import log
from evalstore.schema.compacting import note_stale_bytes
from evalstore.schema.connections import Connection
from evalstore.schema.rows import column, fetch, insert, registered

_HASHED_ROWS = 100_000


@dataclass(frozen=True)
class TrialSummary:
    trial_list: str
    targets: int
    nontargets: int
    speakers: int
    changed: bool
    spoofs: int = 0
    columns: tuple[str, ...] = ()
    score_column: str = ""

    def __str__(self) -> str:
        known = counted(self.speakers, "speaker") if self.speakers else "speakers unknown"
        spoofs = f" and {counted(self.spoofs, 'spoof trial')}" if self.spoofs else ""
        lines = [
            f"{self.trial_list}: {counted(self.targets + self.nontargets, 'trial')} "
            f"({self.targets:,} target, {self.nontargets:,} non-target){spoofs}, {known}.",
            self.columns and f"Other columns: {', '.join(self.columns)}.",
            self.score_column and f"The scores in {self.score_column} are named {self.trial_list}.",
            not self.changed and "Nothing changed.",
        ]
        return "\n".join(str(line) for line in lines if line)


def store_trials(
    con: Connection, name: str, trials: TrialList, source: object, drawn_from: str | None = None
) -> TrialSummary:
    """Add a list, with any scores that it has under the same name.

    The same trials again may bring new speakers and columns; other trials need another name.
    """
    speakers = [each.speaker or None for each in trials.labels]
    attributes = [
        sorted((each.attributes | ({"language": each.language} if each.language else {})).items())
        for each in trials.labels
    ]
    row = _digests(trials, list(zip(trials.sides, speakers, attributes, strict=True)))
    before = fetch(con, f"select {', '.join(row)} from trial_lists where trial_list = $n", n=name)
    if not before:
        origin = {"trial_list": name, "source": printable(source), "drawn_from": drawn_from}
        insert(con, "trial_lists", pa.Table.from_pylist([origin | row]))
    else:
        trials = _as_stored(con, name, trials, before[0]["trials_sha256"] == row["trials_sha256"])
    if changed := before != [row]:
        if before:
            note_stale_bytes(con)
        sql = "update trial_lists set labels_sha256 = ? where trial_list = ?"
        con.execute(sql, [row["labels_sha256"], name])
        sides = {
            "side_no": np.arange(len(speakers)),
            "side": [side for side, _ in trials.sides],
            "utterances": [utterances for _, utterances in trials.sides],
            "speaker": pa.array(speakers, pa.string()),
            "attributes": pa.array(attributes, pa.map_(pa.string(), pa.string())),
        }
        _replace(con, "trial_sides", name, sides)
        _store_pairs(con, name, trials)
    if trials.scores is not None:
        changed |= store_scores(con, name, name, trials.scores, source)
    others, targets, spoofs = np.bincount(trials.classes, minlength=3).tolist()
    known, columns = len(set(speakers) - {None}), tuple(trials.columns)
    return TrialSummary(name, targets, others, known, changed, spoofs, columns, trials.score_column)


def store_scores(
    con: Connection, trials: str, name: str, scores: NDArray[np.float64], source: object
) -> bool:
    """Add a score for each trial, in the list's order. False where the store has them already."""
    digest = hashlib.sha256(scores.tobytes()).hexdigest()
    sql = "select scores_sha256 from score_sets where (trial_list, score_set) = ($list, $name)"
    before = column(con, sql, list=trials, name=name)
    if before and before != [digest]:
        raise EvalstoreError(
            f"The list {trials!r} has other scores named {name!r}. Add these with --as scores and "
            "another --name, or remove those with `evalstore drop scores`."
        )
    if not before:
        key = {"trial_list": trials, "score_set": name}
        origin = {"source": printable(source), "scores_sha256": digest}
        insert(con, "score_sets", pa.Table.from_pylist([key | origin]))
        _add(con, "imported_scores", {"trial_no": _numbers(len(scores)), "score": scores}, **key)
    return not before


def stored_list(con: Connection, name: str) -> TrialList:
    """Its sides and trials, with no labels or columns."""
    sql = "select side, utterances from trial_sides where trial_list = ? order by side_no"
    sides = [(side, tuple(own)) for side, own in con.execute(sql, [name]).fetchall()]
    found = con.execute(
        f"select trial_no, enroll_no, test_no, coalesce(target::tinyint, {SPOOF}) as class "
        "from trial_pairs where trial_list = ?",
        [name],
    ).fetchnumpy()
    number, enroll, test, classes = (np.asarray(each) for each in found.values())
    trials = TrialList(sides, [Labels()] * len(sides), enroll, test, classes.astype(np.int8))
    return trials.in_order(np.argsort(number, kind="stable"))


def choose_list(con: Connection, name: str | None) -> str:
    """The named list, or the store's only one."""
    if column(con, "from search_sides where trial_list = $name limit 1", name=name):
        raise EvalstoreError(
            f"{name} is a gallery with its probes, and has no pairs. Use it with `evalstore "
            f"evaluate open-set --trials {name}`, and add 1:N results there with --results."
        )
    sql = (
        "select trial_list from trial_lists anti join search_sides using (trial_list) order by all"
    )
    known: list[str] = column(con, sql)
    if not known:
        raise EvalstoreError(
            "The store has no trial list. Add one with `evalstore ingest FILE --as trials`, "
            "or generate one with `evalstore trials NAME`."
        )
    if name is None and len(known) > 1:
        raise EvalstoreError(f"Name a trial list with --trials: {', '.join(known)}.")
    if name is not None and name not in known:
        raise not_found("trial list", name, known)
    return name or known[0]


def _digests(trials: TrialList, sides: list[object]) -> dict[str, str]:
    """The first is of the sorted lines ``enroll TAB test TAB class``, with no last line end.

    Trials without ids are told apart by their order alone, so theirs is kept.
    """
    ids = Coded.of(f"{side}\t" for side, _ in trials.sides)
    enroll, test = ids.codes[trials.enroll], ids.codes[trials.test]
    order = np.argsort(enroll.astype(np.int64) * len(ids.values) + test, kind="stable")
    parts, lines = pa.array(["0\n", "1\n", "2\n", *ids.values]), hashlib.sha256()
    for at in range(0, len(order), _HASHED_ROWS):
        rows = order[at : at + _HASHED_ROWS]
        text = parts.take(
            np.stack([enroll[rows] + 3, test[rows] + 3, trials.classes[rows]], 1).ravel()
        )
        size = pc.sum(pc.binary_length(text)).as_py() - (at + _HASHED_ROWS >= len(order))
        lines.update(text.buffers()[2][:size])
    labels = hashlib.sha256("\n".join(map(ascii, sides)).encode())
    for name, own in sorted(trials.columns.items()):
        labels.update(ascii((name, own.values)).encode() + own.codes[order].tobytes())
    return {"trials_sha256": lines.hexdigest(), "labels_sha256": labels.hexdigest()}


def _as_stored(con: Connection, name: str, trials: TrialList, same_trials: bool) -> TrialList:
    """The trials in the order that the store has them in, on which its scores rest."""
    if not same_trials or (stored := stored_list(con, name)).sides != trials.sides:
        raise EvalstoreError(
            f"The trial list {name!r} exists, with other trials or enrolments. Choose another "
            "name, or remove it with `evalstore drop trials`."
        )
    old, new = stored.pairs(), trials.pairs()
    if np.array_equal(old, new):
        return trials
    log.warning("%s keeps the order that it was stored in. Scores with no ids must have it.", name)
    rows = np.empty(len(old), np.intp)
    rows[np.argsort(old, kind="stable")] = np.argsort(new, kind="stable")
    return trials.in_order(rows)


def _store_pairs(con: Connection, name: str, trials: TrialList) -> None:
    """Trials that agree in all of their own columns share one row of ``trial_groups``."""
    group: Codes = np.zeros(len(trials.classes), np.int32)
    for own in trials.columns.values():
        both = pa.array(group.astype(np.int64) * len(own.values) + own.codes)
        group = both.dictionary_encode().indices.to_numpy()
    member = np.empty(group.max() + 1, np.int32)
    member[group] = _numbers(len(group)) - 1
    names = sorted(trials.columns)
    cells = {
        f"c{at}": pa.array(trials.columns[key].values).take(trials.columns[key].codes[member])
        for at, key in enumerate(names)
    }
    con.execute("delete from trial_groups where trial_list = ?", [name])
    if names:
        with registered(con, "cells", pa.table({"group_no": np.arange(len(member)), **cells})):
            con.execute(
                "insert into trial_groups by name select $name as trial_list, group_no, "
                f"map_from_entries(list_filter(list_zip($names, [{', '.join(cells)}]), "
                "lambda entry: entry[2] <> '')) as attributes from cells",
                {"name": name, "names": names},
            )
    pairs = {
        "trial_no": _numbers(len(group)),
        "enroll_no": trials.enroll,
        "test_no": trials.test,
        "target": pa.array(trials.classes == TARGET, mask=trials.classes == SPOOF),
        "group_no": group if names else pa.nulls(len(group), pa.int32()),
    }
    _replace(con, "trial_pairs", name, pairs)


def _numbers(count: int) -> Codes:
    return np.arange(1, count + 1, dtype=np.int32)


def _replace(con: Connection, table: str, name: str, columns: dict[str, object]) -> None:
    con.execute(f"delete from {table} where trial_list = ?", [name])
    _add(con, table, columns, trial_list=name)


def _add(con: Connection, table: str, columns: dict[str, object], **constants: str) -> None:
    """The constants are never repeated in memory."""
    named = ", ".join(f"${key} as {key}" for key in constants)
    with registered(con, "new_rows", pa.table(columns)):
        con.execute(f"insert into {table} by name select {named}, * from new_rows", constants)
