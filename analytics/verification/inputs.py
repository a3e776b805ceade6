"""What a verification run reads. Its vectors are fetched for one model at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.backends import TOP_N
from evalstore.analytics.backends.base import Training
from evalstore.analytics.backends.training import outsiders
from evalstore.analytics.verification import listing as listings
from evalstore.analytics.verification.listing import Listing
from evalstore.analytics.verification.settings import Verification
from evalstore.errors import EvalstoreError, not_found
from evalstore.etl.trials.lists import choose_list
from evalstore.etl.vectors.stored import Stored
from evalstore.etl.whole import ExcludedError
from evalstore.progress import log
from evalstore.schema import names
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage, model_labels
from evalstore.schema.rows import column, registered
from evalstore.schema.series import shortened


@dataclass
class Part:
    """A list with its systems' data. Vectors have a row per utterance, of zeros if it failed."""

    listing: Listing
    imported: dict[str, Doubles] = field(default_factory=dict)
    vectors: dict[str, Stored] = field(default_factory=dict)


@dataclass
class Inputs:
    settings: Verification
    notes: list[str]
    labels: dict[str, str]
    tested: Part
    development: Part | None
    training: dict[str, Callable[[], Training]] = field(default_factory=dict)


def gather(
    con: Connection,
    asked: Verification,
    lineage: Lineage,
    listing: Listing,
    notes: list[str],
    without: Sequence[str] = (),
) -> Inputs:
    score_sets, models = (
        [name for name in found if name not in without]
        for found in systems_for(con, listing, asked.systems, notes)
    )
    fitted = set(asked.backends) - {"cosine"}
    if fitted and not models:
        raise EvalstoreError(
            f"--backends {min(fitted)} works on vectors, and this run has only imported scores. "
            "Import vectors with `evalstore ingest FILE --as embeddings`."
        )
    settings = replace(
        asked, trials=listing.name, systems=(*score_sets, *models), top_n=asked.top_n or TOP_N
    )
    parts = [read_part(con, lineage, listing, score_sets, models)]
    if asked.development is not None:
        other = listings.read(con, choose_list(con, asked.development), (), (), notes)
        parts.append(
            read_part(con, lineage, other, *systems_for(con, other, settings.systems, notes))
        )
    inputs = Inputs(settings, notes, model_labels(con), parts[0], next(iter(parts[1:]), None))
    lineage.add_models(models)
    for role, part in zip(("tested", "calibration"), parts, strict=False):
        record(lineage, role, part)
    for model in models if fitted else ():
        _add_training(con, lineage, inputs, model, [part.listing for part in parts])
    return inputs


def systems_at_hand(con: Connection, name: str, corpora: Sequence[str] = ()) -> list[str]:
    """A trial list's imported scores, and the models that have all of its vectors."""
    listing = listings.read(con, name, corpora, (), [])
    if listing.outdated:
        log.warning("%s", listing.outdated)
        return []
    return at_hand(con, listing)


def at_hand(con: Connection, listing: Listing) -> list[str]:
    scores, missing = _score_sets(con, listing), _missing(con, listing)
    return [*scores, *(model for model in missing if not missing[model])]


def record(lineage: Lineage, role: str, part: Part) -> None:
    listing = part.listing
    lineage.add("trials", role, trial_list=listing.name)
    for name in part.imported:
        lineage.add("scores", role, trial_list=listing.name, score_set=name)
    for corpus in listing.corpora:
        lineage.add_corpus(corpus, role, whole=False)
        for model in part.vectors:
            lineage.add_vectors(model, corpus, role, whole=False)
    if listing.segments is not None:
        window_ids = (
            listing.window_ids if part.vectors else pa.nulls(len(listing.segments), pa.int64())
        )
        lineage.add_segments(listing.segments.append_column("window_id", [window_ids]))


def _score_sets(con: Connection, listing: Listing) -> list[str]:
    sql = "select score_set from score_sets where trial_list = $name order by rowid"
    return column(con, sql, name=listing.name)


def _missing(con: Connection, listing: Listing) -> dict[str, int]:
    """For each model, the list's utterances that have neither a vector nor a failure."""
    if listing.window_ids is None:
        return {}
    ids = np.unique(listing.window_ids[listing.window_ids >= 0])
    total = len(ids) + int((listing.window_ids < 0).sum())
    with registered(con, "wanted", pa.table({"window_id": ids})):
        rows = con.execute(
            "select model, count(distinct window_id) from models left join ("
            "from embedding_attempts semi join wanted using (window_id)"
            ") using (model) group by model, added_at order by added_at, model"
        ).fetchall()
    return {model: total - done for model, done in rows}


def systems_for(
    con: Connection, listing: Listing, wanted: Sequence[str], notes: list[str]
) -> tuple[list[str], list[str]]:
    """The imported scores and the models to evaluate: those named, or all that cover the list."""
    if listing.outdated:
        raise listing.outdated
    score_sets, missing = _score_sets(con, listing), _missing(con, listing)
    known = names.known(con, "model")

    def gap(model: str) -> str:
        if isinstance(listing.unmatched, ExcludedError):
            return str(listing.unmatched)
        if listing.unmatched:
            return f"No corpus of the store holds the list's utterances. {listing.unmatched}"
        return (
            f"{model} lacks {missing[model]:,} of the utterances of {listing.name}. Import them, "
            f"or run `evalstore embed {model} --trials {listing.name}`."
        )

    for name in wanted:
        if name not in (*score_sets, *known):
            raise not_found(
                f"system for {listing.name}", name, [*score_sets, *shortened(known, name)]
            )
        if name not in score_sets and missing.get(name) != 0:
            raise EvalstoreError(gap(name))
    models = [model for model in missing if not missing[model]]
    if wanted:
        return [n for n in score_sets if n in wanted], [n for n in models if n in wanted]
    gaps = list(dict.fromkeys(gap(model) for model in known if model not in models))
    if not score_sets and not models:
        advice = gaps[0] if gaps else f"Or run `evalstore embed MODEL --trials {listing.name}`."
        raise EvalstoreError(
            f"{listing.name} has no scores; add some with `evalstore ingest FILE --as scores`. "
            + advice
        )
    notes += [f"Models are left out. {text}" for text in gaps]
    return score_sets, models


def imported_scores(con: Connection, listing: Listing, name: str) -> Doubles:
    sql = (
        "select score from imported_scores where trial_list = ? and score_set = ? order by trial_no"
    )
    scores: Doubles = con.sql(sql, params=[listing.name, name]).to_arrow_table()[0].to_numpy()
    return scores


def read_part(
    con: Connection, lineage: Lineage, listing: Listing, score_sets: list[str], models: list[str]
) -> Part:
    part = Part(listing, {name: imported_scores(con, listing, name) for name in score_sets})
    if listing.window_ids is not None:
        part.vectors = Stored.of_models(con, lineage, models, listing.window_ids)
    return part


def _add_training(
    con: Connection, lineage: Lineage, inputs: Inputs, model: str, lists: list[Listing]
) -> None:
    if any(each.speaker is None for each in lists):
        raise EvalstoreError(
            "The trials' speakers are unknown, so they cannot be kept out of what a back end is "
            "fitted on. Ingest the list again with --utt2spk."
        )
    inputs.training[model] = outsiders(
        con,
        lineage,
        model,
        inputs.settings.train,
        np.concatenate([each.window_ids for each in lists if each.window_ids is not None]),
        {name for each in lists for name in each.speaker_names},
        inputs.notes,
    )
