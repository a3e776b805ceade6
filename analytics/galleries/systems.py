"""Which system of which verification run decides a claim, and what it is made of."""

import json
from collections import Counter
from dataclasses import dataclass, replace

from evalstore.analytics import backends
from evalstore.analytics.backends import stored as fitted
from evalstore.analytics.backends.base import Backend
from evalstore.analytics.galleries import stored
from evalstore.analytics.galleries.choice import Choice
from evalstore.errors import EvalstoreError
from evalstore.etl.lengths import WHOLE
from evalstore.options import listed
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch

NO_RUN = (
    "--system is for a verification run, and the store has no current one. Make one with "
    "`evalstore evaluate verification`, or name it: `evalstore info` lists the runs."
)


@dataclass(frozen=True)
class System:
    """Rows of ``verification_results``: its own, and those of the scores that go into it.

    An input's row also has its ``backend`` and ``fingerprint``, which are None for imported scores.
    """

    row: Row
    inputs: list[Row]
    calibration: list[float] | None  # Its own or, for a plain system, that of SYSTEM+calibrated.
    galleries: tuple[Row, ...] = ()  # One for each input, where it is to score clips.
    notes: tuple[str, ...] = ()

    def backends(self, con: Connection) -> list[Backend]:
        """Those of the inputs that have a model."""
        return [
            fitted.load(con, each["run"], each["model"], WHOLE, each["backend"])
            for each in self.inputs
            if each["model"]
        ]


def is_verification(con: Connection, run: str) -> bool:
    return bool(column(con, "from runs where run = $run and kind = 'verification'", run=run))


def current_runs(con: Connection) -> list[str]:
    """The newest first."""
    return column(
        con,
        "select run from runs semi join current_runs using (run) where kind = 'verification' "
        "order by created_at desc, run",
    )


def for_galleries(con: Connection, choice: Choice, model: str | None) -> System | None:
    """None where an open-set run is to decide: it is named, or no verification run fits."""
    known = stored.galleries(con)
    whole = any(g["seconds"] == WHOLE and model in (None, g["model"]) for g in known.values())
    if choice.run is not None:
        meant = is_verification(con, choice.run)
    else:
        fits = choice.system or (whole and choice.whole_clips and not choice.rule)
        meant = bool(fits and current_runs(con))
    if not meant:
        return None
    if choice.gallery is not None:
        names = [choice.gallery] if choice.gallery in known else listed(choice.gallery)
        held = [stored.choose(con, name, model, None) for name in names]
    else:
        narrowed = whole and (choice.run or choice.system or choice.seconds is not None)
        held = [stored.choose(con, None, model, "whole" if narrowed else None)]
    try:
        return choose(con, choice, None, held)
    except EvalstoreError:
        if choice.run or choice.system or len(held) > 1:
            raise
        return None


def choose(con: Connection, choice: Choice, model: str | None, held: list[Row] | None) -> System:
    """The system with the lowest EER that can be had, of the named run or the newest with one.

    With ``held``, it must score clips with just those galleries.
    """
    faults = []
    for run in current_runs(con) if choice.run is None else [choice.run]:
        every = _of_run(con, run)
        asked = [each for each in every if _is_asked_for(each, choice, model)]
        unfit: list[str] = []
        for system in asked:
            if (fault := _fault(con, system, held)) is None:
                notes = [f"{asked[0].row['system']} has a lower EER. {text}" for text in unfit[:1]]
                own = {row["fingerprint"]: row for row in held or ()}
                galleries = [own[each["fingerprint"]] for each in system.inputs if own]
                return replace(system, galleries=tuple(galleries), notes=tuple(notes))
            unfit.append(fault)
        offered = ", ".join(each.row["system"] for each in every)
        # That scores were imported is the least useful thing to hear, where a model is meant.
        faults += sorted(unfit, key=lambda text: "imported scores" in text) or [
            f"Run {run} has no system for these options. Choose with --system: {offered}."
        ]
    raise EvalstoreError(faults[0] if faults else NO_RUN)


def _of_run(con: Connection, run: str) -> list[System]:
    """In the order of the run's report. Their places say what they are made of."""
    rows = fetch(
        con,
        "select r.*, fingerprint, coalesce(kind = 'untrained', false) as untrained "
        "from verification_results as r left join models using (model) "
        "where run = $run order by position",
        run=run,
    )
    [settings] = column(con, "select settings from runs where run = $run", run=run)
    names, seen = json.loads(settings)["backends"], Counter[str]()
    plain = [row for row in rows if row["calibration"] is None]
    for row in plain:
        row["backend"] = row["model"] and names[seen[row["model"]]]
        seen[row["model"]] += 1
    singles = [row for row in rows if len(row["calibration"] or ()) == 2]
    found = [System(row, plain, row["calibration"]) for row in rows[len(plain) + len(singles) :]]
    for place, row in enumerate(plain):
        weights = singles[place]["calibration"] if singles else None
        found += [System(each, [row], weights) for each in (row, *singles[place : place + 1])]
    return sorted(found, key=lambda e: (e.row["untrained"], e.row["eer"], e.row["position"]))


def _is_asked_for(system: System, choice: Choice, model: str | None) -> bool:
    backend = choice.backend and backends.NAME.parse(choice.backend)
    name = system.row["system"]
    return choice.system in (None, name, name.replace(" (random weights)", "")) and all(
        model in (None, each["model"]) and backend in (None, each["backend"])
        for each in system.inputs
    )


def _fault(con: Connection, system: System, held: list[Row] | None) -> str | None:
    """Why the system cannot be deployed, or not with these galleries."""
    run, name = system.row["run"], system.row["system"]
    for each in system.inputs:
        if each["model"] and not fitted.is_kept(con, run, each["model"], WHOLE, each["backend"]):
            return fitted.lacking(run, each["model"], each["backend"])
    if held is None:
        return None
    if not all(each["model"] for each in system.inputs):
        return (
            f"System {name} rests on imported scores, so evalstore cannot score a clip with it. "
            f"`evalstore rule {run} --system {name}` gives its threshold."
        )
    models = {each["fingerprint"]: each["model"] for each in system.inputs}
    if sorted((row["fingerprint"], row["seconds"]) for row in held) == [
        (fingerprint, WHOLE) for fingerprint in sorted(models)
    ]:
        return None
    if len(models) > 1:
        return (
            f"System {name} takes a gallery of whole clips for each of its models: "
            f"{', '.join(models.values())}. Enrol the same clips in each, with --run {run}, and "
            "name them all: --gallery A,B."
        )
    return (
        f"System {name} takes one gallery, of whole clips as in the trials, and with the run's "
        f"weights. Make it with `evalstore enroll NAME AUDIO... --run {run} --model "
        f"{system.inputs[0]['model']} --gallery NEW`."
    )
