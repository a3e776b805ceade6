"""Options that several commands share, and Ctrl-C."""

import signal

import click
import pytest
from click.testing import CliRunner

from evalstore import EvalstoreError
from evalstore.commands.shared import list_option
from evalstore.options import listed, parse_rate
from evalstore.schema.connections import memory_connection


@pytest.mark.parametrize(
    ("typed", "rate"), [("1%", 0.01), (" 1 %", 0.01), ("0.05", 0.05), ("50%", 0.5), (0.5, 0.5)]
)
def test_rates(typed, rate):
    assert parse_rate(typed, "far") == rate


@pytest.mark.parametrize("typed", ["1", "0", "-1%", "100%", "nan", "one", "0.5"])
def test_a_far_that_is_none_or_ambiguous_is_refused(typed):
    with pytest.raises(EvalstoreError, match=f"--far {typed} "):
        parse_rate(typed, "far")


def test_commas_and_repeats_give_one_list():
    command = click.command()(list_option("--x")(lambda x: click.echo(x)))
    assert CliRunner().invoke(command, "--x a,b --x c").stdout == "['a', 'b', 'c']\n"
    with pytest.raises(EvalstoreError, match="no name"):
        listed([["a"]])


def test_ctrl_c_inside_a_callback_of_duckdbs_stays_an_interrupt():
    class Rows:
        def __arrow_c_stream__(self, requested_schema=None):
            signal.raise_signal(signal.SIGINT)

    def read():
        with memory_connection() as con:
            con.duckdb.register("rows", Rows())
            con.execute("from rows")

    with pytest.raises(KeyboardInterrupt):
        read()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
