"""What dropping a speaker means for corrections. Queries take ``$corpus`` and ``$names``."""

from evalstore.errors import EvalstoreError, counted
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column

NAMING = "corpus = $corpus and (speaker in $names or other_speaker in $names)"
_ORIGINALS = (
    "original_segments where corpus = $corpus "
    "and (speaker in $names or corrected_speaker in $names)"
)
_MERGED = """
with recursive person(label) as (
    select $name
    union
    select if(speaker = label, other_speaker, speaker) from person, corrections
    where corpus = $corpus and kind = 'merge' and label in (speaker, other_speaker)
)
from person
"""


def labels_of(con: Connection, corpus: str | None, name: str) -> list[str]:
    """A speaker's label, and those that merges have made the same person's."""
    names = column(con, _MERGED, corpus=corpus, name=name)
    sql = "select distinct speaker from segments where corpus = $corpus and speaker in $names"
    if (now := column(con, sql, corpus=corpus, names=names)) and now != [name]:
        raise EvalstoreError(
            f"{name!r} is merged into {now[0]!r}. Drop that speaker to remove both, or find the "
            "merge with `evalstore fix list` and undo it first."
        )
    return names


def forget(con: Connection, person: Row) -> None:
    """Remove the corrections and source rows that name the person or are about their audio."""
    [given_away] = column(
        con,
        f"select count(*) from {_ORIGINALS} and corrected_speaker not in $names and not excluded",
        **person,
    )
    con.execute(
        f"delete from corrections where ({NAMING}) "
        f"or (corpus = $corpus and segment in (select name from {_ORIGINALS}))",
        person,
    )
    con.execute(f"delete from {_ORIGINALS}", person)
    if given_away:
        log.warning(
            "Kept, with the corrected speaker: %s that the source gives to this one. Change the "
            "source too, as the correction is gone.",
            counted(given_away, "segment"),
        )
