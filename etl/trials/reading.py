"""Trial lists, and reading one from a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError, counted
from evalstore.etl.corpora.speaker_table import join_speakers
from evalstore.etl.faults import BadRowsError, some
from evalstore.etl.labels import Labels, read_map
from evalstore.etl.trials.dialects import NO_ID, NONTARGET, SPOOF, TARGET
from evalstore.etl.trials.enrolments import SPEAKER_OF, read_enrolments
from evalstore.etl.trials.pairs import Coded, Codes, Fault, Pairs, read_pairs
from evalstore.progress import log

Side = tuple[str, tuple[str, ...]]  # An id, and the utterances behind it.


@dataclass
class TrialList:
    """Sides are in sorted order, and ``enroll`` and ``test`` are places in them."""

    sides: list[Side]
    labels: list[Labels]
    enroll: Codes
    test: Codes
    classes: NDArray[np.int8]
    columns: dict[str, Coded] = field(default_factory=dict)  # The trials' own.
    scores: NDArray[np.float64] | None = None  # Where the list's file has them.
    score_column: str = ""

    @classmethod
    def of(
        cls,
        enroll: Coded,
        test: Coded,
        classes: NDArray[np.int8],
        enrolments: Mapping[str, Sequence[str]] = {},
    ) -> "TrialList":
        left = [(key, tuple(sorted(set(enrolments.get(key, [key]))))) for key in enroll.values]
        right: list[Side] = [(key, (key,)) for key in test.values]
        place = {side: at for at, side in enumerate(sorted(dict.fromkeys(left + right)))}
        return cls(
            list(place),
            [Labels() for _ in place],
            np.array([place[side] for side in left], np.int32)[enroll.codes],
            np.array([place[side] for side in right], np.int32)[test.codes],
            classes,
        )

    @property
    def has_ids(self) -> bool:
        return self.sides != [(NO_ID, (NO_ID,))]

    def pairs(self) -> NDArray[np.int64]:
        """A number for each trial's two sides."""
        return self.enroll.astype(np.int64) * len(self.sides) + self.test

    def in_order(self, rows: NDArray[np.intp]) -> "TrialList":
        return replace(
            self,
            enroll=self.enroll[rows],
            test=self.test[rows],
            classes=self.classes[rows],
            columns={key: Coded(own.values, own.codes[rows]) for key, own in self.columns.items()},
            scores=None if self.scores is None else self.scores[rows],
        )

    def against(self, speakers: Sequence[str]) -> NDArray[np.bool_]:
        """Whether a trial's label contradicts these speakers of the sides. A spoof's never does."""
        number = Coded.of(speakers).codes
        same: NDArray[np.bool_] = number[self.enroll] == number[self.test]
        return (same & (self.classes == NONTARGET)) | (~same & (self.classes == TARGET))

    def spoken(self) -> list[bool]:
        """Whether each side is somebody's own speech, and not only the test of spoof trials."""
        found = np.zeros(len(self.sides), bool)
        found[self.enroll] = found[self.test[self.classes != SPOOF]] = True
        return list(found)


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
    pairs = read_pairs(path, "label", column, encoding, sheet)
    enroll, test, classes = pairs.texts["enroll"], pairs.texts["test"], pairs.classes
    assert classes is not None
    if not pairs.has_ids and (enrolments or utt2spk or speakers):
        raise EvalstoreError(f"{path} has no ids, so no other file can be joined on. Leave it out.")
    _require_both_classes(path, classes)
    enrolled = read_enrolments(enrolments, enroll.values, utt2spk, encoding) if enrolments else {}
    trials = TrialList.of(enroll, test, classes, enrolled)
    trials.columns, trials.scores, trials.score_column = (
        pairs.kept,
        pairs.scores,
        pairs.score_column,
    )
    if pairs.has_ids:
        _check_repeats(pairs, trials)
    found = _listed_speakers(pairs, trials, utt2spk, encoding) if utt2spk else _shown(pairs, trials)
    for labels, speaker, spoken in zip(trials.labels, found, trials.spoken(), strict=False):
        labels.speaker = speaker if spoken else ""
    if speakers and not found:
        raise EvalstoreError(
            f"The ids of {path} do not begin with their speaker, so --speakers has nothing to "
            "join on. Give --utt2spk too."
        )
    known = [each for each in trials.labels if each.speaker]
    if speakers and (bad := join_speakers(known, speakers, encoding)):
        raise BadRowsError(bad)
    return trials


