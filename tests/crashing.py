"""Run commands in forked children that are hit at a chosen point: `python crashing.py`.

Each line of standard input is a JSON request, and gets a JSON answer. Forking after the imports
makes a trial cost little more than the command's own work.
"""

import json
import os
import pkgutil
import resource
import signal
import sys
import tempfile
import threading
import time
from contextlib import suppress
from importlib import import_module

import duckdb

import evalstore
from evalstore.commands import main
from evalstore.embed import job


def run(words, hit=None, after_s=0, file_bytes=None):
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
