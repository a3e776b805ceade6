"""An erased person in the user's own tables and views, which evalstore knows nothing about."""

import re
from collections.abc import Sequence

import duckdb

from evalstore.errors import EvalstoreError, counted, summary
from evalstore.etl.erasure.finding import Found
from evalstore.etl.erasure.marks import Erased
from evalstore.etl.erasure.mentions import is_generic
from evalstore.etl.erasure.texts import is_in_sql
from evalstore.progress import log
from evalstore.schema import guard, relations
from evalstore.schema.connections import Connection, quoted
from evalstore.schema.rows import column

# Not `label`, `match` or `n_spk`, which as often hold a plain number.
_OF_SPEAKERS = re.compile(
    r"(?i)(?!n_|num_|per_)([a-z]+[ _])?(speaker|spkr?|talker|person|who|closest)"
    r"[ _]?(id|name|label|\d)?"
)
_NUMBERS = re.compile(r"(U?[A-Z]*INT(EGER)?|DECIMAL.*|DATE|TIME.*)(\[\d*\])*")
_COLUMNS = """
select schema_name, table_name, column_name, data_type from duckdb_columns()
semi join duckdb_tables() using (table_oid) where database_name = ? order by all
"""


def refuse_definitions(con: Connection, erased: Erased, own: Sequence[guard.Entry]) -> None:
    """Only its author can tell what a view or a column should be without the name."""
    types = "select schema_name, 'type', type_name, labels::varchar, comment from duckdb_types()"
    notes = "select schema_name, 'comment in', table_name, '', comment from duckdb_columns()"
    extra = con.execute(
        f"{types} where database_name = 'store' and not internal union all "
        f"{notes} where database_name = 'store' and list_contains(?::text[], table_name)",
        [[each.name for each in own]],
    ).fetchall()
    entries = [*own, *(guard.Entry(*row) for row in extra)]
    if named := [e for e in entries if is_in_sql(erased, f"{e.name} {e.sql} {e.comment or ''}")]:
        raise EvalstoreError(
            f"The name is in the definition of your own {guard.describe(named)}, so nothing was "
            "dropped. Drop or change that with `evalstore sql --write`, and run this again."
        )


def erase_rows(con: Connection, erased: Erased, found: Found) -> None:
    """Delete the rows about them, and scrub other text. Call it before their vectors go."""
    for schema, table, field, kind in con.execute(_COLUMNS, [con.catalog]).fetchall():
        if schema in relations.SCHEMAS and relations.packaged(table):
            continue
        place = f"{con.catalog}.{quoted(schema)}.{quoted(table)}"
        try:
            deleted, changed = _erase_by(con, erased, found, place, field, kind)
        except (duckdb.ConstraintException, duckdb.BinderException) as error:
            raise EvalstoreError(
                f"Your table {table!r} holds the speaker, and cannot be changed: {summary(error)}\n"
                "Nothing was dropped. Delete those rows with `evalstore sql --write` first."
            ) from error
        if deleted:
            log.warning("Deleted %s of your table %s.", counted(deleted, "row"), table)
        if changed:
            log.warning("Replaced the name in %s of your table %s.", counted(changed, "row"), table)


def _erase_by(
    con: Connection, erased: Erased, found: Found, table: str, field: str, kind: str
) -> tuple[int, int]:
    """Counts the rows that one column has deleted, and those that it has changed."""
    value, run = quoted(field), con.duckdb.execute
    windows = "(select unnest($ids::bigint[]))"
    if kind.startswith(("FLOAT[", "DOUBLE[")) and kind.count("[") == 1:
        enrolled = [
            label for label in column(con, "select speaker from enrolments") if erased.name(label)
        ]
        sql = (
            f"delete from {table} where {value}::float[] in (select vector from embeddings where "
            f"window_id in {windows} union all select vector from enrolments where "
            "list_contains($enrolled::text[], speaker))"
        )
        return column(con, sql, ids=found.window_ids, enrolled=enrolled)[0], 0
    if kind in ("FLOAT", "DOUBLE", "BOOLEAN"):
        return 0, 0
    text = f"{value}::varchar"
    cells = [cell for (cell,) in run(f"select distinct {text} from {table}").fetchall() if cell]
    theirs = set(map(str, found.window_ids)).intersection(cells)
    if _OF_SPEAKERS.fullmatch(field):
        theirs.update(filter(erased.name, cells))
    # Anywhere else, a plain number or an everyday word may mean anything.
    cells = [cell for cell in cells if not (is_generic(cell) or _NUMBERS.fullmatch(kind))]
    theirs.update(
        erased.ids(cells),
        filter(erased.name, cells),
        (cell for cell in cells if any(m.start_s is None for m in erased.find("audio", cell))),
        filter(erased.mentioned, cells if kind != "VARCHAR" else ()),
    )
    among = f"{text} in (select unnest($old::text[]))"
    [(deleted,)] = run(f"delete from {table} where {among}", {"old": list(theirs)}).fetchall()
    old = [cell for cell in cells if cell not in theirs and erased.mentioned(cell)]
    if not old:
        return deleted, 0
    sql = f"update {table} set {value} = $new[list_position($old, {value})] where {among}"
    return deleted, run(sql, {"old": old, "new": list(map(erased.scrubbed, old))}).fetchall()[0][0]
