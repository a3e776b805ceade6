"""Trial lists and 1:N lists without erased people, whether they come in or are stored."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evalstore.etl.erasure.incoming import scrubbed_labels
from evalstore.etl.erasure.marks import Erased, nothing_left, tell_left_out
from evalstore.etl.identification import storing
from evalstore.etl.identification.lists import SearchList
from evalstore.etl.labels import Labels
from evalstore.etl.trials.dialects import NONTARGET, TARGET
from evalstore.etl.trials.lists import store_scores, store_trials, stored_list
from evalstore.etl.trials.pairs import Coded
from evalstore.etl.trials.reading import Side, TrialList
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.relations import tables_with
from evalstore.schema.rows import column, fetch

_NO_LIST = "Trial list %s goes too, with its scores: what is left has no targets or no non-targets."
_NO_RESULTS = (
    "The results %s of the list %s go too: for some probes they name no other candidate. Have the "
    "system search the smaller gallery."
)


def their_sides(
    con: Connection,
    erased: Erased,
    sides: Sequence[Side],
    speakers: Sequence[str | None],
    corpus: str | None = None,
) -> NDArray[np.bool_]:
    """An enrolment is theirs if it goes by their name, or has any of their speech."""
    both = list(zip(sides, speakers, strict=True))
    ids = {key: speaker for (_, own), speaker in both for key in own}
    theirs = erased.utterances(con, ids, corpus)
    return np.array(
        [
            not theirs.isdisjoint(own) or (own != (side,) and erased.name(side, corpus))
            for side, own in sides
        ]
    )


def stored_sides(
    con: Connection, erased: Erased, name: str
) -> tuple[list[Side], NDArray[np.bool_]]:
    """A stored list's sides, and which of them are theirs."""
    sql = "select side, utterances, speaker from trial_sides where trial_list = ? order by side_no"
    rows = con.execute(sql, [name]).fetchall()
    [corpus] = column(con, "select drawn_from from trial_lists where trial_list = $n", n=name)
    sides = [(side, tuple(own)) for side, own, _ in rows]
    return sides, their_sides(con, erased, sides, [row[2] for row in rows], corpus)


def admitted_trials(con: Connection, erased: Erased, trials: TrialList, source: Path) -> TrialList:
    theirs = their_sides(con, erased, trials.sides, [each.speaker for each in trials.labels])
    keep = ~(theirs[trials.enroll] | theirs[trials.test])
    if (left := _only(erased, trials, keep)) is None:
        raise nothing_left(source)
    tell_left_out(int((~keep).sum()), "trial")
    return left


def admitted_search(con: Connection, lists: SearchList, source: Path) -> SearchList:
    if not (erased := Erased(con)):
        return lists
    sides = [(speaker, tuple(own)) for speaker, own in lists.gallery.items()]
    sides += [(probe, (probe,)) for probe in lists.probes]
    theirs = their_sides(con, erased, sides, [*lists.gallery, *lists.probes.values()])
    gallery, probes = np.split(theirs, [len(lists.gallery)])
    gone = (
        np.array(list(own), object)[mask]
        for own, mask in ((lists.gallery, gallery), (lists.probes, probes))
    )
    if (left := _search_without(lists, *map(set, gone))) is None:
        raise nothing_left(source)
    tell_left_out(int(theirs.sum()), "side")
    return left


def shrink(con: Connection, erased: Erased, name: str, theirs: NDArray[np.bool_]) -> None:
    """Store a list and its scores again, as an ingest without those sides would."""
    [row] = fetch(con, "from trial_lists where trial_list = $n", n=name)
    sets = fetch(con, "from score_sets where trial_list = $n order by score_set", n=name)
    sources = {each["score_set"]: each["source"] for each in sets}
    if column(con, "from search_sides where trial_list = $n limit 1", n=name):
        _shrink_search(con, name, row["source"], sources, theirs)
        return
    trials = _labelled_list(con, name)
    keep = ~(theirs[trials.enroll] | theirs[trials.test])
    left = _only(erased, trials, keep)
    _delete(con, name, but="imported_scores" if left else "")
    if left is None:
        log.warning(_NO_LIST, name)
        return
    store_trials(con, name, left, row["source"], row["drawn_from"])
    for system, source in sources.items():
        own = "imported_scores where trial_list = ? and score_set = ?"
        found = con.execute(f"select score from {own} order by trial_no", [name, system])
        scores = np.asarray(found.fetchnumpy()["score"])[keep]
        con.execute(f"delete from {own}", [name, system])
        store_scores(con, name, system, scores, source)


