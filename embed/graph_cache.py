"""Exported networks in the user's cache folder. Whatever is wrong with it costs only an export."""

import hashlib
import tempfile
from contextlib import suppress
from pathlib import Path

MAX_BYTES = 2 * 10**9


def folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("evalstore", appauthor=False) / "graphs"


def read(key: str) -> bytes | None:
    """A file's name ends in its hash: a parity check need not touch every damaged weight."""
    with suppress(OSError):
        for file in folder().glob(f"{key}-*.onnx"):
            graph = file.read_bytes()
            if file.name == _name(key, graph):
                with suppress(OSError):
                    file.touch()
                return graph
    return None


def write(key: str, graph: bytes) -> None:
    """Store a graph, and drop those that have gone unused the longest."""
    with suppress(OSError):
        for file in folder().glob(f"{key}-*.onnx"):
            file.unlink()
        # The graphs hold the weights, which may be private.
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder(), delete=False) as partial:
            partial.write(graph)
        Path(partial.name).replace(folder() / _name(key, graph))
        total = 0
        for file in sorted(folder().iterdir(), key=lambda file: -file.stat().st_mtime_ns):
            total += file.stat().st_size
            if total > MAX_BYTES:
                file.unlink()


def _name(key: str, graph: bytes) -> str:
    return f"{key}-{hashlib.sha256(graph).hexdigest()[:32]}.onnx"
