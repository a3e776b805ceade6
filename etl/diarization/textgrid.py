"""Praat's TextGrid: a tier for each speaker, or one tier whose labels are the speakers."""

import codecs
import re
from pathlib import Path
from typing import Any
from unicodedata import normalize

from evalstore.errors import EvalstoreError, summary
from evalstore.etl import formats
from evalstore.etl.diarization.dialects import Line, Lines, Reading, recording_of
from evalstore.etl.faults import Place
from evalstore.etl.tables.columns import column_name
from evalstore.etl.text import read_text

Tier = dict[str, Any]

_OF_SPEAKERS = re.compile(r"speakers?|spk|turns?|diari[sz]ation")
# What aligners and transcribers call a tier that is no person.
_LAYER = re.compile(
    r"(.* - )?(word|phone(me)?|syllable|sentence|utterance|text|transcript(ion)?|translation|note"
    r"|comment|noise|event|silence|overlap)s?"
)
_SILENCE = ("", "sil", "<sil>", "silent", "silence")
# The counts that the file states, in its long and its short form.
_TIERS = re.compile(r"<exists>\s*(?:size ?= ?)?(\d+)")
_INTERVALS = re.compile(r'"IntervalTier".*\n(?:.*\S.*\n){3}\D*(\d+)')
_NEGATIVE = re.compile(r"(?m)^\s*xmin ?= ?-[\d.]*[1-9]")


def textgrid(file: Path, reading: Reading) -> Lines:
    tiers = _interval_tiers(file, reading.encoding)
    of_speakers = _tier_of_speakers(file, tiers, reading.columns.chosen.get("speaker"))
    yield Place(file), Line(file_id := recording_of(file))
    for tier in [of_speakers] if of_speakers else tiers:
        for number, (start, end, label) in enumerate(tier["entries"], 1):
            if label.lower() not in _SILENCE:
                speaker = normalize("NFC", label if of_speakers else tier["name"].strip())
                place = Place(file, number, f"tier {tier['name']}, interval")
                yield place, Line(file_id, speaker, str(start), str(end))


def _interval_tiers(file: Path, encoding: str | None) -> list[Tier]:
    from praatio.utilities.errors import PraatioException
    from praatio.utilities.textgrid_io import parseTextgridStr

    # The format is UTF-16 with a mark, which Praat writes as soon as a label is not ASCII.
    marked = formats.head(file).startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
    text = read_text(file, "utf-16" if marked else encoding).strip() + "\n"
    again = "Open it in Praat, and save it as a text file."
    try:
        every = parseTextgridStr(text, includeEmptyIntervals=True)["tiers"]
        tiers = [tier for tier in every if tier["class"] == "IntervalTier"]
    except (PraatioException, ValueError, LookupError, TypeError, AttributeError) as error:
        raise EvalstoreError(f"{file} is no whole TextGrid ({summary(error)}). {again}") from error
    # The library stops at a cut without a word, and drops a minus sign.
    stated = [int(count) for count in (*_TIERS.findall(text)[:1], *_INTERVALS.findall(text))]
    if stated != [len(every), *(len(tier["entries"]) for tier in tiers)]:
        raise EvalstoreError(f"{file} has other tiers or intervals than it states. {again}")
    if _NEGATIVE.search(text):
        raise EvalstoreError(f"{file} has a negative time. Shift its times to start from 0.")
    return tiers


def _tier_of_speakers(file: Path, tiers: list[Tier], chosen: str | None) -> Tier | None:
    """The tier whose labels are the speakers, or None where each tier is one speaker."""
    names = [column_name(tier["name"]) for tier in tiers]
    fitting = [
        tier
        for name, tier in zip(names, tiers, strict=True)
        if (_OF_SPEAKERS.fullmatch(name) if chosen is None else name == chosen)
    ]
    if chosen == "":
        return None
    if len(fitting) == 1:
        return fitting[0]
    labels = {label.lower() for tier in tiers for *_, label in tier["entries"]} - set(_SILENCE)
    alone = len(tiers) == 1 and len(labels) > 1
    if chosen or fitting or alone or "" in names or any(map(_LAYER.fullmatch, names)):
        raise EvalstoreError(
            f"{file} does not show who speaks. Its tiers are: {', '.join(names)}. Name the one "
            "whose labels are speakers with --column speaker=TIER, or give --column speaker= if "
            "each tier is one speaker."
        )
    return None
