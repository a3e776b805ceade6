"""Diarization runs: figures, the stretches in error, one stretch, and two systems."""

from flask import Blueprint

from evalstore.explorer import addresses
from evalstore.explorer.addresses import needed, number, one_of
from evalstore.explorer.reading import Reader, reading
from evalstore.schema.rows import Row

pages = Blueprint("diarization", __name__, url_prefix="/diarization")

KINDS = ("confusion", "miss", "false alarm")


def figures(store: Reader) -> Row:
    return store.system("diarization/systems") | {
        "recordings": store.rows("diarization/recordings")
    }


@pages.get("/errors")
def errors() -> str:
    with reading() as store:
        run, shared = store.run("diarization"), figures(store)
        every = (row["system"] for row in shared["systems"])
        other, names = addresses.other(shared["system"]["system"], every)
        store.values |= {
            "file": one_of("file", [row["file_id"] for row in shared["recordings"]]),
            "kind": one_of("kind", KINDS),
            "other": other,
        }
        return store.page(
            "diarization/errors",
            run=run,
            rates=store.row("diarization/rates"),
            errors=store.rows("diarization/errors", **addresses.paging()),
            kinds=KINDS,
            names=names,
            other=other,
            **shared,
        )


@pages.get("/stretch")
def stretch() -> str:
    with reading() as store:
        run, shared = store.run("diarization"), store.system("diarization/systems")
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
