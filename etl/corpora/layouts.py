"""Labels from the folders and names in the paths of audio files."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from evalstore.errors import EvalstoreError, counted
from evalstore.etl.corpora.entries import Listing
from evalstore.etl.faults import RowError, noting
from evalstore.etl.files import Parts
from evalstore.progress import log

_IGNORED_LEVELS = ("*", "_", "...", "clip", "file")
# The parts of a data set. Dev and Val are also first names.
_SPLIT = re.compile(
    r"(?i)train(ing)?|test(ing|s)?|eval(uation)?|valid(ation)?|development|enroll?(ment)?s?"
    r"|probes?|gallery|query|(?P<name>dev|val)"
)


def label_by_paths(listing: Listing, source: Path, layout: str | None, hint: str = "") -> None:
    """Label entries by ``layout``, or by the usual speaker/session. Their own labels stay.

    ``hint`` ends the message for paths that have no folders.
    """
    files = [_parts(entry.listed_path) for entry in listing.entries]
    pattern = _Layout(layout or _usual_layout(source, files, hint))
    entries, listing.entries = listing.entries, []
    above = defaultdict(set)
    for entry, parts in zip(entries, files, strict=True):
        with noting(listing.bad, entry.place):
            labels = pattern.labels(parts)
            entry.speaker = labels.pop("speaker")
            session, language = labels.pop("session", None), labels.pop("language", None)
            entry.session, entry.language = entry.session or session, entry.language or language
            entry.attributes = labels | entry.attributes
            listing.entries.append(entry)
            above[entry.speaker].add(parts[: pattern.speaker_level])
    if spread := sorted(speaker for speaker, folders in above.items() if len(folders) > 1):
        log.warning(
            "Taken as one person each: %s found under several folders, such as %s. If they are "
            "different people, add +speaker to that level of --layout: language+speaker/speaker.",
            counted(len(spread), "speaker label"),
            spread[0],
        )


def usual_speakers(paths: Sequence[str]) -> list[str] | None:
    """Each path's speaker under the usual layout, unless that is in doubt."""
    files = list(map(_parts, paths))
    with suppress(EvalstoreError, RowError):
        pattern = _Layout(_usual_layout(Path(), files, ""))
        return [pattern.labels(parts)["speaker"] for parts in files]
    return None


def _parts(path: str) -> Parts:
    return tuple(path.lstrip("/").split("/"))


def _usual_layout(source: Path, files: list[Parts], hint: str) -> str:
    """Speaker and session below any single wrapper folders, unless that is in doubt."""
    depth = 0
    while len(_names(files, depth, 1)) == 1 and _names(files, depth, 2):
        depth += 1
    first, second = {name for (name,) in _names(files, depth, 1)}, _names(files, depth, 2)
    wrappers = "*/" * depth
    if files and (not first or first == {"clips"}):
        raise EvalstoreError(
            f"{source} has no folder for each speaker. Sort the files into speaker folders, take "
            f"the speaker from their names, as in --layout '{wrappers}{'*/' * len(first)}"
            f"{{speaker}}_*', or ingest a manifest.{hint}"
        )
    lower = {name for _, name in second}
    # Up to five folders are too few for a run, so less is needed to doubt that they are speakers.
    many = len(first) * (3 if len(first) <= 5 else 10)
    if not (_are_splits(first) or (len(first) <= 10 and len(second) >= many and len(lower) >= 6)):
        return f"{wrappers}speaker/session"
    readings = {"speaker/session": first, "*/speaker/session": lower}
    if len(lower) < len(second):
        readings["speaker/speaker/session"] = {"/".join(pair) for pair in second}
    if all(len(parts) == depth + 2 for parts in files):
        for mark in "-_":
            if all(mark in parts[-1] for parts in files):
                readings[f"*/{{speaker}}{mark}*"] = {parts[-1].split(mark)[0] for parts in files}
    raise _unclear(source, {wrappers + layout: names for layout, names in readings.items()})


def _are_splits(folders: set[str]) -> bool:
    """Whether one is plainly named as a split, or half hold such a word, as vox1_dev_wav does."""
    words = (re.split(r"[\W\d_]+", folder) for folder in folders)
    return any(found and not found["name"] for found in map(_SPLIT.fullmatch, folders)) or (
        2 * sum(any(map(_SPLIT.fullmatch, each)) for each in words) >= max(1, len(folders))
    )


def _unclear(source: Path, readings: Mapping[str, set[str]]) -> EvalstoreError:
    lines = [
        f"  --layout {shlex.quote(layout)} gives {counted(len(names), 'speaker')}: "
        + ", ".join(sorted(names)[:4] + ["..."] * (len(names) > 4))
        for layout, names in readings.items()
        if names
    ]
    return EvalstoreError(
        "\n".join([f"It is unclear which folders of {source} are the speakers.", *lines])
        + "\nRun it again with the right one, or with your own. For folders of languages, write "
        "language for their *."
    )


def _names(files: list[Parts], depth: int, levels: int) -> set[Parts]:
    """The distinct runs of that many folder names, starting at a depth."""
    return {parts[depth : depth + levels] for parts in files if len(parts) > depth + levels}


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
