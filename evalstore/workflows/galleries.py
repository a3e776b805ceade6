"""From clips to a gallery's enrolments, and to its answers."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from evalstore.analytics.galleries import agreement, stored
from evalstore.analytics.galleries.choice import Choice
from evalstore.analytics.galleries.claims import ClaimRule
from evalstore.analytics.galleries.larger import RATES
from evalstore.analytics.galleries.matching import Matcher
from evalstore.analytics.galleries.rules import Rule, SizedRule
from evalstore.embed import Plugin
from evalstore.embed.serving import enrolled, vectors
from evalstore.errors import EvalstoreError
from evalstore.etl.clips import Audio, clip_name, cut
from evalstore.etl.decoders import AudioError
from evalstore.etl.files import AUDIO_SUFFIXES, files_at
from evalstore.progress import log
from evalstore.reports.unrounded import as_json
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row
from evalstore.workflows.loaded import Loaded

_CLIPS_AT_ONCE = 64
_ENROLLED = pa.schema(
    [(name, pa.string()) for name in ("gallery", "speaker", "clip")]
    + [(name, pa.int64()) for name in ("clip_no", "windows")]
    + [("disagrees", pa.bool_()), ("skipped", pa.string())]
)
_ANSWER = pa.struct(
    [(name, pa.string()) for name in ("clip", "speaker", "reason", "match", "runner_up")]
    + [(name, pa.float64()) for name in ("start_s", "score", "lead", "runner_up_score")]
    + [(name, pa.float64()) for name in ("threshold", "margin", *RATES)]
    + [(name, pa.string()) for name in ("gallery", "model", "run", "rule", "out_of_date")]
    + [("backend", pa.string())]
)
_SIZED_ANSWER = pa.struct(
    [*_ANSWER, ("gallery_size", pa.int64())]
    + [(name, pa.float64()) for name in ("value", "seconds", "target_far")]
    + [(name, pa.bool_()) for name in ("promised", "extrapolated", "supported")]
)
_CLAIM_ANSWER = pa.struct(
    [*_ANSWER, ("system", pa.string()), ("promised", pa.bool_())]
    + [(name, pa.float64()) for name in ("llr", "target_far", "frr", "frr_low", "frr_high")]
)
_COLUMNS = {Rule: _ANSWER, SizedRule: _SIZED_ANSWER, ClaimRule: _CLAIM_ANSWER}


def enroll(
    kept: Loaded,
    name: str,
    audio: Sequence[Audio],
    *,
    model: str | Plugin | None,
    seconds: float | str | None,
    run: str | None,
    gallery: str | None,
    replace: bool,
    device: str | None,
) -> pa.Table:
    name, gallery = _new_person(name), None if gallery is None else person(gallery)
    if not audio:
        raise EvalstoreError(f"Give at least one audio file of {name}.")
    row, loaded = kept.to_enrol_in(gallery, model, seconds, run, device)
    clips, faults, skipped = [], [], {}
    for number, each in enumerate(_clips(audio), 1):
        clip = clip_name(each, number)
        try:
            windows, reason = enrolled(loaded, row["seconds"], each, number)
            remedy = "Record more speech."
        except AudioError as error:
            windows, reason, remedy = [], error.cause, error.remedy
        if windows:
            clips.append(windows)
        else:
            skipped[number - 1] = {"clip": clip, "clip_no": None, "windows": 0, "skipped": reason}
            faults.append(f"{clip} cannot be enrolled: {reason}. {remedy}")
    if not clips:
        raise EvalstoreError("\n".join([*faults, "Nothing was enrolled."]))

    def add(con: Connection) -> tuple[list[Row], dict[int, str], list[str]]:
        if replace:
            stored.remove(con, row["gallery"], name)
        added = stored.add(con, row, name, clips)
        odd = agreement.disagreeing(con, row, name)
        return added, odd, stored.namesakes(con, row["gallery"], name)

    if replace and kept.db.exists():
        added, odd, twins = kept.db.rewrite(add)
    else:
        with kept.db.write(create=True) as con:
            added, odd, twins = add(con)
    kept.forget_galleries()
    for fault in faults:
        log.warning("%s", fault)
    for clip in odd.values():
        log.warning(
            "%s does not sound like the other clips of %s. Listen to it, and if it is "
            "somebody else, enrol the right clips with --replace.",
            clip,
            name,
        )
    for twin in twins:
        log.warning("%s was enrolled with the same audio as %s. Remove one.", name, twin)
    for place, left_out in skipped.items():
        added.insert(place, left_out)
    where = {"gallery": row["gallery"], "speaker": name}
    return pa.Table.from_pylist(
        [where | each | {"disagrees": each["clip_no"] in odd} for each in added], _ENROLLED
    )


def unenroll(kept: Loaded, name: str, gallery: str | None) -> None:
    name = person(name)
    with kept.db.read() as con:
        row = stored.choose(con, gallery, None, None)
        if name not in (names := list(stored.window_counts(con, row))):
            raise stored.not_enrolled(row["gallery"], name, names)
    kept.db.rewrite(lambda con: stored.remove(con, row["gallery"], name))
    kept.forget_galleries()


def answer(
    kept: Loaded,
    audio: Sequence[Audio],
    choice: Choice,
    *,
    model: str | Plugin | None,
    device: str | None,
    claimed: str | None = None,
) -> pa.Table:
    """Who speaks in each clip or, with ``claimed``, whether that person does."""
    if not audio:
        raise EvalstoreError("Give at least one audio file.")
    audio = _clips(audio)
    decider, models = kept.to_match(choice, model, device)
    shared = vars(decider.rule) | {
        key: ",".join(dict.fromkeys(row[key] for row in decider.galleries))
        for key in ("gallery", "model")
    }
    rows = []
    for first in range(0, len(audio), _CLIPS_AT_ONCE):
        part = list(enumerate(audio[first : first + _CLIPS_AT_ONCE], first + 1))
        cuts = {
            rate: [cut(each, number, decider.rule.seconds, rate, 1) for number, each in part]
            for rate in sorted({loaded.encoder.rate for loaded in models.values()})
        }
        # The models of a fusion may hear at several rates, and each must find speech.
        clips = [
            min(each, key=lambda c: len(c.windows)) for each in zip(*cuts.values(), strict=True)
        ]
        usable = [place for place, clip in enumerate(clips) if clip.windows]
        raw = {
            name: vectors(loaded, [cuts[loaded.encoder.rate][i].windows[0][1] for i in usable])
            for name, loaded in models.items()
        }
        inputs = [raw[row["gallery"]] for row in decider.galleries]
        if isinstance(decider, Matcher) and claimed is None:
            found = iter(decider.identify(*inputs))
        else:
            found = iter(decider.verify(str(claimed), *inputs))
        for clip in clips:
            row: Row = {"reason": clip.fault}
            if clip.windows:
                row = next(found)._asdict() | {"start_s": clip.windows[0][0]}
            rows.append(shared | row | {"clip": clip.name})
    return pa.Table.from_struct_array(pa.array(rows, _COLUMNS[type(decider.rule)]))


def rule_text(rule: Row) -> str:
    """JSON with each vector on one line."""
    return re.sub(r"\n *(?=[-\d])|(?<=\d)\n *(?=\])", "", as_json(rule, indent=1))


def person(text: str) -> str:
    """A name typed on a Mac and the same one typed elsewhere are one person."""
    if not isinstance(text, str) or not text.strip():
        raise EvalstoreError(f"{text!r} is no name. Give the name first, then the audio files.")
    return unicodedata.normalize("NFC", text.strip())


def _new_person(text: str) -> str:
    name = person(text)
    if name.casefold() == "unknown":
        raise EvalstoreError(f"{name!r} is the answer for strangers. Give the person another name.")
    if name.lower().endswith(AUDIO_SUFFIXES):
        raise EvalstoreError(f"{name} is an audio file. Give the name first, then the audio files.")
    return name


def _clips(audio: Sequence[Audio]) -> list[Audio]:
    """Folders give way to the audio files in them."""
    clips: list[Audio] = []
    for each in audio:
        path = Path(each).expanduser() if isinstance(each, str | os.PathLike) else None
        clips += files_at(path, AUDIO_SUFFIXES) if path and path.is_dir() else [each]
    return clips
