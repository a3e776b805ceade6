"""The label audit: segments that do not fit their label, labels that are one person, and copies."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from evalstore.analytics.arrays import Doubles, Numbers, closest_other, cosines, normalised
from evalstore.analytics.audit.copies import same_sound
from evalstore.analytics.audit.segments import Segments
from evalstore.analytics.queries import query
from evalstore.analytics.settings import Prepared, Settings
from evalstore.etl.vectors.stored import Stored
from evalstore.schema import names
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.rows import Row, fetch

KEPT = 200


@dataclass(frozen=True, kw_only=True)
class Audit(Settings):
    """Left empty, either setting takes all that the store has."""

    kind: ClassVar[str] = "audit"

    corpus: tuple[str, ...] = ()
    models: tuple[str, ...] = ()

    def prepare(self, con: Connection) -> Prepared:
        corpora, models = names.corpora(con, self.corpus), self.models or names.known(con, "model")
        lineage = Lineage(con)
        sql = "select corpus, name, null::bigint as window_id from segments where corpus in $1"
        listed = con.sql(sql, params=[corpora]).to_arrow_table()
        lineage.add_segments(listed)
        for corpus in corpora:
            lineage.add_corpus(corpus, whole=True)
        same_bytes, count = fetch(con, query("same_bytes"), corpora=corpora), len(listed)
        heard = _heard(con, corpora, models, lineage)
        made = replace(self, corpus=tuple(corpora), models=tuple(each.model for each in heard))
        return Prepared(made, self.kind, lineage, lambda: _audit(heard, same_bytes, count))


class _Heard(NamedTuple):
    model: str
    trained: bool
    windows: pa.Table
    vectors: Stored


def _heard(
    con: Connection, corpora: list[str], models: Sequence[str], lineage: Lineage
) -> list[_Heard]:
    """Models with no vectors here are left out. Those with the same windows share their table."""
    kinds = dict(con.execute("select model, kind from models").fetchall())
    found: list[_Heard] = []
    ids = np.empty(0, np.int64)
    for model in models:
        chosen = {"model": model, "corpora": corpora}
        windows = con.sql(query("segment_windows"), params=chosen).to_arrow_table()
        if not len(windows):
            continue
        windows = next((each.windows for each in found if each.windows.equals(windows)), windows)
        ids = np.union1d(ids, windows["window_id"])
        for corpus in corpora:
            lineage.add_vectors(model, corpus, whole=True)
        vectors = Stored(con, lineage, model, windows["window_id"])
        found.append(_Heard(model, kinds[model] == "trained", windows, vectors))
    lineage.add_windows(ids)
    lineage.add_models(each.model for each in found)
    return found


def _audit(heard: list[_Heard], same_bytes: list[Row], listed: int) -> dict[str, pa.Table]:
    """The audit's rows for each of the store's tables."""
    found: dict[str, list[Row]] = defaultdict(list, duplicate_segments=same_bytes)
    for model, trained, windows, vectors in heard:
        segments = Segments(windows, *vectors.read())
        gap = label_gap(segments.sums, np.bincount(segments.speaker_no))
        own = {
            "label_audit": [gap | {"listed_segments": listed}],
            "suspect_segments": _suspects(segments),
            "similar_speakers": _similar(segments, gap),
        }
        for table, rows in own.items():
            found[table] += [row | {"model": model} for row in rows]
        if trained:
            found["duplicate_segments"] += [
                r for r in same_sound(segments) if r not in found["duplicate_segments"]
            ]
        del segments  # Before the next model's are read.
    return {table: pa.Table.from_pylist(rows) for table, rows in found.items() if rows}


def label_gap(sums: Doubles, counts: Numbers) -> Row:
    """Mean cosines over all unordered pairs, from each speaker's sum of unit vectors.

    The squared length of a sum is the count plus twice the sum of the pairs' cosines.
    """
    segments, total = int(counts.sum()), sums.sum(axis=0)
    same_pairs = int((counts * (counts - 1) // 2).sum())
    different_pairs = segments * (segments - 1) // 2 - same_pairs
    within = float(cosines(sums, sums).sum())
    same = (within - segments) / 2 / same_pairs if same_pairs else None
    different = float(total @ total - within) / 2 / different_pairs if different_pairs else None
    return {
        "segments": segments,
        "same_pairs": same_pairs,
        "different_pairs": different_pairs,
        "same_cosine": same,
        "different_cosine": different,
        "gap": None if same is None or different is None else same - different,
        "paired_speakers": int((counts > 1).sum()),
    }


def _suspects(segments: Segments) -> list[Row]:
    """Ranked by how much closer a segment is to another speaker than to its own speaker's rest."""
    if len(segments.sums) < 2:
        return []
    centroids = normalised(segments.sums)
    parts = [
        (
            cosines(vectors, normalised(segments.sums[speakers] - vectors)),
            *closest_other(vectors, centroids, speakers),
        )
        for speakers, vectors in segments.blocks()
    ]
    own, closest, score = map(np.concatenate, zip(*parts, strict=True))
    judged = np.flatnonzero(np.bincount(segments.speaker_no)[segments.speaker_no] > 1)
    worst = judged[np.argsort((own - score)[judged], kind="stable")[:KEPT]]
    return [
        {key: row[key] for key in ("corpus", "segment", "speaker", "path", "start_s")}
        | {
            "rank": rank,
            "end_s": None if row["seconds"] is None else (row["start_s"] or 0) + row["seconds"],
            "own_score": own[i],
            "closest": segments.speaker(closest[i])["speaker"],
            "closest_score": score[i],
            "closest_corpus": segments.speaker(closest[i])["corpus"],
        }
        for rank, (i, row) in enumerate(((i, segments.segment(i)) for i in worst), 1)
    ]


def _similar(segments: Segments, gap: Row) -> list[Row]:
    """Each speaker with their nearest neighbour, by how close that is beside their own segments."""
    if len(segments.sums) < 2:
        return []
    counts = np.bincount(segments.speaker_no)
    centroids, means = normalised(segments.sums), segments.sums / counts[:, None]
    closest, _ = closest_other(centroids, centroids, np.arange(len(counts)))
    a, b = np.unique(np.sort([np.arange(len(counts)), closest], axis=0), axis=1)
    cross = cosines(means[a], means[b])
    likeness = np.full(len(a), np.nan)
    if (gap["gap"] or 0) > 0:
        # The overall mean counts as one more pair, so a speaker of one segment has a figure too.
        own_sums = (cosines(segments.sums, segments.sums) - counts) / 2
        own = (own_sums + gap["same_cosine"]) / (counts * (counts - 1) / 2 + 1)
        span = np.maximum((own[a] + own[b]) / 2 - gap["different_cosine"], gap["gap"] / 2)
        likeness = (cross - gap["different_cosine"]) / span
    return [
        {
            "rank": rank,
            "corpus": segments.speaker(a[i])["corpus"],
            "speaker": segments.speaker(a[i])["speaker"],
            "other_corpus": segments.speaker(b[i])["corpus"],
            "other_speaker": segments.speaker(b[i])["speaker"],
            "cosine": cross[i],
            "likeness": None if np.isnan(likeness[i]) else likeness[i],
        }
        for rank, i in enumerate(np.lexsort((-cross, -likeness))[:KEPT], 1)
    ]
