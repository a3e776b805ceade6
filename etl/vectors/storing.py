"""Imported vectors as a model: on the windows that their ids name, or else on whole segments."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from evalstore.errors import EvalstoreError, counted
from evalstore.etl import keys, whole
from evalstore.etl.corpora.speaker_table import join_speakers
from evalstore.etl.corrections import overlay
from evalstore.etl.erasure.incoming import vectors_without
from evalstore.etl.erasure.marks import Erased
from evalstore.etl.faults import BadRowsError, printable, some
from evalstore.etl.labels import read_utt2spk
from evalstore.etl.lengths import WHOLE
from evalstore.etl.names import default_name
from evalstore.etl.plans import stored_plans
from evalstore.etl.vectors import gaps, returning
from evalstore.etl.vectors.corpus import (
    IMPORTED,
    add_corpus,
    choose_corpus,
    has_audio,
    plan_imported,
    segments_of,
)
from evalstore.etl.vectors.naming import find_windows
from evalstore.etl.vectors.reading import read_vectors
from evalstore.etl.vectors.stored import load
from evalstore.etl.vectors.tables import Imported, texts
from evalstore.schema import vectors
from evalstore.schema.connections import Connection
from evalstore.schema.database import Database
from evalstore.schema.rows import column, registered

# Rows that are handled at a time, so that nothing makes a second copy of the matrix.
_BLOCK = 16_384


@dataclass(frozen=True)
class VectorSummary:
    model: str
    corpus: str
    vectors: int
    dim: int
    added: int
    failed: int
    speakers: int
    missing: int = 0  # Windows that a run needs, and for which the model still has no vector.
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        known = counted(self.speakers, "speaker") if self.speakers else "no speaker labels"
        lines = [
            f"{self.model}: {counted(self.vectors, 'vector')} of {self.dim} numbers for the corpus "
            f"{self.corpus}, {known}."
        ]
        if self.failed:
            lines.append(f"{self.failed:,} are zero or not finite, and are stored as failures.")
        if self.added < self.vectors - self.failed:
            lines.append(f"{self.vectors - self.failed - self.added:,} were already stored.")
        return "\n".join(lines + self.notes)


def ingest_vectors(
    db: Database,
    source: Any,
    name: str,
    *,
    corpus: str | None = None,
    ids: Path | Sequence[object] | None = None,
    utt2spk: Path | Sequence[object] | None = None,
    speakers: Path | None = None,
    column: Mapping[str, str] | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    provisional: bool | None = None,
    synthetic: bool | None = None,
) -> VectorSummary:
    """``utt2spk`` is a file, or a speaker for each row.

    ``skip_bad`` stores failed and missing vectors as failures, and passes over unknown windows.
    """
    where = printable(source.absolute()) if isinstance(source, Path) else "The data from Python"
    found = read_vectors(source, where, ids=ids, column=column, encoding=encoding)
    _label(found, where, utt2spk, encoding)
    if speakers and (bad := join_speakers(found.labels, speakers, encoding)):
        raise BadRowsError(bad)
    blocks = np.split(found.matrix, range(_BLOCK, len(found.matrix), _BLOCK))
    good = np.concatenate([np.isfinite(part).all(axis=1) & part.any(axis=1) for part in blocks])
    if not good.all() and not (skip_bad and good.any()):
        bad_ids = [found.ids[row] for row in np.flatnonzero(~good)]
        raise EvalstoreError(
            f"{where} has a zero or non-finite vector for {some(bad_ids, 'id')}. "
            "Extract them again, or pass --skip-bad to count them as the model's failures."
        )
    with db.write(create=True) as con:
        if erased := Erased(con):
            good = good[vectors_without(con, erased, found, corpus, where)]
        _register(con, name, found.matrix.shape[1], erased.source(where))
        if named := find_windows(con, found.ids, corpus):
            rows = returning.known_rows(found, named, where, skip_bad)
            window_ids = np.array([window_id or 0 for window_id in named], np.int64)
            corpora = returning.corpora_of(con, window_ids[rows])
        else:
            stem = default_name(source.absolute()) if isinstance(source, Path) else name
            corpora = [corpus or choose_corpus(con, found, stem)]
        for each in corpora:
            if speakers and has_audio(con, each):
                raise EvalstoreError(
                    f"The labels of {each} come with its audio. Give --speakers when ingesting "
                    "that."
                )
            add_corpus(con, each, erased.source(where), provisional, synthetic)
        if not named:
            rows, window_ids = np.arange(len(found.ids)), _add_windows(con, corpora[0], found)
        added = _append(con, name, window_ids, found, rows, good)
        # Models are compared on the same windows, so vectors that come back change no plan.
        came_back = bool(named) or returning.embedded_here(con, window_ids)
        missing = gaps.settle(
            con, name, window_ids[rows], found.notes, came_back=came_back, skip_bad=skip_bad
        )
        if not named and not (came_back and WHOLE in stored_plans(con, corpora[0])):
            plan_imported(con, corpora[0])
        known = _speakers(con, corpora)
    failed, dim = int((~good[rows]).sum()), found.matrix.shape[1]
    return VectorSummary(
        name, ", ".join(corpora), len(rows), dim, added, failed, known, missing, found.notes
    )


def _add_windows(con: Connection, corpus: str, found: Imported) -> np.ndarray:
    """The ids are the source's, so corrections are lifted meanwhile: an excluded one is kept."""
    sql = "select name, corrected_speaker from original_segments where corpus = ?"
    corrected = dict(con.execute(sql, [corpus]).fetchall())
    overlay.lift(con, corpus)
    window_ids = whole.add_windows(con, segments_of(con, corpus, found, corrected))
    if corrections := overlay.stored(con, corpus):
        overlay.lay(con, corpus, corrections)
        overlay.follow(con, corpus)
    return np.array(window_ids)


