"""Refusing a file that is no store, or in which evalstore's own definitions are altered."""

from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.schema import guard
from evalstore.schema.connections import Connection
from evalstore.schema.guard import Catalog
from evalstore.schema.relations import FORMAT


def of_known_format(path: Path, con: Connection) -> Catalog:
    catalog = Catalog(con, "store")
    if catalog.version is None:
        raise not_a_store(path, "it is a DuckDB file that evalstore did not make")
    if catalog.version > FORMAT:
        raise EvalstoreError(
            f"{path} has store format {catalog.version}, and this evalstore reads format "
            f"{FORMAT}. Upgrade evalstore to open it."
        )
    return catalog


def require_sound(path: Path, catalog: Catalog) -> Catalog:
    if catalog.faults:
        raise EvalstoreError(
            f"{path} redefines what evalstore relies on: "
            f"{guard.describe(catalog.faults)}. Its figures cannot be trusted as it is. "
            "Run `evalstore check --repair`."
        )
    if catalog.missing:
        remedy = "`evalstore check --repair`" + " of evalstore 0.1" * (catalog.version == 1)
        raise EvalstoreError(f"{path} lacks {', '.join(catalog.missing)}. Run {remedy}.")
    return catalog


def not_a_store(path: Path, reason: str) -> EvalstoreError:
    return EvalstoreError(f"{path} is not an evalstore store: {reason}. Name another file.")


def require_unaltered(con: Connection) -> Catalog:
    """After a user's own statements, before they are committed."""
    catalog = Catalog(con, "store")
    if (
        catalog.version != FORMAT
        or catalog.faults
        or catalog.missing
        or not catalog.has_current_code
    ):
        what = (
            guard.describe(catalog.faults)
            or ", ".join(catalog.missing)
            or "one of its views or its format"
        )
        raise EvalstoreError(
            f"That would redefine what evalstore relies on: {what}. Nothing was changed. Give "
            "your own tables, views and macros names of their own."
        )
    return catalog
