"""Diarization runs: figures, the stretches in error, one stretch, and two systems."""

from flask import Blueprint

from evalstore.explorer import addresses
from evalstore.explorer.addresses import needed, number, one_of, text
from evalstore.explorer.reading import Reader, reading
from evalstore.schema.rows import Row

pages = Blueprint("diarization", __name__, url_prefix="/diarization")

KINDS = ("confusion", "miss", "false alarm")


def figures(store: Reader) -> Row:
    return _choose_system(store) | {"recordings": store.rows("diarization/recordings")}


@pages.get("/errors")
def errors() -> str:
    with reading() as store:
        run, shared = store.run("diarization"), figures(store)
        own = shared["system"]["system"]
        names = [row["system"] for row in shared["systems"] if row["system"] != own]
        store.values |= {
            "file": one_of("file", [row["file_id"] for row in shared["recordings"]]),
            "kind": one_of("kind", KINDS),
            "other": None if text("other") == own else one_of("other", names),
        }
        return store.page(
            "diarization/errors",
            run=run,
            rates=store.row("diarization/rates"),
            errors=store.rows("diarization/errors", **addresses.paging()),
            kinds=KINDS,
            names=names,
            other=store.values["other"],
            **shared,
        )


@pages.get("/stretch")
def stretch() -> str:
    with reading() as store:
        run, shared = store.run("diarization"), _choose_system(store)
        place = {"file": needed("file")} | {
            key: number(key, float, 0, 1e9) for key in ("start", "end")
        }
        store.values |= place
        return store.page(
            "diarization/stretch",
            run=run,
            place=place,
            stretch=store.row("diarization/stretch"),
            turns=store.rows("diarization/turns"),
            **shared,
        )


def _choose_system(store: Reader) -> Row:
    systems = store.rows("diarization/systems")
    system = addresses.chosen(systems, "system")
    store.values["system"] = system["system"]
    here = {"run": store.values["run"], "system": system["system"]}
    return {"systems": systems, "system": system, "here": here}
