"""The recordings that a condition mixes in: the user's folder, or speakers who fill no plan."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from evalstore.errors import counted
from evalstore.etl.audio import content_hash, read_spans
from evalstore.etl.conditions.recipes import Recipe
from evalstore.etl.decoders import Samples
from evalstore.etl.erasure.incoming import is_their_source
from evalstore.etl.erasure.marks import Erased, tell_left_out
from evalstore.etl.files import AUDIO_SUFFIXES, files_at
from evalstore.etl.probe import probe
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.rows import fetch

# Together these bound the audio in memory at 128 MB.
_MOST, _LONGEST_S = 100, 20.0
_SILENT = 1e-14

# Whom leave-one-out enrols, and whom a run with splits takes.
_TAKEN = ("(from planned_windows where role = 'enroll')", "filled_plans")

_OUTSIDERS = f"""
with planned as (select distinct corpus, speaker from {{taken}})
select
    recording, path, channel, start_s, least(end_s - start_s, {_LONGEST_S}) as seconds,
    corpus as source_corpus, speaker as source_speaker
from segments
anti join planned using (corpus, speaker)
anti join (from segments semi join planned using (corpus, speaker)) using (recording)
where recording is not null and end_s - start_s >= 1
qualify row_number() over (
    partition by corpus, speaker order by end_s - start_s desc, recording, start_s, channel
) = 1
order by recording, start_s, channel
limit {_MOST}
"""


@dataclass(frozen=True)
class Source:
    """A row of ``condition_sources``."""

    recording: str
    path: str
    channel: int | None
    start_s: float
    seconds: float
    source_corpus: str | None = None
    source_speaker: str | None = None


def of_folder(recipe: Recipe) -> list[Source]:
    """Ordered by content, so neither the files' names nor their place change a sample."""
    if recipe.folder is None:
        return []
    files = {content_hash(file): file for file in files_at(recipe.folder, AUDIO_SUFFIXES)}
    if len(files) > _MOST:
        log.info("Condition %s takes %d of its %d files.", recipe.name, _MOST, len(files))
    # Averaging the microphones of an impulse response would make a comb filter.
    channel = 0 if recipe.kind == "reverb" else None
    sources = [
        Source(digest, str(file), channel, 0.0, min(probe(file).duration_s, _LONGEST_S))
        for digest, file in sorted(files.items())[:_MOST]
    ]
    return _enough(recipe, sources, f"{recipe.folder} has {len(sources)} different files")


def admitted(con: Connection, recipe: Recipe, found: list[Source]) -> list[Source]:
    """A folder's files, less those of erased speakers."""
    if not found or not (erased := Erased(con)):
        return found
    kept = [each for each in found if not is_their_source(erased, asdict(each))]
    tell_left_out(len(found) - len(kept), "file")
    return _enough(recipe, kept, f"{recipe.folder} has {len(kept)} files of others")


def outsiders(con: Connection, recipe: Recipe) -> list[Source]:
    """The longest segment of speakers whom no plan enrols, or else of those who fill none."""
    for taken in _TAKEN:
        sources = [Source(**row) for row in fetch(con, _OUTSIDERS.format(taken=taken))]
        if len(sources) >= _needed(recipe):
            break
    return _enough(recipe, sources, f"the store has {len(sources)} with too little audio to enrol")


def degrader(recipe: Recipe, sources: list[Source]) -> Callable[[Samples, str], Samples]:
    """The condition with its sounds in memory."""
    # It imports scipy.signal, which a clean embed should not wait for.
    from evalstore.etl.conditions.degrading import Degrader

    found = []
    for source in sources:
        path = Path(source.path)
        if content_hash(path) != source.recording:
            raise recipe.error(f"{path} has changed since it was chosen. Put it back.")
        [samples] = read_spans(path, [(source.start_s, source.seconds)], channel=source.channel)
        if not np.isfinite(samples).all() or not samples.size or samples.var() < _SILENT:
            raise recipe.error(f"{path} is silent, or has non-finite samples. Take it out.")
        found.append(samples)
    return Degrader(recipe, found)


def _needed(recipe: Recipe) -> int:
    return int(recipe.settings.get("talkers", 1))


def _enough(recipe: Recipe, sources: list[Source], supply: str) -> list[Source]:
    needed = _needed(recipe)
    if len(sources) < needed:
        fewer = ", or ask for fewer with ,talkers=N" if len(sources) > 1 else ""
        raise recipe.error(
            f"it needs {counted(needed, 'talker')} whom no run enrols, and "
            f"{supply}. Give a folder of other people's speech with ,from=FOLDER{fewer}."
        )
    return sources
