"""Candidates that are worse only in a part of the data: a group, the spoofs or a few speakers.

As in gate.py, the margin is the true loss, so that every pass is wrong. Whether a group's FAR holds
a gate back is measured at the default margin.
"""

from functools import cache

import numpy as np

from evalstore.analytics.gate.decision import decide
from evalstore.analytics.gate.open_set import rejected
from evalstore.analytics.gate.verification import AtThreshold, against_spoofs
from evalstore.analytics.verification import paired, resampling

from . import open_set, verification, worlds
from .gate import BROKEN, TEST, loss_of, tally, true_dir, weights_of, wrong

RUNS = {40: 100, 150: 200, 600: 200}
POPULATION = 60_000
MARGIN = 0.01
WORLD = "unequal speakers"
# What a candidate adds to the scores of a group with half of the speakers.
SHIFTS = {"far": 0.1, "frr": -0.1}
# The share of a target's score that a spoof gets from the candidate, and from the model in use.
LIKENESS = (0.7, 0.5)


def of_far(name, worse, equal, other, true_loss):
    def stopped(candidate):
        outcome = decide(loss_of(candidate, other), MARGIN, of_far=True)["outcome"]
        return outcome in ("fail", "inconclusive")

    yield from wrong(f"a group's FAR in {name}", loss_of(worse, other), true_loss)
    yield f"Equal FAR in {name}: the gate is not held back", TEST, not stopped(equal)
    yield f"Higher FAR in {name}: the gate is held back", None, stopped(worse)


def by_group_far(speakers, rng, population):
    """To the candidate, the same people sound as in the world of groups: one group is crowded."""
    seed, sides = rng.integers(2**32), []
    for world in ("groups", WORLD):
        same = np.random.default_rng(seed)
        crowd = worlds.people(world, speakers, same)
        speaker = np.arange(speakers).repeat(crowd.probes)
        heard = worlds.recordings(crowd, speaker, same, (1, 1))
        figures = open_set.figures_of(crowd, speaker, *heard[0])
        sides.append((figures, true_dir(world, speakers, population, 1)))
    group = crowd.cluster[speaker] == worlds.CROWDED
    equal = open_set.figures_of(crowd, speaker, *heard[1])
    for far in (0.01, 0.1):
        new, old = (true.far(true.threshold(far), cluster=worlds.CROWDED) for _, true in sides)
        crowded, before, alike = (
            rejected(each, far, group) for each in (sides[0][0], sides[1][0], equal)
        )
        yield from of_far(f"searches at {far:.0%}", crowded, alike, before, new - old)


def trial_list(speakers, rng):
    """Trials with a spoof for each target, their group, and each statement's two systems."""
    people, heard, cluster = verification.corpus(WORLD, speakers, rng, (1, 1))
    victim = people.left[people.target]
    sides = (np.append(each, victim) for each in (people.left, people.right))
    trials = resampling.Trials(*sides, np.append(people.target, np.zeros(len(victim), bool)))
    group, ease = np.flatnonzero(cluster < 3), rng.lognormal(0, 0.4, speakers)[victim]
    new, old = (
        np.append(scores, np.minimum(share * ease, 1) * scores[people.target])
        + trials.spoof * 0.05 * rng.standard_normal(len(trials.left))
        for scores, share in zip(heard, LIKENESS, strict=True)
    )
    broken = (rng.random(speakers) < BROKEN)[trials.left] & trials.target
    systems = {"spoofs": (new, old), "broken": (np.where(broken, -1, old), old)}
    for metric, shift in SHIFTS.items():
        systems[metric] = new + shift * np.isin(np.arange(len(new)), group), old
    return trials, group, systems


@cache
def true_losses(population):
    """On one very large list, with none of the product's code."""
    trials, group, systems = trial_list(population, np.random.default_rng(0))
    target, spoof, levels = trials.target, trials.spoof, np.linspace(-1, 1.2, 4001)
    others = ~target & ~spoof

    def figures(scores):
        miss, people, spoofs = (
            np.searchsorted(np.sort(scores[each]), levels) / each.sum()
            for each in (target, others, spoof)
        )
        accepted = scores[group] > np.quantile(scores[others], 0.99)
        return {
            "eer": np.interp(1, miss + people, miss),
            "min_dcf": (miss + 99 * (1 - people)).min(),
            "spoofs": np.interp(1, miss + spoofs, miss),
            "far": accepted[others[group]].mean(),
            "frr": 1 - accepted[target[group]].mean(),
        }

    found = {name: [*map(figures, both)] for name, both in systems.items()}
    found["eer"] = found["min_dcf"] = found.pop("broken")
    return {name: new[name] - old[name] for name, (new, old) in found.items()}


def by_trials(speakers, rng, population):
    (trials, group, systems), weights = trial_list(speakers, rng), weights_of(speakers)
    true = true_losses(population)

    def on(chosen, name):
        part = trials.where(chosen)
        return [paired.estimates(each[chosen], part, weights, 0.01) for each in systems[name]]

    new, old = on(against_spoofs(trials), "spoofs")
    yield from wrong("spoofs", loss_of(new["eer"], old["eer"]), true["spoofs"])
    new, old = on(~trials.spoof, "broken")
    for metric, name in (("eer", "EER"), ("min_dcf", "minDCF")):
        loss = loss_of(new[metric], old[metric])
        yield from wrong(f"{name}, fails on 1% of speakers", loss, true[metric])
    higher, lower, equal, old = (
        AtThreshold(each, trials, weights, 0.01)
        for each in (systems["far"][0], systems["frr"][0], *systems["spoofs"])
    )
    fars = (each.rate("far", group) for each in (higher, equal, old))
    yield from of_far("trials", *fars, true["far"])
    loss = loss_of(lower.rate("frr", group), old.rate("frr", group))
    yield from wrong("a group's FRR in trials", loss, true["frr"])


def measure(speakers, runs, population=POPULATION):
    return [
        *tally(WORLD, speakers, runs, 6, lambda rng: by_group_far(speakers, rng, population)),
        *tally(WORLD, speakers, runs, 7, lambda rng: by_trials(speakers, rng, population)),
    ]


def rows(share=1.0):
    for speakers, runs in RUNS.items():
        yield from measure(speakers, max(round(share * runs), 1))
