"""Where another store, attached as ``theirs``, contradicts this one."""

from collections.abc import Iterator

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import some
from evalstore.schema.connections import Connection
from evalstore.schema.contents import WITHHELD, Table, listed
from evalstore.schema.relations import code, dimension
from evalstore.schema.rows import column, fetch

# Devices and half precision move a vector far less than this, and other weights far more.
_SAME_COSINE = 0.99
_SHOWN = 10
_WORDS = {"fingerprint": "weights, front end or settings", "dim": "vector size"}
# Tables whose rows people correct, each with the column that names a row and the word for it.
_NAMED_ROWS = {"segments": ("name", "segment"), "trial_sides": ("side", "side")}


def refuse_conflicts(
    con: Connection,
    tables: dict[str, Table],
    source: object,
    corrections: list[str],
    *,
    keep_labels: bool,
) -> None:
    """Raise with all that conflicts. ``corrections`` are sentences on those that do."""
    others = list(dict.fromkeys(_conflicts(con, tables)))
    labels = [] if keep_labels else [*corrections, *_other_labels(con, tables)]
    if not others and not labels:
        return
    lines = [f"{source} conflicts with the store, so nothing was merged."]
    for found in (others, labels):
        lines += found[:_SHOWN] + [f"And {len(found) - _SHOWN:,} more."] * (len(found) > _SHOWN)
    if others:
        lines.append(
            "Make them the same, or remove one side's with `evalstore drop`, and merge again."
        )
    if labels:
        lines.append("Pass --keep-labels to keep this store's labels and take the rest.")
    raise EvalstoreError("\n".join(lines))


def relabelled_corpora(con: Connection, tables: dict[str, Table]) -> list[str]:
    """The corpora in which the two stores label a segment differently."""
    segments = tables["segments"]
    found = _differing(con, segments, tables["corpora"], ("name", *segments.labels))
    return sorted(str(corpus) for (corpus,) in found)


def holder_of(table: Table, tables: dict[str, Table]) -> Table:
    """The table whose key says whether the store has a row already."""
    return table if table.key or not table.owner else tables[table.owner]


def _conflicts(con: Connection, tables: dict[str, Table]) -> Iterator[str]:
    for table in tables.values():
        holder = holder_of(table, tables)
        fields = tuple(field for field in table.agree if field not in holder.key + table.labels)
        if fields and _differing(con, table, holder, fields):
            yield from _describe(con, table, holder, fields)
        if dimension(table.name):
            for model in _other_vectors(con, table, "vector", "model, window_id"):
                yield f"Model {model!r} has other vectors for the same windows."
    for model in _other_vectors(con, tables["models"], "check_vector", "model, dim, fingerprint"):
        yield f"Model {model!r} gives another vector for the test signal."
    for corpus in column(
        con,
        "select corpus from theirs.main.corpora anti join corpora using (corpus) "
        "where source = $mark order by corpus",
        mark=WITHHELD,
    ):
        yield f"Corpus {corpus!r} is anonymized, so it may be one of the store's under other names."


def _other_labels(con: Connection, tables: dict[str, Table]) -> list[str]:
    """A sentence for each segment or side of a trial that the two stores label differently."""
    found = []
    for name, (row_name, noun) in _NAMED_ROWS.items():
        table = tables[name]
        [owner] = holder_of(table, tables).key
        pairs = ", ".join(
            f"[a.{field}::varchar, b.{field}::varchar] as {field}" for field in table.labels
        )
        ours, theirs = (
            ", ".join(_value(f"{side}.", field) for field in table.labels) for side in "ab"
        )
        same_row = "side_no" if name == "trial_sides" else row_name
        for row in fetch(
            con,
            f"select {owner} as owner, a.{row_name} as name, {pairs} "
            f"from {_rows('store', table)} as a "
            f"join {_rows('theirs', table)} as b using ({owner}, {same_row}) "
            f"where ({ours}) is distinct from ({theirs}) order by owner, name",
        ):
            differences = (
                f"{field} {row[field][0]!r} here and {row[field][1]!r} there"
                for field in table.labels
                if row[field][0] != row[field][1]
            )
            found.append(f"In {row['owner']}, {noun} {row['name']!r} has {'; '.join(differences)}.")
    return found


def _rows(catalog: str, table: Table) -> str:
    """Segments are compared as their sources give them, since corrections are merged."""
    if table.name != "segments":
        return f"{catalog}.{table.schema}.{table.name}"
    return (
        f"(with segments as (from {catalog}.main.segments), "
        f"original_segments as (from {catalog}.internal.original_segments) "
        f"from ({code()['source_segments'].sql}))"
    )


def _value(prefix: str, field: str) -> str:
    """The order of a manifest's columns is no difference."""
    return (
        f"list_sort(map_entries({prefix}{field}))"
        if field == "attributes"
        else f'{prefix}"{field}"'
    )


def _both(table: Table, holder: Table, fields: tuple[str, ...]) -> str:
    """A query for the rows that only one store has, among those of an owner that both have."""
    key = listed(holder.key)
    in_theirs = f"theirs.{holder.schema}.{holder.name}"
    shared = f"(select {key} from {holder.name} semi join {in_theirs} using ({key}))"
    values = ", ".join(f'{_value("", field)} as "{field}"' for field in holder.key + fields)
    ours, theirs = (
        f"select {values} from {_rows(catalog, table)} semi join {shared} using ({key})"
        for catalog in ("store", "theirs")
    )
    return f"({ours} except all {theirs}) union all ({theirs} except all {ours})"


def _differing(
    con: Connection, table: Table, holder: Table, fields: tuple[str, ...]
) -> set[tuple[object, ...]]:
    """The keys that both stores have, with other rows in these fields."""
    sql = f"select distinct {listed(holder.key)} from ({_both(table, holder, fields)})"
    return set(con.execute(sql).fetchall())


def _describe(
    con: Connection, table: Table, holder: Table, fields: tuple[str, ...]
) -> Iterator[str]:
    by_field = {field: _differing(con, table, holder, (field,)) for field in fields}
    noun = holder.key[-1].replace("_", " ").capitalize()
    for values in sorted(_differing(con, table, holder, fields), key=str):
        named = [_WORDS.get(field, field) for field in fields if values in by_field[field]]
        # Where every field differs, one side has rows that the other lacks.
        whole = not table.key and len(named) in (0, len(fields))
        what = table.name if whole else f"{', '.join(named)} in {table.name}"
        if table.name in _NAMED_ROWS:
            row_name, word = _NAMED_ROWS[table.name]
            sql = (
                f"select distinct {row_name} from ({_both(table, holder, fields)}) "
                f"where {holder.key[0]} = $key order by all"
            )
            what = f"{word}s, in {some(column(con, sql, key=values[0]), 'row')}"
        yield f"{noun} {values[-1]!r} has other {what}."


def _other_vectors(con: Connection, table: Table, field: str, key: str) -> list[str]:
    cosine = f"list_cosine_similarity(a.{field}::double[], b.{field}::double[])"
    return column(
        con,
        f"select distinct model from {table.name} as a "
        f"join theirs.{table.schema}.{table.name} as b using ({key}) "
        f"where if(len(a.{field}) = len(b.{field}), {cosine} < {_SAME_COSINE}, false) "
        "order by model",
    )
