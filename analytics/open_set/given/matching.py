"""Each probe's best matches in a given gallery, from a model's vectors or from imported results."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.analytics.arrays import Numbers, normalised
from evalstore.analytics.open_set.cells import averaged, too_many_failures
from evalstore.analytics.open_set.given.inputs import Given
from evalstore.analytics.open_set.leave_one_out.cell import Cell
from evalstore.analytics.open_set.leave_one_out.search import Matches, search
from evalstore.analytics.scoring import Vectors
from evalstore.analytics.workspace import Workspace
from evalstore.etl.lengths import WHOLE
from evalstore.progress import bar
from evalstore.schema.vectors import as_matrix

# Only so many are held in float64 at once.
_PROBES = 16_384
_SPEAKERS = 4_096


def of_model(space: Workspace, given: Given, model: str, keys: Numbers) -> Matches:
    raw, speaker = given.vectors[model], given.probes["speaker_no"].to_numpy()
    gallery = _gallery(space, given, model, raw[len(speaker) :])
    enrolled, parts = given.speakers["enrolled"].to_numpy(), []
    with bar(len(speaker), f"Searching with {model}", "probe") as progress:
        for start in range(0, len(speaker), _PROBES):
            rows = slice(start, min(start + _PROBES, len(speaker)))
            probes = Vectors(normalised(raw[rows]), speaker[rows])
            parts.append(vars(search(Cell(probes, gallery, enrolled, keys))).values())
            progress.update(len(probes.unit))
    found = Matches(*map(np.concatenate, zip(*parts, strict=True)))
    if not (found.first_no[~enrolled[speaker]] >= 0).any():
        raise too_many_failures(model)
    return found


def _gallery(space: Workspace, given: Given, model: str, raw: NDArray[np.float32]) -> Vectors:
    """A speaker whose enrolments all failed has a centroid of zeros, which is none."""
    enrolments = given.windows.slice(len(given.windows) - len(raw))
    unit = np.zeros((given.gallery_size, raw.shape[1]))
    batch = enrolments["speaker_no"].to_numpy() // _SPEAKERS
    for number in np.unique(batch):
        rows = np.flatnonzero(batch == number)
        # Two ids may hold the same audio, and the view would then join each to both.
        rows = rows[np.unique(enrolments["window_id"].take(rows), return_index=True)[1]]
        found = averaged(space, model, WHOLE, enrolments["window_id"].take(rows), raw[rows])
        found = found.filter(found["speaker_no"].to_numpy() // _SPEAKERS == number)
        unit[found["speaker_no"].to_numpy()] = as_matrix(found["centroid"], raw.shape[1])
    return Vectors(unit, np.arange(len(unit)))


def of_results(candidates: pa.Table, speaker: Numbers) -> tuple[Matches, int]:
    """The matches, and the fewest candidates that any probe has. They come from the best down."""
    probe, number, score = (each.to_numpy() for each in candidates.columns)
    count, depth = len(speaker), int(np.bincount(probe).min())
    own, is_own = np.full(count, -np.inf), number == speaker[probe]
    own[probe[is_own]] = score[is_own]
    probe, number, score = probe[~is_own], number[~is_own], score[~is_own]
    above = np.bincount(probe[score >= own[probe]], minlength=count)
    numbers, scores = np.full((2, count), -1), np.full((2, count), -np.inf)
    place = np.arange(len(probe)) - np.searchsorted(probe, probe)
    best = place < 2
    numbers[place[best], probe[best]], scores[place[best], probe[best]] = number[best], score[best]
    rank = np.where(own > -np.inf, 1 + above, 0)
    return Matches(own, numbers[0], scores[0], numbers[1], scores[1], rank), depth


def candidates(found: Matches, probes: pa.Table) -> pa.Table:
    """Rows of ``probe_scores``: a probe's best two rivals and its own speaker, who loses a tie."""
    scores = np.column_stack([found.first, found.second, found.own])
    numbers = np.column_stack([found.first_no, found.second_no, probes["speaker_no"]])
    order = np.argsort(-scores, axis=1, kind="stable")
    scores, numbers = (np.take_along_axis(each, order, 1) for each in (scores, numbers))
    exists = np.isfinite(scores)
    offsets = np.append(0, exists.sum(axis=1).cumsum()).astype(np.int32)
    lists = {"candidates": numbers[exists], "scores": scores[exists]}
    return pa.table(
        {name: probes[name] for name in ("window_id", "speaker_no")}
        | {name: pa.ListArray.from_arrays(offsets, values) for name, values in lists.items()}
    )
