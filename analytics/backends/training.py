"""The vectors that a back end may be fitted on: none of a speaker whom it is tested on."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import pyarrow as pa

from evalstore.analytics.backends.base import Training
from evalstore.analytics.queries import query
from evalstore.errors import EvalstoreError, counted
from evalstore.etl import keys
from evalstore.etl.lengths import WHOLE
from evalstore.etl.vectors.stored import Stored
from evalstore.etl.whole import WHOLE_WINDOWS
from evalstore.schema.connections import Connection
from evalstore.schema.lineage import Lineage
from evalstore.schema.names import require
from evalstore.schema.rows import registered


def outsiders(
    con: Connection,
    lineage: Lineage,
    model: str,
    corpora: Sequence[str],
    tested_windows: np.ndarray,
    tested_speakers: Collection[str],
    notes: list[str],
    seconds: float = WHOLE,
) -> Callable[[], Training]:
    """A model's vectors of other speakers, from the corpora that are named or all with labels.

    A corpus gives its windows of the tested length, or all of them if it has none of that length.
    They are chosen and recorded now, and read when the result is called.
    """
    require(con, "corpus", corpora)
    named = pa.table({"speaker": pa.array(list(tested_speakers), pa.string())})
    with (
        registered(con, "tested", pa.table({"window_id": tested_windows})),
        registered(con, "named", named),
    ):
        chosen = {"model": model, "corpora": list(corpora), "seconds": seconds}
        sql = query("outsiders").replace("{whole_windows}", WHOLE_WINDOWS)
        rows = con.sql(sql, params=chosen | {"first_part": keys.FIRST_PART}).to_arrow_table()
    if not len(rows):
        raise EvalstoreError(
            f"{model} has no vectors of speakers outside the run to fit a back end on; a speaker "
            "with the label or the audio of a tested one does not count. Embed or import a corpus "
            "of other speakers, and name it with --train."
        )
    found = []
    if corpora and (barred := rows["barred"][0].as_py()):
        found.append(f"Training leaves out {counted(barred, 'speaker')} whom the run tests.")
    if rows["unlabelled"].to_numpy().any():
        found.append(
            "Training vectors without labels count as one speaker each. That none of them is a "
            "tested speaker could be checked only by their ids."
        )
    notes += [note for note in found if note not in notes]
    # A named corpus that gives nothing now would change the back end once it has vectors.
    for corpus in dict.fromkeys([*rows["corpus"].unique().to_pylist(), *corpora]):
        lineage.add_corpus(corpus, "training", whole=True)
        lineage.add_vectors(model, corpus, "training", whole=True)
    lineage.add_windows(rows["window_id"])
    stored = Stored(con, lineage, model, rows["window_id"])
    speaker_no = rows["speaker_no"].to_numpy()
    return lambda: Training(stored.read()[0], speaker_no)
