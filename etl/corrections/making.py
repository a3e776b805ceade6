"""Making and undoing corrections, inside a write transaction, and saying what comes next."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from unicodedata import normalize

from evalstore.errors import EvalstoreError, counted, not_found
from evalstore.etl.corrections import naming, overlay
from evalstore.etl.corrections.rules import AUDIO, People, describe, sharing_audio
from evalstore.etl.erasure.marks import Erased
from evalstore.etl.faults import printable, some
from evalstore.etl.lengths import WHOLE
from evalstore.etl.outputs.escaping import plain
from evalstore.etl.vectors.corpus import IMPORTED
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch

# For each model and length that it has embedded, the planned windows that it lacks.
_LACKING = f"""
select model, p.seconds, count(*) as windows
from planned_windows as p
join (
    select distinct model, seconds from planned_windows join embedding_attempts using (window_id)
    where corpus = $corpus
) using (seconds)
anti join embedding_attempts using (model, window_id)
semi join (from models where frontend is distinct from '"{IMPORTED}"') using (model)
where corpus = $corpus
group by model, p.seconds
order by model, p.seconds
"""


def relabel(
    con: Connection, segment: str, speaker: str, corpus: str | None, note: str | None, *, new: bool
) -> int:
    row, speaker = naming.find_segment(con, segment, corpus), _label(speaker)
    corpus, now = row["corpus"], _speaker_now(con, row)
    Erased(con).refuse(speaker, corpus)
    known = naming.speakers(con, corpus)
    if speaker not in known and not new:
        raise EvalstoreError(f"{not_found('speaker', speaker, known)} For a new one, pass --new.")
    if speaker in known and new:
        raise EvalstoreError(f"{corpus} has a speaker {speaker!r}. Leave out --new, or rename.")
    if People(overlay.stored(con, corpus)).same(now, speaker):
        raise EvalstoreError(
            f"{row['name']} has the speaker {now!r} already. To note that it is right, run "
            "`evalstore fix confirm`."
        )
    made = _of_segment("relabel", row) | {"other_speaker": speaker}
    together = sharing_audio(overlay.near(con, corpus, [made]))[row["name"]]
    if others := [name for name in together if name != row["name"]]:
        _say(f"Audio has one speaker, so this also relabels {some(others, 'overlapping segment')}.")
    return _add(con, made, note)


def exclude(con: Connection, segment: str, corpus: str | None, note: str | None) -> int:
    row = naming.find_segment(con, segment, corpus)
    _speaker_now(con, row)
    if column(con, "select count(*) from segments where corpus = $c", c=row["corpus"]) == [1]:
        raise EvalstoreError(
            f"{row['name']} is all that is left of {row['corpus']}. Use `evalstore drop corpus`."
        )
    return _add(con, _of_segment("exclude", row), note)


def merge(con: Connection, speaker: str, into: str, corpus: str | None, note: str | None) -> int:
    return _add(con, _of_pair(con, "merge", [speaker, into], corpus), note)


def confirm(
    con: Connection,
    segment: str | None,
    speakers: Sequence[str] | None,
    corpus: str | None,
    note: str | None,
) -> int:
    if segment is not None and not speakers:
        row = naming.find_segment(con, segment, corpus)
        _speaker_now(con, row)
        return _add(con, _of_segment("confirm", row), note)
    if segment is not None or isinstance(speakers, str) or not speakers or len(speakers) != 2:
        raise EvalstoreError("Name either a segment, or two speakers with --speakers A B.")
    return _add(con, _of_pair(con, "confirm", speakers, corpus), note)


def undo(con: Connection, number: int | None) -> int:
    """Returns the number, which by default is the last."""
    sql = "from corrections where number = coalesce($number, number) order by number desc limit 1"
    if not (found := fetch(con, sql, number=number)):
        which = "to undo" if number is None else number
        raise EvalstoreError(f"There is no correction {which}. See `evalstore fix list`.")
    [row] = found
    con.execute(
        "insert into undone_corrections values (?, ?, ?)",
        [row["corpus"], row["number"], row["created_at"]],
    )
    rest = [each for each in overlay.stored(con, row["corpus"]) if each != row]
    _change(con, row, rest, f"Undid correction {row['number']}")
    return int(row["number"])


def next_number(con: Connection) -> int:
    sql = "select number from corrections union all select number from undone_corrections"
    return int(column(con, f"select coalesce(max(number), 0) + 1 from ({sql})")[0])


def tell_next(con: Connection, corpus: str) -> None:
    """Name the commands that give figures for the corpus as it is now."""
    lacking = fetch(con, _LACKING, corpus=corpus)
    lengths, models = defaultdict(list), defaultdict(list)
    for row in lacking:
        lengths[row["model"]].append("whole" if row["seconds"] == WHOLE else f"{row['seconds']:g}")
    for model, own in lengths.items():
        models[",".join(own)].append(model)
    only = ["--corpus", corpus] * (column(con, "select count(*) from corpora")[0] > 1)
    embeds = [["embed", *names, "--seconds", seconds, *only] for seconds, names in models.items()]
    steps = ", then ".join(f"`evalstore {shlex.join(words)}`" for words in (*embeds, ["report"]))
    missing = sum(row["windows"] for row in lacking)
    _say(f"The new plan lacks {counted(missing, 'vector')}. " * bool(missing) + f"Next: {steps}.")
    if missing and column(
        con, "select 1 from degraded_windows where corpus = $c limit 1", c=corpus
    ):
        _say("Give embed each --condition again, too.")


def _add(con: Connection, made: Row, note: str | None) -> int:
    number = next_number(con)
    row: Row = made | {
        "number": number,
        "note": printable(note) if note else None,
        "created_at": datetime.now(UTC).replace(tzinfo=None),
        "state": "applied",
    }
    _change(con, row, [*overlay.stored(con, row["corpus"]), row], f"Correction {number}")
    return number


def _change(con: Connection, row: Row, corrections: Sequence[Row], what: str) -> None:
    overlay.lay(con, row["corpus"], corrections)
    _say(f"{what} of {row['corpus']}: {describe(row)}.")
    if row["kind"] != "confirm":
        overlay.follow(con, row["corpus"])
        tell_next(con, row["corpus"])


def _of_segment(kind: str, segment: Row) -> Row:
    kept = {field: segment[field] for field in ("corpus", "speaker", *AUDIO)}
    return kept | {"kind": kind, "segment": segment["name"], "other_speaker": None}


def _of_pair(con: Connection, kind: str, labels: Sequence[str], corpus: str | None) -> Row:
    speaker, other = map(_label, labels)
    corpus = naming.find_speakers(con, [speaker, other], corpus)
    if speaker == other:
        raise EvalstoreError(f"Both speakers are {speaker!r}. Name two.")
    if (people := People(overlay.stored(con, corpus))).same(speaker, other):
        raise EvalstoreError(
            f"{speaker!r} and {other!r} are merged already, as {people.name(speaker)!r}. "
            "To part them, find the merge with `evalstore fix list` and undo it."
        )
    pair = {"corpus": corpus, "kind": kind, "speaker": speaker, "other_speaker": other}
    return pair | dict.fromkeys(("segment", *AUDIO))


def _speaker_now(con: Connection, segment: Row) -> str:
    """An excluded segment has none, and takes no other correction."""
    key = {"corpus": segment["corpus"], "name": segment["name"]}
    sql = "select speaker from segments where corpus = $corpus and name = $name"
    if found := column(con, sql, **key):
        return str(found[0])
    [number] = column(
        con,
        "select max(number) from corrections where corpus = $corpus and segment = $name "
        "and kind = 'exclude' and state = 'applied'",
        **key,
    )
    raise EvalstoreError(
        f"{segment['name']} is excluded. To bring it back, run `evalstore fix undo {number}`."
    )


def _label(typed: str) -> str:
    """Spelt as ingest would spell it."""
    if not (label := normalize("NFC", printable(typed)).strip("\0\u200b")).strip():
        raise EvalstoreError("The speaker's name is empty. Give one.")
    return label


def _say(text: str) -> None:
    log.info("%s", plain(text))
