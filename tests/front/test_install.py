"""A wheel and a git URL each give a whole product, in an environment with nothing else."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
FOLDERS = ("schema", "etl", "embed", "analytics", "reports")


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the working tree, so that uncommitted work is tested too."""
    folder = tmp_path_factory.mktemp("clone")
    for name in run(
        "git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT
    ).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    run("git", "init", "-q", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "commit",
        "-qm",
        "All",
        cwd=folder,
    )
    return folder


def test_both_installs_hold_every_file_and_run(clone, tmp_path, monkeypatch):
    pins = clone / "requirements.txt"
    # Older releases of pip apply the first to builds too, and newer ones the second.
    monkeypatch.setenv("PIP_CONSTRAINT", pins.as_uri())
    monkeypatch.setenv("PIP_BUILD_CONSTRAINT", pins.as_uri())
    sources = {
        name if name.startswith("evalstore/") else f"evalstore/{name}"
        for name in run("git", "ls-files", "evalstore", *FOLDERS, cwd=clone).splitlines()
        if not (clone / name).is_symlink()
    }
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, clone)
    [wheel] = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("evalstore/")}
    assert packed == sources

    run(sys.executable, "-m", "venv", tmp_path / "env")
    pip, evalstore = (tmp_path / "env" / "bin" / name for name in ("pip", "evalstore"))
    run(pip, "install", "--no-compile", wheel)
    installed = run(pip, "freeze", "--exclude", "evalstore").lower().replace("_", "-")
    assert "torch" not in installed
    assert set(installed.split()) <= set(pins.read_text("utf-8").split())
    assert "rule to configure (combined)" in run(evalstore, "demo", cwd=tmp_path)

    run(pip, "uninstall", "-y", "evalstore")
    run(pip, "install", "--no-compile", f"git+{clone.as_uri()}")
    report = run(
        evalstore, "--db", "evalstore-demo/demo.duckdb", "report", "--language", "ko", cwd=tmp_path
    )
    assert "결론" in report
