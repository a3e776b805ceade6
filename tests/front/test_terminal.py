"""What a terminal is sent: no control character of a name, and a help that can be read."""

import csv
import io
import json
import re
import sys
from contextlib import redirect_stdout

import numpy as np
import pytest

from evalstore import Store, terminal
from evalstore.progress import log

NAME = "a\x1b[31m\x07\r\x08\x9b\u202ez"
RAW = re.compile("[\x1b\x07\r\x08\x9b\u202e]")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("odd") / f"{NAME}.duckdb")
    rng, who = np.random.default_rng(0), np.repeat(np.arange(8), 14)
    store.ingest(
        rng.normal(size=(8, 16))[who] + rng.normal(size=(len(who), 16)),
        as_="embeddings",
        name=NAME,
        ids=[f"u{row}" for row in range(len(who))],
        utt2spk=[f"{NAME}{each}" for each in who],
    )
    store.evaluate_open_set(NAME)
    store.sql("update corpora set source = ?", [NAME], write=True)
    return store


@pytest.mark.parametrize(
    ("line", "ok"),
    [
        ("info", True),
        ("report NAME --full", True),
        ("diff NAME NAME", True),
        ("sql SPEAKERS", True),
        ("trials NAME", True),
        ("report other", False),
        ("drop model NAME", False),
        ("ingest NAME", False),
        ("enroll bob NAME --model NAME", False),
        ("embed NAME=NAME", False),
        ("evaluate open-set --models other", False),
        ("sql -o NAME.x 1", False),
        ("info NAME", False),
        ("info --NAME", False),
        ("NAME", False),
    ],
)
def test_no_command_prints_a_control_character(cli, line, ok):
    words = [word.replace("NAME", NAME) for word in line.split()]
    result = cli(*(w.replace("SPEAKERS", "select speaker from segments") for w in words), ok=ok)
    assert not RAW.search(result.output_bytes.decode())
    assert "x1b" in result.output


def test_notes_are_escaped(caplog):
    log.warning("Left out %s.", NAME)
    assert caplog.messages == [r"Left out a\x1b[31m\x07\r\x08\x9b\u202ez."]


def test_piped_data_keeps_its_names(cli):
    query = "select model from models"
    assert json.loads(cli("sql", query, "--format", "json").stdout) == [{"model": NAME}]
    text = cli("sql", query, "--format", "csv").stdout_bytes.decode()
    assert list(csv.reader(io.StringIO(text, newline=""))) == [["model"], [NAME]]
    text = cli("report", NAME, "--format", "csv").stdout_bytes.decode()
    assert NAME in text


def test_data_on_a_terminal_is_escaped():
    class Screen(io.StringIO):
        def isatty(self):
            return True

    with redirect_stdout(screen := Screen()), terminal.printing(is_data=True):
        sys.stdout.writelines([NAME, "\t\n"])
    assert screen.getvalue() == r"a\x1b[31m\x07\r\x08\x9b\u202ez" + "\t\n"


@pytest.mark.parametrize("group", ["", "evaluate", "fix", "write"])
def test_no_summary_is_cut_off(cli, group):
    assert not re.search(r"(?m)^  .*\.\.\.$", cli(*group.split(), "--help").stdout)


def test_the_help_begins_with_the_main_flow(cli):
    assert re.search(r"Choose a model:\n  ingest .*\n  embed .*\n  report ", cli("--help").stdout)


def test_a_mistyped_command_gets_the_near_one(cli):
    assert "'report'" in cli("repotr", ok=False).stderr
