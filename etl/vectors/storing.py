"""Imported vectors as a model on whole segments, of a corpus in the store or of a new one."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from evalstore.errors import EvalstoreError, counted
from evalstore.etl import keys, whole
from evalstore.etl.corpora.speaker_table import join_speakers
from evalstore.etl.corrections import overlay
from evalstore.etl.faults import BadRowsError, printable, some
from evalstore.etl.labels import read_utt2spk
from evalstore.etl.names import default_name
from evalstore.etl.vectors.corpus import (
    IMPORTED,
    add_corpus,
    choose_corpus,
    has_audio,
    plan_imported,
    segments_of,
)
from evalstore.etl.vectors.reading import Imported, read_vectors, texts
from evalstore.etl.vectors.stored import load
from evalstore.schema import vectors
from evalstore.schema.connections import Connection
from evalstore.schema.database import Database
from evalstore.schema.rows import column, insert, registered


@dataclass(frozen=True)
class VectorSummary:
    model: str
    corpus: str
    vectors: int
    dim: int
    added: int
    failed: int
    speakers: int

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
        return "\n".join(lines)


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
    """``utt2spk`` is a file, or a speaker for each row. ``skip_bad`` stores failed vectors."""
    where = printable(source.absolute()) if isinstance(source, Path) else "The data from Python"
    found = read_vectors(source, where, ids=ids, column=column, encoding=encoding)
    _label(found, where, utt2spk, encoding)
    if speakers and (bad := join_speakers(found.labels, speakers, encoding)):
        raise BadRowsError(bad)
    good = np.asarray(np.isfinite(found.matrix).all(axis=1) & found.matrix.any(axis=1))
    if not good.all() and not (skip_bad and good.any()):
        failed = [found.ids[row] for row in np.flatnonzero(~good)]
        raise EvalstoreError(
            f"{where} has a zero or non-finite vector for {some(failed, 'id')}. "
            "Extract them again, or pass --skip-bad to count them as the model's failures."
        )
    with db.write(create=True) as con:
        _register(con, name, found.matrix.shape[1], where)
        stem = default_name(source) if isinstance(source, Path) else name
        corpus = corpus or choose_corpus(con, found, stem)
        if speakers and has_audio(con, corpus):
            raise EvalstoreError(
                f"The labels of {corpus} come with its audio. Give --speakers when ingesting that."
            )
        add_corpus(con, corpus, where, provisional, synthetic)
        window_ids = _add_windows(con, corpus, found)
        added = _append(con, name, window_ids, found, good)
        plan_imported(con, corpus)
        known = _speakers(con, corpus)
    size, dim = found.matrix.shape
    return VectorSummary(name, corpus, size, dim, added, int((~good).sum()), known)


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


def _speakers(con: Connection, corpus: str) -> int:
    sql = "select count(distinct speaker) from segments where corpus = $c and speaker <> name"
    return int(column(con, sql, c=corpus)[0])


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
    con: Connection, model: str, window_ids: np.ndarray, found: Imported, good: np.ndarray
) -> int:
    """Store what is new, and count it. A vector that is already there must be the same one."""
    before = load(con, model, window_ids)
    held = before.any(axis=1)
    if len(changed := np.flatnonzero(held & (before != found.matrix).any(axis=1))):
        raise EvalstoreError(
            f"The model {model!r} has other vectors for "
            f"{some([found.ids[row] for row in changed], 'id')}. Choose another --name, or "
            "remove it with `evalstore drop model`."
        )
    del before
    # A file that a corpus lists twice is one window.
    usable = np.flatnonzero(good & ~held)
    new = np.sort(usable[np.unique(window_ids[usable], return_index=True)[1]])
    for start in range(0, len(new), 65_536):
        part = new[start : start + 65_536]
        vectors.append(con, model, window_ids[part], found.matrix[part])
    with registered(con, "offered", pa.table({"window_id": window_ids})):
        con.execute(
            "delete from embedding_failures where model = ? and window_id in (from offered)",
            [model],
        )
    failed = np.setdiff1d(window_ids[~good], window_ids[good])
    reasons = {"model": model, "reason": "the imported vector is zero or not finite"}
    rows = {key: pa.repeat(text, len(failed)) for key, text in reasons.items()}
    insert(con, "embedding_failures", pa.table(rows | {"window_id": failed}))
    return len(new)
