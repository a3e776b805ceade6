"""Naming a model: ``PUBLISHED``, ``NAME=PUBLISHED`` or ``NAME=TOOLKIT:SOURCE``, then options."""

# ruff: noqa: PTH110, PTH111
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from os.path import exists, expanduser  # Unlike pathlib's, these never raise on what users type.
from pathlib import Path

from evalstore.embed import steps
from evalstore.embed.encoder import RATES, Plugin
from evalstore.embed.registry import PUBLISHED, TOOLKITS, Published, plugins
from evalstore.errors import EvalstoreError

PRECISIONS = ("fp32", "bf16", "fp16")

_FORM = "NAME=TOOLKIT:SOURCE[,option=value...]"
_NAME = re.compile(r"\w[\w.+-]*(@[0-9]{1,18})?")
_HEAD = re.compile(r"(?:(?P<name>[^=:]*)=)?(?P<what>[^:]*)(?::(?P<source>.*))?", re.DOTALL)
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_OWN_OPTIONS = ("precision", "kind", "licence", "training_data")
# These say where a published model's parts lie, so the model stays what its name promises.
_PUBLISHED_OPTIONS = ("revision", "code", "encoder")
_PATH_OPTIONS = ("code", "encoder", "hparams", "checkpoint")
_BY_SUFFIX = {".onnx": "onnx", ".nemo": "nemo"}
_CHOICES = {
    "precision": PRECISIONS,
    "kind": ("trained", "untrained"),
    "window": ("hamming", "povey", "hanning", "rectangular", "blackman"),
    "scale": ("int16", "float"),
    "cmn": ("yes", "no"),
    "pooling": ("mean", "mean+std"),
}
_COUNTS = {"mels": range(3, 1001), "rate": RATES, "layer": range(1001)}


@dataclass(frozen=True)
class Spec:
    """A request for a model. Local sources are absolute paths; any other names a remote.

    ``pattern`` matches all checkpoints of its series. It is stored in place of this one's path.
    """

    name: str
    toolkit: str
    source: str
    options: Mapping[str, str] = field(default_factory=dict)
    published_name: str | None = None
    plugin: Plugin | None = None
    pattern: str | None = None

    @property
    def published(self) -> Published | None:
        return PUBLISHED[self.published_name] if self.published_name else None

    @property
    def precision(self) -> str:
        return self.options.get("precision", "fp32")

    @property
    def on_hub(self) -> bool:
        return self.toolkit != "python" and bool(_HUB_ID.fullmatch(self.source))

    @property
    def checkpoint(self) -> str:
        """Where the weights lie. A plug-in's source is its code."""
        return self.option("checkpoint") if self.toolkit == "python" else self.source

    def at(self, checkpoint: str) -> "Spec":
        if self.toolkit == "python":
            return self.with_options(checkpoint=checkpoint)
        return replace(self, source=checkpoint)

    def option(self, key: str, default: str = "") -> str:
        preset = self.published.options if self.published else {}
        return self.options.get(key) or preset.get(key, default)

    def with_options(self, **options: str) -> "Spec":
        return replace(self, options={**self.options, **options})

    def error(self, message: str) -> EvalstoreError:
        return EvalstoreError(f"Model {self.name!r}: {message}")

    def __str__(self) -> str:
        if self.pattern:
            return str(replace(self.at(self.pattern), pattern=None))
        what = self.published_name or f"{self.toolkit}:{self.source}"
        head = what if what == self.name else f"{self.name}={what}"
        return ",".join([head, *(f"{key}={value}" for key, value in self.options.items())])


def parse(text: str, known: Sequence[str] = ()) -> Spec:
    """One spec as typed. ``known`` are further names to suggest when it is unknown."""
    head, options = head_and_options(text)
    match = _HEAD.fullmatch(head)
    assert match  # Every part of the pattern is optional.
    name, what, source = match["name"], match["what"], match["source"]
    if source is not None:
        spec = _own(text, name, what, source, options)
    elif what in PUBLISHED:
        published = PUBLISHED[what]
        spec = Spec(
            what if name is None else name, published.toolkit, published.source, options, what
        )
    elif what in (offered := plugins()):
        spec = Spec(what if name is None else name, "python", offered[what], options)
    else:
        raise _unknown(what, [*PUBLISHED, *offered, *known])
    check_name(spec)
    return spec


def head_and_options(text: str) -> tuple[str, dict[str, str]]:
    head, pairs = _split(text)
    options = dict(pair.split("=", 1) for pair in pairs)
    if len(options) < len(pairs):
        raise EvalstoreError(f"Model {text!r} sets an option twice. Keep one.")
    return head, options | {key: _locate(options[key]) for key in _PATH_OPTIONS if options.get(key)}


