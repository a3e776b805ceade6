"""requirements.txt pins all that the project asks for, and is of use on any machine."""

import tomllib
from itertools import product

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PYTHONS = ("3.11", "3.12", "3.13", "3.14")
PLATFORMS = {"linux": "x86_64", "darwin": "arm64", "win32": "AMD64"}


@pytest.fixture(scope="module")
def text(pytestconfig):
    return (pytestconfig.rootpath / "requirements.txt").read_text("utf-8")


@pytest.fixture(scope="module")
def pins(text):
    return [Requirement(line) for line in text.splitlines() if not line.startswith("#")]


def test_every_pin_is_one_version_and_no_address(text, pins):
    assert not set(text.replace("scripts/pin", "")) & set("/\\@")
    for pin in pins:
        [version] = pin.specifier
        assert version.operator == "==", pin
        # A local version, such as 2.16.0+cpu, is not on PyPI.
        assert not set(version.version) & set("*+"), pin


@pytest.mark.parametrize(("python", "platform"), list(product(PYTHONS, PLATFORMS)))
def test_the_pins_satisfy_pyproject(pytestconfig, pins, python, platform):
    settings = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text("utf-8"))
    lists = [
        settings["build-system"]["requires"],
        settings["project"]["dependencies"],
        *settings["project"]["optional-dependencies"].values(),
        *settings["dependency-groups"].values(),
    ]
    machine = {
        "python_version": python,
        "python_full_version": f"{python}.0",
        "sys_platform": platform,
        "platform_machine": PLATFORMS[platform],
    }

    def here(requirements):
        return [each for each in requirements if not each.marker or each.marker.evaluate(machine)]

    versions = {pin.name: next(iter(pin.specifier)).version for pin in here(pins)}
    assert len(versions) == len(here(pins)), "a package is pinned twice"
    for wanted in here(Requirement(line) for lines in lists for line in lines):
        if wanted.name != settings["project"]["name"]:
            version = versions.get(canonicalize_name(wanted.name))
            assert version, f"{wanted} has no pin. Run scripts/pin."
            assert version in wanted.specifier, f"{wanted} is pinned at {version}. Run scripts/pin."
