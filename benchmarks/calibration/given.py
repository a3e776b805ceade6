"""The statements of a run on a given gallery and probe list, set against simulated speakers."""

from collections import defaultdict
from unittest.mock import patch

import numpy as np

from evalstore.analytics.open_set.given import figures as given
from evalstore.analytics.open_set.leave_one_out.cell import Cell
from evalstore.analytics.open_set.leave_one_out.comparisons import difference
from evalstore.analytics.open_set.leave_one_out.points import at_target
from evalstore.analytics.open_set.leave_one_out.search import search
from evalstore.analytics.scoring import Vectors

from . import worlds
from .leading import leaders
from .open_set import POPULATION, RESAMPLES, TARGET, holds, within
from .table import Row

RUNS = {40: 200, 150: 200, 600: 100}
UNNAMED = "strangers not named"
# Each has its world of voices, and so many strangers for each enrolled speaker.
LISTS = {
    "unequal speakers": ("unequal speakers", 1),
    "hubs": ("hubs", 1),
    "few strangers": ("unequal speakers", 0.2),
    UNNAMED: ("unequal speakers", 1),
    "resampled in groups": ("unequal speakers", 1),
}
INTERVAL, LIMIT, TEST = 0.92, 0.95, 0.95


def systems(name, size, rng):
    """The figures of two equal models and a worse one, on a gallery of that size."""
    world, strangers = LISTS[name]
    everybody = np.arange(size + round(strangers * size))
    crowd = worlds.people(world, len(everybody), rng)
    speaker = everybody.repeat(crowd.probes)
    heard = worlds.recordings(crowd, speaker, rng, (1, 1, worlds.WORSE))
    if name == UNNAMED:
        speaker = np.where(speaker < size, speaker, size + (speaker >= size).cumsum() - 1)
        everybody = np.arange(speaker.max() + 1)
    most = size // 3 if name == "resampled in groups" else given.MOST_GROUPS
    for probes, centroids in heard:
        gallery = Vectors(centroids[:size].astype(float), everybody[:size])
        cell = Cell(Vectors(probes.astype(float), speaker), gallery, everybody < size, everybody)
        with patch.object(given, "MOST_GROUPS", most):
            figures = given.Figures(search(cell), speaker, size, everybody, RESAMPLES, 1)
        yield figures


def true_eer(true, top1):
    known = np.maximum(true.own, true.rival)
    known = np.sort(np.where(true.own > true.rival, known, -2) if top1 else known)
    strangers = np.sort(true.first)
    miss = np.searchsorted(known, strangers) / len(known)
    return np.interp(0, miss - np.linspace(1, 0, len(strangers)), miss)


def statements(three, true, worse, eers, named):
    """Where strangers are not named, a run gives no limit of FAR. Those rows show why."""
    one, limit = three[0], LIMIT if named else None
    for rule, target in (("strict", TARGET), ("combined", TARGET), ("strict", 0.1)):
        point, *promised = at_target(one.under(rule), target)
        at = f"at {100 * target:g}%, `{rule}`"
        yield f"DIR interval {at}", INTERVAL, holds(point, "dir", true.dir_at(target, rule))
        yield f"FAR limit {at}", limit, true.far(point["threshold"], rule) <= point["far_high"]
        for each in promised if rule == "strict" else ():
            kept = true.far(each["threshold"], rule) <= target
            yield f"Promised threshold keeps {100 * target:g}%", limit, kept
    yield "Top-1 interval", INTERVAL, within(one.within_rank(1).interval(), true.top1())
    for top1, name in enumerate(("Top-S", "Top-1")):
        found = one.eer("strict", top1=top1).interval()
        yield f"{name} EER interval", INTERVAL, within(found, eers[top1])

    first, same, poorer = (each.estimates(TARGET, "strict")["mean_dir"] for each in three)
    fars = np.geomspace(TARGET, 10 * TARGET, 6)
    gap = np.mean([true.dir_at(far, "strict") - worse.dir_at(far, "strict") for far in fars])
    found = difference(first, poorer)
    yield "Interval of a difference", INTERVAL, found["low"] <= gap <= found["high"]
    yield "Equal systems not told apart", TEST, difference(first, same)["p_value"] > 0.05
    leading = leaders("given_standing", {"one": first, "same": same, "poorer": poorer})
    yield "Leading group holds both best systems", TEST, {"one", "same"} <= {*leading}
    yield "Worse system is left out of it", None, "poorer" not in leading


def measure(name, size, runs, population=POPULATION):
    true, worse = (
        worlds.truth(LISTS[name][0], size + 1, population, level=level)
        for level in (1, worlds.WORSE)
    )
    eers, seen = [true_eer(true, top1) for top1 in (False, True)], defaultdict(list)
    for run in range(runs):
        rng = np.random.default_rng([1, list(LISTS).index(name), size, run])
        three, named = list(systems(name, size, rng)), name != UNNAMED
        for statement, bar, held in statements(three, true, worse, eers, named):
            seen[statement, bar].append(held)
    return [
        Row(
            f"Given lists: {what}",
            name,
            size,
            len(held),
            float(np.mean(held)),
            bar if size >= 150 else None,
        )
        for (what, bar), held in seen.items()
    ]


def rows(share=1.0):
    for name in LISTS:
        for size, runs in RUNS.items():
            yield from measure(name, size, max(round(share * runs), 1))
