"""Open-set runs of any protocol: figures, errors at a chosen point, one probe, and two models."""

import math

from flask import Blueprint

from evalstore.analytics.open_set.leave_one_out.figures import TARGETS
from evalstore.explorer import addresses
from evalstore.explorer.addresses import number, one_of, text
from evalstore.explorer.reading import Reader, reading
from evalstore.schema.rows import Row

pages = Blueprint("open_set", __name__, url_prefix="/open-set")

CELL = ("model", "seconds", "n_enroll", "rule")
KINDS = ("false accept", "any miss", "rejected", "wrong name", "failed")


def choose_cell(store: Reader) -> Row:
    """The cell that the address names, or else the recommended model's at the most audio."""
    cells = store.rows("open_set/cells")
    cell = addresses.chosen(cells, *CELL)
    store.values |= {key: cell[key] for key in CELL}
    store.values["split"] = number("split", int, 0, cell["splits"] - 1) or 0
    here = {key: store.values[key] for key in ("run", *CELL)} | {"split": text("split")}
    return {"cells": cells, "cell": cell, "here": here}


def figures(store: Reader) -> Row:
    return choose_cell(store) | {
        name: store.rows(f"open_set/{name}")
        for name in ("summary", "points", "slices", "sources", "conditions")
    }


@pages.get("/errors")
def errors() -> str:
    with reading() as store:
        run, shared = store.run("open-set"), choose_cell(store)
        store.step("open_set/searches")
        point = _point(store, shared["cell"])
        store.values |= addresses.group() | {key: point[key] for key in ("threshold", "margin")}
        store.step("open_set/judged")
        filters = {"kind": one_of("kind", KINDS), "speaker": text("speaker")}
        return store.page(
            "open_set/errors",
            run=run,
            point=point,
            slices=store.rows("open_set/slices"),
            rates=store.row("open_set/rates"),
            errors=store.rows("open_set/errors", **filters, **addresses.paging()),
            groups=store.rows("open_set/groups"),
            kinds=KINDS,
            **shared,
        )


@pages.get("/probe")
def probe() -> str:
    with reading() as store:
        run, shared = store.run("open-set"), choose_cell(store)
        store.values |= {"window": number("window", int), "enrolled": text("as") != "stranger"}
        rule = _stored_rule(store)
        if (threshold := number("threshold", float)) is not None:
            rule |= _by_hand(threshold, rule)
        search = store.row("open_set/probe", threshold=rule["threshold"], margin=rule["margin"])
        return store.page(
            "open_set/probe",
            run=run,
            search=search,
            rule=rule,
            own=store.rows("open_set/enrolments", speaker_no=search["speaker_no"]),
            rival=store.rows("open_set/enrolments", speaker_no=search["rival_no"]),
            twins=store.rows("open_set/twins"),
            others=store.rows("open_set/other_models"),
            **shared,
        )


@pages.get("/disagree")
def disagree() -> str:
    with reading() as store:
        run, shared = store.run("open-set"), choose_cell(store)
        cell = shared["cell"]
        with_rule = (row["model"] for row in shared["cells"] if row["rule"] == cell["rule"])
        other, models = addresses.other(cell["model"], with_rule)
        store.values |= addresses.group() | {"other": other or next(iter(models), None)}
        store.step("open_set/paired")
        return store.page(
            "open_set/disagree",
            run=run,
            other=store.values["other"],
            models=models,
            counts=store.row("agreement"),
            rows=store.rows("open_set/disagreements", **addresses.paging()),
            groups=store.rows("open_set/groups"),
            **shared,
        )


def _stored_rule(store: Reader) -> Row:
    """A protocol with no rule accepts every probe."""
    return next(iter(store.rows("open_set/rule")), {"threshold": -math.inf, "margin": 0.0})


def _by_hand(threshold: float, rule: Row) -> Row:
    """Accepting everybody, which is how top-1 is counted, takes no margin either."""
    return {"threshold": threshold, "margin": rule["margin"] if threshold > -math.inf else 0.0}


def _point(store: Reader, cell: Row) -> Row:
    """The threshold that the controls ask for, how it was got, and the run's own figures for it."""
    far, size = addresses.far() or cell["target_far"], number("size", int, 1)
    sizes = store.rows("open_set/sizes", far=far)
    stored = next((row for row in sizes if row["gallery_size"] == size), None)
    point = _stored_rule(store) | {"how": "stored", "far": far, "sizes": sizes, "stored": stored}
    point["targets"] = sorted({*TARGETS, *cell["targets"], cell["target_far"], far})
    if (threshold := number("threshold", float)) is not None:
        return point | _by_hand(threshold, point) | {"how": "by hand", "stored": None}
    if stored and stored["threshold"] is not None:
        return point | {"how": "for size", "threshold": stored["threshold"]}
    # Rule fixed aims at no target until one is chosen.
    if far != cell["target_far"] or (cell["rule"] == "fixed" and text("far")):
        for row in store.rows("open_set/threshold", far=far, held_out=cell["held_out"]):
            return point | {"how": "for target", "stored": None} | row
    return point
