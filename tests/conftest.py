import logging
import shutil
import signal
import sys

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from needs import missing

from evalstore import Store
from evalstore.commands import main
from evalstore.progress import log
from evalstore.schema import files

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_configuration(tmp_path_factory):
    """Keeps the record of loaded models out of the developer's own folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("configuration")))
        yield


@pytest.fixture(scope="session", autouse=True)
def empty_store_made_once(tmp_path_factory):
    """Hundreds of tests begin with one, and commenting on its columns takes half a second."""
    template = tmp_path_factory.mktemp("empty") / "store.duckdb"
    files.write_empty_store(template)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "write_empty_store", lambda path: shutil.copy(template, path))
        yield


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_as_in_a_terminal():
    """A script's background job starts with SIGINT ignored, and so would all that it starts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(autouse=True)
def log_as_a_library():
    """A command takes the logger over, and NeMo raises the level of pytest's own handlers.

    Either would hide a later test's records from caplog.
    """
    for handler in logging.getLogger().handlers:
        handler.setLevel(logging.NOTSET)
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)


@pytest.fixture(autouse=True)
def without_lazy_modules(request):
    """Hypothesis looks into every module, and that makes SpeechBrain's stand-ins import theirs."""
    hidden = {}
    if getattr(request.function, "is_hypothesis_test", False):
        for name, module in list(sys.modules.items()):
            if type(module).__module__.startswith("speechbrain"):
                hidden[name] = sys.modules.pop(name)
    yield
    sys.modules.update(hidden)


@pytest.fixture(scope="session")
def shared_data(pytestconfig):
    """The real speech, scores and manifests that lie beside the checkout."""
    folder = pytestconfig.rootpath.resolve().parent / "shared" / "data"
    if not folder.is_dir():
        missing("needs the real test data in ../shared/data")
    return folder


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "test.duckdb")


@pytest.fixture
def cli(store):
    """Run a command on the test's store, and check that it ends as expected."""

    def run(*arguments, ok=True):
        words = ["--db", str(store.path), *map(str, arguments)]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert (result.exit_code == 0) == ok, result.output
        return result

    return run
