"""What a clone may lack: the real test data, and programs of the system."""

import os
import shutil
import subprocess

import pytest


def missing(reason):
    """Skip the test. Under .ci/run, which provides everything, fail it."""
    (pytest.fail if os.environ.get("EVALSTORE_TEST_STRICT") else pytest.skip)(reason)


def offline():
    """Words that run a command where there is nothing but loopback, as Ray must."""
    # Its own process ids too, so that no part of Ray outlives the test.
    unshare = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
    if not (shutil.which("unshare") and shutil.which("ip")):
        missing("needs unshare and ip, to keep Ray off the network")
    if (tried := subprocess.run([*unshare, "true"], capture_output=True, text=True)).returncode:
        missing(f"may not make a network namespace: {tried.stderr.strip()}")
    # Ray's sockets need short paths, and its files must not tell a later Ray of this cluster.
    script = """
        routes=$(ip route show table all)
        test -z "$routes"
        ip link set lo up
        mount -t tmpfs tmpfs /dev/shm
        unset RAY_ADDRESS
        export RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 RAY_TMPDIR=/dev/shm
        "$@"
    """
    return [*unshare, "sh", "-ec", script, "sh"]
