"""Another system's 1:N results: for each probe its best match and score, or several candidates."""

from pathlib import Path

import pyarrow as pa

from evalstore.errors import EvalstoreError, counted
from evalstore.etl import keys
from evalstore.etl.erasure.marks import Erased, tell_left_out
from evalstore.etl.faults import BadRow, BadRowsError, noting, some
from evalstore.etl.identification.lists import SearchList
from evalstore.etl.identification.rows import Rows, read_rows
from evalstore.etl.numbers import Numbers
from evalstore.progress import log
from evalstore.schema.connections import Connection

# MCE 2018 has the second.
_LAYOUTS = (("probe", "match", "score"), ("probe", "score", "match"))


def read_results(
    con: Connection, path: Path, lists: SearchList, encoding: str | None
) -> dict[tuple[str, str], float]:
    """The score of each probe and candidate, with the probes spelled as in the list."""
    rows = read_rows(path, encoding, "utterance", "score")
    fields = rows.fields({3: _layout(rows, lists)})
    ids, matches = (
        fields.get(usual) or fields.get(other)
        for usual, other in (("probe", "utterance"), ("match", "speaker"))
    )
    if not ids or not matches:
        raise EvalstoreError(f"{path} has no column for the best match. Give it the header match.")
    erased = Erased(con)
    gone = {match for match in set(matches) - lists.gallery.keys() if erased.name(match)}
    tell_left_out(sum(match in gone for match in matches), "candidate")
    rows.refuse(
        {
            r: f"{m!r} is not in the gallery"
            for r, m in enumerate(matches)
            if m not in lists.gallery and m not in gone
        },
        "Give each probe's closest speaker as the gallery names them, even one that is rejected.",
    )
    answered = {key for key, match in zip(ids, matches, strict=True) if match not in gone}
    probe_of = _probes(con, path, sorted(answered), list(lists.probes), bool(gone))
    numbers, repeated = Numbers(fields["score"], rows.delimiter), {}
    scores: dict[tuple[str, str], float] = {}
    bad: list[BadRow] = []
    for row, (key, match, cell) in enumerate(zip(ids, matches, fields["score"], strict=True)):
        with noting(bad, rows.place(row)):
            score = numbers.number(cell, "score")
            if match in gone or key not in probe_of:
                continue
            if scores.setdefault((probe_of[key], match), score) != score:
                repeated[row] = f"{key} has another score for {match} above"
    if bad:
        raise BadRowsError(bad)
    rows.refuse(repeated, "Keep one line for each probe and candidate.")
    return dict(sorted(scores.items()))


def _layout(rows: Rows, lists: SearchList) -> tuple[str, ...]:
    """With no header, the match is the column that holds the gallery's speakers."""
    if rows.header or rows.width != 3:
        return _LAYOUTS[0]
    second, third = (
        sum(keys.clean(cells[at]) in lists.gallery for cells in rows.cells if len(cells) == 3)
        for at in (1, 2)
    )
    if second == third > 0:
        raise EvalstoreError(
            f"{rows.path} has two columns that could be the match. Add a header that names the "
            "columns probe, match and score."
        )
    return _LAYOUTS[third > second]


def _probes(
    con: Connection, path: Path, ids: list[str], probes: list[str], names_erased: bool
) -> dict[str, str]:
    """The probe that each id means. Every probe needs a result."""
    listed = pa.table({"corpus": [""] * len(probes), "name": probes, "path": probes})
    found = keys.match(con, ids, listed).to_pydict()
    probe_of = {ids[at]: name for at, name in zip(found["place"], found["name"], strict=True)}
    if lacking := sorted(set(probes) - set(probe_of.values())):
        remedy = "Give it a line `probe match score` for each"
        if names_erased:
            remedy = "Erased speakers do not count: have the system search the gallery without them"
        raise EvalstoreError(
            f"{path} has no result for {some(lacking, 'probe')}. {remedy}, or leave those probes "
            "out of the list."
        )
    if others := len(ids) - len(probe_of):
        log.warning(
            "Left out of %s, as the probe list lacks them: %s.", path, counted(others, "id")
        )
    return probe_of
