"""Limits on input, far above real use, so that a wrong file is refused before it fills memory."""

import gzip
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.schema import sources

TEXT_BYTES = 2 * 10**9
WORKBOOK_BYTES = 10**9
VECTOR_BYTES = 32 * 10**9
DIMENSIONS = 65_536
SAMPLE_RATES = (1_000, 1_536_000)
CHANNELS = 256
RECORDING_S = 7 * 86_400


def admit(path: Path, most: int) -> None:
    """Call it before a user's file is read. A packed file counts with what it unpacks to."""
    if not path.is_file():
        return
    sources.note(path)
    size, suffix = path.stat().st_size, path.suffix.lower()
    if suffix == ".gz":
        # Its stated size wraps at 4 GB. Seeking unpacks it without keeping anything, and leaves
        # a damaged file for the reader to describe.
        with suppress(OSError, EOFError, zlib.error), gzip.open(path) as file:
            size = file.seek(most + 1)
    elif suffix in (".xlsx", ".xlsm", ".npz"):
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > most:
        raise EvalstoreError(
            f"{path} holds more than the limit of {most / 1e9:g} GB for such a file. Check that it "
            "is the right one, or split it."
        )


def audio_excess(rate: int, channels: int, seconds: float) -> str | None:
    """How a recording lies beyond the limits, if it does."""
    if not SAMPLE_RATES[0] <= rate <= SAMPLE_RATES[1]:
        return "has {:,} samples a second, outside the limits of {:,} to {:,}".format(
            rate, *SAMPLE_RATES
        )
    if channels > CHANNELS:
        return f"has {channels:,} channels, above the limit of {CHANNELS}"
    if seconds > RECORDING_S:
        return f"is longer than the limit of {RECORDING_S // 86_400} days"
    return None
