"""The rule for one gallery: a run's, where it holds, or the user's own threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real

from evalstore.analytics import backends
from evalstore.analytics.backends import stored as fitted
from evalstore.analytics.backends.base import Backend
from evalstore.analytics.galleries import larger, runs, sizes
from evalstore.analytics.galleries.choice import Choice
from evalstore.analytics.galleries.larger import HEADLINE, RATES
from evalstore.errors import EvalstoreError, counted
from evalstore.etl.faults import some
from evalstore.options import parse_rate
from evalstore.schema import lineage
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch


@dataclass(frozen=True)
class Rule:
    """Accepts where the rule's value reaches ``threshold``, and the lead ``margin``.

    With splits, the rates are those of the run's test speakers, with 95% limits. Where the gallery
    is larger than ``run_gallery_size``, FAR is scaled up to it and DIR is as in the run's own.
    """

    rule: str
    threshold: float
    margin: float
    n_enroll: int | None  # Windows per centroid; None for all that each speaker has.
    gallery_size: int
    seconds: float  # The length of probes.
    raw_centroids: bool = False
    backend: str | None = "cosine"  # None for a fusion, and for imported scores.
    run: str | None = None
    run_gallery_size: int | None = None
    held_out: bool = False
    target_far: float | None = None
    dir: float | None = None
    dir_low: float | None = None
    dir_high: float | None = None
    far: float | None = None
    far_low: float | None = None
    far_high: float | None = None
    notes: tuple[str, ...] = ()
    out_of_date: str | None = None  # What has changed in the store since the run, if anything.


@dataclass(frozen=True, kw_only=True)
class SizedRule(Rule):
    """A leave-one-out run's, whose threshold and rates are for ``gallery_size`` speakers."""

    enroll_seconds: float
    promised: bool
    extrapolated: bool
    supported: bool


def given(threshold: object, margin: object, size: int, seconds: float) -> Rule:
    """The user's own, whose error nobody has measured."""
    bounds = []
    for option, value, low, high in (("threshold", threshold, -1, 1), ("margin", margin, 0, 2)):
        if not isinstance(value, Real) or not low <= float(value) <= high:
            raise EvalstoreError(
                f"--{option} {value} will not do for cosines. Give a number from {low} to {high}."
            )
        bounds.append(float(value))
    return Rule("given", bounds[0], bounds[1], None, size, seconds)


def from_run(
    con: Connection,
    facts: Row,
    choice: Choice,
    gallery: Row,
    counts: Mapping[str, int],
    size: int | None = None,
) -> tuple[Rule, Backend]:
    """``counts`` are the windows of each speaker, and ``size`` defaults to the run's gallery."""
    run = facts["run"]
    rule = choice.rule or ("combined" if facts["leave_one_out"] else "strict")
    if rule not in facts["rules"]:
        raise EvalstoreError(
            f"Run {run} has no rule {rule!r}. Choose with --rule: {', '.join(facts['rules'])}."
        )
    model, name = _model(con, run, gallery), _backend(facts, choice)
    paired = name in facts["paired_backends"]
    key = {"run": run, "model": f"{model}+{name}" if paired else model}
    key["seconds"], length_notes = runs.probe_length(facts, gallery, choice.seconds)
    key["n_enroll"], notes = _n_enroll(con, key, counts)
    backend = fitted.load(con, run, model, key["seconds"], name)
    target = _target(con, facts, key, choice, notes)
    [row] = fetch(
        con,
        f"from (select *, 0 as split from open_set_summary) where {HEADLINE} and rule = $rule",
        rule=rule,
        **key,
    )
    shared: Row = {
        "rule": rule,
        "backend": name,
        "margin": row["margin"],
        "target_far": target,
        "out_of_date": lineage.notice(con, run),
        **{name: key[name] for name in ("run", "seconds", "n_enroll")},
        **{name: facts[name] for name in ("raw_centroids", "held_out")},
    }
    cautions = doubts(con, facts, [model], shared["out_of_date"])
    if facts["leave_one_out"]:
        size = 1 if choice.verifying else size or row["gallery_size"]
        point, more = sizes.point(con, key, rule, size, target, choice.promised)
        sized = SizedRule(
            gallery_size=size,
            enroll_seconds=gallery["seconds"],
            notes=(*notes, *length_notes, *more, *cautions),
            **shared,
            **point,
        )
        return sized, backend
    if choice.verifying:
        notes.append(
            f"Run {run} has splits, and so only its rule for identifying, which turns more true "
            "claims away. A leave-one-out or verification run has a threshold for one claim."
        )
    if row["too_few"]:
        notes.append(f"Run {run} has too few speakers to show its target FAR.")
    if not facts["held_out"]:
        notes.append(f"Run {run} held no speakers out, so its rates are optimistic.")
    size, calibrated = size or facts["gallery_size"], facts["gallery_size"]
    found = Rule(
        gallery_size=size,
        run_gallery_size=calibrated,
        notes=(*notes, *cautions),
        **shared,
        **{name: row[name] for name in ("threshold", *RATES)},
    )
    both = f"The gallery has {size:,} speakers, and that of run {run} had {calibrated:,}."
    # Fewer rivals mean wider leads, so a margin lets more strangers through.
    if (size > calibrated and rule != "strict") or (size < calibrated and found.margin > 0):
        raise EvalstoreError(
            f"{both} Its rule {rule} does not hold at that size. `evalstore evaluate open-set` "
            "makes a run with a threshold for each size."
        )
    if size > calibrated:
        point, note = larger.point(con, size, key, facts, both)
        found = replace(found, notes=(*found.notes, note), **point)
    return found, backend


