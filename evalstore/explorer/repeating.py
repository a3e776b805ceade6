"""Making a run again with its settings, in a thread, after embedding the windows that changed."""

import json
import os
import shlex
import threading
from dataclasses import dataclass, field
from pathlib import Path

from evalstore.analytics import runs
from evalstore.analytics.kinds import settings_of
from evalstore.analytics.open_set.coverage import option
from evalstore.embed import trust
from evalstore.errors import EvalstoreError, summary
from evalstore.etl.conditions.recipes import Recipe, parse
from evalstore.explorer.reading import Reader
from evalstore.schema.contents import WITHHELD
from evalstore.schema.database import Database
from evalstore.schema.rows import Row
from evalstore.workflows.choosing import Choice
from evalstore.workflows.embedding import Request

# What the run took from the store stays as it was, so that the two runs pair up. Counts of
# speakers that were chosen to suit the store are chosen again, as a merge leaves fewer.
_KEPT = ("corpus", "models", "systems", "trials", "seconds", "enroll", "probes", "baseline")


@dataclass
class Job:
    """``command`` embeds what the explorer may not: the models that this user has never loaded."""

    run: str
    doing: str = "Reading the store"
    made: str | None = None
    fault: str | None = None
    command: str | None = None
    ended: threading.Event = field(default_factory=threading.Event)


class Repeater:
    """One job at a time. ``job`` is the latest."""

    def __init__(self, path: Path) -> None:
        self._db, self._starting = Database(path), threading.Lock()
        self.job: Job | None = None

    def start(self, run: Row) -> None:
        with self._starting:
            if self.job and not self.job.ended.is_set():
                if self.job.run == run["run"]:
                    return
                raise EvalstoreError(f"Run {self.job.run} is being made again. Wait for it to end.")
            self.job = Job(run["run"])
            threading.Thread(target=self._work, args=[self.job, run], daemon=True).start()

    def _work(self, job: Job, run: Row) -> None:
        try:
            left_open = [name for name in run["filled_in"] if name not in _KEPT]
            asked = settings_of(run["kind"]).of_run(run | {"filled_in": left_open}, as_given=True)
            self._embed(job, run)
            job.doing = "Evaluating"
            job.made = runs.make(self._db, asked)
        except EvalstoreError as error:
            job.fault = str(error)
        except Exception as error:
            job.fault = summary(error)
            raise
        finally:
            job.ended.set()

    def _embed(self, job: Job, run: Row) -> None:
        with self._db.read() as con:
            store = Reader(con)
            store.values["run"] = run["run"]
            models = store.rows("again/models")
            conditions = [_recipe(row) for row in store.rows("again/conditions")]
            corpora = [row["corpus"] for row in store.rows("again/corpora", withheld=WITHHELD)]
        if not corpora:
            return
        settings = json.loads(run["settings"])
        trials = settings.get("trials")
        lengths = None
        if trials is None:
            lengths = sorted({*settings["seconds"], settings.get("enroll_seconds")} - {None})
        own = [row["model"] for row in models if row["spec"] and trust.is_own(row["spec"])]
        if others := [row["spec"] or row["model"] for row in models if row["model"] not in own]:
            words = ["evalstore", "embed", "--db", str(self._db.path), *others]
            words += [word for corpus in corpora for word in ("--corpus", corpus)]
            words += ["--trials", trials] if lengths is None else ["--seconds", option(lengths)]
            words += [word for each in conditions for word in ("--condition", _typed(each))]
            job.command = shlex.join(words)
        if own:
            job.doing = f"Embedding the windows that changed, with {', '.join(own)}"
            windows = Choice(
                corpora, lengths, enroll=None, probes=None, trials=trials, conditions=conditions
            )
            Request(own, windows, costs="never").carry_out(self._db)


def _recipe(condition: Row) -> Recipe:
    folders = [Path(path).parent for path in condition["files"]]
    folder = Path(os.path.commonpath(folders)) if folders else None
    settings = json.loads(condition["settings"])
    return Recipe(condition["condition"], condition["kind"], settings, folder)


def _typed(recipe: Recipe) -> str:
    """As --condition takes it. Its name alone lacks its folder, and may be the user's own."""
    options = dict(recipe.settings) | ({"from": str(recipe.folder)} if recipe.folder else {})
    head = f"{recipe.kind}:{options.pop('level')}" if "level" in options else recipe.kind
    text = ",".join([head, *(f"{key}={value}" for key, value in options.items())])
    return text if parse(text).name == recipe.name else f"{text},name={recipe.name}"
