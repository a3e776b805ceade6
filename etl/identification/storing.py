"""1:N lists and results in the store. They are a trial list with no pairs, and its score sets."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from evalstore.errors import EvalstoreError, not_found
from evalstore.etl import whole
from evalstore.etl.erasure.marks import Erased
from evalstore.etl.identification.lists import SearchList
from evalstore.etl.names import default_name, numbered
from evalstore.etl.vectors.corpus import add_corpus
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.names import known
from evalstore.schema.rows import column, insert, registered, with_constants

# A gallery's side goes by its speaker, and a probe's by its utterance.
SIDES = """(
    select side_no, role, speaker, utterances, if(role = 'enroll', speaker, utterances[1]) as name
    from trial_sides join search_sides using (trial_list, side_no)
    where trial_list = $list
)"""


def store_list(con: Connection, lists: SearchList, stem: str, source: Path) -> str:
    """Returns its name. A list that is already stored keeps the one that it has."""
    digest = _digest(_sides(lists))
    if same := column(con, "select trial_list from trial_lists where trials_sha256 = $d", d=digest):
        return str(min(same))
    erased = Erased(con)
    name = _free(erased.scrubbed(stem), known(con, "trials"))
    add_list(con, name, lists, erased.source(source.absolute()))
    return name


def _sides(lists: SearchList) -> list[tuple[str, str, str | None, list[str]]]:
    return [
        *(("enroll", speaker, speaker, own) for speaker, own in lists.gallery.items()),
        *(("probe", probe, speaker, [probe]) for probe, speaker in lists.probes.items()),
    ]


def add_list(con: Connection, name: str, lists: SearchList, source: str) -> None:
    sides = _sides(lists)
    con.execute(
        "insert into trial_lists (trial_list, source, trials_sha256, labels_sha256) "
        "values ($1, $2, $3, $3)",
        [name, source, _digest(sides)],
    )
    roles, ids, speakers, utterances = zip(*sides, strict=True)
    numbered_sides = {"trial_list": pa.repeat(name, len(sides)), "side_no": range(len(sides))}
    labels = {
        "side": ids,
        "speaker": speakers,
        "utterances": utterances,
        "attributes": pa.array([[]] * len(sides), pa.map_(pa.string(), pa.string())),
    }
    insert(con, "trial_sides", pa.table(numbered_sides | labels))
    insert(con, "search_sides", pa.table(numbered_sides | {"role": roles}))


def load_list(con: Connection, name: str) -> SearchList:
    sql = f"select role, name, speaker, utterances from {SIDES} order by name"
    rows = con.execute(sql, {"list": name}).fetchall()
    if not rows:
        lists = column(con, "select distinct trial_list from search_sides order by all")
        raise not_found("1:N list", name, lists)
    return SearchList(
        {speaker: own for role, speaker, _, own in rows if role == "enroll"},
        {probe: speaker for role, probe, speaker, _ in rows if role == "probe"},
    )


def result_sets(con: Connection, name: str) -> list[str]:
    return column(
        con, "select score_set from score_sets where trial_list = $n order by all", n=name
    )


def store_results(
    con: Connection, name: str, scores: Mapping[tuple[str, str], float], source: Path
) -> str:
    """Returns the system's name: the file's, numbered where other results or a model have it."""
    erased = Erased(con)
    digest, stem = _digest(scores.items()), erased.scrubbed(default_name(source))
    sql = "select score_set, scores_sha256 from score_sets where trial_list = ?"
    stored = dict(con.execute(sql, [name]).fetchall())
    system = _free(stem, [*known(con, "model"), *(s for s in stored if stored[s] != digest)])
    if system != stem:
        log.info("The results in %s go by the name %s, as %s is taken.", source, system, stem)
    if system not in stored:
        add_results(con, name, system, scores, erased.source(source.absolute()))
    return system


def add_results(
    con: Connection, name: str, system: str, scores: Mapping[tuple[str, str], float], source: str
) -> None:
    con.execute(
        "insert into score_sets (trial_list, score_set, source, scores_sha256) values (?, ?, ?, ?)",
        [name, system, source, _digest(scores.items())],
    )
    probes, matches = zip(*scores, strict=True)
    given = pa.table({"probe": probes, "match": matches, "score": list(scores.values())})
    with registered(con, "given", given):
        con.execute(
            "insert into imported_matches select $list, $system, p.side_no, m.side_no, score "
            f"from given join {SIDES} as p on p.role = 'probe' and p.name = probe "
            f"join {SIDES} as m on m.role = 'enroll' and m.name = match order by all",
            {"list": name, "system": system},
        )


def locate(
    con: Connection, lists: SearchList, corpora: Sequence[str], *, probes_suffice: bool
) -> pa.Table:
    """Each ``utterance`` with its segment's ``corpus`` and ``name``: probes, then enrolments."""
    ids = [*lists.probes, *lists.enrolments]
    try:
        found = whole.find_segments(con, ids, corpora)
    except EvalstoreError:
        if not probes_suffice:
            raise
        ids = list(lists.probes)
        found = whole.find_segments(con, ids, corpora)
    return found.append_column("utterance", pa.array(ids))


def add_windows(con: Connection, name: str, lists: SearchList, corpora: Sequence[str]) -> None:
    """Results need no vectors, but a run's probes are windows.

    Ids that the store has never seen become a corpus with no audio, as those of vectors do.
    """
    ids = [*lists.probes, *lists.enrolments]
    if not corpora and not len(whole.matching_segments(con, ids, [])):
        corpus = _free(name, known(con, "corpus"))
        add_corpus(con, corpus, f"the ids of the list {name}", None, None)
        segments = pa.table({"name": ids, "speaker": ids})
        insert(con, "segments", with_constants(segments, corpus=corpus))
    whole.add_windows(con, locate(con, lists, corpora, probes_suffice=True))


def _free(stem: str, taken: Sequence[str]) -> str:
    return next(name for name in numbered(stem) if name not in taken)


def _digest(rows: Iterable[object]) -> str:
    return hashlib.sha256("\n".join(map(ascii, rows)).encode()).hexdigest()
