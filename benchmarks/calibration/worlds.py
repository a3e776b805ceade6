"""Simulated speakers, and the true figures of the population that they come from.

The truth is counted on hundreds of thousands of fresh speakers, with none of the product's code.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

WORLDS = ("unequal speakers", "hubs", "groups", "look-alikes", "unequal probes")
DIM = 32
CLUSTERS = 6
# In the world of groups, one cluster is noisier and the voices of another lie closer together.
WEAK, CROWDED = 0, 1
# How much more noise the worse model has.
WORSE = 1.08


@dataclass(frozen=True)
class People:
    voice: np.ndarray
    noise: np.ndarray
    cluster: np.ndarray
    probes: np.ndarray
    enrolled: np.ndarray


def people(world, count, rng):
    """Voices in six clusters, each speaker with a noise level of their own."""
    cluster = rng.integers(CLUSTERS, size=count)
    voice = rng.standard_normal((count, DIM), np.float32)
    noise = 0.55 * rng.lognormal(0, 0.3, count)
    probes, enrolled = np.full(count, 10), np.ones(count, bool)
    if world == "groups":
        noise[cluster == WEAK] *= 1.4
        voice[cluster == CROWDED] *= 0.55
        noise[cluster == CROWDED] *= 0.5
    voice[np.arange(count), cluster] += 3
    if world == "hubs":
        voice[rng.random(count) < 0.04] *= 0.4
        voice[:, CLUSTERS] += 3
    if world == "look-alikes":
        twins = 2 * np.flatnonzero(rng.random(count // 2) < 0.015)
        voice[twins + 1] = voice[twins] + 0.2 * rng.standard_normal((len(twins), DIM))
        cluster[twins + 1] = cluster[twins]
    if world == "unequal probes":
        probes, enrolled = rng.integers(1, 11, count), rng.random(count) < 2 / 3
        noise *= 1.25 - 0.04 * probes
    return People(voice, noise.astype(np.float32), cluster, probes, enrolled)


def recordings(crowd, speaker, rng, levels=(1.0,), alike=0.5):
    """Per model, a probe for each entry of ``speaker`` and a centroid for everybody.

    A level scales the noise. The models have the share ``alike`` of it in common. Probes come
    from another session.
    """

    def noises():
        session, probe, centroid = (
            rng.standard_normal((count, DIM), np.float32)
            for count in (len(crowd.voice), len(speaker), len(crowd.voice))
        )
        return 0.5 * session[speaker] + probe, 0.7 * centroid

    shared, heard = noises(), []
    for level in levels:
        scale = (level * crowd.noise)[:, None]
        probe, centroid = (
            alike**0.5 * both + (1 - alike) ** 0.5 * own
            for both, own in zip(shared, noises(), strict=True)
        )
        raw = crowd.voice[speaker] + scale[speaker] * probe, crowd.voice + scale * centroid
        heard.append([rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in raw])
    return heard


@dataclass(frozen=True)
class Truth:
    """One probe of each speaker, which counts as often as the speaker has probes."""

    own: np.ndarray
    first: np.ndarray
    second: np.ndarray
    rival: np.ndarray  # The best score in a gallery that also holds the speaker.
    anybody: np.ndarray  # The score of one other speaker.
    cluster: np.ndarray
    as_stranger: np.ndarray
    as_known: np.ndarray

    def __post_init__(self):
        object.__setattr__(self, "threshold", cache(self.threshold))
        object.__setattr__(self, "_tail", cache(self._tail))

    def far(self, threshold, rule="combined", cluster=None):
        return self._share(threshold, rule, cluster, False)

    def dir(self, threshold, rule="combined", cluster=None):
        return self._share(threshold, rule, cluster, True)

    def threshold(self, target, rule="combined"):
        values, below = self._tail(rule, None, False)
        return values[np.searchsorted(below[1:], 1 - target)]

    def dir_at(self, target, rule="combined", cluster=None):
        return self.dir(self.threshold(target, rule), rule, cluster)

    def mean_dir(self, target):
        return np.mean([self.dir_at(far) for far in np.geomspace(target, 10 * target, 6)])

    def top1(self):
        return self.dir(-1e9)

    def eer(self):
        levels = np.linspace(-1, 1, 4001)
        miss = np.histogram(self.own, levels, weights=self.as_known)[0].cumsum()
        rejected = np.histogram(self.anybody, levels, weights=self.as_stranger)[0].cumsum()
        miss, false_match = miss / miss[-1], 1 - rejected / rejected[-1]
        return np.interp(0, miss - false_match, miss)

    def _share(self, threshold, rule, cluster, known):
        values, below = self._tail(rule, cluster, known)
        return 1 - below[np.searchsorted(values, threshold)]

    def _tail(self, rule, cluster, known):
        score, other = (self.own, self.rival) if known else (self.first, self.second)
        values = score if rule == "strict" else np.where(other > -2, 2 * score - other, score)
        values = np.where(score >= other, values, -np.inf).astype(float)
        weight = self.as_known if known else self.as_stranger
        weight = weight if cluster is None else weight * (self.cluster == cluster)
        order = np.argsort(values)
        return values[order], np.append(0, weight[order].cumsum()) / weight.sum()


def truth(world, speakers, population, gallery_size=None, level=1.0):
    """Of corpora of so many speakers, searched whole or in random galleries of a smaller size."""
    rng, parts = np.random.default_rng([0, speakers]), []
    for _ in range(-(-population // speakers)):
        crowd = people(world, speakers, rng)
        ((probes, centroids),) = recordings(crowd, np.arange(speakers), rng, [level])
        members = rng.permutation(np.flatnonzero(crowd.enrolled))
        members = members[: gallery_size + 1] if gallery_size else members
        columns, place = centroids[members].T.copy(), np.full(speakers, -1)
        place[members], searched = np.arange(len(members)), min(speakers, population)
        for rows in np.array_split(np.arange(searched), 1 + searched * len(members) // 10**6):
            scores, each = probes[rows] @ columns, np.arange(len(rows))
            # The last member stands in for the speaker's own centroid.
            scores[each, place[rows]] = scores[:, -1]
            anybody, scores[:, -1] = scores[:, 0].copy(), -2
            rival = scores[:, 1:].max(axis=1) if gallery_size else scores.max(axis=1)
            best = scores.argmax(axis=1)
            first, scores[each, best] = scores[each, best], -2
            own, count = (probes[rows] * centroids[rows]).sum(axis=1), crowd.probes[rows]
            found = own, first, scores.max(axis=1), rival, anybody
            parts.append((*found, crowd.cluster[rows], count, count * crowd.enrolled[rows]))
    return Truth(*map(np.concatenate, zip(*parts, strict=True)))
