"""Finding the files that a manifest or an scp names."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from evalstore.etl.containers import is_at_hand
from evalstore.etl.faults import RowError

# SpeechBrain writes {data_root}/x.wav or $data_root/x.wav, to be filled in on loading.
_PLACEHOLDER = re.compile(r"^(\{\w+\}|\$[\w.]+|\$\{\w+\})/+")
_URL = re.compile(r"[a-z][a-z0-9]+://")


def tidy(listed: str) -> str:
    """A listed path with forward slashes and no ``./``, the same on every system."""
    text = _PLACEHOLDER.sub("", listed.replace("\\", "/"))
    return unicodedata.normalize("NFC", re.sub(r"(?<![^/])\./|(?<=/)/", "", text))


class Resolver:
    """Tries a relative path from ``root``, then from the manifest's folder and its ancestors.

    A path from another machine is found under ``root`` by its longest tail that exists there.
    ``by_tail`` has those files, each with the one path that it may stand for.
    """

    def __init__(self, folder: Path, root: Path | None = None, subfolder: str = "") -> None:
        self._tried = f"{root}, {folder}" if root else folder
        self._root = root
        near = [root, folder] if root else [folder]
        self._bases = [*(base / subfolder for base in near if subfolder), *near, *folder.parents]
        self._found: dict[str, Path] = {}
        self.by_tail: dict[Path, str] = {}

    def find(self, listed: str) -> Path:
        """The file's absolute path, or a ``RowError``."""
        if _URL.match(listed):
            raise RowError(f"{listed} is a URL", "Download the audio, and list the local files.")
        if listed not in self._found:
            found = next(filter(is_at_hand, self._places(listed)), None) or self._moved(listed)
            if found is None:
                raise RowError(
                    f"the audio file {listed} is missing",
                    "Correct the path, or give the audio's folder with --audio-root. Relative "
                    f"paths were tried from {self._tried} and the folders above it.",
                )
            self._found[listed] = _without_dots(found)
        return self._found[listed]

    def _places(self, listed: str) -> Iterator[Path]:
        spellings = _spellings(listed)
        return (base / spelling for base in self._bases for spelling in spellings)

    def _moved(self, listed: str) -> Path | None:
        if self._root is None:
            return None
        paths = (spelling.split("/") for spelling in _spellings(listed))
        tails = (self._root.joinpath(*parts[i:]) for parts in paths for i in range(1, len(parts)))
        found = next(filter(is_at_hand, tails), None)
        if found and (other := self.by_tail.setdefault(found, tidy(listed))) != tidy(listed):
            raise RowError(
                f"{listed} and {other} would both be {found}",
                "Give --audio-root the folder that holds the folders of both.",
            )
        return found


def _without_dots(path: Path) -> Path:
    """Links after the last ``..`` keep their names: a shard is known by its extension."""
    up = max((i + 1 for i, part in enumerate(path.parts) if part == ".."), default=0)
    return Path(*path.parts[:up]).resolve().joinpath(*path.parts[up:]) if up else path


def _spellings(listed: str) -> list[str]:
    text = tidy(listed)
    if text.startswith("~/"):
        text = f"{Path.home()}{text[1:]}"
    # macOS stores Korean and accented names decomposed, while editors compose them.
    return list(dict.fromkeys((text, unicodedata.normalize("NFD", text), listed)))
