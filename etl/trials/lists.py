"""Trial lists: from a file to numbered sides and pairs, and into the store."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError, counted, not_found
from evalstore.etl import keys
from evalstore.etl.corpora.speaker_table import join_speakers
from evalstore.etl.faults import BadRow, BadRowsError, printable, some
from evalstore.etl.labels import Labels, read_map, read_utt2spk
from evalstore.etl.trials.columns import PairReader, Pairs
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.rows import column, fetch, insert

Side = tuple[str, tuple[str, ...]]  # An id, and the utterances behind it.


@dataclass
class TrialList:
    """Sides are in sorted order, and ``enroll`` and ``test`` are places in them."""

    sides: list[Side]
    labels: list[Labels]
    enroll: NDArray[np.int32]
    test: NDArray[np.int32]
    target: NDArray[np.bool_]

    @classmethod
    def of(
        cls,
        enroll: Sequence[str],
        test: Sequence[str],
        target: Sequence[bool],
        enrolments: Mapping[str, Sequence[str]] = {},
    ) -> "TrialList":
        left = {key: (key, tuple(sorted(set(enrolments.get(key, [key]))))) for key in set(enroll)}
        right = {key: (key, (key,)) for key in set(test)}
        sides = sorted({*left.values(), *right.values()})
        place = {side: number for number, side in enumerate(sides)}
        return cls(
            sides,
            [Labels() for _ in sides],
            np.array([place[left[key]] for key in enroll], np.int32),
            np.array([place[right[key]] for key in test], np.int32),
            np.array(target, bool),
        )

    def against(self, speakers: Sequence[str]) -> NDArray[np.intp]:
        """The trials whose label contradicts these speakers of the sides."""
        number = np.unique(speakers, return_inverse=True)[1]
        return np.flatnonzero((number[self.enroll] == number[self.test]) != self.target)


@dataclass(frozen=True)
class TrialSummary:
    trial_list: str
    targets: int
    nontargets: int
    speakers: int
    changed: bool

    def __str__(self) -> str:
        known = counted(self.speakers, "speaker") if self.speakers else "speakers unknown"
        return (
            f"{self.trial_list}: {counted(self.targets + self.nontargets, 'trial')} "
            f"({self.targets:,} target, {self.nontargets:,} non-target), {known}."
        ) + ("" if self.changed else "\nNothing changed.")


def read_trials(
    path: Path,
    *,
    enrolments: Path | None = None,
    utt2spk: Path | None = None,
    speakers: Path | None = None,
    column: Mapping[str, str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> TrialList:
    pairs = PairReader("label", column).read(path, encoding, sheet)
    enrolled = read_map(enrolments, encoding) if enrolments else {}
    if enrolments and (lacking := sorted(set(pairs.cells["enroll"]) - enrolled.keys())):
        raise EvalstoreError(
            f"{enrolments} lacks {some(lacking, 'enrolment')} of {path}. "
            "Give it a line `enrolment utterance...` for each."
        )
    trials = TrialList.of(pairs.cells["enroll"], pairs.cells["test"], pairs.labels(), enrolled)
    if trials.target.all() or not trials.target.any():
        raise EvalstoreError(
            f"{path} has only {'' if trials.target[0] else 'non-'}target trials. "
            "Error rates need both kinds."
        )
    _check_repeats(pairs, trials)
    found = _listed_speakers(pairs, trials, utt2spk, encoding) if utt2spk else _from_ids(trials)
    trials.labels = [Labels(speaker) for speaker in found] or trials.labels
    if speakers and not found:
        raise EvalstoreError(
            f"The ids of {path} do not begin with their speaker, so --speakers has nothing to "
            "join on. Give --utt2spk too."
        )
    if speakers and (bad := join_speakers(trials.labels, speakers, encoding)):
        raise BadRowsError(bad)
    return trials


def _check_repeats(pairs: Pairs, trials: TrialList) -> None:
    """Published lists repeat a few trials, and published figures count each line."""
    code = trials.enroll.astype(np.int64) * len(trials.sides) + trials.test
    _, first, same = np.unique(code, return_index=True, return_inverse=True)
    first = first[same]

    def again(row: int) -> str:
        trial = f"{pairs.cells['enroll'][row]} {pairs.cells['test'][row]}"
        return f"{trial} is also on {pairs.unit} {pairs.numbers[first[row]]}"

    if clashes := np.flatnonzero(trials.target != trials.target[first]).tolist():
        remedy = "Give each trial one label."
        raise BadRowsError(
            [BadRow(pairs.place(r), f"{again(r)}, with the other label", remedy) for r in clashes]
        )
    if repeats := np.flatnonzero(first != np.arange(len(first))).tolist():
        where, count = pairs.place(repeats[0]), counted(len(repeats), "repeat")
        log.warning("%s: %s. Every line counts (%s in all).", where, again(repeats[0]), count)


def _listed_speakers(
    pairs: Pairs, trials: TrialList, utt2spk: Path, encoding: str | None
) -> list[str]:
    ids = sorted({key for _, utterances in trials.sides for key in utterances})
    speaker = dict(zip(ids, read_utt2spk(utt2spk, ids, encoding), strict=True))
    if mixed := [side for side, own in trials.sides if len({speaker[key] for key in own}) > 1]:
        raise EvalstoreError(
            f"By {utt2spk}, several speakers are in {some(mixed, 'enrolment')}. Correct it."
        )
    found = [speaker[utterances[0]] for _, utterances in trials.sides]
    if wrong := trials.against(found).tolist():
        cause, remedy = f"the label contradicts {utt2spk}", "Correct the label or the speakers."
        raise BadRowsError([BadRow(pairs.place(row), cause, remedy) for row in wrong])
    return found


def _from_ids(trials: TrialList) -> list[str]:
    """The speakers that the ids begin with, if every trial's label bears them out."""
    firsts = [utterances[0] for _, utterances in trials.sides]
    for speaker_of in (lambda key: key.split("/")[0], keys.first_part, lambda k: k.split("_")[0]):
        found = list(map(speaker_of, firsts))
        if not len(trials.against(found)):
            return found
    return []


