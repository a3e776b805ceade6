"""A table's rows with nothing left that names a person, a file or a machine."""

import secrets
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalstore.etl.candidates import window_id
from evalstore.etl.lengths import GRID_RATE
from evalstore.etl.names import default_name
from evalstore.etl.sharing.aliases import Aliases
from evalstore.etl.whole import matching_segments
from evalstore.schema import relations
from evalstore.schema.connections import Connection
from evalstore.schema.contents import Table
from evalstore.schema.rows import BATCH_ROWS, Row, column, fetch

_PRIVATE = ("speaker", "corpus", "session", "segment", "file", "utterance", "labels")
_NUMBERED = ("speaker_no", "side_no", "trial_no")

# Lists and sets that say what the data is. Scores and a system's turns say what was tested.
_OF_DATA = """
select trial_list, source from trial_lists
union select uem, source from uems
union select rttm, source from rttms
    anti join (from run_inputs where role = 'system') using (rttm)
union select coalesce(rttm, uem), source from run_inputs where role in ('reference', 'uem')
"""


class Anonymizer:
    """Reads the source's names, and then turns one table after another."""

    def __init__(self, con: Connection, tables: dict[str, Table]) -> None:
        selects = [
            f'select unnest(map_keys("{field}")) from {table.name}'
            if kind == "labels"
            else f'select "{field}" from {table.name}'
            for table in tables.values()
            for kind in _PRIVATE
            for field in table.of_kind(kind)
            if field != "utterances"
        ]
        of_files = _named_after_files(con)
        found = con.sql(f"select distinct * from ({' union all '.join(selects)})")
        batches = (batch[0].to_pylist() for batch in found.to_arrow_reader(BATCH_ROWS))
        self.aliases = Aliases(filter(None, chain(of_files, chain.from_iterable(batches))))
        self._places = _places_of_groups(con, self.aliases)

    def turn(self, table: Table, batch: pa.RecordBatch) -> pa.Table:
        rows = pa.table(batch)
        return pa.table({name: self._column(table, name, rows) for name in rows.column_names})

    def _column(self, table: Table, name: str, rows: pa.Table) -> Any:
        kind, values = table.columns[name], rows[name].chunk(0)
        if (table.name, name) == ("gate_checks", "position"):
            old = zip(rows["run"].to_pylist(), values.to_pylist(), strict=True)
            return pa.array([self._places.get(key, key[1]) for key in old], values.type)
        if kind in ("plain", "voice", *_NUMBERED):
            return values
        if kind == "size":
            return pc.multiply(values, 0)
        if kind == "text" and name in table.optional:
            return pa.nulls(len(values), values.type)
        if kind == "notes":
            return pa.array([_note(len(notes)) for notes in values.to_pylist()], values.type)
        if kind in ("slice", "slice_value"):
            parts = rows.select(["breakdown", "dimension", "value"]).to_pylist()
            return pa.array([self._breakdown(**part)[name] for part in parts], values.type)
        return _each(values, lambda value: self.aliases.of(kind, value))

    def _breakdown(self, breakdown: str, dimension: str | None, value: str) -> Row:
        """These go by evalstore's own words and numbers. Anything else may be a user's label."""
        own = ("session", "rank", "length", "quarter", "ranking", "checkpoint")
        if breakdown in own or dimension is None:
            return {"dimension": dimension, "value": value}
        label = value if breakdown == "fairness" else self.aliases.label(dimension, value)
        return {"dimension": self.aliases.of("column", dimension), "value": label}


