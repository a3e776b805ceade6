"""Serving the pages on the loopback address."""

import os
import socket
import threading
import webbrowser
from pathlib import Path
from typing import Self

from werkzeug.serving import WSGIRequestHandler, make_server

from evalstore.errors import EvalstoreError
from evalstore.explorer.app import create_app
from evalstore.explorer.guards import LOOPBACK, Guard
from evalstore.schema.database import Database

_LAST_PORT = 65535


class _Quiet(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Every address holds the token, so none is logged."""


class Explorer:
    """A running explorer. ``url`` is its address, with the token."""

    def __init__(self, path: Path, port: int | None = None) -> None:
        if port is not None and not 0 <= port <= _LAST_PORT:
            raise EvalstoreError(f"--port {port} is no port. Give a number from 0 to {_LAST_PORT}.")
        # A file that is no store is refused now, and not on every page.
        with Database(path).read():
            pass
        try:
            listener = socket.create_server((LOOPBACK, port or 0))
        except OSError as error:
            raise EvalstoreError(
                f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Give another "
                "--port, or none."
            ) from error
        with listener:
            port = listener.getsockname()[1]
            self._guard = Guard(create_app(path))
            self._server = make_server(
                LOOPBACK, port, self._guard, True, request_handler=_Quiet, fd=listener.fileno()
            )
        self._origin = f"http://{LOOPBACK}:{port}"
        self.url = f"{self._origin}/{self._guard.token}/"
        self._thread = threading.Thread(target=self._server.serve_forever, daemon=True)
        self._thread.start()

    def open_browser(self) -> None:
        # Other users can read a browser's command line, so it gets an address that works once.
        address = f"{self._origin}/{self._guard.ticket()}"
        # A browser that runs in the terminal would not return.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    def wait(self) -> None:
        """Serve until Ctrl-C, or until another thread closes it."""
        self._thread.join()

    def close(self) -> None:
        self._server.shutdown()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Explorer at {self.url}"
