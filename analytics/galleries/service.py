"""A rule as plain data, for a service that applies it without evalstore."""

import json
from dataclasses import asdict
from importlib.metadata import version

from evalstore.analytics.galleries import rules, runs, stored
from evalstore.errors import EvalstoreError
from evalstore.options import at_least
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch

_MODEL = ("fingerprint", "weights_sha256", "revision", "precision", "dim", "kind", "licence")
_TERMS = (
    "where score is the highest cosine with a centroid, and lead is that less the second highest"
)


def rule_for_service(
    con: Connection, choice: rules.Choice, size: int | None, model: str | None, n_enroll: int | None
) -> Row:
    """It names no path and no person."""
    at_least(1, gallery_size=size)
    if choice.gallery is None:
        named = runs.default(con, model, choice.seconds) if choice.run is None else choice.run
        run = runs.facts(con, named)
        row, counts = _planned(con, named, model, choice.seconds, n_enroll)
        if run["enroll_seconds"] is not None:
            row["seconds"] = run["enroll_seconds"]
    elif size is not None or n_enroll is not None:
        raise EvalstoreError("--gallery settles --gallery-size and --enroll. Leave them out.")
    else:
        run, row = runs.with_gallery(con, choice.run, choice.gallery, model, choice.seconds)
        counts = stored.window_counts(con, row)
        size = len(counts)
    chosen = rules.from_run(con, run, choice, row, counts, size)
    [facts] = fetch(con, "from models where fingerprint = $f limit 1", f=row["fingerprint"])
    averaged = "raw vectors" if chosen.raw_centroids else "vectors scaled to unit length"
    found: Row = asdict(chosen) | {
        "notes": list(chosen.notes),
        "seconds": chosen.seconds or "whole",
        "model": {"name": row["model"]}
        | {key: facts[key] for key in _MODEL}
        | {"frontend": json.loads(facts["frontend"] or "null")},
        "audio": "float32 in [-1, 1], channels averaged, at the front end's rate, one window",
        "centroid": f"the mean of n_enroll {averaged}, scaled to unit length",
        "accept": f"score >= threshold and lead >= margin and lead > 0, {_TERMS}",
        "evalstore_version": version("evalstore"),
    }
    if isinstance(chosen, rules.SizedRule):
        found["enroll_seconds"] = chosen.enroll_seconds or "whole"
        found["audio"] += ": of enroll_seconds to enrol, and of seconds to probe"
        if chosen.rule == "combined":
            # No number, so that code which holds the bare score against it fails in any language.
            # A missing or null threshold would be read as 0 in some, and let everybody in.
            found["threshold"] = {"score_plus_lead": chosen.threshold}
            found["accept"] = f"score + lead >= threshold.score_plus_lead and lead > 0, {_TERMS}"
        if chosen.gallery_size == 1:
            least = "threshold" + ".score_plus_lead" * (chosen.rule == "combined")
            found["accept"] = f"score >= {least}, where score is the cosine with the one centroid"
        if size is None:
            found["notes"].append(
                f"The threshold holds for a gallery of {chosen.gallery_size:,}. "
                "For another size, give --gallery-size."
            )
    return found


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
