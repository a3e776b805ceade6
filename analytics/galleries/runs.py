"""Which run a gallery follows, and at which lengths it enrols and probes."""

from collections.abc import Iterable

from evalstore.analytics import backends
from evalstore.analytics.galleries import stored, systems
from evalstore.analytics.galleries.choice import Choice
from evalstore.errors import EvalstoreError
from evalstore.etl.lengths import WHOLE, describe, shortest_of
from evalstore.progress import log
from evalstore.schema.connections import Connection
from evalstore.schema.names import require
from evalstore.schema.rows import Row, column, fetch

# Leave-one-out scores its back ends beside the cosine, and other protocols in its place.
_BACKEND = "if(leave_one_out, 'cosine', coalesce(settings ->> 'backend', 'cosine'))"


def facts(con: Connection, run: str) -> Row:
    """The settings of an open-set run that has a rule. Its ``backend`` is that of its verdict."""
    require(con, "run", [run])
    if systems.is_verification(con, run):
        raise EvalstoreError(
            f"Run {run} is a verification run. Its threshold is for one claimed name, and would "
            "let in many more strangers in a search of a gallery. Use it with `evalstore verify`, "
            "or make a run for naming speakers with `evalstore evaluate open-set`."
        )
    found = fetch(
        con,
        f"select *, {_BACKEND} as backend from open_set_settings join runs using (run), ("
        "select count_if(enrolled)::integer as gallery_size, bool_or(synthetic) as synthetic "
        "from run_speakers left join corpora using (corpus) where run = $run and split = 0"
        "), (select list(distinct seconds order by seconds) as lengths from run_cells "
        "where run = $run) where run = $run",
        run=run,
    )
    given = column(con, "from given_runs where run = $run", run=run)
    if not found or not found[0]["rules"] or given:
        raise EvalstoreError(
            f"Run {run} chose no rule for a gallery. Make one with `evalstore evaluate open-set`."
        )
    return found[0]


def _offers(con: Connection, model: str | None = None, backend: str | None = None) -> list[Row]:
    """The models and lengths of current runs with a verdict: leave-one-out, then the newest.

    Each has the back end that is asked for, or else that of its verdict, in the store.
    """
    return fetch(
        con,
        "select distinct run, leave_one_out, runs.created_at, fingerprint, seconds, "
        "coalesce(enroll_seconds, seconds) as enrols_at "
        "from runs join open_set_settings using (run) join run_cells using (run) "
        "join run_models using (run) join models using (model) "
        "semi join current_runs using (run) semi join verdicts using (run) "
        f"where (coalesce($backend, {_BACKEND}) = 'cosine' and {_BACKEND} = 'cosine' "
        f"or (run, coalesce($backend, {_BACKEND})) in (select run, backend from run_backends)) "
        "and coalesce(model = $model, true) "
        "order by leave_one_out desc, runs.created_at desc, run",
        model=model,
        backend=backend and backends.NAME.parse(backend),
    )


def default(
    con: Connection, choice: Choice, model: str | None, galleries: Iterable[Row] | None = None
) -> str | None:
    """The first run that fits the options and, if they are given, one of the galleries."""
    length = None if choice.seconds is None else stored.one_length(choice.seconds)
    held = None if galleries is None else {(g["fingerprint"], g["seconds"]) for g in galleries}
    for offer in _offers(con, model if held is None else None, choice.backend):
        fits = held is None or (offer["fingerprint"], offer["enrols_at"]) in held
        if fits and length in (None, offer["seconds"]):
            return str(offer["run"])
    return None


def none_fits(con: Connection, choice: Choice) -> EvalstoreError:
    if choice.system is not None:
        return EvalstoreError(systems.NO_RUN)
    backend = f", back end {choice.backend}" if choice.backend else ""
    text = (
        f"No current run has a verdict for this model{backend} and these lengths. Make one with "
        "`evalstore evaluate open-set`, or name a run: `evalstore info` lists them. There is no "
        "built-in threshold, as every model has its own scale."
    )
    if choice.verifying and (others := systems.current_runs(con)):
        text += f" --run {others[0]} says what that verification run needs."
    return EvalstoreError(text)


