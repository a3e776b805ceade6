"""A report's figures for other programs: unrounded, with rates as fractions."""

import io
import json
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal

from evalstore.etl.outputs import grids
from evalstore.reports.document import Block, Table, Text
from evalstore.schema.connections import Connection, literal
from evalstore.schema.relations import unqualified
from evalstore.schema.rows import Row


def csv(
    con: Connection,
    tables: Sequence[Table],
    notices: Mapping[str, str],
    corrections: Mapping[str, Row],
) -> str:
    """A CSV file holds one table: each run's results, or its first table where it has none."""
    main: dict[str, str] = {}
    for table in tables:
        if table.result.run not in main or table.name == "results":
            main[table.result.run] = table.name
    parts = [
        f"select {literal(table.result.run)} as run, columns(lambda c: c <> 'run') "
        + (
            f", {literal(notices[table.result.run])} as out_of_date "
            if table.result.run in notices
            else ""
        )
        + "".join(
            f", {count} as corrections_{kind} "
            for kind, count in corrections.get(table.result.run, {}).items()
            if kind != "text"
        )
        + f"from (\n{unqualified(table.result.sql)}\n)"
        for table in tables
        if table.name == main[table.result.run]
    ]
    out = io.StringIO()
    grids.write(
        con.sql("\nunion all by name\n".join(parts) or "select '' as run limit 0"), "csv", out
    )
    return out.getvalue()


def report_json(
    runs: Sequence[str],
    blocks: Sequence[Block],
    notices: Mapping[str, str],
    corrections: Mapping[str, Row],
) -> str:
    report = {
        "runs": list(runs),
        "out_of_date": dict(notices),
        "corrections": dict(corrections),
        "text": [block.text for block in blocks if isinstance(block, Text)],
        "tables": [
            vars(block.result) | {"name": block.name, "caption": block.caption}
            for block in blocks
            if isinstance(block, Table)
        ],
    }
    return as_json(report, indent=1) + "\n"


def as_json(value: object, indent: int | None = None) -> str:
    return json.dumps(_numbers(value), ensure_ascii=False, indent=indent, default=str)


def _numbers(value: object) -> object:
    """Decimals become numbers. JSON has no NaN or infinity, so those become null."""
    if isinstance(value, dict):
        return {key: _numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_numbers(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value