def _split(text: str) -> tuple[str, list[str]]:
    """The head and the options. A path that exists may look like them: sweep/lr=0.1,bs=32."""
    parts = re.split(r",(?=\w+=)", text)
    joined: list[str] = []
    while parts:
        heads = (",".join(parts[:count]) for count in range(len(parts), 1, -1))
        mark = "=" if joined else ":"
        joined.append(next((h for h in heads if _is_there(h.partition(mark)[2])), parts[0]))
        parts = parts[len(re.split(r",(?=\w+=)", joined[-1])) :]
    return joined[0], joined[1:]


def _is_there(source: str) -> bool:
    path = expanduser(re.sub(r"(?<=\.py):\w+$", "", source))
    return exists(path) or bool(steps.matches(path))


def _own(text: str, name: str | None, what: str, source: str, options: dict[str, str]) -> Spec:
    toolkit = PUBLISHED[what].toolkit if what in PUBLISHED else what
    usable = [key for key in TOOLKITS if key != "builtin"]
    if toolkit not in usable:
        raise EvalstoreError(
            f"Model {text!r}: {what!r} is no toolkit. Write {_FORM} with one of: "
            f"{', '.join(usable)}."
        )
    if name is None or not source:
        lacks = "a source" if name else "a name of your choice"
        raise EvalstoreError(f"Model {text!r} needs {lacks}. Write {_FORM}.")
    locate: Callable[[str], str] = _locate_function if toolkit == "python" else _locate
    return Spec(name, toolkit, locate(source), options)


def _locate(source: str) -> str:
    """Make a path absolute, so that the stored spec works from any folder."""
    path = Path(expanduser(source))
    remote = _HUB_ID.fullmatch(source) or source.startswith(("http://", "https://"))
    return source if remote and not exists(path) else str(path.absolute())


def _locate_function(source: str) -> str:
    module, _, function = source.rpartition(":")
    if module.endswith(".py"):
        return f"{Path(expanduser(module)).absolute()}:{function}"
    return source


def _unknown(what: str, known: Sequence[str]) -> EvalstoreError:
    close = get_close_matches(what.lower(), known, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    if toolkit := _BY_SUFFIX.get(Path(what).suffix.lower()):
        hint = f" Did you mean NAME={toolkit}:{what}?"
    elif what.replace(".", "").isdecimal():
        hint = " Put commas between the values of an option, as in --seconds 2,4."
    return EvalstoreError(
        f"There is no model named {what!r}.{hint} Known: {', '.join(dict.fromkeys(known))}. "
        f"For a checkpoint or hub id of your own, write {_FORM}, such as mine=onnx:model.onnx."
    )


def check_name(spec: Spec) -> None:
    if not _NAME.fullmatch(spec.name):
        raise spec.error(
            "a name is made of letters, digits and . _ + -, and a checkpoint's ends in @ and a "
            "whole number. Choose another."
        )
    if (
        spec.name.lower().partition("@")[0] in PUBLISHED
        and spec.name.lower() != spec.published_name
    ):
        raise spec.error(
            f"that name is kept for the published model. Choose another, such as my-{spec.name}."
        )


def check_options(spec: Spec) -> None:
    toolkit = TOOLKITS[spec.toolkit]
    allowed = [*toolkit.options, *_OWN_OPTIONS]
    if spec.published:
        allowed = [key for key in allowed if key in (*_PUBLISHED_OPTIONS, "precision")]
    if not spec.on_hub:
        allowed = [key for key in allowed if key != "revision"]
    for key, value in spec.options.items():
        if key not in allowed:
            own = f" Other settings make another model: NAME={spec.toolkit}:{spec.source},..."
            hint = own if spec.published and spec.on_hub and key in toolkit.options else ""
            raise spec.error(f"it takes no option {key!r}, only: {', '.join(allowed)}.{hint}")
        if key in _CHOICES and value not in _CHOICES[key]:
            raise spec.error(f"{key} is {value!r}. Use one of: {', '.join(_CHOICES[key])}.")
        if (span := _COUNTS.get(key)) and not (value.isdecimal() and int(value) in span):
            raise spec.error(f"{key} is {value!r}. Use a whole number, {span[0]} to {span[-1]}.")
        if not value:
            raise spec.error(f"{key} has no value. Give it one, or leave it out.")
    if spec.precision not in ("fp32", *toolkit.half_precisions):
        raise spec.error(
            f"it cannot be switched to {spec.precision}. Leave out --precision, and add "
            f",precision={spec.precision} to the models that can use it."
        )
