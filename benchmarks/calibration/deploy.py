"""Deployed thresholds against fresh simulated speakers: back ends at each size, and 1:1 rules."""

from collections import defaultdict

import numpy as np

from evalstore.analytics import backends
from evalstore.analytics.backends.base import Training
from evalstore.analytics.galleries.claims import far_limits
from evalstore.analytics.open_set.leave_one_out.cell import Cell
from evalstore.analytics.open_set.leave_one_out.figures import Figures
from evalstore.analytics.scoring import Vectors
from evalstore.analytics.verification.figures import Scores

from . import verification, worlds
from .table import Row

TARGET = 0.01
SPEAKERS, SIZES = 150, (1, 5, 30, 150, 1500)
STRANGERS = 3000


def heard(world, speakers, rng, each):
    """Probes, each one's speaker, and a centroid for everybody."""
    speaker = np.arange(speakers).repeat(each)
    [(probes, centroids)] = worlds.recordings(worlds.people(world, speakers, rng), speaker, rng)
    return probes, speaker, centroids


def factors(backend, probes, centroids):
    left, right = backend.project(probes), backend.project(centroids)
    return backend.probe_factors(left), backend.gallery_factors(right)


def true_fars(world, backend, thresholds, rng):
    """Under rule combined, with each stranger against one of many fresh galleries."""
    left, right = factors(
        backend, heard(world, STRANGERS, rng, 1)[0], heard(world, 2 * max(SIZES), rng, 1)[2]
    )
    for size, threshold in thresholds.items():
        accepted = []
        for part in np.array_split(left, 30):
            galleries = rng.permutation(len(right))[: size * max(30 // size, 1)]
            scores = np.sort((part @ right[galleries].T).reshape(-1, size))
            values = scores[:, -1] if size == 1 else 2 * scores[:, -1] - scores[:, -2]
            accepted.append(np.mean(values >= threshold))
        yield size, np.mean(accepted)


def back_end(world, name, runs, seed=1):
    """It is fitted on as many other speakers as the run has."""
    fars = defaultdict(list)
    for run in range(runs):
        rng = np.random.default_rng([seed, worlds.WORLDS.index(world), run])
        training = Training(*heard(world, SPEAKERS, rng, 10)[:2])
        backend = backends.fit(name, training, top_n=50, lda=None)
        probes, speaker, centroids = heard(world, SPEAKERS, rng, 10)
        left, right = factors(backend, probes, centroids)
        everybody = np.arange(SPEAKERS)
        sides = Vectors(left, speaker), Vectors(right, everybody)
        cell = Cell(*sides, everybody >= 0, everybody, name in backends.NORMS)
        points = Figures(cell, resamples=2).points([TARGET], SIZES, ["combined"])
        thresholds = {p["gallery_size"]: p["threshold"] for p in points if not p["promised"]}
        for size, far in true_fars(world, backend, thresholds, rng):
            fars[size].append(far)
    statement = f"Deploy: true FAR over the target, {name}, by gallery size"
    return [
        Row(statement, world, size, runs, np.mean(each) / TARGET, 1.15, ratio=True)
        for size, each in fars.items()
    ]


def claims(world, speakers, runs, population=20_000, seed=1):
    """The threshold of a trial list, whose size is its speakers."""

    def trials(rng):
        found, [scores], _ = verification.corpus(world, speakers, rng, [1])
        return found, scores

    rng = np.random.default_rng([0, speakers])
    fresh = [trials(rng) for _ in range(-(-population // speakers))]
    false = np.sort(np.concatenate([scores[~found.target] for found, scores in fresh]))
    fars, held = [], []
    for run in range(runs):
        found, scores = trials(np.random.default_rng([seed, speakers, run]))
        threshold = Scores(scores, found.target).far_threshold(TARGET)
        fars.append(1 - np.searchsorted(false, threshold) / len(false))
        held.append(fars[-1] <= far_limits(scores, found).high(threshold))
    ratio, must = np.mean(fars) / TARGET, 1.15 if speakers >= 150 else None
    return [
        Row("Deploy: upper limit of a 1:1 FAR", world, speakers, runs, np.mean(held), 0.95),
        Row("Deploy: true 1:1 FAR over the target", world, speakers, runs, ratio, must, ratio=True),
    ]


def rows(share=1.0):
    for world in ("unequal speakers", "hubs", "groups"):
        for name in backends.NAMES[1:]:
            yield from back_end(world, name, max(round(share * 60), 1))
    for world in verification.WORLDS:
        for speakers in (30, 150, 1500):
            yield from claims(world, speakers, max(round(share * 200), 1))
