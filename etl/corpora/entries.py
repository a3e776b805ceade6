"""What every corpus reader gives: labelled stretches of files that have not been opened yet."""

from dataclasses import dataclass, field
from pathlib import Path

from evalstore.etl.faults import BadRow, Place


@dataclass(slots=True)
class Entry:
    """One row of a manifest, or one file of a folder."""

    place: Place
    path: Path
    listed_path: str
    speaker: str
    name: str | None = None
    session: str | None = None
    language: str | None = None
    channel: int | None = None
    resampled_to: float | None = None
    start: float | None = None
    end: float | None = None
    in_samples: bool = False
    # How far the end may lie past the file's: manifests round, and decoders differ in padding.
    overshoot_s: float = 0.1
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass
class Listing:
    """All that a reader found. ``speakers`` says whose a row is, even if it gave no entry."""

    entries: list[Entry] = field(default_factory=list)
    bad: list[BadRow] = field(default_factory=list)
    speakers: dict[Place, str] = field(default_factory=dict)
