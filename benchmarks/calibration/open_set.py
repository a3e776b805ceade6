"""Every kind of statement of a leave-one-out run, set against the truth of simulated speakers."""

from collections import defaultdict
from dataclasses import replace
from functools import cache, partial

import numpy as np

from evalstore.analytics.open_set.leave_one_out.cell import Cell
from evalstore.analytics.open_set.leave_one_out.comparisons import compare, difference
from evalstore.analytics.open_set.leave_one_out.figures import Figures
from evalstore.analytics.open_set.leave_one_out.ladder import rungs, threshold_for
from evalstore.analytics.scoring import Vectors

from . import worlds
from .leading import leaders
from .table import Row

TARGET = 0.01
RUNS = {40: 400, 150: 400, 600: 200}
POPULATION = 240_000
RESAMPLES = 1000
# What a statement must reach from 150 speakers on, and in the world of look-alikes.
INTERVAL, LIMIT, TEST = (0.92, None), (0.95, 0.90), (0.95, None)
POWER, SHOWN, TIMES = (0.70, None), (None, None), (1.15, None)


def figures_of(crowd, speaker, probes, centroids):
    everybody = np.arange(len(centroids))
    vectors = Vectors(probes.astype(float), speaker), Vectors(centroids.astype(float), everybody)
    return Figures(Cell(*vectors, crowd.enrolled, everybody), resamples=RESAMPLES)


def corpus(world, speakers, rng):
    """The figures of two equal models and a worse one, and each probe's labels."""
    crowd = worlds.people(world, speakers, rng)
    speaker = np.arange(speakers).repeat(crowd.probes)
    heard = worlds.recordings(crowd, speaker, rng, (1, 1, worlds.WORSE))
    systems = [figures_of(crowd, speaker, *each) for each in heard]
    labels = {
        "cluster": crowd.cluster,
        "halves": rng.integers(2, size=speakers),
        "uneven": rng.choice(5, speakers, p=[0.6, 0.2, 0.1, 0.06, 0.04]),
    }
    return systems, {name: each[speaker].astype(str).tolist() for name, each in labels.items()}


def holds(point, name, true):
    return point[f"{name}_low"] <= true <= point[f"{name}_high"]


def within(interval, true):
    return interval[0] <= true <= interval[1]


def headline(figures, true):
    for point in figures.points([TARGET, 0.001, 0.003, 0.1]):
        rule, target, threshold = point["rule"], point["target_far"], point["threshold"]
        far = true.far(threshold, rule)
        if point["promised"]:
            if (rule, target) == ("combined", TARGET):
                yield "Promised threshold keeps 1%", LIMIT, far <= target
            if (rule, target) == ("combined", 0.1):
                yield "Promised threshold keeps 10%", LIMIT, far <= target
                yield "Its DIR interval", INTERVAL, holds(point, "dir", true.dir(threshold))
        elif target == TARGET or (rule == "combined" and point["supported"]):
            at = f"at {100 * target:g}%" + (", `strict`" if rule == "strict" else "")
            yield f"DIR interval {at}", INTERVAL, holds(point, "dir", true.dir_at(target, rule))
            yield f"FAR limit {at}", LIMIT, far <= point["far_high"]
            if target == TARGET:
                # Only `combined` is deployed. The figure of `strict` is for comparison.
                bars = TIMES if rule == "combined" else SHOWN
                yield f"True FAR over target {at}", bars, far / target
            if (rule, target) == ("combined", TARGET):
                yield (
                    "`mean_dir` interval",
                    INTERVAL,
                    holds(point, "mean_dir", true.mean_dir(target)),
                )
    given = figures.at_threshold(true.threshold(0.03))
    yield "DIR interval at a given threshold", INTERVAL, holds(given, "dir", true.dir_at(0.03))
    yield "FAR limit at a given threshold", LIMIT, given["far_high"] >= 0.03


def without_rule(figures, true):
    top1 = figures.cmc()[0]
    yield "Top-1 interval", INTERVAL, top1["low"] <= true.top1() <= top1["high"]
    yield "EER interval", INTERVAL, within(figures.eer()[1].interval(), true.eer())


def models(systems, true, worse):
    estimates = [figures.estimates(TARGET) for figures in systems]
    for metric in ("dir", "mean_dir"):
        (equal,) = compare({name: estimates[name][metric] for name in (0, 1)})
        yield f"Equal models not told apart, `{metric}`", TEST, not equal["significant"]
    one, same, poorer = (each["mean_dir"] for each in estimates)
    gap, true_gap = difference(one, poorer), true.mean_dir(TARGET) - worse.mean_dir(TARGET)
    yield "Interval of a difference", INTERVAL, gap["low"] <= true_gap <= gap["high"]
    leading = leaders("leading_group", {"one": one, "same": same, "poorer": poorer})
    yield "Leading group holds both best models", TEST, {"one", "same"} <= {*leading}
    yield "Worse model is left out of it", SHOWN, "poorer" not in leading
    shift = equal["detectable_gap"]
    moved = replace(one, value=one.value + shift, resampled=one.resampled + shift)
    yield "Detectable gap is detected", POWER, difference(moved, same)["p_value"] <= 0.05