def _backend(facts: Row, choice: Choice) -> str:
    """By default that of the verdict."""
    run, offered = facts["run"], [facts["backend"], *facts["paired_backends"]]
    if choice.system is not None:
        raise EvalstoreError(
            f"--system is for verification runs, and {run} is an open-set run. Choose with "
            "--model and --backend."
        )
    name: str = backends.NAME.parse(choice.backend) if choice.backend else offered[0]
    if name not in offered:
        raise EvalstoreError(
            f"Run {run} has no back end {name}. Evaluate with that --backend, or choose one of: "
            f"{', '.join(offered)}."
        )
    return name


def _target(con: Connection, facts: Row, key: Row, choice: Choice, short: list[str]) -> float:
    """The target FAR. ``short`` are the notes on speakers with few windows."""
    target: float = facts["target_far"] if choice.far is None else parse_rate(choice.far, "far")
    if not facts["leave_one_out"]:
        if choice.promised or target != facts["target_far"]:
            raise EvalstoreError(
                f"Run {key['run']} has splits, and so only its threshold for a FAR of "
                f"{sizes.per_cent(facts['target_far'])}. --far and --promised need a "
                "leave-one-out run, as `evalstore evaluate open-set` makes."
            )
        return target
    targets = column(
        con,
        "select distinct target_far from (select *, 0 as split from operating_points) "
        f"where {HEADLINE} order by all",
        **key,
    )
    if target not in targets:
        fault = (
            f"Run {key['run']} has no threshold for a FAR of {sizes.per_cent(target)} with "
            f"--enroll {key['n_enroll']}. Choose one of: "
            f"{', '.join(map(sizes.per_cent, targets))}, or evaluate with that --far."
        )
        raise EvalstoreError(" ".join([fault, *short]))
    return target


def doubts(
    con: Connection, facts: Row, models: Sequence[str], out_of_date: str | None
) -> list[str]:
    notes = []
    if facts["synthetic"]:
        notes.append(
            f"Run {facts['run']} is of synthetic voices, and says nothing about real speech."
        )
    untrained = column(con, "select model from models where kind = 'untrained' order by model")
    notes += [f"{model} is untrained." for model in untrained if model in models]
    return [*notes, out_of_date] if out_of_date else notes


def _model(con: Connection, run: str, gallery: Row) -> str:
    """The run's name for the gallery's weights, front end and precision."""
    rows = fetch(con, "from run_models join models using (model) where run = $run", run=run)
    same = [str(row["model"]) for row in rows if row["fingerprint"] == gallery["fingerprint"]]
    if not same:
        raise EvalstoreError(
            f"Gallery {gallery['gallery']!r} was enrolled with {gallery['model']} (fingerprint "
            f"{gallery['fingerprint'][:12]}), which is none of the models of run {run}: "
            f"{', '.join(row['model'] for row in rows)}. A threshold holds for one model only. "
            "Embed and evaluate that model, or enrol with one of these."
        )
    return gallery["model"] if gallery["model"] in same else same[0]


def _n_enroll(con: Connection, key: Row, counts: Mapping[str, int]) -> tuple[int, list[str]]:
    """The most enrolments that the run measured and every speaker has."""
    run = key["run"]
    sql = "select n_enroll from run_cells where run = $run and seconds = $seconds order by all"
    measured = column(con, sql, run=run, seconds=key["seconds"])
    fewest = min(counts.values())
    reached = max((n for n in measured if n <= fewest), default=0)
    if reached == measured[-1]:
        return reached, []
    wanted = min(n for n in measured if n > fewest)
    short = some([name for name, count in counts.items() if count < wanted], "speaker")
    if not reached:
        raise EvalstoreError(
            f"Run {run} has no rule for under {wanted} enrolment windows. Enrol more audio of "
            f"{short}, or evaluate with --enroll {fewest}."
        )
    return reached, [
        f"The rule is that for {counted(reached, 'enrolment window')} per speaker. "
        f"For that of {wanted}, enrol more audio of {short}."
    ]