def with_gallery(con: Connection, choice: Choice, model: str | None) -> tuple[Row, Row]:
    """The facts of the run, and the gallery."""
    named = None if choice.run is None else facts(con, choice.run)
    galleries = stored.fitting(con, choice.gallery, model, None)
    if named is None:
        if (run := default(con, choice, model, galleries)) is None:
            raise none_fits(con, choice)
        named = facts(con, run)
    enrolled_at = choice.seconds if named["enroll_seconds"] is None else None
    return named, stored.choose(con, choice.gallery, model, enrolled_at)


def enrolling(con: Connection, run: str) -> Row:
    """As much of a run's facts as says how to enrol. Trials compare whole utterances."""
    if systems.is_verification(con, run):
        return {"run": run, "enroll_seconds": WHOLE}
    return facts(con, run)


def require_enrolment(run: Row, gallery: str, length: float) -> None:
    if length not in (lengths := _enrols_at(run)):
        raise EvalstoreError(
            f"Gallery {gallery!r} enrols at {describe(length)}, and run {run['run']} has rules "
            f"for {_listed(lengths)} of enrolment. Evaluate that length, or enrol in another "
            f"--gallery with --run {run['run']}."
        )


def probe_length(run: Row, gallery: Row, seconds: object) -> tuple[float, list[str]]:
    """With a note where it is one of several."""
    require_enrolment(run, gallery["gallery"], gallery["seconds"])
    lengths = run["lengths"] if run["enroll_seconds"] is not None else [gallery["seconds"]]
    if seconds is None:
        return _shortest(run["run"], lengths, "Probes")
    if (length := stored.one_length(seconds)) not in lengths:
        raise EvalstoreError(
            f"Run {run['run']} has no rule for probes of {describe(length)}. "
            f"Choose with --seconds: {_listed(lengths)}."
        )
    return length, []


def enrolment_length(con: Connection, run: str | None, model: str | None) -> float:
    """For a new gallery: that of the run, or of all runs with a verdict, or else of the plan.

    Where only verification runs have tested the model, it is whole clips.
    """
    lengths: dict[str, set[float]] = {}
    if run is not None:
        lengths[run] = set(_enrols_at(enrolling(con, run)))
    for offer in _offers(con, model) if run is None else ():
        lengths.setdefault(offer["run"], set()).add(offer["enrols_at"])
    if not lengths:
        if column(
            con,
            "from verification_results semi join current_runs using (run) "
            "where model = coalesce($model, model)",
            model=model,
        ):
            return WHOLE
        planned = column(con, "select distinct seconds from plans order by seconds")
        return float(stored.only("--seconds", planned))
    if len({shortest_of(each) for each in lengths.values()}) > 1:
        choices = "; ".join(f"{name} at {_listed(each)}" for name, each in lengths.items())
        raise EvalstoreError(
            f"The runs enrol at different lengths: {choices}. Give --run or --seconds."
        )
    length, notes = _shortest(*next(iter(lengths.items())), "Enrolment windows")
    for note in notes:
        log.warning("%s", note)
    return length


def _enrols_at(run: Row) -> list[float]:
    return list(run["lengths"]) if run["enroll_seconds"] is None else [run["enroll_seconds"]]


def _shortest(run: str, lengths: Iterable[float], what: str) -> tuple[float, list[str]]:
    """The length that turns the fewest clips away."""
    length = shortest_of(lengths)
    others = _listed(set(lengths) - {length})
    note = f"{what} are {describe(length)} long. With --seconds, run {run} also has {others}."
    return length, [note] if others else []


def _listed(lengths: Iterable[float]) -> str:
    return ", ".join(map(describe, sorted(lengths)))
