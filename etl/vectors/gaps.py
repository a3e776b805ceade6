"""What an imported model lacks of the plans and trial lists that its vectors were made for."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.errors import EvalstoreError, counted
from evalstore.etl import whole
from evalstore.etl.faults import some
from evalstore.etl.lengths import describe
from evalstore.etl.vectors.naming import key_of
from evalstore.schema.connections import Connection
from evalstore.schema.rows import column, insert, registered, with_constants

Ids = NDArray[np.int64]

_PLANS = """
with clean as (select corpus, seconds, window_id as clean_id from planned_windows)
select corpus, seconds, null as condition, list(clean_id) from clean group by all
union all
select corpus, seconds, condition, list(window_id)
from clean join degraded_windows using (corpus, clean_id) group by all
order by corpus, seconds, condition nulls first
"""
_UNUSABLE = "select window_id from embedding_failures anti join embeddings using (window_id)"


@dataclass(frozen=True)
class Gap:
    """``what`` says which windows a run needs, of which the model has no vector for ``lacking``."""

    what: str
    needed: int
    lacking: tuple[int, ...]

    @property
    def is_small(self) -> bool:
        """Whether the import has most of them. Fewer may be there by chance, or as a first part."""
        return 2 * len(self.lacking) < self.needed

    def __str__(self) -> str:
        way = ", or pass --skip-bad to count them as its failures" if self.is_small else " too"
        return (
            f"For {self.what}, it lacks {some(list(map(key_of, self.lacking)), 'window')} of "
            f"{self.needed:,}. A run needs all. Import them{way}."
        )


def settle(
    con: Connection, model: str, offered: Ids, notes: list[str], *, came_back: bool, skip_bad: bool
) -> int:
    """Store missing windows as failures where that is right, and count those that are left.

    It is right for a window that gave no model a vector, such as a silent one, and when asked for.
    Only vectors that came back to the store's windows are expected to be complete.
    """
    failed, left, gaps = set[int](), set[int](), []
    unusable = set(column(con, _UNUSABLE))
    for gap in _gaps(con, model, offered) if came_back or unusable else ():
        asked = came_back and skip_bad and gap.is_small
        failed |= {each for each in gap.lacking if asked or each in unusable}
        if came_back and (lacking := tuple(each for each in gap.lacking if each not in failed)):
            gaps.append(Gap(gap.what, gap.needed, lacking))
            left.update(lacking)
    if failed:
        fail(con, model, sorted(failed), "the imported file has no vector for it")
        notes.append(f"Stored {counted(len(failed), 'missing window')} as failed.")
    notes += map(str, gaps)
    return len(left)


def fail(con: Connection, model: str, window_ids: Sequence[int], reason: str) -> None:
    rows = pa.table({"window_id": pa.array(window_ids, pa.int64())})
    insert(con, "embedding_failures", with_constants(rows, model=model, reason=reason))


def _gaps(con: Connection, model: str, offered: Ids) -> Iterator[Gap]:
    """Plans and lists share windows. So the fullest come first, and take their windows along."""
    sql = "select window_id from embedding_attempts where model = ?"
    done = con.sql(sql, params=[model]).to_arrow_table()[0].to_numpy()
    sets = [(what, ids, np.setdiff1d(ids, done)) for what, ids in _sets(con)]
    for what, ids, lacking in sorted(sets, key=lambda each: len(each[2]) / len(each[1])):
        others = np.setdiff1d(offered, ids)
        if len(others) < len(offered) and len(lacking):
            yield Gap(what, len(ids), tuple(lacking.tolist()))
        offered = others


def _sets(con: Connection) -> Iterator[tuple[str, Ids]]:
    for corpus, seconds, condition, ids in con.execute(_PLANS).fetchall():
        under = f", under {condition}" if condition else ""
        yield f"{corpus} at {describe(seconds)}{under}", np.unique(ids)
    for name in column(con, "select trial_list from trial_lists order by all"):
        sql = "select distinct unnest(utterances) from trial_sides where trial_list = $name"
        drawn = "select drawn_from from trial_lists where trial_list = $name and drawn_from notnull"
        # A list of other audio is none that these vectors were made for.
        with suppress(EvalstoreError):
            corpora = column(con, drawn, name=name)
            segments = whole.find_segments(con, column(con, sql, name=name), corpora)
            with registered(con, "listed", segments):
                sql = (
                    f"select window_id from listed join {whole.WHOLE_WINDOWS} using (corpus, name)"
                )
                ids = column(con, sql)
            if len(ids) == len(segments):
                yield f"the trial list {name}", np.unique(ids)
