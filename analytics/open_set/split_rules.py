"""A cell's rules and rates in every split.

The views ``rule_choice`` and ``open_set_rates`` say the same in SQL, and a test holds them equal.
They make a row for each probe in each split, which is too slow for a run.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evalstore.analytics.arrays import Doubles, Numbers, blocks
from evalstore.analytics.open_set.leave_one_out.cell import Flags, Row
from evalstore.analytics.open_set.leave_one_out.thresholds import impostors_allowed
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.scoring import Candidates
from evalstore.analytics.threads import in_threads

RULE_COLUMNS = ("rule", "threshold", "margin", "too_few")


@dataclass(frozen=True)
class _Searches:
    """The probes that have a match in a split's gallery."""

    known: Flags
    score: Doubles
    lead: Doubles
    correct: Flags
    impostor: Doubles  # The best score with somebody else.


def in_every_split(
    protocol: Protocol,
    speaker: Numbers,
    candidates: Candidates,
    roles: tuple[Flags, Flags],
    carried: Sequence[Row] = (),
) -> list[Row]:
    """A row for each rule that can be chosen in a split, and for each carried one.

    ``roles`` has who is enrolled and who is tested, with a row per speaker and a column per split.
    """
    offsets = candidates[0].offsets.to_numpy()
    numbers, scores = (each.flatten().to_numpy() for each in candidates)
    numbers, starts, ends = numbers.astype(np.intp), offsets[:-1], offsets[1:]

    def in_split(split: int) -> Iterator[Row]:
        enrolled, tested = (np.ascontiguousarray(each[:, split]) for each in roles)
        members = enrolled[numbers]
        places = np.append(np.flatnonzero(members), [len(numbers)] * 2)
        before = np.searchsorted(places, starts)
        matched, known, is_test = places[before] < ends, enrolled[speaker], tested[speaker]

        def searches(chosen: Flags) -> _Searches:
            rows = np.flatnonzero(chosen & matched)
            first, second = places[before[rows]], places[before[rows] + 1]
            score, own, alone = scores[first], numbers[first] == speaker[rows], second >= ends[rows]
            runner_up = scores.take(second, mode="clip")
            runner_up[alone] = np.where(score[alone] < -1, score[alone] - 1, -1)
            lead, impostor = score - runner_up, np.where(own, runner_up, score)
            return _Searches(known[rows], score, lead, own & ((lead > 0) | alone), impostor)

        dev, test = searches(~is_test), searches(is_test)
        rules = [
            dict(zip(RULE_COLUMNS, (rule, *chosen), strict=True))
            for rule in protocol.rules
            if (chosen := _choose(rule, protocol, dev, test))
        ]
        for rule in rules + [row for row in carried if row["split"] == split]:
            yield rule | {"split": split} | _rates(rule, test, int((known & is_test).sum()))

    def work(block: slice) -> list[Row]:
        return [row for split in range(protocol.splits)[block] for row in in_split(split)]

    found = in_threads(work, blocks(protocol.splits, 16 * len(speaker)))
    return [row for rows in found for row in rows]


def _choose(
    rule: str, protocol: Protocol, dev: _Searches, test: _Searches
) -> tuple[float, float, bool] | None:
    """The threshold, the margin, and whether the scores are too few. None with no scores."""
    if rule == "fixed":
        return protocol.fixed_threshold, 0.0, False
    if rule == "grid":
        return None if dev.known.all() else (*_best_of_grid(dev, protocol.far), False)
    if rule == "strict":
        scores = dev.impostor
        allowed = impostors_allowed(len(scores), protocol.far)
        too_few, allowed = allowed < 0, max(allowed, 0)
    else:
        scores = test.score[~test.known]
        allowed = _within(len(scores), protocol.far)
        too_few = allowed == 0
    if allowed >= len(scores):
        return None
    return math.nextafter(np.sort(scores)[-1 - allowed], math.inf), 0.0, too_few


def _within(strangers: int, target: float) -> int:
    return math.floor(target * strangers + 1e-9)


def _best_of_grid(dev: _Searches, target: float) -> tuple[float, float]:
    """The highest DIR within the target, then the lowest FAR, threshold and margin."""
    unknown = dev.score[~dev.known]
    thresholds = np.unique(np.append(_quantiles(unknown, 100), unknown.max() + 1e-6))
    margins = np.unique(np.append(_quantiles(dev.lead, 50), 0))
    shape = len(thresholds) + 1, len(margins) + 1

    def accepted(chosen: Flags) -> Numbers:
        """By each pair of a threshold and a margin."""
        row = np.searchsorted(-thresholds[::-1], -dev.score[chosen])
        column = np.searchsorted(-margins[::-1], -dev.lead[chosen])
        counts = np.bincount(row * shape[1] + column, minlength=math.prod(shape)).reshape(shape)
        return counts.cumsum(axis=0).cumsum(axis=1)[-2::-1, -2::-1]

    hits, false = accepted(dev.correct), accepted(~dev.known)
    merit = np.where(
        false <= _within(len(unknown), target), hits * (len(unknown) + 1) - false, -np.inf
    )
    threshold, margin = np.unravel_index(merit.argmax(), merit.shape)
    return float(thresholds[threshold]), float(margins[margin])


def _quantiles(values: Doubles, steps: int) -> Doubles:
    """By the study's formula, from which NumPy's own differs in the last bits."""
    x = np.sort(values)
    rank, part = np.divmod(np.arange(steps + 1) * (len(x) - 1), steps)
    found: Doubles = x[rank] + (x[np.minimum(rank + 1, len(x) - 1)] - x[rank]) * (part / steps)
    return found


def _rates(rule: Row, test: _Searches, known: int) -> Row:
    """``known`` counts the failed probes too."""
    accepted = (test.score >= rule["threshold"]) & (test.lead >= rule["margin"])
    identified, named, false, unknown = (
        int(np.count_nonzero(each))
        for each in (accepted & test.correct, accepted, accepted & ~test.known, ~test.known)
    )
    misidentified = named - false - identified
    return {
        "known_probes": known,
        "identified": identified,
        "misidentified": misidentified,
        "unknown_probes": unknown,
        "false_accepts": false,
        "dir": identified / known if known else None,
        "far": false / unknown if unknown else None,
        "misidentification": misidentified / known if known else None,
    }
