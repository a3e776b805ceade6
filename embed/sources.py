"""Finding a model's files: on disk, or on the Hugging Face hub and in its cache."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from evalstore.embed import downloads
from evalstore.embed.spec import Spec
from evalstore.errors import EvalstoreError, summary
from evalstore.progress import log

# Each choice is a set of file patterns, the weights first. The first choice on offer is fetched.
Choices = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Found:
    path: Path
    revision: str | None = None


def find_file(spec: Spec, *patterns: str) -> Found:
    """The one checkpoint that a spec means: a file, or the match in a folder or repository."""
    if Path(spec.source).is_absolute() and Path(spec.source).is_file():
        return Found(Path(spec.source))
    wanted = [spec.option("file")] if spec.option("file") else patterns
    folder = find_folder(spec, [[pattern] for pattern in wanted])
    first, *others = next(filter(None, (sorted(folder.path.glob(name)) for name in wanted)))
    if others:
        names = ", ".join(file.name for file in (first, *others))
        raise spec.error(f"{spec.source} holds {names}. Choose one with ,file=NAME.")
    return Found(first, folder.revision)


def find_folder(spec: Spec, choices: Choices) -> Found:
    """A folder that holds the files of one of the choices."""
    return locate(spec, spec.source, spec.option("revision") or None, choices)


def locate(
    spec: Spec, source: str, revision: str | None, choices: Choices, copy: str = "/path/to/copy"
) -> Found:
    """As :func:`find_folder`, for any source. ``copy`` shows how to name a local copy."""
    folder = Path(source)
    if not folder.is_absolute():
        folder = _from_hub(spec, source, revision, choices, copy)
        return Found(folder, folder.name)
    if not folder.exists():
        raise spec.error(f"{source} does not exist. Say where it is: {_local_spec(spec, copy)}")
    if not any(_has_weights(folder, patterns) for patterns in choices):
        raise _no_weights(spec, source, choices)
    return Found(folder)


def unreachable(spec: Spec, what: str, cause: str, copy: str) -> EvalstoreError:
    """The error for a download that failed."""
    return spec.error(
        f"{what} cannot be fetched: {cause}. To use a local copy, download it elsewhere and run "
        f"`evalstore embed {_local_spec(spec, copy)}`."
    )


def _local_spec(spec: Spec, copy: str) -> str:
    name = f"my-{spec.name}" if spec.name == spec.published_name else spec.name
    return f"{name}={spec.toolkit}:{copy}"


def _has_weights(folder: Path, patterns: Sequence[str]) -> bool:
    return folder.is_dir() and any(folder.glob(patterns[0]))


def _no_weights(spec: Spec, source: str, choices: Choices) -> EvalstoreError:
    names = " or ".join(patterns[0] for patterns in choices)
    return spec.error(
        f"{source} is no folder or repository with {names}. Name one in {spec.toolkit}'s format."
    )


def _from_hub(spec: Spec, repo: str, revision: str | None, choices: Choices, copy: str) -> Path:
    from huggingface_hub import constants

    # The environment variable comes too late where the caller imported the library first.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    cached = _from_cache(repo, revision, choices)
    if cached and re.fullmatch("[0-9a-f]{40}", revision or ""):
        return cached
    fetch = partial(_download, repo, revision, choices)
    try:
        folder = fetch() if cached else downloads.retried(repo, fetch)
    except Exception as error:  # The hub's HTTP library, and so its errors, vary by release.
        cause = downloads.cause(error) or summary(error)
        if not cached:
            raise unreachable(spec, repo, cause, copy) from error
        if not constants.HF_HUB_OFFLINE:
            log.info("%s comes from the cache, as %s.", repo, cause)
        return cached
    if not folder:
        raise _no_weights(spec, repo, choices)
    return folder


def _download(repo: str, revision: str | None, choices: Choices) -> Path | None:
    from huggingface_hub import HfApi, snapshot_download

    with downloads.hub_timeouts():
        # Even at the same revision, the cache may hold only some of the files.
        info = HfApi().model_info(repo, revision=revision)
        names = [file.rfilename for file in info.siblings or []]
        for patterns in choices:
            if any(fnmatch(name, patterns[0]) for name in names):
                return Path(snapshot_download(repo, revision=revision, allow_patterns=[*patterns]))
    return None


def _from_cache(repo: str, revision: str | None, choices: Choices) -> Path | None:
    from huggingface_hub import snapshot_download

    for patterns in choices:
        try:
            folder = snapshot_download(
                repo, revision=revision, allow_patterns=[*patterns], local_files_only=True
            )
        except (OSError, ValueError):
            continue
        if _has_weights(Path(folder), patterns):
            return Path(folder)
    return None
