"""Checkpoints that their makers publish at a web address, and not on the hub."""

import hashlib
import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar
from urllib.request import urlopen, urlretrieve
from zipfile import BadZipFile

from evalstore.embed import downloads
from evalstore.embed.sources import Found, unreachable
from evalstore.embed.spec import Spec
from evalstore.progress import bar

T = TypeVar("T")


def is_address(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def download(spec: Spec, folder: Path, read: Callable[[Path], object], copy: str) -> Found:
    """The file at a spec's address, kept in ``folder`` once ``read`` has shown that it is whole.

    ``copy`` shows how to name a local copy.
    """
    # Two addresses can end in one file name.
    prefix = hashlib.sha256(spec.source.encode()).hexdigest()[:12]
    file = folder / f"{prefix}-{re.split(r'[/=#?]', spec.source)[-1]}"
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as drafts:
            draft = Path(drafts, file.name)
            fetch(spec, spec.source, partial(_retrieve, spec, draft, copy), copy)
            # A proxy's page would otherwise be kept for ever.
            try:
                read(draft)
            except Exception as error:
                cause = "what arrived is no whole checkpoint"
                raise unreachable(spec, spec.source, cause, copy) from error
            draft.replace(file)
    return Found(file)


def fetch(spec: Spec, what: str, work: Callable[[], T], copy: str) -> T:
    """Do work that needs the network, with timeouts and further attempts."""
    try:
        with downloads.socket_timeouts():
            return downloads.retried(what, work)
    except BadZipFile as error:
        raise unreachable(spec, what, "what arrived is no whole archive", copy) from error
    except Exception as error:
        if cause := downloads.cause(error):
            raise unreachable(spec, what, cause, copy) from error
        raise


def _retrieve(spec: Spec, file: Path, copy: str) -> None:
    address, _, name = spec.source.partition("#")
    if name and not is_address(address := _listed(address, name)):
        raise unreachable(spec, spec.source, f"what arrived is no list with {name}", copy)
    with bar(0, f"Downloading {spec.name}", "MB") as progress:

        def show(blocks: int, block_bytes: int, total_bytes: int) -> None:
            progress.total = max(0, total_bytes) // 10**6
            progress.update(blocks * block_bytes // 10**6 - progress.n)

        urlretrieve(address, file, show)


def _listed(index: str, name: str) -> str:
    """``INDEX#NAME`` is a file in a list of ModelScope's, where WeSpeaker's code looks too."""
    with urlopen(index) as reply:
        text = reply.read()
    try:
        return str({entry["Key"]: entry["Url"] for entry in json.loads(text)["Data"]}[name])
    except (ValueError, LookupError, TypeError):
        return ""
