"""The interval of a difference in DIR between two leave-one-out runs, on the probes of both."""

from dataclasses import dataclass

import numpy as np

from evalstore.analytics.arrays import Doubles, Numbers
from evalstore.analytics.open_set.leave_one_out.cell import Flags, Weights, weights
from evalstore.analytics.open_set.leave_one_out.comparisons import difference
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate, Resamples
from evalstore.analytics.open_set.leave_one_out.thresholds import Known, Searches, Strangers
from evalstore.analytics.statistics import speakers_to_compare


@dataclass(frozen=True)
class Searched:
    """One run's searches, as known or as a stranger. ``keys`` has an entry per speaker number."""

    window: Numbers
    speaker: Numbers
    known: Flags
    correct: Flags
    match: Numbers
    value: Doubles
    keys: Numbers
    target_far: float


def dir_interval(
    before: Searched, after: Searched, resamples: int, seed: int
) -> tuple[float, float] | None:
    """After less before. In each resample, each run sets its threshold on all of its strangers."""
    shared = np.intersect1d(before.window[before.known], after.window[after.known])
    old, new = _probe_speakers(before, after)
    keys = np.append(after.keys, before.keys)
    # A label of the earlier run weighs as the later label that has most of its probes.
    successor = len(after.keys) + np.arange(len(before.keys))
    pairs, counts = np.unique(np.stack([before.speaker[old], new]), axis=1, return_counts=True)
    for earlier, later in pairs.T[np.argsort(counts, kind="stable")].tolist():
        successor[earlier] = later
    used, number = np.unique(np.append(np.arange(len(after.keys)), successor), return_inverse=True)
    successor = number[len(after.keys) :]
    # A probe has the same weight in both runs, also where it was relabelled.
    speaker = successor[before.speaker]
    speaker[old] = new

    drawn = weights(keys[used], resamples, seed)
    later_dir = _dir(after, after.speaker, after.match, shared, drawn)
    if later_dir.speakers < speakers_to_compare(1):
        return None
    found = difference(later_dir, _dir(before, speaker, successor[before.match], shared, drawn))
    return found["low"], found["high"]


def _probe_speakers(before: Searched, after: Searched) -> tuple[Flags, Numbers]:
    """The earlier searches whose probe the later run has, and its speaker there."""
    windows, first = np.unique(after.window, return_index=True)
    found = np.isin(before.window, windows)
    return found, after.speaker[first[np.searchsorted(windows, before.window[found])]]


def _dir(
    run: Searched, speaker: Numbers, match: Numbers, shared: Numbers, drawn: Weights
) -> Estimate:
    columns = run.window, speaker, match, run.value
    known = Known(*columns, run.correct).where(run.known & np.isin(run.window, shared))
    strangers = Strangers(*columns).where(~run.known)
    strangers = strangers.where(np.argsort(-strangers.value))
    searches = Searches("", len(run.keys), known, strangers, len(drawn), 1)
    return Resamples(searches, drawn).dir(run.target_far)