def groups(world, figures, labels, true):
    rows = figures.groups(TARGET, labels)
    threshold = figures.searches().strangers.threshold(TARGET)
    clusters = {int(row["value"]): row for row in rows if row["dimension"] == "cluster"}
    for cluster, row in clusters.items():
        if row["dir"] is not None:
            true_dir = true.dir_at(TARGET, "combined", cluster)
            yield "Group's DIR interval", INTERVAL, holds(row, "dir", true_dir)
        true_far = true.far(threshold, "combined", cluster)
        yield "Group's FAR interval", INTERVAL, holds(row, "far", true_far)
    equal = [row for row in rows if world != "groups" or row["dimension"] != "cluster"]
    told_apart = any(row["below_rest"] or row["far_exceeds"] for row in equal)
    yield "Equal groups not told apart, DIR or FAR", TEST, not told_apart
    if world == "groups":
        named = [cluster for cluster, row in clusters.items() if row["weakest"]]
        over = [cluster for cluster, row in clusters.items() if row["far_exceeds"]]
        right = all(true.far(threshold, "combined", cluster) > TARGET for cluster in over)
        yield "No wrong group named weakest", TEST, named in ([], [worlds.WEAK])
        yield "Weakest group is named", SHOWN, named == [worlds.WEAK]
        yield "No group wrongly said to exceed the FAR", TEST, right
        yield "Crowded group is said to exceed it", SHOWN, worlds.CROWDED in over


def sizes(figures, true_at, speakers, times):
    whole = figures.cell.size
    between = 12 if speakers < 150 else 39
    around = [size for size in rungs(whole) if 0.7 * between < size < 1.3 * between]
    wanted = [1, 4, *around, *(whole * each for each in times)]
    rows = figures.points([TARGET], wanted, ["combined"])
    points = {row["gallery_size"]: row for row in rows if not row["promised"]}
    for size in (1, 4):
        point, true = points[size], true_at(speakers, gallery_size=size)
        far = true.far(point["threshold"])
        yield f"Gallery of {size}: true FAR over target", TIMES, far / TARGET
        yield f"Gallery of {size}: FAR limit", LIMIT, far <= point["far_high"]
        yield f"Gallery of {size}: DIR interval", INTERVAL, holds(point, "dir", true.dir_at(TARGET))
    threshold = threshold_for({size: row["threshold"] for size, row in points.items()}, between)
    far = true_at(speakers, gallery_size=between).far(threshold)
    yield "Between two rungs: true FAR over target", TIMES, far / TARGET
    for each in times:
        point, true = points[whole * each], true_at(speakers * each)
        far, name = true.far(point["threshold"]), f"{each} times the gallery"
        yield f"{name}: true FAR over target", TIMES, far / TARGET
        yield f"{name}: FAR limit", LIMIT, far <= point["far_high"]
        if point["supported"]:
            both = true.dir_at(TARGET), true.dir(point["threshold"])
            yield f"{name}: DIR range", INTERVAL, all(holds(point, "dir", each) for each in both)


def measure(world, speakers, runs, population=POPULATION, times=(4, 100), seed=1):
    @cache
    def true_at(count, **options):
        # A larger gallery costs more, and its ranges are wider.
        return worlds.truth(world, count, population // (1 if count == speakers else 6), **options)

    true, seen = true_at(speakers), defaultdict(list)
    for run in range(runs):
        rng = np.random.default_rng([seed, worlds.WORLDS.index(world), speakers, run])
        systems, labels = corpus(world, speakers, rng)
        for statement, bars, held in [
            *headline(systems[0], true),
            *without_rule(systems[0], true),
            *models(systems, true, true_at(speakers, level=worlds.WORSE)),
            *groups(world, systems[0], labels, true),
            *sizes(systems[0], true_at, speakers, times),
        ]:
            seen[statement, bars].append(held)
    row = partial(Row, world=world, size=speakers)
    return [
        row(
            statement,
            runs=len(held),
            held=float(np.mean(held)),
            must=bars[world == "look-alikes"] if speakers >= 150 else None,
            ratio="over target" in statement,
        )
        for (statement, bars), held in seen.items()
    ]


def rows(share=1.0):
    for world in worlds.WORLDS:
        for speakers, runs in RUNS.items():
            yield from measure(world, speakers, max(round(share * runs), 1))
