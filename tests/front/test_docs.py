"""The manual's commands, queries and code run as written, and nothing is left out of it."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import generated
import pytest
import soundfile
from click.testing import CliRunner

from evalstore import Store
from evalstore.analytics import udfs
from evalstore.commands import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's folder and output, from a Python in which torch cannot be imported."""
    folder = tmp_path_factory.mktemp("demo") / "demo"
    script = "import sys; sys.modules['torch'] = None; from evalstore.commands import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "demo", folder], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return folder, " ".join(done.stdout.split())


def fenced(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands(group=main, prefix=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*prefix, name))
        else:
            yield " ".join((*prefix, name)), command


COMMANDS = dict(commands())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_in_the_manual_and_has_an_example(name):
    assert f"evalstore {name}" in MANUAL
    assert f"evalstore {name}" in COMMANDS[name].help


def test_every_example_names_real_commands_and_options():
    blocks = re.findall(r"(?ms)^```\w*\n(.*?)^```", MANUAL)
    texts = [*blocks, *(command.help for command in COMMANDS.values())]
    lines = re.findall(r"(?m)^ *evalstore (?:--db \S+ )?(.+)$", "\n".join(texts))
    assert len(lines) > 80
    for line in lines:
        name = next((name for name in COMMANDS if f"{line} ".startswith(f"{name} ")), None)
        assert name is not None, line
        known = {flag for p in COMMANDS[name].params for flag in (*p.opts, *p.secondary_opts)}
        used = re.findall(r"(?<= )--?[a-z][\w-]*", re.sub(r'".*"|#.*', "", line))
        assert set(used) <= known, line


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.+)$", linked.read_text("utf-8"))
                slugs = [
                    re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
                ]
                assert anchor in slugs, (page.name, target, anchor)


def test_the_schema_page_is_what_the_store_says():
    generator = runpy.run_path(ROOT / "scripts" / "schema_page.py")
    assert generator["page"]() == generator["PAGE"].read_text("utf-8")


def test_the_demo_reaches_a_verdict_and_says_that_its_voices_are_synthetic(demo):
    folder, text = demo
    warning = "say nothing about real speech"
    assert text.index(warning) < text.index("The rule to configure") < text.index("Target FAR")
    assert warning in (folder / "report.html").read_text("utf-8")
    [row] = (
        Store(folder / "demo.duckdb")
        .sql("select min(top1) as top1 from open_set_summary")
        .to_pylist()
    )
    assert 0.2 < row["top1"] < 1


def test_the_demo_keeps_out_of_other_peoples_folders_and_stores(store, cli, demo, tmp_path):
    store.ingest(demo[0] / "synthetic-voices", name="mine")
    assert "store of its own" in cli("demo", tmp_path / "new", ok=False).stderr
    assert "holds other files" in cli("demo", tmp_path, ok=False).stderr


def test_the_cookbook_answers_on_the_demos_store(demo, store, tmp_path):
    # The demo's voices have no languages to slice by.
    generated.fill(store, 24, {"model": 0.9}, languages=("en", "ko"))
    store.evaluate_open_set()
    copy = Store(shutil.copy(demo[0] / "demo.duckdb", tmp_path))
    copy.evaluate_open_set(protocol="holdout", splits=3)
    queries = fenced("sql.md", "sql")
    assert len(queries) >= 15
    for query in queries:
        assert len((store if "slice_results" in query else copy).sql(query)), query
    assert all(f"`{name}(" in MANUAL for name in udfs.SIGNATURES)


def test_the_python_example(demo, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for speaker in sorted((demo[0] / "synthetic-voices").iterdir())[:12]:
        shutil.copytree(speaker, tmp_path / "my-corpus" / speaker.name)
    [code] = fenced("python.md", "python")
    exec(code, {})
    assert capsys.readouterr().out.count("'dir'") == 4
    assert "Verdict" in (tmp_path / "report.md").read_text("utf-8")


@pytest.mark.slow
def test_the_walk_through_on_librispeech(shared_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EVALSTORE_DB", raising=False)
    speakers = [
        s for s in sorted((shared_data / "speech").glob("ls*")) if len(list(s.iterdir())) > 1
    ]

    def copy(clip, target):
        target.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(target, *soundfile.read(clip))

    for speaker in speakers[:13]:
        for clip in (
            clip for chapter in speaker.iterdir() for clip in sorted(chapter.iterdir())[:4]
        ):
            folder = tmp_path / "LibriSpeech" / "dev-clean" / speaker.name[2:] / clip.parent.name
            copy(clip, folder / f"{clip.stem}.flac")
    *own, new = sorted(speakers[13].rglob("*.*"))[:4]
    for clip in own:
        copy(clip, tmp_path / "alice" / f"{clip.stem}.flac")
    copy(new, tmp_path / "clip.flac")

    printed = {}
    for line in "".join(fenced("walkthrough.md", "sh")).splitlines():
        words = [
            w
            for word in shlex.split(line)[1:]
            for w in (sorted(map(str, Path().glob(word))) if "*" in word else [word])
        ]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == 0, (line, result.output)
        printed[words[0]] = result.stdout
    assert "LibriSpeech: 13 speakers" in printed["ingest"]
    assert "lowest DIR under telephone" in " ".join(printed["--db"].split())

    # mfcc is too weak to be sure of a name. The answer must be the one that the written rule gives.
    threshold = json.loads(Path("rule.json").read_text("utf-8"))["threshold"]["score_plus_lead"]
    answer, score = re.search(r"clip.flac +(\w+) +alice +([\d.]+)", printed["identify"]).groups()
    assert 0.9 < float(score) < 1
    assert answer == ("alice" if float(score) >= threshold else "unknown")
    shown = re.search(r"must reach (\d+\.\d+)", printed["identify"])[1]
    assert float(shown) == pytest.approx(threshold, abs=1e-6)
