"""Finding the checkpoints that a pattern matches, and reading each one's step from its name."""

import glob
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from evalstore.errors import EvalstoreError

STEP = "{step}"
_WILDCARD = re.compile(r"(\*+|\?|\{step\})")
_DIGITS = re.compile(r"(?<![0-9])[0-9]{1,18}(?![0-9])")
# Not the 34 of resnet34, the 10 of 10k, or a part of 0.25.
_WHOLE_NUMBER = re.compile(
    r"(?:(?P<step>step|iter)s?[-_=]?|(?P<epoch>epoch)[-_=]?|model|checkpoint|ckpt|(?<![a-z0-9]))"
    r"(?<![0-9]\.)(?P<number>[0-9]{1,18})(?![a-z0-9]|\.[0-9])",
    re.IGNORECASE,
)
_NOT_A_STEP = re.compile(
    r"(?<![a-z])(best|last|latest|final|avg|averaged?|ema|swa)(?![a-z])", re.IGNORECASE
)
_SPEECHBRAIN_DATE = re.compile(r"CKPT\+\d{4}-\d\d-\d\d\+[\d+-]+")


@dataclass
class Steps:
    """The checkpoints by step, and the names of what matched but is no step of the training."""

    paths: dict[int, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)


def is_pattern(path: str) -> bool:
    return Path(path).is_absolute() and bool(_WILDCARD.search(path)) and not os.path.lexists(path)


def matches(pattern: str) -> list[str]:
    """Brackets stand for themselves, as they may in the name of any folder on the way."""
    escaped = glob.escape(pattern).replace("[*]", "*").replace("[?]", "?")
    return sorted(glob.glob(escaped.replace(STEP, "[0-9]*")))  # noqa: PTH207


def read(pattern: str, paths: list[str]) -> Steps:
    """A step depends on its own name alone, so it stays the same as checkpoints come and go."""
    found, shapes = Steps(), {}
    shown_from = pattern.rfind(os.sep, 0, len(_WILDCARD.split(pattern)[0])) + 1
    for path in paths:
        name, numbers = path[shown_from:], _numbers(pattern, path)
        if not numbers:
            found.left_out.append(name)
            continue
        if len(numbers) > 1:
            raise _unclear(f"the step of {name} may be {' or '.join(numbers)}", path, numbers[-1])
        shapes[re.sub(r"[-+.]*\d[-+.\d]*", "#", name)] = name
        if (other := found.paths.setdefault(int(numbers[0]), path)) != path:
            fault = f"{other[shown_from:]} and {name} are both step {int(numbers[0])}"
            raise _unclear(fault, path, numbers[0])
        if len(shapes) > 1 and STEP not in pattern:
            fault = f"{' and '.join(shapes.values())} are not named alike, as those of one run are"
            raise _unclear(fault, path, numbers[0])
    if not found.paths:
        raise EvalstoreError(
            f"no step can be read from {', '.join(found.left_out[:5])}. Give a pattern that "
            f"spells out the name, with {STEP} in place of the number, as in 'best-{STEP}k.pt'."
        )
    found.paths = dict(sorted(found.paths.items()))
    return found


def _numbers(pattern: str, path: str) -> list[str]:
    """All that could be the step. Only what the wildcards stand for counts."""
    match = re.fullmatch(_expression(pattern), path)
    spans = [match.span(group + 1) for group in range(match.re.groups)] if match else []

    def is_variable(start: int, end: int) -> bool:
        return any(start <= high and low <= end for low, high in spans)

    words = [word.span() for word in _NOT_A_STEP.finditer(path)]
    if any(low <= start and end <= high for low, high in spans for start, end in words):
        return []
    if STEP in pattern:
        before, after = map(_expression, pattern.split(STEP, 1))
        return [
            number[0]
            for number in _DIGITS.finditer(path)
            if re.fullmatch(before, path[: number.start()])
            and re.fullmatch(after, path[number.end() :])
        ]
    if date := _SPEECHBRAIN_DATE.search(path):
        return _of_speechbrain(Path(path[: date.end()]))
    numbers = [each for each in _WHOLE_NUMBER.finditer(path) if is_variable(*each.span("number"))]
    for label in ("step", "epoch"):
        if labelled := [each["number"] for each in numbers if each[label]]:
            return list(dict.fromkeys(labelled))
    return list(dict.fromkeys(each["number"] for each in numbers))


def _expression(pattern: str) -> str:
    meanings = {"*": r"([^/\\]*)", "?": r"([^/\\])", "{": "([0-9]+)"}
    return "".join(
        meanings[part[0]] if at % 2 else re.escape(part)
        for at, part in enumerate(_WILDCARD.split(pattern))
    )


def _of_speechbrain(folder: Path) -> list[str]:
    """SpeechBrain names a checkpoint by its date, and notes the step in the trainer's state."""
    state = folder / "brain.ckpt"
    text = state.read_text("utf-8", "replace") if state.is_file() else ""
    if steps := re.findall(r"(?m)^optimizer_step: ([0-9]{1,18})$", text):
        return steps
    raise EvalstoreError(
        f"{folder.name} is named by its date, and has no brain.ckpt with an optimizer_step. "
        "Rename such folders to CKPT+STEP, as in CKPT+500."
    )


def _unclear(fault: str, path: str, number: str) -> EvalstoreError:
    example = re.sub(rf"(.*)(?<![0-9]){number}(?![0-9])", rf"\1{STEP}", Path(path).name)
    example = re.sub(r"(?<![a-zA-Z0-9])[0-9]+(\.[0-9]+)?", "*", example)
    such_as = f", such as '{example}'" if STEP in example else ""
    return EvalstoreError(
        f"{fault}. Give a pattern that fits only this run's checkpoints, with {STEP} where the "
        f"step stands{such_as}."
    )
