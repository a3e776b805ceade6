"""From a folder or pattern of checkpoints to a model for each step."""

from dataclasses import replace
from pathlib import Path

from evalstore.embed import steps
from evalstore.embed.registry import TOOLKITS
from evalstore.embed.spec import Spec
from evalstore.errors import EvalstoreError
from evalstore.progress import log
from evalstore.schema.series import name_of, step_of


def expand(spec: Spec, *, begun: bool = False) -> list[Spec]:
    """A spec for each checkpoint that a folder or pattern holds, or else the spec itself.

    ``NAME@STEP`` with a pattern is that one checkpoint. A folder with one file is a plain model,
    unless the store has ``begun`` the series.
    """
    is_one = name_of(spec.name) is not None
    pattern = spec.checkpoint if steps.is_pattern(spec.checkpoint) else None
    if not pattern and (is_one or not (pattern := _of_folder(spec, begun))):
        return [spec]
    found = _read(spec, pattern)
    if is_one:
        if (step := step_of(spec.name)) not in found.paths:
            raise spec.error(f"{pattern} matches no checkpoint of step {step}. Say where it is.")
        return [replace(spec.at(found.paths[step]), pattern=pattern)]
    if found.left_out:
        log.info("Left out of %s, as no step of it: %s.", spec.name, ", ".join(found.left_out))
    return [
        replace(spec.at(path), name=f"{spec.name}@{step}", pattern=pattern)
        for step, path in found.paths.items()
    ]


def _of_folder(spec: Spec, begun: bool) -> str | None:
    """The pattern of the checkpoints in a folder."""
    folder, toolkit = Path(spec.checkpoint), TOOLKITS[spec.toolkit]
    if not folder.is_absolute() or spec.option("file"):
        return None
    patterns = (str(folder / each) for each in toolkit.checkpoints)
    if not (pattern := next(filter(steps.matches, patterns), None)):
        return None
    if not toolkit.folder_holds:
        first, *others = steps.matches(pattern)
        is_one_file = not others and Path(first).is_file() and spec.toolkit != "python"
        return None if is_one_file and not begun else pattern
    if begun or not all(any(folder.glob(each)) for each in toolkit.folder_holds):
        return pattern
    log.info(
        "%s is the model in %s itself. For its checkpoints, give '%s'.", spec.name, folder, pattern
    )
    return None


def _read(spec: Spec, pattern: str) -> steps.Steps:
    paths = steps.matches(pattern)
    if TOOLKITS[spec.toolkit].folder_holds:
        paths = [path for path in paths if Path(path).is_dir()]
    if not paths:
        raise spec.error(f"no checkpoint matches {pattern}. Say where they are: {spec.name}=...")
    try:
        return steps.read(pattern, paths)
    except EvalstoreError as error:
        one = " For one model, name its own path." if pattern != spec.checkpoint else ""
        raise spec.error(f"{error}{one}") from error
