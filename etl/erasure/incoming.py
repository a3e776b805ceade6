"""Leaving erased people out of corpora, vectors and turns that come in."""

import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from evalstore.etl.corpora.segments import Checked
from evalstore.etl.diarization.turns import Turns
from evalstore.etl.erasure.marks import Erased, nothing_left, tell_left_out
from evalstore.etl.erasure.mentions import STAND_IN, is_anonymous, is_generic
from evalstore.etl.faults import printable
from evalstore.etl.vectors.arrays import Streamed
from evalstore.etl.vectors.tables import Imported
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.contents import kinds
from evalstore.schema.rows import Row


def is_their_label(erased: Erased, label: str, session: str | None, corpus: str) -> bool:
    """A corpus of meetings may put the recording before a label, and may be made of stand-ins."""
    bare = label.removeprefix(f"{session}/")
    if bare in erased.stand_in_labels or erased.name(label, corpus):
        return True
    return bare != label and not is_anonymous(bare) and erased.name(bare, corpus)


def is_named_after(erased: Erased, listed_path: str | None, source: str) -> bool:
    """Whether a file has their name, or lies in a folder that has and is not above the corpus."""
    above = erased.mentioned(source) or STAND_IN.search(source)
    return erased.mentioned(
        PurePosixPath(listed_path).name if listed_path and above else listed_path
    )


def is_their_fault(
    erased: Erased, corpus: str, speaker: str | None, source: str, line: int | None, cause: str
) -> bool:
    """Whether a bad row is theirs. Without a speaker, its words or its file's folders may tell."""
    if speaker:
        return erased.name(speaker, corpus)
    folders = [word.partition("/")[0] for word in cause.split() if "/" in word]
    folders += [] if line else PurePosixPath(source).parts[-3:-1]
    return any(erased.name(each, corpus) for each in folders) or erased.mentioned(cause, prose=True)


def is_their_source(erased: Erased, source: Row) -> bool:
    """Whether a row of ``condition_sources`` would mix in their voice."""
    start = source["start_s"]
    if erased.audio(source["recording"], source["channel"], start, start + source["seconds"]):
        return True
    if source["source_corpus"] is None:
        return erased.mentioned("/".join(PurePosixPath(source["path"]).parts[-2:]))
    return erased.name(source["source_speaker"], source["source_corpus"])


def without_faults(erased: Erased, corpus: str, checked: Checked) -> Checked:
    """Their audio may well have been deleted, which is no fault of the manifest."""
    bad = []
    for row in checked.bad:
        speaker, (file, line, _) = checked.speakers.get(row.place), row.place
        if not is_their_fault(erased, corpus, speaker, printable(file), line, row.cause):
            bad.append(row._replace(cause=erased.scrubbed(row.cause, prose=True)))
    return replace(checked, bad=bad, left_out=checked.left_out + len(checked.bad) - len(bad))


def corpus_without(erased: Erased, corpus: str, source: str, checked: Checked) -> Checked:
    labels = {(each.speaker, each.session) for each in checked.segments}
    barred = {pair for pair in labels if is_their_label(erased, *pair, corpus)}
    erased.protect({label for label, _ in labels - barred})
    heard = {
        each
        for each in checked.segments
        if erased.audio(each.recording, each.channel, each.start_s, each.end_s)
    }
    theirs = heard | {each for each in checked.segments if (each.speaker, each.session) in barred}
    shared = {each.recording for each in theirs}
    named = {
        each.recording
        for each in checked.segments
        if (each.recording in shared or erased.find("audio", each.recording))
        and is_named_after(erased, each.listed_path, source)
    }
    kept = [
        each._replace(
            session=each.session and erased.scrubbed(each.session),
            attributes=tuple(scrubbed_labels(erased, each.attributes).items()),
        )
        for each in checked.segments
        if each not in theirs and each.recording not in named
    ]
    if not kept:
        raise nothing_left(source)
    checked, used = without_faults(erased, corpus, checked), {each.recording for each in kept}
    tell_left_out(checked.left_out + len(checked.segments) - len(kept), "row")
    for label in sorted({label for label, _ in barred} - {each.speaker for each in heard}):
        if is_generic(label):
            log.warning(
                "The label %s was erased, but this is other audio. If it is somebody else, run "
                "`evalstore readmit %s --corpus %s`, and ingest again.",
                *(label, shlex.quote(label), shlex.quote(corpus)),
            )
    recordings = [each for each in checked.recordings if each.recording in used]
    return replace(checked, segments=kept, recordings=recordings)


def scrubbed_labels(erased: Erased, labels: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Other people's attributes, such as who they talk to. A gender or language is no name."""
    return {
        key: value if kinds("labels").get(key) == "name" else erased.scrubbed(value)
        for key, value in labels
    }


def vectors_without(
    con: Connection, erased: Erased, found: Imported, corpus: str | None, source: str
) -> np.ndarray:
    """Takes their rows out of ``found``, and says which rows stay."""
    speakers = {
        key: each.speaker or None for key, each in zip(found.ids, found.labels, strict=True)
    }
    theirs = erased.utterances(con, speakers, corpus)
    keep = np.array([key not in theirs for key in found.ids])
    if not keep.any():
        raise nothing_left(source)
    if theirs:
        tell_left_out(int((~keep).sum()), "vector")
        found.labels = [each for each, kept in zip(found.labels, keep, strict=True) if kept]
        found.ids = [key for key in found.ids if key not in theirs]
        matrix = found.matrix
        found.matrix = matrix.only(keep) if isinstance(matrix, Streamed) else matrix[keep]
    erased.protect({each.speaker for each in found.labels})
    for each in found.labels:
        each.session = each.session and erased.scrubbed(each.session)
        each.attributes = scrubbed_labels(erased, each.attributes.items())
    return keep


def file_ids(erased: Erased, ids: Collection[str]) -> dict[str, str]:
    """Each recording's id with no name in it. Ids that differ only in case still differ."""
    new: dict[str, str] = {}
    taken = set(ids)
    for key in sorted(ids):
        new[key] = erased.scrubbed(key)
        while new[key] != key and new[key] in taken:
            new[key] += "+"
        taken.add(new[key])
    return new


def turn_label(erased: Erased, file_id: str, label: str) -> str:
    """Their speech stays in a reference under a stand-in, or it would count as false alarm."""
    labels = [f"{file_id}/{label}"] if is_anonymous(label) else [label, f"{file_id}/{label}"]
    theirs = list(filter(erased.name, labels))
    return erased.stand_in(theirs[0]) if theirs else label


def turns_without(erased: Erased, recordings: Mapping[str, Turns]) -> dict[str, Turns]:
    found, ids = {}, file_ids(erased, recordings)
    for key, turns in recordings.items():
        new = {label: turn_label(erased, key, label) for label in turns.labels}
        if any(label != now for label, now in new.items()):
            turns = Turns.of((new[label], start, end) for label, start, end in turns)
        found[ids[key]] = turns
    return found