def _speakers(con: Connection, corpora: list[str]) -> int:
    sql = "select distinct corpus, speaker from segments where corpus in $c and speaker <> name"
    return len(column(con, sql, c=corpora))


def _label(
    found: Imported, where: str, utt2spk: Path | Sequence[object] | None, encoding: str | None
) -> None:
    if not found.ids:
        if isinstance(utt2spk, Path) or (utt2spk is None and not found.labels[0].speaker):
            raise EvalstoreError(f"{where} has no ids. List one for each row with --ids.")
        found.ids = [f"row{row}" for row in range(len(found.matrix))]
    if isinstance(utt2spk, Path):
        utt2spk = read_utt2spk(utt2spk, found.ids, encoding)
    elif isinstance(utt2spk, Mapping):
        given = dict(zip(map(keys.clean, texts(utt2spk)), utt2spk.values(), strict=True))
        utt2spk = [given.get(key) for key in found.ids]
    if utt2spk is not None:
        if len(utt2spk) != len(found.ids):
            raise EvalstoreError(f"utt2spk needs a speaker for each of {len(found.ids):,} rows.")
        for labels, speaker in zip(found.labels, texts(utt2spk), strict=True):
            labels.speaker = speaker
    lacking = [key for key, each in zip(found.ids, found.labels, strict=True) if not each.speaker]
    if lacking and (utt2spk is not None or len(lacking) < len(found.ids)):
        raise EvalstoreError(
            f"{where} has no speaker for {some(lacking, 'id')}. Label all of them, or none."
        )


def _register(con: Connection, model: str, dim: int, source: str) -> None:
    fingerprint = hashlib.sha256(f"{IMPORTED}:{model}:{dim}".encode()).hexdigest()
    before = column(con, "select fingerprint from models where model = $model", model=model)
    if before and before != [fingerprint]:
        raise EvalstoreError(
            f"The model {model!r} exists, embedded here or with another size of vector, and two "
            "models' vectors must not mix. Choose another --name."
        )
    if not before:
        con.execute(
            "insert into models (model, fingerprint, dim, source, frontend) values (?, ?, ?, ?, ?)",
            [model, fingerprint, dim, source, f'"{IMPORTED}"'],
        )


def _append(
    con: Connection,
    model: str,
    window_ids: np.ndarray,
    found: Imported,
    rows: np.ndarray,
    good: np.ndarray,
) -> int:
    """Store what is new, and count it. A vector that is already there must be the same one."""
    sql = "select window_id from embeddings where model = ?"
    held = np.isin(window_ids[rows], con.sql(sql, params=[model]).to_arrow_table()[0])
    changed = [
        found.ids[row]
        for part in _blocks(rows[held])
        for row in part[(load(con, model, window_ids[part]) != found.matrix[part]).any(axis=1)]
    ]
    if changed:
        raise EvalstoreError(
            f"The model {model!r} has other vectors for {some(changed, 'id')}. Choose another "
            "--name, or remove it with `evalstore drop model`."
        )
    # A file that a corpus lists twice is one window.
    usable = rows[good[rows] & ~held]
    new = np.sort(usable[np.unique(window_ids[usable], return_index=True)[1]])
    for part in _blocks(new):
        vectors.append(con, model, window_ids[part], found.matrix[part])
    window_ids, good = window_ids[rows], good[rows]
    with registered(con, "offered", pa.table({"window_id": window_ids})):
        con.execute(
            "delete from embedding_failures where model = ? and window_id in (from offered)",
            [model],
        )
    failed = np.setdiff1d(window_ids[~good], window_ids[good])
    gaps.fail(con, model, failed.tolist(), "the imported vector is zero or not finite")
    return len(new)


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK)]
