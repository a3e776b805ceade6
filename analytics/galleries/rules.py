"""The rule for one gallery: a run's, where it holds, or the user's own threshold."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real

from evalstore.errors import EvalstoreError
from evalstore.etl.lengths import describe
from evalstore.schema import lineage
from evalstore.schema.connections import Connection
from evalstore.schema.names import require
from evalstore.schema.rows import Row, column, fetch

_HEADLINE = (
    "run = $run and model = $model and seconds = $seconds and n_enroll = $n_enroll and split = 0"
)
RATES = ("dir", "dir_low", "dir_high", "far", "far_low", "far_high")


@dataclass(frozen=True)
class Rule:
    """Accepts where ``score >= threshold and lead >= margin``.

    The rates are those of the run's test speakers, with 95% limits. Where the gallery is larger
    than ``run_gallery_size``, FAR is scaled up to it and DIR is as in the run's own gallery.
    """

    rule: str
    threshold: float
    margin: float
    n_enroll: int | None  # Windows per centroid; None for all that each speaker has.
    gallery_size: int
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


def given(threshold: object, margin: object, size: int) -> Rule:
    """The user's own, whose error nobody has measured."""
    bounds = []
    for option, value, low, high in (("threshold", threshold, -1, 1), ("margin", margin, 0, 2)):
        if not isinstance(value, Real) or not low <= float(value) <= high:
            raise EvalstoreError(
                f"--{option} {value} will not do for cosines. Give a number from {low} to {high}."
            )
        bounds.append(float(value))
    return Rule("given", bounds[0], bounds[1], None, size)


def from_run(
    con: Connection,
    run: str,
    rule: str,
    gallery: Row,
    counts: Mapping[str, int],
    size: int | None = None,
) -> Rule:
    """``counts`` are the windows of each speaker, and ``size`` defaults to the run's gallery."""
    facts = run_facts(con, run, rule)
    key = {"run": run, "model": _model(con, run, gallery), "seconds": gallery["seconds"]}
    key["n_enroll"], notes = _n_enroll(con, run, gallery, counts)
    [row] = fetch(
        con,
        f"from (select *, 0 as split from open_set_summary) where {_HEADLINE} and rule = $rule",
        rule=rule,
        **key,
    )
    if row["too_few"]:
        notes.append(f"Run {run} has too few speakers to show its target FAR.")
    if not facts["held_out"]:
        notes.append(f"Run {run} held no speakers out, so its rates are optimistic.")
    if facts["synthetic"]:
        notes.append(f"Run {run} is of synthetic voices, and says nothing about real speech.")
    if column(con, "from models where model = $m and kind = 'untrained'", m=key["model"]):
        notes.append(f"{key['model']} is untrained.")
    if out_of_date := lineage.notice(con, run):
        notes.append(out_of_date)
    size, calibrated = size or facts["gallery_size"], facts["gallery_size"]
    found = Rule(
        rule=rule,
        n_enroll=key["n_enroll"],
        gallery_size=size,
        run=run,
        run_gallery_size=calibrated,
        notes=tuple(notes),
        out_of_date=out_of_date,
        **{name: facts[name] for name in ("raw_centroids", "held_out", "target_far")},
        **{name: row[name] for name in ("threshold", "margin", *RATES)},
    )
    sizes = f"The gallery has {size:,} speakers, and that of run {run} had {calibrated:,}."
    # Fewer rivals mean wider leads, so a margin lets more strangers through.
    if (size > calibrated and rule != "strict") or (size < calibrated and found.margin > 0):
        raise EvalstoreError(
            f"{sizes} Its rule {rule} does not hold at that size. Use --rule strict, with a "
            "run that holds speakers out, as `evalstore evaluate open-set` does."
        )
    return _for_larger(con, found, key, facts, sizes) if size > calibrated else found


def run_facts(con: Connection, run: str, rule: str) -> Row:
    require(con, "run", [run])
    found = fetch(
        con,
        "select *, coalesce(settings ->> 'backend', 'cosine') as backend "
        "from open_set_settings join runs using (run), ("
        "select count_if(enrolled)::integer as gallery_size, bool_or(synthetic) as synthetic "
        "from run_speakers left join corpora using (corpus) where run = $run and split = 0"
        ") where run = $run",
        run=run,
    )
    if not found or not found[0]["rules"]:
        raise EvalstoreError(
            f"Run {run} chose no rule for a gallery. Make one with `evalstore evaluate open-set`."
        )
    [facts] = found
    if rule not in facts["rules"]:
        raise EvalstoreError(
            f"Run {run} has no rule {rule!r}. Choose with --rule: {', '.join(facts['rules'])}."
        )
    if facts["backend"] != "cosine":
        raise EvalstoreError(
            f"Run {run} chose its rule for {facts['backend']} scores, and a gallery gives "
            "cosines. Name a run that was made without --backend."
        )
    return facts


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


def _n_enroll(
    con: Connection, run: str, gallery: Row, counts: Mapping[str, int]
) -> tuple[int, list[str]]:
    """The most enrolments that the run measured and every speaker has."""
    cells = fetch(con, "from run_cells where run = $run order by all", run=run)
    measured = [cell["n_enroll"] for cell in cells if cell["seconds"] == gallery["seconds"]]
    if not measured:
        lengths = ", ".join(dict.fromkeys(describe(cell["seconds"]) for cell in cells))
        raise EvalstoreError(
            f"Gallery {gallery['gallery']!r} was enrolled at {describe(gallery['seconds'])}, and "
            f"run {run} has rules for {lengths}. Evaluate that length, or enrol at one of these."
        )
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


def _for_larger(con: Connection, rule: Rule, key: Row, facts: Row, sizes: str) -> Rule:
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
            f"{sizes} Its {scores:,} impostor scores give a threshold for at most "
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
        f"{sizes} The threshold is raised and the FAR scaled up for that; the DIR is that among "
        f"{facts['gallery_size']:,}, and will be lower."
    )
    return replace(rule, threshold=threshold, notes=(*rule.notes, note), **rates)
