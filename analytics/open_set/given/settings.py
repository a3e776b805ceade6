"""The settings of a run on given lists, and moving the files that they name into the store."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalstore.errors import EvalstoreError
from evalstore.etl.lengths import WHOLE
from evalstore.etl.names import default_name
from evalstore.options import flag
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.database import Database
from evalstore.schema.names import require
from evalstore.schema.rows import column

if TYPE_CHECKING:
    from evalstore.analytics.open_set.protocols import Protocol

# Any of these settings asks for such a run.
LISTS = ("gallery", "probe_list", "trials", "systems", "encoding")
RULES = ("strict", "combined", "fixed")
_ALSO = (
    *("name", "standing", "corpus", "models", "baseline", "far", "other_fars", "rules"),
    *("fixed_threshold", "raw_centroids", "resamples", "seed"),
)
# VoxBlink2 and MCE 2018 both average the vectors as they are.
_DEFAULTS = {"name": "", "standing": "directional", "rules": RULES[:2], "raw_centroids": True}
# What VoxBlink2 and bob call every probe list.
_USUAL_NAMES = ("probe", "for_probes")


def completed(settings: dict[str, Any]) -> dict[str, Any]:
    """With this protocol's defaults, after refusing what has no meaning for it."""
    for key, value in settings.items():
        if key not in (*LISTS, *_ALSO) and (key, value) != ("seconds", (WHOLE,)):
            raise EvalstoreError(
                f"{flag(key)} does not apply to given lists, which are scored as they are: whole "
                "utterances, by the cosine. Leave it out."
            )
    chosen: dict[str, Any] = _DEFAULTS | settings | {"held_out": False, "splits": 1}
    if "strict" not in chosen["rules"] or not set(chosen["rules"]) <= set(RULES):
        raise EvalstoreError(
            "The rules of given lists are strict and, if you like, combined, fixed."
        )
    if chosen["standing"] == "primary":
        raise EvalstoreError("Given lists hold no speakers out, so their standing is not primary.")
    if "trials" in chosen:
        if "gallery" in chosen or "probe_list" in chosen:
            raise EvalstoreError(
                "--trials names stored lists. Leave out --gallery and --probe-list."
            )
    elif "gallery" not in chosen:
        raise EvalstoreError(
            "Give --gallery FILE and --probe-list FILE, or name stored lists with --trials. For "
            "imported results, the gallery may be just the enrolled speakers' names."
        )
    elif "probe_list" not in chosen:
        beside = Path(chosen["gallery"]).parent / _USUAL_NAMES[0]
        if not beside.is_file():
            raise EvalstoreError(
                "--gallery needs --probe-list FILE, with `utterance speaker` lines."
            )
        chosen["probe_list"] = str(beside)
    return chosen


def store_files(db: Database, asked: Protocol) -> Protocol:
    """The same settings, with stored lists and results in the place of their files."""
    from evalstore.etl.erasure.lists import admitted_search
    from evalstore.etl.identification import storing
    from evalstore.etl.identification.lists import read_lists
    from evalstore.etl.identification.results import read_results

    corpora = asked.corpus or ()
    with db.write(create=asked.trials is None and bool(asked.systems)) as con:
        require(con, "model", asked.models or ())
        if name := asked.trials:
            lists = storing.load_list(con, name)
        else:
            gallery, probes = Path(asked.gallery or ""), Path(asked.probe_list or "")
            lists = read_lists(gallery, probes, asked.encoding, lambda: _utterances(con, corpora))
            lists = admitted_search(con, lists, probes)
            name = storing.store_list(con, lists, asked.name or _stem(probes), probes)
        stored, systems = storing.result_sets(con, name), []
        for each in asked.systems or ():
            if each in stored and not Path(each).is_file():
                systems.append(each)
            else:
                scores = read_results(con, Path(each), lists, asked.encoding)
                systems.append(storing.store_results(con, name, scores, Path(each)))
        if stored or systems:
            storing.add_windows(con, name, lists, corpora)
        else:
            storing.locate(con, lists, corpora, probes_suffice=False)
    if not asked.trials:
        log.info("The lists are stored. From now on, --trials %s names them.", name)
    asked = replace(asked, gallery=None, probe_list=None, encoding=None)
    return replace(asked, trials=name, systems=tuple(dict.fromkeys(systems)) or None)


def _utterances(con: Connection, corpora: tuple[str, ...]) -> list[list[str]]:
    sql = (
        "select list(name) from segments where list_contains($corpora::varchar[], corpus) "
        "group by corpus order by corpus"
    )
    return column(con, sql, corpora=list(corpora) or require(con, "corpus", ()))


def _stem(probes: Path) -> str:
    name = default_name(probes)
    return default_name(probes.absolute().parent) if name in _USUAL_NAMES else name
