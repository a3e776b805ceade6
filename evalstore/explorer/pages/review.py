"""The review queue's page: one item to hear and judge, above the list."""

from flask import Blueprint

from evalstore.errors import EvalstoreError
from evalstore.explorer import queue
from evalstore.explorer.addresses import PER_PAGE, number, text
from evalstore.explorer.pages.open_set import choose_cell
from evalstore.explorer.reading import Reader, reading
from evalstore.schema.rows import Row

pages = Blueprint("review", __name__)


@pages.get("/review")
def review() -> str:
    with reading() as store:
        shared = _run_to_review(store)
        audit = queue.prepare(store, shared["cell"], text("audit"))
        total = store.row("review/total")["total"]
        at = min(number("at", int, 1) or 1, max(total, 1))
        items = store.rows("review/items", limit=PER_PAGE, offset=(at - 1) // PER_PAGE * PER_PAGE)
        item = next((row for row in items if row["place"] == at), None)
        return store.page(
            "review",
            audit=audit,
            items=items,
            item=item,
            total=total,
            voices=_voices(store, item) if item else [],
            last=next(iter(store.rows("corrections", limit=1, offset=0)), None),
            **shared,
        )


def _run_to_review(store: Reader) -> Row:
    """The open-set run that the address names, or else the newest, if there is one."""
    if text("run"):
        store.run("open-set")
    elif newest := store.rows("review/newest"):
        store.values["run"] = newest[0]["run"]
    else:
        return {"cell": None, "cells": [], "here": {"audit": text("audit")}}
    shared = choose_cell(store)
    if shared["cell"]["is_given"]:
        raise EvalstoreError(
            "This run has the labels of its given lists, which corrections do not change. Edit "
            "their files, or review another run."
        )
    shared["here"]["audit"] = text("audit")
    return shared


def _voices(store: Reader, item: Row) -> list[list[Row]]:
    sides = (item["corpus"], item["speaker"]), (item["other_corpus"], item["other_speaker"])
    return [
        store.rows("review/voice", corpus=corpus, speaker=speaker, segment=item["segment"])
        for corpus, speaker in sides
    ]
