"""A rule as plain data, for a service that applies it without evalstore."""

import json
from dataclasses import asdict
from importlib.metadata import version

import numpy as np

from evalstore.analytics.backends.base import Backend
from evalstore.analytics.galleries import claims, examples, rules, runs, stored, systems
from evalstore.analytics.galleries.choice import Choice
from evalstore.errors import EvalstoreError
from evalstore.options import at_least
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch

_MODEL = ("fingerprint", "weights_sha256", "revision", "precision", "dim", "kind", "licence")
_TIES = (
    "A value equal to the threshold is accepted. Two speakers with the highest score are a tie, "
    "which is unknown."
)
_NORMALISED = (
    "the mean, over the probe and the centroid, of (their cosine - m) / s, where m and s are the "
    "mean and population deviation of that side's {} cosines with the rows of cohort"
)
_SCORES = {
    "cosine": "the cosine of the probe and the centroid",
    "s-norm": _NORMALISED.format("own"),
    "as-norm": _NORMALISED.format("top_n highest"),
    "plda": (
        "Every vector is first replaced by (vector - centre) @ projection, scaled to unit length. "
        "With x and y the probe and the centroid as (v - mean) @ axes, the score is the sum of "
        "psi / (2 psi + 1) * (x y - psi / (psi + 1) * (x^2 + y^2) / 2) "
        "+ ln(psi + 1) - ln(2 psi + 1) / 2"
    ),
}
_VOICES = {
    "cohort": "The cohort is people's voices: a vector for each speaker.",
    "psi": "PLDA's matrices are fitted on people's voices.",
}


def rule_for_service(
    con: Connection, choice: Choice, size: int | None, model: str | None, n_enroll: int | None
) -> Row:
    """It names no path and no person."""
    at_least(1, gallery_size=size)
    if choice.gallery is not None and (size is not None or n_enroll is not None):
        raise EvalstoreError("--gallery settles --gallery-size and --enroll. Leave them out.")
    if system := _system(con, choice, size, model):
        return _for_claims(con, system, choice, size, n_enroll)
    if choice.gallery is None:
        named = runs.default(con, choice, model) if choice.run is None else choice.run
        if named is None:
            raise runs.none_fits(con, choice)
        run = runs.facts(con, named)
        row, counts = _planned(con, named, model, choice.seconds, n_enroll)
        if run["enroll_seconds"] is not None:
            row["seconds"] = run["enroll_seconds"]
    else:
        run, row = runs.with_gallery(con, choice, model)
        counts = stored.window_counts(con, row)
        size = len(counts)
    chosen, backend = rules.from_run(con, run, choice, row, counts, size)
    found = _written(con, chosen, [_model(con, row)], [backend])
    if isinstance(chosen, rules.SizedRule):
        found["enroll_seconds"] = chosen.enroll_seconds or "whole"
        found["audio"] += ": of enroll_seconds to enrol, and of seconds to probe"
        if size is None:
            found["notes"].append(
                f"The threshold holds for a gallery of {chosen.gallery_size:,}. "
                "For another size, give --gallery-size."
            )
    return found


def _system(
    con: Connection, choice: Choice, size: int | None, model: str | None
) -> systems.System | None:
    """A verification run is meant where it is named, or where no open-set run fits."""
    if choice.run is not None:
        meant = systems.is_verification(con, choice.run)
    elif choice.system is not None:
        meant = True
    elif choice.rule or not choice.whole_clips or size not in (None, 1):
        meant = False
    else:
        own = stored.galleries(con).get(choice.gallery or "")
        held = None if choice.gallery is None else [own] if own else []
        meant = bool(systems.current_runs(con)) and not runs.default(con, choice, model, held)
    if not meant:
        return None
    if choice.gallery is None:
        return systems.choose(con, choice, model, None)
    return systems.for_galleries(con, choice, model)


def _for_claims(
    con: Connection, system: systems.System, choice: Choice, size: int | None, n_enroll: int | None
) -> Row:
    chosen = claims.from_run(con, system, choice)
    if size not in (None, 1) or n_enroll not in (None, chosen.n_enroll):
        raise EvalstoreError(
            f"Run {chosen.run} is a verification run, whose threshold is for one claimed speaker "
            f"with --enroll {chosen.n_enroll}. Leave out --gallery-size and --enroll."
        )
    fitted = iter(system.backends(con))
    found = _written(
        con,
        chosen,
        [_model(con, each) if each["model"] else None for each in system.inputs],
        [next(fitted) if each["model"] else None for each in system.inputs],
    )
    for written, each in zip(found["inputs"], system.inputs, strict=True):
        written["system"] = each["system"]
    found["audio"] += ": the whole clip"
    del found["calibrated"]
    if chosen.calibration:
        *weights, offset = chosen.calibration
        llr = "the natural log-likelihood ratio: offset + the sum of weights times inputs' scores"
        found["calibration"] = {"weights": weights, "offset": offset, "llr": llr}
    return found


