"""Text files, gzipped or not."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from evalstore.errors import EvalstoreError
from evalstore.etl import formats
from evalstore.etl.faults import BadRow, Place
from evalstore.schema import limits, memory

Keyed = dict[str, tuple[Place, str]]

_ENCODINGS = "utf-16, cp1252, cp949 or shift_jis"
# The least that Python takes for a numbered line, besides its text.
_LINE_BYTES = 120


def read_text(path: Path, encoding: str | None = None) -> str:
    """The file's text with ``\\n`` line ends and no byte-order mark. UTF-8 unless told."""
    with open_text(path, encoding, limits.TEXT_BYTES) as (file, size):
        memory.require(path, 2 * size)
        text = file.read()
    # Files joined with `cat` carry a mark at each seam.
    return text.replace("\ufeff", "")


@contextmanager
def open_text(path: Path, encoding: str | None, most: int) -> Iterator[tuple[IO[str], int]]:
    """The file, and its size when unpacked. ``most`` is the limit on that."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        size = limits.admit(path, most)
        formats.refuse_known(path)
        with opener(path, "rt", encoding=encoding or "utf-8") as file:
            yield file, size
    except (UnicodeError, LookupError) as error:
        if isinstance(error, KeyError | IndexError):
            raise
        raise not_text(path, encoding, error) from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise EvalstoreError(f"{path} cannot be read: {cause}. Check the file.") from error


def line_blocks(path: Path, file: IO[str], characters: int) -> Iterator[tuple[int, str]]:
    """Whole lines, about that many characters at a time, with the number of the first."""
    first = 1
    while text := file.read(characters) + file.readline(limits.LINE_CHARACTERS + 1):
        check_lines(path, text, first)
        yield first, text.replace("\ufeff", "")
        first += text.count("\n")


def check_lines(path: Path, text: str, first: int = 1) -> None:
    """Refuse a line that is longer than the limit."""
    at, most = 0, limits.LINE_CHARACTERS
    while len(text) - at > most:
        if (end := text.rfind("\n", at, at + most + 1)) < 0:
            place = Place(path, first + text.count("\n", 0, at))
            raise EvalstoreError(
                f"{place} is longer than the limit of {most:,} characters. Check that it is the "
                "right file, with a line for each row."
            )
        at = end + 1


def not_text(path: Path, encoding: str | None, error: Exception) -> EvalstoreError:
    if isinstance(error, LookupError):
        return EvalstoreError(f"--encoding {encoding} is not known. Give one such as {_ENCODINGS}.")
    if formats.is_binary(path):
        return formats.unread(
            path,
            "a binary file of a kind that is not read",
            "Have the program that made it write text, such as CSV.",
        )
    return EvalstoreError(
        f"{path} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding with "
        f"--encoding, such as {_ENCODINGS}."
    )


def read_lines(path: Path, encoding: str | None) -> list[tuple[int, str]]:
    """Each line with its number, less blank ones and comments."""
    check_lines(path, text := read_text(path, encoding))
    memory.require(path, 2 * len(text) + _LINE_BYTES * text.count("\n"))
    lines = enumerate(text.split("\n"), 1)
    return [(n, line) for n, line in lines if line.strip() and not line.startswith("# ")]


def read_keyed(path: Path, encoding: str | None, bad: list[BadRow]) -> Keyed:
    """The ``key value`` lines of a file. A key with two values is bad, and gets neither."""
    found: Keyed = {}
    clashing = set()
    for number, line in read_lines(path, encoding):
        key, *rest = line.strip().split(maxsplit=1)
        value = "".join(rest)
        first, first_value = found.setdefault(key, (Place(path, number), value))
        if value != first_value:
            clashing.add(key)
            cause = f"{key} has another value on line {first.number}"
            bad.append(BadRow(Place(path, number), cause, "Keep one line for each key."))
    return {key: item for key, item in found.items() if key not in clashing}


def plain_suffix(path: Path) -> str:
    """The extension in lower case, less any ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
