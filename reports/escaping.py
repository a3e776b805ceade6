"""Making any text stay text in Markdown, LaTeX, CSV or SQL."""

import re

from evalstore.etl.outputs.escaping import UNPRINTABLE, plain, spreadsheet
from evalstore.schema.connections import literal

_MARKDOWN = re.compile(
    r"[\\`*\[\]>|~#$@^]"
    r"|<(?![\d\s])|&(?=#?\w+;)"  # Tags and entities.
    r"|(?<![^\W_])_|_(?![^\W_])"  # Inside a word an underscore is no emphasis.
    r"|:(?=//)|(?<!\d):(?=[\w+-]+:)|(?<=www)\."  # Bare links and :emoji:.
)
_LIST_MARKER = re.compile(r"^(\s*)(?:([-+])|(\d+)([.)]))(?=\s|$)")

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\textquotedbl{}",
        "`": r"\textasciigrave{}",
    }
)


def sql(text: str) -> str:
    """A string constant that can be printed, and so copied from a page."""
    spelt = UNPRINTABLE.sub(lambda found: f"' || chr({ord(found[0])}) || '", literal(text))
    return spelt if spelt == literal(text) else f"({spelt})"


def markdown(text: str) -> str:
    escaped = _MARKDOWN.sub(r"\\\g<0>", plain(text))
    # Leading spaces would make a block of code.
    return re.sub("^ ", "&#32;", _LIST_MARKER.sub(r"\1\3\\\2\4", escaped))


def latex(text: str) -> str:
    """Doubled hyphens, apostrophes and commas are kept from joining into dashes and quotes."""
    return re.sub(r"([-',])(?=\1)", r"\1{}", plain(text).translate(_LATEX))


def csv_field(text: str) -> str:
    """One cell of a CSV file that a template lays out."""
    cell = spreadsheet(text)
    return '"' + cell.replace('"', '""') + '"' if re.search('[",;\t\r\n]', cell) else cell
