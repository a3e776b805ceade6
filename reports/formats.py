"""Which format a report takes. Commands import this, so it stays light."""

from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.options import File

EXTENSIONS = {
    ".txt": "text",
    ".md": "markdown",
    ".html": "html",
    ".htm": "html",
    ".tex": "latex",
    ".csv": "csv",
    ".json": "json",
}


def choose_format(format: str | None, output: File | None, template: Path | None) -> str:
    if format is None and output is not None:
        format = EXTENSIONS.get(Path(output).suffix.lower())
    if format is None and template is not None:
        # Such as page.html.j2, whose values must be escaped as HTML wherever they are written.
        named = (EXTENSIONS.get(suffix.lower()) for suffix in reversed(template.suffixes))
        format = next(filter(None, named), None)
    if format is None and output is None:
        format = "text"
    if format is None or format not in EXTENSIONS.values():
        formats = "|".join(dict.fromkeys(EXTENSIONS.values()))
        raise EvalstoreError(
            f"{format or output}: that names no report format. End the file in "
            f"{', '.join(EXTENSIONS)}, or give --format {formats}."
        )
    return format
