"""Queries that are not views: they take parameters, or call UDFs that plain DuckDB lacks."""

from functools import cache
from pathlib import Path


@cache
def query(name: str) -> str:
    """The file of that name in any kind's ``queries`` folder."""
    [file] = Path(__file__).parent.glob(f"*/queries/{name}.sql")
    return file.read_text("utf-8")
