"""A cell's groups, ranks, checks and sources of error, as rows of the store's tables."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from evalstore.analytics.open_set.cells import RunCell
from evalstore.analytics.open_set.inputs import Inputs
from evalstore.analytics.open_set.leave_one_out.cell import Flags, Row
from evalstore.analytics.open_set.leave_one_out.figures import Figures
from evalstore.analytics.open_set.leave_one_out.groups import Labels, garbe_rows
from evalstore.analytics.open_set.selection import FEWEST_ENROLLED
from evalstore.analytics.workspace import Workspace

_MOST_SOURCES = 20


def store(
    space: Workspace, inputs: Inputs, cell: RunCell, whole: Figures, headline: Figures
) -> None:
    """Groups and lengths are at the headline's gallery size, and the rest at that at hand."""
    protocol, counts = inputs.protocol, whole.counts()
    shared = {
        "system": cell.key["model"],
        "seconds": cell.key["seconds"],
        "n_enroll": cell.key["n_enroll"],
        "rule": "combined",
        "speakers": counts["known_speakers"],
        "cases": counts["known_probes"],
    }
    labels = _labels(inputs, cell)
    rows = [
        *(row for rule in protocol.rules for row in _groups(headline, protocol.far, labels, rule)),
        *_ranks(whole),
        *_quarter(whole, protocol.far),
        *_on_shared_speakers(inputs, headline),
    ]
    space.add_rows("run_breakdowns", [shared | row for row in rows])
    key = {"model": cell.key["model"], "seconds": cell.key["seconds"]}
    space.add_rows("error_sources", [key | row for row in _sources(inputs, whole)])


def _labels(inputs: Inputs, cell: RunCell) -> Labels:
    """The dimensions in which the probes differ."""
    maps = inputs.windows["labels"].take(cell.probe_rows)
    every = {name: pc.map_lookup(maps, name, "first") for name in inputs.protocol.slices}
    return {
        name: values.to_pylist()
        for name, values in every.items()
        if pc.count_distinct(values).as_py() > 1
    }


def _figure(row: Row, metric: str, prefix: str | None = None) -> Row:
    name = prefix or metric
    return {
        "metric": metric,
        "estimate": row[name],
        "low": row[f"{name}_low"],
        "high": row[f"{name}_high"],
    }


def _groups(figures: Figures, target: float, labels: Labels, rule: str) -> Iterator[Row]:
    groups = figures.groups(target, labels, rule)
    for row in groups:
        key = {"breakdown": "slice", "rule": rule} | {k: row[k] for k in ("dimension", "value")}
        low_dir = "weakest" if row["weakest"] else "below the rest" if row["below_rest"] else None
        high_far = "above target" if row["far_exceeds"] else None
        for metric, side, finding in (("dir", "known", low_dir), ("far", "stranger", high_far)):
            if row[metric] is not None:
                counts = {"speakers": row[f"{side}_speakers"], "cases": row[f"{side}_probes"]}
                yield key | _figure(row, metric) | counts | {"finding": finding}
    for row in garbe_rows(groups):
        key = {"breakdown": "fairness", "rule": rule, "dimension": row["dimension"], "value": "all"}
        for metric in ("garbe", "gini_far", "gini_miss"):
            yield key | {"metric": metric, "estimate": row[metric]}


def _ranks(whole: Figures) -> Iterator[Row]:
    for row in whole.cmc():
        key = {"breakdown": "rank", "rule": None, "dimension": "rank", "value": str(row["rank"])}
        yield key | {
            "metric": "cmc",
            "estimate": row["rate"],
            "low": row["low"],
            "high": row["high"],
        }


def _quarter(whole: Figures, target: float) -> Iterator[Row]:
    if (row := whole.quarter_check(target)) is None:
        return
    key = {"breakdown": "quarter", "dimension": "gallery_size", "value": str(row["quarter_size"])}
    yield key | _figure(row, "predicted_dir", "dir")
    finding = None if row["within"] else "outside"
    yield key | {"metric": "dir", "estimate": row["measured_dir"], "finding": finding}
    yield key | {"metric": "far", "estimate": row["measured_far"]}


def _on_shared_speakers(inputs: Inputs, headline: Figures) -> Iterator[Row]:
    """What compares lengths: the run among those who are enrolled at every one."""
    protocol = inputs.protocol
    if len(protocol.seconds or ()) < 2:
        return
    shared, throughout = headline, _enrolled_throughout(inputs)
    everybody = throughout[headline.cell.probes.speaker_no].all()
    if not everybody or headline.gallery_size > headline.cell.size:
        cell = headline.cell.among(throughout)
        if cell.size < FEWEST_ENROLLED:
            return
        size = min(headline.gallery_size, cell.size)
        shared = Figures(cell, size, protocol.resamples, protocol.seed)
    point, counts = shared.points([protocol.far], rules=["combined"])[0], shared.counts()
    key = {"breakdown": "length", "dimension": "speakers", "value": "shared"}
    behind = {"speakers": counts["known_speakers"], "cases": counts["known_probes"]}
    yield from (key | behind | _figure(point, metric) for metric in ("dir", "mean_dir"))


def _enrolled_throughout(inputs: Inputs) -> Flags:
    windows = inputs.windows
    first = (windows["role"].to_numpy() == "enroll") & (windows["position"].to_numpy() == 1)
    lengths = np.bincount(windows["speaker_no"].to_numpy()[first], minlength=len(inputs.speakers))
    return np.equal(lengths, len(inputs.protocol.seconds or ()))


def _sources(inputs: Inputs, whole: Figures) -> Iterator[Row]:
    target, names = inputs.protocol.far, inputs.speakers.select(["corpus", "speaker"]).to_pylist()
    look_alikes = [row | {"kind": "look-alike"} for row in whole.look_alikes(target)]
    for rows in (whole.speaker_errors(target), whole.pair_errors(target), look_alikes):
        seen: Counter[str] = Counter()
        for row in rows:
            seen[row["kind"]] += 1
            if seen[row["kind"]] <= _MOST_SOURCES:
                other = names[row.pop("other_no")] if "other_no" in row else {}
                named = names[row.pop("speaker_no")] | {f"other_{k}": v for k, v in other.items()}
                yield row | named | {"position": seen[row["kind"]]}
