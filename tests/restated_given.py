"""The figures of a given gallery and probe list, by brute force. It uses none of the product."""

import math

import numpy as np


def scores_of(vectors, gallery, probes, raw=True):
    """For each probe, its cosine with each enrolled speaker. A zero vector is a failure."""

    def unit(vector):
        return vector.astype(float) / math.sqrt(sum(float(x) ** 2 for x in vector))

    centroids = {}
    for speaker in set(gallery.values()):
        own = [vectors[u] for u, s in gallery.items() if s == speaker and vectors[u].any()]
        if own:
            centroids[speaker] = unit(sum(v.astype(float) if raw else unit(v) for v in own))
    return {
        probe: {s: float(unit(vectors[probe]) @ c) for s, c in centroids.items()}
        if vectors[probe].any()
        else {}
        for probe in probes
    }


def searches(scores, probes, enrolled, rule):
    """The (value, rank) of each known probe, and the value of each scored unknown one."""
    known, unknown = [], []
    for probe, speaker in probes.items():
        best = sorted(scores[probe].values(), reverse=True) or [-math.inf]
        value = best[0] + (best[0] - best[1] if rule == "combined" and best[1:] else 0)
        if speaker in enrolled:
            own = scores[probe].get(speaker)
            known.append((value, math.inf if own is None else sum(s >= own for s in best)))
        elif scores[probe]:
            unknown.append(value)
    return known, unknown


def at_far(known, unknown, target):
    allowed = max(math.floor(round(target * (len(unknown) + 1), 9)) - 1, 0)
    bar = sorted(unknown, reverse=True)[allowed]
    return {
        "threshold": bar,
        "dir": np.mean([value > bar and rank == 1 for value, rank in known]),
        "misidentification": np.mean([value > bar and rank > 1 for value, rank in known]),
        "far": np.mean([value > bar for value in unknown]),
    }


def within(known, most):
    return np.mean([rank <= most for _, rank in known])


def eer(known, unknown, top1):
    """Walks up through every threshold, until misses are as frequent as false accepts."""
    last = (0.0, 1.0)
    for bar in [*sorted({*unknown, *(v for v, _ in known if v > -math.inf)}), math.inf]:
        miss = np.mean([value < bar or (top1 and rank > 1) for value, rank in known])
        accept = np.mean([value >= bar for value in unknown])
        if miss >= accept:
            before, after = last[1] - last[0], miss - accept
            return last[0] + (miss - last[0]) * before / (before + after)
        last = (miss, accept)
