"""The list of runs, and one run's figures."""

from collections.abc import Callable

from flask import Blueprint

from evalstore.explorer.pages import diarization, open_set, trials
from evalstore.explorer.reading import Reader, reading
from evalstore.schema.rows import Row

pages = Blueprint("runs", __name__)


@pages.get("/")
def listing() -> str:
    with reading() as store:
        return store.page("runs", runs=store.rows("runs"))


@pages.get("/run")
def figures() -> str:
    with reading() as store:
        run = store.run()
        own = _FIGURES.get(run["kind"], _audit)(store)
        [verdict] = [row for row in store.rows("runs") if row["run"] == run["run"]]
        template = run["kind"] if run["kind"] in _FIGURES else "audit"
        return store.page(f"{template.replace('-', '_')}/figures", run=run | verdict, **own)


def _audit(store: Reader) -> Row:
    return {"gaps": store.rows("review/gaps")}


_FIGURES: dict[str, Callable[[Reader], Row]] = {
    "open-set": open_set.figures,
    "verification": trials.figures,
    "diarization": diarization.figures,
    "gate": lambda store: {"checks": store.rows("gate")},
}
