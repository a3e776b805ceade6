"""The pruned search for copies, against the cosines of all pairs."""

import numpy as np
import pytest

from evalstore.analytics.arrays import normalised
from evalstore.analytics.audit import copies


def turned(rows, towards, cosine):
    """Unit rows, each turned by that angle towards another."""
    aside = normalised(towards - np.sum(towards * rows, axis=1, keepdims=True) * rows)
    return cosine * rows + np.sqrt(1 - cosine**2) * aside


@pytest.mark.parametrize("seed", range(40))
def test_no_choice_of_pivots_hides_a_copy(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(copies, "_TILE", int(rng.choice([1, 3, 16, 2048])))
    dim, speakers = int(rng.choice([3, 16, 192])), int(rng.integers(2, 12))
    voices = normalised(rng.normal(size=(speakers, dim)))
    noise = rng.choice([0.3, 1, 3]) * normalised(rng.normal(size=(80, dim)))
    unit = normalised(voices[rng.integers(speakers, size=80)] + noise)
    others = voices[rng.integers(speakers, size=20)]
    unit = np.vstack([unit, turned(unit[:20], others, 0.9901)])
    vectors = (unit * rng.uniform(0.1, 30, (100, 1))).astype(np.float32)
    rows = np.flatnonzero(rng.random(100) < 0.9)
    scores = unit[rows] @ unit[rows].T - 2 * np.eye(len(rows))
    sure, possible = (set(rows[scores.max(axis=1) >= least]) for least in (0.99, 0.984))
    assert sure
    for pivots in (voices, voices[:0], rng.normal(size=(30, dim))):
        assert sure <= set(copies.nearly_copies(vectors, rows, pivots)) <= possible


def test_copies_are_found_across_the_border_of_opposite_pivots(monkeypatch):
    monkeypatch.setattr(copies, "_TILE", 1)
    axes = np.eye(2)
    vectors = np.vstack([turned(axes[1:], axes[:1], 0.9901), [-1e-4, 1]]).astype(np.float32)
    found = copies.nearly_copies(vectors, np.arange(2), np.array([axes[0], -axes[0]]))
    assert list(found) == [0, 1]


def test_pivots_rule_out_the_pairs_of_unlike_speakers(monkeypatch):
    rng, compared = np.random.default_rng(0), []
    monkeypatch.setattr(copies, "_TILE", 20)
    monkeypatch.setattr(copies, "_mark", lambda near, scores, *_: compared.append(scores.size))
    voices = rng.normal(size=(50, 192))
    vectors = voices[rng.permutation(1000) % 50] + rng.normal(size=(1000, 192))
    copies.nearly_copies(vectors.astype(np.float32), np.arange(1000), voices)
    assert sum(compared) == 50 * 20 * 20
