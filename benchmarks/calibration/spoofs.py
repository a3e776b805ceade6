"""Intervals for spoofs and for groups of trials, set against the truth of simulated speakers."""

from collections import defaultdict

import numpy as np

from evalstore.analytics.verification import breakdowns, resampling, spoofing
from evalstore.analytics.verification.figures import Scores

from .verification import BINS, INTERVAL, POPULATION, SETTINGS, SLICES, WORLDS, corpus, tally

RUNS = {12: 200, 40: 200, 150: 200, 600: 300}
# The share of a target's score that a spoof gets, for the median speaker.
ATTACKS = {"weak": 0.25, "strong": 0.8}
NAMES = {
    "spoof_eer": "Spoof EER",
    "sasv_eer": "SASV EER",
    "a_dcf": "a-DCF",
    "spoof_far": "Spoofs accepted",
}
EDGES = np.linspace(-1, 1, BINS + 1)[1:]


def spoofed(world, speakers, rng):
    """A corpus, and each attack's score for every target trial. Some voices clone far better."""
    trials, [scores], cluster = corpus(world, speakers, rng, (1,))
    own, victim = scores[trials.target], trials.left[trials.target]
    attacks = {}
    for name, share in ATTACKS.items():
        likeness = np.minimum(share * rng.lognormal(0, 0.4, speakers), 1)
        attacks[name] = likeness[victim] * own + 0.05 * rng.standard_normal(len(own))
    return trials, scores, cluster, attacks


def truth(world, speakers, population):
    """By name, the share of scores below each edge, with none of the product's code."""
    rng, counts = np.random.default_rng([0, speakers]), defaultdict(int)
    for _ in range(-(-population // speakers)):
        trials, scores, cluster, parts = spoofed(world, speakers, rng)
        for name, clusters in {"all": np.inf, **SLICES}.items():
            for target in (True, False):
                parts[name, target] = scores[(cluster < clusters) & (trials.target == target)]
        for name, own in parts.items():
            bins = np.clip((own + 1) * BINS / 2, 0, BINS - 1).astype(int)
            counts[name] += np.bincount(bins, minlength=BINS)
    for name in ATTACKS:
        counts[name, "and people"] = counts[name] + counts["all", False]
    return {name: each.cumsum() / each.sum() for name, each in counts.items()}


def statements(trials, scores, cluster, attacks, weights, below):
    threshold = Scores(scores, trials.target).far_threshold(SETTINGS.far)
    miss, victim = below["all", True], trials.left[trials.target]
    every = resampling.Trials(
        np.append(trials.left, victim),
        np.append(trials.right, victim),
        np.append(trials.target, np.zeros(len(victim), bool)),
    )
    for attack, own in attacks.items():
        true = {
            "spoof_eer": np.interp(1, miss + below[attack], miss),
            "sasv_eer": np.interp(1, miss + below[attack, "and people"], miss),
            "a_dcf": (0.9 * miss + 0.5 * (1 - below["all", False]) + 1 - below[attack]).min() / 0.9,
            "spoof_far": 1 - np.interp(threshold, EDGES, below[attack]),
        }
        values = np.append(scores, own)
        row = spoofing.measure(
            values, every.target, every.spoof, threshold, SETTINGS, every, weights
        )
        for metric, name in NAMES.items():
            if f"{metric}_low" in row:
                held = row[f"{metric}_low"] <= true[metric] <= row[f"{metric}_high"]
                yield f"{name}, {attack} attack", INTERVAL, held
    at = dict.fromkeys(("eer_threshold", "far_threshold"), threshold)
    for name, clusters in SLICES.items():
        part = trials.where(chosen := cluster < clusters)
        found = breakdowns._slice(scores[chosen], part.target, at, SETTINGS, part, weights)
        frr, rejected = (np.interp(threshold, EDGES, below[name, each]) for each in (True, False))
        for metric, true in ("far", 1 - rejected), ("frr", frr):
            if "low" in found[metric]:
                held = found[metric]["low"] <= true <= found[metric]["high"]
                yield f"{metric.upper()} of a group with {name} of the speakers", INTERVAL, held


def measure(world, speakers, runs, population=POPULATION, seed=1):
    below, outcomes = truth(world, speakers, population), []
    weights = resampling.draw(speakers, SETTINGS.resamples, SETTINGS.seed)
    for run in range(runs):
        rng = np.random.default_rng([seed, [*WORLDS].index(world), speakers, run])
        outcomes += statements(*spoofed(world, speakers, rng), weights, below)
    binding = speakers >= 150 and world != "look-alikes"
    return list(tally("Verification", world, speakers, outcomes, binding))


def rows(share=1.0):
    for world in ("unequal speakers", "hubs", "groups", "hubs, many trials"):
        for speakers, runs in RUNS.items():
            yield from measure(world, speakers, max(round(share * runs), 1))
