"""DIR and FAR of groups at the pooled threshold, and which differences between them are shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from evalstore.analytics.arrays import Numbers
from evalstore.analytics.open_set.leave_one_out.cell import Row
from evalstore.analytics.open_set.leave_one_out.points import supported
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate, Resamples
from evalstore.analytics.open_set.leave_one_out.thresholds import FarLimits, Known
from evalstore.analytics.statistics import ALPHA, holm

Labels = Mapping[str, Sequence[str | None]]  # For each dimension, a label or None per probe.


@dataclass(frozen=True)
class _Part:
    """Some known searches' DIR, and how many independent probes they are worth."""

    dir: Estimate
    independent: float


def group_rows(resamples: Resamples, target: float, labels: Labels) -> list[Row]:
    """A row per group. Each flag allows for all the groups of all dimensions."""
    searches = resamples.searches
    threshold = searches.strangers.threshold(target)
    likeness = _likeness(searches.known, threshold)
    names = {dimension: sorted({*each} - {None}, key=str) for dimension, each in labels.items()}
    looked_at = sum(map(len, names.values()))

    def part(chosen: Numbers) -> _Part:
        known = searches.known.where(chosen)
        each = np.bincount(known.speaker) / searches.draws
        spread = (each * (1 + (each - 1) * likeness)).sum()
        return _Part(resamples.dir(target, known), each.sum() ** 2 / spread if spread > 0 else 0)

    rows: list[Row] = []
    for dimension, values in names.items():
        code_of = {value: code for code, value in enumerate(values)}
        codes = np.array([code_of.get(label, -1) for label in labels[dimension]], int)
        as_known, as_stranger = codes[searches.known.probe], codes[searches.strangers.probe]
        parts = [part(np.flatnonzero(as_known == code)) for code in range(len(values))]
        for code, (value, own) in enumerate(zip(values, parts, strict=True)):
            strangers = searches.strangers.where(as_stranger == code)
            limits = FarLimits(strangers, searches.speakers)
            others = [other for other in parts if other is not own and other.dir.probes]
            low, high = own.dir.interval()
            low *= supported(searches, target)
            dirs = {"dir": own.dir.value, "dir_low": low, "dir_high": high}
            fars = {
                "far": strangers.accepted(threshold) / max(len(strangers), 1),
                "far_low": limits.low(threshold, ALPHA / 2),
                "far_high": limits.high(threshold, ALPHA / 2),
            }
            testable = own.dir.speakers > 1 and others
            rest = part(np.flatnonzero((as_known >= 0) & (as_known != code))) if testable else None
            rows.append(
                {
                    "dimension": dimension,
                    "value": value,
                    "known_speakers": own.dir.speakers,
                    "known_probes": round(own.dir.probes),
                    "stranger_speakers": len(np.unique(strangers.speaker)),
                    "stranger_probes": len(strangers) // searches.draws,
                    **(dirs if own.dir.probes else dict.fromkeys(dirs)),
                    **(fars if len(strangers) else dict.fromkeys(fars)),
                    "p_value": _p_below(own, rest) if rest else None,
                    "p_holm": None,
                    "below_rest": False,
                    "weakest": all(
                        _p_below(own, other) <= ALPHA for other in others if other.dir.speakers > 1
                    ),
                    "far_exceeds": limits.low(threshold, ALPHA / looked_at) > target,
                }
            )
    tested = [row for row in rows if row["p_value"] is not None]
    for row, adjusted in zip(tested, holm([row["p_value"] for row in tested]), strict=True):
        row |= {"p_holm": adjusted, "below_rest": adjusted <= ALPHA}
    return [row | {"weakest": row["weakest"] and row["below_rest"]} for row in rows]


def garbe_rows(groups: Sequence[Row]) -> list[Row]:
    """Per dimension, the mean of the Gini coefficients of the groups' FARs and miss rates.

    Howard, Laird, Sirotin, Rubin, Tipton and Vemury, 2022, with their weight alpha at 0.5.
    """
    rows = []
    for dimension in dict.fromkeys(row["dimension"] for row in groups):
        both = [
            (row["far"], 1 - row["dir"])
            for row in groups
            if row["dimension"] == dimension and None not in (row["far"], row["dir"])
        ]
        if len(both) > 1:
            far, miss = (_gini(rates) for rates in zip(*both, strict=True))
            ginis = {"gini_far": far, "gini_miss": miss, "garbe": (far + miss) / 2}
            rows.append({"dimension": dimension, "groups": len(both), **ginis})
    return rows


def _gini(rates: Sequence[float]) -> float:
    """With the factor n / (n - 1), so that it is 1 when one group has all the errors."""
    count, total = len(rates), sum(rates)
    gaps = (2 * np.arange(count) - count + 1) @ np.sort(rates)
    return float(gaps / ((count - 1) * total)) if total else 0.0


def _likeness(known: Known, threshold: float) -> float:
    """The correlation between the outcomes of two searches for one speaker; 1 if all agree."""
    hits = known.hits(threshold)
    if hits.all() or not hits.any():
        return 1.0
    each, residual = np.bincount(known.speaker), hits - hits.mean()
    together = (np.bincount(known.speaker, residual) ** 2).sum() - (residual**2).sum()
    return float(np.clip(together / max((each * (each - 1)).sum(), 1) / hits.var(), 0, 1))


def _p_below(one: _Part, other: _Part) -> float:
    """One-sided. A few speakers can agree by chance, so the spread is at least that of all."""
    speakers = min(one.dir.speakers, other.dir.speakers)
    if speakers < 2:
        return 1.0
    pooled = np.average(
        [one.dir.value, other.dir.value], weights=[one.dir.probes, other.dir.probes]
    )
    if_equal = pooled * (1 - pooled) * (1 / one.independent + 1 / other.independent)
    variance = max((one.dir.resampled - other.dir.resampled).var(), if_equal, 1e-12)
    return float(stdtr(speakers - 1, (one.dir.value - other.dir.value) / math.sqrt(variance)))
