"""The labels that corrections have made one person's."""

from evalstore.errors import EvalstoreError
from evalstore.schema.connections import Connection
from evalstore.schema.rows import column

_MERGED = """
with recursive person(label) as (
    select $name
    union
    select if(speaker = label, other_speaker, speaker) from person, corrections
    where corpus = $corpus and kind = 'merge' and label in (speaker, other_speaker)
)
from person
"""


def labels_of(con: Connection, corpus: str, name: str) -> list[str]:
    """A speaker's label, and those that merges have made the same person's."""
    names = column(con, _MERGED, corpus=corpus, name=name)
    sql = "select distinct speaker from segments where corpus = $corpus and speaker in $names"
    if (now := column(con, sql, corpus=corpus, names=names)) and now != [name]:
        raise EvalstoreError(
            f"{name!r} is merged into {now[0]!r}. Drop that speaker to remove both, or find the "
            "merge with `evalstore fix list` and undo it first."
        )
    return names
