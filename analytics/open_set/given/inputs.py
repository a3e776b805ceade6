"""Reading everything that a run on given lists needs, so that the store is free meanwhile."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstore.analytics.open_set.inputs import model_vectors
from evalstore.analytics.open_set.protocols import Protocol
from evalstore.analytics.queries import query
from evalstore.errors import EvalstoreError, counted
from evalstore.etl import whole
from evalstore.etl.identification import storing
from evalstore.etl.identification.lists import SearchList
from evalstore.etl.lengths import WHOLE
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.names import require
from evalstore.schema.rows import column, fetch, registered


@dataclass(frozen=True)
class Given:
    """Enrolled speakers have the first numbers. The probes are the first rows of ``windows``."""

    protocol: Protocol
    notes: list[str]
    speakers: pa.Table
    windows: pa.Table
    strangers_named: bool
    systems: pa.Table  # Their rows of run_inputs.
    vectors: dict[str, NDArray[np.float32]]  # A row for each window, of zeros for a failure.
    results: dict[str, pa.Table]  # A probe's row, a candidate's speaker_no, and their score.
    untrained: list[str]

    @property
    def gallery_size(self) -> int:
        return int(self.speakers["enrolled"].to_numpy().sum())

    @property
    def probes(self) -> pa.Table:
        return self.windows.filter(self.windows["role"].to_numpy() == "probe")


def gather(con: Connection, asked: Protocol, lineage: Lineage) -> Given:
    protocol, lists, listed, notes = resolve(con, asked)
    name, models, results = protocol.trials, protocol.models or (), protocol.systems or ()
    with registered(con, "listed", listed):
        [facts] = fetch(con, query("given_facts"))
        named = {"from_corpus": facts["corpus_names_strangers"]}
        windows = con.sql(query("given_windows"), params=named).to_arrow_table()
    notes += _doubts(facts)
    with registered(con, "used", windows):
        gallery = {"gallery": list(lists.gallery), "corpus": min(protocol.corpus or ())}
        speakers = con.sql(query("given_speakers"), params=gallery).to_arrow_table()
        with registered(con, "people", speakers):
            windows = con.sql(
                "select used.* exclude (enrolled), speaker_no from used "
                "join people using (speaker, enrolled) order by role desc, speaker_no, position"
            ).to_arrow_table()
    rows = windows.append_column("probe_no", pa.array(np.arange(len(windows))))
    with registered(con, "used", rows), registered(con, "people", speakers):
        sql = query("given_results").replace("{sides}", storing.SIDES)
        imported = {
            each: con.sql(sql, params={"list": name, "system": each}).to_arrow_table()
            for each in results
        }

    lineage.add_models(models, protocol.baseline)
    for position, each in enumerate(results, len(models) + 1):
        role = "baseline" if each == protocol.baseline else "tested"
        lineage.add("scores", role, trial_list=name, score_set=each, position=position)
    lineage.add("trials", trial_list=name)
    lineage.add_segments(listed.select(["corpus", "name", "window_id"]).drop_null())
    for corpus in protocol.corpus or ():
        lineage.add_corpus(corpus, whole=False)
        for model in models:
            lineage.add_vectors(model, corpus, whole=False)
    return Given(
        protocol,
        notes,
        speakers,
        windows.drop_columns("utterance"),
        facts["list_names_strangers"] or facts["corpus_names_strangers"],
        lineage.rows("model", "scores"),
        {model: model_vectors(con, model, windows) for model in models},
        imported,
        column(con, "select model from models where kind = 'untrained'"),
    )


def resolve(con: Connection, asked: Protocol) -> tuple[Protocol, SearchList, pa.Table, list[str]]:
    """The filled-in settings, the lists, their utterances with their windows, and notes."""
    name = asked.trials or ""
    lists, stored = storing.load_list(con, name), storing.result_sets(con, name)
    results = list((() if asked.models else stored) if asked.systems is None else asked.systems)
    for gone in sorted(set(results) - set(stored)):
        raise EvalstoreError(f"The list {name} has no results {gone!r}. Give --results FILE.")
    listed = _listed(con, lists, asked, probes_suffice=bool(results) and not asked.models)
    models, notes = _models(con, asked, lists, listed, has_results=bool(results))
    for both in sorted(set(models) & set(results)):
        raise EvalstoreError(
            f"{both} names both a model and imported results. Remove the results with "
            f"`evalstore drop scores {both}`, and give their file again."
        )
    if listed["window_id"].slice(0, len(lists.probes)).null_count:
        raise EvalstoreError(
            f"The corpus has changed. Run `evalstore evaluate open-set --trials {name}`."
        )
    systems = [*models, *results]
    if (baseline := asked.baseline or systems[0]) not in systems:
        raise EvalstoreError(f"The baseline {baseline!r} is not in the run: {', '.join(systems)}.")
    filled = replace(
        asked,
        name=asked.name or name,
        corpus=tuple(sorted(listed["corpus"].unique().to_pylist())),
        models=tuple(models),
        systems=tuple(results),
        seconds=(WHOLE,),
        baseline=baseline,
    )
    return filled, lists, listed, notes


def _listed(
    con: Connection, lists: SearchList, asked: Protocol, *, probes_suffice: bool
) -> pa.Table:
    """A row per utterance. ``window_id`` is null where its segment was never taken whole."""
    found = storing.locate(con, lists, asked.corpus or (), probes_suffice=probes_suffice)
    speakers = [*lists.probes.values(), *(s for s, own in lists.gallery.items() for _ in own)]
    speakers = speakers[: len(found)]
    for key, values in {
        "row_no": np.arange(len(found)),
        "role": np.where(np.arange(len(found)) < len(lists.probes), "probe", "enroll"),
        "label": speakers,
        "enrolled": [speaker in lists.gallery for speaker in speakers],
    }.items():
        found = found.append_column(key, pa.array(values))
    with registered(con, "found", found):
        return con.sql(
            "select found.*, window_id, session, recording, nullif(speaker, name) as corpus_label "
            f"from found join segments using (corpus, name) left join {whole.WHOLE_WINDOWS} "
            "using (corpus, name) order by row_no"
        ).to_arrow_table()


def _models(
    con: Connection, asked: Protocol, lists: SearchList, listed: pa.Table, *, has_results: bool
) -> tuple[list[str], list[str]]:
    """Those that are named, or else all that have tried every utterance. Notes name the others."""
    name, known = asked.trials, require(con, "model", asked.models or ())
    wanted = [model for model in known if asked.models is None or model in asked.models]
    with registered(con, "listed", listed):
        sql = "select model, count(*) from listed join embedding_attempts using (window_id)"
        done = dict(con.execute(f"{sql} group by model").fetchall())
    total, gaps = len(lists.probes) + len(lists.enrolments), {}
    for model in wanted:
        if not all(lists.gallery.values()):
            gaps[model] = (
                f"{model} cannot be enrolled, as the gallery has speakers with no utterance. "
                "Write `utterance speaker` on its lines, or for MCE 2018 import trn_blacklist.csv "
                "as a corpus of its own and give the lists again."
            )
        elif lacking := total - done.get(model, 0):
            gaps[model] = (
                f"{model} lacks {lacking:,} of the {total:,} whole utterances. Import their "
                f"vectors, or run `evalstore embed {model} --trials {name}`."
            )
    models = [model for model in wanted if model not in gaps]
    if (gaps and asked.models) or not (models or has_results):
        advice = f"No model has their vectors. Run `evalstore embed MODEL --trials {name}`."
        raise EvalstoreError(
            f"{' '.join(gaps.values()) or advice} "
            f"Then run `evalstore evaluate open-set --trials {name}`."
        )
    return models, [f"Left out: {gap}" for gap in gaps.values()]


def _doubts(facts: dict[str, int]) -> list[str]:
    sentences = {
        "copies": "Counted once, for holding the same audio as another probe: {}.",
        "enrolled_copies": "These hold the same audio as an enrolment, which flatters: {}.",
        "contradicted": "The corpus has another speaker than the list for {}. The list's is used.",
    }
    return [
        text.format(counted(facts[key], "probe")) for key, text in sentences.items() if facts[key]
    ]
