"""Recording a condition, and giving each planned window a degraded twin. Callers hold the lock."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from hashlib import sha256
from importlib.metadata import version

import pyarrow as pa

from evalstore.etl.conditions import sources
from evalstore.etl.conditions.recipes import Recipe
from evalstore.etl.conditions.sources import Source
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch, insert

# What 0.1.0 recorded with the releases of PyAV that made its MP3 twins 529 samples late.
_LATE_MP3 = re.compile(r"av (19\.[1-9]|[2-9]\d)\S+, soundfile \S+, soxr \S+")


def is_late(condition: Row) -> bool:
    """Whether a row of ``conditions`` is one whose twins are shifted in time."""
    return condition["kind"] == "mp3" and bool(_LATE_MP3.fullmatch(condition["versions"]))


def heard_speakers(con: Connection, condition: str, speakers: str) -> list[str]:
    """Those of a relation's speakers whose own speech the condition mixes in."""
    return column(
        con,
        f"""
        with own as (from segments semi join {speakers} using (corpus, speaker)),
        mixed_in as (from condition_sources where condition = $condition)
        select speaker from own semi join mixed_in using (recording)
        union
        select speaker from own
        semi join mixed_in on corpus = source_corpus and speaker = source_speaker
        order by all
        """,
        condition=condition,
    )


def define(con: Connection, recipe: Recipe, of_folder: list[Source]) -> list[Source]:
    """Add a condition, or make sure that it is the store's of that name. Gives its sources."""
    chosen = sources.admitted(con, recipe, of_folder)
    if recipe.needs_speakers and not chosen:
        chosen = _chosen_before(con, recipe.name) or sources.outsiders(con, recipe)
    settings = json.dumps(recipe.settings, sort_keys=True)
    identity = [recipe.kind, settings, [(s.recording, s.start_s, s.seconds) for s in chosen]]
    row = {
        "condition": recipe.name,
        "kind": recipe.kind,
        "settings": settings,
        "seed": recipe.settings["seed"],
        "on_enrolment": recipe.settings["enroll"] == "yes",
        "fingerprint": sha256(json.dumps(identity).encode()).hexdigest(),
        "versions": _versions(recipe),
    }
    known = fetch(con, "from conditions where condition = $name", name=recipe.name)
    if not known:
        [count] = column(con, "select coalesce(max(position), 0) from conditions")
        insert(con, "conditions", pa.Table.from_pylist([row | {"position": count + 1}]))
        if chosen:
            rows = [asdict(source) | {"condition": recipe.name} for source in chosen]
            insert(con, "condition_sources", pa.Table.from_pylist(rows))
    elif known[0]["fingerprint"] != row["fingerprint"]:
        raise recipe.error(
            "the store has one of that name with other settings or recordings, and their vectors "
            "must not mix. Give this one another name with ,name=NAME."
        )
    elif is_late(known[0]):
        raise recipe.error(
            f"the store's was made by evalstore 0.1.0 with {known[0]['versions']}, where MP3 audio "
            "came out 33 ms late, and its vectors must not mix with new ones. Remove it with "
            f"`evalstore drop condition {shlex.quote(recipe.name)}`, then embed again."
        )
    elif known[0]["versions"] != row["versions"] and recipe.kind in ("opus", "mp3"):
        log.warning(
            "Condition %s was made with %s. Today's encoder may give other samples.",
            recipe.name,
            known[0]["versions"],
        )
    if heard := heard_speakers(con, recipe.name, "filled_plans"):
        raise recipe.error(
            f"it would mix in the speech of {heard[0]}, who takes part in runs. Use other people's "
            "recordings with ,from=FOLDER, or have them chosen anew with ,name=NAME."
        )
    return chosen


def plan(
    con: Connection, condition: str, corpora: Sequence[str], lengths: Sequence[float]
) -> list[int]:
    """The ids of the degraded probes, and of the enrolments if the condition takes those too."""
    twins = """
        select distinct
            ('0x' || sha256(concat_ws(':', window_id, fingerprint, condition))[:15])::bigint
                as window_id,
            planned_windows.window_id as clean_id, corpus, condition
        from planned_windows, conditions
        where condition = $condition and corpus in $corpora and seconds in $lengths
            and (role = 'probe' or on_enrolment)
            and planned_windows.window_id in (select window_id from windows where path is not null)
    """
    values = {"condition": condition, "corpora": list(corpora), "lengths": list(lengths)}
    con.execute(
        "insert into degraded_windows by name "
        f"from ({twins}) anti join degraded_windows using (window_id) order by all",
        values,
    )
    return column(con, twins, **values)


def _versions(recipe: Recipe) -> str:
    """For MP3 it ends with a mark, which tells it from the late twins of the same libraries."""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("av", "soundfile", "soxr"))
    return f"{libraries}, timing checked" if recipe.kind == "mp3" else libraries


def _chosen_before(con: Connection, condition: str) -> list[Source]:
    """The same speakers for every later model, wherever their files now lie."""
    rows = fetch(
        con,
        "select s.* exclude (condition) replace (coalesce(now.path, s.path) as path) "
        "from condition_sources as s left join ("
        "select corpus as source_corpus, recording, min(path) as path from segments group by all"
        ") as now using (source_corpus, recording) "
        "where condition = $condition and source_corpus is not null "
        "order by recording, start_s, channel",
        condition=condition,
    )
    return [Source(**row) for row in rows]
