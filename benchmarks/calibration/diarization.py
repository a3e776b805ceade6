"""Every kind of statement of a diarization run, set against the truth of simulated recordings.

A size is a number of recordings.
"""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from evalstore.analytics import statistics

from .verification import INTERVAL, TEST, tally

RUNS = dict.fromkeys((6, 8, 16, 40, 150), 3000)
POPULATION = 500_000
# Fewer than a run makes, so each sample gets its own, and their luck averages out.
FLIPS = 2000
# What each system multiplies the odds of an error by. The first three are equal.
LEVELS = (1, 1, 1, 1.2)
WORSE = 3


class World(NamedTuple):
    """The spreads are deviations of logarithms. A breakdown spoils 20 to 60% of a recording."""

    typical_der: float
    length_spread: float
    difficulty_spread: float
    longer_is_harder: float = 0
    breakdowns: tuple[float, ...] = (0, 0, 0, 0)


WORLDS = {
    "meetings": World(0.2, 0.4, 0.35),
    "very unequal": World(0.08, 0.9, 0.8),
    "longer is harder": World(0.12, 0.7, 0.5, longer_is_harder=0.6),
    "rare breakdowns": World(0.1, 0.6, 0.4, breakdowns=(0.05, 0.05, 0.05, 0.06)),
    "one system breaks down": World(0.1, 0.6, 0.4, breakdowns=(0, 0, 0, 0.05)),
}


def recordings(world, count, rng):
    """For each metric, the errors of each system in each recording, and the recordings' totals."""
    typical, length_spread, spread, link, breakdowns = WORLDS[world]
    length, own = rng.standard_normal((2, count))
    shape = len(LEVELS), count
    difficulty = link * length + (1 - link**2) ** 0.5 * own + 0.4 * rng.standard_normal(shape)
    odds = logit(typical) + np.log(LEVELS)[:, None] + spread * difficulty
    spoilt = (rng.random(shape) < np.array(breakdowns)[:, None]) * rng.uniform(0.2, 0.6, shape)
    speech, speakers = 600 * np.exp(length_spread * length), 2 + rng.poisson(2, count)
    # JER counts those who say little as much as the rest, so it is higher and noisier.
    jer_odds = odds + 0.5 + rng.standard_normal(shape) / np.sqrt(speakers)
    return {
        metric: (totals * (1 - expit(-each) * (1 - spoilt)), totals)
        for metric, each, totals in (("DER", odds, speech), ("JER", jer_odds, speakers))
    }


@cache
def truth(world):
    everything = recordings(world, POPULATION, np.random.default_rng(0))
    return {
        name: errors.sum(axis=1) / totals.sum() for name, (errors, totals) in everything.items()
    }


def statements(world, drawn, seed):
    """The statistics that the queries of a run call, on one sample."""
    for metric, (errors, totals) in drawn.items():
        true = truth(world)[metric]
        low, high = statistics.pooled_interval(errors[WORSE], totals)
        yield f"{metric} interval", INTERVAL, low <= true[WORSE] <= high
        low, high = statistics.sign_flip_interval(errors[WORSE] - errors[0], totals, FLIPS, seed)
        # No pairing can show a breakdown that the sample lacks, and reports say so.
        bar = None if (world, metric) == ("one system breaks down", "DER") else INTERVAL
        yield f"Interval of a difference in {metric}", bar, low <= true[WORSE] - true[0] <= high
        p_value = statistics.sign_flip(errors[1] - errors[0], FLIPS, seed)
        yield f"Equal systems not told apart, {metric}", TEST, p_value > 0.05
    errors, _ = drawn["DER"]
    best, pairs = errors.sum(axis=1).argmin(), list(combinations(range(len(LEVELS)), 2))
    p_values = [statistics.sign_flip(errors[a] - errors[b], FLIPS, seed) for a, b in pairs]
    adjusted = statistics.holm(p_values)
    shown = [pair for pair, p in zip(pairs, adjusted, strict=True) if best in pair and p <= 0.05]
    beaten = {system for pair in shown for system in pair} - {best}
    yield "Leading group holds all three best systems", TEST, beaten <= {WORSE}
    yield "Worse system is left out of it", None, WORSE in beaten


def measure(world, count, runs, seed=1):
    outcomes = []
    for run in range(runs):
        rng = np.random.default_rng([seed, [*WORLDS].index(world), count, run])
        outcomes += statements(world, recordings(world, count, rng), run)
    return list(tally("Diarization", world, count, outcomes, binding=True))


def rows(share=1.0):
    for world in WORLDS:
        for count, runs in RUNS.items():
            yield from measure(world, count, max(round(share * runs), 1))
