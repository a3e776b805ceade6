"""DIR and groups' FAR for a gate: by leave-one-out under rule combined, at the same overall FAR."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import pyarrow.compute as pc

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.gate.checks import ALL, Check, Measuring, groups
from evalstore.analytics.gate.settings import Gate
from evalstore.analytics.open_set import checkpoints, coverage, robustness
from evalstore.analytics.open_set.cells import cells, describe_run, too_many_failures
from evalstore.analytics.open_set.inputs import Inputs
from evalstore.analytics.open_set.leave_one_out.cell import Flags
from evalstore.analytics.open_set.leave_one_out.figures import Figures
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate
from evalstore.analytics.open_set.leave_one_out.thresholds import Strangers
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.open_set.selection import FEWEST_ENROLLED
from evalstore.analytics.workspace import workspace
from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.names import require
from evalstore.schema.rows import Row


def read(con: Connection, gate: Gate, lineage: Lineage) -> Measuring:
    clean, curves = checkpoints.gather(con, _one_cell(con, gate), lineage)
    names = curves.chosen(gate.candidate), curves.chosen(gate.against)
    probes = clean.windows.filter(pc.equal(clean.windows["role"], "probe"))
    values = {
        label: pc.map_lookup(probes["labels"], label, "first").drop_null().unique().to_pylist()
        for label in clean.protocol.slices
    }
    by_group = [group | more for group in groups(gate, values) for more in ({}, {"metric": "far"})]
    parts = [(clean, [ALL, *by_group])]
    for each in _under_conditions(con, gate, clean):
        lineage.add("condition", condition=each.condition)
        parts.append((each.inputs, [{"breakdown": "condition", "condition": each.condition}]))

    def checks() -> Iterator[Check]:
        for inputs, wanted in parts:
            sides = [list(_estimates(inputs, name, gate.metric, wanted)) for name in names]
            for where, candidate, other in zip(wanted, *sides, strict=True):
                make = Check.of_errors if "metric" in where else Check.of
                length = {"seconds": coverage.headline(inputs.protocol.seconds or ())}
                yield make(where | length, candidate, other)

    return Measuring(clean.protocol, names, checks, clean.notes)


def rejected(figures: Figures, far: float, probes: Flags) -> Estimate:
    """One less the FAR of the chosen probes, at the threshold of all.

    The threshold is held fixed. Choosing it again would fix the count of all false accepts, and
    so narrow a group's limits.
    """
    every, weights = figures.searches().strangers, figures.weights
    own = every.where(probes[every.probe])
    passed = own.where(slice(own.accepted(every.threshold(far))))

    def weigh(some: Strangers) -> Doubles:
        sides = np.bincount(np.append(some.speaker, some.match), minlength=len(weights))
        return np.asarray(sides.astype(np.float32) @ weights, np.float64) - len(some)

    resampled = (weigh(passed) / np.maximum(weigh(own), 1)).clip(0, 1)
    value = len(passed) / max(len(own), 1)
    return Estimate(1 - value, 1 - resampled, len(np.unique(own.speaker)), len(own))


def _one_cell(con: Connection, gate: Gate) -> Protocol:
    """The length that a verdict opens with, and the most enrolments."""
    labels = [label for label, _ in gate.wanted_groups()]
    asked = gate.settings_to_measure(models=[gate.candidate, gate.against], slices=labels)
    protocol = cast(Protocol, asked)
    protocol = replace(
        protocol, seconds=(coverage.headline(coverage.resolve(con, protocol)[0].seconds or ()),)
    )
    return replace(protocol, enroll=(max(coverage.resolve(con, protocol)[0].enroll or ()),))


def _under_conditions(con: Connection, gate: Gate, clean: Inputs) -> list[robustness.Degraded]:
    require(con, "condition", gate.conditions)
    found = []
    for name in gate.conditions:
        notes: list[str] = []
        if not (degraded := robustness.gather(con, replace(clean, notes=notes), name)):
            length = coverage.option(clean.protocol.seconds or ())
            advice = f"Embed {' '.join(clean.vectors)} with it at --seconds {length}."
            raise EvalstoreError(f"Condition {name} cannot be checked. {' '.join(notes) or advice}")
        found += degraded
    return found


def _estimates(inputs: Inputs, model: str, metric: str, wanted: list[Row]) -> Iterator[Estimate]:
    protocol = inputs.protocol
    with workspace() as space:
        describe_run(space, inputs)
        (cell,) = cells(space, inputs, model, protocol.backend, model, *protocol.seconds or ())
    left_out = cell.left_out_in_turn(inputs.speaker_keys())
    if left_out.size < FEWEST_ENROLLED:
        raise too_many_failures(model)
    if (protocol.gallery_size or 0) > left_out.size:
        raise EvalstoreError(
            f"--gallery-size {protocol.gallery_size} is more than the {left_out.size:,} speakers "
            "who can be enrolled, and a gate does not extrapolate. Leave it out, or add speakers."
        )
    figures = Figures(left_out, protocol.gallery_size, protocol.resamples, protocol.seed)
    labels = inputs.windows["labels"].take(cell.probe_rows)
    for where in wanted:
        chosen = None
        if "dimension" in where:
            same = pc.equal(pc.map_lookup(labels, where["dimension"], "first"), where["value"])
            chosen = same.fill_null(False).to_numpy(zero_copy_only=False)
        if chosen is not None and "metric" in where:
            yield rejected(figures, protocol.far, chosen)
        else:
            yield figures.estimates(protocol.far, probes=chosen)[metric]
