"""Filling the cost table: once per model and hardware, each model in a fresh process.

Checkpoints of one series and one size cost the same, so one is measured for all.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from evalstore.embed import stopwatch
from evalstore.embed.hardware import cores, others_cpu_s, release_memory
from evalstore.embed.ledger import insert_row
from evalstore.embed.model import Model
from evalstore.progress import log
from evalstore.schema import series
from evalstore.schema.connections import Connection
from evalstore.schema.database import Database
from evalstore.schema.rows import Row, column, fetch

MODES = ("once", "again", "never")
# The share of the cores that other programs may use before timings are called into doubt.
_BUSY = 0.25
_COSTS = "model_costs where list_contains($models, model) and hardware = $hardware"


@dataclass(frozen=True)
class Subject:
    """A model to measure. Only a Python object, which no other process can load, stays loaded."""

    name: str
    hardware: str
    device: str
    source: str | Model
    diverged: bool

    @classmethod
    def of(cls, model: Model) -> "Subject":
        source = model if model.spec.plugin else str(model.pinned)
        return cls(model.name, model.encoder.hardware, model.encoder.device, source, model.diverged)


def record(db: Database, subjects: list[Subject], batch_size: int | None, *, again: bool) -> None:
    """Measure and store. Drop the loaded models first, so that their memory is free."""
    seen: set[tuple[str, str]] = set()
    for subject in subjects:
        if subject.diverged or (subject.name, subject.hardware) in seen:
            continue
        with db.read() as con:
            alike = _alike(con, subject.name)
            known = fetch(con, f"from {_COSTS}", models=alike, hardware=subject.hardware)
        seen |= {(name, subject.hardware) for name in alike}
        if again or not known:
            log.info("Measuring the cost of %s on %s.", subject.name, subject.hardware)
            if figures := _measure(subject, batch_size):
                _store(db, subject, {"device": subject.device} | figures)
        elif len(known) < len(alike):
            _store(db, subject, known[0])


def _alike(con: Connection, model: str) -> list[str]:
    """The model, unless it has been dropped, and the other checkpoints that cost the same."""
    size = "(dim, n_parameters, precision)"
    sql = f"select model from models where {size} is not distinct from "
    names = column(con, f"{sql} (select {size} from models where model = $model)", model=model)
    family = series.name_of(model)
    return series.members(family, names) if family else [name for name in names if name == model]


def _store(db: Database, subject: Subject, figures: Row) -> None:
    with db.write() as con:
        alike = _alike(con, subject.name)
        con.execute(f"delete from {_COSTS}", {"models": alike, "hardware": subject.hardware})
        for name in alike:
            insert_row(con, "model_costs", figures | {"model": name, "hardware": subject.hardware})


def _measure(subject: Subject, batch_size: int | None) -> stopwatch.Figures:
    if isinstance(subject.source, str):
        release_memory()
    began, others = time.monotonic(), others_cpu_s()
    if isinstance(subject.source, Model):
        figures = stopwatch.speed(subject.source, batch_size)
    else:
        figures = _in_fresh_process(subject, batch_size)
    # The system counts in hundredths of a second, too coarse to judge a shorter span.
    share = (others_cpu_s() - others) / (max(time.monotonic() - began, 0.5) * cores())
    if figures and share > _BUSY:
        log.warning(
            "Other programs used %.0f%% of the processor, so the timings of %s are too slow. "
            "Repeat them on an idle machine with --costs again.",
            100 * share,
            subject.name,
        )
    return figures and figures | {"busy": share > _BUSY}


def _in_fresh_process(subject: Subject, batch_size: int | None) -> stopwatch.Figures:
    with tempfile.TemporaryDirectory(prefix="evalstore-") as folder:
        result = Path(folder, "figures.json")
        arguments = [subject.source, subject.device, batch_size or 0, time.time(), result]
        child = subprocess.run(
            [sys.executable, "-P", "-m", stopwatch.__name__, *map(str, arguments)],
            # A plug-in must be found there as it was here.
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if result.exists():
            return dict(json.loads(result.read_text()))
    last_line = child.stderr.strip().rpartition("\n")[2]
    cause = last_line if child.returncode == 1 else f"exit status {child.returncode}"
    log.warning(
        "The vectors of %s are stored, but measuring its cost failed (%s). "
        "The next embed tries again.",
        subject.name,
        cause,
    )
    return {}
