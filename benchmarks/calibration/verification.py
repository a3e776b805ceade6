"""Every kind of statement of a verification run, set against the truth of simulated speakers."""

import math
from collections import defaultdict
from types import SimpleNamespace

import numpy as np

from evalstore.analytics.verification import breakdowns, engine, resampling
from evalstore.analytics.verification.settings import Verification

from . import worlds
from .table import Row

RUNS = {40: 400, 150: 800, 600: 250}
POPULATION = 60_000
SETTINGS = Verification(resamples=400)
# Each world's speakers, and how many others a probe is tried against.
WORLDS = {name: (name, 6) for name in worlds.WORLDS} | {"hubs, many trials": ("hubs", 30)}
LEVELS = {"one": 1, "same": 1, "alike": 1, "worse": worlds.WORSE}
NAMES = {"eer": "EER", "min_dcf": "minDCF", "frr": "FRR"}
# Slices by the clusters that they hold.
SLICES = {"half": 3, "a sixth": 1}
INTERVAL, TEST = 0.92, 0.95
BINS = 4000


def corpus(world, speakers, rng, levels, alike=0.5):
    """The trials, each system's scores, and the higher of each trial's two clusters."""
    kind, others = WORLDS[world]
    crowd = worlds.people(kind, speakers, rng)
    speaker = np.arange(speakers).repeat(crowd.probes)
    shift = rng.integers(1, speakers, (len(speaker), 1 + others))
    shift[:, 0] = 0
    claimed = (speaker[:, None] + shift) % speakers
    kept = crowd.enrolled[claimed]
    left, right = claimed[kept], speaker[np.nonzero(kept)[0]]
    scores = [
        np.einsum("pd,pcd->pc", probes, centroids[claimed])[kept].astype(float)
        for probes, centroids in worlds.recordings(crowd, speaker, rng, levels, alike)
    ]
    cluster = np.maximum(crowd.cluster[left], crowd.cluster[right])
    return resampling.Trials(left, right, left == right), scores, cluster


def truth(world, speakers, population):
    """Figures of the pooled trials of many fresh corpora, with none of the product's code."""
    rng, counts = np.random.default_rng([0, speakers]), defaultdict(int)
    for _ in range(-(-population // speakers)):
        trials, scores, cluster = corpus(world, speakers, rng, (1, worlds.WORSE))
        one, worse = (((each + 1) * BINS / 2).astype(int) + BINS * trials.target for each in scores)
        sliced = {name: one[cluster < clusters] for name, clusters in SLICES.items()}
        for name, bins in {"one": one, "worse": worse, **sliced}.items():
            counts[name] += np.bincount(bins, minlength=2 * BINS)
    true = {}
    for name, each in counts.items():
        below = each.reshape(2, BINS).cumsum(axis=1)
        rejected, miss = below / below[:, -1:]
        true[name] = {
            "eer": np.interp(1, miss + rejected, miss),
            "min_dcf": (miss + (1 / SETTINGS.p_target - 1) * (1 - rejected)).min(),
            "frr": np.interp(1 - SETTINGS.far, rejected, miss),
        }
    return true


def statements(trials, scores, cluster, weights, true):
    listing = SimpleNamespace(name="", target=trials.target, spoof=trials.spoof)
    unnamed = dict.fromkeys(("model", "score_set", "recipe", "calibration", "reads_as_llrs"))
    systems = [
        engine.measure(
            SimpleNamespace(name=name, scores=each, **unnamed), listing, SETTINGS, trials, weights
        )
        for name, each in zip(LEVELS, scores, strict=True)
    ]
    row = systems[0].row
    for metric, name in NAMES.items():
        held = row[f"{metric}_low"] <= true["one"][metric] <= row[f"{metric}_high"]
        yield f"{name} interval", INTERVAL, held
    for name, clusters in SLICES.items():
        chosen = cluster < clusters
        part = trials.where(chosen)
        eer = breakdowns._slice(scores[0][chosen], part.target, row, SETTINGS, part, weights)["eer"]
        if eer["low"] is not None:
            held = eer["low"] <= true[name]["eer"] <= eer["high"]
            yield f"EER interval of a slice with {name} of the speakers", INTERVAL, held
    for pair in engine._compare(systems[:2], len(weights)):
        yield f"Equal systems not told apart, {NAMES[pair['metric']]}", TEST, pair["p_holm"] >= 0.05
    for pair in engine._compare([systems[0], systems[-1]], len(weights)):
        metric = pair["metric"]
        gap = true[pair["system"]][metric] - true[pair["other"]][metric]
        held = pair["low"] <= gap <= pair["high"]
        yield f"Interval of a difference in {NAMES[metric]}", INTERVAL, held
    best = min(systems, key=lambda each: each.row["eer"]).row["system"]
    beaten = {
        pair["system"]
        for pair in engine._compare(systems, len(weights))
        if (pair["metric"], pair["other"]) == ("eer", best) and pair["p_holm"] < 0.05
    }
    yield "Leading group holds all three best systems", TEST, beaten <= {"worse"}
    yield "Worse system is left out of it", None, "worse" in beaten


def tally(kind, world, size, outcomes, binding):
    """A row for each statement.

    A test that errs exactly 5% of the time would miss its bar in half of all simulations, so that
    bar is lowered by three standard errors. That of intervals already leaves room.
    """
    seen = defaultdict(list)
    for statement, bar, held in outcomes:
        seen[statement, bar].append(held)
    for (statement, bar), held in seen.items():
        must = bar - 3 * math.sqrt(bar * (1 - bar) / len(held)) if bar == TEST else bar
        share = float(np.mean(held))
        yield Row(f"{kind}: {statement}", world, size, len(held), share, must if binding else None)


def measure(world, speakers, runs, population=POPULATION, seed=1):
    true, outcomes = truth(world, speakers, population), []
    weights = resampling.draw(speakers, SETTINGS.resamples, SETTINGS.seed)
    for run in range(runs):
        rng = np.random.default_rng([seed, [*WORLDS].index(world), speakers, run])
        outcomes += statements(*corpus(world, speakers, rng, LEVELS.values()), weights, true)
    binding = speakers >= 150 and world != "look-alikes"
    return list(tally("Verification", world, speakers, outcomes, binding))


def rows(share=1.0):
    for world in WORLDS:
        for speakers, runs in RUNS.items():
            yield from measure(world, speakers, max(round(share * runs), 1))
