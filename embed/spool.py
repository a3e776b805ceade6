"""Keeping a job going while another process, such as a notebook, holds the store.

Results wait in a folder beside the store, a file per batch, until the store is free. They outlive
a killed job, and whoever takes them in removes them only after the commit.
"""

import json
import math
import time
import uuid
import zipfile
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np

from evalstore.embed import ledger
from evalstore.embed.batching import Output
from evalstore.errors import EvalstoreError
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.contents import ALL_WINDOWS
from evalstore.schema.database import Database
from evalstore.schema.locks import HeldError
from evalstore.schema.rows import Row, column

# Longer than other commands hold the file, and shorter than anybody would call a stall.
PATIENCE_S = 2.0
# Another job's save takes about this long, and is worth neither a spool nor a warning.
_MOMENT_S = 0.4


class Spool:
    """Gets batches into the store: at once if it is free, else later."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.folder = Path(f"{self._db.path.resolve()}.spool")
        self._own: set[Path] = set()
        self._stored: list[Path] = []

    def files(self) -> list[Path]:
        return sorted(self.folder.glob("*.npz"))

    def take_in(self, con: Connection) -> Counter[tuple[str, str]]:
        """Store what waits, in the caller's transaction. Counts vectors and failures by model."""
        counts: Counter[tuple[str, str]] = Counter()
        self._stored = []
        for file in self.files():
            if (batch := _read(file)) is None:
                continue
            origin, output = batch
            # A killed job's model may be one that the store has yet to register, or has dropped.
            if file in self._own or ledger.expects(con, origin, output):
                vectors, failures = ledger.save(con, origin, output)
                model = origin["model"]
                counts.update({(model, "vectors"): vectors, (model, "failures"): failures})
                self._stored.append(file)
        return counts

    def save(self, batches: list[tuple[Row, Output]], wait_s: float) -> list[tuple[int, int]]:
        """Store or spool. Counts each batch's vectors and failures."""
        try:
            return self.store(batches, wait_s if self._own else max(wait_s, _MOMENT_S))
        except HeldError as held:
            if not self._own:
                _tell(self._db, held)
            return self._keep(batches)

    def finish(self) -> None:
        """Wait for as long as it takes: the job is not done until the store has it all."""
        if self._own or self._stored:
            self.store([], math.inf)

    def store(
        self, batches: list[tuple[Row, Output]], wait_s: float | None
    ) -> list[tuple[int, int]]:
        with Database(self._db.path, wait_s).write() as con:
            self.take_in(con)
            counts = [ledger.save(con, origin, output) for origin, output in batches]
        for file in self._stored:
            file.unlink(missing_ok=True)
        self._own, self._stored = set(), []
        with suppress(OSError):
            self.folder.rmdir()
        return counts

    def _keep(self, batches: list[tuple[Row, Output]]) -> list[tuple[int, int]]:
        for origin, output in batches:
            file = self.folder / f"{time.time_ns()}-{uuid.uuid4().hex}.npz"
            try:
                _dump(file, origin, output)
            except OSError as error:
                raise EvalstoreError(
                    f"{self.folder} cannot be written: {error.strerror}. Free some space and run "
                    "this again. Nothing that was saved before is lost."
                ) from error
            self._own.add(file)
        return [(len(output.vectors), len(output.failures)) for _, output in batches]


def settle(db: Database) -> None:
    """Take in what a killed job left beside the store, and tell of what cannot be."""
    if (spool := Spool(db)).files():
        spool.store([], db.wait_s)
    tell_of_leftovers(db, "Run that embed again, or delete the folder.")


def discard_unknown(db: Database, con: Connection) -> None:
    """Delete half-written batches, and those with a window that the connection's store lacks."""
    spool = Spool(db)
    for file in spool.files():
        if (batch := _read(file)) is not None:
            ids = [*batch[1].vectors, *batch[1].failures]
            if column(con, f"select unnest($ids::bigint[]) except from {ALL_WINDOWS}", ids=ids):
                file.unlink(missing_ok=True)
    for draft in spool.folder.glob("*.part"):
        draft.unlink(missing_ok=True)
    with suppress(OSError):
        spool.folder.rmdir()


def tell_of_leftovers(db: Database, remedy: str) -> None:
    if (spool := Spool(db)).files():
        log.warning(
            "%s holds vectors of an unfinished embed, which are not in the store. %s",
            spool.folder,
            remedy,
        )


def _tell(db: Database, held: HeldError) -> None:
    log.warning(
        "%s is held by %s. The job goes on, and keeps its vectors in %s until the file is free.",
        db.path,
        held.holder,
        Spool(db).folder.name,
    )


def _dump(file: Path, origin: Row, output: Output) -> None:
    facts = {
        "origin": origin | {"started_at": origin["started_at"].isoformat()},
        "failures": list(output.failures.items()),
        "seconds": [output.audio_s, output.inference_s],
    }
    file.parent.mkdir(mode=0o700, exist_ok=True)
    draft = file.with_suffix(".part")
    try:
        with draft.open("wb") as out:
            ids = np.array(list(output.vectors), np.int64)
            matrix = np.array(list(output.vectors.values()), np.float32)
            np.savez(out, facts=json.dumps(facts), ids=ids, matrix=matrix)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _read(file: Path) -> tuple[Row, Output] | None:
    """None for a file that a power cut left short. Its windows are embedded again."""
    try:
        with np.load(file, allow_pickle=False) as arrays:
            facts = json.loads(str(arrays["facts"]))
            vectors = dict(zip(arrays["ids"].tolist(), arrays["matrix"], strict=True))
    except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
        file.unlink(missing_ok=True)
        return None
    origin = facts["origin"] | {"started_at": datetime.fromisoformat(facts["origin"]["started_at"])}
    return origin, Output(vectors, dict(facts["failures"]), *facts["seconds"])
