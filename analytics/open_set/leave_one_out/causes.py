"""The speakers and pairs behind the errors, and the look-alikes that set the threshold."""

from collections import Counter
from dataclasses import replace

import numpy as np

from evalstore.analytics.arrays import Numbers
from evalstore.analytics.open_set.leave_one_out.cell import Cell, Row
from evalstore.analytics.open_set.leave_one_out.search import Matches, search
from evalstore.analytics.open_set.leave_one_out.thresholds import Searches, searches

_MOST_LOOK_ALIKES = 10


def speaker_rows(found: Searches, threshold: float) -> list[Row]:
    """A row per kind of error and speaker, the most errors first. A kind's shares sum to 1."""
    known = found.known
    accepted = found.strangers.where(found.strangers.value >= threshold)
    kinds = {
        "missed": known.speaker[~known.hits(threshold)],
        "misnamed": known.speaker[known.misnamed(threshold)],
        "accepted": accepted.speaker,
        "matched": accepted.match,
    }
    return [
        {"kind": kind, "speaker_no": speaker, "errors": count, "share": count / len(speakers)}
        for kind, speakers in kinds.items()
        for speaker, count in Counter(np.sort(speakers).tolist()).most_common()
    ]


def pair_rows(found: Searches, threshold: float) -> list[Row]:
    """As :func:`speaker_rows`, for two speakers who are taken for each other, either way."""
    accepted = found.strangers.where(found.strangers.value >= threshold)
    misnamed = found.known.where(found.known.misnamed(threshold))
    return [
        *({"kind": "accepted", **row} for row in _pairs(accepted.speaker, accepted.match)),
        *({"kind": "misnamed", **row} for row in _pairs(misnamed.speaker, misnamed.match)),
    ]


def look_alikes(cell: Cell, matches: Matches, found: Searches, target: float) -> list[Row]:
    """Pairs with several of the strangers' values that set the threshold, the most first.

    ``dir_if_one`` is DIR if this pair and those before it proved to be one person each.
    """
    strangers = found.strangers
    setting = strangers.where(strangers.value >= np.nextafter(strangers.threshold(target), -np.inf))
    recurring = [row for row in _pairs(setting.speaker, setting.match) if row["errors"] > 1]
    rows = recurring[:_MOST_LOOK_ALIKES]
    pairs = [(row["speaker_no"], row["other_no"]) for row in rows]
    matches = Matches(*(column.copy() for column in vars(matches).values()))
    for count, row in enumerate(rows, 1):
        theirs = np.isin(cell.probes.speaker_no, pairs[count - 1])
        again = search(replace(cell, probes=cell.probes.where(theirs)), pairs[:count])
        for name, column in vars(again).items():
            getattr(matches, name)[theirs] = column
        merged = searches(cell, found.rule, matches, matches, cell.size)
        threshold = merged.strangers.threshold(target)
        row |= {"threshold_if_one": threshold, "dir_if_one": float(merged.dir(threshold))}
    return rows


def _pairs(speaker: Numbers, match: Numbers) -> list[Row]:
    sides = np.minimum(speaker, match).tolist(), np.maximum(speaker, match).tolist()
    return [
        {"speaker_no": one, "other_no": other, "errors": count, "share": count / len(speaker)}
        for (one, other), count in Counter(sorted(zip(*sides, strict=True))).most_common()
    ]
