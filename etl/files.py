"""The files in a folder, less hidden ones."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.etl.faults import BadRow, BadRowsError, Place
from evalstore.etl.text import plain_suffix

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm")
AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".sph"),
    *(".m4a", ".m4b", ".mka", ".aac", ".aif", ".aiff"),
    *VIDEO_SUFFIXES,
)

Parts = tuple[str, ...]


def files_at(path: Path, suffixes: Sequence[str]) -> list[Path]:
    """The file itself, whatever its name, or those with these endings anywhere in a folder."""
    if not path.exists():
        raise EvalstoreError(f"{path} does not exist. Name a file or a folder.")
    if not path.is_dir():
        return [path]
    bad: list[BadRow] = []
    files = [path.joinpath(*parts) for parts in walk(path, bad)]
    if bad:
        raise BadRowsError(bad)
    if not (found := [file for file in files if plain_suffix(file) in suffixes]):
        raise EvalstoreError(f"{path} holds no {' '.join(suffixes)} file. Name one that does.")
    return list(map(Path, without_converted(list(map(str, found)), VIDEO_SUFFIXES)))


def without_converted(names: Sequence[str], originals: tuple[str, ...]) -> list[str]:
    """Leave out a file with one of those endings where a copy of its audio has the same stem."""
    copies = {name.rpartition(".")[0] for name in names if not name.lower().endswith(originals)}
    return [
        name
        for name in names
        if not (name.lower().endswith(originals) and name.rpartition(".")[0] in copies)
    ]


def walk(
    folder: Path, bad: list[BadRow], parts: Parts = (), inside: tuple[str, ...] = ()
) -> Iterator[Parts]:
    """Files in name order. A link to a folder that the walk is inside is not followed."""
    real = os.path.realpath(folder)
    if any(Path(outer).is_relative_to(real) for outer in inside):
        return
    try:
        with os.scandir(folder) as scan:
            children = sorted(scan, key=lambda child: child.name)
    except OSError as error:
        cause = f"cannot be listed: {error.strerror}"
        bad.append(BadRow(Place(folder), cause, "Check its permissions."))
        return
    for child in children:
        if child.name.startswith(".") or child.name == "__MACOSX":
            continue
        if child.is_symlink() and not os.path.exists(child):  # noqa: PTH110
            cause = "is a link to something that is missing"
            bad.append(BadRow(Place(Path(child)), cause, "Restore its target, or remove the link."))
        elif child.is_dir():
            yield from walk(Path(child), bad, (*parts, child.name), (*inside, real))
        elif child.is_file():
            yield (*parts, child.name)
