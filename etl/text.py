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
from evalstore.schema import limits

Keyed = dict[str, tuple[Place, str]]

_ENCODINGS = "utf-16, cp1252, cp949 or shift_jis"


def read_text(path: Path, encoding: str | None = None) -> str:
    """The file's text with ``\\n`` line ends and no byte-order mark. UTF-8 unless told."""
    with open_text(path, encoding, limits.TEXT_BYTES) as file:
        text = file.read()
    # Files joined with `cat` carry a mark at each seam.
    return text.replace("\ufeff", "")


@contextmanager
def open_text(path: Path, encoding: str | None, most: int) -> Iterator[IO[str]]:
    """For reading line by line. ``most`` is the limit on its size."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        limits.admit(path, most)
        formats.refuse_known(path)
        with opener(path, "rt", encoding=encoding or "utf-8") as file:
            yield file
    except (UnicodeError, LookupError) as error:
        if isinstance(error, KeyError | IndexError):
            raise
        raise not_text(path, encoding, error) from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise EvalstoreError(f"{path} cannot be read: {cause}. Check the file.") from error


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
    lines = enumerate(read_text(path, encoding).split("\n"), 1)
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
