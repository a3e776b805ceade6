"""The labels of segments, and users' filters on them, such as ``language = 'en'``."""

import duckdb
import sqlglot
from sqlglot import exp

from evalstore.caps import is_out_of_memory, telling_of_caps
from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.rows import column

# Every run is sliced by these labels, where they vary.
USUAL_SLICES = ("corpus", "gender", "language", "sample_rate")


def attribute_names(con: Connection) -> list[str]:
    """The manifest columns that have no column of their own in ``segments``."""
    return column(
        con, "select distinct unnest(map_keys(attributes)) as key from segments order by key"
    )


@telling_of_caps("--where")
def segment_filter(con: Connection, where: str | None) -> str:
    """The condition as SQL over ``segments``, with manifest columns looked up in ``attributes``."""
    if where is None:
        return "true"
    try:
        statements = sqlglot.parse(where, dialect="duckdb")
    except sqlglot.errors.SqlglotError as error:
        raise _refused(where, str(error).splitlines()[0]) from error
    condition = statements[0]
    if (
        len(statements) > 1
        or not isinstance(condition, exp.Condition)
        or condition.find(exp.Select)
    ):
        raise _refused(where, "it must be one condition, with no subquery")

    own, attributes = con.table("segments").columns, attribute_names(con)

    def resolve(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Column) or node.table or node.name.lower() in own:
            return node
        if node.name.lower() not in attributes:
            known = ", ".join([*own, *attributes])
            raise _refused(where, f"there is no column {node.name!r}; segments have {known}")
        return exp.column("attributes")[exp.Literal.string(node.name.lower())]

    sql = condition.transform(resolve).sql(dialect="duckdb", comments=False)
    try:
        [matches] = column(con, f"select count(*) from segments where {sql}")
    except duckdb.Error as error:
        if is_out_of_memory(error):
            raise
        reason = f"{str(error).splitlines()[0]}. Manifest columns are text: write age::integer > 30"
        raise _refused(where, reason) from error
    if not matches:
        raise _refused(
            where, "no segment meets it. `evalstore sql 'from segments'` shows the labels"
        )
    return sql


def _refused(where: str, reason: str) -> EvalstoreError:
    return EvalstoreError(f"--where {where!r}: {reason}.")
