"""The things that a store lists by name, and refusing a name that it lacks."""

from collections.abc import Iterable, Sequence

from evalstore.errors import EvalstoreError, not_found
from evalstore.schema.connections import Connection
from evalstore.schema.rows import column
from evalstore.schema.series import shortened

# Each kind of thing: the table that lists them, and the column by which other tables refer to one.
KINDS = {
    "run": ("runs", "run"),
    "model": ("models", "model"),
    "corpus": ("corpora", "corpus"),
    "trials": ("trial_lists", "trial_list"),
    "scores": ("score_sets", "score_set"),
    "rttm": ("rttms", "rttm"),
    "uem": ("uems", "uem"),
    "gallery": ("galleries", "gallery"),
    "condition": ("conditions", "condition"),
}


def known(con: Connection, kind: str) -> list[str]:
    """Models come in the order in which they were added, and all else by name."""
    table, key = KINDS[kind]
    order = "added_at, rowid" if kind == "model" else key
    return list(dict.fromkeys(column(con, f"select {key} from {table} order by {order}")))


def require(con: Connection, kind: str, names: Iterable[str | None]) -> list[str]:
    """As :func:`known`, after refusing any of the names that is not. None is an option left out."""
    found = known(con, kind)
    for name in names:
        if name is not None and name not in found:
            raise not_found(kind, name, shortened(found, name) if kind == "model" else found)
    return found


def corpora(con: Connection, wanted: Sequence[str]) -> list[str]:
    """The corpora that are named, or else all."""
    if not (found := require(con, "corpus", wanted)):
        raise EvalstoreError("The store has no corpus. Add one with `evalstore ingest PATH`.")
    return list(wanted) or found
