"""The rule for one gallery: a run's, where it holds, or the user's own threshold."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real

from evalstore.analytics.galleries import runs, sizes
from evalstore.errors import EvalstoreError
from evalstore.options import parse_rate
from evalstore.schema import lineage
from evalstore.schema.connections import Connection
from evalstore.schema.rows import Row, column, fetch

_HEADLINE = (
    "run = $run and model = $model and seconds = $seconds and n_enroll = $n_enroll and split = 0"
)
RATES = ("dir", "dir_low", "dir_high", "far", "far_low", "far_high")


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The options of ``identify`` that say which gallery, and which rule decides."""

    gallery: str | None = None
    seconds: float | str | None = None
    run: str | None = None
    rule: str | None = None
    far: float | str | None = None
    promised: bool = False
    threshold: float | None = None
    margin: float | None = None
    verifying: bool = False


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
) -> Rule:
    """``counts`` are the windows of each speaker, and ``size`` defaults to the run's gallery."""
    run = facts["run"]
    rule = choice.rule or ("combined" if facts["leave_one_out"] else "strict")
    if rule not in facts["rules"]:
        raise EvalstoreError(
            f"Run {run} has no rule {rule!r}. Choose with --rule: {', '.join(facts['rules'])}."
        )
    key = {"run": run, "model": _model(con, run, gallery)}
    key["seconds"], length_notes = runs.probe_length(facts, gallery, choice.seconds)
    key["n_enroll"], notes = _n_enroll(con, key, counts)
    [row] = fetch(
        con,
        f"from (select *, 0 as split from open_set_summary) where {_HEADLINE} and rule = $rule",
        rule=rule,
        **key,
    )
    shared: Row = {
        "rule": rule,
        "margin": row["margin"],
        "target_far": _target(con, facts, key, choice, notes),
        "out_of_date": lineage.notice(con, run),
        **{name: key[name] for name in ("run", "seconds", "n_enroll")},
        **{name: facts[name] for name in ("raw_centroids", "held_out")},
    }
    doubts = _doubts(con, facts, key["model"], shared["out_of_date"])
    if facts["leave_one_out"]:
        size = 1 if choice.verifying else size or row["gallery_size"]
        point, more = sizes.point(con, key, rule, size, shared["target_far"], choice.promised)
        return SizedRule(
            gallery_size=size,
            enroll_seconds=gallery["seconds"],
            promised=choice.promised,
            notes=(*notes, *length_notes, *more, *doubts),
            **shared,
            **point,
        )
    if row["too_few"]:
        notes.append(f"Run {run} has too few speakers to show its target FAR.")
    if not facts["held_out"]:
        notes.append(f"Run {run} held no speakers out, so its rates are optimistic.")
    size, calibrated = size or facts["gallery_size"], facts["gallery_size"]
    found = Rule(
        gallery_size=size,
        run_gallery_size=calibrated,
        notes=(*notes, *doubts),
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
    return _for_larger(con, found, key, facts, both) if size > calibrated else found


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
        f"where {_HEADLINE} order by all",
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


def _doubts(con: Connection, facts: Row, model: str, out_of_date: str | None) -> list[str]:
    notes = []
    if facts["synthetic"]:
        notes.append(
            f"Run {facts['run']} is of synthetic voices, and says nothing about real speech."
        )
    if column(con, "from models where model = $m and kind = 'untrained'", m=model):
        notes.append(f"{model} is untrained.")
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
    names = [name for name, count in counts.items() if count < wanted]
    short = ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
    if not reached:
        raise EvalstoreError(
            f"Run {run} has no rule for under {wanted} enrolment windows. Enrol more audio of "
            f"{short}, or evaluate with --enroll {fewest}."
        )
    return reached, [
        f"The rule is that for {reached} enrolment window{'s' * (reached > 1)} per speaker. "
        f"For that of {wanted}, enrol more audio of {short}."
    ]


def _for_larger(con: Connection, rule: Rule, key: Row, facts: Row, both: str) -> Rule:
    """Rule strict with its target divided by the growth.

    However alike the rivals are, k times as many let at most k times as many strangers in.
    """
    from evalstore.analytics.statistics import rate_interval

    # An enrolled speaker's impostor score is against the gallery less themselves.
    rivals = facts["gallery_size"] - 1
    [(scores, allowed, threshold)] = con.execute(
        "select len(impostor_scores) as n, impostors_allowed(n, $target), "
        f"strict_threshold(impostor_scores, $target) from development_scores where {_HEADLINE}",
        key | {"target": facts["target_far"] * rivals / rule.gallery_size},
    ).fetchall()
    if allowed < 0:
        largest = facts["target_far"] * (scores + 1) * rivals
        known = math.ceil(facts["gallery_size"] * math.sqrt(rule.gallery_size / largest))
        raise EvalstoreError(
            f"{both} Its {scores:,} impostor scores give a threshold for at most "
            f"{max(math.floor(largest + 1e-9), rivals + 1):,}. Evaluate a corpus with about "
            f"{math.ceil(1.5 * min(known + 2, rule.gallery_size)):,} speakers, raise --far or "
            "--probes, or give your own --threshold."
        )
    speakers = fetch(
        con,
        "select enrolled, count(*) filter (enrolled or score is not null) as probes, "
        "count(*) filter (score >= $threshold and (correct or not enrolled)) as hits "
        f"from probe_matches where {_HEADLINE} and part = 'test' "
        "group by speaker_no, enrolled order by speaker_no",
        threshold=threshold,
        **key,
    )
    rates: Row = dict.fromkeys(RATES)
    growth = rule.gallery_size / facts["gallery_size"]
    for metric, enrolled, scale in (("dir", True, 1), ("far", False, growth)):
        own = [row for row in speakers if row["enrolled"] == enrolled]
        hits, probes = [row["hits"] for row in own], [row["probes"] for row in own]
        if limits := sum(probes) and rate_interval(hits, probes, facts["resamples"], facts["seed"]):
            low, high = limits
            rates[metric] = min(1, scale * sum(hits) / sum(probes))
            rates |= {f"{metric}_low": low, f"{metric}_high": min(1, scale * high)}
    note = (
        f"{both} The threshold is raised and the FAR scaled up for that; the DIR is that among "
        f"{facts['gallery_size']:,}, and will be lower."
    )
    return replace(rule, threshold=threshold, notes=(*rule.notes, note), **rates)
