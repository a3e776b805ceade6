"""Every command runs to a checked end, with every option and every kind that --help lists."""

import gzip
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import click
import command_files
import pytest
from click.core import ParameterSource
from click.testing import CliRunner
from needs import offline

from evalstore.analytics import backends
from evalstore.analytics.diarization.clustering import METHODS
from evalstore.analytics.open_set.protocols import presets
from evalstore.commands import main
from evalstore.embed.registry import TOOLKITS
from evalstore.etl.conditions.recipes import _DEFAULTS as CONDITIONS
from evalstore.etl.diarization.meetings import LABELS
from evalstore.reports.wording import languages

CASES = [
    case
    for file in sorted(Path(__file__).parent.glob("*_cases.py"))
    for case in import_module(file.stem).CASES
]
# The kinds that the code knows, where the option is no click.Choice.
KINDS = {
    ("embed", "models"): TOOLKITS.keys() - {"builtin"},
    ("embed", "condition"): CONDITIONS,
    ("evaluate open-set", "protocol"): presets(),
    ("evaluate open-set", "backend"): backends.NAMES,
    ("evaluate verification", "backends"): backends.NAMES,
    ("report", "language"): languages(),
    ("diarize", "clustering"): METHODS,
    ("meetings", "labels"): LABELS,
}
# Where the help alone has the list: the parameter of ingest, and a pattern for its list.
LISTS = {
    "column": r"holds (.*)\. Repeat",
    "path": r"for each segment: (.*?)\.",
}


def tree(command=main, name=""):
    yield name, command
    if isinstance(command, click.Group):
        for verb in command.list_commands(None):
            yield from tree(command.get_command(None, verb), f"{name} {verb}".strip())


COMMANDS = dict(tree())


def kinds(name, parameter):
    """The values that this parameter must be tried with."""
    own, whole = getattr(parameter, "help", None) or "", " ".join(COMMANDS[name].help.split())
    if isinstance(parameter.type, click.Choice):
        return parameter.type.choices
    if (name, parameter.name) in KINDS:
        return KINDS[name, parameter.name]
    if name == "ingest" and parameter.name in LISTS:
        listed = re.search(LISTS[parameter.name], f"{own} {whole}")[1]
        return [kind.lower().replace(" ", "") for kind in re.split(", |; or | or ", listed)]
    if parameter.name == "output":
        return re.findall(r"(?<= )\.[a-z]+", f"{own} {whole}")
    if parameter.name == "device":
        # The others need a GPU.
        return ["cpu"]
    assert not re.match(r"[a-z][\w-]*(,|:| or) ", own), f"Add {name} {parameter.name} to KINDS."
    return []


def words_of(line):
    """A command that names no store gets the test's."""
    words = shlex.split(line)
    return words if {"--db", "--version"} & set(words) else [*words, "--db", command_files.STORE]


def uses(name):
    """For each case of this command: its words, and the values that it gives to parameters."""
    verbs = name.split()
    for case in CASES:
        words = words_of(case.line)
        if words[: len(verbs)] == verbs:
            rest = words[len(verbs) :]
            context = COMMANDS[name].make_context(name, rest.copy(), resilient_parsing=True)
            given = {
                parameter.name: str(context.params.get(parameter.name))
                for parameter in COMMANDS[name].params
                if context.get_parameter_source(parameter.name) is ParameterSource.COMMANDLINE
            }
            yield rest, given


def untried(name):
    used = list(uses(name))
    if not used:
        yield "the command"
    for parameter in COMMANDS[name].params:
        values = [
            (words, given[parameter.name]) for words, given in used if parameter.name in given
        ]
        if not values:
            yield parameter.opts[-1]
        if parameter.secondary_opts:
            flags = {*parameter.opts, *parameter.secondary_opts}
            yield from flags - {word for words, _ in values for word in words}
        for kind in kinds(name, parameter):
            pattern = rf"\b{re.escape(kind)}(?![\w-])"
            if not any(re.search(rf"(?<!-){pattern}", value) for _, value in values):
                yield f"{parameter.opts[-1]} {kind}"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_and_kind_has_a_case(name):
    assert list(untried(name)) == [], "Add a case to a file named *_cases.py."


@pytest.mark.parametrize(("name", "parameter"), KINDS)
def test_the_help_lists_every_kind(name, parameter):
    text = run(f"{name} --help")
    assert [kind for kind in KINDS[name, parameter] if not re.search(rf"\b{kind}\b", text)] == []


def test_a_new_command_option_or_choice_is_noticed(monkeypatch):
    monkeypatch.setitem(COMMANDS, "new", click.Command("new", help=""))
    assert list(untried("new")) == ["the command"]
    options = [click.Option(["--new"]), *COMMANDS["drop"].params]
    monkeypatch.setattr(COMMANDS["drop"], "params", options)
    monkeypatch.setattr(options[1], "type", click.Choice([*options[1].type.choices, "other"]))
    assert list(untried("drop")) == ["--new", "kind other"]
    options.append(click.Option(["--shape"], help="round or square."))
    with pytest.raises(AssertionError, match="Add drop shape to KINDS"):
        list(untried("drop"))


def run(line):
    words = words_of(line)
    if "--ray" in words:
        command = [*offline(), sys.executable, "-m", "evalstore", *words]
        return subprocess.check_output(command, text=True, timeout=600)
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, f"evalstore {line}\n{result.output}"
    return result.stdout


def look(at):
    if at.startswith("<"):
        with (gzip.open if at.endswith(".gz") else open)(at[1:], "rt", encoding="utf-8") as file:
            return file.read()
    return run(f"sql --format csv {shlex.quote(at)}" if at.startswith(("select", "from")) else at)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("files")):
        command_files.write_all()
        for line in command_files.FILLING.strip().splitlines():
            run(line)
        return Path.cwd()


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=case.line, marks=[pytest.mark.toolkit] * case.toolkit)
        for case in CASES
    ],
)
def test_case(case, files, tmp_path, monkeypatch, request):
    shutil.copytree(files, tmp_path, ignore=shutil.ignore_patterns("voices"), dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    made = case.make and case.make(request)
    for line in filter(None, case.given.split(" && ")):
        run(line)
    printed = run(case.line.replace("MADE", shlex.quote(made or "")))
    result = look(case.look) if case.look else printed
    assert re.search(case.expect, result), result