def _written(
    con: Connection, rule: rules.Rule, models: list[Row | None], used: list[Backend | None]
) -> Row:
    """Each input has a model and a back end, but for imported scores."""
    if isinstance(rule, claims.ClaimRule) and None in models:
        tests = examples.of_scores(rule)
    else:
        tests = examples.of_vectors(con, rule, [*filter(None, models)], [*filter(None, used)])
    described = [backend and _backend(backend) for backend in used]
    warnings = [*dict.fromkeys(each["warning"] for each in described if each and "warning" in each)]
    for warning in warnings:
        log.warning("%s", warning)
    if not examples.on_both_sides(tests["probes"]):
        warnings.append("No test vector was found on one side of the threshold.")
    averaged = "raw vectors" if rule.raw_centroids else "vectors scaled to unit length"
    return (
        asdict(rule)
        | _decision(rule)
        | {
            "notes": [*rule.notes, *warnings],
            "seconds": rule.seconds or "whole",
            "model": models[0] if all(each == models[0] for each in models) else None,
            "audio": "float32 in [-1, 1], channels averaged, at the front end's rate, one window",
            "centroid": f"the mean of n_enroll {averaged}, scaled to unit length",
            "ties": _TIES,
            "calibration": None,
            "evalstore_version": version("evalstore"),
            "inputs": [{"model": m, "backend": b} for m, b in zip(models, described, strict=True)],
            "test_vectors": tests,
        }
    )


def _decision(rule: rules.Rule) -> Row:
    """Only a threshold for the bare cosine is a number.

    So code that holds a cosine against any other fails, in any language. A missing or null
    threshold would be read as 0 in some, and let everybody in.
    """
    cosine, claim = rule.backend == "cosine", isinstance(rule, claims.ClaimRule)
    scale = None if cosine else "score"
    if rule.rule == "combined":
        scale = "score_plus_lead"
    elif isinstance(rule, claims.ClaimRule) and rule.calibrated:
        scale = "llr"
    least, score = f"threshold.{scale}" if scale else "threshold", "cosine" if cosine else "score"
    terms = (
        f"where score is the highest {score} with a centroid, and lead is that less the second "
        "highest"
    )
    if scale == "llr":
        accept = f"llr >= {least}, from each input's score with the claimed speaker's centroid"
    elif rule.gallery_size == 1:
        whose = "claimed speaker's" if claim else "one"
        accept = f"score >= {least}, for the {score} of the probe with the {whose} centroid"
    elif rule.rule == "combined":
        accept = f"score + lead >= {least} and lead > 0, {terms}"
    else:
        accept = f"score >= {least} and lead >= margin and lead > 0, {terms}"
    return {"threshold": {scale: rule.threshold} if scale else rule.threshold, "accept": accept}


def _model(con: Connection, row: Row) -> Row:
    [facts] = fetch(
        con,
        "from models where fingerprint = $fingerprint order by model <> $model limit 1",
        fingerprint=row["fingerprint"],
        model=row["model"],
    )
    frontend = json.loads(facts["frontend"] or "null")
    return {"name": row["model"]} | {key: facts[key] for key in _MODEL} | {"frontend": frontend}


def _backend(backend: Backend) -> Row:
    parameters = backend.parameters()
    found = {"name": backend.name, "score": _SCORES[backend.name]}
    for key in _VOICES.keys() & parameters.keys():
        found["warning"] = f"{_VOICES[key]} Guard this rule as you would their embeddings."
    return found | {key: np.asarray(value).tolist() for key, value in parameters.items()}


def _planned(
    con: Connection, run: str, model: str | None, seconds: float | str | None, n_enroll: int | None
) -> tuple[Row, dict[str, int]]:
    """Stands in for a gallery that the service holds."""

    def pick(option: str, table: str, name: str, wanted: object) -> object:
        known = column(con, f"select distinct {name} from {table} where run = $r order by 1", r=run)
        if wanted is not None and wanted not in known:
            listed = ", ".join(map(str, known))
            raise EvalstoreError(f"Run {run} has no {option} {wanted}. Choose one of: {listed}.")
        if wanted is not None:
            return wanted
        return known[-1] if name == "n_enroll" else stored.only(option, known)

    name = pick("--model", "run_models", "model", model)
    length = None if seconds is None else stored.one_length(seconds)
    [row] = fetch(con, "select model, fingerprint from models where model = $name", name=name)
    row["gallery"] = stored.DEFAULT
    row["seconds"] = pick("--seconds", "run_cells", "seconds", length)
    return row, {"everybody": int(str(pick("--enroll", "run_cells", "n_enroll", n_enroll)))}
