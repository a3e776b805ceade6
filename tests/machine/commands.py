"""Running a line through the command's own entry, in this process."""

import html
import random
import re
import shlex
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch
from urllib.error import HTTPError
from urllib.parse import urljoin
from urllib.request import ProxyHandler, build_opener

import duckdb
from click.testing import CliRunner

from evalstore.commands import main
from evalstore.etl.voices import write_corpus

HOME = Path("home")
STORE = HOME / "store.duckdb"
GATE_OUTCOMES = (3, 4)
_PAGES = 8


def words_of(line):
    words = shlex.split(line)
    return words if "--db" in words else [*words, "--db", str(STORE)]


def run(line):
    """The message of a refusal, or nothing where it went well. Any other exception is raised."""
    result = CliRunner().invoke(main, words_of(line), catch_exceptions=False)
    if result.exit_code == 0 or (line.startswith("gate") and result.exit_code in GATE_OUTCOMES):
        return None
    assert "Error: " in result.stderr, f"It ended with {result.exit_code}: {result.output}"
    return result.stderr.rpartition("Error: ")[2].strip()


@contextmanager
def made_for_walking():
    """Stores are not compressed, so that their bytes can be searched. Slow parts are cut short."""
    connect = duckdb.connect

    def plainly(*arguments, **options):
        con = connect(*arguments, **options)
        con.execute("set force_compression = 'uncompressed'; set threads = 1")
        return con

    with (
        patch.object(duckdb, "connect", plainly),
        patch("evalstore.explorer.server.Explorer.wait", _browse),
        patch("evalstore.etl.voices.write_corpus", partial(write_corpus, speakers=6)),
        patch("evalstore.embed.costs.record", lambda *_, **__: None),
    ):
        yield


def _browse(explorer):
    """In place of waiting for Ctrl-C, follow a few links."""
    opener, draw = build_opener(ProxyHandler({})), random.Random(0)
    seen, links = set(), [explorer.url]
    while links and len(seen) < _PAGES:
        seen.add(address := links.pop(draw.randrange(len(links))))
        try:
            with opener.open(address) as answer:
                page = answer.read().decode(errors="replace")
        except HTTPError as error:
            error.close()
            assert error.code < 500, f"The explorer failed at {address}"  # noqa: PT017
            continue
        found = (urljoin(address, html.unescape(a)) for a in re.findall(r'<a href="([^"#]+)', page))
        links += [a for a in dict.fromkeys(found) if a.startswith(explorer.url) and a not in seen]
