"""Trial lists and scores in the column orders that toolkits and challenges read."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import some
from evalstore.progress import log
from evalstore.schema import lineage
from evalstore.schema.connections import Connection, quoted
from evalstore.schema.contents import refuse_results_alone
from evalstore.schema.rows import column, with_constants

FORMATS = {
    "trials": {
        "kaldi": "{enroll} {test} {word}\n",
        "voxceleb": "{target:d} {enroll} {test}\n",
    },
    "scores": {
        "kaldi": "{enroll} {test} {score!r}\n",
        "voxsrc": "{score!r} {enroll} {test}\n",
        "wespeaker": "{enroll} {test} {score!r} {word}\n",
    },
}
_FIELDS = ("enroll", "test", "target", "label", "score")
_WORD = "case target when true then 'target' when false then 'nontarget' else 'spoof' end"


def refuse_departed(con: Connection, trial_list: str) -> None:
    """A list that was drawn from a corpus would pass on the names of what has left it."""
    sql = "select segment from unlisted_sides where trial_list = $name order by all"
    if departed := column(con, sql, name=trial_list):
        raise EvalstoreError(
            f"{trial_list} names {some(departed, 'segment')} that its corpus has lost or excludes. "
            "Draw a new list with `evalstore trials NAME`."
        )


def stored_trials(con: Connection, trial_list: str) -> pa.Table:
    """Where there are spoofs, ``label`` has each class as a word, in the place of ``target``."""
    refuse_results_alone(con, "no trials")
    sql = "select count(*) > count(target) from trial_pairs where trial_list = $name"
    label = f"{_WORD} as label" if column(con, sql, name=trial_list)[0] else "target"
    sql = (
        "select distinct unnest(map_keys(attributes)) from trial_groups where trial_list = $name "
        "order by all"
    )
    names = column(con, sql, name=trial_list)
    own = "".join(f", attributes[?] as {quoted('trial_' * (n in _FIELDS) + n)}" for n in names)
    sql = f"select enroll, test, {label}{own} from trials where trial_list = ? order by trial_no"
    return con.sql(sql, params=[*names, trial_list]).to_arrow_table()


def stored_enrolments(con: Connection, trial_list: str) -> list[list[str]]:
    """Each enrolment id followed by its utterances, if any id stands for others than itself."""
    rows: list[list[str]] = column(
        con,
        "select [side] || utterances from trial_sides where trial_list = $name and side_no in "
        "(select enroll_no from trial_pairs where trial_list = $name) order by side",
        name=trial_list,
    )
    return rows if any(row[1:] != row[:1] for row in rows) else []


def stored_scores(
    con: Connection, system: str, trial_list: str | None, run: str | None
) -> pa.Table:
    """A system's scores: imported ones, or those of the named run or else the newest.

    Those of a run that is out of date need its name, and come with a column that says so.
    """
    sources = con.execute(
        "select * exclude (created_at) from ("
        "select trial_list, null as run, score_set as system, null as created_at from score_sets "
        "union all select trial_list, run, system, created_at "
        "from verification_results join runs using (run)) "
        "where coalesce(trial_list = $list, true) and ($run is null or run = $run) "
        "order by created_at desc nulls first",
        {"list": trial_list, "run": run},
    ).fetchall()
    if not (found := [source for source in sources if source[2] == system]):
        names = ", ".join(sorted({source[2] for source in sources})) or "none"
        raise EvalstoreError(
            f"There are no scores of {system!r} there, only of: {names}. "
            "`evalstore evaluate verification` scores a model."
        )
    if len(lists := sorted({source[0] for source in found})) > 1:
        raise EvalstoreError(f"{system} has scores for {', '.join(lists)}. Choose with --trials.")
    if found[0][1] is None:
        refuse_departed(con, lists[0])
    scores = con.sql(
        "select score from trial_scores where trial_list = $list and "
        "system = $system and coalesce(run = $run, true) "
        "qualify run is not distinct from max(run) over () order by trial_no",
        params={"list": lists[0], "system": system, "run": found[0][1] or ""},
    ).to_arrow_table()
    rows = stored_trials(con, lists[0]).add_column(3, "score", scores["score"])
    if found[0][1] is None or not (notice := lineage.notice(con, found[0][1])):
        return rows
    if run is None:
        raise EvalstoreError(f"{notice} Evaluate again, or ask for its scores with --run.")
    log.warning("%s", notice)
    return with_constants(rows, out_of_date=notice)


def lines(rows: pa.Table, kind: str, format: str | None) -> Iterator[str]:
    others = [name for name in rows.column_names if name not in _FIELDS]
    if kind == "trials" and others and format is None:
        raise EvalstoreError(
            f"Plain text cannot hold the list's {some(others, 'column')}. Write .csv or .parquet, "
            "or leave them out with --format kaldi."
        )
    format, spoofs = format or "kaldi", "label" in rows.column_names
    if spoofs and format == "voxceleb":
        raise EvalstoreError("The format voxceleb cannot hold spoof trials. Use kaldi.")
    if format not in FORMATS[kind]:
        raise EvalstoreError(f"{kind} have no format {format!r}: {', '.join(FORMATS[kind])}.")
    refuse_spaces([key for side in ("enroll", "test") for key in rows[side].unique().to_pylist()])
    if kind == "scores" and rows["score"].null_count:
        raise EvalstoreError(
            f"{rows['score'].null_count:,} trials have no score, as the model failed on a side. "
            "Write .csv or .parquet, which can leave a cell empty."
        )
    word = rows["label"] if spoofs else pc.if_else(rows["target"], "target", "nontarget")
    for batch in rows.drop_columns(others).append_column("word", word).to_batches(65_536):
        for row in batch.to_pylist():
            yield FORMATS[kind][format].format(**row)


def refuse_spaces(ids: list[str]) -> None:
    if spaced := [key for key in ids if len(key.split()) != 1]:
        raise EvalstoreError(
            f"This format cannot hold the spaces in {some(spaced, 'id')}. Write .parquet."
        )
