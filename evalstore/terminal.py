"""Names come from other people's files, and their control characters would drive a terminal."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO, cast

# Direction marks reorder what stands around them. Surrogates are a file name's undecoded bytes.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_LINE = 2000


def escaped(text: str) -> str:
    """With every control character but tabs and line ends written out, as in ``\\x1b``."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def message(text: str) -> str:
    """An error or a note. A line that quotes a huge value loses its middle."""
    half = _LONGEST_LINE // 2
    lines = (
        line if len(line) <= _LONGEST_LINE else f"{line[:half]} ... {line[-half:]}"
        for line in text.split("\n")
    )
    return escaped("\n".join(lines))


class _Escaping:
    """A text stream that escapes all that is written to it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(escaped(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self._stream.writelines(map(escaped, lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def printing(*, is_data: bool) -> Iterator[None]:
    """Escape stdout in this block, unless it is data on its way to a file or a program.

    Text for people is escaped in a pipe too, since `head` and `tee` pass it on to a terminal.
    """
    if sys.stdout is None or (is_data and not sys.stdout.isatty()):
        yield
    else:
        with redirect_stdout(cast(TextIO, _Escaping(sys.stdout))):
            yield