class RowAnonymizer(Anonymizer):
    """Also turns the rows about single speakers, clips and trials, which have ids and numbers."""

    def __init__(self, con: Connection, tables: dict[str, Table]) -> None:
        super().__init__(con, tables)
        self._segments = _segments_of_utterances(con)
        self._windows = self._window_ids(con)
        self._numbers = self._new_numbers(con)
        self._datasets = _training_sets(con)

    def _column(self, table: Table, name: str, rows: pa.Table) -> Any:
        kind, values = table.columns[name], rows[name].chunk(0)
        if kind in _NUMBERED:
            return self._renumbered(kind, values, rows)
        if kind == "window":
            return _each(values, self.window)
        if kind == "utterance":
            return _each(values, lambda u: self.aliases.of("segment", self._segments.get(u, u)))
        if kind == "labels":
            return pa.array(self._labels(table, values, rows), values.type)
        return super()._column(table, name, rows)

    def _labels(self, table: Table, values: Any, rows: pa.Table) -> list[dict[str, str | None]]:
        aliases = self.aliases
        labels = [
            dict(sorted((aliases.of("column", key), aliases.label(key, text)) for key, text in row))
            for row in values.to_pylist()
        ]
        if table.name in ("segments", "original_segments"):
            # The warning that a model was trained on this corpus goes by paths, which are gone.
            keys = zip(rows["corpus"].to_pylist(), rows["name"].to_pylist(), strict=True)
            for row, key in zip(labels, keys, strict=True):
                if key in self._datasets:
                    row["dataset"] = self._datasets[key]
        return labels

    def window(self, old: int) -> int:
        """Its id in the copy."""
        if old not in self._windows:
            self._windows[old] = secrets.randbits(63)
        return self._windows[old]

    def _window_ids(self, con: Connection) -> dict[int, int]:
        """The ids that planning would give in the copy. The old ones are hashes of the audio."""
        result = con.execute(
            "select window_id, corpus, recording, segment, channel, "
            f"coalesce(round(start_s * {GRID_RATE})::bigint, 0), "
            f"coalesce(round(seconds * {GRID_RATE})::bigint, 1) from windows"
        )
        alias = self.aliases.of
        return {
            old: window_id(
                alias("corpus", corpus),
                alias("hash", recording) if recording else alias("segment", segment),
                *place,
            )
            for rows in iter(lambda: result.fetchmany(BATCH_ROWS), [])
            for old, corpus, recording, segment, *place in rows
        }

    def _new_numbers(self, con: Connection) -> dict[tuple[str, str, str], np.ndarray]:
        """By kind, owning column and owner: the new number at the index of each old one."""
        random, numbers = np.random.default_rng(), {}
        for row in fetch(
            con,
            "select run, list(speaker order by speaker_no) as speakers from run_speakers "
            "where split = 0 group by run",
        ):
            names = [self.aliases.of("speaker", name) for name in row["speakers"]]
            order = np.argsort(names, kind="stable")
            numbers["speaker_no", "run", row["run"]] = np.argsort(order)
        for kind, table, first in (("side_no", "trial_sides", 0), ("trial_no", "trial_pairs", 1)):
            sizes = f"select trial_list, count(*) from {table} group by trial_list"
            for name, size in con.execute(sizes).fetchall():
                shuffled = first + random.permutation(size)
                numbers[kind, "trial_list", name] = np.pad(shuffled, (first, 0))
        for run, name in con.execute("select run, trial_list from verification_runs").fetchall():
            numbers["trial_no", "run", run] = numbers["trial_no", "trial_list", name]
        return numbers

    def _renumbered(self, kind: str, values: Any, rows: pa.Table) -> Any:
        field = "trial_list" if "trial_list" in rows.column_names else "run"
        owners = rows[field].chunk(0).dictionary_encode()
        codes = owners.indices.to_numpy()
        nested = pa.types.is_list(values.type)
        if nested:
            codes = codes[pc.list_parent_indices(values).to_numpy()]
        flat = (values.flatten() if nested else values).to_numpy().copy()
        for code, owner in enumerate(owners.dictionary.to_pylist()):
            flat[codes == code] = self._numbers[kind, field, owner][flat[codes == code]]
        return pa.ListArray.from_arrays(values.offsets, flat) if nested else pa.array(flat)


def _named_after_files(con: Connection) -> list[str]:
    """Nobody chose these names for others to read, and a file's name may tell of a diagnosis."""
    return [
        name
        for name, source in con.execute(_OF_DATA).fetchall()
        if source and name.startswith(default_name(Path(source)))
    ]


def _places_of_groups(con: Connection, aliases: Aliases) -> dict[tuple[str, int], int]:
    """A gate checks groups in the order of their labels, which would tell which is which."""
    places: dict[tuple[str, int], int] = {}
    for run, label, values, old in con.execute(
        "select run, dimension, list(value order by position), list(position order by position) "
        "from gate_checks where breakdown = 'slice' group by all"
    ).fetchall():
        if (names := [aliases.label(label, value) for value in values]) != values:
            ordered = sorted(zip(names, old, strict=True))
            places |= {(run, place): new for (_, place), new in zip(ordered, old, strict=True)}
    return places


def _each(values: Any, turn: Callable[[Any], Any]) -> Any:
    """Turn every distinct value once, in a column of values or of lists of them."""
    if pa.types.is_list(values.type):
        inner = _each(values.values, turn)
        return pa.ListArray.from_arrays(values.offsets, inner, mask=values.is_null())
    coded = values.dictionary_encode()
    return pa.array(map(turn, coded.dictionary.to_pylist()), values.type).take(coded.indices)


def _note(count: int) -> list[str]:
    if not count:
        return []
    return [f"Notes on this run ({count}) were left out with the names. Ask its owner for them."]


def _segments_of_utterances(con: Connection) -> dict[str, str]:
    """A trial list may spell a segment's name another way, and must still find it in the copy."""
    ids = column(con, "select distinct unnest(utterances) from trial_sides")
    if not ids:
        return {}
    matches = matching_segments(con, ids, [])
    pairs = zip(matches["place"].to_numpy(), matches["name"].to_pylist(), strict=True)
    return {ids[place]: name for place, name in dict(pairs).items() if ids[place] != name}


def _training_sets(con: Connection) -> dict[tuple[str, str], str]:
    """What the training_overlap view finds in each segment, by making each its own corpus."""
    view = relations.code()["training_overlap"].sql
    rows = con.execute(
        "with segments as (select * replace (corpus || '|' || rowid as corpus) from main.segments) "
        "select s.corpus, s.name, string_agg(distinct dataset, ', ' order by dataset) "
        f"from ({view}) as found join main.segments as s "
        "on found.corpus = s.corpus || '|' || s.rowid group by s.corpus, s.name"
    ).fetchall()
    return {(corpus, name): datasets for corpus, name, datasets in rows}
