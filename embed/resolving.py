"""From what the user asked for to specs: typed ones, the store's own, objects and series."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from evalstore.embed import steps, trust
from evalstore.embed.encoder import Plugin
from evalstore.embed.registry import PUBLISHED
from evalstore.embed.series import expand
from evalstore.embed.spec import (
    PRECISIONS,
    Spec,
    check_name,
    check_options,
    head_and_options,
    parse,
)
from evalstore.errors import EvalstoreError
from evalstore.schema import series

Stored = Mapping[str, str | None]


def resolve(
    requests: Sequence[str | Plugin],
    stored: Stored,
    precision: str | None = None,
    *,
    whole_series: bool = False,
) -> list[Spec]:
    """``stored`` maps the store's models to their specs. A series gives a spec per checkpoint."""
    if not requests:
        raise EvalstoreError("Name at least one model. `evalstore models` lists them.")
    specs: dict[str, Spec] = {}
    for request in requests:
        asked, by_name = _read(request, stored)
        found: dict[str, Spec] = {}
        for spec in asked:
            if precision and (by_name or "precision" not in spec.options):
                spec = spec.with_options(precision=precision)
            check_options(spec)
            begun = bool(series.members(spec.name, stored))
            found |= {each.name: each for each in expand(spec, begun=begun)}
        name = str(request).partition(",")[0] if by_name else asked[0].name
        if name not in found and not whole_series:
            raise EvalstoreError(
                f"{name!r} is a series of checkpoints. Name one, such as {[*found][-1]}."
            )
        for spec in found.values():
            if specs.setdefault(spec.name, spec) != spec:
                raise spec.error("the name is given to two models. Give each a name of its own.")
    _keep_names_apart(specs, stored)
    return list(specs.values())


def _read(request: str | Plugin, stored: Stored) -> tuple[list[Spec], bool]:
    """The specs, and whether they are the store's."""
    if isinstance(request, Plugin):
        return [_from_object(request)], False
    if not isinstance(request, str):
        raise EvalstoreError(
            f"{request!r} is no model. Pass each as a string or an evalstore.embed.Plugin."
        )
    if remembered := stored.get(request):
        return [_from_store(request, remembered)], True
    name, options = head_and_options(request)
    if options and name not in PUBLISHED and (name in stored or series.members(name, stored)):
        specs = [spec.with_options(**options) for spec in _read(name, stored)[0]]
        for spec in specs:
            trust.remember(str(spec))
        return specs, "precision" not in options
    members = [] if request in stored else series.members(request, stored)
    if specs := _of_series(request, {name: text for name in members if (text := stored[name])}):
        return specs, True
    if (request in stored or members) and request not in PUBLISHED:
        raise EvalstoreError(
            f"The store has vectors of {request!r} but does not know how to make more. "
            "Pass the same Plugin object again, or import further vectors."
        )
    spec = parse(request, known=[series.name_of(name) or name for name in stored])
    trust.remember(str(spec))
    return [spec], request in stored


def _of_series(name: str, members: Mapping[str, str]) -> list[Spec]:
    """The pattern of the latest step, and the checkpoints that were named one by one."""
    specs = [_from_store(member, text) for member, text in members.items()]
    latest = [spec for spec in specs if steps.is_pattern(spec.checkpoint)][-1:]
    own = [spec for spec in specs if not steps.is_pattern(spec.checkpoint)]
    # Trainers delete old checkpoints. Where none is left, loading them says so.
    kept = [s for s in own if not Path(s.checkpoint).is_absolute() or Path(s.checkpoint).exists()]
    return [*(replace(spec, name=name) for spec in latest), *kept] or own


def _from_store(name: str, remembered: str) -> Spec:
    """A store may come from anybody, so it alone never chooses what code is run."""
    if trust.is_own(remembered):
        return replace(parse(remembered), name=name)
    head, *options = remembered.split(",")
    published = name if name in PUBLISHED else head.removeprefix(f"{name}=")
    if published not in PUBLISHED:
        raise EvalstoreError(
            f"The store would load model {name!r} as {remembered!r}, which you have not loaded on "
            "this machine. A model can run code. If you trust it, give that in place of the name."
        )
    # Without the stored revision and code; the fingerprint shows whether it is the same model.
    precision = [option for option in options if option.removeprefix("precision=") in PRECISIONS]
    return replace(parse(",".join([published, *precision])), name=name)


def _from_object(plugin: Plugin) -> Spec:
    if plugin.name is None:
        raise EvalstoreError("A Plugin passed to embed needs a name: Plugin(name='mine', ...).")
    spec = Spec(plugin.name, "python", "a Python object", plugin=plugin)
    check_name(spec)
    return spec


def _keep_names_apart(specs: Mapping[str, Spec], stored: Stored) -> None:
    """Were one name both a model's and a series', no command could tell which is meant."""
    names = {*stored, *specs}
    for spec in (spec for name, spec in specs.items() if name not in stored):
        name = series.name_of(spec.name) or spec.name
        if name in names and series.members(name, names):
            drop = name in stored or series.members(name, stored)
            raise EvalstoreError(
                f"{name!r} cannot name both a single model and a series of checkpoints. Choose "
                "another name"
                + (f", or remove the old one with `evalstore drop model {name}`." if drop else ".")
            )
