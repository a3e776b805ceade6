"""The intervals of `diff`, set against the truth of simulated speakers.

The truth of an open-set change is counted on the pooled searches of many fresh corpora.
"""

from dataclasses import replace

import numpy as np

from evalstore.analytics.diff.pairing import Both
from evalstore.analytics.diff.shared_probes import Searched, dir_interval
from evalstore.analytics.diff.verification import Scored, on_shared
from evalstore.analytics.open_set.leave_one_out.cell import weights

from . import verification, worlds
from .verification import INTERVAL, tally

RUNS = 400
POPULATION = 60_000
RESAMPLES = 1000
TARGET = 0.01
WORLDS = ("unequal speakers", "hubs", "unequal probes")
# What each must reach. The last two show why `diff` gives no interval where a corpus changed.
CHANGES = {
    "another model": INTERVAL,
    "another FAR": INTERVAL,
    "twice the speakers": INTERVAL,
    "probes relabelled (not given)": None,
    "speakers merged (not given)": None,
}


def searched(probes, centroids, speaker, enrolled, kept=True):
    """Leave-one-out under rule combined, with none of the product's code."""
    scores, each = (
        np.where(enrolled, probes @ centroids.T, -9).astype(float),
        np.arange(len(probes)),
    )
    own, scores[each, speaker] = scores[each, speaker], -9
    match = scores.argmax(axis=1)
    first, scores[each, match] = scores[each, match], -9
    second, right = scores.max(axis=1), own > first
    as_known = 2 * np.maximum(own, first) - np.where(right, first, np.maximum(own, second))
    known = np.arange(2 * len(each)) < len(each)
    columns = (
        np.tile(each, 2),
        np.tile(speaker, 2),
        known,
        np.tile(right, 2) & known,
        np.append(np.where(right, speaker, match), match),
        np.append(as_known, 2 * first - second),
    )
    rows = np.append(enrolled[speaker] & kept, np.broadcast_to(kept, len(each)))
    return Searched(*(column[rows] for column in columns), TARGET)


def changes(world, speakers, rng):
    """Each change to one corpus, as the runs before and after it."""
    crowd = worlds.people(world, speakers, rng)
    speaker, enrolled = np.arange(speakers).repeat(crowd.probes), crowd.enrolled
    (probes, centroids), worse = worlds.recordings(crowd, speaker, rng, (1, worlds.WORSE))
    clean = searched(probes, centroids, speaker, enrolled)
    yield searched(*worse, speaker, enrolled), clean
    yield clean, replace(clean, target_far=0.05)
    half = np.arange(speakers) < speakers // 2
    yield searched(probes, centroids, speaker, enrolled & half, half[speaker]), clean
    wrong = rng.random(len(speaker)) < 0.005
    labels = np.where(wrong, rng.integers(speakers, size=len(speaker)), speaker)
    yield searched(probes, centroids, labels, enrolled), clean
    # One speaker in fifty has a second label, with half of the probes and a centroid of its own.
    twice = np.flatnonzero(rng.random(speakers) < 0.02)
    moved = np.isin(speaker, twice) & (rng.random(len(speaker)) < 0.5)
    labels = np.where(moved, speakers + np.searchsorted(twice, speaker), speaker)
    both = np.vstack([centroids, worse[1][twice]])
    yield searched(probes, both, labels, np.append(enrolled, enrolled[twice])), clean


def truth(world, speakers, population):
    rng, pooled = np.random.default_rng([0, speakers]), {name: ([], []) for name in CHANGES}
    for _ in range(-(-population // speakers)):
        for name, runs in zip(CHANGES, changes(world, speakers, rng), strict=True):
            shared = np.intersect1d(*(run.window[run.known] for run in runs))
            for run, parts in zip(runs, pooled[name], strict=True):
                known = run.known & np.isin(run.window, shared)
                values = np.where(run.correct, run.value, -9)[known], run.value[~run.known]
                parts.append((*(each.astype(np.float32) for each in values), [run.target_far]))

    def rate(parts):
        known, strangers, targets = map(np.concatenate, zip(*parts, strict=True))
        return np.mean(known > np.quantile(strangers, 1 - targets[0]))

    return {name: rate(after) - rate(before) for name, (before, after) in pooled.items()}


def open_set(world, speakers, runs, population=POPULATION, seed=1):
    true, outcomes = truth(world, speakers, population), []
    drawn = weights(np.arange(speakers + speakers // 4), RESAMPLES, seed)
    for run in range(runs):
        rng = np.random.default_rng([seed, WORLDS.index(world), speakers, run])
        for name, pair in zip(CHANGES, changes(world, speakers, rng), strict=True):
            if limits := dir_interval(*pair, drawn):
                outcomes.append(
                    (f"DIR, {name}", CHANGES[name], limits[0] <= true[name] <= limits[1])
                )
    return list(tally("Diff", world, speakers, outcomes, binding=True))


def trials(world, speakers, runs, population=verification.POPULATION, seed=1):
    """Two systems, whose runs share two thirds of their trials."""
    true, outcomes = verification.truth(world, speakers, population), []
    settings = verification.SETTINGS
    for run in range(runs):
        rng = np.random.default_rng([seed, WORLDS.index(world), speakers, run])
        listed, scores, _ = verification.corpus(world, speakers, rng, (worlds.WORSE, 1))
        shared = rng.random(len(listed.target)) < 2 / 3
        listed = listed.where(shared)
        scored = Both(
            *(
                Scored(each[shared], listed.target, settings.p_target, settings.far)
                for each in scores
            )
        )
        for metric, _, limits in on_shared(scored, listed, settings.resamples, seed):
            if limits:
                held = limits[0] <= true["one"][metric] - true["worse"][metric] <= limits[1]
                outcomes.append((f"{verification.NAMES[metric]}, another model", INTERVAL, held))
    return list(tally("Diff", world, speakers, outcomes, binding=True))


def rows(share=1.0):
    for measure, sizes in {open_set: (30, 60, 150), trials: (12, 40, 150)}.items():
        for world in WORLDS:
            for speakers in sizes:
                yield from measure(world, speakers, max(round(share * RUNS), 1))
