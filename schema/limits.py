"""Limits on input, far above real use, so that a wrong file is refused before it fills memory."""

import gzip
import os
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.schema import memory, sources

TEXT_BYTES = 2 * 10**9
WORKBOOK_BYTES = 10**9
PROTOCOL_BYTES = 10**6
VECTOR_BYTES = 32 * 10**9
DIMENSIONS = 65_536
LINE_CHARACTERS = 1_000_000
JSON_LEVELS = 100
# Names have 255 bytes, and those of the log and the spool are longer than the store's.
STORE_NAME_BYTES = 230
SAMPLE_RATES = (1_000, 1_536_000)
CHANNELS = 256
RECORDING_S = 7 * 86_400

# DuckDB handles 2,048 rows at a time and 8,192 in a row group, whatever their width, and gets a
# quarter of the memory. Up to the usual widths, that is never what runs out first.
_USUAL_DIMENSIONS, _BYTES_PER_DIMENSION = 4_096, 100_000


def admit(path: Path, most: int) -> int:
    """Call it before a user's file is read. Returns its size: unpacked, and 0 for a pipe."""
    if not path.is_file():
        return 0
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
        limit = f"{most / 1e9:g} GB" if most >= 1e9 else f"{most / 1e6:g} MB"
        raise EvalstoreError(
            f"{path} holds more than the limit of {limit} for such a file. Check that it is the "
            "right one, or split it."
        )
    return size


def check_dimensions(where: str, dim: int) -> None:
    if dim > DIMENSIONS:
        raise EvalstoreError(
            f"{where} has vectors of {dim:,} numbers, above the limit of {DIMENSIONS:,}. Check "
            "that rows and columns are not swapped."
        )
    if dim > _USUAL_DIMENSIONS:
        memory.require(f"{where}, with {dim:,} numbers in a vector", _BYTES_PER_DIMENSION * dim)


def check_store_name(path: Path) -> None:
    if len(os.fsencode(path.name)) > STORE_NAME_BYTES:
        raise EvalstoreError(
            f"{path.name} is too long for a store's name. Give --db one of at most "
            f"{STORE_NAME_BYTES} bytes."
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
