import explorer_support
import pytest


@pytest.fixture(scope="session")
def vectors(tmp_path_factory):
    return explorer_support.Visitor(explorer_support.vectors(tmp_path_factory.getbasetemp()))


@pytest.fixture(scope="session")
def voices(tmp_path_factory):
    return explorer_support.Visitor(explorer_support.voices(tmp_path_factory.getbasetemp()))


@pytest.fixture
def own(voices, tmp_path):
    """A copy of the store of voices, to change."""
    return explorer_support.Visitor(explorer_support.copy(voices.store, tmp_path))
