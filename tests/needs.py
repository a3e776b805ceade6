"""What a clone may lack: the real test data, and programs of the system."""

import os

import pytest


def missing(reason):
    """Skip the test. Under .ci/run, which provides everything, fail it."""
    (pytest.fail if os.environ.get("EVALSTORE_TEST_STRICT") else pytest.skip)(reason)
