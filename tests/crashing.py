"""Run commands in forked children that are hit at a chosen point: `python crashing.py`.

Each line of standard input is a JSON request, and gets a JSON answer. Forking after the imports
makes a trial cost little more than the command's own work. The point is a time, or one of the
moments at which a command changes something.
"""

import json
import os
import pkgutil
import re
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from importlib import import_module
from itertools import count
from pathlib import Path
from unittest.mock import patch

import duckdb

import evalstore
from evalstore.commands import main
from evalstore.embed import job
from evalstore.schema.connections import Connection

_CHANGE = re.compile(r"\s*(commit|checkpoint|copy|insert|update|delete)\b")


@contextmanager
def server(temporary):
    """Gives `run`, as a function that asks a process with this folder for its temporary files."""
    environment = os.environ | {"TMPDIR": str(temporary)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, __file__], env=environment, text=True, **pipes) as child:

        def ask(words, **options):
            request = options | {"words": list(map(str, words)), "folder": str(Path.cwd())}
            print(json.dumps(request), file=child.stdin, flush=True)
            return json.loads(child.stdout.readline())

        yield ask


@contextmanager
def moments(tell):
    """Tell of each moment around a statement that writes, or a rename: "before commit"."""

    def telling(function, name_of):
        def call(*arguments, **options):
            if name := name_of(*arguments):
                tell(f"before {name}")
            result = function(*arguments, **options)
            if name:
                tell(f"after {name}")
            return result

        return call

    def change(con, sql, *_):
        found = _CHANGE.match(sql)
        return found and ("rows" if found[1] in ("insert", "update", "delete") else found[1])

    with ExitStack() as stack:
        stack.enter_context(
            patch.object(Connection, "execute", telling(Connection.execute, change))
        )
        for name in ("rename", "replace"):
            stack.enter_context(
                patch.object(os, name, telling(getattr(os, name), lambda *_: "rename"))
            )
        yield


def _killer(moment, number):
    passed = count(1)

    def kill(now):
        if now == moment and next(passed) == number:
            signal.raise_signal(signal.SIGKILL)

    return kill


def run(words, folder, hit=None, after_s=0, file_bytes=None, kill_at=None):
    """``kill_at`` is a moment, and which of its kind, from 1."""
    os.chdir(folder)
    with tempfile.TemporaryFile("w+") as output:
        began = time.monotonic()
        if not (child := os.fork()):
            for stream in (1, 2):
                os.dup2(output.fileno(), stream)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            if file_bytes:
                resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
            status = 1
            try:
                with moments(_killer(*kill_at)) if kill_at else nullcontext():
                    status = _command(words, hit, after_s)
            finally:
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        output.seek(0)
        return {"status": status, "output": output.read(), "seconds": time.monotonic() - began}


def _command(words, hit, after_s):
    """The exit status. A KeyboardInterrupt outside click's reach goes on to the caller."""
    try:
        if hit:
            timer = threading.Timer(after_s, os.kill, [os.getpid(), signal.Signals[hit]])
            timer.daemon = True
            timer.start()
        main(words)
    except SystemExit as end:
        return end.code
    except Exception:
        sys.excepthook(*sys.exc_info())
        return 70
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.stdout.flush()


if __name__ == "__main__":
    for module in pkgutil.walk_packages(evalstore.__path__, "evalstore."):
        if not any(part in module.name for part in ("adapters", "diarization", "__main__")):
            with suppress(ImportError):
                import_module(module.name)
    duckdb.default_connection().close()
    job.SAVE_EVERY_S = 0.05
    for line in sys.stdin:
        print(json.dumps(run(**json.loads(line))), flush=True)
