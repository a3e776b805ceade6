"""A folder of audio as a corpus: its folder names are the labels."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from evalstore.errors import counted
from evalstore.etl.corpora.entries import Entry, Listing
from evalstore.etl.corpora.layouts import label_by_paths
from evalstore.etl.faults import BadRow, Place, printable
from evalstore.etl.files import AUDIO_SUFFIXES, VIDEO_SUFFIXES, without_converted
from evalstore.etl.probe import Recording, probe_all
from evalstore.etl.text import plain_suffix
from evalstore.progress import log

_UNREAD_SUFFIXES = (
    *(".ac3", ".amr", ".ape", ".au", ".caf", ".gsm", ".pcm", ".shn", ".w64", ".wma", ".wv", ".wv1"),
    *(".avi", ".flv", ".mpeg", ".mpg", ".mts", ".ogv", ".wmv"),
)
_MANIFEST_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".list", ".parquet", ".tar", ".xlsx")
_CONVERT = "Convert each to FLAC, as in `ffmpeg -i a.avi a.flac`. The original may stay beside it."
_KINDS_SHOWN = 5
_LOSSLESS_SUFFIXES = (".wav", ".wave", ".flac", ".aif", ".aiff")
_CODEC_PADDING_S = 0.25


def is_sound(name: str) -> bool:
    """Whether a file is named as audio or video, in a format that is read or not."""
    return name.lower().endswith((*AUDIO_SUFFIXES, *_UNREAD_SUFFIXES))


def read_folder(root: Path, files: list[str], layout: str | None) -> Listing:
    """An entry for each audio file among ``files``, which are relative to the folder."""
    listing = Listing()
    sounds = list(filter(is_sound, files))
    taken = without_converted(without_converted(sounds, _UNREAD_SUFFIXES), VIDEO_SUFFIXES)
    copies = _copies(root, taken)
    taken = [name for name in taken if name not in copies]
    for name in taken:
        path = root / name
        if name.lower().endswith(AUDIO_SUFFIXES):
            listing.entries.append(Entry(Place(path), path, name, ""))
        else:
            listing.bad.append(BadRow(Place(path), "is in a format that is not read", _CONVERT))
    label_by_paths(listing, root, layout, manifest_hint(root))
    note_passed_over((name for name in files if not is_sound(name)), "that are not named as audio")
    note_passed_over({*sounds} - {*taken}, "that have a converted copy beside them")
    return listing


def _copies(root: Path, names: list[str]) -> set[str]:
    """Files with the stem and length of a better one. They would be enrolled and probed apart."""
    stems = Counter(name.rpartition(".")[0] for name in names)
    alike = [name for name in names if stems[name.rpartition(".")[0]] > 1]
    alike.sort(key=lambda name: not name.lower().endswith(_LOSSLESS_SUFFIXES))
    lengths: defaultdict[str, list[float]] = defaultdict(list)
    copies = set()
    for name, found in zip(alike, probe_all([root / name for name in alike]), strict=True):
        if isinstance(found, Recording):
            kept = lengths[name.rpartition(".")[0]]
            if any(abs(found.duration_s - length) <= _CODEC_PADDING_S for length in kept):
                copies.add(name)
            else:
                kept.append(found.duration_s)
    return copies


def note_passed_over(names: Iterable[str], which: str) -> None:
    """One line, however many files there are."""
    if kinds := Counter(PurePosixPath(name).suffix.lower() for name in names):
        ranked = sorted(kinds, key=lambda kind: (-kinds[kind], kind))
        shown = [f"{kinds[kind]:,} {kind or 'with no extension'}" for kind in ranked[:_KINDS_SHOWN]]
        if rest := sum(kinds[kind] for kind in ranked[_KINDS_SHOWN:]):
            shown.append(counted(rest, "other"))
        log.info("Passed over files %s: %s.", which, printable(", ".join(shown)))


def manifest_hint(root: Path) -> str:
    names = sorted(p.name for p in root.glob("[!.]*") if plain_suffix(p) in _MANIFEST_SUFFIXES)
    if (root / "utt2spk").exists():
        return " As a Kaldi directory, it lacks wav.scp."
    return f" These in it may be manifests: {', '.join(names[:8])}." if names else ""
