"""Finding a name in text, and telling names from labels that mean other things too."""

import re
from collections.abc import Callable, Collection, Iterable
from unicodedata import normalize

from evalstore.etl.diarization.meetings import COUNTED_OFF

STAND_IN = re.compile("erased-[0-9a-f]{8}")

# Labels such as s01 or day1, which also name sessions, takes, rooms and other corpora's speakers.
_NUMBERED = re.compile(
    r"(?i)[a-z]0?\d{1,2}|(sp|spkr?|speaker|day|sess|session|take|room|mic|ch|part)[ _-]?\d{1,2}"
)
# Labels that are everyday words of a corpus. With a capital, Ko and Val are names.
_EVERYDAY = re.compile(
    r"(?i:\d{1,5}|\w|test|train|dev|eval|valid|enroll?|probe|gallery|target|speaker|data|audio|wavs?"
    r"|clean|noise|music|other|unknown|none|all|male|female)"
    r"|val|ar|de|en|es|fr|hi|it|ja|ko|nl|pt|ru|zh"
)
_SAID_TO_BE_A_LABEL = re.compile(r"(?i)(speakers? |spk |['\"])\Z")

# These scripts put no space after a name, so each of their characters counts as a word. macOS
# writes a Korean syllable as its letters, and an accent as a character of its own.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\u1100-\u115f"
_WORD = re.compile(
    f"[{_UNSPACED}][\u1160-\u11ff\u3099\u309a]*|(?:[^\\W_{_UNSPACED}][\u0300-\u036f]*)+"
)
_MOST_REMEMBERED = 100_000


def is_anonymous(label: str) -> bool:
    """Whether every recording may have another speaker of this label. Not so with 19, or Su."""
    return bool(COUNTED_OFF.fullmatch(label) and not re.fullmatch(r"(?i)[1-9]\d|sp?[a-z]", label))


def is_generic(label: str) -> bool:
    """Whether the label says nothing about a person outside a column of speakers."""
    return bool(_NUMBERED.fullmatch(label) or _EVERYDAY.fullmatch(label)) or is_anonymous(label)


def words_of(name: str) -> list[str]:
    return [normalize("NFC", word).casefold() for word in _WORD.findall(name)]


class Mentions:
    """Finds names as whole words, in any case. A generic label is found only in prose.

    ``stand_in`` gives the stand-in for words that are a name, and ``lengths`` are how many words
    the names have. ``other_labels`` are other people's labels that have such a name in them.
    """

    def __init__(self, stand_in: Callable[[str], str | None], lengths: Iterable[int]) -> None:
        self.other_labels: set[str] = set()
        self._stand_in_of_words = stand_in
        self._lengths = sorted(set(lengths), reverse=True)
        self._nameless: set[str] = set()

    def protect(self, labels: Iterable[str]) -> None:
        """Take these for other people, such as Mary Ann where Ann is erased."""
        self.other_labels |= {each for each in labels if self._spans(each, (), prose=True)}

    def mentioned(self, text: str | None, *, prose: bool = False) -> bool:
        return bool(text and self._spans(text, self.other_labels, prose=prose))

    def scrubbed(self, text: str, *, prose: bool = False, protected: Collection[str] = ()) -> str:
        """With a stand-in for each mention."""
        spans = self._spans(text, [*self.other_labels, *protected], prose=prose)
        for start, end, stand_in in reversed(spans):
            text = text[:start] + stand_in + text[end:]
        return text

    def _spans(
        self, text: str, protected: Collection[str], *, prose: bool
    ) -> list[tuple[int, int, str]]:
        """Each mention's start, end and stand-in."""
        if not self._lengths or text in self._nameless:
            return []
        candidates = self._candidates(text)
        if not candidates and len(self._nameless) < _MOST_REMEMBERED:
            self._nameless.add(text)
        found: list[tuple[int, int, str]] = []
        for start, end, stand_in in candidates:
            overlaps = any(start < stop and begin < end for begin, stop, _ in found)
            of_another = any(x in text[max(0, end - len(x)) : start + len(x)] for x in protected)
            if not (overlaps or of_another) and _means_a_person(text, start, end, prose=prose):
                found.append((start, end, stand_in))
        return sorted(found)

    def _candidates(self, text: str) -> list[tuple[int, int, str]]:
        """The runs of words that are spelled like a name, the longest first."""
        places, words = list(_WORD.finditer(text)), words_of(text)
        return [
            (places[at].start(), places[at + length - 1].end(), stand_in)
            for length in self._lengths
            for at in range(len(words) - length + 1)
            if (stand_in := self._stand_in_of_words(" ".join(words[at : at + length])))
        ]


def _means_a_person(text: str, start: int, end: int, *, prose: bool) -> bool:
    label = normalize("NFC", text[start:end])
    if not is_generic(label):
        return True
    if not prose:
        return False
    if _EVERYDAY.fullmatch(label):
        return bool(_SAID_TO_BE_A_LABEL.search(text, 0, start))
    is_part_of_a_path = "/" in text[:start].rpartition(" ")[2]
    return not is_part_of_a_path
