"""A folder of audio as a corpus: its folder names are the labels."""

import re
import shlex
from collections import defaultdict
from pathlib import Path

from evalstore.errors import EvalstoreError, counted
from evalstore.etl.corpora.entries import Entry, Listing
from evalstore.etl.decoders import CONVERT
from evalstore.etl.faults import BadRow, Place, RowError, noting
from evalstore.etl.files import AUDIO_SUFFIXES, Parts, walk
from evalstore.etl.text import plain_suffix
from evalstore.progress import log

_UNREAD_SUFFIXES = (
    *(".3gp", ".amr", ".ape", ".au", ".caf", ".gsm", ".m4b", ".mka", ".pcm", ".shn"),
    *(".w64", ".wma", ".wv", ".wv1"),
)
_MANIFEST_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".list", ".parquet", ".xlsx")
_IGNORED_LEVELS = ("*", "_", "...", "clip", "file")


def read_folder(root: Path, layout: str | None) -> Listing:
    """Label every audio file under the folder by ``layout``, or by the usual speaker/session."""
    listing = Listing()
    files = _audio_files(root, listing.bad)
    if not files and not listing.bad:
        raise EvalstoreError(
            f"{root} holds no audio files ({' '.join(AUDIO_SUFFIXES)}). "
            f"Name a folder of speakers, or a manifest.{_manifest_hint(root)}"
        )
    pattern = _Layout(layout or _usual_layout(root, files))
    above = defaultdict(set)
    for parts in files:
        path = root.joinpath(*parts)
        with noting(listing.bad, Place(path)):
            labels = pattern.labels(parts)
            entry = Entry(Place(path), path, "/".join(parts), labels.pop("speaker"))
            entry.session, entry.language = (
                labels.pop("session", None),
                labels.pop("language", None),
            )
            entry.attributes = labels
            listing.entries.append(entry)
            above[entry.speaker].add(parts[: pattern.speaker_level])
    if spread := sorted(speaker for speaker, folders in above.items() if len(folders) > 1):
        log.warning(
            "Taken as one person each: %s found under several folders, such as %s. If they are "
            "different people, add +speaker to that level of --layout: language+speaker/speaker.",
            counted(len(spread), "speaker label"),
            spread[0],
        )
    return listing


def _audio_files(root: Path, bad: list[BadRow]) -> list[Parts]:
    """Audio in a format that is not read is a bad row, unless it has a converted twin."""
    files = list(walk(root, bad))
    audio = [parts for parts in files if parts[-1].lower().endswith(AUDIO_SUFFIXES)]
    if unread := [parts for parts in files if parts[-1].lower().endswith(_UNREAD_SUFFIXES)]:
        stems = {Path(*parts).with_suffix("") for parts in audio}
        bad += [
            BadRow(Place(root.joinpath(*parts)), "is in a format that is not read", CONVERT)
            for parts in unread
            if Path(*parts).with_suffix("") not in stems
        ]
    return audio


def _usual_layout(root: Path, files: list[Parts]) -> str:
    """Speaker and session below any single wrapper folders, unless that is in doubt."""
    depth = 0
    while len(_names(files, depth, 1)) == 1 and _names(files, depth, 2):
        depth += 1
    first, second = _names(files, depth, 1), _names(files, depth, 2)
    wrappers = "*/" * depth
    if files and (not first or first == {("clips",)}):
        raise EvalstoreError(
            f"{root} has no folder for each speaker. Sort the files into speaker folders, take the "
            "speaker from their names, as in --layout '{speaker}_*', or ingest a manifest."
            f"{_manifest_hint(root)}"
        )
    lower = {name for _, name in second}
    # Up to five folders are too few for a run, so less is needed to doubt that they are speakers.
    many = len(first) * (3 if len(first) <= 5 else 10)
    if len(first) <= 10 and len(second) >= many and len(lower) >= 6:
        readings = [("speaker/session", {name for (name,) in first}), ("*/speaker/session", lower)]
        if len(lower) < len(second):
            readings.append(("speaker/speaker/session", {"/".join(pair) for pair in second}))
        lines = [
            f"  --layout {shlex.quote(wrappers + layout)} gives {counted(len(names), 'speaker')}: "
            + ", ".join(sorted(names)[:4] + ["..."] * (len(names) > 4))
            for layout, names in readings
        ]
        raise EvalstoreError(
            "\n".join([f"It is unclear which folders of {root} are the speakers.", *lines])
            + "\nRun it again with the right one. For folders of languages, write language for "
            "the last *."
        )
    return f"{wrappers}speaker/session"


def _names(files: list[Parts], depth: int, levels: int) -> set[Parts]:
    """The distinct runs of that many folder names, starting at a depth."""
    return {parts[depth : depth + levels] for parts in files if len(parts) > depth + levels}


def _manifest_hint(root: Path) -> str:
    names = sorted(p.name for p in root.glob("[!.]*") if plain_suffix(p) in _MANIFEST_SUFFIXES)
    if (root / "utt2spk").exists():
        return " As a Kaldi directory, it lacks wav.scp."
    return f" These in it may be manifests: {', '.join(names[:8])}." if names else ""


class _Layout:
    """A level is a word that names a folder, or a template such as ``{speaker}_*``."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._levels = [self._level(level.strip()) for level in re.split(r"[/\\]", text.strip("/"))]
        named = [
            i
            for i, (_, labels, _) in enumerate(self._levels)
            if "speaker" in "+".join(labels).split("+")
        ]
        if not named:
            raise EvalstoreError(
                f"--layout {text} names no speaker. Name each level below the folder, as in "
                "language/speaker/session, '*/speaker' or '{speaker}_*'."
            )
        self.speaker_level, self._needed = named[0], named[-1]

    @staticmethod
    def _level(text: str) -> tuple[re.Pattern[str], list[str], bool]:
        """Its pattern, the labels of each group, and whether it may be the file's own name."""
        if "{" not in text:
            ignored = text.lower() in _IGNORED_LEVELS or "*" in text
            return re.compile("(.+)", re.DOTALL), ["" if ignored else text.lower()], False
        pieces = re.split(r"\{([\w+]+)\}", text)
        literals = (re.escape(piece).replace(r"\*", ".*?") for piece in pieces[::2])
        return re.compile("(.+?)".join(literals)), [label.lower() for label in pieces[1::2]], True

    def labels(self, parts: Parts) -> dict[str, str]:
        """The file's labels. One that is named at several levels is joined with slashes."""
        found = defaultdict(list)
        for level, (pattern, labels, may_be_file) in enumerate(self._levels):
            match = None
            if level < len(parts) - 1:
                match = pattern.fullmatch(parts[level])
            elif level == len(parts) - 1 and may_be_file:
                match = pattern.fullmatch(Path(parts[-1]).stem) or pattern.fullmatch(parts[-1])
            elif level > self._needed:
                break
            if not match:
                raise RowError(
                    f"has no speaker under the layout {self._text}",
                    "Move the file into its speaker's folder, or give another --layout.",
                )
            for names, value in zip(labels, match.groups(), strict=True):
                for name in filter(None, names.split("+")):
                    found[name].append(value)
        return {name: "/".join(values) for name, values in found.items()}