def _delete(con: Connection, name: str, but: str = "") -> None:
    for table in set(tables_with("trial_list")) - {but, *tables_with("run")}:
        con.execute(f"delete from {table} where trial_list = ?", [name])


def _labelled_list(con: Connection, name: str) -> TrialList:
    trials, key = stored_list(con, name), {"n": name}
    sides = fetch(con, "from trial_sides where trial_list = $n order by side_no", **key)
    trials.labels = [Labels(row["speaker"] or "", attributes=row["attributes"]) for row in sides]
    sql = "select attributes from trial_groups where trial_list = $n order by group_no"
    if groups := column(con, sql, **key):
        sql = "select group_no from trial_pairs where trial_list = $n order by trial_no"
        group = np.asarray(con.execute(sql, key).fetchnumpy()["group_no"])
        for field in sorted({field for own in groups for field in own}):
            trials.columns[field] = Coded.of((own.get(field, "") for own in groups), group)
    return trials


def _only(erased: Erased, trials: TrialList, keep: NDArray[np.bool_]) -> TrialList | None:
    """Those trials, with no side or value that they do not use. None if they give no figure."""
    trials = trials.in_order(np.flatnonzero(keep))
    if not (trials.classes == TARGET).any() or not (trials.classes == NONTARGET).any():
        return None
    used = np.zeros(len(trials.sides), bool)
    used[trials.enroll] = used[trials.test] = True
    place, kept = np.cumsum(used, dtype=np.int32) - 1, np.flatnonzero(used).tolist()
    labels = [trials.labels[at] for at in kept]
    erased.protect({each.speaker for each in labels})
    columns = {}
    for field, own in trials.columns.items():
        present, codes = np.unique(own.codes, return_inverse=True)
        cells = (scrubbed_labels(erased, [(field, own.values[at])])[field] for at in present)
        if (coded := Coded.of(cells, codes)).values != [""]:
            columns[field] = coded
    return replace(
        trials,
        sides=[trials.sides[at] for at in kept],
        labels=[
            replace(e, attributes=scrubbed_labels(erased, e.attributes.items())) for e in labels
        ],
        enroll=place[trials.enroll],
        test=place[trials.test],
        columns=columns,
    )


def _search_without(lists: SearchList, speakers: set[str], probes: set[str]) -> SearchList | None:
    """None where no known probe or no stranger's is left."""
    left = SearchList(
        {speaker: own for speaker, own in lists.gallery.items() if speaker not in speakers},
        {k: own for k, own in lists.probes.items() if k not in probes and own not in speakers},
    )
    return left if len({own in left.gallery for own in left.probes.values()}) == 2 else None


def _shrink_search(
    con: Connection, name: str, source: str, sets: dict[str, str], theirs: NDArray[np.bool_]
) -> None:
    sides = fetch(con, f"from {storing.SIDES} order by side_no", list=name)
    gone = [side for side, own in zip(sides, theirs, strict=True) if own]
    left = _search_without(
        storing.load_list(con, name),
        *({side["name"] for side in gone if side["role"] == role} for role in ("enroll", "probe")),
    )
    results: dict[str, dict[tuple[str, str], float]] = {system: {} for system in sets}
    sql = "select score_set, test_no, enroll_no, score from imported_matches where trial_list = ?"
    for system, probe, match, score in con.execute(sql, [name]).fetchall():
        results[system][sides[probe]["name"], sides[match]["name"]] = score
    _delete(con, name)
    if left is None:
        log.warning(_NO_LIST, name)
        return
    storing.add_list(con, name, left, source)
    for system, scores in results.items():
        kept = {(p, m): s for (p, m), s in scores.items() if p in left.probes and m in left.gallery}
        if {probe for probe, _ in kept} == left.probes.keys():
            storing.add_results(con, name, system, dict(sorted(kept.items())), sets[system])
        else:
            log.warning(_NO_RESULTS, system, name)
