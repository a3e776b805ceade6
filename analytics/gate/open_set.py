"""DIR for a gate: by leave-one-out under rule combined, with both models at the same FAR."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import pyarrow.compute as pc

from evalstore.analytics.gate.checks import ALL, Check, Measuring, groups
from evalstore.analytics.gate.decision import Loss
from evalstore.analytics.gate.settings import Gate
from evalstore.analytics.open_set import checkpoints, coverage, robustness
from evalstore.analytics.open_set.cells import cells, describe_run, too_many_failures
from evalstore.analytics.open_set.inputs import Inputs
from evalstore.analytics.open_set.leave_one_out.figures import Figures
from evalstore.analytics.open_set.leave_one_out.resampling import Estimate
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.open_set.selection import FEWEST_ENROLLED
from evalstore.analytics.workspace import workspace
from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.names import require
from evalstore.schema.rows import Row


def loss(candidate: Estimate, other: Estimate) -> Loss:
    """The unseen speaker is one whom one model always names, and the other never."""
    resampled = other.resampled - candidate.resampled
    return Loss(other.value - candidate.value, resampled, candidate.speakers, 1.0)


def read(con: Connection, gate: Gate, lineage: Lineage) -> Measuring:
    clean, curves = checkpoints.gather(con, _one_cell(con, gate), lineage)
    names = curves.chosen(gate.candidate), curves.chosen(gate.against)
    probes = clean.windows.filter(pc.equal(clean.windows["role"], "probe"))
    values = {
        label: pc.map_lookup(probes["labels"], label, "first").drop_null().unique().to_pylist()
        for label in clean.protocol.slices
    }
    parts = [(clean, [ALL, *groups(gate, values)])]
    for each in _under_conditions(con, gate, clean):
        lineage.add("condition", condition=each.condition)
        parts.append((each.inputs, [{"breakdown": "condition", "condition": each.condition}]))

    def checks() -> Iterator[Check]:
        for inputs, wanted in parts:
            sides = [list(_estimates(inputs, name, gate.metric, wanted)) for name in names]
            for where, candidate, other in zip(wanted, *sides, strict=True):
                figures = (candidate.value, other.value) if other.speakers else (None, None)
                length = {"seconds": coverage.headline(inputs.protocol.seconds or ())}
                yield Check(where | length, figures, loss(candidate, other))

    return Measuring(clean.protocol, names, checks, clean.notes)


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
        yield figures.estimates(protocol.far, probes=chosen)[metric]
