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
        [verdict] = [row for row in store.rows("runs") if row["run"] == run["run"]]
        if run["kind"] not in _FIGURES:
            return store.page("run", run=run | verdict)
        own = _FIGURES[run["kind"]](store)
        return store.page(f"{run['kind'].replace('-', '_')}/figures", run=run | verdict, **own)


_FIGURES: dict[str, Callable[[Reader], Row]] = {
    "open-set": open_set.figures,
    "verification": trials.figures,
    "diarization": diarization.figures,
    "audit": lambda store: {"gaps": store.rows("review/gaps")},
    "gate": lambda store: {"checks": store.rows("gate")},
}
