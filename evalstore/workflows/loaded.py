"""The models and centroids that stay in memory between calls on galleries."""

from typing import Any

from evalstore.analytics.galleries import runs, stored
from evalstore.analytics.galleries.choice import Choice
from evalstore.analytics.galleries.matching import Matcher, Verifier, decider
from evalstore.embed import Plugin, ledger, serving, trust
from evalstore.embed.model import Model
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.database import Database
from evalstore.schema.rows import Row

_KEPT = 4


class Loaded:
    """Keeps the last few of each. Centroids are read again once the store's file has changed."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self._matchers: dict[object, tuple[Matcher | Verifier, dict[str, Model]]] = {}
        self._models: dict[object, Model] = {}

    def forget_galleries(self) -> None:
        self._matchers.clear()

    def to_match(
        self, choice: Choice, model: str | Plugin | None, device: str | None
    ) -> tuple[Matcher | Verifier, dict[str, Model]]:
        """What decides, and the model of each of its galleries."""
        # A Plugin may hold lists. The kept model keeps it alive, so its id is not used again.
        named = model if model is None or isinstance(model, str) else id(model)
        # Taken before reading, so that a write in between makes the next call read again.
        key = (self.db.state(), device, named, choice)
        if ready := self._matchers.get(key):
            return ready

        with self.db.read() as con:
            found = decider(con, choice, serving.name_of(model, _specs(con)))
        ready = found, {g["gallery"]: self._model_of(g, model, device) for g in found.galleries}
        for note in found.rule.notes:
            log.warning("%s", note)
        _keep(self._matchers, key, ready)
        return ready

    def to_enrol_in(
        self,
        name: str | None,
        model: str | Plugin | None,
        seconds: object,
        run: str | None,
        device: str | None,
    ) -> tuple[Row, Model]:
        """The row of the gallery, which may be a new one, and its model."""
        row, specs = None, {}
        if self.db.exists() or run is not None:
            with self.db.read() as con:
                specs, known = _specs(con), stored.galleries(con)
                named = serving.name_of(model, specs)
                if known and (name is None or name in known):
                    row = stored.choose(con, name, named, seconds)
                    name, seconds = row["gallery"], row["seconds"]
                elif seconds is None:
                    seconds = runs.enrolment_length(con, run, named)
                if run is not None:
                    length = stored.one_length(seconds)
                    runs.require_enrolment(runs.enrolling(con, run), name or stored.DEFAULT, length)
        if row:
            loaded = self._model_of(row, model, device)
            spec = None if loaded.spec.plugin else trust.remember(str(loaded.pinned))
            return row | {"spec": spec}, loaded
        length = stored.one_length(stored.only("--seconds", []) if seconds is None else seconds)
        loaded = serving.load(model or stored.only("--model", list(specs)), specs, device)
        _keep(self._models, (loaded.name, device), loaded)
        facts = ledger.describe(loaded)
        row = {key: facts[key] for key in (*stored.IDENTITY, "spec")}
        return row | {"gallery": name or stored.DEFAULT, "seconds": length}, loaded

    def _model_of(self, gallery: Row, request: str | Plugin | None, device: str | None) -> Model:
        key = (gallery["model"], device)
        kept = self._models.get(key)
        if not (
            kept
            and (request in (None, kept.name) or request is kept.spec.plugin)
            and serving.is_that_of(gallery, kept)
        ):
            kept = serving.load_for(gallery, request, device)
            _keep(self._models, key, kept)
        return kept


def _specs(con: Connection) -> dict[str, str | None]:
    enrolled = dict(con.execute("select model, spec from galleries").fetchall())
    return enrolled | ledger.stored_specs(con)


def _keep(kept: dict[object, Any], key: object, value: object) -> None:
    kept[key] = value
    for oldest in list(kept)[:-_KEPT]:
        kept.pop(oldest, None)
