"""The statistics as SQL functions. They exist only in evalstore's own connections."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import wraps
from typing import Any
from weakref import WeakKeyDictionary

from evalstore.schema.connections import Connection

_INTERVAL = "struct(low double, high double)"
_LIST = "double[]"
_RESAMPLING = ("bigint", "bigint")

# The functions of statistics.py by name, with their SQL argument and result types.
SIGNATURES: dict[str, tuple[tuple[str, ...], str]] = {
    "bootstrap_interval": ((_LIST, _LIST, *_RESAMPLING), _INTERVAL),
    "bootstrap_difference": ((_LIST, _LIST, _LIST, _LIST, *_RESAMPLING), _INTERVAL),
    "clopper_pearson": (("double", "double"), _INTERVAL),
    "detectable_gap": (("double", "bigint", "bigint", "bigint"), "double"),
    "holm": ((_LIST,), _LIST),
    "pooled_interval": ((_LIST, _LIST, *_RESAMPLING), _INTERVAL),
    "rate_interval": ((_LIST, _LIST, *_RESAMPLING), _INTERVAL),
    "sign_flip": ((_LIST, *_RESAMPLING), "double"),
    "sign_flip_interval": ((_LIST, _LIST, *_RESAMPLING), _INTERVAL),
    "speakers_for_far": (("double", "bigint"), "bigint"),
    "speakers_for_gap": (("double", "double", "bigint", "bigint"), "bigint"),
}

_defined: WeakKeyDictionary[Connection, set[str]] = WeakKeyDictionary()


def register(con: Connection, sql: str) -> None:
    """Define the functions that a query names. Most name none, and so skip NumPy's import."""
    for name in (SIGNATURES.keys() & re.findall(r"\w+", sql.lower())) - _defined.get(con, set()):
        _define(con, name)
        _defined.setdefault(con, set()).add(name)


def _define(con: Connection, name: str) -> None:
    import inspect

    import duckdb
    from duckdb.func import FunctionNullHandling, PythonUDFType

    from evalstore.analytics import statistics

    function = getattr(statistics, name)
    arguments, result = SIGNATURES[name]
    con.duckdb.create_function(
        f"{name}_udf",
        _over_rows(function, result),
        [duckdb.sqltype(argument) for argument in arguments],
        duckdb.sqltype(result),
        type=PythonUDFType.ARROW,
        null_handling=FunctionNullHandling.SPECIAL,
    )
    # A UDF has no default arguments, so a macro in front of it supplies them.
    parameters = inspect.signature(function).parameters.values()
    declared = [p.name if p.default is p.empty else f"{p.name} := {p.default}" for p in parameters]
    passed = [f"{p.name}::{kind}" for p, kind in zip(parameters, arguments, strict=True)]
    con.execute(
        f"create temp macro {name}({', '.join(declared)}) as {name}_udf({', '.join(passed)})"
    )


def _over_rows(function: Callable[..., Any], result: str) -> Callable[..., Any]:
    import pyarrow as pa

    kind = {
        _INTERVAL: pa.struct([("low", pa.float64()), ("high", pa.float64())]),
        _LIST: pa.list_(pa.float64()),
        "double": pa.float64(),
        "bigint": pa.int64(),
    }[result]

    @wraps(function)  # DuckDB counts the parameters in the signature.
    def apply(*columns: Any) -> Any:
        rows = zip(*(column.to_pylist() for column in columns), strict=True)
        return pa.array([None if None in row else function(*row) for row in rows], kind)

    return apply