def _require_both_classes(path: Path, classes: NDArray[np.int8]) -> None:
    others, targets, spoofs = np.bincount(classes, minlength=3).astype(bool)
    if not (others and targets):
        kinds = ["target"] * int(targets) + ["non-target"] * int(others) + ["spoof"] * int(spoofs)
        raise EvalstoreError(
            f"{path} has only {' and '.join(kinds)} trials. Error rates need both targets and "
            "non-targets."
        )


def _check_repeats(pairs: Pairs, trials: TrialList) -> None:
    """Published lists repeat a few trials, and published figures count each line."""
    first = first_rows(trials.pairs())

    def again(row: int) -> str:
        return f"{pairs.ids(row)} is also on {pairs.unit} {pairs.numbers[first[row]]}"

    clashes, remedy = trials.classes != trials.classes[first], "Give each trial one label."
    pairs.refuse(Fault(clashes, lambda row: f"{again(row)}, with the other label", remedy))
    if len(repeats := np.flatnonzero(first != np.arange(len(first), dtype=np.int32))):
        where, count = pairs.place(repeats[0]), counted(len(repeats), "repeat")
        log.warning("%s: %s. Every line counts (%s in all).", where, again(repeats[0]), count)


def first_rows(numbers: NDArray[np.int64]) -> Codes:
    """For each row, the first one that has its number."""
    order = np.argsort(numbers, kind="stable").astype(np.int32)
    ordered, first = numbers[order], np.empty_like(order)
    is_new = np.append(True, ordered[1:] != ordered[:-1])
    first[order] = order[is_new][np.cumsum(is_new, dtype=np.int32) - 1]
    return first


def _listed_speakers(
    pairs: Pairs, trials: TrialList, utt2spk: Path, encoding: str | None
) -> list[str]:
    """An enrolment may go by its speaker's name, and a spoof needs no speaker."""
    listed = {key: own[0] for key, own in read_map(utt2spk, encoding).items() if len(own) == 1}
    speaker = {name: name for name in {*listed.values()} & {*pairs.texts["enroll"].values}} | listed
    spoken = [side for side, real in zip(trials.sides, trials.spoken(), strict=True) if real]
    if lacking := sorted({key for _, own in spoken for key in own} - speaker.keys()):
        raise EvalstoreError(
            f"{utt2spk} gives no single speaker for {some(lacking, 'utterance')}. "
            "Give it one line `utterance speaker` for each."
        )
    if mixed := [side for side, own in spoken if len({speaker[key] for key in own}) > 1]:
        raise EvalstoreError(
            f"By {utt2spk}, several speakers are in {some(mixed, 'enrolment')}. Correct it."
        )
    found = [speaker.get(utterances[0], "") for _, utterances in trials.sides]
    cause, remedy = f"the label contradicts {utt2spk}", "Correct the label or the speakers."
    pairs.refuse(Fault(trials.against(found), lambda _: cause, remedy))
    return found


def _shown(pairs: Pairs, trials: TrialList) -> list[str]:
    """The speakers that the file names or the ids begin with, if every label bears them out."""
    firsts = [utterances[0] for _, utterances in trials.sides]
    ways: list[list[str]] = []
    if "claimed" in pairs.texts and "real" in pairs.texts:
        named = np.empty(len(firsts), object)
        for sides, own in (
            (trials.test, pairs.texts["real"]),
            (trials.enroll, pairs.texts["claimed"]),
        ):
            named[sides] = np.array(own.values, object)[own.codes]
        ways.append(named.tolist())
    for found in chain(ways, (list(map(way, firsts)) for way in SPEAKER_OF)):
        if not trials.against(found).any():
            return found
    return []
