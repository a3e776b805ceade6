"""From one recording's window vectors to a centre for each speaker."""

from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import eigvalsh
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import squareform

from evalstore.analytics.arrays import Doubles, normalised
from evalstore.etl.diarization.speech import WINDOW, Speech
from evalstore.etl.diarization.turns import Ints
from evalstore.options import SEED

METHODS = ("agglomerative", "spectral")

# Both methods take memory with the square of the windows. Beyond these counts an even sample is
# clustered, and the other windows join the nearest centre.
_MOST_LINKED, _MOST_SPECTRAL = 6000, 1500
# Windows across a change of speaker form little clusters of their own, which are no speakers.
_FEWEST_WINDOWS, _SMALLEST_SHARE = 3, 0.01


class Clusterer:
    """Keeps the tree, so that tuning can cut it at many thresholds."""

    def __init__(self, speech: Speech) -> None:
        self._vectors = speech.vectors
        # A short window says little of its speaker, so it is only assigned.
        long = speech.windows.end - speech.windows.start >= WINDOW * 2 // 3
        self._used = np.flatnonzero(long if 2 * long.sum() >= len(long) else np.ones_like(long))
        self._times = (speech.windows.start + speech.windows.end) // 2

    @property
    def merges(self) -> Doubles:
        """The mean cosine at which each merge happens."""
        return 1 - self._tree[:, 2] if len(self._used) > 1 else np.empty(0)

    def agglomerative(self, threshold: float | None, speakers: int | None, most: int) -> Doubles:
        """Average linkage on cosines, down to the threshold unless the count is known."""
        points = normalised(self._vectors[self._sample(_MOST_LINKED)])
        if len(points) < 2:
            return points
        fewest = max(_FEWEST_WINDOWS, min(4 * _FEWEST_WINDOWS, _SMALLEST_SHARE * len(points)))
        found = self._speakers_after(fewest)
        if speakers is None:
            assert threshold is not None
            labels = fcluster(self._tree, 1 - threshold, "distance")
            sizes = np.bincount(labels)
            large = sizes[sizes >= fewest]
            if len(large) <= most and 2 * large.sum() >= len(points):
                return _centres(points, labels, len(large))
            # The threshold parts the speech too finely, so go on merging.
            speakers = int(found[len(points) - labels.max() :].max().clip(1, most))
        enough = np.flatnonzero(found >= speakers)
        clusters = len(points) - enough[-1] if len(enough) else speakers
        return _centres(points, fcluster(self._tree, clusters, "maxclust"), speakers)

    def spectral(self, speakers: int | None, most: int) -> Doubles:
        """The neighbours per window and the count are those of the largest normalised eigengap.

        That is NME-SC (Park, Han, Kumar and Narayanan, 2019), which needs no threshold.
        """
        from sklearn.cluster import spectral_clustering

        sample = self._sample(_MOST_SPECTRAL)
        points = normalised(self._vectors[sample])
        if len(points) <= (speakers or 0):
            return points
        if speakers == 1 or (speakers is None and len(points) < 4 * _FEWEST_WINDOWS):
            return _centres(points, np.zeros(len(points), np.int64), 1)
        cosines = points @ points.T
        # Windows that share audio are alike whoever speaks, and would make each turn a cluster.
        cosines[np.abs(self._times[sample] - self._times[sample, None]) < WINDOW] -= 4
        ranks = np.argsort(np.argsort(-cosines, axis=1, kind="stable"), axis=1)
        options = []
        widest = max(_FEWEST_WINDOWS + 1, len(points) // 4)
        for neighbours in np.unique(np.geomspace(_FEWEST_WINDOWS + 1, widest, 8).astype(int)):
            values = eigvalsh(laplacian(_affinity(ranks, neighbours)))
            # A cluster cannot be smaller than a window's neighbourhood; later gaps are noise.
            room = max(1, min(most, len(points) // (neighbours + _FEWEST_WINDOWS)))
            gaps = np.diff(values)[: speakers or room] / values[-1]
            count = speakers or int(gaps.argmax()) + 1
            options.append((gaps[count - 1] / neighbours, neighbours, count))
        _, neighbours, count = max(options)
        # The eigensolver needs a graph in one piece.
        affinity = _affinity(ranks, neighbours) + 1e-3 / len(points)
        labels = spectral_clustering(affinity, n_clusters=count, random_state=SEED)
        return _centres(points, labels, count)

    def _speakers_after(self, fewest: float) -> Ints:
        """For each number of merges, from none on, the clusters with at least so many windows."""
        tree, windows = self._tree, len(self._tree) + 1
        large = (np.append(np.ones(windows), tree[:, 3]) >= fewest).astype(np.int64)
        gained = large[windows:] - large[tree[:, :2].astype(np.int64)].sum(axis=1)
        return np.append(0, gained.cumsum())

    @cached_property
    def _tree(self) -> Doubles:
        points = normalised(self._vectors[self._sample(_MOST_LINKED)])
        distances = 1 - squareform(points @ points.T, checks=False)
        return np.asarray(linkage(distances.clip(min=0, out=distances), "average"))

    def _sample(self, most: int) -> Ints:
        count = len(self._used)
        return self._used[np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)]


def _affinity(ranks: Ints, neighbours: int) -> Doubles:
    near = (ranks < neighbours).astype(np.float64)
    return (near + near.T) / 2


def _centres(points: Doubles, labels: Ints, count: int) -> Doubles:
    """The centres of the largest clusters, once the windows of all others have joined them."""
    sizes = np.bincount(labels)
    largest = [label for label in np.argsort(-sizes, kind="stable")[:count] if sizes[label]]
    centres = normalised(np.stack([points[labels == label].sum(axis=0) for label in largest]))
    nearest = (points @ centres.T).argmax(axis=1)
    return normalised(
        np.stack([points[nearest == label].sum(axis=0) for label in np.unique(nearest)])
    )
