"""Labelled meetings as a corpus: the stretches in which one speaker is heard alone."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.etl.corpora.entries import Entry, Listing
from evalstore.etl.diarization.turns import SECOND, Turns
from evalstore.etl.faults import Place

LABELS = ("global", "per-recording")

_SHORTEST = SECOND
# What annotators and systems call whoever comes next, anew in every recording.
COUNTED_OFF = re.compile(
    r"(speaker|spe?a?kr?|sp?|talker|person|cluster|unknown)?[ _-]?(\d{1,2}|[a-z])", re.IGNORECASE
)


def list_stretches(
    audio: Mapping[str, Path],
    reference: Mapping[str, Turns],
    uem: Mapping[str, Turns],
    labels: str | None,
) -> Listing:
    """Each meeting is a session, so that enrolment and probes come from different meetings."""
    if labels is None:
        _check_global([reference[file_id] for file_id in audio])
    elif labels not in LABELS:
        raise EvalstoreError(f"--labels is {labels!r}. Use {' or '.join(LABELS)}.")
    listing = Listing()
    for file_id, path in audio.items():
        alone = reference[file_id].alone(uem.get(file_id))
        for label, start, end in alone.where(alone.end - alone.start >= _SHORTEST):
            speaker = f"{file_id}/{label}" if labels == "per-recording" else label
            name = f"{file_id}@{start:.10g}-{end:.10g}"
            entry = Entry(
                Place(path), path, path.name, speaker, name, file_id, start=start, end=end
            )
            listing.entries.append(entry)
    if not listing.entries:
        raise EvalstoreError(
            "Nobody speaks alone for a second in these recordings. Check the reference and the UEM."
        )
    return listing


def _check_global(recordings: list[Turns]) -> None:
    uses = Counter(label for turns in recordings for label in turns.labels)
    for label, count in uses.items():
        if count > 1 and COUNTED_OFF.fullmatch(label):
            raise EvalstoreError(
                f"The label {label!r} is in {count} recordings, and may be another person in each. "
                "Pass --labels global if a label is one person everywhere, or --labels "
                "per-recording if no person is in two recordings."
            )
