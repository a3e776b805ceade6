"""Asking the store."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from evalstore.analytics import udfs
from evalstore.errors import EvalstoreError
from evalstore.schema import memory
from evalstore.schema.relations import unqualified
from evalstore.verbs import Verbs

if TYPE_CHECKING:
    import pyarrow as pa

Parameters = Sequence[object] | Mapping[str, object] | None
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class QueryVerbs(Verbs):
    def sql(
        self, query: str, parameters: Parameters = None, *, write: bool = False, allow: Paths = ()
    ) -> pa.Table:
        """Run a query, with ``?`` or ``$name`` parameters, and return its rows.

        The store is read-only unless ``write`` is set, and no other file can be reached unless
        ``allow`` names it or its folder.
        """
        import pyarrow as pa

        with self.relation(query, parameters, write=write, allow=allow) as result:
            return pa.table({}) if result is None else result.to_arrow_table()

    @contextmanager
    def relation(
        self, query: str, parameters: Parameters = None, *, write: bool = False, allow: Paths = ()
    ) -> Iterator[duckdb.DuckDBPyRelation | None]:
        """As :meth:`sql`, but gives DuckDB's own relation, or None for a statement with no rows."""
        paths = [*map(Path, [allow] if isinstance(allow, str | os.PathLike) else allow)]
        opened = self.db.write(allow=paths, inspect=True) if write else self.db.read(paths)
        try:
            with opened as con:
                memory.widen(con.duckdb)
                udfs.register(con, query)
                behind = self.db.catalog.text_behind(query)
                con.leave_to_user(self.db.catalog.meant_as_own(query), f"{query} {behind}")
                con.define(behind)
                yield con.sql(query if write else unqualified(query), params=parameters)
        except duckdb.PermissionException as error:
            raise EvalstoreError(
                f"{error}\nQueries reach only the store. Open a file or folder with --allow PATH."
            ) from error
        except duckdb.Error as error:
            hint = "\nPass --write to change the store." if "read-only mode" in str(error) else ""
            raise EvalstoreError(f"{error}{hint}") from error
