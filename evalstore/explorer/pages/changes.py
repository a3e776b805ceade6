"""Corrections, evaluating again, and the diff of two runs."""

from urllib.parse import parse_qsl

from flask import Blueprint, current_app, redirect, render_template, request
from werkzeug import Response

from evalstore.errors import EvalstoreError
from evalstore.explorer import addresses
from evalstore.explorer.addresses import needed, number, one_of, text, to
from evalstore.explorer.reading import database, reading
from evalstore.explorer.repeating import Repeater
from evalstore.reports.diff import figure_cells, flip_cells
from evalstore.verbs.audit import AuditVerbs
from evalstore.verbs.diff import DiffVerbs
from evalstore.verbs.fix import FixVerbs

pages = Blueprint("changes", __name__)

_MARKS = ("same", "wrong", "bad", "fine", "undo")


class _Verbs(FixVerbs, DiffVerbs, AuditVerbs):
    """The methods of ``Store`` that pages call. ``Store`` itself imports the explorer."""

    def __init__(self) -> None:
        self.db = database()


@pages.get("/corrections")
def corrections() -> str:
    with reading() as store:
        return store.page(
            "corrections",
            corrections=store.rows("corrections", **addresses.paging()),
            runs=store.rows("repeatable"),
        )


@pages.post("/fix")
def fix() -> Response:
    store, how = _Verbs(), {"corpus": text("corpus"), "note": text("note")}
    match one_of("mark", _MARKS) or needed("mark"):
        case "same":
            speakers, kept = request.form.getlist("speakers"), needed("into")
            if len(speakers) != 2 or kept not in speakers:
                raise EvalstoreError("Give two speakers, and the one whose name is kept.")
            speakers.remove(kept)
            store.fix_merge(speakers[0], kept, **how)
        case "wrong":
            store.fix_relabel(needed("segment"), needed("speaker"), new=bool(text("new")), **how)
        case "bad":
            store.fix_exclude(needed("segment"), **how)
        case "fine":
            store.fix_confirm(
                text("segment"), speakers=request.form.getlist("speakers") or None, **how
            )
        case _:
            store.fix_undo(number("number", int))
    return _back()


@pages.post("/audit")
def audit() -> Response:
    """Of the stored vectors, so no model is loaded."""
    _Verbs().audit()
    return _back()


@pages.post("/again")
def start_again() -> Response:
    with reading() as store:
        run = store.run()
    _repeater().start(run)
    return redirect(to("changes.again"), 303)


@pages.get("/again")
def again() -> Response | str:
    if (job := _repeater().job) is None:
        return redirect(to("changes.corrections"), 303)
    if job.made is not None and job.made != job.run:
        return redirect(to("changes.diff", run=job.run, other=job.made), 303)
    return render_template("again.j2", job=job)


@pages.get("/diff")
def diff() -> str:
    with reading() as store:
        runs = store.rows("repeatable")
    run, other, paging = text("run"), text("other"), addresses.paging()
    found = _Verbs().diff(run, other, model=text("model")) if run and other else None
    flips = found.flips.slice(paging["offset"], paging["limit"]).to_pylist() if found else []
    cells = {"figure_cells": figure_cells, "flip_cells": flip_cells}
    return render_template(
        "diff.j2", runs=runs, diff=found, flips=flips, queries=store.shown, **cells
    )


def _repeater() -> Repeater:
    found: Repeater = current_app.config["REPEATER"]
    return found


def _back() -> Response:
    """To the place in the queue that the form came from, or else to the corrections."""
    if "queue" in request.form:
        return redirect(to("review.review", dict(parse_qsl(request.form["queue"]))), 303)
    return redirect(to("changes.corrections"), 303)
