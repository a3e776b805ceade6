"""Rows as an aligned table, CSV, JSON or Parquet. It stays light, for `evalstore sql`."""

import csv
import json
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, TextIO

import duckdb

from evalstore.etl.outputs import escaping

_FLOATS = ("float", "double")
_INTEGERS = ("tinyint", "smallint", "integer", "bigint", "hugeint")
_NUMBERS = {*_FLOATS, "decimal", *_INTEGERS, *(f"u{name}" for name in _INTEGERS)}


def width(text: str) -> int:
    """Terminal cells: Korean and Japanese letters take two."""
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return int(wcswidth(text))


def padded(rows: Sequence[Sequence[str]], right: Sequence[bool]) -> list[list[str]]:
    """A header, a rule under it and the other rows, with each column's cells equally wide."""
    widths = [max(3, *map(width, column)) for column in zip(*rows, strict=True)]

    def pad(cell: str, size: int, to_right: bool) -> str:
        gap = " " * (size - width(cell))
        return gap + cell if to_right else cell + gap

    return [
        list(map(pad, row, widths, right))
        for row in (rows[0], ["-" * w for w in widths], *rows[1:])
    ]


def aligned(rows: Sequence[Sequence[str]], right: Sequence[bool]) -> str:
    """A table for the terminal; the first row is the header."""
    safe = [[escaping.plain(cell) for cell in row] for row in rows]
    return "\n".join("  ".join(row).rstrip() for row in padded(safe, right))


def write(result: duckdb.DuckDBPyRelation, format: str, out: TextIO) -> None:
    """Write a query's result as ``table``, ``csv``, ``json`` or ``parquet``."""
    {"table": _table, "csv": _csv, "json": _json, "parquet": _parquet}[format](result, out)


def _table(result: duckdb.DuckDBPyRelation, out: TextIO) -> None:
    if result.columns == ["explain_key", "explain_value"]:
        out.writelines(f"{plan}\n" for _, plan in result.fetchall())
        return
    rows = _rows(result, ["coalesce({}::varchar, 'NULL')"] * len(result.columns))
    out.write(aligned([result.columns, *rows], _numeric(result)) + "\n")


def _csv(result: duckdb.DuckDBPyRelation, out: TextIO) -> None:
    # Python 3.11 quotes a cell with a carriage return only where lines end in one.
    writer = csv.writer(SimpleNamespace(write=lambda line: out.write(f"{line[:-2]}\n")))
    writer.writerow(map(escaping.spreadsheet, result.columns))
    numeric = _numeric(result)
    for row in _rows(result, ["coalesce({}::varchar, '')"] * len(numeric)):
        writer.writerow(
            cell if number else escaping.spreadsheet(cell)
            for cell, number in zip(row, numeric, strict=True)
        )


def _json(result: duckdb.DuckDBPyRelation, out: TextIO) -> None:
    # JSON has no NaN or infinity.
    values = ["if(isfinite({0}), {0}, null)" if t.id in _FLOATS else "{0}" for t in result.types]
    keys = [json.dumps(name, ensure_ascii=False) for name in result.columns]
    out.write("[")
    for number, row in enumerate(
        _rows(result, [f"coalesce(to_json({v}), 'null')" for v in values])
    ):
        fields = ", ".join(f"{key}: {value}" for key, value in zip(keys, row, strict=True))
        out.write(f"{',' if number else ''}\n  {{{fields}}}")
    out.write("\n]\n")


def _parquet(result: duckdb.DuckDBPyRelation, out: TextIO) -> None:
    import pyarrow.parquet as pq

    batches = result.to_arrow_reader()
    with pq.ParquetWriter(out.buffer, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _numeric(result: duckdb.DuckDBPyRelation) -> list[bool]:
    return [kind.id in _NUMBERS for kind in result.types]


def _rows(result: duckdb.DuckDBPyRelation, patterns: list[str]) -> Iterator[tuple[Any, ...]]:
    """DuckDB turns the values into text, so every type reads as it does in DuckDB's own shell."""
    text = result.project(", ".join(p.format(f"#{i}") for i, p in enumerate(patterns, 1)))
    return text.iter_rows()
