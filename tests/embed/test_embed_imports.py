"""A package that is missing, or fails on import, is reported as that and nothing else."""

import re
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import checkpoints
import pytest
from embed_support import (
    PLAN_WORDS,
    embed,
    first_samples,
    plugin,
    rows,
    shadow,
    start,
    with_shared_corpus,
)

from evalstore import EvalstoreError
from evalstore.embed import cluster_worker
from evalstore.embed.spec import parse

ROOT = Path(__file__).parents[2]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
BROKEN = "import sys\nsys.gone"
CAUSE = "AttributeError: module 'sys' has no attribute 'gone'"


@pytest.fixture
def corpus(store):
    return with_shared_corpus(store)


def commands(text):
    return [shlex.split(words) for words in re.findall(r"pip install (.*)", text)]


def test_missing_extras_are_named_together_by_their_own_packages(corpus, cli, monkeypatch):
    for package in ("nemo", "speechbrain", "pyannote", "pyannote.audio"):
        monkeypatch.setitem(sys.modules, package, None)
    message = cli("embed", "titanet", "mfcc", "ecapa", ok=False).stderr
    assert commands(message) == [EXTRAS["nemo"], EXTRAS["speechbrain"]]
    listed = cli("models").stdout
    assert "titanet (nemo, not installed)" in listed
    assert commands(listed)[0] == EXTRAS["nemo"]
    message = cli("diarize", corpus / "s0", "--pipeline", corpus, ok=False).stderr
    assert commands(message) == [EXTRAS["pyannote"]]


def test_nothing_tells_pip_to_find_evalstore_by_name():
    advice = re.compile(r"""pip install [^\n`]*?(?<= )['"]?evalstore(?![\w/.-]|(\[.*\])? @)""")
    assert advice.search("pip install -U 'evalstore[ray]'")
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    for folder in ("schema", "etl", "embed", "analytics", "reports", "evalstore", "benchmarks"):
        files += (ROOT / folder).rglob("*.py")
    lines = [line for file in files for line in file.read_text("utf-8").splitlines()]
    assert [line for line in lines if advice.search(line.partition("  #")[0])] == []


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (BROKEN, CAUSE),
        ("import absent", "ModuleNotFoundError: No module named 'absent'"),
        ("raise OSError('libx.so: undefined symbol')", "OSError: libx.so: undefined symbol"),
        ("raise SystemExit('old driver')", "SystemExit: old driver"),
        ("def (", "SyntaxError"),
    ],
)
def test_whatever_an_import_raises_is_reported_with_versions(
    code, cause, corpus, cli, tmp_path, monkeypatch
):
    spec = checkpoints.small_onnx(tmp_path)
    shadow(monkeypatch, tmp_path, "onnxruntime", code)
    monkeypatch.delitem(sys.modules, "evalstore.embed.adapters.onnx", raising=False)
    [message] = cli("embed", spec, ok=False).stderr.splitlines()
    assert re.match(rf"Error: Model 'small': importing .* failed \({cause}", message)
    assert f"onnxruntime {version('onnxruntime')}" in message
    assert "small.onnx" not in message


@pytest.mark.parametrize("n_samples", [32000, 16000], ids=["test signal", "job"])
def test_a_late_import_behind_another_error_is_found(
    n_samples, store, corpus, tmp_path, monkeypatch
):
    def lazy(windows):
        if windows.shape[1] == n_samples:
            try:
                import wcwidth  # noqa: F401
            except AttributeError as error:
                raise RuntimeError("cannot build the layer") from error
        return first_samples(windows)

    shadow(monkeypatch, tmp_path, "wcwidth", BROKEN)
    expected = rf"wcwidth failed \({CAUSE}\).*wcwidth {version('wcwidth')}"
    with pytest.raises(EvalstoreError, match=expected):
        embed(store, plugin(lazy))
    assert rows(store, "from embedding_failures") == []


def test_other_faults_are_not_taken_for_imports(store, corpus, tmp_path):
    (tmp_path / "bad.onnx").write_text("no network")
    try:
        raise ImportError("the caller's own")
    except ImportError:
        with pytest.raises(EvalstoreError, match=r"bad\.onnx does not load"):
            embed(store, f"bad=onnx:{tmp_path / 'bad.onnx'}")
    with pytest.raises(EvalstoreError, match=r"fails on a 2 s test signal \(ZeroDivisionError"):
        embed(store, plugin(lambda windows: eval("1 / 0")))


def test_a_worker_on_a_cluster_reports_its_own_import(tmp_path, monkeypatch):
    shadow(monkeypatch, tmp_path, "theirs", BROKEN)
    models = [(parse("mine=python:theirs:load"), "", [])]
    done = cluster_worker.work(cluster_worker.Order("job", models, "cpu", None, {}, {}), [])
    assert re.match(rf"On .*: Model 'mine': importing theirs failed \({CAUSE}", done.error)


def test_the_process_that_measures_costs_reports_its_own_import(corpus, cli, tmp_path, monkeypatch):
    code = "import sys\nif 'pytest' not in sys.modules: sys.gone\n"
    shadow(monkeypatch, tmp_path, "fickle", code + "from embed_support import plugin\nm = plugin()")
    notes = cli("embed", "mine=python:fickle:m", *PLAN_WORDS).stderr
    assert f"cost failed (Model 'mine': importing fickle failed ({CAUSE})" in notes


def test_a_broken_ray_is_reported(corpus, cli, tmp_path, monkeypatch):
    for name in ("RAY_ADDRESS", "RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"):
        monkeypatch.setenv(name, "")
    shadow(monkeypatch, tmp_path, "ray", BROKEN)
    message = cli("embed", "mfcc", *PLAN_WORDS, "--ray", ok=False).stderr
    assert f"--ray: importing ray failed ({CAUSE})" in message


@pytest.mark.toolkit
@pytest.mark.parametrize("package", ["nemo", "pyannote", "onnxruntime"])
def test_a_broken_toolkit_gives_no_traceback_in_a_real_command(
    package, store, corpus, tmp_path, monkeypatch
):
    config = "pipeline: {name: pyannote.audio.pipelines.SpeakerDiarization}"
    (tmp_path / "config.yaml").write_text(config)
    (tmp_path / "mine.nemo").touch()
    words = {
        "nemo": ["embed", f"mine=nemo:{tmp_path / 'mine.nemo'}"],
        "pyannote": ["diarize", corpus / "s0", "--pipeline", tmp_path],
        "onnxruntime": ["diarize", corpus / "s0", "--model", "mfcc"],
    }[package]
    shadow(monkeypatch, tmp_path, package, BROKEN)
    job = start(store, *words, PYTHONPATH=str(tmp_path / "site"))
    *notes, message = job.communicate()[1].splitlines()
    assert (job.returncode, "Traceback" in "".join(notes)) == (1, False)
    assert f"importing {package} failed ({CAUSE})" in message
    named = "onnxruntime" if package == "onnxruntime" else "torch"
    assert f"{named} {version(named)}" in message


@pytest.mark.parametrize("library", ["duckdb", "click", "jinja2"])
def test_a_broken_core_library_is_one_message(store, tmp_path, library):
    (tmp_path / f"{library}.py").write_text(BROKEN)
    command = [sys.executable, "-m", "evalstore", "--db", store.path, "power"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert f"importing {library} failed ({CAUSE})" in done.stderr
    assert f"{library} {version(library)}" in done.stderr
    assert "Traceback" not in done.stderr
