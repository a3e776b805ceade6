"""Naming a file that is in another format than its reader takes, with the way to convert it."""

import codecs
import gzip
import re
import zlib
from contextlib import suppress
from pathlib import Path

from evalstore.errors import EvalstoreError

PICKLE = (
    "a pickle, which can run code and is never loaded",
    "If you trust it, load it in Python, and save its arrays with numpy.savez or its rows as CSV.",
)
_UNPACK = "Unpack it with {}, and name what was in it."
_VECTORS = "Vectors in it are read with --as embeddings, if its name ends in {}."
_AS_CSV = "Save a table in it as CSV with {}."
_LIST_IT = "Name the folder that holds it, or a manifest that lists it."

# How a file begins, what it then is, and what to do. The first that fits counts.
_BINARY = [
    (rb"\x89HDF\r\n", "an HDF5 file", f"{_VECTORS.format('.h5')} {_AS_CSV.format('h5py')}"),
    (
        rb"\x93NUMPY",
        "a NumPy array",
        f"{_VECTORS.format('.npy')} {_AS_CSV.format('numpy.savetxt')}",
    ),
    (rb'.{4}\0{4}\{"', "a safetensors file", _VECTORS.format(".safetensors")),
    (rb"\S+ \0B[FDC][VM]", "a binary Kaldi archive", _VECTORS.format(".ark")),
    (rb"\x80[\x02-\x05]|PK\x03\x04.{26}[^/]*/data\.pkl", *PICKLE),
    (rb"PK\x03\x04.{26}[^\0]*\.npy", "a NumPy archive", _VECTORS.format(".npz")),
    (
        rb"PK\x03\x04.{26}(\[Content_Types]|_rels/|docProps/|xl/|mimetype)|\xd0\xcf\x11\xe0",
        "an office document",
        "Save it as CSV.",
    ),
    (rb"PK\x03\x04", "a zip archive", _UNPACK.format("unzip")),
    (rb".{257}ustar(\x0000|  \0)", "a tar archive", _UNPACK.format("`tar -xf`")),
    (rb"\x1f\x8b", "packed with gzip", _UNPACK.format("gunzip")),
    (rb"BZh\d1AY&SY", "packed with bzip2", _UNPACK.format("bunzip2")),
    (rb"\xfd7zXZ\0", "packed with xz", _UNPACK.format("unxz")),
    (rb"\x28\xb5\x2f\xfd", "packed with Zstandard", _UNPACK.format("unzstd")),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7z or RAR archive", _UNPACK.format("7z")),
    (rb"PAR1\x15", "a Parquet file", "Where a table is read, end its name in .parquet."),
    (rb"ARROW1\0|\xff{4}", "an Arrow file", "Save it as Parquet with pyarrow or datasets."),
    (rb"MATLAB \d\.\d MAT", "a MATLAB file", "Load it in Python, and save it as npz or CSV."),
    (rb"SQLite format 3\0", "an SQLite database", _AS_CSV.format("sqlite3")),
    (rb".{8}DUCK.\0", "a DuckDB file", "Name a store with --db, or add it with `evalstore merge`."),
    (rb"ooBinaryFile", "a binary Praat file", "Save it from Praat as a text file."),
    (rb"%PDF-\d", "a PDF file", "Copy what it lists into a CSV file."),
    (
        rb"(RIFF|RF64).{4}WAVE|fLaC[\0\x80]|OggS\0|ID3[\x02-\x04]|NIST_1A\n|.{4}ftyp|\x1aE\xdf\xa3",
        "an audio or video file",
        _LIST_IT,
    ),
]
_HEAD = 4096
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")


def refuse_known(path: Path) -> None:
    """Raise if the file's first bytes show a binary format."""
    start = head(path)
    for pattern, what, remedy in _BINARY:
        if re.match(pattern, start, re.DOTALL):
            raise unread(path, what, remedy)


def unread(path: Path, what: str, remedy: str) -> EvalstoreError:
    return EvalstoreError(f"{path} is {what}. {remedy}")


def is_binary(path: Path) -> bool:
    """Whether no encoding would make text of it. Text has no control characters."""
    start = head(path)
    for encoding in ("latin-1", *_WIDE):
        with suppress(UnicodeError):
            text = codecs.getincrementaldecoder(encoding)().decode(start)
            # Most pairs of bytes are some letter in UTF-16, so that takes a mark or lines too.
            likely = encoding not in _WIDE or re.search(r"^\ufeff|[ -~]\r?\n", text)
            if likely and not _CONTROL.search(text):
                return False
    return True


def head(path: Path) -> bytes:
    """The first bytes, unpacked. A pipe has none to spare, and its reader describes a bad file."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with suppress(OSError, EOFError, zlib.error):
        if path.is_file():
            with opener(path, "rb") as file:
                return file.read(_HEAD)
    return b""