def store_trials(
    con: Connection, name: str, trials: TrialList, source: object, drawn_from: str | None = None
) -> TrialSummary:
    """Add a list. The same trials again may bring new speakers; other trials need another name."""
    ids = [side for side, _ in trials.sides]
    rows = zip(trials.enroll.tolist(), trials.test.tolist(), trials.target.tolist(), strict=True)
    attributes = [
        sorted((each.attributes | ({"language": each.language} if each.language else {})).items())
        for each in trials.labels
    ]
    speakers = [each.speaker or None for each in trials.labels]
    row = {
        "trials_sha256": _digest(sorted(f"{ids[e]}\t{ids[t]}\t{y:d}" for e, t, y in rows)),
        "labels_sha256": _digest(map(ascii, zip(trials.sides, speakers, attributes, strict=True))),
    }
    before = fetch(con, f"select {', '.join(row)} from trial_lists where trial_list = $n", n=name)
    sides = pa.table(
        {
            "trial_list": pa.repeat(name, len(ids)),
            "side_no": np.arange(len(ids)),
            "side": ids,
            "utterances": [utterances for _, utterances in trials.sides],
            "speaker": pa.array(speakers, pa.string()),
            "attributes": pa.array(attributes, pa.map_(pa.string(), pa.string())),
        }
    )
    if not before:
        origin = {"trial_list": name, "source": printable(source), "drawn_from": drawn_from}
        insert(con, "trial_lists", pa.Table.from_pylist([origin | row]))
        insert(con, "trial_sides", sides)
        pairs = {
            "trial_list": pa.repeat(name, len(trials.target)),
            "trial_no": np.arange(len(trials.target)) + 1,
            "enroll_no": trials.enroll,
            "test_no": trials.test,
            "target": trials.target,
        }
        insert(con, "trial_pairs", pa.table(pairs))
    elif before != [row]:
        _relabel(con, name, sides, same_trials=before[0]["trials_sha256"] == row["trials_sha256"])
        con.execute(
            "update trial_lists set labels_sha256 = ? where trial_list = ?",
            [row["labels_sha256"], name],
        )
    targets, known = int(trials.target.sum()), len(set(speakers) - {None})
    return TrialSummary(name, targets, len(trials.target) - targets, known, before != [row])


def _relabel(con: Connection, name: str, sides: pa.Table, *, same_trials: bool) -> None:
    sql = "select utterances from trial_sides where trial_list = $name order by side_no"
    if not same_trials or column(con, sql, name=name) != sides["utterances"].to_pylist():
        raise EvalstoreError(
            f"The trial list {name!r} exists, with other trials or enrolments. Choose another "
            "name, or remove it with `evalstore drop trials`."
        )
    con.execute("delete from trial_sides where trial_list = ?", [name])
    insert(con, "trial_sides", sides)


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


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()
