"""Downloads: how long to wait, what to try again, and why one failed."""

import re
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.error import HTTPError, URLError

from evalstore.errors import chain, summary
from evalstore.progress import log

PAUSES_S = (1.0, 2.0, 4.0)
# An attempt can take minutes, as the hub's library repeats some requests itself.
_RETRYING_S = 20.0
# The hub counts requests in spans of five minutes.
_LONGEST_PAUSE_S = 300.0
_TEMPORARY_STATUSES = (408, 429, 500, 502, 503, 504)

T = TypeVar("T")


def retried(what: str, fetch: Callable[[], T]) -> T:
    """The hub's library does not retry its listings or a 503, and torch.hub retries nothing."""
    spent_s, failed_before = 0.0, False
    for pause_s in PAUSES_S:
        began = time.monotonic()
        try:
            return fetch()
        except Exception as error:
            spent_s += time.monotonic() - began if failed_before else 0.0
            failed_before, wait_s = True, max(pause_s, _asked_pause_s(error))
            if not _is_temporary(error) or spent_s > _RETRYING_S or wait_s > _LONGEST_PAUSE_S:
                raise
            log.info("%s: %s. Trying again in %g s.", what, cause(error), wait_s)
        time.sleep(wait_s)
    return fetch()


@contextmanager
def hub_timeouts() -> Iterator[None]:
    """Apply HF_HUB_ETAG_TIMEOUT to the hub's listings too, which would wait for ever."""
    from huggingface_hub import constants, get_session

    def limit(request: Any) -> None:
        for phase, seconds in request.extensions["timeout"].items():
            request.extensions["timeout"][phase] = seconds or constants.HF_HUB_ETAG_TIMEOUT

    hooks = get_session().event_hooks["request"]
    hooks.append(limit)
    try:
        yield
    finally:
        hooks.remove(limit)


@contextmanager
def socket_timeouts() -> Iterator[None]:
    """torch.hub and urlretrieve take no timeout, so they get the longer of the hub's two."""
    from huggingface_hub import constants

    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(max(constants.HF_HUB_ETAG_TIMEOUT, constants.HF_HUB_DOWNLOAD_TIMEOUT))
    try:
        yield
    finally:
        socket.setdefaulttimeout(before)


def cause(error: BaseException) -> str | None:
    """Why a download failed, or None for an error of another kind."""
    from huggingface_hub import errors

    status, _ = _reply(error)
    if "socksio" in str(_find(error, ImportError)):
        return "the proxy that is set speaks SOCKS, which needs `pip install socksio`"
    if _find(error, errors.GatedRepoError):
        return "the repository is gated; accept its terms on the hub and run `hf auth login`"
    if _find(error, errors.RevisionNotFoundError):
        return "it has no such revision"
    if _find(error, errors.OfflineModeIsEnabled):
        return "it is not in the cache, and HF_HUB_OFFLINE is set"
    if _find(error, errors.HFValidationError):
        return "it is neither a path nor a hub id"
    if _find(error, errors.RepositoryNotFoundError):
        return f"no such path is here, and the hub shows no such repository (HTTP {status})"
    if status == 429:
        return "the server has had too many requests (HTTP 429)"
    if status:
        return f"the server {'is out of order' if status >= 500 else 'refused'} (HTTP {status})"
    if _find(error, TimeoutError):
        return (
            "the server did not answer in time; HF_HUB_ETAG_TIMEOUT and HF_HUB_DOWNLOAD_TIMEOUT "
            "set how many seconds it may take"
        )
    if untrusted := _find(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({untrusted}); SSL_CERT_FILE names those that are"
    if broken := _broken_connection(error):
        return f"the connection failed ({summary(broken)}); check the network and any proxy"
    return None


def _is_temporary(error: BaseException) -> bool:
    if status := _reply(error)[0]:
        return status in _TEMPORARY_STATUSES
    return bool(_broken_connection(error)) and not _find(error, ssl.SSLCertVerificationError)


def _broken_connection(error: BaseException) -> BaseException | None:
    from huggingface_hub.errors import OfflineModeIsEnabled

    if _find(error, OfflineModeIsEnabled):  # It is a ConnectionError.
        return None
    for each in chain(error):
        # By name, because the hub's HTTP library varies by release.
        if any(kind.__name__ == "TransportError" for kind in type(each).__mro__):
            return each
    return _find(error, URLError, HTTPException, ConnectionError, TimeoutError)


def _reply(error: BaseException) -> tuple[int | None, Any]:
    """The status and the headers of the reply that an error is about."""
    for each in chain(error):
        if isinstance(each, HTTPError):
            return each.code, each.headers
        if (response := getattr(each, "response", None)) is not None:
            return response.status_code, response.headers
    return None, {}


def _asked_pause_s(error: BaseException) -> float:
    _, headers = _reply(error)
    used_up = re.search(r"\br=0;\s*t=(\d+)", headers.get("RateLimit", ""))
    seconds = used_up[1] if used_up else headers.get("Retry-After", "")
    return float(seconds) if seconds.isdecimal() else 0.0


def _find(error: BaseException, *kinds: type[BaseException]) -> BaseException | None:
    return next((each for each in chain(error) if isinstance(each, kinds)), None)
