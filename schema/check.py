"""Whether a store is whole. Its tables have no keys, which would triple their size."""

from collections.abc import Iterator

import duckdb

from evalstore.errors import EvalstoreError, counted
from evalstore.schema.connections import Connection
from evalstore.schema.contents import ALL_WINDOWS, Table, contents, listed
from evalstore.schema.lineage import THINGS
from evalstore.schema.names import KINDS
from evalstore.schema.relations import dimension
from evalstore.schema.rows import column

_NUMBERED = {"trial_sides": ("side_no", 0), "trial_pairs": ("trial_no", 1)}


def require_whole(con: Connection, name: object) -> None:
    """``name`` is what the message calls the store."""
    try:
        found = _faults(con)
    except (duckdb.DataError, duckdb.InvalidInputException, duckdb.InternalError) as error:
        found = [str(error)]
    if found:
        remedy = "Mend those rows with `evalstore sql --write`, or go back to an earlier copy."
        raise EvalstoreError("\n".join([f"{name} fails its check:", *found, remedy]))


def _faults(con: Connection) -> list[str]:
    """A sentence for each kind of fault. Every stored byte is read, so checksums are tested."""
    tables, found = contents(con), []
    for table in tables.values():
        [(rows, _)] = con.execute(
            f"select count(*), bit_xor(hash({listed(tuple(table.columns))})) from {table.name}"
        ).fetchall()
        for what, bad in _tests(table, tables) if rows else ():
            if count := column(con, f"select count(*) from ({bad})")[0]:
                found.append(f"{table.name}: {counted(count, 'row')} {what}.")
    return found


def _tests(table: Table, tables: dict[str, Table]) -> Iterator[tuple[str, str]]:
    """What can be wrong with a table, each with a query for the rows at fault."""
    name = table.name
    if key := listed(("corpus", "name") if name == "segments" else table.key):
        yield "stored more than once", f"select 1 from {name} group by {key} having count(*) > 1"
    if table.owner:
        using = listed(tables[table.owner].key)
        yield (
            f"with no row in {table.owner}",
            f"from {name} anti join {table.owner} using ({using})",
        )
    for field in table.of_kind("window"):
        unknown = f"from {name} where {field} is not null and {field} not in {ALL_WINDOWS}"
        yield "of an unknown window", unknown
    if name == "run_inputs":
        for holder, field in (each for each in KINDS.values() if each[1] in THINGS):
            unknown = f"from {name} anti join {holder} using ({field}) where {field} is not null"
            yield f"of an unknown {field.replace('_', ' ')}", unknown
    if dim := dimension(name):
        sizes = f"from {name} join models using (model) where dim <> {dim}"
        yield "of a model whose vectors have another size", sizes
        failed = f"from {name} semi join embedding_failures using (model, window_id)"
        yield "also listed in embedding_failures", failed
    for field in table.of_kind("voice"):
        norm = f"list_dot_product({field}::double[], {field}::double[])"
        unusable = f"from {name} where {norm} not between 1e-300 and 1e300"
        yield "with a vector that is zero or not finite", unusable
    if name in _NUMBERED:
        field, first = _NUMBERED[name]
        place = f"row_number() over (partition by trial_list order by {field}) - 1 + {first}"
        yield f"out of sequence in {field}", f"from {name} qualify {field} <> {place}"
