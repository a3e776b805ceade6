"""Labels for utterances that come without a manifest: those of a trial list or a vector file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.etl import keys
from evalstore.etl.faults import BadRow, BadRowsError, some
from evalstore.etl.text import read_keyed


@dataclass(slots=True)
class Labels:
    """An empty speaker is an unknown one."""

    speaker: str = ""
    session: str | None = None
    language: str | None = None
    attributes: dict[str, str] = field(default_factory=dict)


def sex_as_gender(rows: Iterable[dict[str, str]]) -> None:
    """Runs are sliced by the attribute ``gender``. Where no row has one, ``sex`` gives it."""
    rows = list(rows)
    if not any("gender" in row for row in rows):
        for row in rows:
            if "sex" in row:
                row["gender"] = row["sex"]


def read_map(path: Path, encoding: str | None) -> dict[str, list[str]]:
    """The lines ``key value...`` of a file such as utt2spk or spk2utt."""
    bad: list[BadRow] = []
    lines = read_keyed(path, encoding, bad)
    for key, (place, value) in lines.items():
        if not value:
            bad.append(BadRow(place, f"{key} stands alone", "Write `key value`, with a space."))
    if bad:
        raise BadRowsError(bad)
    return {
        keys.clean(key): list(map(keys.clean, value.split())) for key, (_, value) in lines.items()
    }


def read_utt2spk(path: Path, ids: Sequence[str], encoding: str | None) -> list[str]:
    """Each id's speaker. The file may list more utterances, but not fewer."""
    speakers = read_map(path, encoding)
    if lacking := [key for key in ids if len(speakers.get(key, ())) != 1]:
        raise EvalstoreError(
            f"{path} gives no single speaker for {some(lacking, 'utterance')}. "
            "Give it one line `utterance speaker` for each."
        )
    return [speakers[key][0] for key in ids]
