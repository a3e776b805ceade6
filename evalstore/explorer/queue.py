"""The review queue: what is most worth hearing, from a run's errors and the newest audit."""

from evalstore.explorer.reading import Reader
from evalstore.schema.rows import Row

_NO_CELL = dict.fromkeys(("run", "model", "seconds", "n_enroll", "rule"))


def prepare(store: Reader, cell: Row | None, audit: str | None = None) -> Row | None:
    """Make the step ``queue`` for a cell of the reader's run. Gives the audit that it rests on."""
    if cell is None:
        store.values |= _NO_CELL
    newest = next(iter(store.rows("review/audit", audit=audit)), None)
    store.values |= {key: newest and newest[key] for key in ("audit", "audit_model", "gap")}
    for step in ("mistakes", "clips", "pairs", "queue"):
        store.step(f"review/{step}")
    return newest
