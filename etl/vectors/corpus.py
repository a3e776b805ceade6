"""The corpus that imported vectors join, which has no audio if they made it."""

import pyarrow as pa

from evalstore.errors import EvalstoreError
from evalstore.etl import whole
from evalstore.etl.faults import some
from evalstore.etl.lengths import WHOLE
from evalstore.etl.names import numbered
from evalstore.etl.plans import follow_labels, stored_plans, write_plan
from evalstore.etl.vectors.tables import Imported
from evalstore.etl.windows import Pool
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.names import known
from evalstore.schema.rows import column, fetch, registered

# The front end of a model that was not run here.
IMPORTED = "imported"


def add_corpus(
    con: Connection, corpus: str, source: str, provisional: bool | None, synthetic: bool | None
) -> None:
    """Add it if it is new. A mark that is None stays as it was."""
    con.execute(
        "insert into corpora (corpus, source) select $1, $2 "
        "where $1 not in (select corpus from corpora)",
        [corpus, source],
    )
    con.execute(
        "update corpora set provisional = coalesce($2, provisional), "
        "synthetic = coalesce($3, synthetic) where corpus = $1",
        [corpus, provisional, synthetic],
    )


def choose_corpus(con: Connection, found: Imported, stem: str) -> str:
    """The one corpus that has all of the ids, or a new one where no corpus has any."""
    matches = whole.matching_segments(con, found.ids, [])
    if len(complete := whole.complete_corpora(matches, len(found.ids))) == 1:
        return complete[0]
    if len(matches):
        names = ", ".join(complete or sorted(matches["corpus"].unique().to_pylist()))
        raise EvalstoreError(
            f"{'All' if complete else 'Some'} of these ids, such as {matches['name'][0]}, are in "
            f"{names}. Say with --corpus which corpus they belong to, or give it a new name."
        )
    taken = known(con, "corpus")
    return next(name for name in numbered(stem) if name not in taken)


def has_audio(con: Connection, corpus: str) -> bool:
    return bool(column(con, "select count(recording) from segments where corpus = $c", c=corpus)[0])


def segments_of(
    con: Connection, corpus: str, found: Imported, corrected: dict[str, str]
) -> pa.Table:
    """Each id's segment. A corpus without audio takes new ids, and labels that it lacked.

    ``corrected`` has the speakers that corrections give. An id may come with that or the source's.
    """
    names = list(found.ids)
    matches = whole.matching_segments(con, names, [corpus])
    for place, name in zip(*(matches[n].to_pylist() for n in ("place", "name")), strict=True):
        names[place] = name
    stored = dict(
        con.execute("select name, speaker from segments where corpus = ?", [corpus]).fetchall()
    )
    for name, labels in zip(names, found.labels, strict=True):
        if labels.speaker == corrected.get(name):
            labels.speaker = stored[name]
    with_audio = has_audio(con, corpus)
    if with_audio and (unknown := [name for name in names if name not in stored]):
        raise EvalstoreError(
            f"The corpus {corpus} has no single segment for {some(unknown, 'id')}. "
            "Ingest their audio first, or give the vectors a corpus of their own with --corpus."
        )
    if clashes := [
        name
        for name, labels in zip(names, found.labels, strict=True)
        if labels.speaker and stored.get(name, name) not in (name, labels.speaker)
    ]:
        raise EvalstoreError(
            f"The corpus {corpus} gives another speaker for {some(clashes, 'id')}. "
            "Correct the labels, or give the vectors a corpus of their own with --corpus."
        )
    rows = pa.table(
        {"corpus": pa.repeat(corpus, len(names)), "name": names}
        | {
            key: pa.array([getattr(each, key) or None for each in found.labels], pa.string())
            for key in ("speaker", "session", "language")
        }
        | {
            "attributes": pa.array(
                [each.attributes for each in found.labels], pa.map_(pa.string(), pa.string())
            )
        }
    )
    if not with_audio:
        _merge_segments(con, corpus, rows)
    return rows.select(["corpus", "name"])


def _merge_segments(con: Connection, corpus: str, rows: pa.Table) -> None:
    """As in Kaldi, an utterance with no label is its own speaker."""
    with registered(con, "incoming", rows):
        con.execute(
            "update segments s set speaker = coalesce(i.speaker, s.speaker), "
            "session = coalesce(i.session, s.session), "
            "language = coalesce(i.language, s.language), "
            "attributes = map_concat(s.attributes, i.attributes) "
            "from incoming i where s.corpus = i.corpus and s.name = i.name;"
            "insert into segments by name select * replace (coalesce(speaker, name) as speaker) "
            "from incoming anti join segments using (corpus, name)"
        )
    follow_labels(con, corpus)


def has_imported_plan(con: Connection, corpus: str) -> bool:
    """Whether the corpus's plan of whole segments is one for :func:`plan_imported` to draw."""
    sql = (
        "select bool_and(window_id in (select window_id from embedding_attempts "
        f"""join models using (model) where frontend = '"{IMPORTED}"')) """
        f"from planned_windows where corpus = $corpus and seconds = {WHOLE}"
    )
    return not has_audio(con, corpus) or bool(column(con, sql, corpus=corpus)[0])


def plan_imported(con: Connection, corpus: str) -> None:
    """Plan whole segments for open-set runs, among those that all of the corpus's imports have."""
    shared = fetch(
        con,
        f"""
        with done as (
            select distinct model, name
            from embedding_attempts
            join {whole.WHOLE_WINDOWS} using (window_id)
            semi join (from models where frontend = '"{IMPORTED}"') using (model)
            where corpus = $corpus
        )
        select name from done join (from segments where corpus = $corpus) using (name)
        where speaker <> name
        group by name having count(*) = (select count(distinct model) from done)
        """,
        corpus=corpus,
    )
    pool = Pool(con, [corpus], [row["name"] for row in shared])
    counts = pool.counts(WHOLE, WHOLE, None, None)
    if pool.filled(WHOLE, counts.total) or (shared and WHOLE in stored_plans(con, corpus)):
        write_plan(con, pool.corpora[0], WHOLE, counts)
    elif shared:
        log.info("No speaker has %d vectors, so these serve for verification only.", counts.total)
