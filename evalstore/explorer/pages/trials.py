"""Verification runs: figures, errors at a chosen threshold, one trial, and two systems."""

import json
from contextlib import suppress

import pyarrow as pa
from flask import Blueprint

from evalstore.analytics.verification import listing
from evalstore.analytics.verification.listing import MIXED
from evalstore.errors import EvalstoreError
from evalstore.explorer import addresses
from evalstore.explorer.addresses import number, one_of
from evalstore.explorer.reading import Reader, reading
from evalstore.schema.rows import Row

pages = Blueprint("trials", __name__, url_prefix="/trials")

KINDS = ("false match", "miss", "accepted spoof")
_TARGETS = (0.0001, 0.001, 0.01, 0.05, 0.1)


def figures(store: Reader) -> Row:
    shared = _choose_system(store)
    return shared | {"slices": store.rows("trials/slices"), "attacks": _attacks(store, shared)}


@pages.get("/errors")
def errors() -> str:
    with reading() as store:
        run, shared = _unchanged_run(store)
        system, far = shared["system"], addresses.far()
        store.step("trials/scored", systems=[system["system"]], trial=None)
        threshold = number("threshold", float)
        if threshold is None and far is not None:
            threshold = store.row("trials/threshold", far=far)["threshold"]
        store.values["threshold"] = system["eer_threshold"] if threshold is None else threshold
        store.step("trials/judged", **_group(store, run))
        return store.page(
            "verification/errors",
            run=run,
            threshold=store.values["threshold"],
            far=far,
            targets=sorted({*_TARGETS, system["target_far"], far or system["target_far"]}),
            rates=store.row("trials/rates"),
            errors=store.rows("trials/errors", kind=one_of("kind", KINDS), **addresses.paging()),
            groups=store.rows("trials/slices") + _attacks(store, shared),
            kinds=KINDS[:2] if system["spoof_eer"] is None else KINDS,
            **shared,
        )


@pages.get("/trial")
def trial() -> str:
    with reading() as store:
        run, shared = _unchanged_run(store)
        store.values["trial"] = number("trial", int)
        found = store.row("trials/trial")
        store.step("trials/scored", systems=[row["system"] for row in shared["systems"]])
        return store.page(
            "verification/trial",
            run=run,
            trial=found,
            scores=store.rows("trials/systems_on_trial"),
            sides={side: _segments(store, found[f"{side}_ids"]) for side in ("test", "enroll")},
            **shared,
        )


@pages.get("/disagree")
def disagree() -> str:
    with reading() as store:
        run, shared = _unchanged_run(store)
        own = shared["system"]["system"]
        other, names = addresses.other(own, (row["system"] for row in shared["systems"]))
        store.values["other"] = other or next(iter(names), None)
        store.step("trials/scored", systems=[own, store.values["other"]], trial=None)
        store.step("trials/paired")
        return store.page(
            "verification/disagree",
            run=run,
            other=store.values["other"],
            names=names,
            counts=store.row("agreement"),
            rows=store.rows("trials/disagreements", **addresses.paging()),
            **shared,
        )


def _choose_system(store: Reader) -> Row:
    shared = store.system("trials/systems")
    store.values["trial_list"] = shared["system"]["trial_list"]
    return shared


def _attacks(store: Reader, shared: Row) -> list[Row]:
    return [] if shared["system"]["spoof_eer"] is None else store.rows("trials/attacks")


def _unchanged_run(store: Reader) -> tuple[Row, Row]:
    """A run keeps no copy of its trials or imported scores, so they must be as they were."""
    run = store.run("verification")
    if changed := store.rows("trials/changes"):
        raise EvalstoreError(
            f"The errors of run {run['run']} cannot be listed, since its {changed[0]['what']}. "
            "Evaluate it again."
        )
    return run, _choose_system(store)


def _corpora(store: Reader) -> list[str]:
    return [row["corpus"] for row in store.rows("trials/corpora")]


def _group(store: Reader, run: Row) -> Row:
    """The trials' own column, or else each side's label as a number, as the run labels it."""
    name, value = addresses.group().values()
    nothing: Row = dict.fromkeys(("labels", "label", "column", "value"))
    if name is None:
        return nothing
    slices = json.loads(run["settings"])["slices"]
    listed = listing.read(store.con, store.values["trial_list"], _corpora(store), slices, [])
    if name not in listed.sliceable:
        raise EvalstoreError(f"The trials have no groups by {name!r}. Choose one from the list.")
    values, _ = listed.groups(name)
    if value not in values:
        raise EvalstoreError(f"No trial has {name} {value!r}. Choose a group from the list.")
    if name in listed.columns:
        return nothing | {"column": name, "value": value}
    labels = listed.labels[name].dictionary_encode().indices.to_pylist()
    return nothing | {"labels": labels, "label": -1 if value == MIXED else values.index(value)}


def _segments(store: Reader, ids: list[str]) -> list[Row]:
    """A list may come with scores alone, and then its ids are no segments of the store."""
    if corpora := _corpora(store):
        with suppress(EvalstoreError):
            rows = pa.table({"utterance": ids})
            found = listing.segments_of(store.con, store.values["trial_list"], rows, corpora)
            return [store.row("trials/segment", **row) for row in found.to_pylist()]
    return [{"corpus": None, "segment": each, "speaker": None, "path": None} for each in ids]
