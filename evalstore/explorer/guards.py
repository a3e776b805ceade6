"""Who may ask: every request passes here before any page sees it."""

import re
import secrets
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug import Request, Response
from werkzeug.utils import redirect

LOOPBACK = "127.0.0.1"
# Any port, since an SSH tunnel may have another one at its near end.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # With no-referrer, browsers would leave the origin out of our own forms too.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """The token is the first part of every path. A cookie would go to every port of this host."""

    def __init__(self, app: WSGIApplication) -> None:
        self._app = app
        self.token = secrets.token_urlsafe(24)
        self._tickets: dict[str, bool] = {}

    def ticket(self) -> str:
        """A path that leads to the token once."""
        self._tickets[ticket := secrets.token_urlsafe(24)] = True
        return ticket

    def __call__(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        response = self._answer(Request(environ))
        response.headers.update(_HEADERS)
        return response(environ, start)

    def _answer(self, request: Request) -> Response:
        host = request.headers.get("Host", "")
        if not _OWN_HOST.fullmatch(host):
            return _refused("The explorer answers only at 127.0.0.1 and localhost.")
        _, first, *rest = (request.environ["PATH_INFO"] or "/").split("/", 2) + [""] * 2
        if self._tickets.pop(first, False):
            return redirect(f"/{self.token}/")
        if not secrets.compare_digest(first.encode(), self.token.encode()):
            return _refused("Open the whole address that `evalstore explore` printed.")
        if request.method not in ("GET", "HEAD") and request.origin != f"http://{host}":
            return _refused("Changes are taken only from the explorer's own pages.")
        inner = request.environ | {"SCRIPT_NAME": f"/{first}", "PATH_INFO": f"/{rest[0]}"}
        return Response.from_app(self._app, inner)


def _refused(reason: str) -> Response:
    return Response(reason, 403, mimetype="text/plain")
